//! Lists the Python files under `lib/`, so that the crate can embed them as modules.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn gather(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            gather(&path, files)?;
        } else if path.extension().is_some_and(|ending| ending == "py") {
            files.push(path);
        }
    }
    Ok(())
}

/// `file` is relative to `lib/`.
fn row(file: &Path) -> String {
    let parts: Vec<_> = file.iter().map(|part| part.to_string_lossy()).collect();
    let path = parts.join("/");
    let package = path.strip_suffix("/__init__.py");
    let name = package.unwrap_or(path.trim_end_matches(".py")).replace('/', ".");
    let source = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/lib/{path}\"))");
    format!("Embedded {{ name: {name:?}, is_package: {}, source: {source} }},\n", package.is_some())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=lib");
    let mut files = Vec::new();
    gather(Path::new("lib"), &mut files)?;
    files.sort();
    let rows: String =
        files.iter().filter_map(|file| file.strip_prefix("lib").ok()).map(row).collect();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("embedded.rs"), format!("&[\n{rows}]"))
}

//! What a release is made of: the static site, an archive of the program, and the page for the
//! program's package.

use crate::shell::{answer, cargo, root, run, target_folder};
use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use std::path::Path;
use std::{env, fs};

/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 5] = [
    ("bash", "millpond.bash"),
    ("elvish", "millpond.elv"),
    ("fish", "millpond.fish"),
    ("powershell", "_millpond.ps1"),
    ("zsh", "_millpond"),
];

pub fn dist() -> Result<()> {
    let site = root().join("dist/site");
    let packaged = root().join("crates/cli/site");
    make_empty(&site)?;
    crate::site(&site)?;
    make_empty(&packaged)?;
    for file in fs::read_dir(&site)? {
        let file = file?;
        fs::copy(file.path(), packaged.join(file.file_name()))?;
    }

    // The program is for this machine, which has to run it to get the completions.
    let mut build = cargo(&["build", "--locked", "--release", "--package", "millpond"]);
    run(build
        .env("MILLPOND_SITE", &site)
        .env_remove("CARGO_BUILD_TARGET")
        .arg("--target-dir")
        .arg(target_folder()))?;
    let program = target_folder().join(format!("release/millpond{}", env::consts::EXE_SUFFIX));
    let host = answer("rustc", &["--print", "host-tuple"])
        .context("rustc did not name this machine's target")?;
    let name = format!("millpond-{}-{host}", env!("CARGO_PKG_VERSION"));
    let file = root().join(format!("dist/{name}.tar.gz"));
    fs::write(&file, archive(&program, Path::new(&name))?)
        .with_context(|| format!("cannot write {}", file.display()))?;
    println!("The program is in {}.", file.display());
    println!(
        "The page is also in {}, for `cargo package --workspace --allow-dirty`.",
        packaged.display()
    );
    Ok(())
}

/// Files of an earlier build must not ship with this one.
fn make_empty(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)
            .with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))
}

/// Everything lies in `folder`. Owners and times are fixed, so the same files give the same
/// archive.
fn archive(program: &Path, folder: &Path) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
    let mut add = |name: &Path, mode: u32, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        // Some tools take a time of 0 for a file that does not exist.
        header.set_mtime(1_000_000_000);
        archive.append_data(&mut header, folder.join(name), content)
    };
    let read =
        |file: &Path| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    add(program.file_name().context("the program has no name")?.as_ref(), 0o755, &read(program)?)?;
    for name in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        add(name.as_ref(), 0o644, &read(&root().join(name))?)?;
    }
    for (shell, name) in COMPLETIONS {
        let script = answer(program, &["completions", shell])
            .with_context(|| format!("no completions for {shell}"))?;
        add(&Path::new("completions").join(name), 0o644, (script + "\n").as_bytes())?;
    }
    Ok(archive.into_inner()?.finish()?)
}

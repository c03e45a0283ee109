//! What to tell someone whose program was built without the site.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Why the site is missing, and the commands that install this program again with it.
pub fn remedy() -> String {
    let folder = env!("CARGO_MANIFEST_DIR");
    let (root, record) = installation().unzip();
    let (place, source) = match record.as_deref().and_then(git_source) {
        Some(source) => ("Run", source),
        None if Path::new(folder).join("../web").is_dir() => {
            ("Run", format!("--path {}", quoted(folder)))
        }
        None => ("In a checkout of Millpond's repository, run", "--path crates/cli".to_owned()),
    };
    // Without this, a second program would be installed and this one would stay as it is.
    let root = root
        .filter(|root| !is_cargo_home(root))
        .map(|root| format!(" --root {}", quoted(&root.to_string_lossy())));
    let install = format!("cargo install --force{} {source}", root.unwrap_or_default());
    format!(
        "because {}. {place}:\n  rustup target add wasm32-unknown-unknown\n  {install}",
        env!("MILLPOND_NO_SITE")
    )
}

/// The folder that `cargo install` put this program under, and Cargo's line about it, such as
/// `"millpond 0.1.0 (git+URL?branch=main#COMMIT)" = ["millpond"]`.
fn installation() -> Option<(PathBuf, String)> {
    let root = env::current_exe().ok()?.ancestors().nth(2)?.to_owned();
    let installed = fs::read_to_string(root.join(".crates.toml")).ok()?;
    Some((root, installed.lines().find(|line| line.starts_with("\"millpond "))?.to_owned()))
}

fn is_cargo_home(folder: &Path) -> bool {
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    home.is_some_and(|home| home.canonicalize().ok() == folder.canonicalize().ok())
}

/// The arguments that name the repository and the commit in Cargo's line, if it has them.
fn git_source(record: &str) -> Option<String> {
    let (url, commit) = record.split_once("(git+")?.1.split_once(")\"")?.0.rsplit_once('#')?;
    Some(format!("--git {} --rev {commit} millpond", quoted(url.split('?').next()?)))
}

/// As one word for a shell.
fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "/:@._-".contains(c)) {
        true => word.to_owned(),
        false if cfg!(windows) => format!("\"{word}\""),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

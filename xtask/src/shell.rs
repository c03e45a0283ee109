//! Finding and running programs.

use anyhow::{Context, Result, ensure};
use millpond_site::{Toolchain, tool_cache};
use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace").to_owned()
}

pub fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where `cargo install` puts tools for us.
pub fn cargo_tools() -> PathBuf {
    tool_cache().join("cargo")
}

/// `path`, with our `wasm-bindgen` first because its version must match, and the other tools last.
fn with_tools(path: &std::ffi::OsStr) -> Vec<PathBuf> {
    [cargo_tools().join("bin")]
        .into_iter()
        .chain(env::split_paths(path))
        .chain([Toolchain::spare_prefix().join("bin")])
        .collect()
}

pub fn find(program: &str) -> Option<PathBuf> {
    let name = format!("{program}{}", env::consts::EXE_SUFFIX);
    with_tools(&env::var_os("PATH")?)
        .into_iter()
        .map(|folder| folder.join(&name))
        .find(|path| path.is_file())
}

pub fn require(program: &str) -> Result<PathBuf> {
    find(program).with_context(|| format!("{program} is not on PATH"))
}

pub fn add_test_environment(command: &mut Command) {
    let own = command
        .get_envs()
        .find(|(name, _)| *name == "PATH")
        .and_then(|(_, path)| path.map(ToOwned::to_owned));
    command.envs(
        own.or_else(|| env::var_os("PATH"))
            .and_then(|path| env::join_paths(with_tools(&path)).ok())
            .map(|path| ("PATH", path)),
    );
    // Mesa complains without this.
    if env::var_os("XDG_RUNTIME_DIR").is_none() {
        command.env("XDG_RUNTIME_DIR", env::temp_dir());
    }
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new("cargo");
    command.args(arguments).current_dir(root());
    // Build scripts that watch these would otherwise rebuild whenever Cargo is started another way.
    for (name, _) in env::vars_os().filter(|(name, _)| {
        name.to_string_lossy().starts_with("CARGO_PKG_") || name == "CARGO_MANIFEST_DIR"
    }) {
        command.env_remove(name);
    }
    add_test_environment(&mut command);
    command
}

pub fn spelled(command: &Command) -> String {
    [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy())
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn run(command: &mut Command) -> Result<()> {
    eprintln!("$ {}", spelled(command));
    let status =
        command.status().with_context(|| format!("cannot start `{}`", spelled(command)))?;
    ensure!(status.success(), "`{}` failed", spelled(command));
    Ok(())
}

/// What a program prints, if it runs and succeeds.
pub fn answer(program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

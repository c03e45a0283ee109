//! Every check, arranged to fit half an hour on two cores.

use crate::shell::{self, cargo, root, run};
use crate::{setup, site, wasm_target_folder};
use anyhow::{Context, Result};
use millpond_site::{Toolchain, WASM_TARGET};
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::{env, panic, thread};

const DENY_WARNINGS: [&str; 3] = ["--", "-D", "warnings"];
const BUILT_FOR_WASM: [&str; 9] =
    ["core", "engine-tests", "files", "gpu-sim", "kernels", "lessons", "script", "views", "web"];
const OUTSIDE_WORKSPACE: [&str; 2] = ["benches/Cargo.toml", "fuzz/Cargo.toml"];

pub fn test() -> Result<()> {
    let toolchain = setup::wasm_toolchain()?;
    setup::linters()?;
    check_formatting()?;

    // Each side has long stretches that use one core, which the other fills.
    let site_folder = shell::target_folder().join("test-site");
    let (announce, announcement) = mpsc::channel();
    thread::scope(|scope| {
        let (toolchain, site_folder) = (&toolchain, &site_folder);
        let wasm = scope.spawn(move || {
            prepare_wasm(toolchain, site_folder)?;
            _ = announce.send(());
            test_engine_in_browsers(toolchain)
        });
        let native = check_native().and_then(|()| {
            announcement.recv().context("the site or the browsers' tools are not ready")?;
            test_with_site(site_folder)
        });
        wasm.join().unwrap_or_else(|cause| panic::resume_unwind(cause)).and(native)
    })
}

fn check_formatting() -> Result<()> {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    OUTSIDE_WORKSPACE
        .into_iter()
        .try_for_each(|manifest| run(&mut cargo(&["fmt", "--check", "--manifest-path", manifest])))
}

fn check_native() -> Result<()> {
    run(cargo(&["clippy", "--locked", "--workspace", "--all-targets"]).args(DENY_WARNINGS))?;
    run(&mut cargo(&["package", "--workspace", "--allow-dirty", "--no-verify", "--quiet"]))?;
    // What a program says when it has no site can only be tested before the site goes in.
    run(cargo(&["test", "--workspace", "--test", "installed"]).env_remove("MILLPOND_SITE"))?;
    run(&mut cargo(&["test", "--workspace", "--lib", "--test", "product", "--no-run"]))?;
    run(&mut cargo(&["test", "--workspace", "--doc"]))?;
    // With one profile and one folder, these share the work on their common dependencies.
    OUTSIDE_WORKSPACE.into_iter().try_for_each(|manifest| {
        run(cargo(&["clippy", "--locked", "--manifest-path", manifest, "--no-default-features"])
            .args(["--config", "profile.dev.opt-level=0"])
            .args(DENY_WARNINGS)
            .env("CARGO_TARGET_DIR", shell::target_folder().join("benches")))
    })
}

fn wasm_command(toolchain: &Toolchain, program: &str) -> Command {
    let mut command = toolchain.command(program);
    command.current_dir(root()).env("CARGO_TARGET_DIR", wasm_target_folder());
    shell::add_test_environment(&mut command);
    command
}

fn prepare_wasm(toolchain: &Toolchain, site_folder: &Path) -> Result<()> {
    setup::browsers()?;
    site(site_folder)?;
    run(wasm_command(toolchain, "cargo")
        .args(["clippy", "--target", WASM_TARGET, "--all-targets"])
        .args(BUILT_FOR_WASM.map(|name| format!("--package=millpond-{name}")))
        .args(DENY_WARNINGS))?;
    setup::wasm_test_tools()
}

fn test_engine_in_browsers(toolchain: &Toolchain) -> Result<()> {
    [("--chrome", "chromedriver"), ("--firefox", "geckodriver")].into_iter().try_for_each(|(browser, driver)| {
        run(wasm_command(toolchain, "wasm-pack")
            .args(["test", "--mode", "no-install", "--headless", browser, &format!("--{driver}")])
            .arg(shell::require(driver)?)
            .arg("tests/engine")
            .env("WASM_BINDGEN_TEST_TIMEOUT", "600"))
    })
}

/// The page is the one that ships, but the program is a debug build: a release would take five minutes more.
fn test_with_site(site_folder: &Path) -> Result<()> {
    let program = shell::target_folder().join(format!("debug/millpond{}", env::consts::EXE_SUFFIX));
    run(cargo(&["test", "--workspace", "--tests", "--no-fail-fast"])
        .env("MILLPOND_SITE", site_folder)
        .env("MILLPOND_PROGRAM", program))
}

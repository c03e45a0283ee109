//! The benchmarks, and the peers that they need.

use crate::setup;
use crate::shell::{cargo, require, root, run, target_folder};
use anyhow::{Result, bail};
use std::process::Command;

pub const PARTS: [&str; 7] = ["size", "allocators", "hazards", "scale", "page", "inverse", "inverse-in-browser"];

fn example(name: &str) -> Command {
    cargo(&["run", "--release", "--package", "millpond-tests", "--example", name])
}

pub fn bench(part: &str) -> Result<()> {
    match part {
        "size" => crate::site(&target_folder().join("site-for-size")),
        "allocators" => run(&mut cargo(&["bench", "--package", "millpond-core", "--bench", "churn"])),
        "hazards" => run(&mut example("checking_cost")),
        "scale" => run(&mut example("scale")),
        "page" => setup::browsers().and_then(|()| run(&mut example("page_speed"))),
        "inverse" => inverse(),
        "inverse-in-browser" => inverse_in_browser(),
        _ => bail!("there is no benchmark `{part}`. Choose from: {}", PARTS.join(", ")),
    }
}

fn inverse() -> Result<()> {
    let environment = target_folder().join("peers/venv");
    let python = environment.join(if cfg!(windows) { "Scripts/python" } else { "bin/python" });
    eprintln!("Installing NumPy into {}.", environment.display());
    run(Command::new(require("python3")?).args(["-m", "venv"]).arg(&environment))?;
    run(Command::new(&python).args(["-m", "pip", "install", "--quiet", "numpy", "threadpoolctl"]))?;
    let mut command = cargo(&["run", "--release", "--manifest-path", "benches/Cargo.toml"]);
    run(command.env("CARGO_TARGET_DIR", target_folder().join("benches")).arg(python))
}

fn inverse_in_browser() -> Result<()> {
    setup::browsers()?;
    let folder = target_folder().join("peers/node");
    eprintln!("Installing jax-js and ml-matrix into {}.", folder.display());
    std::fs::create_dir_all(&folder)?;
    for name in ["package.json", "peers.ts"] {
        std::fs::copy(root().join("benches").join(name), folder.join(name))?;
    }
    let npm = |arguments: &[&str]| run(Command::new(require("npm")?).args(arguments).current_dir(&folder));
    npm(&["install", "--silent"])?;
    npm(&["ls"])?;
    npm(&["exec", "--", "esbuild", "peers.ts", "--bundle", "--outfile=peers.js", "--log-level=error"])?;
    run(example("inverse_in_browser").arg(folder.join("peers.js")))
}

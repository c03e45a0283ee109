//! Puts the site inside the program: the one in the folder `MILLPOND_SITE`, or else, for a release, one built now.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=MILLPOND_SITE");
    let site = match env::var_os("MILLPOND_SITE") {
        Some(prebuilt) => {
            println!("cargo::rerun-if-changed={}", prebuilt.display());
            Some(fs::canonicalize(prebuilt)?)
        }
        None if env::var("PROFILE")? == "release" => build_site(&out)?,
        None => None,
    };
    let mut files: Vec<PathBuf> =
        site.map(fs::read_dir).transpose()?.into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    let rows = files
        .iter()
        .filter(|file| file.is_file())
        .map(|file| format!("({:?}, include_bytes!({file:?})),", file.file_name().unwrap_or_default()));
    Ok(fs::write(out.join("site.rs"), format!("&[{}]", rows.collect::<String>()))?)
}

fn build_site(out: &Path) -> Result<Option<PathBuf>, Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let Some(toolchain) = millpond_site::Toolchain::find().filter(|_| root.join("crates/web").is_dir()) else {
        println!("cargo::warning=the wasm32 target is missing, so this program will have no site to serve");
        // A path that does not exist makes Cargo ask again next time.
        println!("cargo::rerun-if-changed={}", out.join("no-site").display());
        return Ok(None);
    };
    for source in [
        "core",
        "files",
        "gpu-sim",
        "kernels",
        "script",
        "views",
        "web",
        "../examples",
        "../index.html",
        "../Cargo.lock",
    ] {
        println!("cargo::rerun-if-changed={}", root.join("crates").join(source).display());
    }
    // `OUT_DIR` is `TARGET/PROFILE/build/PACKAGE/out`.
    let target = out.ancestors().nth(4).unwrap_or(out).join("wasm");
    toolchain.build_site(&root, &target, &out.join("site"))?;
    Ok(Some(out.join("site")))
}

//! `lessons` is a symbolic link, which puts the lessons in the package. A checkout on Windows may
//! not have made it.

fn main() {
    let folder = if std::path::Path::new("lessons").is_dir() { "lessons" } else { "../../lessons" };
    println!(
        "cargo::rustc-env=LESSONS={}/{folder}",
        std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it")
    );
    println!("cargo::rerun-if-changed=build.rs");
}

//! `programs` is a symbolic link, which puts the examples in the package. A checkout on Windows may
//! not have made it.

fn main() {
    let folder =
        if std::path::Path::new("programs").is_dir() { "programs" } else { "../../examples" };
    println!(
        "cargo::rustc-env=EXAMPLES={}/{folder}",
        std::env::var("CARGO_MANIFEST_DIR").expect("Cargo sets it")
    );
    println!("cargo::rerun-if-changed=build.rs");
}

//! Each `NAME.py` that has a `NAME.out` beside it must print that, which is what CPython 3.11
//! printed: `python3 NAME.py > NAME.out`.

use crate::harness::Bench;
use std::collections::BTreeMap;
use std::path::Path;

fn check_folder(folder: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    let read = |entry: std::io::Result<std::fs::DirEntry>| {
        let entry = entry.ok()?;
        Some((entry.file_name().into_string().ok()?, std::fs::read_to_string(entry.path()).ok()?))
    };
    let files: BTreeMap<String, String> = folder.read_dir().unwrap().filter_map(read).collect();
    let programs = files.iter().filter_map(|(name, text)| Some((name.strip_suffix(".out")?, text)));
    assert_ne!(programs.clone().count(), 0);
    for (name, expected) in programs {
        eprintln!("running {name}.py");
        let bench = Bench { files: files.clone().into_iter().collect(), ..Bench::new(40_000_000) };
        let output = bench.run(&files[&format!("{name}.py")]).printed();
        for (number, (line, wanted)) in (1..).zip(output.lines().zip(expected.lines())) {
            assert_eq!(line, wanted, "line {number} of {name}.out");
        }
        assert_eq!(output.lines().count(), expected.lines().count(), "lines in {name}.out");
    }
}

#[test]
fn the_language_behaves_as_in_cpython() {
    check_folder("language");
}

#[test]
fn the_library_behaves_as_in_cpython() {
    check_folder("library");
}

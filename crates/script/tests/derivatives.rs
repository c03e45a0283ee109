//! Each program in `derivatives/` compares a family's gradients with finite differences.

use millpond_script::{Folder, Options};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

const HELPER: &str = "check.py";

struct Programs(PathBuf);

impl Folder for Programs {
    fn read(&self, path: &str) -> Option<Result<String, String>> {
        (path == HELPER).then(|| Ok(fs::read_to_string(self.0.join(path)).unwrap()))
    }

    fn has_folder(&self, _: &str) -> bool {
        false
    }
}

#[test]
fn gradients_agree_with_finite_differences() {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/derivatives");
    let mut options = Options::default();
    options.folder = Some(Rc::new(Programs(folder.clone())));
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<PathBuf> =
        files.filter(|file| file.is_file() && !file.ends_with(HELPER)).collect();
    assert!(!programs.is_empty());

    let failure = |file: &PathBuf| {
        let source = fs::read_to_string(file).unwrap();
        let run = pollster::block_on(millpond_script::run(&source, &options));
        run.report.problem.map(|problem| format!("{}: {problem:?}", file.display()))
    };
    let failures: Vec<String> = programs.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

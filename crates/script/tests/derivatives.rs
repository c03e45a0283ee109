//! Each program in `derivatives/` compares a family's gradients with finite differences.

use millpond_script::{Folder, Options};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

const HELPER: &str = "check.py";

/// The nodes that finite differences cannot check.
const EXEMPT: &[&str] = &[
    // These raise an error.
    "AcoshBackward1",
    "AsinhBackward1",
    "AtanhBackward1",
    "EmbeddingRenormBackward0",
    "LinalgLuFactorExBackward0",
    // Only autocast makes it, and so never in double precision. Its formula is `NormBackward1`'s.
    "NormBackward3",
    // PyTorch gives a normal draw's mean and spread a gradient of zero, though they move it.
    "NormalBackward1",
    "NormalBackward2",
    "NormalBackward3",
];

struct Programs(PathBuf);

impl Folder for Programs {
    fn read(&self, path: &str) -> Option<Result<String, String>> {
        (path == HELPER).then(|| Ok(fs::read_to_string(self.0.join(path)).unwrap()))
    }

    fn has_folder(&self, _: &str) -> bool {
        false
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The string literals in this source, or below this folder, that name one of autograd's nodes.
fn node_names(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return entries(path).flat_map(|entry| node_names(&entry)).collect();
    }
    let is_name = |text: &&str| {
        text.find("Backward").is_some_and(|start| start > 0)
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
    };
    fs::read_to_string(path).unwrap().split('"').filter(is_name).map(str::to_owned).collect()
}

#[test]
fn every_gradient_agrees_with_finite_differences() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = root.join("tests/derivatives");
    let mut options = Options::default();
    options.folder = Some(Rc::new(Programs(folder.clone())));
    let mut unchecked = node_names(&root.join("../tensor/src"));
    assert!(EXEMPT.iter().all(|&name| unchecked.remove(name)), "an exempt node no longer exists");

    let mut failures = Vec::new();
    for file in entries(&folder).filter(|file| file.is_file() && !file.ends_with(HELPER)) {
        let source = fs::read_to_string(&file).unwrap();
        let run = pollster::block_on(millpond_script::run(&source, &options));
        for name in run.recording.output().lines() {
            unchecked.remove(name);
        }
        assert_eq!(run.recording.hazard_total(), 0, "{file:?}");
        failures.extend(run.report.problem.map(|problem| format!("{file:?}: {problem:?}")));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(unchecked.is_empty(), "no program in {folder:?} checks {unchecked:?}");
}

//! The limit on a line's length. rustfmt leaves long comments, strings and macro bodies as they
//! are.

use crate::shell::root;
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

const MAX_COLUMNS: usize = 100;
const FOLDERS: [&str; 5] = ["benches", "crates", "fuzz", "tests", "xtask"];

pub fn check() -> Result<()> {
    let mut places = Vec::new();
    for folder in FOLDERS {
        find_long_lines(&root().join(folder), &mut places)?;
    }
    places.sort();
    ensure!(places.is_empty(), "these lines pass {MAX_COLUMNS} columns:\n{}", places.join("\n"));
    Ok(())
}

fn find_long_lines(folder: &Path, places: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with("target") {
            find_long_lines(&path, places)?;
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let text = fs::read_to_string(&path)?;
            places.extend(long_lines(&text).map(|line| format!("{}:{line}", path.display())));
        }
    }
    Ok(())
}

/// Their numbers, from 1.
fn long_lines(text: &str) -> impl Iterator<Item = usize> {
    let numbered = (1..).zip(text.lines());
    numbered.filter(|(_, line)| line.chars().count() > MAX_COLUMNS).map(|(number, _)| number)
}

#[test]
fn a_line_is_measured_in_characters() {
    let text = ["é".repeat(100), "e".repeat(101), String::new()].join("\n");
    assert_eq!(Vec::from_iter(long_lines(&text)), [2]);
}

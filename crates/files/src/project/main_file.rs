//! Guessing which of several files is the one to run. It looks only at words, since a file need
//! not be valid Python.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

fn stem(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path).trim_end_matches(".py")
}

/// Each part of each module's name that the text imports from.
fn imported_names(text: &str) -> impl Iterator<Item = &str> {
    let is_import = |line: &&str| line.starts_with("import ") || line.starts_with("from ");
    let lines = text.lines().map(str::trim_start).filter(is_import);
    let modules = lines.map(|line| match line.split_once(" import ") {
        // Only in `from . import name` is the name sure to be a module's.
        Some((module, _)) if !module.ends_with('.') => module,
        _ => line,
    });
    modules.flat_map(|words| words.split(|c: char| !c.is_alphanumeric() && c != '_'))
}

fn is_chore(path: &str) -> bool {
    let name = stem(path);
    matches!(name, "__init__" | "conftest" | "setup")
        || name.starts_with("test_")
        || name.ends_with("_test")
        || path.split('/').any(|folder| matches!(folder, "docs" | "tests"))
}

fn likelihood(path: &str, text: &str, imported: &BTreeSet<&str>) -> i64 {
    let name = stem(path);
    let has_guard = text.lines().any(|line| line.starts_with("if __name__"));
    let signs = [
        (!is_chore(path), 32),
        (has_guard || !imported.contains(name), 16),
        (matches!(name, "train" | "main" | "__main__"), 4),
        (text.contains(".backward("), 3),
        (name.contains("train") || name.starts_with("run"), 2),
        (!imported.contains(name), 2),
        (has_guard, 1),
    ];
    let depth = path.matches('/').count() as i64;
    signs.into_iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum::<i64>() - 2 * depth
}

/// `None` if there are no files.
pub(super) fn choose(files: &BTreeMap<String, String>) -> Option<&String> {
    let imported = files.values().flat_map(|text| imported_names(text)).collect();
    let rank = |(path, text): &(&String, &String)| Reverse(likelihood(path, text, &imported));
    files.iter().min_by_key(rank).map(|(path, _)| path)
}

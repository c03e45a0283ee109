//! The library as people read it: completions for the editor, and the reference page.

use super::{MODULES, NATIVES, Native, Role, entries};
use std::fmt::Write;

/// Something that can be typed after a dot, or alone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The whole name, including what has been typed of it.
    pub name: &'static str,
    /// How it is called, such as `zeros(*size, dtype=None)`.
    pub usage: String,
    /// What it does. Empty for what behaves as in Python.
    pub doc: &'static str,
}

impl Native {
    fn is_method(&self) -> bool {
        !MODULES.contains(&self.owner)
    }

    pub(super) fn is_pytorch(&self) -> bool {
        self.owner.starts_with("torch") || matches!(self.owner, "Tensor" | "Stream" | "Event")
    }

    pub(super) fn usage(&self) -> String {
        let signature = self.entry.signature;
        match self.entry.role {
            Role::Property => self.name.to_owned(),
            _ if self.is_method() => {
                format!(
                    "{}({})",
                    self.name,
                    signature.split_once(", ").map_or("", |(_, rest)| rest)
                )
            }
            _ => format!("{}({signature})", self.name),
        }
    }
}

/// The names that begin with `prefix` and can follow `receiver.`, shortest first. With no receiver, those that stand
/// alone. Types are not inferred: a receiver that is no module is offered the methods of every type.
pub fn completions(receiver: Option<&str>, prefix: &str) -> Vec<Completion> {
    let module = receiver.map_or(Some("builtins"), |receiver| {
        MODULES.into_iter().find(|&module| module == receiver)
    });
    let owned = NATIVES
        .iter()
        .filter(|native| module.map_or(native.is_method(), |module| native.owner == module));
    let natives = owned.map(|native| {
        (native, Completion { name: native.name, usage: native.usage(), doc: native.entry.doc })
    });
    let submodules = MODULES.into_iter().filter_map(|path| {
        let (parent, name) =
            path.rsplit_once('.').map_or((None, path), |(parent, name)| (Some(parent), name));
        (parent == receiver && name != "builtins")
            .then(|| (false, Completion { name, usage: name.to_owned(), doc: "A module." }))
    });
    let mut found: Vec<_> = submodules
        .chain(natives.map(|(native, item)| (native.is_method() && !native.is_pytorch(), item)))
        .collect();
    found.retain(|(_, item)| item.name.starts_with(prefix) && !item.name.starts_with("__"));
    found.sort_by_key(|(is_plain_python, item)| (item.name, *is_plain_python));
    found.dedup_by_key(|(_, item)| item.name);
    found.sort_by_key(|(is_plain_python, item)| {
        (*is_plain_python, item.name.starts_with('_'), item.name.len())
    });
    found.into_iter().map(|(_, item)| item).collect()
}

/// The whole library as Markdown.
pub fn reference() -> String {
    let mut page = String::from(
        "# Library reference\n\nEverything that a scenario can call. [Writing scenarios](scenarios.md) has the language and the \
         device's rules.\nA method takes its object as the first argument shown. `cargo xtask docs` writes this page from the \
         interpreter's own table.\n\n## PyTorch and Millpond\n\n| Names | Arguments | What it does |\n|---|---|---|\n",
    );
    for entry in entries().filter(|entry| !entry.doc.is_empty()) {
        let group = |(owners, names): (&str, &str)| {
            let names: Vec<String> =
                names.split_whitespace().map(|name| format!("`{name}`")).collect();
            format!(
                "{}: {}",
                owners.split_whitespace().collect::<Vec<_>>().join(", "),
                names.join(" ")
            )
        };
        let names: Vec<String> =
            entry.paths.split(';').filter_map(|paths| paths.split_once(':')).map(group).collect();
        let arguments = if entry.role == Role::Property {
            String::new()
        } else {
            format!("`({})`", entry.signature)
        };
        _ = writeln!(page, "| {} | {arguments} | {} |", names.join("<br>"), entry.doc);
    }
    page +=
        "\n## Python\n\nThese behave as Python's manual says.\n\n| Owner | Names |\n|---|---|\n";
    let plain = || {
        NATIVES
            .iter()
            .filter(|native| native.entry.doc.is_empty() && !native.name.starts_with("__"))
    };
    let owners: indexmap::IndexSet<&str, rustc_hash::FxBuildHasher> =
        plain().map(|native| native.owner).collect();
    for owner in owners {
        let mut names: Vec<String> = plain()
            .filter(|native| native.owner == owner)
            .map(|native| format!("`{}`", native.name))
            .collect();
        names.sort();
        _ = writeln!(page, "| {owner} | {} |", names.join(" "));
    }
    page
}

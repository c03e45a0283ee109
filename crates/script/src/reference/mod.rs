//! The library as people read it: completions for the editor, and the reference page.

mod embedded;

use crate::modules;
use embedded::Definition;
use millpond_python::{
    Library, Members, ModuleSource, Native, NativeClass, NativeKind, Str, Value, classes,
};
use std::fmt::Write;

/// The native modules of the language itself that are listed.
const PYTHON_MODULES: [&str; 4] = ["builtins", "math", "gc", "sys"];
const PYTHON_CLASSES: [&NativeClass; 11] = [
    &classes::INT,
    &classes::FLOAT,
    &classes::COMPLEX,
    &classes::STR,
    &classes::BYTES,
    &classes::LIST,
    &classes::TUPLE,
    &classes::DICT,
    &classes::SET,
    &classes::RANGE,
    &classes::SLICE,
];

/// Something that can be typed after a dot, or alone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// The whole name, including what has been typed of it.
    pub name: String,
    /// How it is called, such as `zeros(*size, dtype=None)`.
    pub usage: String,
    /// What it does. Empty for what behaves as in Python.
    pub doc: String,
}

impl Completion {
    fn new(name: &str, arguments: Option<&str>, doc: &str) -> Self {
        let usage = arguments.map_or(name.to_owned(), |arguments| format!("{name}({arguments})"));
        Self { name: name.to_owned(), usage, doc: doc.to_owned() }
    }

    /// With their brackets. Empty for what is not called.
    fn arguments(&self) -> &str {
        &self.usage[self.name.len()..]
    }
}

/// Its parameters, less the object or the class that a call does not write.
fn written_parameters(native: &Native) -> String {
    let signature = native.signature();
    let is_bound = matches!(native.kind(), NativeKind::Method | NativeKind::ClassMethod);
    if (is_bound || native.name() == "__new__") && !signature.starts_with('*') {
        return signature.split_once(", ").map_or("", |(_, rest)| rest).to_owned();
    }
    signature
}

fn listed(members: &Members) -> Vec<Completion> {
    let describe = |(name, value): (Str, Value)| match value {
        Value::Native(native) if native.kind() == NativeKind::Property => {
            Completion::new(&name, None, native.doc())
        }
        Value::Native(native) => {
            Completion::new(&name, Some(&written_parameters(&native)), native.doc())
        }
        _ => Completion::new(&name, None, ""),
    };
    let entries = members.entries().named_entries().into_iter();
    entries.filter(|(name, _)| !name.starts_with("__")).map(describe).collect()
}

fn constructor(class: &'static NativeClass) -> Completion {
    let parameters = match Members::of_class(class).entries().get("__new__") {
        Some(Value::Native(native)) => Some(written_parameters(&native)),
        _ => None,
    };
    Completion::new(class.name, parameters.as_deref(), class.doc)
}

fn module_members(name: &str, library: &Library) -> Vec<Completion> {
    let mut members = listed(&Members::of_module(name, library));
    members.extend(library.classes.iter().copied().map(constructor));
    members
}

fn with_embedded(mut members: Vec<Completion>, definitions: &[Definition]) -> Vec<Completion> {
    members.extend(definitions.iter().copied().map(Definition::completion));
    members
}

/// The full name of a module that nearly every program imports under a short one.
fn spelled_out(receiver: &str) -> String {
    match receiver.split('.').next() {
        Some("F") => receiver.replacen('F', "torch.nn.functional", 1),
        Some("nn" | "optim") => format!("torch.{receiver}"),
        _ => receiver.to_owned(),
    }
}

/// `None` if there is no such module.
fn members_of(name: &str) -> Option<Vec<Completion>> {
    if name == "builtins" {
        let (functions, classes) = millpond_python::builtin_names();
        return Some(
            listed(&functions).into_iter().chain(classes.into_iter().map(constructor)).collect(),
        );
    }
    let own = modules::find(name).map(ModuleSource::Library);
    match own.or_else(|| millpond_python::standard_module(name))? {
        ModuleSource::Library(library) => {
            Some(with_embedded(module_members(name, &library), &embedded::definitions(name)))
        }
        _ => None,
    }
}

fn library_classes() -> Vec<&'static NativeClass> {
    let mut classes: Vec<&NativeClass> = Vec::new();
    for &class in modules::native().flat_map(|(_, library)| library.classes) {
        if !classes.iter().any(|&earlier| std::ptr::eq(earlier, class)) {
            classes.push(class);
        }
    }
    classes
}

fn submodules(parent: Option<&str>) -> Vec<Completion> {
    let native = modules::native().map(|(name, _)| *name);
    let embedded = modules::EMBEDDED.iter().map(|file| file.name);
    let child = |path: &'static str| match path.rsplit_once('.') {
        Some((own, name)) => (parent == Some(own)).then_some(name),
        None => parent.is_none().then_some(path),
    };
    (native.chain(embedded).chain(["math", "gc", "os", "sys"]).filter_map(child))
        .filter(|name| !name.starts_with('_'))
        .map(|name| Completion::new(name, None, "A module."))
        .collect()
}

fn methods(classes: &[&'static NativeClass]) -> Vec<Completion> {
    classes.iter().flat_map(|class| listed(&Members::of_class(class))).collect()
}

/// The names that begin with `prefix` and can follow `receiver.`, shortest first. With no receiver,
/// those that stand alone. Types are not inferred: a receiver that is no module is offered the
/// methods of every type, with Python's own last.
pub fn completions(receiver: Option<&str>, prefix: &str) -> Vec<Completion> {
    let receiver = receiver.map(spelled_out);
    let receiver = receiver.as_deref();
    let groups = match members_of(receiver.unwrap_or("builtins")) {
        Some(members) => vec![[submodules(receiver), members].concat()],
        None => {
            let embedded = embedded::classes().into_iter().flat_map(|(_, methods)| methods);
            let library = methods(&library_classes()).into_iter().chain(embedded);
            vec![library.collect(), methods(&PYTHON_CLASSES)]
        }
    };
    let mut found: Vec<(usize, Completion)> = Vec::new();
    for (rank, group) in groups.into_iter().enumerate() {
        let fitting = group.into_iter().filter(|item| item.name.starts_with(prefix));
        found.extend(fitting.map(|item| (rank, item)));
    }
    found.sort_by(|a, b| a.1.name.cmp(&b.1.name));
    found.dedup_by(|later, earlier| later.1.name == earlier.1.name);
    found.sort_by_cached_key(|(rank, Completion { name, .. })| {
        (*rank, name.starts_with('_'), name.len(), name.ends_with('_'))
    });
    found.into_iter().map(|(_, item)| item).collect()
}

fn quoted_names(members: &[Completion]) -> String {
    members.iter().map(|item| format!("`{}`", item.name)).collect::<Vec<_>>().join(" ")
}

/// Neighbours that take and do the same share a row.
fn write_section(page: &mut String, owner: &str, members: &[Completion]) {
    if members.is_empty() {
        return;
    }
    _ = write!(page, "\n## {owner}\n\n| Names | Arguments | What it does |\n|---|---|---|\n");
    for row in members.chunk_by(|a, b| a.arguments() == b.arguments() && a.doc == b.doc) {
        let arguments = match row[0].arguments() {
            "" => String::new(),
            arguments => format!("`{arguments}`"),
        };
        _ = writeln!(page, "| {} | {arguments} | {} |", quoted_names(row), row[0].doc);
    }
}

fn write_python_section(page: &mut String) {
    *page +=
        "\n## Python\n\nThese behave as Python's manual says.\n\n| Owner | Names |\n|---|---|\n";
    let modules = PYTHON_MODULES.into_iter().filter_map(|name| Some((name, members_of(name)?)));
    let classes = PYTHON_CLASSES.map(|class| (class.name, methods(&[class])));
    for (owner, mut members) in modules.chain(classes) {
        members.sort_by(|a, b| a.name.cmp(&b.name));
        _ = writeln!(page, "| {owner} | {} |", quoted_names(&members));
    }
}

/// The whole library as Markdown.
pub fn reference() -> String {
    let mut page = String::from(
        "# Library reference\n\nEverything that a scenario can call. \
         [Writing scenarios](scenarios.md) has the language and the device's rules.\n\
         `cargo xtask docs` writes this page from the functions' own declarations.\n",
    );
    let mut embedded = embedded::by_module();
    for (name, library) in modules::native() {
        let definitions = embedded.remove(name).unwrap_or_default();
        write_section(&mut page, name, &with_embedded(module_members(name, library), &definitions));
    }
    for (name, definitions) in embedded {
        write_section(&mut page, name, &with_embedded(Vec::new(), &definitions));
    }
    for class in library_classes() {
        let owner = format!("Members of {}.{}", class.module, class.name);
        write_section(&mut page, &owner, &methods(&[class]));
    }
    for (class, methods) in embedded::classes() {
        write_section(&mut page, &format!("Members of {class}"), &methods);
    }
    write_python_section(&mut page);
    page
}

#[cfg(test)]
mod tests {
    use super::completions;

    fn first_usage(receiver: &str, prefix: &str) -> String {
        completions(Some(receiver), prefix).swap_remove(0).usage
    }

    #[test]
    fn names_that_are_written_in_python_complete() {
        let linear = "Linear(in_features, out_features, bias=True, device=None, dtype=None)";
        assert_eq!(first_usage("nn", "Lin"), linear);
        assert_eq!(first_usage("torch.nn", "SiL"), "SiLU(inplace=False)");
        assert_eq!(first_usage("F", "sil"), "silu(input, inplace=False)");
        assert!(first_usage("F", "cross_e").starts_with("cross_entropy(input, target"));
        assert!(first_usage("torch.optim", "AdamW").starts_with("AdamW(params, lr=1e-3"));
        assert_eq!(first_usage("torch", "finf"), "finfo(type=None)");
        assert_eq!(first_usage("model", "zero_g"), "zero_grad(set_to_none=True)");
        assert_eq!(completions(Some("F"), "warn"), []);
    }
}

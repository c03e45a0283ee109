//! One table of everything that a program can call. It feeds the interpreter, the editor's completion and the
//! reference page.

mod args;
mod builtins;
mod collections;
mod modules;
mod numeric;
pub(crate) mod reference;
mod strings;
mod unknown;

pub(crate) use args::Args;
pub(crate) use unknown::{not_listed, unknown_attribute, unknown_name};

use crate::fault::Outcome;
use crate::torch;
use crate::value::Value;
use crate::vm::{Pending, Vm};
use args::Parameters;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

pub(crate) type NowFn = fn(&Vm, &Args) -> Outcome;
pub(crate) type WaitingFn = for<'a> fn(&'a Vm, &'a Args) -> Pending<'a>;

#[derive(Clone, Copy)]
pub(crate) enum Run {
    Now(NowFn),
    /// For what may call the program back, or read from the device.
    Waiting(WaitingFn),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Function,
    Type,
    Property,
}

/// A family of functions with one signature and one implementation, which can ask [`Args::name`] which was called.
pub(crate) struct Entry {
    /// Groups of `owners: names`, between semicolons. An owner is a module or a type.
    paths: &'static str,
    /// As in Python, but for show only: an omitted argument arrives unbound. A method's object is its first.
    signature: &'static str,
    /// Empty for what Python's own manual covers, and for plumbing.
    doc: &'static str,
    role: Role,
    pub run: Run,
}

pub(crate) const fn function(
    paths: &'static str,
    signature: &'static str,
    doc: &'static str,
    run: NowFn,
) -> Entry {
    Entry { paths, signature, doc, role: Role::Function, run: Run::Now(run) }
}

pub(crate) const fn waiting(
    paths: &'static str,
    signature: &'static str,
    doc: &'static str,
    run: WaitingFn,
) -> Entry {
    Entry { paths, signature, doc, role: Role::Function, run: Run::Waiting(run) }
}

/// An attribute of a module or of an object, which is then the one argument.
pub(crate) const fn property(paths: &'static str, doc: &'static str, run: NowFn) -> Entry {
    Entry { paths, signature: "self=None", doc, role: Role::Property, run: Run::Now(run) }
}

impl Entry {
    /// Makes this the constructor of the type of the same name, for `isinstance` and `type`.
    pub const fn constructor(self) -> Self {
        Self { role: Role::Type, ..self }
    }
}

/// One name of an entry.
pub(crate) struct Native {
    pub owner: &'static str,
    pub name: &'static str,
    pub entry: &'static Entry,
    parameters: Parameters,
}

impl Native {
    pub fn is_type(&self) -> bool {
        self.entry.role == Role::Type
    }

    pub fn is_property(&self) -> bool {
        self.entry.role == Role::Property
    }

    pub fn path(&self) -> String {
        if self.owner == "builtins" {
            self.name.to_owned()
        } else {
            format!("{}.{}", self.owner, self.name)
        }
    }
}

const MODULES: [&str; 12] = [
    "torch",
    "torch.cuda",
    "torch.cuda.memory",
    "torch.cuda.nvtx",
    "torch.linalg",
    "millpond",
    "math",
    "os",
    "gc",
    "time",
    "threading",
    "builtins",
];

fn entries() -> impl Iterator<Item = &'static Entry> {
    let python = [
        builtins::ENTRIES,
        numeric::ENTRIES,
        collections::ENTRIES,
        strings::ENTRIES,
        modules::ENTRIES,
    ];
    torch::TABLES.iter().copied().chain(python).flatten()
}

impl Entry {
    /// Each owner and name.
    fn names(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let groups = self.paths.split(';').filter_map(|group| group.split_once(':'));
        groups.flat_map(|(owners, names)| {
            owners
                .split_whitespace()
                .flat_map(|owner| names.split_whitespace().map(move |name| (owner, name)))
        })
    }
}

static NATIVES: LazyLock<Vec<Native>> = LazyLock::new(|| {
    let natives = |entry: &'static Entry| {
        entry.names().map(move |(owner, name)| Native {
            owner,
            name,
            entry,
            parameters: Parameters::parse(entry.signature),
        })
    };
    entries().flat_map(natives).collect()
});

static BY_OWNER: LazyLock<FxHashMap<&'static str, FxHashMap<&'static str, &'static Native>>> =
    LazyLock::new(|| {
        let mut owners: FxHashMap<_, FxHashMap<_, _>> = FxHashMap::default();
        for native in NATIVES.iter() {
            let earlier = owners.entry(native.owner).or_default().insert(native.name, native);
            assert!(earlier.is_none(), "{} is listed twice", native.path());
        }
        owners
    });

pub(crate) fn find(owner: &str, name: &str) -> Option<&'static Native> {
    BY_OWNER
        .get(if owner == "torch.cuda.memory" { "torch.cuda" } else { owner })?
        .get(name)
        .copied()
}

pub(crate) fn builtin(name: &str) -> Value {
    find("builtins", name).map_or(Value::Unbound, Value::Native)
}

/// A method or property of a value of a built-in type.
pub(crate) fn member(object: &Value, name: &str) -> Option<&'static Native> {
    let base = match object.kind() {
        "Size" => "tuple",
        "bool" => "int",
        other => other,
    };
    find(object.kind(), name).or_else(|| find(base, name))
}

pub(crate) fn type_named(name: &str) -> Option<&'static Native> {
    MODULES.iter().filter_map(|module| find(module, name)).find(|native| native.is_type())
}

pub(crate) fn submodule(parent: &str, name: &str) -> Option<Value> {
    MODULES
        .into_iter()
        .find(|module| module.rsplit_once('.') == Some((parent, name)))
        .map(Value::Module)
}

pub(crate) fn import(path: &str) -> Outcome {
    MODULES
        .into_iter()
        .find(|&module| module == path)
        .map(Value::Module)
        .ok_or_else(|| unknown::unknown_module(path))
}

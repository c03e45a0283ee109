//! The public names of the modules in `lib/`.

use super::Completion;
use crate::modules::EMBEDDED;
use millpond_python::{Declaration, Declarations};
use std::collections::BTreeMap;
use std::sync::LazyLock;

static MODULES: LazyLock<BTreeMap<&str, Declarations>> = LazyLock::new(|| {
    EMBEDDED.iter().map(|file| (file.name, Declarations::of(file.source))).collect()
});

/// A function, class or variable, with the module whose text has it.
#[derive(Clone, Copy)]
pub(super) struct Definition {
    home: &'static str,
    item: &'static Declaration,
}

fn is_public(name: &str) -> bool {
    !name.starts_with('_')
}

impl Definition {
    /// What `name` means in `module`.
    fn find(module: &str, name: &str) -> Option<Self> {
        let (home, declarations) = MODULES.get_key_value(module)?;
        match declarations.items.iter().find(|item| item.name == name) {
            Some(item) => Some(Self { home, item }),
            None => {
                let import = declarations.imports.iter().find(|import| import.name == name)?;
                (import.module != module).then(|| Self::find(&import.module, name))?
            }
        }
    }

    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.item, other.item)
    }

    /// Itself and the classes that it derives from. The library's classes have one base each.
    fn ancestry(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |class| Self::find(class.home, class.item.bases.first()?))
    }

    pub fn completion(self) -> Completion {
        let constructor = || {
            let mut members = self.ancestry().flat_map(|class| &class.item.members);
            members.find(|member| matches!(member.name.as_str(), "__init__" | "__new__"))
        };
        let parameters = constructor().unwrap_or(self.item).parameters.as_deref();
        Completion::new(&self.item.name, parameters, &self.item.doc)
    }

    /// Its documented methods, with those of its bases up to the first that `is_listed`.
    pub fn methods(self, is_listed: impl Fn(Self) -> bool) -> Vec<Completion> {
        let own = self.ancestry().take_while(|&class| class.is(self) || !is_listed(class));
        let mut methods: Vec<Completion> = Vec::new();
        for member in own.flat_map(|class| &class.item.members) {
            let is_overridden = methods.iter().any(|method| method.name == member.name);
            if is_public(&member.name) && !member.doc.is_empty() && !is_overridden {
                let parameters = member.parameters.as_deref();
                methods.push(Completion::new(&member.name, parameters, &member.doc));
            }
        }
        methods
    }
}

/// What `from module import *` gives, less modules.
pub(super) fn definitions(module: &str) -> Vec<Definition> {
    // A native module takes these names when they are first used.
    let extras = format!("{module}._extras");
    let module = if MODULES.contains_key(&*extras) { &extras } else { module };
    let Some((home, declarations)) = MODULES.get_key_value(module) else { return Vec::new() };
    if let Some(names) = &declarations.exported {
        return names.iter().filter_map(|name| Definition::find(module, name)).collect();
    }
    let items = declarations.items.iter().filter(|item| is_public(&item.name));
    let documented = items.filter(|item| !item.doc.is_empty());
    let mut found: Vec<Definition> = documented.map(|item| Definition { home, item }).collect();
    for import in declarations.imports.iter().filter(|import| import.is_passed_on) {
        match import.name.as_str() {
            "*" => found.extend(definitions(&import.module)),
            name => found.extend(Definition::find(&import.module, name)),
        }
    }
    found
}

/// Each public definition once, under the shortest path that reaches it.
pub(super) fn by_module() -> BTreeMap<&'static str, Vec<Definition>> {
    let owners = MODULES.keys().map(|name| name.trim_end_matches("._extras"));
    let mut names: Vec<&str> = owners.filter(|name| name.split('.').all(is_public)).collect();
    names.sort_by_cached_key(|name| name.matches('.').count());
    let mut modules: BTreeMap<&str, Vec<Definition>> = BTreeMap::new();
    for name in names {
        let mut fresh = definitions(name);
        fresh.retain(|&new| !modules.values().flatten().any(|old| old.is(new)));
        modules.insert(name, fresh);
    }
    modules
}

/// The path of each public class, and its methods.
pub(super) fn classes() -> Vec<(String, Vec<Completion>)> {
    let modules = by_module();
    let is_listed = |class| modules.values().flatten().any(|listed| listed.is(class));
    let mut classes = Vec::new();
    for (module, definitions) in &modules {
        for class in definitions {
            classes.push((format!("{module}.{}", class.item.name), class.methods(is_listed)));
        }
    }
    classes
}

//! Finding a module among the files beside the program.

use super::with_unix_newlines;
use crate::Folder;
use millpond_python::ModuleSource;

/// CPython has these before it looks in any folder.
const BUILT_IN: [&str; 7] = ["abc", "builtins", "gc", "io", "os", "sys", "time"];

/// As in CPython, a package comes before a module, and both before the standard library. A folder
/// with no `__init__.py` comes after it. `program` is the main file's path, for messages.
pub(super) fn find(folder: &dyn Folder, program: &str, name: &str) -> Option<ModuleSource> {
    let is_identifier =
        |part: &str| !part.is_empty() && part.chars().all(|it| it.is_alphanumeric() || it == '_');
    if BUILT_IN.contains(&name) || !name.split('.').all(is_identifier) {
        return None;
    }
    let stem = name.replace('.', "/");
    let beside = &program[..program.rfind(['/', '\\']).map_or(0, |slash| slash + 1)];
    let module = |path: &str, text: String, is_package| ModuleSource::User {
        file: folder.name_of(path).unwrap_or_else(|| format!("{beside}{path}")),
        text,
        is_package,
    };
    for (path, is_package) in [(format!("{stem}/__init__.py"), true), (format!("{stem}.py"), false)]
    {
        match folder.read(&path) {
            Some(Ok(text)) => return Some(module(&path, with_unix_newlines(&text), is_package)),
            Some(Err(why)) => return Some(ModuleSource::Unreadable(why)),
            None => {}
        }
    }
    let is_namespace = folder.has_folder(&stem) && !millpond_python::is_standard_module(name);
    is_namespace.then(|| module(&stem, String::new(), true))
}

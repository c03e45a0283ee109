//! A program's files, held in memory.

use crate::{Folder, Options};
use std::collections::BTreeMap;
use std::rc::Rc;

/// Modules are found beside the main file, and then at the root, as with `PYTHONPATH=.`. So a
/// repository's `examples/train.py` finds the package that it is an example of.
struct Tree {
    files: BTreeMap<String, Rc<str>>,
    /// The main file's folder with its slash; empty at the root.
    beside: String,
}

impl Tree {
    fn holds_folder(&self, path: &str) -> bool {
        let start = format!("{path}/");
        self.files.range(start.clone()..).next().is_some_and(|(own, _)| own.starts_with(&start))
    }

    fn holds_module(&self, stem: &str) -> bool {
        [".py", "/__init__.py"].iter().any(|end| self.files.contains_key(&format!("{stem}{end}")))
    }

    /// The first part of a path settles where all of it is. As in CPython, a folder with no
    /// `__init__.py` gives way to a module anywhere.
    fn whole_path(&self, path: &str) -> String {
        let top = path.split('/').next().unwrap_or(path).trim_end_matches(".py");
        let near = format!("{}{top}", self.beside);
        let is_near =
            self.holds_module(&near) || (self.holds_folder(&near) && !self.holds_module(top));
        if is_near { format!("{}{path}", self.beside) } else { path.to_owned() }
    }
}

impl Folder for Tree {
    fn read(&self, path: &str) -> Option<Result<String, String>> {
        self.files.get(&self.whole_path(path)).map(|text| Ok(text.to_string()))
    }

    fn has_folder(&self, path: &str) -> bool {
        self.holds_folder(&self.whole_path(path))
    }

    fn name_of(&self, path: &str) -> Option<String> {
        Some(self.whole_path(path))
    }
}

impl Options {
    /// Lets the program, which is the file at `main`, import these. Stacks and errors name each by
    /// the path that it has here.
    pub fn set_files<'a>(
        &mut self,
        main: &str,
        files: impl IntoIterator<Item = (&'a str, &'a Rc<str>)>,
    ) {
        let files = files.into_iter().map(|(path, text)| (path.to_owned(), text.clone())).collect();
        let beside = main[..main.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
        main.clone_into(&mut self.name);
        self.folder = Some(Rc::new(Tree { files, beside }));
    }
}

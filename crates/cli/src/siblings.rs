//! The files that a program can import.

use crate::input::Input;
use millpond_script::Folder;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The folder that a program is in.
pub struct Siblings {
    folder: PathBuf,
    /// A search runs the program many times, and each run must see the same text.
    seen: RefCell<BTreeMap<String, Option<Result<String, String>>>>,
}

impl Siblings {
    /// `None` for a program from standard input, which is in no folder.
    pub fn of(program: &Path) -> Option<Self> {
        let folder = program.parent().filter(|_| program != Path::new("-"))?;
        Some(Self { folder: folder.to_owned(), seen: RefCell::default() })
    }
}

impl Folder for Siblings {
    fn read(&self, path: &str) -> Option<Result<String, String>> {
        let file = self.folder.join(path);
        let text = || Input::read(&file).map(|input| input.text).map_err(|why| format!("{why:#}"));
        let mut seen = self.seen.borrow_mut();
        seen.entry(path.to_owned()).or_insert_with(|| file.is_file().then(text)).clone()
    }

    fn has_folder(&self, path: &str) -> bool {
        self.folder.join(path).is_dir()
    }
}

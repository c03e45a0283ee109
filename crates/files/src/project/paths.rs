//! What a program's file may be called. Paths come from other people's links and go into archives,
//! so none may lead out of its folder on any system.

use crate::FileError;

const MAX_PATH_BYTES: usize = 200;
/// Folders that hold installed packages, or what a tool left behind.
const FOREIGN_FOLDERS: [&str; 6] =
    ["__MACOSX", "__pycache__", "dist-packages", "node_modules", "site-packages", "venv"];

/// Whether a file or folder of this name is no part of a program, whatever it holds.
pub fn is_passed_over(name: &str) -> bool {
    name.starts_with('.') || FOREIGN_FOLDERS.contains(&name)
}

/// Whether a program can have a file at this path.
pub fn is_program_path(path: &str) -> bool {
    check(path).is_ok()
}

pub(super) fn check(path: &str) -> Result<(), FileError> {
    let is_odd = |c: char| c.is_control() || matches!(c, '\\' | ':');
    let cause = if path.len() > MAX_PATH_BYTES {
        format!("a file's path can have at most {MAX_PATH_BYTES} bytes")
    } else if path.contains(is_odd) {
        "a file's path cannot have a colon, a backslash or a control character".to_owned()
    } else if path.split('/').any(str::is_empty) {
        "a file's path needs a name on both sides of each slash".to_owned()
    } else if let Some(part) = path.split('/').find(|part| is_passed_over(part)) {
        format!("a program's file or folder cannot be named “{part}”")
    } else if !path.ends_with(".py") {
        "a file's name must end in .py".to_owned()
    } else {
        return Ok(());
    };
    Err(FileError::at(0, cause))
}

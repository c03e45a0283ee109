//! Reading the file that a command is given.

use crate::output::protect_input;
use anyhow::{Context, Result, anyhow};
use millpond_files::{FileError, MAX_FILE_BYTES, decode_text};
use same_file::Handle;
use std::io::Read;
use std::path::Path;

pub struct Input {
    /// For messages.
    pub name: String,
    pub text: String,
}

/// Gives the name for messages too. `-` is standard input. No result can then be written over the
/// file.
pub fn open(path: &Path) -> Result<(String, Box<dyn Read>)> {
    if path == Path::new("-") {
        Handle::stdin().into_iter().for_each(|file| protect_input(file, "<stdin>"));
        return Ok(("<stdin>".to_owned(), Box::new(std::io::stdin())));
    }
    let name = path.display().to_string();
    let file = std::fs::File::open(path).with_context(|| format!("cannot read {name}"))?;
    file.try_clone()
        .and_then(Handle::from_file)
        .into_iter()
        .for_each(|file| protect_input(file, &name));
    Ok((name, Box::new(file)))
}

/// Gives the name for messages, and the content up to just past the limit.
pub fn read_bytes(path: &Path) -> Result<(String, Vec<u8>)> {
    let (name, source) = open(path)?;
    let mut bytes = Vec::new();
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    Ok((name, bytes))
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, bytes) = read_bytes(path)?;
        let text = decode_text(&bytes).map_err(|error| anyhow!(error.in_file(&name)))?;
        Ok(Self { name, text })
    }

    pub fn blame(&self, error: FileError) -> anyhow::Error {
        anyhow!(error.in_file(&self.name))
    }
}

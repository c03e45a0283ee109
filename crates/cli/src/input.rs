//! Reading the file that a command is given.

use anyhow::{Context, Result, anyhow};
use millpond_files::{FileError, MAX_FILE_BYTES, decode_text};
use std::io::Read;
use std::path::Path;

pub struct Input {
    /// For messages.
    pub name: String,
    pub text: String,
}

/// Gives the name for messages, and the content up to just past the limit. `-` is standard input.
pub fn read_bytes(path: &Path) -> Result<(String, Vec<u8>)> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
    let cannot_read = || format!("cannot read {name}");
    let source: Box<dyn Read> = if is_stdin {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).with_context(cannot_read)?)
    };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).with_context(cannot_read)?;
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

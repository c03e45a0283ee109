//! Graphs as frameworks save them.

mod onnx;
mod symbol;

use crate::FileError;
use crate::text::{decode_text, unzipped};
use millpond_core::graph::{Graph, GraphError};

/// Whether the start of a file looks like MXNet symbol JSON or an ONNX model.
pub fn declares_graph(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(start).replace('\0', "");
    onnx::resembles(start)
        || text
            .split_once('{')
            .is_some_and(|(before, rest)| before.chars().count() < 8 && rest.trim_start().starts_with("\"nodes\""))
}

/// Reads MXNet symbol JSON, in any of its spellings, or an ONNX model. It recognises which by the content.
pub fn read_graph(bytes: &[u8]) -> Result<Graph, FileError> {
    let bytes = unzipped(bytes)?;
    match decode_text(&bytes) {
        Ok(text) if text.trim_start().starts_with('{') => symbol::read(&text),
        _ if onnx::resembles(&bytes) => onnx::read(&bytes),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            Err(FileError::at(1, "this is a Git LFS pointer. Fetch the file with `git lfs pull`"))
        }
        _ => Err(FileError::at(0, "this is neither MXNet symbol JSON nor an ONNX model")),
    }
}

impl From<GraphError> for FileError {
    fn from(error: GraphError) -> Self {
        Self::at(0, error.to_string())
    }
}

//! Graphs as frameworks save them.

mod onnx;
mod symbol;

use crate::FileError;
use crate::text::{Decoded, unzipped};
use millpond_core::graph::{Graph, GraphError};

/// Whether the start of a file looks like MXNet symbol JSON or an ONNX model.
pub fn declares_graph(start: &[u8]) -> bool {
    let text = Decoded::new(start).text;
    let members = text.trim_start().strip_prefix('{');
    onnx::resembles(start)
        || members.is_some_and(|members| members.trim_start().starts_with("\"nodes\""))
}

/// Reads MXNet symbol JSON, in any of its spellings, or an ONNX model. It recognises which by the
/// content.
pub fn read_graph(bytes: &[u8]) -> Result<Graph, FileError> {
    let bytes = unzipped(bytes)?;
    if onnx::resembles(&bytes) {
        return onnx::read(&bytes);
    }
    let decoded = Decoded::new(&bytes);
    if decoded.text.trim_start_matches(|c: char| c == '\0' || c.is_whitespace()).starts_with('{') {
        return decoded.fault().map_or_else(|| symbol::read(&decoded.text), Err);
    }
    if decoded.text.starts_with("version https://git-lfs") {
        return Err(FileError::at(
            1,
            "this is a Git LFS pointer. Fetch the file with `git lfs pull`",
        ));
    }
    Err(FileError::at(0, "this is neither MXNet symbol JSON nor an ONNX model"))
}

impl From<GraphError> for FileError {
    fn from(error: GraphError) -> Self {
        Self::at(0, error.to_string())
    }
}

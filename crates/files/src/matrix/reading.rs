//! The choices that a table may leave to whoever gave it.

use crate::FileError;
use serde::{Deserialize, Serialize};

/// How to read a table. What is `None` must be clear from the table itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    /// What stands before a number's fraction.
    pub decimal: Option<DecimalMark>,
    /// Where its labels are. Those that are words are left out in any case.
    pub labels: Option<Labels>,
}

/// What stands before a number's fraction. The other of the two may group digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalMark {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

impl DecimalMark {
    pub(super) fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// Which edges of a table are labels, and not part of its matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Labels {
    /// Every number is data.
    None,
    /// The first row.
    Top,
    /// The first column.
    Left,
    /// The first row and the first column.
    Both,
}

/// A member of [`Reading`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// [`Reading::decimal`].
    Decimal,
    /// [`Reading::labels`].
    Labels,
}

/// Why a file gave no matrices.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct MatrixError {
    /// What is wrong, and where.
    pub cause: FileError,
    /// What would settle it, if the table can be read in another way.
    pub choice: Option<Choice>,
}

impl Choice {
    pub(super) fn needed(self, line: u32, message: String) -> MatrixError {
        MatrixError { cause: FileError::at(line, message), choice: Some(self) }
    }
}

impl From<FileError> for MatrixError {
    fn from(cause: FileError) -> Self {
        Self { cause, choice: None }
    }
}

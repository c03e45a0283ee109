//! Why a lesson or a submission cannot be read.

use std::fmt;

/// What is wrong with a lesson or a saved submission, and where.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LessonError {
    /// From 1.
    pub line: u32,
    /// The cause.
    pub message: String,
}

impl LessonError {
    pub(crate) fn at(line: u32, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    /// As `file:line: message`.
    pub fn in_file(&self, file: &str) -> String {
        format!("{file}:{}: {}", self.line, self.message)
    }
}

impl fmt::Display for LessonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for LessonError {}

/// The start of someone's text, in backticks, for a message.
pub(crate) fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let text = text.trim();
    format!(
        "`{}{}`",
        &text[..text.floor_char_boundary(LONGEST)],
        if text.len() > LONGEST { "…" } else { "" }
    )
}

//! What ended a run early, and where.

use crate::Refusal;
use crate::compile::code::Site;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

const MAX_MESSAGE_BYTES: usize = 4_000;

/// Whether the program failed by itself, or Millpond would not go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProblemKind {
    /// The program raised an exception of this class, and nothing caught it.
    Exception(String),
    /// Millpond ended the run. No `except` can catch this.
    Refused(Refusal),
}

/// What ended a run early, and the place in the source that is to blame.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// An exception or a refusal.
    pub kind: ProblemKind,
    /// Without the exception's class. It is cut at about 4,000 bytes.
    pub message: String,
    /// From 1; 0 if no line is to blame.
    pub line: u32,
    /// The characters of that line that are to blame, from 0.
    pub columns: std::ops::Range<u32>,
    /// The text of that line.
    pub source_line: String,
}

impl Problem {
    pub(crate) fn new(kind: ProblemKind, mut message: String, site: Site, source: &str) -> Self {
        if message.len() > MAX_MESSAGE_BYTES {
            message.replace_range(message.floor_char_boundary(MAX_MESSAGE_BYTES).., "…");
        }
        let start = source.floor_char_boundary(site.start as usize);
        let line_start = source[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let text = source[line_start..].lines().next().filter(|_| site.line > 0).unwrap_or("");
        let column = |offset: u32| {
            text[..text.floor_char_boundary((offset as usize).saturating_sub(line_start))]
                .chars()
                .count() as u32
        };
        Self {
            kind,
            message,
            line: site.line,
            columns: column(site.start)..column(site.end),
            source_line: text.to_owned(),
        }
    }

    /// One line, as Python would end a traceback.
    pub fn headline(&self) -> String {
        match &self.kind {
            ProblemKind::Exception(class) if self.message.is_empty() => class.clone(),
            ProblemKind::Exception(class) => format!("{class}: {}", self.message),
            ProblemKind::Refused(Refusal::Syntax) => format!("SyntaxError: {}", self.message),
            ProblemKind::Refused(_) => self.message.clone(),
        }
    }

    /// The headline, the place as `file:line`, and the line with carets under the culprit.
    pub fn render(&self, file: &str) -> String {
        let (headline, text) = (self.headline(), self.source_line.as_str());
        if self.line == 0 {
            return format!("error: {headline}");
        }
        let offset =
            |column: u32| text.char_indices().nth(column as usize).map_or(text.len(), |(at, _)| at);
        let culprit =
            AnnotationKind::Primary.span(offset(self.columns.start)..offset(self.columns.end));
        let snippet =
            Snippet::source(text).line_start(self.line as usize).path(file).annotation(culprit);
        Renderer::plain().render(&[Level::ERROR.primary_title(headline).element(snippet)])
    }
}

//! HTML comments, which authors write for themselves and not for students.

use crate::LessonError;
use pulldown_cmark::{Event, Options, Parser, Tag};
use std::ops::Range;

const OPENING: &str = "<!--";
const CLOSING: &str = "-->";

fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter();
    let code = events
        .filter(|(event, _)| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_))));
    code.map(|(_, range)| range).collect()
}

/// Their line ends stay, so that lines keep their numbers.
pub(crate) fn without_comments(text: &str) -> Result<String, LessonError> {
    let code = code_ranges(text);
    let is_code = |at: usize| {
        code.get(code.partition_point(|range| range.end <= at)).is_some_and(|r| r.contains(&at))
    };
    let mut kept = String::new();
    let mut done = 0;
    for (start, _) in text.match_indices(OPENING) {
        if start < done || is_code(start) || text[..start].ends_with('\\') {
            continue;
        }
        let Some(length) = text[start..].find(CLOSING) else {
            let line = 1 + text[..start].matches('\n').count() as u32;
            return Err(LessonError::at(
                line,
                format!("this comment is not closed: end it with `{CLOSING}`"),
            ));
        };
        kept += &text[done..start];
        done = start + length + CLOSING.len();
        kept.extend(text[start..done].matches('\n'));
    }
    Ok(kept + &text[done..])
}

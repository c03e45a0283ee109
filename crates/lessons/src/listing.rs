//! Blocks of code as they stand in a lesson's file.

use crate::LessonError;
use crate::sections::Fence;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// A block of code, at any depth of lists and quotations.
pub(crate) struct Listing<'a> {
    pub line: u32,
    /// With its fences, and without what nests them.
    pub lines: Vec<&'a str>,
    /// Otherwise it is indented.
    pub is_fenced: bool,
    pub language: String,
    pub text: String,
}

pub(crate) fn listings(body: &str) -> Vec<Listing<'_>> {
    let line_ends: Vec<usize> = body.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut blocks: Vec<Listing<'_>> = Vec::new();
    let mut is_inside = false;
    for (event, range) in Parser::new_ext(body, Options::ENABLE_TABLES).into_offset_iter() {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(kind)), _) => {
                let info = if let CodeBlockKind::Fenced(info) = &kind { info } else { "" };
                blocks.push(Listing {
                    line: 1 + line_ends.partition_point(|&end| end < range.start) as u32,
                    lines: body[range]
                        .lines()
                        .map(|line| line.trim_start_matches([' ', '\t', '>']).trim_end())
                        .collect(),
                    is_fenced: kind.is_fenced(),
                    language: info.split_whitespace().next().unwrap_or("").to_lowercase(),
                    text: String::new(),
                });
                is_inside = true;
            }
            (Event::Text(text), Some(block)) if is_inside => block.text += &text,
            _ => is_inside = false,
        }
    }
    blocks
}

/// Those that say something, without their indentation.
pub(crate) fn lines_of(code: &str) -> impl Iterator<Item = &str> {
    code.lines().map(str::trim).filter(|line| !line.is_empty())
}

impl Listing<'_> {
    /// One that lacks its end runs on to the end of the next block, or of the file.
    pub fn check_closed(&self) -> Result<(), LessonError> {
        if !self.is_fenced {
            return Ok(());
        }
        let opening = self.lines[0];
        let mark = if opening.starts_with('~') { '~' } else { '`' };
        let fence = &opening[..opening.len() - opening.trim_start_matches(mark).len()];
        let fail = |cause: &str| {
            Err(LessonError::at(
                self.line,
                format!(
                    "this block is not closed{cause}: end it with {fence} on a line of its own"
                ),
            ))
        };
        let info = |line: &&str| {
            line.strip_prefix(fence).map(|rest| !rest.trim_start_matches(mark).is_empty())
        };
        if let Some(next) = self.lines.iter().skip(1).position(|line| info(line) == Some(true)) {
            return fail(&format!(
                " before the next one opens on line {}",
                self.line + 1 + next as u32
            ));
        }
        if self.lines[1..].last().and_then(info).is_none() { fail("") } else { Ok(()) }
    }

    /// Whether its language is one that a solution is written in.
    pub fn could_be_handed_in(&self) -> bool {
        ["python", "py", "python3", "diff", "schedule"].contains(&self.language.as_str())
    }

    pub fn to_fence(&self) -> Fence {
        Fence { place: 0, line: self.line, text: self.text.clone() }
    }
}

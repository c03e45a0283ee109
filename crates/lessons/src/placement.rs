//! Making sure that each part of a lesson is where its author meant it to be. Markdown has no errors, so a slip would
//! otherwise turn a solution into more of the hint before it, and hand it to the students.

use crate::error::quoted;
use crate::sections::{Fence, Part, Section};
use crate::{LessonError, patch};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use std::collections::BTreeSet;

const SECRET_WORDS: [&str; 4] = ["solution", "solutions", "cheat", "cheats"];
/// A heading with more words than this may be about a solution, and not stand above one.
const LONGEST_SECRET_HEADING: usize = 3;
/// Each takes a search of the whole program.
const MAX_DIFFS: usize = 100;

/// A fenced block as it stands in the file, at any depth of lists and quotations.
struct Fenced<'a> {
    line: u32,
    /// With its fences, and without what nests them.
    lines: Vec<&'a str>,
    language: String,
    text: String,
}

/// Without the marks of the lists and quotations that it is in.
fn bare(line: &str) -> &str {
    let mut line = line.trim();
    while let Some(rest) = ["> ", ">", "- ", "* ", "+ "].iter().find_map(|mark| line.strip_prefix(mark)) {
        line = rest.trim_start();
    }
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    after_number.strip_prefix(['.', ')']).filter(|_| after_number.len() < line.len()).map_or(line, str::trim_start)
}

fn fenced_blocks(body: &str) -> Vec<Fenced<'_>> {
    let line_ends: Vec<usize> = body.match_indices('\n').map(|(offset, _)| offset).collect();
    let mut blocks: Vec<Fenced<'_>> = Vec::new();
    let mut is_inside = false;
    for (event, range) in Parser::new_ext(body, Options::ENABLE_TABLES).into_offset_iter() {
        match (event, blocks.last_mut()) {
            (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))), _) => {
                blocks.push(Fenced {
                    line: 1 + line_ends.partition_point(|&end| end < range.start) as u32,
                    lines: body[range]
                        .lines()
                        .map(|line| line.trim_start_matches([' ', '\t', '>']).trim_end())
                        .collect(),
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

impl Fenced<'_> {
    /// One that lacks its end runs on to the end of the next block, or of the file.
    fn check_closed(&self) -> Result<(), LessonError> {
        let opening = self.lines[0];
        let mark = if opening.starts_with('~') { '~' } else { '`' };
        let fence = &opening[..opening.len() - opening.trim_start_matches(mark).len()];
        let fail = |cause: &str| {
            Err(LessonError::at(
                self.line,
                format!("this block is not closed{cause}: end it with {fence} on a line of its own"),
            ))
        };
        let info = |line: &&str| line.strip_prefix(fence).map(|rest| !rest.trim_start_matches(mark).is_empty());
        if let Some(next) = self.lines.iter().skip(1).position(|line| info(line) == Some(true)) {
            return fail(&format!(" before the next one opens on line {}", self.line + 1 + next as u32));
        }
        if self.lines[1..].last().and_then(info).is_none() { fail("") } else { Ok(()) }
    }

    /// Whether it could be handed in. Only after the task is set is a variant of the program taken for that.
    fn is_attempt(&self, program: &Program<'_>, part: Part) -> bool {
        match self.language.as_str() {
            "schedule" => true,
            "diff" => patch::apply(program.text, &Fence { place: 0, line: self.line, text: self.text.clone() }).is_ok(),
            _ => {
                part.is_about_the_task()
                    && 2 * lines_of(&self.text).intersection(&program.lines).count() >= program.lines.len().max(1)
            }
        }
    }
}

/// The starting program.
struct Program<'a> {
    text: &'a str,
    lines: BTreeSet<&'a str>,
}

fn lines_of(code: &str) -> BTreeSet<&str> {
    code.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// The names of HTML tags are none of them.
fn words_of(text: &str) -> Vec<&str> {
    let pieces = text.split('<').enumerate();
    let untagged =
        pieces.map(|(index, piece)| piece.split_once('>').filter(|_| index > 0).map_or(piece, |(_, rest)| rest));
    untagged.flat_map(|piece| piece.split(|c: char| !c.is_alphabetic())).filter(|word| !word.is_empty()).collect()
}

/// A line of prose, as far as it may announce a solution.
struct Label<'a> {
    line: u32,
    text: &'a str,
    is_heading: bool,
    names_secret: bool,
    /// Its words are about nothing else.
    is_secret_title: bool,
}

impl<'a> Label<'a> {
    fn of(line: u32, source: &'a str, next: &str, part: Part) -> Self {
        let text = bare(source);
        let lower = text.to_lowercase();
        let words = words_of(&lower);
        let first_clause = words_of(lower.split(['(', '[', ':', ',', '–', '—']).next().unwrap_or_default());
        let is_terse = words.len() <= 2 && part.is_about_the_task();
        // Elsewhere, an answer is a prediction's.
        let is_secret = |word: &&str| SECRET_WORDS.contains(word) || (is_terse && ["answer", "answers"].contains(word));
        let is_marked = text.starts_with('#')
            || next.starts_with("===")
            || ["<h", "<summary", "<details", "<!--"].iter().any(|tag| lower.starts_with(tag));
        let is_stressed = ['*', '_']
            .into_iter()
            .any(|mark| text.starts_with(mark) && text.trim_end_matches([':', '.']).ends_with(mark));
        let names_secret = words.iter().any(is_secret);
        let is_plainly_secret = [&words, &first_clause]
            .iter()
            .any(|words| words.len() <= LONGEST_SECRET_HEADING && words.iter().any(is_secret));
        let begins_secretly = text.starts_with('#') && words.first().is_some_and(|word| SECRET_WORDS.contains(word));
        let is_prominent = is_marked || (is_stressed && part.is_about_the_task()) || (is_terse && text.ends_with(':'));
        Self {
            line,
            text,
            is_heading: is_marked || is_stressed,
            names_secret,
            is_secret_title: begins_secretly || (is_prominent && is_plainly_secret),
        }
    }

    fn misplaced(&self, cause: &str) -> LessonError {
        let advice = "Write `## Solution` or `## Cheat: NAME` at the start of a line, after a blank one";
        LessonError::at(self.line, format!("{} is not a section, so {cause}. {advice}", quoted(self.text)))
    }
}

/// Fails unless every fence is closed, every section is known, and nothing that students get looks like a solution.
pub(crate) fn check(body: &str, sections: &[Section]) -> Result<(), LessonError> {
    let blocks = fenced_blocks(body);
    blocks.iter().try_for_each(Fenced::check_closed)?;
    if let Some(extra) = blocks.iter().filter(|block| block.language == "diff").nth(MAX_DIFFS) {
        return Err(LessonError::at(extra.line, format!("this passes the limit of {MAX_DIFFS} diffs")));
    }
    let text = sections[0].code("python").next_back().map_or("", |(_, text)| text);
    let program = Program { text, lines: lines_of(text) };
    let lines: Vec<&str> = body.lines().collect();
    for (index, section) in sections.iter().enumerate() {
        let part = section.known_part()?;
        // The title may say anything.
        let start =
            if part == Part::Intro { section.blocks.first().map_or(1, |(line, _)| line + 1) } else { section.line };
        let end = sections.get(index + 1).map_or(lines.len() as u32 + 1, |next| next.line);
        if !part.is_secret() {
            check_public(part, start..end, &lines, &blocks, &program)?;
        }
    }
    Ok(())
}

fn check_public(
    part: Part,
    range: std::ops::Range<u32>,
    lines: &[&str],
    blocks: &[Fenced<'_>],
    program: &Program<'_>,
) -> Result<(), LessonError> {
    // The latest line that could be meant to begin a solution.
    let mut suspect: Option<Label<'_>> = None;
    let mut number = range.start;
    while number < range.end {
        if let Ok(place) = blocks.binary_search_by_key(&number, |block| block.line) {
            let block = &blocks[place];
            check_block(block, part, suspect.as_ref(), program)?;
            number += block.lines.len() as u32;
            continue;
        }
        let label = Label::of(number, lines[number as usize - 1], lines.get(number as usize).unwrap_or(&""), part);
        let is_own_heading = number == range.start && part != Part::Intro;
        if label.is_secret_title && !is_own_heading {
            return Err(label.misplaced("students would get what follows it"));
        }
        // Raw HTML and indentation keep a fence from opening a block.
        if ["```diff", "```schedule", "```goals", "```answer"].contains(&label.text) {
            return Err(LessonError::at(
                number,
                "this block is read as text: put a blank line before it, and do not indent it",
            ));
        }
        if label.names_secret || (label.is_heading && !is_own_heading) {
            suspect = Some(Label { is_heading: label.is_heading && !is_own_heading, ..label });
        }
        number += 1;
    }
    Ok(())
}

fn check_block(
    block: &Fenced<'_>,
    part: Part,
    suspect: Option<&Label<'_>>,
    program: &Program<'_>,
) -> Result<(), LessonError> {
    let (home, heading) = match block.language.as_str() {
        "answer" => (Part::Predict, "## Predict"),
        "goals" => (Part::Challenge, "## Challenge"),
        _ => {
            let is_announced = |label: &Label<'_>| label.is_heading && label.names_secret && part.is_about_the_task();
            let culprit = suspect.filter(|label| is_announced(label) || block.is_attempt(program, part));
            let cause = format!("students would get the block on line {}, which looks like a solution", block.line);
            return culprit.map_or(Ok(()), |label| Err(label.misplaced(&cause)));
        }
    };
    match part == home {
        true => Ok(()),
        false => {
            Err(LessonError::at(block.line, format!("this ```{} block belongs under `{heading}`", block.language)))
        }
    }
}

//! Making sure that each part of a lesson is where its author meant it to be. Markdown has no
//! errors, so a slip would otherwise turn a solution into more of the hint before it, and hand it
//! to the students.

use crate::label::{Label, Place, Sign, bare};
use crate::listing::{Listing, lines_of, listings};
use crate::sections::{Fence, Part, Section};
use crate::{LessonError, patch};
use std::collections::BTreeSet;
use std::ops::Range;

/// Each takes a search of the whole program.
const MAX_DIFFS: usize = 100;

/// A lesson whose variables are not filled in.
struct Document<'a> {
    lines: Vec<&'a str>,
    /// The same lines with their comments.
    source: Vec<&'a str>,
    blocks: Vec<Listing<'a>>,
    program: &'a str,
    program_lines: BTreeSet<&'a str>,
    /// The solution in each form that gives it away: its blocks, and the program that it makes.
    solution: Vec<String>,
    /// It has cheats, and so is no copy for students, but no `## Solution`.
    lacks_solution: bool,
}

/// Only line by line, so that indentation does not count.
fn flattened(code: &str) -> String {
    lines_of(code).collect::<Vec<_>>().join("\n")
}

fn forms_of(solution: &Section, program: &str) -> Vec<String> {
    let [python, diff, schedule] = ["python", "diff", "schedule"]
        .map(|language| solution.code(language).next_back().map(|(_, text)| text));
    let patched = diff.and_then(|text| {
        patch::apply(python.unwrap_or(program), &Fence { place: 0, line: 0, text: text.to_owned() })
            .ok()
    });
    let start = flattened(program);
    let forms =
        [patched.as_deref().or(python), diff, schedule].into_iter().flatten().map(flattened);
    forms.filter(|form| !form.is_empty() && *form != start).collect()
}

/// Fails unless every fence is closed, every section is known, and nothing that students get looks
/// like a solution. `source` is the body with its comments.
pub(crate) fn check(body: &str, source: &str, sections: &[Section]) -> Result<(), LessonError> {
    let blocks = listings(body);
    blocks.iter().try_for_each(Listing::check_closed)?;
    if let Some(extra) = blocks.iter().filter(|block| block.language == "diff").nth(MAX_DIFFS) {
        return Err(LessonError::at(
            extra.line,
            format!("this passes the limit of {MAX_DIFFS} diffs"),
        ));
    }
    let find = |part| sections.iter().find(|section| section.part == Some(part));
    let program = sections[0].code("python").next_back().map_or("", |(_, text)| text);
    let document = Document {
        lines: body.lines().collect(),
        source: source.lines().collect(),
        blocks,
        program,
        program_lines: lines_of(program).collect(),
        solution: find(Part::Solution)
            .map_or_else(Vec::new, |solution| forms_of(solution, program)),
        lacks_solution: find(Part::Solution).is_none() && find(Part::Cheat).is_some(),
    };
    // A heading that is not ours explains whatever else looks misplaced.
    let parts = sections.iter().map(Section::known_part).collect::<Result<Vec<_>, _>>()?;
    for (index, (section, part)) in sections.iter().zip(parts).enumerate() {
        // The title may say anything.
        let start = if part == Part::Intro {
            section.blocks.first().map_or(1, |(line, _)| line + 1)
        } else {
            section.line
        };
        let end = sections.get(index + 1).map_or(document.lines.len() as u32 + 1, |next| next.line);
        if !part.is_secret() {
            document.check_public(part, start..end)?;
        }
    }
    Ok(())
}

impl Document<'_> {
    fn check_public(&self, part: Part, range: Range<u32>) -> Result<(), LessonError> {
        // The latest line that could be meant to begin a solution.
        let mut suspect = None;
        let mut number = range.start;
        while number < range.end {
            let found = self.blocks.binary_search_by_key(&number, |block| block.line);
            let Ok(block) = found.map(|place| &self.blocks[place]) else {
                let is_top = number == range.start && part != Part::Intro;
                suspect = self.check_line(number, is_top, part)?.or(suspect);
                number += 1;
                continue;
            };
            // In indented code, only a section's heading or a fence can have been meant as
            // something else.
            for (line, text) in (number..).zip(&block.lines).filter(|_| !block.is_fenced) {
                if text.starts_with("```") || (text.starts_with("## ") && part.is_about_the_task())
                {
                    self.check_line(line, false, part)?;
                }
            }
            self.check_block(block, part, suspect.as_ref())?;
            number += block.lines.len().max(1) as u32;
        }
        Ok(())
    }

    /// Gives its label, if it is one.
    fn check_line(
        &self,
        number: u32,
        is_top: bool,
        part: Part,
    ) -> Result<Option<Label<'_>>, LessonError> {
        let index = number as usize - 1;
        let Some(&text) = self.lines.get(index) else { return Ok(None) };
        // Raw HTML and indentation keep a fence from opening a block.
        if ["```diff", "```schedule", "```goals", "```answer"].contains(&bare(text)) {
            let cause =
                "this block is read as text: put a blank line before it, and do not indent it";
            return Err(LessonError::at(number, cause));
        }
        let place = if is_top {
            Place::Top
        } else if self.lines.get(index + 1).is_some_and(|next| next.starts_with("===")) {
            Place::Underlined
        } else if self.lines[..index].last().is_none_or(|above| bare(above).is_empty()) {
            Place::Opening
        } else {
            Place::Running
        };
        let commented = self.source.get(index).filter(|source| **source != text);
        match Label::of(number, text, place, part) {
            Some(label) if label.sign == Sign::Title => {
                Err(label.misplaced("students would get what follows it"))
            }
            label => Ok(label.or_else(|| Label::of_comment(number, commented?))),
        }
    }

    fn check_block(
        &self,
        block: &Listing<'_>,
        part: Part,
        suspect: Option<&Label<'_>>,
    ) -> Result<(), LessonError> {
        let (home, heading) = match block.language.as_str() {
            "answer" => (Part::Predict, "## Predict"),
            "goals" => (Part::Challenge, "## Challenge"),
            _ => return self.check_no_solution(block, part, suspect),
        };
        let cause = format!("this ```{} block belongs under `{heading}`", block.language);
        if part == home { Ok(()) } else { Err(LessonError::at(block.line, cause)) }
    }

    fn check_no_solution(
        &self,
        block: &Listing<'_>,
        part: Part,
        suspect: Option<&Label<'_>>,
    ) -> Result<(), LessonError> {
        let patched = (block.language == "diff")
            .then(|| patch::apply(self.program, &block.to_fence()).ok())
            .flatten();
        if self.is_solution(&block.text)
            || patched.as_deref().is_some_and(|program| self.is_solution(program))
        {
            let cause = "students would get this block, which is the solution: keep it only under \
                `## Solution`";
            return Err(LessonError::at(block.line, cause));
        }
        if !part.is_about_the_task() {
            return Ok(());
        }
        let is_attempt =
            patched.is_some() || block.language == "schedule" || self.has_half_the_program(block);
        let is_announced =
            |label: &Label<'_>| label.sign == Sign::Announcement && block.could_be_handed_in();
        if let Some(label) = suspect.filter(|label| is_attempt || is_announced(label)) {
            let cause = format!(
                "students would get the block on line {}, which looks like a solution",
                block.line
            );
            return Err(label.misplaced(&cause));
        }
        if is_attempt && self.lacks_solution {
            let cause = "students would get this block, which looks like a solution, and there is \
                no `## Solution`";
            return Err(LessonError::at(block.line, cause));
        }
        Ok(())
    }

    /// Or has swallowed it, heading and all.
    fn is_solution(&self, code: &str) -> bool {
        let code = flattened(code);
        let below_heading = code.split_once("## Solution").map_or("", |(_, below)| below);
        self.solution.iter().any(|form| *form == code || below_heading.contains(form))
    }

    fn has_half_the_program(&self, block: &Listing<'_>) -> bool {
        let shared: BTreeSet<&str> =
            lines_of(&block.text).filter(|line| self.program_lines.contains(line)).collect();
        2 * shared.len() >= self.program_lines.len().max(1)
    }
}

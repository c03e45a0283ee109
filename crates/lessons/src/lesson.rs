//! A lesson, read from one Markdown file. `docs/teaching.md` describes the format.

use crate::answer::Source;
use crate::comments::without_comments;
use crate::goal::Goal;
use crate::header::{self, Header};
use crate::prose::plain_text;
use crate::sections::{Part, Section, sections};
use crate::{Block, LessonError, Prose, Submission, patch, placement};
use millpond_core::alloc::AllocatorSettings;
use millpond_gpu_sim::Schedule;

/// The largest lesson, before and after its variables are filled in.
pub const MAX_LESSON_BYTES: usize = 256 << 10;
const MAX_SECTIONS: usize = 100;
const MAX_GOALS: usize = 20;

/// One lesson, with the numbers of one seed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Lesson {
    /// Letters, digits, hyphens and underscores.
    pub id: String,
    /// Its first heading.
    pub title: String,
    /// Whether other seeds give other numbers.
    pub is_seeded: bool,
    /// The seed that it was read with; 0 unless it is seeded.
    pub seed: u64,
    /// What to read first.
    pub intro: Prose,
    /// The starting program.
    pub program: String,
    /// Questions about the starting program, to answer before it runs.
    pub predictions: Vec<Prediction>,
    /// What to look at once it has run.
    pub see: Prose,
    /// What to do then.
    pub challenge: Prose,
    /// To show one at a time.
    pub hints: Vec<Prose>,
    /// `None` in a copy for students.
    pub solution: Option<Submission>,
    /// What the lesson pins. These override the program's settings and the student's.
    pub settings: AllocatorSettings,
    pub(crate) goals: Vec<Goal>,
    /// Each with its heading.
    pub(crate) cheats: Vec<(String, Submission)>,
}

/// A question whose answer the starting program's run gives: see [`answers`](crate::answers).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// What is asked.
    pub question: Prose,
    /// Empty if the answer is typed. Otherwise the answer to hand in is the text of one of these.
    pub choices: Vec<String>,
    /// To show once it is answered.
    pub explanation: Prose,
    pub(crate) source: Source,
}

/// Without a byte order mark, and with plain line ends.
fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// As [`normalised`], and with a plain space after a heading's marks. Markdown would otherwise take
/// `##Solution`, or one with a no-break space from a web page, for more of the hint before it.
fn tidied(text: &str) -> String {
    let mend = |line: &str| {
        let (marks, rest) = line.split_at(line.len() - line.trim_start_matches('#').len());
        let is_joined = marks.len() > 1 && rest.starts_with(char::is_alphabetic);
        match !marks.is_empty() && (is_joined || rest.starts_with('\u{a0}')) {
            true => format!("{marks} {}", rest.trim_start_matches('\u{a0}').replace('\u{a0}', " ")),
            false => line.to_owned(),
        }
    };
    normalised(text).split_inclusive('\n').map(mend).collect()
}

/// Blank lines stand in for the header, so that lines keep their numbers.
fn body(text: &str, header: &Header) -> Result<String, LessonError> {
    let mut body = "\n".repeat(header.length);
    for (number, line) in (1..).zip(text.lines()).skip(header.length) {
        body += &header.variables.fill(line).map_err(|message| LessonError::at(number, message))?;
        body.push('\n');
        if body.len() > MAX_LESSON_BYTES {
            return Err(too_large(number));
        }
    }
    Ok(body)
}

fn too_large(line: u32) -> LessonError {
    LessonError::at(line, format!("the lesson passes the limit of {} KiB", MAX_LESSON_BYTES >> 10))
}

/// Blank lines stand in for the header here too.
fn without_header(text: &str) -> String {
    let header = header::length(text);
    text.lines()
        .enumerate()
        .map(|(index, line)| if index < header { "" } else { line })
        .collect::<Vec<_>>()
        .join("\n")
}

/// The sections of a lesson whose variables are not filled in, if everything in it has its place.
/// `source` is the tidied lesson, and `text` is that without its comments.
fn placed_sections(text: &str, source: &str) -> Result<Vec<Section>, LessonError> {
    let body = without_header(text);
    let sections = sections(&body);
    if let Some(extra) = sections.get(MAX_SECTIONS + 1) {
        return Err(extra.fail(&format!("passes the limit of {MAX_SECTIONS} sections")));
    }
    placement::check(&body, &without_header(source), &sections).map(|()| sections)
}

/// The lesson's text without its solution, cheats and comments. It fails where those cannot be told
/// from the rest, which is never so for a text that [`Lesson::parse`] accepts.
pub fn for_students(text: &str) -> Result<String, LessonError> {
    let source = tidied(text);
    let text = without_comments(&source)?;
    let sections = placed_sections(&text, &source)?;
    let is_secret = |line: u32| {
        let section = &sections[sections.partition_point(|section| section.line <= line) - 1];
        section.part.is_some_and(Part::is_secret)
    };
    let kept: Vec<&str> = (1..)
        .zip(text.lines())
        .filter(|&(number, _)| !is_secret(number))
        .map(|(_, line)| line)
        .collect();
    Ok(kept.join("\n").trim_end().to_owned() + "\n")
}

impl Lesson {
    /// Whether the text is meant as a lesson, though it may have mistakes.
    pub fn resembles(text: &str) -> bool {
        header::is_marked(&normalised(&text[..text.floor_char_boundary(MAX_LESSON_BYTES)]))
    }

    /// Reads a lesson. The seed chooses the numbers of a practice problem, and means nothing to
    /// other lessons.
    pub fn parse(text: &str, seed: u64) -> Result<Self, LessonError> {
        if text.len() > MAX_LESSON_BYTES {
            return Err(too_large(1));
        }
        let source = tidied(text);
        let text = without_comments(&source)?;
        let header = Header::parse(&text, seed)?;
        // A variable's value must not decide what students get, so the text is checked as
        // `for_students` sees it.
        placed_sections(&text, &source)?;
        let mut sections = sections(&body(&text, &header)?);
        let mut lesson = Self::opening(header, sections.remove(0), seed)?;
        let mut seen = Vec::new();
        for section in sections {
            let part = section.known_part()?;
            if seen.contains(&part) && matches!(part, Part::See | Part::Challenge | Part::Solution)
            {
                return Err(section.fail("comes twice"));
            }
            seen.push(part);
            lesson.add(part, section)?;
        }
        if lesson.goals.is_empty() {
            let end = text.lines().count() as u32;
            return Err(LessonError::at(
                end,
                "the lesson needs a `## Challenge` with at least one goal",
            ));
        }
        Ok(lesson)
    }

    /// A sentence for each goal, as in the [`Outcome`](crate::Outcome) of a check.
    pub fn goals(&self) -> Vec<String> {
        self.goals.iter().map(Goal::text).collect()
    }

    fn opening(header: Header, mut intro: Section, seed: u64) -> Result<Self, LessonError> {
        let fail = |message| LessonError::at(header.length as u32 + 1, message);
        let Some((_, Block::Heading { level: 1, text })) = intro.blocks.first() else {
            return Err(fail("a title such as `# Why pool memory` must follow the header"));
        };
        let title = plain_text(text);
        let is_seeded = !header.variables.is_empty();
        intro.blocks.remove(0);
        let missing =
            "the starting program is missing: put a ```python block before the first `##`";
        let program = intro.take("python").ok_or_else(|| fail(missing))?.text;
        Ok(Self {
            id: header.id,
            title,
            is_seeded,
            seed: if is_seeded { seed } else { 0 },
            intro: intro.into_prose(),
            program,
            predictions: Vec::new(),
            see: Prose::default(),
            challenge: Prose::default(),
            hints: Vec::new(),
            solution: None,
            settings: header.settings,
            goals: Vec::new(),
            cheats: Vec::new(),
        })
    }

    fn add(&mut self, part: Part, mut section: Section) -> Result<(), LessonError> {
        match part {
            Part::Predict => self.predictions.push(Prediction::parse(section)?),
            Part::Intro | Part::See => self.see = section.into_prose(),
            Part::Challenge => {
                for (index, (number, line)) in section.take_only("goals")?.lines().enumerate() {
                    if index == MAX_GOALS {
                        return Err(LessonError::at(
                            number,
                            format!("this passes the limit of {MAX_GOALS} goals"),
                        ));
                    }
                    let goal = Goal::parse(line, &self.program)
                        .map_err(|cause| LessonError::at(number, cause))?;
                    for goal in goal.implied().into_iter().chain([goal]) {
                        if !self.goals.contains(&goal) {
                            self.goals.push(goal);
                        }
                    }
                }
                self.challenge = section.into_prose();
            }
            Part::Hint => self.hints.push(section.into_prose()),
            Part::Solution => self.solution = Some(self.attempt(&mut section)?),
            Part::Cheat => self.cheats.push((section.heading.clone(), self.attempt(&mut section)?)),
        }
        Ok(())
    }

    /// What a solution or a cheat hands in.
    fn attempt(&self, section: &mut Section) -> Result<Submission, LessonError> {
        let program = section.take("python");
        let diff = section.take("diff");
        let schedule = section.take("schedule");
        if program.is_none() && diff.is_none() && schedule.is_none() {
            return Err(section.fail("needs a ```python, ```diff or ```schedule block"));
        }
        if let Some(extra) = section.take("diff") {
            return Err(LessonError::at(
                extra.line,
                "a section has only one diff: put `@@` between its places",
            ));
        }
        let mut attempt =
            Submission::new(self, program.as_ref().map_or(&self.program, |fence| &fence.text));
        if let Some(diff) = diff {
            attempt.program = patch::apply(&attempt.program, &diff)?;
        }
        if let Some(fence) = schedule {
            fence
                .text
                .parse::<Schedule>()
                .map_err(|error| LessonError::at(fence.line + 1, error.to_string()))?;
            attempt.schedule = fence.text.trim().to_owned();
        }
        Ok(attempt)
    }
}

impl Prediction {
    fn parse(mut section: Section) -> Result<Self, LessonError> {
        let fence = section.take_only("answer")?;
        let [(number, line)] = fence.lines().collect::<Vec<_>>()[..] else {
            return Err(LessonError::at(
                fence.line,
                "an answer block has one line, such as `peak reserved`",
            ));
        };
        let source = Source::parse(line).map_err(|cause| LessonError::at(number, cause))?;
        let mut question = section.into_prose();
        let explanation = Prose { blocks: question.blocks.split_off(fence.place) };
        let choices = match question.blocks.pop_if(|block| matches!(block, Block::List { .. })) {
            Some(Block::List { items, .. }) => items.iter().map(Prose::plain_text).collect(),
            _ => Vec::new(),
        };
        Ok(Self { question, choices, explanation, source })
    }
}

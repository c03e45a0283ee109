//! A lesson's body, cut at its second-level headings.

use crate::error::quoted;
use crate::prose::{located_blocks, plain_text};
use crate::{Block, LessonError, Prose};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// What comes before the first such heading.
    Intro,
    Predict,
    See,
    Challenge,
    Hint,
    Solution,
    Cheat,
}

impl Part {
    /// By the heading's first word, so that `Hint 2` and `Cheat: a larger device` are understood.
    fn of(heading: &str) -> Option<Self> {
        Some(
            match heading
                .split(|c: char| !c.is_alphabetic())
                .find(|word| !word.is_empty())?
                .to_lowercase()
                .as_str()
            {
                "predict" => Self::Predict,
                "see" => Self::See,
                "challenge" => Self::Challenge,
                "hint" => Self::Hint,
                "solution" | "solutions" => Self::Solution,
                "cheat" | "cheats" => Self::Cheat,
                _ => return None,
            },
        )
    }

    pub fn is_secret(self) -> bool {
        matches!(self, Self::Solution | Self::Cheat)
    }

    /// Whether it sets the task or helps with it, so that a solution is likely to come next.
    pub fn is_about_the_task(self) -> bool {
        matches!(self, Self::Challenge | Self::Hint)
    }
}

pub(crate) struct Section {
    /// `None` for a heading that is not one of ours.
    pub part: Option<Part>,
    pub heading: String,
    pub line: u32,
    pub blocks: Vec<(u32, Block)>,
}

/// A fenced block that means something to the lesson.
pub(crate) struct Fence {
    /// Where it stood among the blocks that remain.
    pub place: usize,
    /// The line of its opening fence.
    pub line: u32,
    pub text: String,
}

/// The first is what comes before any heading.
pub(crate) fn sections(body: &str) -> Vec<Section> {
    let mut done = Vec::new();
    let mut current =
        Section { part: Some(Part::Intro), heading: String::new(), line: 1, blocks: Vec::new() };
    for (line, block) in located_blocks(body) {
        if let Block::Heading { level: 2, text } = &block {
            let heading = plain_text(text);
            let next = Section { part: Part::of(&heading), heading, line, blocks: Vec::new() };
            done.push(std::mem::replace(&mut current, next));
        } else {
            current.blocks.push((line, block));
        }
    }
    done.push(current);
    done
}

impl Section {
    pub fn fail(&self, cause: &str) -> LessonError {
        let heading = quoted(&format!("## {}", self.heading));
        LessonError::at(self.line, format!("{heading} {cause}"))
    }

    pub fn known_part(&self) -> Result<Part, LessonError> {
        let cause =
            "is not a section: use `## Predict`, `See`, `Challenge`, `Hint`, `Solution` or `Cheat`";
        self.part.ok_or_else(|| self.fail(cause))
    }

    /// The place and the text of each block in this language.
    pub fn code(&self, wanted: &str) -> impl DoubleEndedIterator<Item = (usize, &str)> {
        let is_named = move |name: &str| {
            name == wanted || (wanted == "python" && ["py", "python3"].contains(&name))
        };
        self.blocks.iter().enumerate().filter_map(move |(place, (_, block))| match block {
            Block::Code { language, text } if is_named(language) => Some((place, text.as_str())),
            _ => None,
        })
    }

    /// Removes the last block in this language.
    pub fn take(&mut self, wanted: &str) -> Option<Fence> {
        let (place, _) = self.code(wanted).next_back()?;
        let (line, Block::Code { text, .. }) = self.blocks.remove(place) else { return None };
        Some(Fence { place, line, text })
    }

    /// As [`Self::take`], where there must be exactly one.
    pub fn take_only(&mut self, wanted: &str) -> Result<Fence, LessonError> {
        let fence = self
            .take(wanted)
            .ok_or_else(|| self.fail(&format!("needs a block that opens with ```{wanted}")))?;
        match self.take(wanted) {
            Some(_) => Err(LessonError::at(
                fence.line,
                format!("a section has only one ```{wanted} block"),
            )),
            None => Ok(fence),
        }
    }

    pub fn into_prose(self) -> Prose {
        self.blocks.into_iter().map(|(_, block)| block).collect()
    }
}

impl Fence {
    /// The lines that say something, with their numbers in the file.
    pub fn lines(&self) -> impl Iterator<Item = (u32, &str)> {
        let lines = (self.line + 1..).zip(self.text.lines().map(str::trim));
        lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
    }
}

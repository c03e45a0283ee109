//! Telling a line that stands above a solution from one that only speaks of solutions.

use crate::LessonError;
use crate::error::quoted;
use crate::sections::Part;

const SECRET_WORDS: [&str; 4] = ["solution", "solutions", "cheat", "cheats"];
const ANSWER_WORDS: [&str; 2] = ["answer", "answers"];
/// Beside a secret word, these say that the text is not for students.
const STAFF_WORDS: [&str; 12] = [
    "model",
    "key",
    "staff",
    "ta",
    "tas",
    "teacher",
    "teachers",
    "instructor",
    "instructors",
    "tutor",
    "tutors",
    "graders",
];
/// These leave a solution's title its title.
const FILLERS: [&str; 20] = [
    "a",
    "an",
    "the",
    "one",
    "our",
    "my",
    "and",
    "for",
    "only",
    "possible",
    "sample",
    "example",
    "reference",
    "worked",
    "full",
    "complete",
    "suggested",
    "official",
    "final",
    "correct",
];
/// With one of these, a line is about the student's work or the rules. `t` is the end of `don't`.
const RULE_WORDS: [&str; 8] = ["your", "no", "not", "t", "never", "what", "why", "when"];
/// A heading with more words than this may be about a solution, and not stand above one.
const LONGEST_TITLE: usize = 3;

/// Where a line stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// It is its section's `##` heading.
    Top,
    /// After a blank line.
    Opening,
    /// After other text, whose sentence it may go on with.
    Running,
    /// Above the `===` that makes it a heading.
    Underlined,
}

/// What a line says of the text below it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sign {
    /// A heading that names no solution, at least in English.
    Subheading,
    /// Prose that names one.
    Mention,
    /// A heading that names one.
    Announcement,
    /// Its words are about nothing else.
    Title,
}

/// A line of prose that may be meant to begin a solution.
pub(crate) struct Label<'a> {
    pub line: u32,
    pub text: &'a str,
    pub sign: Sign,
}

/// Without the marks of the lists and quotations that it is in.
pub(crate) fn bare(line: &str) -> &str {
    let mut line = line.trim();
    while let Some(rest) =
        ["> ", ">", "- ", "* ", "+ "].iter().find_map(|mark| line.strip_prefix(mark))
    {
        line = rest.trim_start();
    }
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    after_number
        .strip_prefix(['.', ')'])
        .filter(|_| after_number.len() < line.len())
        .map_or(line, str::trim_start)
}

/// The names of HTML tags are none of them.
fn words_of(text: &str) -> Vec<&str> {
    let pieces = text.split('<').enumerate();
    let untagged = pieces.map(|(index, piece)| {
        piece.split_once('>').filter(|_| index > 0).map_or(piece, |(_, rest)| rest)
    });
    untagged
        .flat_map(|piece| piece.split(|c: char| !c.is_alphabetic()))
        .filter(|word| !word.is_empty())
        .collect()
}

fn has_any(words: &[&str], wanted: &[&str]) -> bool {
    words.iter().any(|word| wanted.contains(word))
}

/// Whether it is `solution`, give or take two neighbouring letters after the first.
fn resembles_solution(word: &str) -> bool {
    const RIGHT: &str = "solution";
    let start = word.bytes().zip(RIGHT.bytes()).take_while(|(own, right)| own == right).count();
    let end =
        word.bytes().rev().zip(RIGHT.bytes().rev()).take_while(|(own, right)| own == right).count();
    start > 0 && start + end + 2 >= word.len().max(RIGHT.len())
}

fn is_secret(word: &str, part: Part) -> bool {
    // Elsewhere, an answer is a prediction's.
    SECRET_WORDS.contains(&word) || (part.is_about_the_task() && ANSWER_WORDS.contains(&word))
}

/// Such as `a model solution for TAs`.
fn is_only_a_name(words: &[&str], part: Part) -> bool {
    let mut telling =
        words.iter().filter(|word| !FILLERS.contains(word) && !STAFF_WORDS.contains(word));
    telling.next().is_some_and(|word| is_secret(word, part)) && telling.next().is_none()
}

/// Such as `an elegant solution`, but not `find the solution`.
fn is_short_name(words: &[&str]) -> bool {
    let [.., before, last] = words else { return false };
    words.len() <= LONGEST_TITLE && SECRET_WORDS.contains(last) && !FILLERS.contains(before)
}

/// `text` is in lower case.
fn is_secret_heading(text: &str, place: Place, part: Part) -> bool {
    let mut clauses = text.split(['(', '[', ':', ',', '–', '—']).map(words_of);
    let is_for_staff = |words: &[&str]| has_any(words, &STAFF_WORDS) && is_only_a_name(words, part);
    match (part.is_about_the_task(), place) {
        // Before the task is set, `The solution` may be that of the lesson's own story.
        (false, _) => clauses.any(|words| is_for_staff(&words)),
        (true, Place::Top) => clauses.any(|words| is_only_a_name(&words, part)),
        (true, _) => clauses.any(|words| is_only_a_name(&words, part) || is_short_name(&words)),
    }
}

/// Whether prose opens as `Solution: …` does, or is that word alone. `text` is in lower case.
fn has_secret_lead(text: &str, part: Part) -> bool {
    let lead = text.split([':', '.', '–', '—']).next().unwrap_or_default();
    let lead = lead.split(" - ").next().unwrap_or_default();
    let stressed = ["**", "__"].iter().find_map(|mark| text.strip_prefix(mark)?.split_once(mark));
    let is_stressed_title = stressed.is_some_and(|(lead, rest)| {
        is_only_a_name(&words_of(lead), part)
            && !rest.trim_start().starts_with(|c: char| c.is_alphabetic())
    });
    part.is_about_the_task() && (is_stressed_title || is_only_a_name(&words_of(lead), part))
}

impl<'a> Label<'a> {
    pub fn of(line: u32, source: &'a str, place: Place, part: Part) -> Option<Self> {
        let text = bare(source);
        let lower = text.to_lowercase();
        let words = words_of(&lower);
        let is_marked = text.starts_with('#')
            || place == Place::Underlined
            || ["<h", "<summary", "<details"].iter().any(|tag| lower.starts_with(tag));
        let is_stressed = ['*', '_'].into_iter().any(|mark| {
            text.starts_with(mark) && text.trim_end_matches([':', '.']).ends_with(mark)
        });
        let is_heading = is_marked || is_stressed;
        let is_about_rules = has_any(&words, &RULE_WORDS);
        let begins_sentence = place != Place::Running
            || text.chars().find(|c| c.is_alphabetic()).is_some_and(char::is_uppercase);
        let is_title = (text.starts_with('#')
            && words.first().is_some_and(|word| SECRET_WORDS.contains(word)))
            || (is_heading && !is_about_rules && is_secret_heading(&lower, place, part))
            || (begins_sentence && has_secret_lead(&lower, part));
        let is_terse = words.len() <= LONGEST_TITLE && !is_about_rules;
        let names_secret = has_any(&words, &SECRET_WORDS)
            || words
                .iter()
                .any(|word| resembles_solution(word) || (is_terse && is_secret(word, part)));
        let sign = match (is_heading && place != Place::Top, names_secret && !is_about_rules) {
            _ if is_title => Sign::Title,
            (true, true) => Sign::Announcement,
            (true, false) => Sign::Subheading,
            (false, _) if names_secret => Sign::Mention,
            (false, _) => return None,
        };
        Some(Self { line, text, sign })
    }

    /// For a line that a comment was taken from, as `<!-- solution -->`.
    pub fn of_comment(line: u32, source: &'a str) -> Option<Self> {
        let lower = source.to_lowercase();
        let names_secret = SECRET_WORDS.iter().any(|word| lower.contains(word));
        names_secret.then_some(Self { line, text: source, sign: Sign::Mention })
    }

    pub fn misplaced(&self, cause: &str) -> LessonError {
        let advice =
            "Write `## Solution` or `## Cheat: NAME` at the start of a line, after a blank one";
        LessonError::at(
            self.line,
            format!("{} is not a section, so {cause}. {advice}", quoted(self.text)),
        )
    }
}

//! Undoing what terminals, loggers and mail do to a message: colours, broken lines, and a prefix on
//! each line.
//!
//! A line may have been broken between words or within one, so a reading has no whitespace at all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Of a long log, only the end and what is near the last few uses of these is read.
const CUES: [&str; 9] = [
    "Tried",
    "allocat",
    "of memory",
    "OOM",
    "OutOfMemory",
    "OF_MEMORY",
    "ALLOC_FAILED",
    "EXHAUSTED",
    "Exhausted",
];
const USES_OF_A_CUE: usize = 4;
/// Enough for a message in short lines behind a long prefix.
const REACH_BYTES: usize = 8 << 10;
pub(super) const LONGEST_PREFIX: usize = 160;
const MOST_SHAPES: usize = 8;
const MOST_WORDS: usize = 8;
/// So many lines in a row do not begin alike by chance.
const CONVINCING_RUN: usize = 3;

pub(super) fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or("");
    let rest = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    [first].into_iter().chain(rest).collect()
}

pub(super) fn has_cue(line: &str) -> bool {
    CUES.iter().any(|cue| line.contains(cue))
}

fn lines_near_cues(text: &str) -> Vec<&str> {
    let uses = CUES
        .iter()
        .flat_map(|cue| text.rmatch_indices(cue).take(USES_OF_A_CUE).map(|(place, _)| place));
    let mut places: Vec<usize> = uses.chain([text.len()]).collect();
    places.sort_unstable();
    let stretches = places.chunk_by(|a, b| b - a <= 2 * REACH_BYTES).map(|near| {
        let start = text.floor_char_boundary(near[0].saturating_sub(REACH_BYTES));
        &text[start..text.floor_char_boundary(near[near.len() - 1] + REACH_BYTES)]
    });
    stretches.flat_map(filled_lines).collect()
}

fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// The start of a line with `0` for each number and one space for each gap, so that all timestamps
/// look alike. Each mark comes with the place at which it begins.
fn shape(line: &str) -> impl Iterator<Item = (usize, char)> {
    let mut last = None;
    let marks = line.char_indices().chain([(line.len(), ' ')]).map(|(place, c)| match c {
        '0'..='9' => (place, '0'),
        _ if c.is_whitespace() => (place, ' '),
        _ => (place, c),
    });
    marks.filter(move |&(_, mark)| last.replace(mark) != Some(mark) || !matches!(mark, '0' | ' '))
}

/// The shape that two lines both begin with, up to a mark that could end a prefix.
fn shared_shape(first: &str, second: &str) -> Option<String> {
    let pairs = shape(first).zip(shape(second)).take(LONGEST_PREFIX);
    let shared: String =
        pairs.map_while(|((_, own), (_, other))| (own == other).then_some(own)).collect();
    Some(shared[..=shared.rfind([' ', ':', ']', ')', '|', '>'])?].to_owned())
}

/// Whether two lines begin with numbers that could be a line's number, a clock or a rank.
fn counts_on(earlier: &str, later: &str) -> bool {
    let number =
        |line: &str| line.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u128>().ok();
    number(earlier)
        .zip(number(later))
        .is_some_and(|(earlier, later)| earlier <= later && later / 10 <= earlier)
}

/// A guess at what was put before each line.
pub(super) enum Prefix {
    Shape(String),
    /// A shape that is only numbers, as the start of a line that was broken before a figure is too.
    Counter(String),
    Words(usize),
}

impl Prefix {
    pub const NONE: Self = Self::Words(0);

    /// `None` if the line does not have it.
    fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        match self {
            Self::Shape(own) | Self::Counter(own) => {
                let mut marks = shape(line);
                let is_alike =
                    own.chars().all(|mark| marks.next().is_some_and(|(_, other)| other == mark));
                is_alike.then(|| marks.next().map_or("", |(place, _)| &line[place..]))
            }
            Self::Words(count) => Some((0..*count).fold(line, |rest, _| {
                rest.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start())
            })),
        }
    }

    /// Each line without it, and whether the line had it.
    fn strip_all<'a>(
        &self,
        lines: impl Iterator<Item = &'a str>,
    ) -> impl Iterator<Item = (&'a str, bool)> {
        let mut lines = lines.peekable();
        let mut previous = None;
        std::iter::from_fn(move || {
            let line = lines.next()?;
            let neighbours =
                [previous.replace(line).zip(Some(line)), Some(line).zip(lines.peek().copied())];
            let is_series = |(earlier, later)| {
                counts_on(earlier, later)
                    && self.strip(earlier).is_some()
                    && self.strip(later).is_some()
            };
            let is_believed = !matches!(self, Self::Counter(_))
                || neighbours.into_iter().flatten().any(is_series);
            Some(
                self.strip(line).filter(|_| is_believed).map_or((line, false), |rest| (rest, true)),
            )
        })
    }

    pub fn lines_without<'a>(&self, text: &'a str) -> impl Iterator<Item = &'a str> {
        self.strip_all(filled_lines(text)).map(|(line, _)| line)
    }
}

/// The shapes that neighbouring lines share, with those first that the most lines have.
fn likely_prefixes(lines: &[&str]) -> Vec<Prefix> {
    let mut counts = BTreeMap::<String, usize>::new();
    for shared in lines.windows(2).filter_map(|pair| shared_shape(pair[0], pair[1])) {
        *counts.entry(shared).or_default() += 1;
    }
    let mut shapes = Vec::from_iter(counts);
    shapes.sort_by_cached_key(|&(_, count)| Reverse(count));
    let prefixes = shapes.into_iter().take(MOST_SHAPES).map(|(shape, _)| {
        if shape.chars().all(|mark| "0., ".contains(mark)) {
            Prefix::Counter(shape)
        } else {
            Prefix::Shape(shape)
        }
    });
    let mut prefixes: Vec<_> = prefixes.collect();
    prefixes.sort_by_cached_key(|prefix| {
        Reverse(lines.iter().filter_map(|line| prefix.strip(line)).count())
    });
    prefixes
}

struct Line {
    start: usize,
    had_prefix: bool,
}

/// A log under one guess at its prefix.
pub(super) struct Reading {
    /// Only lower-case letters, digits and `.,;:()[]` are left.
    pub text: String,
    pub prefix: Prefix,
    lines: Vec<Line>,
    /// For each byte of the text, whether a letter stood right before it.
    is_within_word: Vec<bool>,
}

impl Reading {
    fn new(log: &[&str], prefix: Prefix) -> Self {
        let mut text = String::new();
        let mut lines = Vec::new();
        let mut is_within_word = Vec::new();
        for (line, had_prefix) in prefix.strip_all(log.iter().copied()) {
            lines.push(Line { start: text.len(), had_prefix });
            let mut follows_letter = false;
            for byte in line.bytes() {
                if byte.is_ascii_alphanumeric() || b".,;:()[]".contains(&byte) {
                    text.push(char::from(byte.to_ascii_lowercase()));
                    is_within_word.push(follows_letter);
                }
                follows_letter = byte.is_ascii_alphabetic();
            }
        }
        Self { text, prefix, lines, is_within_word }
    }

    /// Whether these letters are found at the start of a word.
    pub fn has_word(&self, letters: &str) -> bool {
        self.text.match_indices(letters).any(|(place, _)| !self.is_within_word[place])
    }

    /// How many lines in a row have the prefix, from that on which a message begins.
    pub fn reach_from(&self, place: usize) -> usize {
        // Every line has a first word, so that shows nothing.
        if matches!(self.prefix, Prefix::Words(_)) {
            return 0;
        }
        let first = self.lines.partition_point(|line| line.start <= place) - 1;
        let run_from =
            |index: usize| self.lines[index..].iter().take_while(|line| line.had_prefix).count();
        match run_from(first) {
            // What was copied may begin after its first line's prefix.
            0 => Some(run_from(first + 1)).filter(|&run| run >= CONVINCING_RUN).unwrap_or(0),
            run => run,
        }
    }
}

/// The text under each guess at its prefix, likeliest first.
pub(super) fn readings(text: &str) -> impl Iterator<Item = Reading> {
    let lines = lines_near_cues(text);
    let (shapes, counters): (Vec<_>, Vec<_>) =
        likely_prefixes(&lines).into_iter().partition(|prefix| matches!(prefix, Prefix::Shape(_)));
    let prefixes = shapes
        .into_iter()
        .chain([Prefix::NONE])
        .chain(counters)
        .chain((1..=MOST_WORDS).map(Prefix::Words));
    prefixes.map(move |prefix| Reading::new(&lines, prefix))
}

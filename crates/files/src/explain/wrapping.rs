//! Undoing what terminals, loggers and mail do to a message: colours, broken lines, and a prefix on each line.
//!
//! A line may have been broken between words or within one, so a reading has no whitespace at all.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Of a long log, only the end and what is near the last few uses of these is read.
const CUES: [&str; 9] =
    ["Tried", "allocat", "of memory", "OOM", "OutOfMemory", "OF_MEMORY", "ALLOC_FAILED", "EXHAUSTED", "Exhausted"];
const USES_OF_A_CUE: usize = 4;
/// Enough for a message in short lines behind a long prefix.
const REACH_BYTES: usize = 8 << 10;
const LONGEST_PREFIX: usize = 160;
const MOST_SHAPES: usize = 8;
const MOST_WORDS: usize = 8;

pub(super) fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or("");
    let rest = parts.map(|part| part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest));
    [first].into_iter().chain(rest).collect()
}

fn lines_near_cues(text: &str) -> Vec<&str> {
    let uses = CUES.iter().flat_map(|cue| text.rmatch_indices(cue).take(USES_OF_A_CUE).map(|(place, _)| place));
    let mut places: Vec<usize> = uses.chain([text.len()]).collect();
    places.sort_unstable();
    let stretches = places.chunk_by(|a, b| b - a <= 2 * REACH_BYTES).map(|near| {
        let start = text.floor_char_boundary(near[0].saturating_sub(REACH_BYTES));
        &text[start..text.floor_char_boundary(near[near.len() - 1] + REACH_BYTES)]
    });
    stretches.flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty()).collect()
}

/// The start of a line with `0` for each number and one space for each gap, so that all timestamps look alike. Each
/// mark comes with the place at which it begins.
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
    let shared: String = pairs.map_while(|((_, own), (_, other))| (own == other).then_some(own)).collect();
    Some(shared[..=shared.rfind([' ', ':', ']', ')', '|', '>'])?].to_owned())
}

/// A guess at what was put before each line.
enum Prefix {
    Shape(String),
    Words(usize),
}

impl Prefix {
    /// `None` if the line does not have it.
    fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        match self {
            Self::Shape(own) => {
                let mut marks = shape(line);
                let is_alike = own.chars().all(|mark| marks.next().is_some_and(|(_, other)| other == mark));
                is_alike.then(|| marks.next().map_or("", |(place, _)| &line[place..]))
            }
            Self::Words(count) => {
                Some((0..*count).fold(line, |rest, _| {
                    rest.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start())
                }))
            }
        }
    }
}

/// The shapes that neighbouring lines share, with those first that the most lines have.
fn likely_prefixes(lines: &[&str]) -> Vec<Prefix> {
    let mut counts = BTreeMap::<String, usize>::new();
    for shared in lines.windows(2).filter_map(|pair| shared_shape(pair[0], pair[1])) {
        *counts.entry(shared).or_default() += 1;
    }
    let mut shapes = Vec::from_iter(counts);
    shapes.sort_by_key(|&(_, count)| Reverse(count));
    let prefixes = shapes.into_iter().take(MOST_SHAPES).filter_map(|(shape, _)| {
        let is_only_numbers = shape.chars().all(|mark| "0., ".contains(mark));
        let prefix = Prefix::Shape(shape);
        let reach = lines.iter().filter_map(|line| prefix.strip(line)).count();
        // A few lines that begin with a number may only have been broken before a figure.
        (!is_only_numbers || reach * 10 > lines.len() * 9).then_some((reach, prefix))
    });
    let mut prefixes: Vec<_> = prefixes.collect();
    prefixes.sort_by_key(|&(reach, _)| Reverse(reach));
    prefixes.into_iter().map(|(_, prefix)| prefix).collect()
}

/// The text under each guess at its prefix, likeliest first. Only lower-case letters, digits and `.,;:()[]` are left.
pub(super) fn readings(text: &str) -> impl Iterator<Item = String> {
    let lines = lines_near_cues(text);
    let prefixes = likely_prefixes(&lines).into_iter().chain((0..=MOST_WORDS).map(Prefix::Words));
    prefixes.map(move |prefix| {
        let bytes = lines.iter().flat_map(|line| prefix.strip(line).unwrap_or(line).bytes());
        let kept = bytes.filter(|byte| byte.is_ascii_alphanumeric() || b".,;:()[]".contains(byte));
        kept.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
    })
}

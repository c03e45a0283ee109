//! The goal `same results`: what it says.

use crate::edits;
use crate::error::quoted;
use crate::quantity::{Quantity, Unit};
use millpond_script::Asked;

/// Rounding in `float32` stays well below this.
const DEFAULT_TOLERANCE: f64 = 1e-4;
const MAX_NAMES: usize = 20;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SameResults {
    pub asked: Vec<Asked>,
    /// The values that top-level names take in the second run, so that it can be computed.
    pub sizes: Vec<(String, u64)>,
    /// A share of each result's largest number.
    pub tolerance: f64,
}

/// The text before and after a word, whatever the word's case.
fn split_at_word<'a>(text: &'a str, word: &str) -> (&'a str, Option<&'a str>) {
    match text.to_ascii_lowercase().find(word) {
        Some(at) => (&text[..at], Some(&text[at + word.len()..])),
        None => (text, None),
    }
}

fn items(list: &str) -> Result<Vec<&str>, String> {
    let items: Vec<&str> =
        list.split(',').flat_map(|item| item.split(" and ")).map(str::trim).collect();
    match items.len() > MAX_NAMES {
        true => Err(format!("this passes the limit of {MAX_NAMES} names")),
        false => Ok(items),
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric())
        && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn asked(item: &str) -> Result<Asked, String> {
    match split_at_word(item, "gradients of ") {
        ("", Some(name)) if is_name(name) => Ok(Asked::Gradients(name.to_owned())),
        _ if is_name(item) => Ok(Asked::Value(item.to_owned())),
        _ => Err(format!("{} is neither a variable nor `gradients of` one", quoted(item))),
    }
}

fn size(item: &str) -> Result<(String, u64), String> {
    item.split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)))
        .ok_or_else(|| format!("{} is not a size such as `WIDTH = 8`", quoted(item)))
}

fn tolerance(text: &str) -> Result<f64, String> {
    Quantity::parse(text, 1000.0)
        .filter(|share| share.unit == Unit::Share && (0.0..1.0).contains(&share.value))
        .map(|share| share.value)
        .ok_or_else(|| format!("{} is not a share below 100%, such as `2%`", quoted(text)))
}

/// As the subject of a sentence, but in lower case.
pub(crate) fn subject(asked: &Asked) -> String {
    match asked {
        Asked::Value(name) => format!("`{name}`"),
        Asked::Gradients(name) => format!("the gradients of `{name}`"),
    }
}

impl SameResults {
    /// `text` is what follows `same results in`.
    pub fn parse(text: &str, program: &str) -> Result<Self, String> {
        let (text, share) = split_at_word(text, " within ");
        let (names, sizes) = split_at_word(text, " with ");
        let sizes = sizes.map_or(Ok(Vec::new()), items)?;
        let goal = Self {
            asked: items(names)?.into_iter().map(asked).collect::<Result<_, _>>()?,
            sizes: sizes.into_iter().map(size).collect::<Result<_, _>>()?,
            tolerance: share.map_or(Ok(DEFAULT_TOLERANCE), tolerance)?,
        };
        let names: Vec<String> = goal.sizes.iter().map(|(name, _)| name.clone()).collect();
        edits::check_assigned(program, &names).map(|()| goal)
    }

    /// The second run, as words that follow a clause.
    pub fn occasion(&self) -> String {
        let sizes: Vec<String> =
            self.sizes.iter().map(|(name, value)| format!("`{name} = {value}`")).collect();
        match sizes.is_empty() {
            true => "other random inputs".to_owned(),
            false => format!("other random inputs and {}", sizes.join(", ")),
        }
    }

    pub fn text(&self) -> String {
        let subjects: Vec<String> = self.asked.iter().map(subject).collect();
        let margin = match self.tolerance > DEFAULT_TOLERANCE {
            true => format!(" to within {}%", (self.tolerance * 1e6).round() / 1e4),
            false => String::new(),
        };
        let list = match &subjects[..] {
            [others @ .., last] if !others.is_empty() => {
                format!("{} and {last}", others.join(", "))
            }
            _ => subjects.concat(),
        };
        format!("It gets {list} right{margin}, with {}", self.occasion())
    }
}

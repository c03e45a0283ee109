//! The text of `PYTORCH_CUDA_ALLOC_CONF`: its pairs, and its values as PyTorch reads them.

use crate::units::MIB;
use std::fmt;

/// The `key:value` pairs of a `PYTORCH_CUDA_ALLOC_CONF`, so that one can be changed and the others
/// kept. [`CachingConfig::parse`](super::CachingConfig::parse) checks them.
///
/// ```
/// use millpond_core::alloc::Conf;
///
/// let conf = Conf::new("max_split_size_mb: 64, roundup_power2_divisions:[2:4,>:1]");
/// let changed = conf.with("max_split_size_mb:128").to_string();
/// assert_eq!(changed, "roundup_power2_divisions:[2:4,>:1],max_split_size_mb:128");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Conf(Vec<String>);

fn key_of(pair: &str) -> &str {
    pair.split_once(':').map_or(pair, |(key, _)| key)
}

impl Conf {
    /// Splits at the commas outside lists. Whitespace counts for nothing.
    pub fn new(text: &str) -> Self {
        let compact: String = text.chars().filter(|c| !c.is_whitespace()).collect();
        let mut in_list = false;
        let between_pairs = |c: char| {
            in_list = c == '[' || (in_list && c != ']');
            c == ',' && !in_list
        };
        Self(compact.split_terminator(between_pairs).map(str::to_owned).collect())
    }

    /// In the order written.
    pub fn pairs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// The last that is given for a key, which is the one in force.
    pub fn value(&self, key: &str) -> Option<&str> {
        self.0.iter().rev().find_map(|pair| pair.strip_prefix(key)?.strip_prefix(':'))
    }

    /// With this pair at the end, in place of any other of its key.
    #[must_use]
    pub fn with(&self, pair: &str) -> Self {
        let mut amended = self.without(&[key_of(pair)]);
        amended.0.push(pair.to_owned());
        amended
    }

    /// Without the pairs of these keys.
    #[must_use]
    pub fn without(&self, keys: &[&str]) -> Self {
        Self(self.0.iter().filter(|pair| !keys.contains(&key_of(pair))).cloned().collect())
    }
}

impl fmt::Display for Conf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(","))
    }
}

/// PyTorch ignores what follows a number, so `128MB` is 128, and a negative one wraps around.
pub(super) fn whole_number(value: &str) -> Result<u64, String> {
    let unsigned = value.strip_prefix(['+', '-']).unwrap_or(value);
    let digits = unsigned.split(|c: char| !c.is_ascii_digit()).next().unwrap_or("");
    let number: u64 = digits.parse().map_err(|_| format!("`{value}` must be a whole number"))?;
    Ok(if value.starts_with('-') { number.wrapping_neg() } else { number })
}

/// The longest start of the value that is a number, as in [`whole_number`].
pub(super) fn real_number(value: &str) -> Option<f64> {
    const LONGEST: usize = 64;
    (1..=value.len().min(LONGEST)).rev().find_map(|end| value.get(..end)?.parse().ok())
}

pub(super) fn power_of_two(value: &str) -> Result<u64, String> {
    let number = whole_number(value).ok().filter(|number| number.is_power_of_two());
    number.ok_or_else(|| format!("`{value}` must be a power of two"))
}

/// In bytes.
pub(super) fn mebibytes(value: &str) -> Result<u64, String> {
    let count = whole_number(value).map_err(|_| "the value must be a whole number of MiB")?;
    Ok(count.min(1 << 40) * MIB)
}

pub(super) fn boolean(value: &str) -> Result<bool, String> {
    match value {
        "True" => Ok(true),
        "False" => Ok(false),
        _ => Err("the value must be exactly True or False".to_owned()),
    }
}

/// The two sides of each item of a list such as `[2:4,>:1]`.
pub(super) fn list(value: &str) -> Result<Vec<(&str, &str)>, String> {
    let items = value.strip_prefix('[').ok_or("the value must be a list in [ ]")?;
    let items =
        items.strip_suffix(']').ok_or("the list lacks its closing ]")?.split_terminator(',');
    items
        .map(|item| {
            item.split_once(':').ok_or_else(|| format!("`{item}` in the list lacks a colon"))
        })
        .collect()
}

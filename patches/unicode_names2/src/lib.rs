//! The parser needs names only for `"\N{…}"`, and all of them would be a quarter of the site's size.

/// A code point and its name on each line, from the Unicode Character Database.
const NAMES: &str = include_str!("names.txt");

pub fn character(name: &str) -> Option<char> {
    let mut rows = NAMES.lines().filter_map(|line| line.split_once(' '));
    let (code, _) = rows.find(|(_, own)| own.eq_ignore_ascii_case(name))?;
    char::from_u32(u32::from_str_radix(code, 16).ok()?)
}

//! What the cells along a table's edge look like when they are labels.

use super::cells::{Row, is_missing_value};
use super::number::is_number;
use std::ops::Range;

/// What programs put above a column of labels, and nobody above data.
const INDEX_HEADINGS: [&str; 3] = ["", "#", "unnamed: 0"];
/// What people put there.
const LABEL_HEADINGS: [&str; 6] = ["id", "index", "label", "name", "no.", "row"];
const YEARS: Range<u64> = 1900..2100;

pub fn is_value(cell: &str) -> bool {
    is_number(cell) || is_missing_value(cell)
}

pub fn is_word(cell: &str) -> bool {
    !cell.is_empty() && !is_value(cell)
}

pub fn is_index_heading(cell: &str) -> bool {
    INDEX_HEADINGS.contains(&cell.to_lowercase().as_str())
}

pub fn is_label_heading(cell: &str) -> bool {
    is_index_heading(cell) || LABEL_HEADINGS.contains(&cell.to_lowercase().as_str())
}

/// The first of whole numbers that go up by one.
pub fn counts_from(cells: &[&str]) -> Option<u64> {
    let first: u32 = cells.first()?.parse().ok()?;
    cells
        .iter()
        .zip(u64::from(first)..)
        .all(|(cell, count)| cell.parse() == Ok(count))
        .then_some(first.into())
}

pub fn is_numbering(cells: &[&str]) -> bool {
    counts_from(cells).is_some_and(|first| first <= 1)
}

/// As R numbers its rows.
pub fn is_numbered_from_one(rows: &[Row<'_>]) -> bool {
    counts_from(&rows.iter().map(Row::first).collect::<Vec<_>>()) == Some(1)
}

pub fn are_years(cells: &[&str]) -> bool {
    cells.len() > 1 && counts_from(cells).is_some_and(|first| YEARS.contains(&first))
}

/// Whether each is like `2020/11`, `11/2020` or `2020/21`, which are fractions too.
pub fn could_be_dates(cells: &[&str]) -> bool {
    let is_year = |part: &str| part.parse().is_ok_and(|year| YEARS.contains(&year));
    let is_month = |part: &str| part.parse().is_ok_and(|month: u8| month <= 12);
    let is_date = |(left, right): (&str, &str)| {
        (is_year(left) && (right.len() <= 2 || is_year(right)))
            || (is_month(left) && is_year(right))
    };
    are_dates(cells)
        || (cells.len() > 1 && cells.iter().all(|cell| cell.split_once('/').is_some_and(is_date)))
}

/// Whether each has a slash, and one is padded as no fraction is: `2020/01` or `05/11`.
pub fn are_dates(cells: &[&str]) -> bool {
    let is_padded = |part: &str| part.len() == 2 && part.starts_with('0');
    cells.iter().all(|cell| cell.contains('/'))
        && cells.iter().any(|cell| cell.split('/').any(is_padded))
}

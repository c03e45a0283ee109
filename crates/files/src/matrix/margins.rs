//! Telling a table's rows of data from the titles and the header above them, and from the footnotes
//! below.

use super::cells::Row;
use super::labels::{is_numbered_from_one, is_value, is_word};
use crate::FileError;
use std::ops::Range;

/// What people type for a number that they do not have.
const PLACEHOLDERS: [&str; 8] = ["-", "--", "–", "—", ".", "tbd", "tba", "todo"];

/// A table, cut where its data begins and ends.
pub struct Parts<'a> {
    /// The line that names the columns.
    pub header: Option<Row<'a>>,
    /// Above the data: more of the header, or rows whose numbers are missing.
    pub doubtful: Vec<Row<'a>>,
    pub rows: &'a [Row<'a>],
    pub columns: Range<usize>,
}

pub fn has_value(row: &Row<'_>) -> bool {
    row.cells().any(is_value)
}

impl<'a> Parts<'a> {
    pub fn of(all: &'a [Row<'a>]) -> Result<Self, FileError> {
        let Some(last) = all.iter().rposition(has_value) else {
            let example =
                all.last().map(|row| format!(": `{}` is not one", row.first())).unwrap_or_default();
            return Err(FileError::at(
                all.last().map_or(0, |row| row.line),
                format!("there are no numbers in it{example}"),
            ));
        };
        let is_title = |at: usize| {
            !has_value(&all[at]) || is_numbered_title(&all[at], &all[at + 1], &all[last])
        };
        let first = (0..last).find(|&at| !is_title(at)).unwrap_or(last);
        let spacing = if first < last { all[last].line - all[last - 1].line } else { 1 };
        let is_set_apart =
            all.get(last + 1).is_some_and(|next| next.line > all[last].line + spacing);
        let is_data = |at: &usize| !is_set_apart || !is_footnote(&all[*at], &all[last]);
        let rows = &all[first..=(last + 1..all.len()).rfind(is_data).unwrap_or(last)];
        let columns = all[last].extent();
        let (header, doubtful) = match find_header(&all[..first], rows, columns.end) {
            Some(at) => (Some(all[at]), doubtful_rows(&all[at..first], columns.end)),
            None => (None, Vec::new()),
        };
        Ok(Self { header, doubtful, rows, columns })
    }
}

/// Its place among the rows above the data.
fn find_header(above: &[Row<'_>], data: &[Row<'_>], width: usize) -> Option<usize> {
    let could_head = |row: &Row<'_>| !has_value(row) && !is_rule(row);
    let is_full = |row: &Row<'_>| could_head(row) && row.extent().end == width;
    // R and pandas may write no corner at all.
    let lacks_corner = |row: &Row<'_>| {
        let heads_numbered_rows = || row.line + 1 == data[0].line && is_numbered_from_one(data);
        could_head(row)
            && row.extent().end + 1 == width
            && (row.is_set_off || (row.extent().len() > 1 && heads_numbered_rows()))
    };
    // Between spaces, a title's words are cells, and only a blank line tells it from a header.
    let begins_block =
        |&at: &usize| !above[at].is_delimited && above[at].line > above[at - 1].line + 1;
    let Some(lowest) = above.iter().rposition(is_full) else {
        return above.iter().rposition(lacks_corner);
    };
    let start = (1..=lowest).rfind(begins_block).unwrap_or(0);
    (start..=lowest).find(|&at| is_full(&above[at]))
}

/// Among a header, which comes first, and the rows between it and the numbers.
fn doubtful_rows<'a>(rows: &[Row<'a>], width: usize) -> Vec<Row<'a>> {
    let header = &rows[0];
    // One cell above two columns is as likely a title.
    if header.extent().end == 1 && width > 1 {
        return Vec::new();
    }
    let below = &rows[1 + usize::from(rows.get(1).is_some_and(is_rule))..];
    // A printed data frame has the name of its index on a line of its own.
    let could_be_data = |row: &&Row<'_>| row.is_delimited || row.extent().end == width;
    let false_header = Some(header).filter(|header| has_only_placeholders(header));
    false_header.into_iter().chain(below.iter().filter(could_be_data)).copied().collect()
}

/// Whether it is a line drawn under a header, as in Markdown.
fn is_rule(row: &Row<'_>) -> bool {
    // Only Markdown, whose rows begin with a bar, draws one with single dashes.
    let shortest = match (row.is_delimited, row.extent().start) {
        (false, _) => 2,
        (true, 0) => 3,
        (true, _) => 1,
    };
    row.cells().all(|cell| cell.len() >= shortest && cell.chars().all(|c| "-=:+".contains(c)))
}

/// After its first cell, which may be a label.
fn has_only_placeholders(row: &Row<'_>) -> bool {
    row.extent().len() > 1
        && row.cells().skip(1).all(|cell| PLACEHOLDERS.contains(&cell.to_lowercase().as_str()))
}

/// Whether a row with no numbers, after a blank line below the table, cannot be one of its rows.
fn is_footnote(row: &Row<'_>, last: &Row<'_>) -> bool {
    let width = last.extent().end;
    let text = row.first();
    let is_sentence = text.contains(':')
        || text.starts_with(['*', '('])
        || text.ends_with('.')
        || text.split(' ').count() > 2;
    let is_full = row.extent().end == width;
    let is_bare_label = is_word(last.first()) && row.written >= width;
    let is_like_data = row.is_delimited && !is_sentence && (is_full || is_bare_label);
    !(is_like_data || (is_full && has_only_placeholders(row)))
}

/// Whether a row that has a number is a title all the same, as `Matrix 2` is.
fn is_numbered_title(row: &Row<'_>, next: &Row<'_>, last: &Row<'_>) -> bool {
    if !is_word(row.first())
        || 2 * row.cells().filter(|cell| is_value(cell)).count() > row.extent().len()
    {
        return false;
    }
    let is_as_wide = row.extent().end == last.extent().end;
    if is_word(last.first()) {
        // Among labelled rows, it could be one whose numbers are missing.
        return !is_as_wide && (next.line > row.line + 1 || !has_value(next));
    }
    // Between spaces, a title's words are cells, and two of them may happen to span the matrix.
    let is_name_and_number = row.extent().len() == 2
        && row.first().len() > 2
        && row.first().chars().all(char::is_alphabetic);
    !is_as_wide || (!row.is_delimited && is_name_and_number)
}

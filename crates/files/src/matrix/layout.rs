//! Finding a table's numbers among its titles and labels. No row of data is ever left out to make it square.

use super::cells::{Row, is_missing_value};
use super::number::is_number;
use super::{Choice, Labels, MatrixError};
use crate::FileError;
use std::ops::Range;

/// What people and pandas put above a column of labels.
const LABEL_HEADINGS: [&str; 9] = ["", "#", "id", "index", "label", "name", "no.", "row", "unnamed: 0"];
const YEARS: Range<u64> = 1900..2100;

/// Where the matrix lies.
pub struct Layout<'a> {
    pub rows: &'a [Row<'a>],
    pub columns: Range<usize>,
    /// The line that names the columns.
    header: Option<Row<'a>>,
    has_row_labels: bool,
    /// The numbers that were taken for labels, in words.
    pub notes: Vec<String>,
}

fn is_value(cell: &str) -> bool {
    is_number(cell) || is_missing_value(cell)
}

fn is_word(cell: &str) -> bool {
    !cell.is_empty() && !is_value(cell)
}

fn is_label_heading(cell: &str) -> bool {
    LABEL_HEADINGS.contains(&cell.to_lowercase().as_str())
}

fn has_value(row: &Row<'_>) -> bool {
    row.cells().any(is_value)
}

/// The first of whole numbers that go up by one.
fn counts_from(cells: &[&str]) -> Option<u64> {
    let first: u32 = cells.first()?.parse().ok()?;
    cells.iter().zip(u64::from(first)..).all(|(cell, count)| cell.parse() == Ok(count)).then_some(first.into())
}

fn is_numbering(cells: &[&str]) -> bool {
    counts_from(cells).is_some_and(|first| first <= 1)
}

fn are_years(cells: &[&str]) -> bool {
    cells.len() > 1 && counts_from(cells).is_some_and(|first| YEARS.contains(&first))
}

/// Leaves out comments. In a table with labels, `#1` or `% growth` before a full row of numbers is one more label.
pub fn without_comments(mut rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let last = rows.iter().rfind(|row| !row.is_comment && has_value(row));
    let labelled = last.filter(|row| !is_number(row.first())).map(Row::extent);
    let is_data = |row: &Row<'_>| {
        labelled == Some(row.extent()) && row.first() != "#" && row.extent().skip(1).all(|at| is_value(row.cell(at)))
    };
    rows.retain(|row| !row.is_comment || is_data(row));
    rows
}

impl<'a> Layout<'a> {
    pub fn find(all: &'a [Row<'a>], labels: Option<Labels>) -> Result<Self, MatrixError> {
        let mut layout = Self::of_values(all)?;
        layout.leave_out_words();
        let top =
            labels.map_or_else(|| layout.is_top_row_labels(), |labels| matches!(labels, Labels::Top | Labels::Both));
        if top && layout.header.is_none() && layout.rows.len() > 1 {
            layout.leave_out_top_row();
        }
        let left = labels
            .map_or_else(|| layout.is_left_column_labels(), |labels| matches!(labels, Labels::Left | Labels::Both));
        if left && !layout.has_row_labels && layout.columns.len() > 1 {
            layout.notes.push(format!("Column {} is taken for labels, and is left out.", layout.columns.start + 1));
            layout.columns.start += 1;
            layout.has_row_labels = true;
        }
        if labels.is_none() {
            layout.check_for_other_readings()?;
        }
        Ok(layout)
    }

    /// From below the titles and the header to above the footnotes.
    fn of_values(all: &'a [Row<'a>]) -> Result<Self, FileError> {
        let Some(last) = all.iter().rposition(has_value) else {
            let example = all.last().map(|row| format!(": `{}` is not one", row.first())).unwrap_or_default();
            return Err(FileError::at(
                all.last().map_or(0, |row| row.line),
                format!("there are no numbers in it{example}"),
            ));
        };
        let columns = all[last].extent();
        let is_title = |at: usize| !has_value(&all[at]) || is_numbered_title(&all[at], &all[at + 1], &all[last]);
        let mut first = (0..last).find(|&at| !is_title(at)).unwrap_or(last);
        // A label with no values, below the header, is a row whose numbers are missing.
        while first > 1
            && is_word(all[last].first())
            && all[first - 1].extent() == (columns.start..columns.start + 1)
            && all[first - 2].extent().end == columns.end
            && all[first - 2].line + 1 == all[first - 1].line
            && all[first].is_delimited
        {
            first -= 1;
        }
        let spacing = if first < last { all[last].line - all[last - 1].line } else { 1 };
        let has_footnotes = all.get(last + 1).is_some_and(|next| next.line > all[last].line + spacing);
        // R and pandas may write no corner at all.
        let is_header = |row: &&Row<'_>| {
            !has_value(row)
                && (row.extent().end == columns.end || (row.extent().end + 1 == columns.end && row.is_set_off))
        };
        Ok(Self {
            rows: if has_footnotes { &all[first..=last] } else { &all[first..] },
            header: all[..first].iter().rfind(is_header).copied(),
            columns,
            has_row_labels: false,
            notes: Vec::new(),
        })
    }

    /// Columns of words on the left.
    fn leave_out_words(&mut self) {
        // A header of numbers that has no corner begins with one of them.
        let below_header = &self.rows[usize::from(self.lacks_corner(&self.rows[0]))..];
        while self.columns.len() > 1 {
            let column = || below_header.iter().map(|row| row.cell(self.columns.start));
            if !column().any(is_word) || column().any(is_number) {
                return;
            }
            self.columns.start += 1;
            self.has_row_labels = true;
        }
    }

    /// Whether it is one cell short of the rows below, as the header of a printed data frame is.
    fn lacks_corner(&self, row: &Row<'_>) -> bool {
        let last = self.rows[self.rows.len() - 1];
        row.extent().end + 1 == last.extent().end && row.extent().start == 0 && row.is_set_off
    }

    fn top_row(&self) -> Vec<&'a str> {
        self.columns.clone().map(|column| self.rows[0].cell(column)).collect()
    }

    fn left_column(&self) -> Vec<&'a str> {
        self.rows.iter().map(|row| row.cell(self.columns.start)).collect()
    }

    /// Whether the first row's numbers can only be labels.
    fn is_top_row_labels(&self) -> bool {
        let [top, below @ ..] = self.rows else { return false };
        let is_corner = |column: usize| is_label_heading(top.cell(column));
        let [across, down] = [self.top_row(), self.left_column()];
        if self.lacks_corner(top) {
            let own: Vec<&str> = top.cells().collect();
            return is_numbering(&own) && (self.has_row_labels || is_numbering(&down[1..]));
        }
        if self.has_row_labels {
            let labels = self.columns.start - 1;
            return is_corner(labels) && below.iter().all(|row| row.cell(labels) != top.cell(labels));
        }
        if is_corner(self.columns.start) {
            let [across, down] = [&across[1..], &down[1..]];
            return !top.cell(self.columns.start).is_empty()
                || across == down
                || (is_numbering(across) && is_numbering(down));
        }
        // pandas numbers the columns from 0, and writes every float with a point.
        let holds_floats = |column| below.iter().all(|row| row.cell(column).contains(['.', 'e']));
        counts_from(&across) == Some(0) && below.len() == across.len() && self.columns.clone().any(holds_floats)
    }

    /// Whether the first column's numbers can only be labels.
    fn is_left_column_labels(&self) -> bool {
        self.header.is_some_and(|header| match self.lacks_corner(&header) {
            true => is_numbering(&self.left_column()),
            false => {
                is_label_heading(header.cell(self.columns.start)) && header.extent().start <= self.columns.start + 1
            }
        })
    }

    fn leave_out_top_row(&mut self) {
        self.notes.push(format!("Line {} is taken for labels, and is left out.", self.rows[0].line));
        self.header = Some(self.rows[0]);
        self.rows = &self.rows[1..];
    }

    /// Stops where an edge may or may not be labels.
    fn check_for_other_readings(&self) -> Result<(), MatrixError> {
        // A table with a gap or a stray word in it cannot be read in any way, and gets that error instead.
        let is_sound = |row: &Row<'_>| {
            row.extent().end == self.columns.end && self.columns.clone().all(|column| is_number(row.cell(column)))
        };
        match self.doubt() {
            Some(cause) if self.rows[0].extent().end == self.columns.end && self.rows[1..].iter().all(is_sound) => {
                Err(Choice::Labels.needed(self.rows[0].line, cause))
            }
            _ => Ok(()),
        }
    }

    fn doubt(&self) -> Option<String> {
        let [height, width] = [self.rows.len(), self.columns.len()];
        let across = if self.header.is_none() && height > 1 { self.top_row() } else { Vec::new() };
        let down = if !self.has_row_labels && width > 1 { self.left_column() } else { Vec::new() };
        let could_label =
            |cells: &[&str]| !cells.is_empty() && cells.iter().all(|cell| is_word(cell) || cell.parse::<u32>().is_ok());
        let corner = across.first().filter(|cell| height == width && !down.is_empty() && !is_value(cell));
        let top = format!("line {}", self.rows[0].line);
        let left = format!("column {}", self.columns.start + 1);
        let size = format!("the table is {height} × {width} (rows × columns)");
        Some(if self.batch().is_some() {
            return None;
        } else if let Some(corner) = corner {
            let content = if corner.is_empty() { "is empty".to_owned() } else { format!("holds `{corner}`") };
            format!("{left} {content}: either a number belongs there, or {top} and {left} are labels")
        } else if are_years(&across) {
            format!("{top} can be read in two ways, as years that label the columns or as data")
        } else if are_years(&down) {
            format!("{left} can be read in two ways, as years that label the rows or as data")
        } else if height == width + 1 && could_label(&across) {
            format!("{size}, which is square only if {top} is labels")
        } else if width == height + 1 && could_label(&down) {
            format!("{size}, which is square only if {left} is labels")
        } else if height != width && !self.notes.is_empty() {
            format!("without the numbers that look like labels, {size}, and only a square one has an inverse")
        } else {
            return None;
        })
    }

    /// How many squares there are, if there are several, and further apart than their rows.
    pub fn batch(&self) -> Option<usize> {
        let (height, order) = (self.rows.len(), self.columns.len());
        let gaps = |is_between: bool| {
            let places = (1..height).filter(move |at| at.is_multiple_of(order) == is_between);
            places.map(|at| self.rows[at].line - self.rows[at - 1].line)
        };
        let is_spaced = gaps(true).min()? > gaps(false).min().unwrap_or(1);
        (is_spaced && height.is_multiple_of(order)).then_some(height / order)
    }
}

/// Whether a row that has a number is a title all the same, as `Matrix 2` is.
fn is_numbered_title(row: &Row<'_>, next: &Row<'_>, last: &Row<'_>) -> bool {
    if !is_word(row.first()) || 2 * row.cells().filter(|cell| is_value(cell)).count() > row.extent().len() {
        return false;
    }
    let is_as_wide = row.extent().end == last.extent().end;
    if is_word(last.first()) {
        // Among labelled rows, it could be one whose numbers are missing.
        return !is_as_wide && (next.line > row.line + 1 || !has_value(next));
    }
    // Between spaces, a title's words are cells, and two of them may happen to span the matrix.
    let is_name_and_number =
        row.extent().len() == 2 && row.first().len() > 2 && row.first().chars().all(char::is_alphabetic);
    !is_as_wide || (!row.is_delimited && is_name_and_number)
}

//! Finding a table's numbers among its labels. No row of data is ever left out to make it square.

use super::cells::Row;
use super::labels::{
    are_dates, are_years, could_be_dates, counts_from, is_index_heading, is_label_heading,
    is_numbering, is_value, is_word,
};
use super::margins::{Parts, has_value};
use super::number::is_number;
use super::{Choice, Labels, MatrixError};
use crate::FileError;
use std::ops::Range;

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

/// Leaves out comments. In a table with labels, `#1` or `% growth` before a full row of numbers is
/// one more label.
pub fn without_comments(mut rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let last = rows.iter().rfind(|row| !row.is_comment && has_value(row));
    let labelled = last.filter(|row| !is_number(row.first())).map(Row::extent);
    let is_data = |row: &Row<'_>| {
        labelled == Some(row.extent())
            && row.first() != "#"
            && row.extent().skip(1).all(|at| is_value(row.cell(at)))
    };
    rows.retain(|row| !row.is_comment || is_data(row));
    rows
}

fn content_of(cell: &str) -> String {
    if cell.is_empty() { "is empty".to_owned() } else { format!("holds `{cell}`") }
}

impl<'a> Layout<'a> {
    pub fn find(all: &'a [Row<'a>], labels: Option<Labels>) -> Result<Self, MatrixError> {
        let Parts { header, doubtful, rows, columns } = Parts::of(all)?;
        let mut layout = Self { rows, columns, header, has_row_labels: false, notes: Vec::new() };
        layout.leave_out_words();
        layout.leave_out_doubtful(&doubtful, labels)?;
        let top = labels.map_or_else(
            || layout.is_top_row_labels(),
            |labels| matches!(labels, Labels::Top | Labels::Both),
        );
        if top && layout.header.is_none() && layout.rows.len() > 1 {
            layout.leave_out_top_row();
        }
        let left = labels.map_or_else(
            || layout.is_left_column_labels(),
            |labels| matches!(labels, Labels::Left | Labels::Both),
        );
        if left && !layout.has_row_labels && layout.columns.len() > 1 {
            layout.notes.push(format!(
                "Column {} is taken for labels, and is left out.",
                layout.columns.start + 1
            ));
            layout.columns.start += 1;
            layout.has_row_labels = true;
        }
        if labels.is_none() {
            layout.check_for_other_readings()?;
            layout.note_kept_column();
        }
        Ok(layout)
    }

    /// Only whoever gave the table can say that such rows are no data.
    fn leave_out_doubtful(
        &mut self,
        rows: &[Row<'_>],
        labels: Option<Labels>,
    ) -> Result<(), MatrixError> {
        let [first, ..] = rows else { return Ok(()) };
        if !matches!(labels, Some(Labels::Top | Labels::Both)) {
            let column = self
                .columns
                .clone()
                .find(|&at| !is_number(first.cell(at)))
                .unwrap_or(self.columns.start);
            let content = content_of(first.cell(column));
            let cause =
                "either a number belongs there, or this line is one of the labels at the top";
            return Err(Choice::Labels
                .needed(first.line, format!("column {} {content}: {cause}", column + 1)));
        }
        self.notes.push(format!(
            "All above line {} is taken for labels, and is left out.",
            self.rows[0].line
        ));
        Ok(())
    }

    /// Stops at a row of bare delimiters inside the table, which is how pandas writes a row of NaN.
    pub fn check_empty_rows(&self, lines: &[u32]) -> Result<(), FileError> {
        let header = self.header.filter(|header| header.extent().len() >= self.columns.len());
        if header.is_none() && self.batch().is_some() {
            return Ok(());
        }
        let inside = header.unwrap_or(self.rows[0]).line..self.rows[self.rows.len() - 1].line;
        let cause =
            "every cell of this row is empty. Give its numbers, or delete it if it is only a gap";
        lines
            .iter()
            .find(|line| inside.contains(line))
            .map_or(Ok(()), |&line| Err(FileError::at(line, cause)))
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
        if are_dates(&across) {
            return true;
        }
        if self.lacks_corner(top) {
            let own: Vec<&str> = top.cells().collect();
            return is_numbering(&own) && (self.has_row_labels || is_numbering(&down[1..]));
        }
        if self.has_row_labels {
            let labels = self.columns.start - 1;
            return is_corner(labels)
                && below.iter().all(|row| row.cell(labels) != top.cell(labels));
        }
        if is_corner(self.columns.start) {
            let [across, down] = [&across[1..], &down[1..]];
            return !top.cell(self.columns.start).is_empty()
                || (across == down && self.could_share_labels(across))
                || (is_numbering(across) && is_numbering(down));
        }
        counts_from(&across) == Some(0)
            && below.len() == across.len()
            && self.has_floats_below_top()
    }

    /// pandas numbers the columns from 0, and writes every float with a point.
    fn has_floats_below_top(&self) -> bool {
        self.columns
            .clone()
            .any(|column| self.rows[1..].iter().all(|row| row.cell(column).contains(['.', 'e'])))
    }

    /// For a first row that equals the first column, as it also does in a symmetric matrix that
    /// lacks its first number.
    fn could_share_labels(&self, edge: &[&str]) -> bool {
        let cell = |row: usize, column: usize| self.rows[row].cell(self.columns.start + column);
        let is_symmetric =
            (1..self.rows.len()).all(|row| (1..row).all(|at| cell(row, at) == cell(at, row)));
        are_years(edge)
            || are_dates(edge)
            || (!is_symmetric && edge.iter().all(|cell| cell.parse::<u32>().is_ok()))
    }

    /// What stands above the first column, if that could be the heading of labels.
    fn label_heading(&self) -> Option<&'a str> {
        let header =
            self.header.filter(|header| header.extent().start <= self.columns.start + 1)?;
        Some(header.cell(self.columns.start))
            .filter(|cell| header.extent().end == self.columns.end && is_label_heading(cell))
    }

    /// Whether the first column's numbers can only be labels.
    fn is_left_column_labels(&self) -> bool {
        let down = self.left_column();
        if self.header.is_some_and(|header| header.extent().end < self.columns.end)
            && is_numbering(&down)
        {
            return true;
        }
        let is_square = self.rows.len() == self.columns.len();
        let heads_labels =
            |heading| is_index_heading(heading) || !is_square || counts_from(&down).is_some();
        are_dates(&down) || self.label_heading().is_some_and(heads_labels)
    }

    fn note_kept_column(&mut self) {
        if let Some(heading) = self.label_heading().filter(|_| !self.has_row_labels) {
            self.notes.push(format!(
                "Column {} is headed `{heading}`, but is taken for data.",
                self.columns.start + 1
            ));
        }
    }

    /// Whether a square's first row is also what pandas would write above a wider table. `0,1`
    /// begins too many matrices of whole numbers to count.
    fn could_be_pandas_header(&self, across: &[&str]) -> bool {
        self.rows[0].is_delimited
            && !self.has_row_labels
            && self.rows.len() == across.len()
            && counts_from(across) == Some(0)
            && (across.len() > 2 || self.has_floats_below_top())
    }

    fn leave_out_top_row(&mut self) {
        self.notes
            .push(format!("Line {} is taken for labels, and is left out.", self.rows[0].line));
        self.header = Some(self.rows[0]);
        self.rows = &self.rows[1..];
    }

    /// Stops where an edge may or may not be labels.
    fn check_for_other_readings(&self) -> Result<(), MatrixError> {
        // A table with a gap or a stray word in it cannot be read in any way, and gets that error
        // instead.
        let is_sound = |row: &Row<'_>| {
            row.extent().end == self.columns.end
                && self.columns.clone().all(|column| is_number(row.cell(column)))
        };
        match self.doubt() {
            Some(cause)
                if self.rows[0].extent().end == self.columns.end
                    && self.rows[1..].iter().all(is_sound) =>
            {
                Err(Choice::Labels.needed(self.rows[0].line, cause))
            }
            _ => Ok(()),
        }
    }

    fn doubt(&self) -> Option<String> {
        let [height, width] = [self.rows.len(), self.columns.len()];
        let across = if self.header.is_none() && height > 1 { self.top_row() } else { Vec::new() };
        let down = if !self.has_row_labels && width > 1 { self.left_column() } else { Vec::new() };
        let could_label = |cells: &[&str]| {
            !cells.is_empty()
                && cells.iter().all(|cell| is_word(cell) || cell.parse::<u32>().is_ok())
        };
        let corner =
            across.first().filter(|cell| height == width && !down.is_empty() && !is_value(cell));
        let top = format!("line {}", self.rows[0].line);
        let left = format!("column {}", self.columns.start + 1);
        let size = format!("the table is {height} × {width} (rows × columns)");
        Some(if self.batch().is_some() {
            return None;
        } else if let Some(corner) = corner {
            format!(
                "{left} {}: either a number belongs there, or {top} and {left} are labels",
                content_of(corner)
            )
        } else if self.could_be_pandas_header(&across) {
            format!(
                "{top} can be read in two ways, as the numbers that pandas gives the columns or as \
                 data"
            )
        } else if could_be_dates(&across) {
            format!(
                "{top} can be read in two ways, as dates that label the columns or as fractions"
            )
        } else if could_be_dates(&down) {
            format!("{left} can be read in two ways, as dates that label the rows or as fractions")
        } else if are_years(&across) {
            format!("{top} can be read in two ways, as years that label the columns or as data")
        } else if are_years(&down) {
            format!("{left} can be read in two ways, as years that label the rows or as data")
        } else if height == width + 1 && could_label(&across) {
            format!("{size}, which is square only if {top} is labels")
        } else if width == height + 1 && could_label(&down) {
            format!("{size}, which is square only if {left} is labels")
        } else if height != width && !self.notes.is_empty() {
            format!(
                "without the numbers that look like labels, {size}, and only a square one has an \
                 inverse"
            )
        } else {
            return None;
        })
    }

    /// How many squares there are, if there are several, and further apart than their rows.
    pub fn batch(&self) -> Option<usize> {
        let height = self.rows.len();
        let order = self.columns.len();
        let gaps = |is_between: bool| {
            let places = (1..height).filter(move |at| at.is_multiple_of(order) == is_between);
            places.map(|at| self.rows[at].line - self.rows[at - 1].line)
        };
        let is_spaced = gaps(true).min()? > gaps(false).min().unwrap_or(1);
        (is_spaced && height.is_multiple_of(order)).then_some(height / order)
    }
}

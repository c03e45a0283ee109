//! CSV, and cells pasted from a spreadsheet.

use super::{Numbers, number};
use crate::FileError;
use csv::StringRecord;
use millpond_core::linalg::{Matrices, Precision};
use std::fmt::Write;
use std::ops::Range;

/// The lines that are looked at to find the delimiter.
const SAMPLE_LINES: usize = 50;
/// Far above the largest matrix's rows and columns, and a bound on the memory that a file of junk can take.
const MAX_ROWS: usize = 1 << 22;
const MAX_CELLS: usize = 2 * super::MAX_ELEMENTS as usize;

struct Row {
    line: u32,
    cells: StringRecord,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("").trim()
    }

    /// From its first filled cell to its last.
    fn extent(&self) -> Range<usize> {
        let is_filled = |&column: &usize| !self.cell(column).is_empty();
        (0..self.cells.len()).find(is_filled).unwrap_or(0)
            ..(0..self.cells.len()).rfind(is_filled).map_or(0, |at| at + 1)
    }
}

fn is_number(cell: &str) -> bool {
    // A lone i or j is far more often a label.
    !matches!(cell, "i" | "j") && ['.', ','].into_iter().any(|mark| number::parse(cell, mark).is_some())
}

fn is_comment(line: &str) -> bool {
    let is_error_value = |rest: &str| {
        ["DIV/", "N/A", "NAME?", "NULL!", "NUM!", "REF!", "VALUE!"].iter().any(|code| rest.starts_with(code))
    };
    line.trim_start().strip_prefix(['#', '%']).is_some_and(|rest| !is_error_value(rest))
}

/// `None` is any run of spaces. The last lines decide, since titles come first.
fn delimiter(text: &str) -> Option<u8> {
    if let Some(&[named]) = text.lines().next()?.trim_matches('"').strip_prefix("sep=").map(str::as_bytes) {
        return Some(named);
    }
    let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
    let lines: Vec<&str> = text.lines().rev().filter(is_data).take(SAMPLE_LINES).map(str::trim).collect();
    let mostly = |test: &dyn Fn(&str) -> bool| 2 * lines.iter().filter(|line| test(line)).count() >= lines.len();
    // In `0,5 1,5` the commas are decimal marks, and in `1,\t2` the tab is padding.
    let has_spaced_numbers = |line: &str| {
        line.contains([' ', '\t'])
            && line.split_whitespace().all(|cell| is_number(cell) && !cell.ends_with(',') && !cell.starts_with(','))
    };
    let has_tabs = |line: &str| line.contains('\t') && !line.contains(",\t") && !line.contains(";\t");
    let is_used = |&delimiter: &u8| match delimiter {
        b'\t' => {
            mostly(&|line| has_tabs(line))
                && !mostly(&|line| {
                    line.split('\t')
                        .any(|cell| !is_number(cell) && cell.split_whitespace().all(is_number) && cell.contains(' '))
                })
        }
        b',' => mostly(&|line| line.contains(',') && !has_spaced_numbers(line)),
        _ => mostly(&|line| line.contains(char::from(delimiter))),
    };
    [b'\t', b';', b'|', b','].into_iter().find(is_used)
}

fn rows(text: &str, delimiter: Option<u8>) -> Result<Vec<Row>, FileError> {
    let (mut rows, mut cells) = (Vec::new(), 0);
    let mut add = |line: usize, record: StringRecord| {
        cells += record.len();
        let row = Row { line: line as u32, cells: record };
        if rows.len() == MAX_ROWS || cells > MAX_CELLS {
            return Err(FileError::at(row.line, "the table passes the limit of 4,194,304 rows or 67,108,864 cells"));
        }
        rows.extend((!row.extent().is_empty() && !is_comment(row.cell(0))).then_some(row));
        Ok(())
    };
    let Some(delimiter) = delimiter else {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty());
        lines.try_for_each(|(number, line)| {
            add(number, line.split_whitespace().map(|cell| cell.trim_matches('"')).collect())
        })?;
        return Ok(rows);
    };
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    for record in reader.records() {
        let record = record.map_err(|error| FileError::at(0, error.to_string()))?;
        // A record's position is that of any blank lines before it.
        let (start, line) =
            record.position().map_or((0, 0), |position| (position.byte() as usize, position.line() as usize));
        add(line + text.as_bytes()[start..].iter().take_while(|&&byte| byte == b'\n').count(), record)?;
    }
    Ok(rows)
}

/// Leaves out titles and labels, and gives the columns that hold the numbers.
fn data(rows: &[Row]) -> Result<(&[Row], Range<usize>), FileError> {
    let has_number = |row: &Row| row.cells.iter().any(|cell| is_number(cell.trim()));
    let first = rows.iter().position(has_number).ok_or_else(|| FileError::at(0, "there are no numbers in it"))?;
    let (mut rows, mut columns) = (&rows[first..], rows[rows.iter().rposition(has_number).unwrap_or(first)].extent());
    // A title may have a number in it, as `Matrix 2` has.
    while let [title, rest @ ..] = rows
        && !rest.is_empty()
        && !is_number(title.cell(title.extent().start))
        && (title.extent() != rest[0].extent() || title.cell(title.extent().start).chars().all(char::is_alphabetic))
        && rest.len() >= columns.len()
    {
        rows = rest;
    }
    let counts_up = |cells: &mut dyn Iterator<Item = &str>| {
        let numbers: Vec<_> = cells.map(|cell| cell.parse::<usize>().ok()).collect();
        (0..2).any(|start| numbers.iter().copied().eq((start..).map(Some).take(numbers.len())))
    };
    let is_label = |row: &Row| !is_number(row.cell(columns.start));
    // pandas and R number their rows and columns, and leave the corner empty.
    let has_corner = rows.len() > 1 && is_label(&rows[0]) && rows.len() == columns.len();
    let is_numbered = |rows: &[Row]| counts_up(&mut rows.iter().map(|row| row.cell(columns.start)));
    if has_corner
        && (rows[1..].iter().all(is_label)
            || (is_numbered(&rows[1..]) && counts_up(&mut (columns.start + 1..columns.end).map(|at| rows[0].cell(at)))))
    {
        (rows, columns.start) = (&rows[1..], columns.start + 1);
    } else if rows.iter().all(is_label) || (first > 0 && rows.len() + 1 == columns.len() && is_numbered(rows)) {
        columns.start += 1;
    } else if rows.len() == columns.len() + 1
        && rows[0].cell(columns.start) == "0"
        && counts_up(&mut columns.clone().map(|at| rows[0].cell(at)))
    {
        rows = &rows[1..];
    }
    Ok((rows, columns))
}

pub fn read(text: &str) -> Result<Matrices, FileError> {
    let delimiter = delimiter(text);
    let all = rows(text, delimiter)?;
    let (rows, columns) = data(&all)?;
    let cells = || rows.iter().flat_map(|row| columns.clone().map(|column| row.cell(column)));
    let guess = || if delimiter != Some(b',') && cells().any(|cell| cell.contains(',')) { ',' } else { '.' };
    let (mark, mut numbers) = (cells().find_map(number::decimal_mark).unwrap_or_else(guess), Numbers::default());
    for row in rows {
        let (width, last) = (row.extent().end.saturating_sub(columns.start), rows[rows.len() - 1].line);
        if width != columns.len() && row.cells.iter().any(is_number) {
            let complaint = format!(
                "the rows are ragged: this one has {width} numbers, and the one on line {last} has {}",
                columns.len()
            );
            return Err(FileError::at(row.line, complaint));
        }
        for column in columns.clone() {
            let complaint = || match row.cell(column) {
                "" => FileError::at(row.line, format!("column {} is empty. Write 0 for a zero", column + 1)),
                cell => FileError::at(row.line, format!("column {} holds `{cell}`, which is not a number", column + 1)),
            };
            numbers.push(number::parse(row.cell(column), mark).ok_or_else(complaint)?, row.line)?;
        }
    }
    // Squares with a gap after each are a batch.
    let (height, n) = (rows.len(), columns.len());
    let has_gap = |at: usize| rows[at].line > rows[at - 1].line + 1;
    let is_batch = height > n && height.is_multiple_of(n) && (n..height).step_by(n).all(has_gap);
    let shape = if is_batch { vec![height / n, n, n] } else { vec![height, n] };
    numbers.into_matrices(shape.into_iter().map(|size| size as u64).collect(), rows[0].line)
}

/// One row to a line, and a blank line between matrices. Each number has the fewest digits that read back exactly.
pub fn write_csv(matrices: &Matrices) -> String {
    let (mut text, n) = (String::new(), matrices.order());
    let part = |text: &mut String, value: f64| match matrices.precision() {
        Precision::Single => _ = write!(text, "{:?}", value as f32 + 0.0),
        Precision::Double => _ = write!(text, "{:?}", value + 0.0),
    };
    for index in 0..matrices.count() * n * n {
        let value = matrices.at(index);
        text += if index > 0 && index % (n * n) == 0 { "\n" } else { "" };
        part(&mut text, value.re);
        if matrices.is_complex() {
            text += if value.im < 0.0 { "" } else { "+" };
            part(&mut text, value.im);
            text += "j";
        }
        text += if (index + 1) % n == 0 { "\n" } else { "," };
    }
    text
}

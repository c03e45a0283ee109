//! CSV, and cells pasted from a spreadsheet.

use super::cells::{Row, delimiter, is_error_value, is_number, rows};
use super::{Numbers, number};
use crate::FileError;
use millpond_core::linalg::{Matrices, Precision};
use std::fmt::Write;
use std::ops::Range;

/// Leaves out titles and labels, and gives the columns that hold the numbers.
fn data(rows: &[Row]) -> Result<(&[Row], Range<usize>), FileError> {
    let has_number = |row: &Row| row.cells.iter().map(str::trim).any(|cell| is_number(cell) || is_error_value(cell));
    let first = rows.iter().position(has_number).ok_or_else(|| match rows.last() {
        Some(row) => FileError::at(
            row.line,
            format!("there are no numbers in it: `{}` is not one", row.cell(row.extent().start)),
        ),
        None => FileError::at(0, "there are no numbers in it"),
    })?;
    let (mut rows, mut columns) = (&rows[first..], rows[rows.iter().rposition(has_number).unwrap_or(first)].extent());
    // A title may have a number in it, as `Matrix 2` has.
    while let [title, rest @ ..] = rows
        && !rest.is_empty()
        && !is_number(title.cell(title.extent().start))
        && !is_error_value(title.cell(title.extent().start))
        && (title.extent() != rest[0].extent() || title.cell(title.extent().start).chars().all(char::is_alphabetic))
        && rest.len() >= columns.len()
    {
        rows = rest;
    }
    let counts_up = |cells: &mut dyn Iterator<Item = &str>| {
        let numbers: Vec<_> = cells.map(|cell| cell.parse::<usize>().ok()).collect();
        (0..2).any(|start| numbers.iter().copied().eq((start..).map(Some).take(numbers.len())))
    };
    let is_label = |row: &Row| !is_number(row.cell(columns.start)) && !is_error_value(row.cell(columns.start));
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

/// Says what was left out that could have been meant as numbers.
fn omissions(all: &[Row], rows: &[Row], columns: &Range<usize>) -> Vec<String> {
    let headings =
        all[..all.len() - rows.len()].iter().filter(|row| row.cells.iter().any(|cell| is_number(cell.trim())));
    let headings = headings
        .map(|row| format!("Line {} is taken for a heading, though it has numbers, and is left out.", row.line));
    let is_numbered = |&column: &usize| rows.iter().any(|row| is_number(row.cell(column)));
    let labels = columns.start.checked_sub(1).filter(is_numbered);
    headings
        .take(3)
        .chain(labels.map(|column| format!("Column {} is taken to number the rows, and is left out.", column + 1)))
        .collect()
}

pub fn read(text: &str, notes: &mut Vec<String>) -> Result<Matrices, FileError> {
    let delimiter = delimiter(text);
    let all = rows(text, delimiter)?;
    // MATLAB prints a common factor above the matrix, as `1.0e+03 *`.
    let factor_of = |row: &Row| number::parse(row.cell(0), '.').filter(|_| row.cell(1) == "*" && row.cells.len() == 2);
    let scaling = all.iter().take(2).enumerate().find_map(|(at, row)| Some((at + 1, factor_of(row)?.0)));
    let (all, factor) = scaling.map_or((&all[..], 1.0), |(skipped, factor)| (&all[skipped..], factor));
    let (rows, columns) = data(all)?;
    notes.extend(omissions(all, rows, &columns));
    let cells = || rows.iter().flat_map(|row| columns.clone().map(|column| row.cell(column)));
    let guess = || {
        let Some(cell) = cells().find(|cell| cell.contains(',')) else { return '.' };
        let (mark, meaning) =
            if delimiter == Some(b',') { ('.', "to group digits") } else { (',', "for a decimal mark") };
        notes.push(format!(
            "The comma in {cell} is taken {meaning}. If that is wrong, write the numbers without commas."
        ));
        mark
    };
    let (mark, mut numbers) = (cells().find_map(number::decimal_mark).unwrap_or_else(guess), Numbers::default());
    let last = &rows[rows.len() - 1];
    for row in rows {
        let (own, usual) = (row.extent(), last.extent());
        if (own.end != usual.end || own.start < usual.start) && row.cells.iter().any(is_number) {
            let [own, usual] = [own, usual].map(|extent| extent.len());
            let complaint = format!(
                "the rows are ragged: the cells in this one come to {own}, and on line {} to {usual}",
                last.line
            );
            return Err(FileError::at(row.line, complaint));
        }
        for column in columns.clone() {
            let complaint = || match row.cell(column) {
                "" => FileError::at(row.line, format!("column {} is empty. Write 0 for a zero", column + 1)),
                cell => FileError::at(row.line, format!("column {} holds `{cell}`, which is not a number", column + 1)),
            };
            let (re, im) = number::parse(row.cell(column), mark).ok_or_else(complaint)?;
            numbers.push((re * factor, im.map(|im| im * factor)), row.line)?;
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

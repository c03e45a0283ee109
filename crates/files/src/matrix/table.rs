//! CSV, and cells pasted from a spreadsheet.

use super::cells::{Cells, Row, delimiter};
use super::layout::{Layout, without_comments};
use super::{
    DecimalMark, MatrixError, MatrixFile, Numbers, Reading, decimal, exact, money, number,
};
use crate::FileError;
use millpond_core::linalg::{Matrices, Precision};
use std::fmt::Write;

/// The common factor that MATLAB prints above a matrix, as `1.0e+03 *`, and the rows below it.
fn split_factor<'a>(rows: &'a [Row<'a>]) -> (f64, &'a [Row<'a>]) {
    let factor_of = |row: &Row<'_>| {
        (row.cell(1) == "*" && row.extent() == (0..2)).then_some(())?;
        row.cell(0).parse().ok().filter(|factor: &f64| factor.is_normal())
    };
    rows.iter()
        .take(2)
        .enumerate()
        .find_map(|(at, row)| Some((factor_of(row)?, &rows[at + 1..])))
        .unwrap_or((1.0, rows))
}

fn check_widths(rows: &[Row<'_>]) -> Result<(), FileError> {
    let has_number = |row: &&Row<'_>| row.cells().any(number::is_number);
    let Some(usual) = rows.iter().rfind(has_number) else { return Ok(()) };
    let sticks_out = |row: &&Row<'_>| {
        row.extent().end != usual.extent().end || row.extent().start < usual.extent().start
    };
    let Some(odd) = rows.iter().filter(sticks_out).find(has_number) else { return Ok(()) };
    let [own, others] = [odd, usual].map(|row| row.extent().len());
    let cause = format!(
        "the rows are ragged: the cells in this one come to {own}, and on line {} to {others}",
        usual.line
    );
    Err(FileError::at(odd.line, cause))
}

fn not_a_number(row: &Row<'_>, column: usize, mark: DecimalMark) -> FileError {
    let cause = match row.cell(column) {
        "" => "is empty. Write 0 for a zero".to_owned(),
        cell if number::is_number(cell) => {
            format!(
                "holds `{cell}`, which is not a number where the decimal mark is `{}`",
                mark.character()
            )
        }
        cell => format!("holds `{cell}`, which is not a number"),
    };
    FileError::at(row.line, format!("column {} {cause}", column + 1))
}

pub fn read(text: &str, reading: Reading) -> Result<MatrixFile, MatrixError> {
    let delimiter = delimiter(text);
    let cells = Cells::split(text, delimiter)?;
    if delimiter == Some(b',') {
        money::check_uncut(text)?;
    }
    let all = without_comments(cells.rows());
    let (factor, all) = split_factor(&all);
    let layout = Layout::find(all, reading.labels)?;
    let Layout { rows, ref columns, .. } = layout;
    layout.check_empty_rows(&cells.empty_rows)?;
    check_widths(rows)?;
    let places = rows.iter().flat_map(|row| columns.clone().map(move |column| (row, column)));
    let mark = match reading.decimal {
        Some(mark) => mark,
        None => decimal::mark(
            places.clone().map(|(row, column)| (row.line, row.cell(column))),
            delimiter,
        )?,
    };
    let order = columns.len() as u64;
    let shape = layout
        .batch()
        .map_or(vec![rows.len() as u64, order], |count| vec![count as u64, order, order]);
    let mut numbers = Numbers::new(columns.len());
    for (row, column) in places {
        let cell = row.cell(column);
        let (re, im): number::Parts =
            number::parse(cell, mark).ok_or_else(|| not_a_number(row, column, mark))?;
        numbers.push((re * factor, im.map(|im| im * factor)), row.line)?;
        // A common factor makes no matrix singular.
        numbers.typed.push(|| number::parse(cell, mark).map(exact::of_parts));
    }
    Ok(MatrixFile { notes: layout.notes, ..numbers.into_file(shape, rows[0].line)? })
}

/// One row to a line, and a blank line between matrices. Each number has the fewest digits that
/// read back exactly.
pub fn write_csv(matrices: &Matrices) -> String {
    let mut text = String::new();
    let n = matrices.order();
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

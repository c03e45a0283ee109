//! Splitting text into rows of cells.

use super::number;
use crate::FileError;
use csv::StringRecord;
use std::ops::Range;

/// The lines that are looked at to find the delimiter.
const SAMPLE_LINES: usize = 50;
/// Far above the largest matrix's rows and columns, and a bound on the memory that a file of junk can take.
const MAX_ROWS: usize = 1 << 22;
const MAX_CELLS: usize = 2 * super::MAX_ELEMENTS as usize;

pub struct Row {
    pub line: u32,
    pub cells: StringRecord,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or("").trim()
    }

    /// From its first filled cell to its last.
    pub fn extent(&self) -> Range<usize> {
        let is_filled = |&column: &usize| !self.cell(column).is_empty();
        (0..self.cells.len()).find(is_filled).unwrap_or(0)
            ..(0..self.cells.len()).rfind(is_filled).map_or(0, |at| at + 1)
    }
}

pub fn is_number(cell: &str) -> bool {
    // A lone i or j is far more often a label.
    !matches!(cell, "i" | "j") && ['.', ','].into_iter().any(|mark| number::parse(cell, mark).is_some())
}

/// What a spreadsheet shows in place of a number, in any language: `#DIV/0!`, `#WERT!`, `#N/A` or `####`.
pub fn is_error_value(cell: &str) -> bool {
    let is_code = |code: &str| code.ends_with(['!', '?']) && !code.contains(|c: char| c.is_lowercase() || c == ' ');
    cell.strip_prefix('#').is_some_and(|code| is_code(code) || code == "N/A" || code == "NV" || code.starts_with("##"))
}

fn is_comment(line: &str) -> bool {
    let (line, ends_cell) = (line.trim(), |c: char| c.is_whitespace() || ",;|".contains(c));
    let (first, rest) = line.split_once(ends_cell).unwrap_or((line, ""));
    let is_rule = first.starts_with("###") && !rest.split(ends_cell).any(is_number);
    line.starts_with("```") || (line.starts_with(['#', '%']) && (is_rule || !is_error_value(first)))
}

/// `None` is any run of spaces. The last lines decide, since titles come first.
pub fn delimiter(text: &str) -> Option<u8> {
    if let Some(&[named]) = text.lines().next()?.trim_matches('"').strip_prefix("sep=").map(str::as_bytes) {
        return Some(named);
    }
    let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
    let lines: Vec<&str> = text.lines().rev().filter(is_data).take(SAMPLE_LINES).map(str::trim).collect();
    let mostly = |test: &dyn Fn(&str) -> bool| 2 * lines.iter().filter(|line| test(line)).count() >= lines.len();
    let is_r_label = |cell: &str| cell.starts_with('[') && cell.ends_with(']');
    // In `0,5 1,5` the commas are decimal marks, and in `1,\t2` the tab is padding.
    let has_spaced_numbers = |line: &str| {
        line.contains([' ', '\t'])
            && line
                .split_whitespace()
                .all(|cell| is_r_label(cell) || (is_number(cell) && !cell.ends_with(',') && !cell.starts_with(',')))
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

pub fn rows(text: &str, delimiter: Option<u8>) -> Result<Vec<Row>, FileError> {
    let (mut rows, mut cells) = (Vec::new(), 0);
    let mut add = |line: usize, record: StringRecord| {
        cells += record.len();
        let row = Row { line: line as u32, cells: record };
        if rows.len() == MAX_ROWS || cells > MAX_CELLS {
            return Err(FileError::at(row.line, "the table passes the limit of 4,194,304 rows or 67,108,864 cells"));
        }
        let is_note =
            row.cell(0).starts_with(['#', '%', '`']) && is_comment(&row.cells.iter().collect::<Vec<_>>().join(" "));
        rows.extend((!row.extent().is_empty() && !is_note).then_some(row));
        Ok(())
    };
    let Some(delimiter) = delimiter else {
        let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty());
        lines.try_for_each(|(number, line)| {
            // MATLAB writes `1.0 + 2.0i`.
            let joined = line.trim_end().ends_with(['i', 'j']).then(|| line.replace(" + ", "+").replace(" - ", "-"));
            add(
                number,
                joined.as_deref().unwrap_or(line).split_whitespace().map(|cell| cell.trim_matches('"')).collect(),
            )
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

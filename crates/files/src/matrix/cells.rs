//! Splitting text into rows of cells.

use super::number::is_number;
use crate::FileError;
use std::ops::Range;

/// The lines that are looked at to find the delimiter.
const SAMPLE_LINES: usize = 50;
/// Far above the largest matrix's rows and columns, and a bound on the memory that a file of junk
/// can take.
const MAX_ROWS: usize = 1 << 22;
const MAX_CELLS: usize = 2 * super::MAX_ELEMENTS as usize;
/// A spreadsheet may write all of its 16,384 columns.
const MAX_COLUMNS: usize = 20_000;

/// The cells of every row that has any, in one buffer.
#[derive(Default)]
pub struct Cells {
    text: String,
    /// Where each cell begins in the text, and the last one ends.
    bounds: Vec<u32>,
    rows: Vec<StoredRow>,
    /// The lines that hold only delimiters.
    pub empty_rows: Vec<u32>,
    is_delimited: bool,
}

struct StoredRow {
    line: u32,
    /// Among the bounds.
    cells: Range<u32>,
    written: u16,
    is_set_off: bool,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: u32,
    pub is_comment: bool,
    /// By something other than spaces.
    pub is_delimited: bool,
    /// It begins with a space or a quote, as a data frame's header does.
    pub is_set_off: bool,
    /// How many cells it has, with the empty ones at its end.
    pub written: usize,
    text: &'a str,
    /// Up to the end of its last filled cell.
    bounds: &'a [u32],
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &'a str {
        self.bounds
            .get(column..column + 2)
            .map_or("", |ends| &self.text[ends[0] as usize..ends[1] as usize])
    }

    /// From its first filled cell to its last.
    pub fn extent(&self) -> Range<usize> {
        self.bounds.partition_point(|&bound| bound == self.bounds[0]) - 1..self.bounds.len() - 1
    }

    /// Those of its extent.
    pub fn cells(&self) -> impl Iterator<Item = &'a str> {
        self.extent().map(|column| self.cell(column))
    }

    /// The first that is filled.
    pub fn first(&self) -> &'a str {
        self.cell(self.extent().start)
    }
}

/// What stands where a number is lacking, and so is never a label for a row of data.
pub fn is_missing_value(cell: &str) -> bool {
    is_error_value(cell)
        || ["NA", "N/A", "n/a", "<NA>", "null", "NULL", "None", "?"].contains(&cell)
}

/// What a spreadsheet shows in place of a number, in any language: `#DIV/0!`, `#WERT!`, `#N/A` or
/// `####`.
fn is_error_value(cell: &str) -> bool {
    let is_code = |code: &str| {
        code.ends_with(['!', '?']) && !code.contains(|c: char| c.is_lowercase() || c == ' ')
    };
    cell.strip_prefix('#').is_some_and(|code| {
        is_code(code) || code == "N/A" || code == "NV" || code.starts_with("##")
    })
}

fn is_comment(line: &str) -> bool {
    let line = line.trim();
    let ends_cell = |c: char| c.is_whitespace() || ",;|".contains(c);
    let (first, rest) = line.split_once(ends_cell).unwrap_or((line, ""));
    let is_rule = first.starts_with("###") && !rest.split(ends_cell).any(is_number);
    line.starts_with("```") || (line.starts_with(['#', '%']) && (is_rule || !is_error_value(first)))
}

/// `None` is any run of spaces. The last lines decide, since titles come first.
pub fn delimiter(text: &str) -> Option<u8> {
    if let Some(&[named]) =
        text.lines().next()?.trim_matches('"').strip_prefix("sep=").map(str::as_bytes)
    {
        return Some(named);
    }
    let is_data = |line: &&str| line.contains(|c: char| c.is_ascii_digit()) && !is_comment(line);
    let lines: Vec<&str> =
        text.lines().rev().filter(is_data).take(SAMPLE_LINES).map(str::trim).collect();
    let mostly = |test: &dyn Fn(&str) -> bool| {
        2 * lines.iter().filter(|line| test(line)).count() >= lines.len()
    };
    let is_r_label = |cell: &str| cell.starts_with('[') && cell.ends_with(']');
    // In `0,5 1,5` the commas are decimal marks, and in `1,\t2` the tab is padding.
    let has_spaced_numbers = |line: &str| {
        line.contains([' ', '\t'])
            && line.split_whitespace().all(|cell| {
                is_r_label(cell)
                    || (is_number(cell) && !cell.ends_with(',') && !cell.starts_with(','))
            })
    };
    let has_tabs =
        |line: &str| line.contains('\t') && !line.contains(",\t") && !line.contains(";\t");
    let is_used = |&delimiter: &u8| match delimiter {
        b'\t' => {
            mostly(&|line| has_tabs(line))
                && !mostly(&|line| {
                    line.split('\t').any(|cell| {
                        !is_number(cell)
                            && cell.split_whitespace().all(is_number)
                            && cell.contains(' ')
                    })
                })
        }
        b',' => mostly(&|line| line.contains(',') && !has_spaced_numbers(line)),
        _ => mostly(&|line| line.contains(char::from(delimiter))),
    };
    [b'\t', b';', b'|', b','].into_iter().find(is_used)
}

impl Cells {
    pub fn split(text: &str, delimiter: Option<u8>) -> Result<Self, FileError> {
        let mut cells =
            Self { bounds: vec![0], is_delimited: delimiter.is_some(), ..Self::default() };
        let Some(delimiter) = delimiter else {
            for (number, line) in (1..).zip(text.lines()) {
                // MATLAB writes `1.0 + 2.0i`.
                let joined = line
                    .trim_end()
                    .ends_with(['i', 'j'])
                    .then(|| line.replace(" + ", "+").replace(" - ", "-"));
                let words = joined.as_deref().unwrap_or(line).split_whitespace();
                cells.add_row(number, line, words.map(|cell| cell.trim_matches('"')))?;
            }
            return Ok(cells);
        };
        let mut reader = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut record = csv::StringRecord::new();
        while reader
            .read_record(&mut record)
            .map_err(|error| FileError::at(0, error.to_string()))?
        {
            let position = record.position().expect("a record that was read has one");
            // That is the position of any blank lines before it.
            let with_blanks = &text[position.byte() as usize..];
            let source = with_blanks.trim_start_matches('\n');
            let line = position.line() as usize + with_blanks.len() - source.len();
            cells.add_row(line as u32, source, record.iter().map(str::trim))?;
        }
        Ok(cells)
    }

    /// `source` is the text from the row's start.
    fn add_row<'a>(
        &mut self,
        line: u32,
        source: &str,
        cells: impl Iterator<Item = &'a str>,
    ) -> Result<(), FileError> {
        let start = self.bounds.len();
        let mut filled = start;
        for cell in cells {
            self.text += cell;
            self.bounds.push(self.text.len() as u32);
            filled = if cell.is_empty() { filled } else { self.bounds.len() };
            if self.bounds.len() - start > MAX_COLUMNS {
                return Err(FileError::at(line, "this row passes the limit of 20,000 cells"));
            }
        }
        let written = (self.bounds.len() - start) as u16;
        self.bounds.truncate(filled);
        if self.rows.len() + self.empty_rows.len() == MAX_ROWS || filled > MAX_CELLS {
            return Err(FileError::at(
                line,
                "the table passes the limit of 4,194,304 rows or 67,108,864 cells",
            ));
        }
        if filled > start {
            let is_set_off = source.starts_with([' ', '"']);
            self.rows.push(StoredRow {
                line,
                cells: start as u32 - 1..filled as u32,
                written,
                is_set_off,
            });
        } else if written > 1 {
            self.empty_rows.push(line);
        }
        Ok(())
    }

    pub fn rows(&self) -> Vec<Row<'_>> {
        let row = |&StoredRow { line, ref cells, written, is_set_off }: &StoredRow| {
            let bounds = &self.bounds[cells.start as usize..cells.end as usize];
            let row = Row {
                line,
                is_comment: false,
                is_delimited: self.is_delimited,
                is_set_off,
                written: written.into(),
                text: &self.text,
                bounds,
            };
            // A lone `#` in a cell heads the numbering of the rows.
            let is_marked = row.cell(0).starts_with(['#', '%', '`'])
                && !(self.is_delimited && row.cell(0) == "#");
            Row {
                is_comment: is_marked && is_comment(&row.cells().collect::<Vec<_>>().join(" ")),
                ..row
            }
        };
        self.rows.iter().map(row).collect()
    }
}

//! Arrays in brackets, as Python, NumPy, PyTorch, JSON and MATLAB print them.

use super::DecimalMark::Point;
use super::exact::{self, Typed};
use super::{MAX_ELEMENTS, MAX_LINE_BYTES, MatrixFile, Numbers, number};
use crate::FileError;
use millpond_core::units::count;
use std::borrow::Cow;

const MAX_RANK: usize = 32;
const MAX_ORDER: u64 = MAX_ELEMENTS.isqrt();

/// Whether a bracket that opens numbers comes before any number does.
fn resembles(text: &str) -> bool {
    let Some((before, after)) = text.split_once('[') else { return false };
    let after = after.trim_start_matches(|c: char| c == '[' || c.is_whitespace());
    let first = after.split([',', ';', ']', ' ', '\t', '\n']).next().unwrap_or("");
    !before.trim().contains('\n')
        && !before.contains([',', ';'])
        && number::parse::<f64>(first, Point).is_some()
}

/// The text in square brackets, if it is an array. C and Mathematica use braces, and `1 2; 3 4` has
/// none.
pub fn as_array(text: &str) -> Option<Cow<'_, str>> {
    let is_bare =
        text.len() <= MAX_LINE_BYTES && !text.trim().contains(['\n', '[']) && text.contains(';');
    let array = match text.trim_start().starts_with('{') {
        true => text.replace('{', "[").replace('}', "]").into(),
        false if is_bare => format!("[{}]", text.trim()).into(),
        false => Cow::Borrowed(text),
    };
    resembles(&array).then_some(array)
}

/// Only a name, a call such as `tensor(…)` and its keywords may stand around the array. Anything
/// else could change it.
fn check_surroundings(before: &str, after: &str, lines: [u32; 2]) -> Result<(), FileError> {
    let is_name = |text: &str| text.trim().chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let (name, call) = before.split_once('=').unwrap_or(("", before));
    let function = call
        .trim()
        .strip_suffix('(')
        .map(|path| path.rsplit('.').next().unwrap_or(path).to_lowercase());
    let is_maker = function.as_ref().map_or(call.trim().is_empty(), |name| {
        ["array", "asarray", "matrix", "tensor"].contains(&&**name)
    });
    let rest = after.trim().trim_end_matches(';').trim_end();
    let is_keywords = |text: &str| {
        text.trim().is_empty() || (text.trim_start().starts_with(',') && !text.contains([')', '[']))
    };
    let is_closed = if function.is_some() {
        rest.strip_suffix(')').is_some_and(is_keywords)
    } else {
        rest.is_empty()
    };
    let stray = [(is_name(name) && is_maker, before), (is_closed, after)]
        .into_iter()
        .zip(lines)
        .find(|((is_plain, _), _)| !is_plain);
    stray.map_or(Ok(()), |((_, text), line)| {
        Err(FileError::at(
            line,
            format!(
                "one plain array is read, with no arithmetic, so remove what stands beside it: \
                 `{}`",
                text.trim()
            ),
        ))
    })
}

struct Reader {
    numbers: Numbers,
    /// The length of the lists at each depth, once one has ended.
    shape: Vec<Option<u64>>,
    /// The items so far in each list that is open.
    open: Vec<u64>,
    line: u32,
}

impl Reader {
    fn complain<T>(&self, message: impl Into<String>) -> Result<T, FileError> {
        Err(FileError::at(self.line, message))
    }

    fn count_item(&mut self) -> Result<(), FileError> {
        self.open.last_mut().into_iter().for_each(|items| *items += 1);
        // Only the two innermost lists are a matrix's columns and rows.
        if self.open.len() + 1 >= self.shape.len()
            && self.open.last().is_some_and(|&items| items > MAX_ORDER)
        {
            return self.complain(format!(
                "the matrix passes the limit of {} rows and columns",
                count(MAX_ORDER)
            ));
        }
        Ok(())
    }

    fn open(&mut self) -> Result<(), FileError> {
        if self.open.len() == MAX_RANK {
            return self.complain(format!("the brackets pass the limit of {MAX_RANK} deep"));
        }
        if self.open.len() == self.shape.len() {
            if !self.numbers.real.is_empty() {
                return self.complain(
                    "the array is ragged: there is a list here where there were numbers before",
                );
            }
            self.shape.push(None);
        }
        self.count_item()?;
        self.open.push(0);
        Ok(())
    }

    fn close(&mut self) -> Result<(), FileError> {
        let length = self.open.pop().unwrap_or(0);
        match *self.shape[self.open.len()].get_or_insert(length) {
            earlier if earlier == length => Ok(()),
            earlier => self.complain(format!(
                "the rows are ragged: this one has {length} items, and an earlier one has {earlier}"
            )),
        }
    }

    fn number(&mut self, word: &str) -> Result<(), FileError> {
        match number::parse(word, Point) {
            _ if word == "..." => self.complain(
                "`...` stands for numbers that were not printed. Save the array as .npy instead",
            ),
            None => self.complain(format!("`{word}` is not a number")),
            Some(_) if self.open.len() < self.shape.len() => self.complain(
                "the array is ragged: there is a number here where there were lists before",
            ),
            Some(parts) => {
                self.count_item()?;
                if self.open.last().is_some_and(|&items| items > exact::MAX_ORDER as u64) {
                    self.numbers.typed = Typed::default();
                }
                self.numbers.typed.push(|| number::parse(word, Point).map(exact::of_parts));
                self.numbers.push(parts, self.line)
            }
        }
    }
}

/// MATLAB ends a row with a semicolon or a line, within one pair of brackets.
fn with_rows_bracketed(body: &str) -> String {
    let mut text = "[".to_owned();
    let mut rows = 0;
    for piece in body.split_inclusive([';', '\n']) {
        let row = piece.trim_end_matches([';', '\n']);
        if !row.trim().is_empty() {
            text.extend(["[", row, "]"]);
            rows += 1;
        }
        text.extend(piece.ends_with('\n').then_some('\n'));
        // That is enough to be refused.
        if rows > MAX_ORDER {
            break;
        }
    }
    text + "]"
}

pub fn read(text: &str) -> Result<MatrixFile, FileError> {
    let (before, from_bracket) = text.split_at(text.find('[').unwrap_or(0));
    let first_line = 1 + before.matches('\n').count() as u32;
    let array = match from_bracket[1..].split_once(']') {
        Some((body, after)) if !body.contains('[') => Cow::Owned(with_rows_bracketed(body) + after),
        _ => Cow::Borrowed(from_bracket),
    };
    let mut reader =
        Reader { numbers: Numbers::new(0), shape: Vec::new(), open: Vec::new(), line: first_line };
    let mut rest = &*array;
    let is_boundary = |c: char| c.is_whitespace() || "[],".contains(c);
    let word_end = |text: &str| text.find(is_boundary).unwrap_or(text.len());
    while let Some(next) = rest.chars().next() {
        let mut length = if is_boundary(next) { next.len_utf8() } else { word_end(rest) };
        match next {
            '[' => reader.open()?,
            ']' => reader.close()?,
            '\n' => reader.line += 1,
            ',' if rest[1..].trim_start().starts_with(',') => {
                return reader.complain("there is no number between two commas");
            }
            _ if is_boundary(next) => {}
            _ => {
                // NumPy pads between the parts of a complex number.
                let after = rest[length..].trim_start_matches(' ');
                let imaginary = &after[..word_end(after)];
                let is_half = !rest[..length].ends_with(['j', 'i', ')'])
                    && imaginary.ends_with('j')
                    && imaginary.starts_with(['+', '-']);
                if is_half
                    && !imaginary[1..].replace("e-", "").replace("e+", "").contains(['+', '-'])
                {
                    length = rest.len() - after.len() + imaginary.len();
                }
                reader.number(&rest[..length])?;
            }
        }
        if reader.open.is_empty() {
            check_surroundings(before, &rest[length..], [first_line, reader.line])?;
            return reader
                .numbers
                .into_file(reader.shape.into_iter().flatten().collect(), first_line);
        }
        rest = &rest[length..];
    }
    reader.complain("the text ends before every bracket is closed")
}

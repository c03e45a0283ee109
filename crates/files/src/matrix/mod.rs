//! Matrices as people keep them: `.npy`, Matrix Market, tables from spreadsheets, and printed
//! arrays.

mod cells;
mod decimal;
mod exact;
mod labels;
mod layout;
mod margins;
mod market;
mod modular;
mod money;
mod nested;
mod npy;
mod number;
mod reading;
mod table;

pub use npy::write_npy;
pub use reading::{Choice, DecimalMark, Labels, MatrixError, Reading};
pub use table::write_csv;

use crate::FileError;
use crate::text::{Decoded, unzipped};
use exact::Typed;
use millpond_core::linalg::{Elements, InverseError, Matrices, Precision, Verdict};
use millpond_core::units::count;
use num_complex::Complex64;

/// The most numbers in a file: one matrix of order 5,792, or two million of order 4.
const MAX_ELEMENTS: u64 = 1 << 25;
const MAX_MATRICES: u64 = 1 << 22;
/// Over three times a row of the largest complex matrix. Only an array in brackets may have a
/// longer line.
const MAX_LINE_BYTES: usize = 1 << 20;

/// Whether a file says of itself that it holds matrices. A table cannot.
pub fn declares_matrices(bytes: &[u8]) -> bool {
    bytes.starts_with(npy::MAGIC)
        || market::is_declared(&Decoded::new(&bytes[..bytes.len().min(64)]).text)
}

/// What [`read_matrices`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MatrixFile {
    /// One matrix, or a batch.
    pub matrices: Matrices,
    /// What was left out or lost, for whoever gave the file.
    pub notes: Vec<String>,
    typed: Typed,
}

impl MatrixFile {
    /// In a precision, if one is given, and with `adjoint` conjugated and transposed.
    #[must_use]
    pub fn converted(mut self, precision: Option<Precision>, adjoint: bool) -> Self {
        let entries = (0..self.matrices.count() * self.matrices.order().pow(2))
            .map(|index| self.matrices.at(index).l1_norm());
        let is_lost = |size: f64| {
            size > 0.0 && size.is_finite() && ((size as f32) == 0.0 || (size as f32).is_infinite())
        };
        if precision == Some(Precision::Single) && entries.into_iter().any(is_lost) {
            self.notes.push(
                "Some entries are out of the range of f32, and became zero or infinite.".to_owned(),
            );
        }
        if adjoint {
            self.typed.transpose(self.matrices.order());
        }
        let own = self.matrices.precision();
        let matrices = self.matrices.in_precision(precision.unwrap_or(own));
        Self { matrices: if adjoint { matrices.adjoint() } else { matrices }, ..self }
    }

    /// Settles what rounding left in doubt in the verdicts on these matrices, by exact arithmetic
    /// on the numbers as they were typed. That is done for text with up to 100,000 numbers, in
    /// matrices of up to 50 × 50.
    pub fn decide_exactly(&self, verdicts: &mut [Verdict]) {
        self.typed.decide(self.matrices.order(), verdicts);
    }
}

/// Recognises the format by its content. Text is read in double precision.
pub fn read_matrices(bytes: &[u8]) -> Result<MatrixFile, FileError> {
    read_matrices_as(bytes, Reading::default()).map_err(|error| error.cause)
}

/// As [`read_matrices`], with the choices for a table that can be read in two ways. Other formats
/// leave none.
pub fn read_matrices_as(bytes: &[u8], reading: Reading) -> Result<MatrixFile, MatrixError> {
    let bytes = unzipped(bytes)?;
    if bytes.starts_with(npy::MAGIC) {
        return Ok(MatrixFile {
            matrices: npy::read(&bytes)?,
            notes: Vec::new(),
            typed: Typed::default(),
        });
    }
    if bytes.starts_with(b"PK\x03\x04") {
        let cause = "this is an archive, such as .npz or .xlsx. Save the matrix as .npy or as CSV";
        return Err(FileError::at(0, cause).into());
    }
    let decoded = Decoded::new(&bytes);
    // Spreadsheets save in the system's code page. That matters only where it spoils more than a
    // title or a label.
    let is_spoiled =
        |error: &MatrixError| error.cause.message.contains(char::REPLACEMENT_CHARACTER);
    match read_text(&decoded.text, reading) {
        Err(error) if is_spoiled(&error) || decoded.text.contains('\0') => {
            Err(decoded.fault().map_or(error, Into::into))
        }
        outcome => outcome,
    }
}

fn read_text(text: &str, reading: Reading) -> Result<MatrixFile, MatrixError> {
    let is_market = market::is_declared(text);
    if !is_market && let Some(array) = nested::as_array(text) {
        return Ok(nested::read(&array)?);
    }
    if let Some(index) = text.lines().position(|line| line.len() > MAX_LINE_BYTES) {
        let cause =
            "this line passes the limit of 1 MiB. Give each row of the matrix a line of its own";
        return Err(FileError::at(index as u32 + 1, cause).into());
    }
    if is_market { Ok(market::read(text)?) } else { table::read(text, reading) }
}

/// Refuses a shape before anything is allocated for it. Gives its number of elements.
fn check_shape(shape: &[u64], line: u32) -> Result<usize, FileError> {
    let product =
        |sizes: &[u64]| sizes.iter().fold(1, |product: u64, &size| product.saturating_mul(size));
    let complaint = match Matrices::check_shape(shape) {
        Err(InverseError::NotSquare(rows, columns)) => {
            format!(
                "the matrix is {} × {} (rows × columns), and only a square one has an inverse",
                count(rows),
                count(columns)
            )
        }
        Err(_) => format!("a matrix has 2 dimensions, and this array has {}", shape.len()),
        Ok(()) if product(shape).max(shape[shape.len() - 1]) > MAX_ELEMENTS => {
            format!("the shape {shape:?} passes the limit of {} numbers", count(MAX_ELEMENTS))
        }
        Ok(()) if product(&shape[..shape.len() - 2]) > MAX_MATRICES => {
            format!("the shape {shape:?} passes the limit of {} matrices", count(MAX_MATRICES))
        }
        Ok(()) => return Ok(product(shape) as usize),
    };
    Err(FileError::at(line, complaint))
}

/// Numbers from text, which stay real until one is not.
struct Numbers {
    real: Vec<f64>,
    imaginary: Option<Vec<f64>>,
    typed: Typed,
}

impl Numbers {
    /// For matrices of at least this order.
    fn new(order: usize) -> Self {
        Self { real: Vec::new(), imaginary: None, typed: Typed::new(order) }
    }

    fn push(&mut self, (re, im): number::Parts, line: u32) -> Result<(), FileError> {
        if self.real.len() as u64 == MAX_ELEMENTS {
            return Err(FileError::at(
                line,
                format!("the file passes the limit of {} numbers", count(MAX_ELEMENTS)),
            ));
        }
        if im.is_some() || self.imaginary.is_some() {
            self.imaginary
                .get_or_insert_with(|| vec![0.0; self.real.len()])
                .push(im.unwrap_or(0.0));
        }
        self.real.push(re);
        Ok(())
    }

    fn into_file(self, shape: Vec<u64>, line: u32) -> Result<MatrixFile, FileError> {
        check_shape(&shape, line)?;
        let elements = match self.imaginary {
            Some(parts) => Elements::C128(
                self.real.into_iter().zip(parts).map(|(re, im)| Complex64::new(re, im)).collect(),
            ),
            None => Elements::F64(self.real),
        };
        let matrices = Matrices::new(shape, elements).expect("the shape was checked");
        Ok(MatrixFile { matrices, notes: Vec::new(), typed: self.typed })
    }
}

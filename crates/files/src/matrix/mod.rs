//! Matrices as people keep them: `.npy`, Matrix Market, tables from spreadsheets, and printed arrays.

mod cells;
mod market;
mod nested;
mod npy;
mod number;
mod table;

pub use npy::write_npy;
pub use table::write_csv;

use crate::FileError;
use crate::text::{decode_text, unzipped};
use millpond_core::linalg::{Elements, InverseError, Matrices, Precision};
use millpond_core::units::count;
use num_complex::Complex64;

/// The most numbers in a file: one matrix of order 5,792, or two million of order 4.
const MAX_ELEMENTS: u64 = 1 << 25;
const MAX_MATRICES: u64 = 1 << 22;

/// Whether a file says of itself that it holds matrices. A table cannot.
pub fn declares_matrices(bytes: &[u8]) -> bool {
    bytes.starts_with(npy::MAGIC) || market::is_declared(&String::from_utf8_lossy(&bytes[..bytes.len().min(64)]))
}

/// What [`read_matrices`] found.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MatrixFile {
    /// One matrix, or a batch.
    pub matrices: Matrices,
    /// What had to be guessed or was lost, for whoever gave the file.
    pub notes: Vec<String>,
}

impl MatrixFile {
    /// In a precision, if one is given, and with `adjoint` conjugated and transposed.
    #[must_use]
    pub fn converted(mut self, precision: Option<Precision>, adjoint: bool) -> Self {
        let entries =
            (0..self.matrices.count() * self.matrices.order().pow(2)).map(|index| self.matrices.at(index).l1_norm());
        let is_lost =
            |size: f64| size > 0.0 && size.is_finite() && ((size as f32) == 0.0 || (size as f32).is_infinite());
        if precision == Some(Precision::Single) && entries.into_iter().any(is_lost) {
            self.notes.push("Some entries are out of the range of f32, and became zero or infinite.".to_owned());
        }
        let own = self.matrices.precision();
        let matrices = self.matrices.in_precision(precision.unwrap_or(own));
        Self { matrices: if adjoint { matrices.adjoint() } else { matrices }, ..self }
    }
}

/// Recognises the format by its content. Text is read in double precision.
pub fn read_matrices(bytes: &[u8]) -> Result<MatrixFile, FileError> {
    let mut notes = Vec::new();
    read_any(bytes, &mut notes).map(|matrices| MatrixFile { matrices, notes })
}

fn read_any(bytes: &[u8], notes: &mut Vec<String>) -> Result<Matrices, FileError> {
    let bytes = unzipped(bytes)?;
    if bytes.starts_with(npy::MAGIC) {
        return npy::read(&bytes);
    }
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(FileError::at(0, "this is an archive, such as .npz or .xlsx. Save the matrix as .npy or as CSV"));
    }
    let text = decode_text(&bytes).or_else(|error| match bytes.contains(&0) {
        true => Err(FileError::at(error.line, "this is not a .npy file, a Matrix Market file or text")),
        // Spreadsheets save in the system's code page. Only labels and spaces between digits can be affected.
        false => decode_text(bytes.iter().map(|&byte| char::from(byte)).collect::<String>().as_bytes()),
    })?;
    if market::is_declared(&text) {
        market::read(&text)
    } else if let Some(array) = nested::as_array(&text) {
        nested::read(&array)
    } else {
        table::read(&text, notes)
    }
}

/// Refuses a shape before anything is allocated for it. Gives its number of elements.
fn check_shape(shape: &[u64], line: u32) -> Result<usize, FileError> {
    let product = |sizes: &[u64]| sizes.iter().fold(1, |product: u64, &size| product.saturating_mul(size));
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
#[derive(Default)]
struct Numbers {
    real: Vec<f64>,
    imaginary: Option<Vec<f64>>,
}

impl Numbers {
    fn push(&mut self, (re, im): number::Parts, line: u32) -> Result<(), FileError> {
        if self.real.len() as u64 == MAX_ELEMENTS {
            return Err(FileError::at(line, format!("the file passes the limit of {} numbers", count(MAX_ELEMENTS))));
        }
        if im.is_some() || self.imaginary.is_some() {
            self.imaginary.get_or_insert_with(|| vec![0.0; self.real.len()]).push(im.unwrap_or(0.0));
        }
        self.real.push(re);
        Ok(())
    }

    fn into_matrices(self, shape: Vec<u64>, line: u32) -> Result<Matrices, FileError> {
        check_shape(&shape, line)?;
        let elements = match self.imaginary {
            Some(parts) => {
                Elements::C128(self.real.into_iter().zip(parts).map(|(re, im)| Complex64::new(re, im)).collect())
            }
            None => Elements::F64(self.real),
        };
        Ok(Matrices::new(shape, elements).expect("the shape was checked"))
    }
}

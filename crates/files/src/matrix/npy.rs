//! NumPy's `.npy`, versions 1 to 3. `npyz` reads the header.

use super::check_shape;
use crate::FileError;
use millpond_core::linalg::{Elements, Matrices};
use millpond_core::with_elements;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use num_complex::Complex;

pub const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER_BYTES: usize = 65_535;
/// A plain array's header opens two. The parser's time multiplies with each that is nested.
const MAX_BRACKETS: usize = 4;
const DAMAGED: &str = "the .npy header is damaged: it needs descr, fortran_order and shape";
const PLAIN_TYPES: &str = "Save it as a float, complex or integer type of up to 64 bits a part";

fn fail<T>(message: impl Into<String>) -> Result<T, FileError> {
    Err(FileError::at(0, message))
}

fn split_header(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match bytes.get(MAGIC.len()..)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    rest.split_at_checked(length as usize)
}

/// The header in a form that is safe to give `npyz`, which multiplies sizes unchecked and does not
/// know the `L` with which Python 2 marked long integers.
fn screened(header: &str) -> Result<String, FileError> {
    if header.matches(['{', '[', '(']).count() > MAX_BRACKETS {
        return fail(format!("the array's type is `structured`. {PLAIN_TYPES}"));
    }
    if header.contains(['+', '-']) {
        return fail(DAMAGED);
    }
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && character != '_';
    let mut product: u64 = 1;
    let mut screened = String::new();
    for piece in header.split_inclusive(is_separator) {
        if !piece.starts_with(|first: char| first.is_ascii_digit()) {
            screened.push_str(piece);
            continue;
        }
        let digits = piece.trim_end_matches(is_separator).trim_end_matches('L');
        let Ok(size) = digits.parse::<u64>() else { return fail(DAMAGED) };
        let Some(larger) = product.checked_mul(size.max(1)) else {
            return fail("the array's shape passes the limit on numbers in a file");
        };
        product = larger;
        screened.push_str(&piece.replace('L', ""));
    }
    // Every machine that Millpond runs on is little-endian.
    Ok(screened.trim().replace("'=", "'<"))
}

fn parse_header(header: &[u8]) -> Result<NpyHeader, FileError> {
    if header.len() > MAX_HEADER_BYTES {
        return fail("the .npy header passes the limit of 65,535 bytes");
    }
    let text = screened(&String::from_utf8_lossy(header))?;
    let file = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    NpyHeader::from_reader(&file[..]).or_else(|_| fail(DAMAGED))
}

/// How one element is stored.
struct Format {
    kind: TypeChar,
    size: usize,
    is_big_endian: bool,
}

impl Format {
    fn of(dtype: DType) -> Result<Self, FileError> {
        let DType::Plain(plain) = dtype else {
            return fail(format!("the array's type is `structured`. {PLAIN_TYPES}"));
        };
        match (plain.type_char(), plain.size_field()) {
            (
                kind @ (TypeChar::Bool | TypeChar::Int | TypeChar::Uint | TypeChar::Float),
                size @ ..=8,
            )
            | (kind @ TypeChar::Complex, size @ ..=16) => {
                let is_big_endian = plain.endianness() == Endianness::Big;
                Ok(Self { kind, size: size as usize, is_big_endian })
            }
            _ => fail(format!("the array's type is `{plain}`. {PLAIN_TYPES}")),
        }
    }

    /// The elements at these places of `data`.
    fn decode(&self, data: &[u8], places: impl Iterator<Item = usize>) -> Elements {
        let width = if self.kind == TypeChar::Complex { self.size / 2 } else { self.size };
        let unused_bits = 64 - 8 * width;
        let word = |index: usize| {
            let mut word = [0; 8];
            word[..width].copy_from_slice(&data[index * width..][..width]);
            if self.is_big_endian {
                u64::from_be_bytes(word) >> unused_bits
            } else {
                u64::from_le_bytes(word)
            }
        };
        let half = |index| half::f16::from_bits(word(index) as u16).to_f32();
        let single = |index| f32::from_bits(word(index) as u32);
        let double = |index| f64::from_bits(word(index));
        let signed = |index| ((word(index) << unused_bits) as i64 >> unused_bits) as f64;
        match (self.kind, width) {
            (TypeChar::Float, 2) => Elements::F32(places.map(half).collect()),
            (TypeChar::Float, 4) => Elements::F32(places.map(single).collect()),
            (TypeChar::Float, _) => Elements::F64(places.map(double).collect()),
            (TypeChar::Complex, 4) => Elements::C64(
                places.map(|at| Complex::new(single(2 * at), single(2 * at + 1))).collect(),
            ),
            (TypeChar::Complex, _) => Elements::C128(
                places.map(|at| Complex::new(double(2 * at), double(2 * at + 1))).collect(),
            ),
            (TypeChar::Int, _) => Elements::F64(places.map(signed).collect()),
            _ => Elements::F64(places.map(|at| word(at) as f64).collect()),
        }
    }
}

/// Where each element, in row-major order, lies in the file.
fn places(shape: &[u64], is_fortran: bool, length: usize) -> impl Iterator<Item = usize> {
    let sizes: Vec<usize> = shape
        .iter()
        .rev()
        .map(|&size| size as usize)
        .filter(|&size| size > 1 && is_fortran)
        .collect();
    let transposed = move |index: usize| match sizes.is_empty() {
        true => index,
        false => {
            sizes
                .iter()
                .fold((0, index), |(place, rest), size| (place * size + rest % size, rest / size))
                .0
        }
    };
    (0..length).map(transposed)
}

pub fn read(bytes: &[u8]) -> Result<Matrices, FileError> {
    let Some((header, data)) = split_header(bytes) else {
        return fail("the .npy header is cut short, or of a version after 3");
    };
    let header = parse_header(header)?;
    let format = Format::of(header.dtype())?;
    let shape = header.shape();
    let length = check_shape(shape, 0)?;
    if data.len() < length * format.size {
        return fail(format!(
            "the file is cut short: it has {} of the {} bytes of data that its shape needs",
            data.len(),
            length * format.size
        ));
    }
    let elements = format.decode(data, places(shape, header.order() == Order::Fortran, length));
    Ok(Matrices::new(shape.to_vec(), elements).expect("the shape was checked"))
}

/// Version 1, row-major, in this machine's byte order.
pub fn write_npy(matrices: &Matrices) -> Vec<u8> {
    let sizes: Vec<String> = matrices.shape().iter().map(u64::to_string).collect();
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let kind = if matrices.is_complex() { 'c' } else { 'f' };
    let size = matrices.problem().element_size;
    let dict = format!(
        "{{'descr': '{order}{kind}{size}', 'fortran_order': False, 'shape': ({}), }}",
        sizes.join(", ")
    );
    // The data must begin on a multiple of 64, after ten bytes of preamble and a closing newline.
    let header = format!("{dict:<0$}\n", (dict.len() + 11).next_multiple_of(64) - 11);
    let data: &[u8] = with_elements!(matrices.elements(), values => bytemuck::cast_slice(values));
    [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat()
}

//! NumPy's `.npy`, versions 1 to 3. Its header is simple enough to read here, which keeps a second
//! Python parser out of the page.

use super::check_shape;
use crate::FileError;
use millpond_core::linalg::{Elements, Matrices};
use millpond_core::with_elements;
use num_complex::Complex;

pub const MAGIC: &[u8] = b"\x93NUMPY";

fn fail<T>(message: impl Into<String>) -> Result<T, FileError> {
    Err(FileError::at(0, message))
}

/// What follows a key of the header's dict.
fn member<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(key)?.1.get(1..)?.trim_start().strip_prefix(':')?.trim_start())
}

fn shape(header: &str) -> Option<Vec<u64>> {
    let sizes =
        member(header, "shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    // Python 2 marked long integers.
    sizes
        .filter(|size| !size.is_empty())
        .map(|size| size.trim_end_matches('L').parse().ok())
        .collect()
}

fn split_header(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match bytes.get(MAGIC.len()..)? {
        [1, _, a, b, rest @ ..] => (u32::from_le_bytes([*a, *b, 0, 0]), rest),
        [2 | 3, _, a, b, c, d, rest @ ..] => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        _ => return None,
    };
    rest.split_at_checked(length as usize)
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
    let header = String::from_utf8_lossy(header);
    let (Some(descr), Some(order), Some(shape)) =
        (member(&header, "descr"), member(&header, "fortran_order"), shape(&header))
    else {
        return fail("the .npy header is damaged: it needs descr, fortran_order and shape");
    };
    let descr =
        descr.split(['\'', '"']).nth(1).filter(|_| !descr.starts_with('[')).unwrap_or("structured");
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let size: usize = match code {
        "b1" | "i1" | "u1" | "i2" | "u2" | "f2" | "i4" | "u4" | "f4" | "i8" | "u8" | "f8"
        | "c8" | "c16" => code[1..].parse().unwrap_or(1),
        _ => {
            return fail(format!(
                "the array's type is `{descr}`. Save it as a float, complex or integer type of up \
                 to 64 bits a part"
            ));
        }
    };
    let length = check_shape(&shape, 0)?;
    if data.len() < length * size {
        return fail(format!(
            "the file is cut short: it has {} of the {} bytes of data that its shape needs",
            data.len(),
            length * size
        ));
    }
    let width = if code.starts_with('c') { size / 2 } else { size };
    let is_big = descr.starts_with('>');
    let word = |index: usize| {
        let mut word = [0; 8];
        word[..width].copy_from_slice(&data[index * width..][..width]);
        if is_big { u64::from_be_bytes(word) >> (64 - 8 * width) } else { u64::from_le_bytes(word) }
    };
    let single = |index| f32::from_bits(word(index) as u32);
    let double = |index| f64::from_bits(word(index));
    let places = places(&shape, order.starts_with("True"), length);
    let unused_bits = 64 - 8 * width;
    let elements = match code {
        "f2" => {
            Elements::F32(places.map(|at| half::f16::from_bits(word(at) as u16).to_f32()).collect())
        }
        "f4" => Elements::F32(places.map(single).collect()),
        "f8" => Elements::F64(places.map(double).collect()),
        "c8" => Elements::C64(
            places.map(|at| Complex::new(single(2 * at), single(2 * at + 1))).collect(),
        ),
        "c16" => Elements::C128(
            places.map(|at| Complex::new(double(2 * at), double(2 * at + 1))).collect(),
        ),
        _ if code.starts_with('i') => Elements::F64(
            places.map(|at| ((word(at) << unused_bits) as i64 >> unused_bits) as f64).collect(),
        ),
        _ => Elements::F64(places.map(|at| word(at) as f64).collect()),
    };
    Ok(Matrices::new(shape, elements).expect("the shape was checked"))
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

//! The Matrix Market exchange format.

use super::DecimalMark::Point;
use super::exact::Typed;
use super::number::{self, Real};
use super::{MatrixFile, Numbers, check_shape};
use crate::FileError;
use num_complex::Complex;
use num_traits::Num;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

struct Banner {
    is_sparse: bool,
    /// The numbers that make one value: none in a pattern, and two if it is complex.
    parts: usize,
    symmetry: Symmetry,
}

pub fn is_declared(text: &str) -> bool {
    let start = text.trim_start();
    start.starts_with('%')
        && start
            .trim_start_matches('%')
            .get(..12)
            .is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
}

fn banner(line: u32, text: &str) -> Result<Banner, FileError> {
    let text = text.to_lowercase();
    let mut words = text.split_whitespace().skip(1);
    let mut choose = |what: &str, choices: &[&str]| {
        let word = words.next().unwrap_or(if what == "symmetry" { "general" } else { "" });
        let complaint = || {
            FileError::at(
                line,
                format!("the {what} is `{word}`, and should be one of: {}", choices.join(", ")),
            )
        };
        choices.iter().position(|choice| *choice == word).ok_or_else(complaint)
    };
    choose("object", &["matrix"])?;
    let is_sparse = choose("format", &["array", "coordinate"])? == 1;
    let parts =
        [1, 1, 1, 2, 0][choose("field", &["real", "double", "integer", "complex", "pattern"])?];
    let symmetry = [Symmetry::General, Symmetry::Symmetric, Symmetry::Skew, Symmetry::Hermitian]
        [choose("symmetry", &["general", "symmetric", "skew-symmetric", "hermitian"])?];
    if parts == 0 && !is_sparse {
        return Err(FileError::at(line, "a pattern needs the coordinate format"));
    }
    Ok(Banner { is_sparse, parts, symmetry })
}

/// The row and column of each value of an array, which runs down the columns of its lower triangle
/// or of all of it.
fn places(n: usize, symmetry: Symmetry) -> impl Iterator<Item = (usize, usize)> {
    let first_row = move |column: usize| match symmetry {
        Symmetry::General => 0,
        Symmetry::Skew => column + 1,
        _ => column,
    };
    (0..n).flat_map(move |column| (first_row(column)..n).map(move |row| (row, column)))
}

pub fn read(text: &str) -> Result<MatrixFile, FileError> {
    let mut lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line): &(u32, _)| !line.is_empty());
    let Banner { is_sparse, parts, symmetry } =
        lines.next().map(|(line, text)| banner(line, text)).expect("it has a banner")?;
    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let (size_line, sizes) =
        lines.next().ok_or_else(|| FileError::at(0, "the file ends before the matrix's size"))?;
    let sizes: Option<Vec<u64>> = sizes.split_whitespace().map(|word| word.parse().ok()).collect();
    let Some(sizes) = sizes.filter(|sizes| sizes.len() == 2 + usize::from(is_sparse)) else {
        let wanted = if is_sparse { "rows, columns and entries" } else { "rows and columns" };
        return Err(FileError::at(
            size_line,
            format!("this line should give the number of {wanted}"),
        ));
    };
    let length = check_shape(&sizes[..2], size_line)?;
    let n = sizes[0] as usize;
    let mut numbers = Numbers {
        real: vec![0.0; length],
        imaginary: (parts == 2).then(|| vec![0.0; length]),
        typed: Typed::zeros(n),
    };
    let declared = sizes.get(2).copied().unwrap_or_else(|| places(n, symmetry).count() as u64);
    let mut places = places(n, symmetry);
    let mut entries = 0;
    let mut last_line = size_line;
    let mut listed = rustc_hash::FxHashSet::default();
    for (line, text) in lines {
        let words: Vec<&str> = text.split_whitespace().collect();
        let width: usize = parts + 2 * usize::from(is_sparse);
        // An array may have several values on a line.
        if words.len() != width && (is_sparse || !words.len().is_multiple_of(width)) {
            return Err(FileError::at(
                line,
                format!("an entry has {width} numbers, and this line has {}", words.len()),
            ));
        }
        for words in words.chunks(width) {
            if entries == declared {
                return Err(FileError::at(
                    line,
                    format!(
                        "there are more entries than the {declared} that line {size_line} calls for"
                    ),
                ));
            }
            let index = |word: &str| {
                let complaint =
                    || FileError::at(line, format!("the index `{word}` is not between 1 and {n}"));
                word.parse()
                    .ok()
                    .filter(|index| (1..=n).contains(index))
                    .map(|index: usize| index - 1)
                    .ok_or_else(complaint)
            };
            let place = if is_sparse {
                (index(words[0])?, index(words[1])?)
            } else {
                places.next().expect("it was counted")
            };
            let values = &words[width - parts..];
            let rounded = value_of(values)
                .map_err(|word| FileError::at(line, format!("`{word}` is not a number")))?;
            if is_sparse && symmetry != Symmetry::General && place.0 != place.1 {
                if listed.contains(&(place.1 as u16, place.0 as u16)) {
                    return Err(FileError::at(
                        line,
                        "this entry's mirror image is listed too. List one triangle, or call the \
                         matrix general",
                    ));
                }
                listed.insert((place.0 as u16, place.1 as u16));
            }
            add(&mut numbers, n, place, rounded, values, symmetry);
            entries += 1;
            last_line = line;
        }
    }
    if entries < declared {
        return Err(FileError::at(
            last_line,
            format!("the file ends after {entries} of its {declared} entries"),
        ));
    }
    numbers.into_file(sizes[..2].to_vec(), size_line)
}

/// A pattern's entries are 1. The error is the word that is not a number.
fn value_of<'a, T: Real + Num>(words: &[&'a str]) -> Result<Complex<T>, &'a str> {
    let part = |&word: &&'a str| match number::parse(word, Point) {
        Some((value, None)) if !word.contains(',') => Ok(value),
        _ => Err(word),
    };
    Ok(Complex::new(
        words.first().map_or(Ok(T::one()), part)?,
        words.get(1).map_or(Ok(T::zero()), part)?,
    ))
}

fn mirror_image<T: Real>(value: Complex<T>, symmetry: Symmetry) -> Complex<T> {
    match symmetry {
        Symmetry::Skew => Complex::new(-value.re, -value.im),
        Symmetry::Hermitian => Complex::new(value.re, -value.im),
        _ => value,
    }
}

/// Entries for one place add up, as in SciPy and MATLAB.
fn add(
    numbers: &mut Numbers,
    n: usize,
    (row, column): (usize, usize),
    rounded: Complex<f64>,
    words: &[&str],
    symmetry: Symmetry,
) {
    let exact = numbers.typed.is_kept().then(|| value_of(words).ok()).flatten();
    let mut add_at = |place: usize, rounded: Complex<f64>, exact| {
        numbers.real[place] += rounded.re;
        numbers.imaginary.iter_mut().for_each(|parts| parts[place] += rounded.im);
        numbers.typed.add(place, exact);
    };
    add_at(row * n + column, rounded, exact.clone());
    if symmetry != Symmetry::General && row != column {
        add_at(
            column * n + row,
            mirror_image(rounded, symmetry),
            exact.map(|exact| mirror_image(exact, symmetry)),
        );
    }
}

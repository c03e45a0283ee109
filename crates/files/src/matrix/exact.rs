//! Whether a small matrix is singular as it was typed, before anything was rounded.

use super::number::{Parts, Real};
use millpond_core::linalg::Verdict;
use num_bigint::BigInt;
use num_complex::Complex;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{CheckedDiv, One, Zero};

/// The largest order that is decided.
pub const MAX_ORDER: usize = 50;
/// The most numbers in a file whose matrices are.
const MAX_NUMBERS: usize = 100_000;
/// The most digits in one number, and its largest exponent.
const MAX_DIGITS: usize = 400;
/// The most bits in a matrix's rows, each counted by its longest number once it is scaled to whole ones.
const MAX_BITS: u64 = 8_192;
/// Rounding the entries of a singular matrix to `f32` leaves a condition number of over 10⁷.
const CLEARLY_INVERTIBLE: f64 = 1e5;

pub type Exact = Complex<BigRational>;
type Whole = Complex<BigInt>;

impl Real for BigRational {
    fn from_decimal(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent: i32 = exponent.parse().ok()?;
        (digits.len() <= MAX_DIGITS && exponent.unsigned_abs() as usize <= MAX_DIGITS).then_some(())?;
        let scale = Self::from_integer(10.into()).pow(exponent - fraction.len() as i32);
        Some(scale * format!("{whole}{fraction}").parse::<BigInt>().ok()?)
    }

    fn over(self, divisor: Self) -> Option<Self> {
        self.checked_div(&divisor)
    }
}

pub fn of_parts((re, im): Parts<BigRational>) -> Exact {
    Complex::new(re, im.unwrap_or_default())
}

/// A file's entries in row-major order, or none if there are too many. One with no exact value, such as NaN, is `None`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Typed(Option<Vec<Option<Exact>>>);

impl Typed {
    /// For entries still to come, of matrices that have at least this order.
    pub fn new(order: usize) -> Self {
        Self((order <= MAX_ORDER).then(Vec::new))
    }

    pub fn zeros(order: usize) -> Self {
        Self((order <= MAX_ORDER).then(|| vec![Some(Exact::zero()); order * order]))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn push(&mut self, entry: impl FnOnce() -> Option<Exact>) {
        self.0.take_if(|entries| entries.len() == MAX_NUMBERS);
        if let Some(entries) = &mut self.0 {
            entries.push(entry());
        }
    }

    pub fn add(&mut self, place: usize, term: Option<Exact>) {
        if let Some(entries) = &mut self.0 {
            let is_short = |sum: &Exact| sum.re.denom().bits() + sum.im.denom().bits() <= MAX_BITS;
            entries[place] = entries[place].take().zip(term).map(|(sum, term)| sum + term).filter(is_short);
        }
    }

    /// Transposes each matrix. An adjoint's conjugation changes no zero, and is left out.
    pub fn transpose(&mut self, order: usize) {
        for matrix in self.0.iter_mut().flat_map(|entries| entries.chunks_exact_mut((order * order).max(1))) {
            (0..order).for_each(|row| (0..row).for_each(|at| matrix.swap(row * order + at, at * order + row)));
        }
    }

    pub fn decide(&self, order: usize, verdicts: &mut [Verdict]) {
        let matrices = self.0.iter().flat_map(|entries| entries.chunks_exact((order * order).max(1)));
        for (entries, verdict) in matrices.zip(verdicts) {
            let is_in_doubt =
                verdict.condition.is_none_or(|condition| condition > CLEARLY_INVERTIBLE) || !verdict.is_trustworthy();
            if is_in_doubt && let Some(rows) = whole_rows(entries, order) {
                *verdict = verdict.decided(first_zero_pivot(rows));
            }
        }
    }
}

/// Each row times its common denominator, unless that passes [`MAX_BITS`].
fn whole_rows(entries: &[Option<Exact>], order: usize) -> Option<Vec<Vec<Whole>>> {
    let mut bits_left = MAX_BITS;
    let scaled = |row: &[Option<Exact>]| {
        let row: Vec<&Exact> = row.iter().map(Option::as_ref).collect::<Option<_>>()?;
        let mut denominators = row.iter().flat_map(|entry| [entry.re.denom(), entry.im.denom()]);
        let common = denominators
            .try_fold(BigInt::one(), |common, own| Some(common.lcm(own)).filter(|common| common.bits() <= MAX_BITS))?;
        let whole = |part: &BigRational| &common / part.denom() * part.numer();
        let row: Vec<Whole> = row.iter().map(|entry| Complex::new(whole(&entry.re), whole(&entry.im))).collect();
        bits_left = bits_left.checked_sub(row.iter().map(|entry| entry.re.bits().max(entry.im.bits())).max()?)?;
        Some(row)
    };
    entries.chunks(order).map(scaled).collect()
}

/// Its number, from 1, by Bareiss's elimination, whose divisions leave no remainder.
fn first_zero_pivot(mut rows: Vec<Vec<Whole>>) -> Option<i32> {
    let mut previous = Whole::one();
    for column in 0..rows.len() {
        let Some(place) = rows.iter().position(|row| !row[column].is_zero()) else { return Some(column as i32 + 1) };
        let mut pivot_row = rows.swap_remove(place);
        for row in &mut rows {
            for at in column + 1..row.len() {
                row[at] = (&pivot_row[column] * &row[at] - &row[column] * &pivot_row[at]) / &previous;
            }
        }
        previous = pivot_row.swap_remove(column);
    }
    None
}

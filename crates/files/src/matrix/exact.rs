//! Whether a small matrix is singular as it was typed, before anything was rounded.

use super::modular::{PRIME_BITS, Primes, Whole};
use super::number::{Parts, Real};
use millpond_core::linalg::Verdict;
use num_bigint::BigInt;
use num_complex::Complex;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

/// The largest order that is decided.
pub const MAX_ORDER: usize = 50;
/// The most numbers in a file whose matrices are.
const MAX_NUMBERS: usize = 100_000;
/// The most digits in one number, and its largest exponent.
const MAX_DIGITS: usize = 400;
/// The most bits in a matrix's rows, each counted by its longest number once it is scaled to whole
/// ones.
const MAX_BITS: u64 = 8_192;
/// The most work on one file beyond each matrix's first elimination, in steps of one. It covers any
/// one matrix.
const MAX_WORK: u64 = 40_000_000;
/// Rounding the entries of a singular matrix to `f32` leaves a condition number of over 10⁷.
const CLEARLY_INVERTIBLE: f64 = 1e5;

pub type Exact = Complex<BigRational>;

// Fractions are not reduced, which would take longer than all else.
impl Real for BigRational {
    fn from_decimal(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let exponent: i32 = exponent.parse().ok()?;
        (digits.len() <= MAX_DIGITS && exponent.unsigned_abs() as usize <= MAX_DIGITS)
            .then_some(())?;
        let numerator: BigInt = format!("{whole}{fraction}").parse().ok()?;
        // Zeros at the end would count against the limit on bits.
        let places = fraction.trim_end_matches('0').len();
        let numerator = numerator / power_of_ten((fraction.len() - places) as i32);
        let shift = if numerator.is_zero() { 0 } else { exponent - places as i32 };
        Some(Self::new_raw(numerator * power_of_ten(shift.max(0)), power_of_ten(shift.min(0))))
    }

    fn over(self, divisor: Self) -> Option<Self> {
        let numerator = self.numer() * divisor.denom() * divisor.numer().signum();
        (!divisor.is_zero()).then(|| Self::new_raw(numerator, self.denom() * divisor.numer().abs()))
    }
}

/// The exponent's sign does not count.
fn power_of_ten(exponent: i32) -> BigInt {
    BigInt::from(10).pow(exponent.unsigned_abs())
}

pub fn of_parts((re, im): Parts<BigRational>) -> Exact {
    Complex::new(re, im.unwrap_or_default())
}

/// A file's entries in row-major order, or none if there are too many. One with no exact value,
/// such as NaN, is `None`.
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
            entries[place] =
                entries[place].take().zip(term).map(|(sum, term)| sum + term).filter(is_short);
        }
    }

    /// Transposes each matrix. An adjoint's conjugation changes no zero, and is left out.
    pub fn transpose(&mut self, order: usize) {
        for matrix in
            self.0.iter_mut().flat_map(|entries| entries.chunks_exact_mut((order * order).max(1)))
        {
            (0..order).for_each(|row| {
                (0..row).for_each(|at| matrix.swap(row * order + at, at * order + row))
            });
        }
    }

    pub fn decide(&self, order: usize, verdicts: &mut [Verdict]) {
        let matrices =
            self.0.iter().flat_map(|entries| entries.chunks_exact((order * order).max(1)));
        let mut budget = Budget(MAX_WORK);
        let mut primes = Primes::default();
        for (entries, verdict) in matrices.zip(verdicts) {
            let is_in_doubt =
                verdict.condition.is_none_or(|condition| condition > CLEARLY_INVERTIBLE)
                    || !verdict.is_trustworthy();
            if is_in_doubt
                && let Some(zero_pivot) = settle(entries, order, &mut primes, &mut budget)
            {
                *verdict = verdict.decided(zero_pivot);
            }
        }
    }
}

/// What is left of [`MAX_WORK`].
struct Budget(u64);

impl Budget {
    fn spend(&mut self, work: u64) -> Option<()> {
        self.0 = self.0.checked_sub(work)?;
        Some(())
    }
}

/// The number of the first zero pivot, from 1, or the lack of one, unless a limit stands in the
/// way.
fn settle(
    entries: &[Option<Exact>],
    order: usize,
    primes: &mut Primes,
    budget: &mut Budget,
) -> Option<Option<i32>> {
    let entries: Vec<&Exact> = entries.iter().map(Option::as_ref).collect::<Option<_>>()?;
    let (rows, bits) = whole_rows(&entries, order, budget)?;
    let mut independent = primes.nth(0).independent_columns(&rows);
    if independent < order {
        let size = order as u64;
        // Hadamard's bound on any minor. A prime divides a complex one only through the square of
        // its length.
        let is_real = entries.iter().all(|entry| entry.im.is_zero());
        let minor_bits = (bits + 4 * size) * if is_real { 1 } else { 2 };
        let more_primes = minor_bits / PRIME_BITS;
        let reductions = 10 * size * size + size * bits / 64;
        budget.spend(more_primes * (size.pow(3) / 3 + reductions))?;
        let others =
            (1..=more_primes as usize).map(|index| primes.nth(index).independent_columns(&rows));
        independent = others.fold(independent, usize::max);
    }
    Some((independent < order).then_some(independent as i32 + 1))
}

fn common_denominator(row: &[&Exact], budget: &mut Budget) -> Option<BigInt> {
    let mut denominators = row.iter().flat_map(|entry| [entry.re.denom(), entry.im.denom()]);
    denominators.try_fold(BigInt::one(), |common, own| {
        let (smaller, larger) = if common < *own { (&common, own) } else { (own, &common) };
        // That is so of any two powers of ten.
        if larger.is_multiple_of(smaller) {
            return Some(larger.clone());
        }
        // A greatest common divisor passes over the words once for each bit.
        budget.spend(larger.bits() * (larger.bits() / 64 + 2))?;
        Some(common.lcm(own)).filter(|common| common.bits() <= MAX_BITS)
    })
}

/// Each row times its common denominator, and the bits that they come to, unless that passes
/// [`MAX_BITS`].
fn whole_rows(
    entries: &[&Exact],
    order: usize,
    budget: &mut Budget,
) -> Option<(Vec<Vec<Whole>>, u64)> {
    let mut bits = 0;
    let scaled = |row: &[&Exact]| {
        let common = common_denominator(row, budget)?;
        let whole = |part: &BigRational| &common / part.denom() * part.numer();
        let row: Vec<Whole> =
            row.iter().map(|entry| Complex::new(whole(&entry.re), whole(&entry.im))).collect();
        bits += row.iter().map(|entry| entry.re.bits().max(entry.im.bits())).max()?;
        (bits <= MAX_BITS).then_some(row)
    };
    let rows = entries.chunks(order).map(scaled).collect::<Option<_>>()?;
    Some((rows, bits))
}

//! Numbers as locales and languages write them.

use super::DecimalMark::{self, Comma, Point};
use std::ops::Neg;

/// The real part, and the imaginary one if it was written.
pub type Parts<T = f64> = (T, Option<T>);

pub const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
const GROUP_SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// What a number is read into: a float, or an exact fraction.
pub trait Real: Sized + Neg<Output = Self> {
    /// From text such as `-1.5e3`.
    fn from_decimal(text: &str) -> Option<Self>;

    fn over(self, divisor: Self) -> Option<Self>;
}

impl Real for f64 {
    fn from_decimal(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn over(self, divisor: Self) -> Option<Self> {
        Some(self / divisor)
    }
}

fn real<T: Real>(text: &str, mark: DecimalMark) -> Option<T> {
    if mark == Point
        && let Some(number) = T::from_decimal(text)
    {
        return Some(number);
    }
    let mark = mark.character();
    let (whole, fraction) =
        text.split_at(text.find([mark, 'e', 'E', 'd', 'D']).unwrap_or(text.len()));
    let mut groups = whole.split(|c| matches!(c, '.' | ',') || GROUP_SPACES.contains(&c));
    let first = groups.next()?;
    let groups: Vec<&str> = groups.collect();
    let leading = first.trim_start_matches(['+', '-']);
    groups
        .iter()
        .all(|group| {
            group.len() == 3 && (1..=3).contains(&leading.len()) && !leading.starts_with('0')
        })
        .then_some(())?;
    // Fortran writes its exponents with a D.
    T::from_decimal(&format!(
        "{first}{}{}",
        groups.concat(),
        fraction.replace(mark, ".").replace(['d', 'D'], "e")
    ))
}

/// A real number that may be a fraction or a percentage.
fn ratio<T: Real>(text: &str, mark: DecimalMark) -> Option<T> {
    match text.split_once('/').or_else(|| Some((text.strip_suffix('%')?.trim_end(), "100"))) {
        Some((above, below)) => real::<T>(above, mark)?.over(real(below, mark)?),
        None => real(text, mark),
    }
}

/// Takes signs, exponents, grouped digits, fractions, percentages, currency, accountants' brackets,
/// and `1+2i` or `(1+2j)`.
pub fn parse<T: Real>(cell: &str, mark: DecimalMark) -> Option<Parts<T>> {
    if mark == Point
        && let Some(number) = T::from_decimal(cell)
    {
        return Some((number, None));
    }
    let cell = cell.trim().replace(['−', '–'], "-").replace('∞', "inf").replace(CURRENCIES, "");
    let cell = cell.trim();
    let inner = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).map(str::trim);
    let Some(sum) = inner.unwrap_or(cell).strip_suffix(['i', 'j']) else {
        let value: T = ratio(inner.unwrap_or(cell), mark)?;
        let is_debt = inner.is_some_and(|inner| !inner.starts_with(['-', '+']));
        return Some((if is_debt { -value } else { value }, None));
    };
    let sum = sum.replace(' ', "").replace("+-", "-");
    let is_sign = |&(at, _): &(usize, &str)| !sum[..at].ends_with(['e', 'E']);
    let (re, im) =
        sum.split_at(sum.rmatch_indices(['+', '-']).find(is_sign).map_or(0, |(at, _)| at));
    let im =
        if matches!(im, "" | "+" | "-") { real(&format!("{im}1"), mark) } else { real(im, mark) };
    Some((real(if re.is_empty() { "0" } else { re }, mark)?, Some(im?)))
}

/// Whether it is one under either decimal mark.
pub fn is_number(cell: &str) -> bool {
    // A lone i or j is far more often a label.
    !matches!(cell, "i" | "j")
        && [Point, Comma].into_iter().any(|mark| parse::<f64>(cell, mark).is_some())
}

//! Elimination modulo primes, where numbers never grow. A minor that is not zero modulo one prime
//! is not zero, and one that is zero modulo primes whose product exceeds it is zero.

use num_bigint::BigInt;
use num_complex::Complex;
use num_traits::{ToPrimitive, Zero};

/// Every prime here is above 2 to this power.
pub const PRIME_BITS: u64 = 61;
/// Each is one more than a multiple of this, which gives it a short proof and a square root of −1.
const STRIDE: u64 = 1 << 32;

pub type Whole = Complex<BigInt>;

#[derive(Clone, Copy)]
pub struct Prime {
    value: u64,
    /// Its square is −1, so it stands for i.
    imaginary_unit: u64,
}

/// Those found so far, from the largest down.
#[derive(Default)]
pub struct Primes(Vec<Prime>);

impl Primes {
    pub fn nth(&mut self, index: usize) -> Prime {
        while self.0.len() <= index {
            let above = self.0.last().map_or(2 << PRIME_BITS, |prime| prime.value - 1);
            self.0.extend(
                (1..above / STRIDE).rev().find_map(|multiple| Prime::proved(multiple * STRIDE + 1)),
            );
        }
        self.0[index]
    }
}

impl Prime {
    /// By Proth's theorem, which here proves half of the primes to be so.
    fn proved(value: u64) -> Option<Self> {
        let product = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(value)) as u64;
        let step = |power, bit: u32| {
            product(product(power, power), if (value / 4) >> bit & 1 == 1 { 3 } else { 1 })
        };
        let imaginary_unit = (0..u64::BITS).rev().fold(1, step);
        (product(imaginary_unit, imaginary_unit) == value - 1)
            .then_some(Self { value, imaginary_unit })
    }

    fn residue(self, entry: &Whole) -> u128 {
        let prime = i128::from(self.value);
        let rest = |part: &BigInt| match part.is_zero() {
            true => 0,
            false => (part % self.value).to_i128().expect("it is smaller than the prime"),
        };
        (rest(&entry.re) + rest(&entry.im) * i128::from(self.imaginary_unit)).rem_euclid(prime)
            as u128
    }

    /// How many columns come before the first zero pivot. Without the modulus, it is at least as
    /// many.
    pub fn independent_columns(self, matrix: &[Vec<Whole>]) -> usize {
        let prime = u128::from(self.value);
        let mut rows: Vec<Vec<u128>> = matrix
            .iter()
            .map(|row| row.iter().map(|entry| self.residue(entry)).collect())
            .collect();
        for column in 0..matrix.len() {
            let Some(place) = rows.iter().position(|row| row[column] != 0) else { return column };
            let pivot_row = rows.swap_remove(place);
            let pivot = pivot_row[column];
            for row in &mut rows {
                let factor = prime - row[column];
                for (entry, above) in row[column..].iter_mut().zip(&pivot_row[column..]) {
                    *entry = (pivot * *entry + factor * above) % prime;
                }
            }
        }
        matrix.len()
    }
}

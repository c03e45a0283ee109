//! Moving the Mersenne twister far ahead without drawing the words between.
//!
//! Its words obey one linear recurrence over the field of two elements. So the word `n` places
//! ahead is the sum of those near words that `t^n`, reduced by the recurrence's polynomial, picks.

use rand_mt::Mt;
use std::collections::BTreeSet;

/// A leap takes about as long as drawing this many words.
pub(super) const LEAP_WORDS: u64 = 1 << 21;

const STATE_WORDS: usize = 624;
const MIDDLE_WORD: usize = 397;
const TWIST: u32 = 0x9908_b0df;
const DEGREE: usize = 19_937;
/// The limbs of a reduced polynomial, with the lowest power first.
const LIMBS: usize = DEGREE.div_ceil(64);

/// The powers in the recurrence's polynomial, less the highest. It is the determinant of the
/// twister's step, expanded one bit of the twist at a time.
fn lower_powers() -> Vec<usize> {
    let mut powers = BTreeSet::from([0]);
    for bit in 0..32 {
        let lag = usize::from(bit < 31);
        let times = |shift: usize| powers.iter().map(|power| power + shift - lag).collect();
        let products: [BTreeSet<usize>; 2] = [times(STATE_WORDS), times(MIDDLE_WORD)];
        powers = &products[0] ^ &products[1];
        powers.extend((TWIST >> bit & 1 == 1).then_some(0));
    }
    powers.range(..DEGREE).copied().collect()
}

/// Adds 64 coefficients, of which the lowest is that of `power`.
fn add(polynomial: &mut [u64], power: usize, coefficients: u64) {
    let shifted = u128::from(coefficients) << (power % 64);
    polynomial[power / 64] ^= shifted as u64;
    polynomial[power / 64 + 1] ^= (shifted >> 64) as u64;
}

/// `t^exponent`, reduced.
fn power_of_t(exponent: u64) -> Vec<u64> {
    let lower = lower_powers();
    let mut result = vec![1u64];
    for place in (0..=exponent.ilog2()).rev() {
        // Over this field, squaring just doubles each power.
        let mut square = vec![0; 2 * LIMBS + 2];
        for power in powers_in(&result) {
            add(&mut square, 2 * power + (exponent >> place & 1) as usize, 1);
        }
        // The lower powers lie over 64 below the highest, so a whole limb can be replaced at once.
        for excess in (0..=DEGREE).step_by(64).collect::<Vec<_>>().into_iter().rev() {
            let start = DEGREE + excess;
            let pair = u128::from(square[start / 64 + 1]) << 64 | u128::from(square[start / 64]);
            let top = (pair >> (start % 64)) as u64;
            if top != 0 {
                add(&mut square, start, top);
                lower.iter().for_each(|power| add(&mut square, power + excess, top));
            }
        }
        square.truncate(LIMBS);
        result = square;
    }
    result
}

fn powers_in(polynomial: &[u64]) -> impl Iterator<Item = usize> {
    (0..64 * polynomial.len()).filter(|power| polynomial[power / 64] >> (power % 64) & 1 == 1)
}

/// Passes over so many words.
pub(super) fn skip(twister: &mut Mt, count: u64) {
    if count < LEAP_WORDS {
        (0..count).for_each(|_| _ = twister.next_u32());
    } else {
        leap(twister, count);
    }
}

/// Works out the last words to be passed over, from which the state follows.
fn leap(twister: &mut Mt, count: u64) {
    let near: Vec<u32> = (0..DEGREE + STATE_WORDS).map(|_| twister.next_u32()).collect();
    let mut last = [0; STATE_WORDS];
    for power in powers_in(&power_of_t(count - STATE_WORDS as u64)) {
        last.iter_mut().zip(&near[power..]).for_each(|(sum, word)| *sum ^= word);
    }
    *twister = Mt::from(last);
}

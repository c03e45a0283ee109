//! Small matrices, one in each lane. Lanes choose their own pivots, so rows are swapped under
//! masks.

use crate::lanes::{MAX_LANES, Real, Vector, vectorized};
use crate::lanes::{
    load_transposed, negated, plus_product, quotient, size, splat, store_rows, swap_where,
    transposed,
};
use fearless_simd::prelude::*;

const MAX_ORDER: usize = 32;
/// A group that is much larger than the first-level cache is slower than the blocked method.
const MAX_GROUP_BYTES: usize = 40 << 10;

pub fn suits<R: Real, const P: usize>(n: usize) -> bool {
    n <= MAX_ORDER
        && n * n * P * vectorized!(simd => size_of_val(&splat::<_, R>(simd, 0))) <= MAX_GROUP_BYTES
}

pub fn invert<R: Real, const P: usize>(
    matrices: &[R],
    n: usize,
    inverses: &mut [R],
    info: &mut [i32],
) {
    let length = n * n * P;
    let whole = info.len() / MAX_LANES * MAX_LANES;
    let (inverses, last_inverses) = inverses.split_at_mut(whole * length);
    let (info, last_info) = info.split_at_mut(whole);
    invert_groups::<R, P>(&matrices[..whole * length], n, inverses, info);
    if !last_info.is_empty() {
        let padded: Vec<R> =
            matrices[whole * length..].iter().copied().cycle().take(MAX_LANES * length).collect();
        let mut inverses = padded.clone();
        let mut info = [0; MAX_LANES];
        invert_groups::<R, P>(&padded, n, &mut inverses, &mut info);
        last_inverses.copy_from_slice(&inverses[..last_inverses.len()]);
        last_info.copy_from_slice(&info[..last_info.len()]);
    }
}

#[inline(never)]
fn invert_groups<R: Real, const P: usize>(
    matrices: &[R],
    n: usize,
    inverses: &mut [R],
    info: &mut [i32],
) {
    // With the order known and the steps written out, the commonest cases have no loops left.
    vectorized!(simd => {
        let zero = [splat::<_, R>(simd, 0); P];
        match n {
            4 if P == 1 => {
                in_groups::<_, R, P, 4>(simd, matrices, &mut [zero; 16], 4, inverses, info)
            }
            8 if P == 1 && size_of::<R>() == 4 => {
                in_groups::<_, R, P, 8>(simd, matrices, &mut [zero; 64], 8, inverses, info)
            }
            _ => in_groups::<_, R, P, 0>(simd, matrices, &mut vec![zero; n * n], n, inverses, info),
        }
    });
}

/// The first `UNROLLED` steps, a multiple of four, are written out.
#[inline(always)]
fn in_groups<S: Simd, R: Real, const P: usize, const UNROLLED: usize>(
    simd: S,
    matrices: &[R],
    entries: &mut [[Vector<R, S>; P]],
    n: usize,
    inverses: &mut [R],
    info: &mut [i32],
) {
    let lanes = Vector::<R, S>::LEN;
    let length = n * n * P;
    let mut notes = Notes::<S, R, P> {
        pivot_rows: [splat::<S, R>(simd, 0); MAX_ORDER],
        pivots: [[splat::<S, R>(simd, 0); P]; MAX_ORDER],
    };
    let groups =
        matrices.chunks_exact(lanes * length).zip(inverses.chunks_exact_mut(lanes * length));
    for ((matrices, inverses), info) in groups.zip(info.chunks_exact_mut(lanes)) {
        gather(simd, matrices, entries.as_flattened_mut());
        if UNROLLED >= 4 {
            notes.four_steps(simd, entries, n, 0);
        }
        if UNROLLED >= 8 {
            notes.four_steps(simd, entries, n, 4);
        }
        for k in UNROLLED..n {
            notes.step(simd, entries, n, k);
        }
        notes.finish(simd, entries, n);
        scatter::<S, R>(simd, entries.as_flattened(), inverses);
        notes.first_zeros(simd, n, info);
    }
}

/// What each step chose, in each lane.
struct Notes<S: Simd, R: Real, const P: usize> {
    pivot_rows: [Vector<R, S>; MAX_ORDER],
    pivots: [[Vector<R, S>; P]; MAX_ORDER],
}

#[inline(always)]
fn gather<S: Simd, R: Real>(simd: S, matrices: &[R], parts: &mut [Vector<R, S>]) {
    let lanes = Vector::<R, S>::LEN;
    let length = parts.len();
    if length < lanes {
        for (lane, matrix) in matrices.chunks_exact(length).enumerate() {
            parts
                .iter_mut()
                .zip(matrix)
                .for_each(|(part, &value)| part.as_mut_slice()[lane] = value);
        }
        return;
    }
    for square in 0..length.div_ceil(lanes) {
        // The last square overlaps the one before, rather than run past the end.
        let start = (square * lanes).min(length - lanes);
        parts[start..][..lanes]
            .copy_from_slice(&load_transposed(simd, &matrices[start..], length)[..lanes]);
    }
}

#[inline(always)]
fn scatter<S: Simd, R: Real>(simd: S, parts: &[Vector<R, S>], matrices: &mut [R]) {
    let lanes = Vector::<R, S>::LEN;
    let length = parts.len();
    if length < lanes {
        for (lane, matrix) in matrices.chunks_exact_mut(length).enumerate() {
            parts.iter().zip(matrix).for_each(|(part, value)| *value = part.as_slice()[lane]);
        }
        return;
    }
    for square in 0..length.div_ceil(lanes) {
        let start = (square * lanes).min(length - lanes);
        let mut rows = [splat::<S, R>(simd, 0); MAX_LANES];
        rows[..lanes].copy_from_slice(&parts[start..][..lanes]);
        store_rows(transposed(rows), &mut matrices[start..], length);
    }
}

/// Brings each lane's pivot to row `k`, and gives the row that it came from.
#[inline(always)]
fn swap_up_pivots<S: Simd, R: Real, const P: usize>(
    simd: S,
    entries: &mut [[Vector<R, S>; P]],
    n: usize,
    k: usize,
) -> Vector<R, S> {
    let (upper, below) = entries[k * n..n * n].split_at_mut(n);
    let mut largest = size(upper[k]);
    let mut chosen = splat::<S, R>(simd, k as i8);
    for row in k + 1..n {
        let candidate = size(below[(row - k - 1) * n + k]);
        let wins = candidate.simd_gt(largest);
        largest = wins.select(candidate, largest);
        chosen = wins.select(splat::<S, R>(simd, row as i8), chosen);
    }
    for row in k + 1..n {
        let mask = chosen.simd_eq(splat::<S, R>(simd, row as i8));
        if is_worth_a_pass::<S, R>(mask, n) {
            for (a, b) in upper.iter_mut().zip(&mut below[(row - k - 1) * n..][..n]) {
                swap_where(mask, a, b);
            }
        }
    }
    chosen
}

/// A short pass costs less than the mispredicted branch that would skip it.
#[inline(always)]
fn is_worth_a_pass<S: Simd, R: Real>(mask: <Vector<R, S> as SimdBase<S>>::Mask, n: usize) -> bool {
    n <= 8 || mask.any_true()
}

/// Clears column `k` from every other row, and keeps the multipliers in its place. Gives the pivot.
#[inline(always)]
fn eliminate<S: Simd, R: Real, const P: usize>(
    simd: S,
    entries: &mut [[Vector<R, S>; P]],
    n: usize,
    k: usize,
) -> [Vector<R, S>; P] {
    let (above, rest) = entries[..n * n].split_at_mut(k * n);
    let (pivot_row, below) = rest.split_at_mut(n);
    let zero = [splat::<S, R>(simd, 0); P];
    let pivot = std::mem::replace(&mut pivot_row[k], zero);
    pivot_row[k][0] = splat::<S, R>(simd, 1);
    let divisor = negated(pivot);
    for index in 0..n - 1 {
        let row = if index < k {
            &mut above[index * n..][..n]
        } else {
            &mut below[(index - k) * n..][..n]
        };
        let factor = quotient(std::mem::replace(&mut row[k], zero), divisor);
        for (entry, &other) in row.iter_mut().zip(&*pivot_row) {
            *entry = plus_product(*entry, factor, other);
        }
    }
    pivot
}

impl<S: Simd, R: Real, const P: usize> Notes<S, R, P> {
    #[inline(always)]
    fn step(&mut self, simd: S, entries: &mut [[Vector<R, S>; P]], n: usize, k: usize) {
        self.pivot_rows[k] = swap_up_pivots::<S, R, P>(simd, entries, n, k);
        self.pivots[k] = eliminate::<S, R, P>(simd, entries, n, k);
    }

    #[inline(always)]
    fn four_steps(&mut self, simd: S, entries: &mut [[Vector<R, S>; P]], n: usize, first: usize) {
        self.step(simd, entries, n, first);
        self.step(simd, entries, n, first + 1);
        self.step(simd, entries, n, first + 2);
        self.step(simd, entries, n, first + 3);
    }

    #[inline(always)]
    fn first_zeros(&self, simd: S, n: usize, info: &mut [i32]) {
        info.fill(0);
        for k in (0..n).rev() {
            let is_zero = size(self.pivots[k]).simd_eq(splat::<S, R>(simd, 0));
            if is_zero.any_true() {
                (0..info.len())
                    .filter(|&lane| is_zero.test(lane))
                    .for_each(|lane| info[lane] = k as i32 + 1);
            }
        }
    }

    /// Divides each row by its pivot, and undoes the swaps of rows by swapping columns.
    #[inline(always)]
    fn finish(&self, simd: S, entries: &mut [[Vector<R, S>; P]], n: usize) {
        let zero = [splat::<S, R>(simd, 0); P];
        let mut one = zero;
        one[0] = splat::<S, R>(simd, 1);
        for k in 0..n {
            let scale = quotient(one, self.pivots[k]);
            for entry in &mut entries[k * n..][..n] {
                *entry = plus_product(zero, *entry, scale);
            }
        }
        for k in (0..n).rev() {
            for column in k + 1..n {
                let mask = self.pivot_rows[k].simd_eq(splat::<S, R>(simd, column as i8));
                if is_worth_a_pass::<S, R>(mask, n) {
                    for row in 0..n {
                        let (left, right) = entries[row * n..][..n].split_at_mut(column);
                        swap_where(mask, &mut left[k], &mut right[0]);
                    }
                }
            }
        }
    }
}

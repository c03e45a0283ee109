//! LU factorisation with partial pivoting, and the inverse built on it, by LAPACK's conventions.
//!
//! Matrices are row-major. The order of operations is fixed and uses no fused multiply-add, so
//! every machine gives the same bits.

use super::Scalar;

/// Overwrites the matrix with L (below the diagonal) and U. Row k was swapped with row `pivots[k]`,
/// counted from 1. Returns 0, or the place, from 1, of the first pivot that is exactly zero; the
/// factorisation carries on past it.
pub fn getrf<T: Scalar>(matrix: &mut [T], pivots: &mut [i32]) -> i32 {
    let n = pivots.len();
    assert_eq!(matrix.len(), n * n, "one pivot for each row of a square matrix");
    for (k, pivot) in pivots.iter_mut().enumerate() {
        let best = find_pivot(matrix, n, k);
        *pivot = best as i32 + 1;
        swap_rows(matrix, n, k, best);
        eliminate(matrix, n, k);
    }
    first_zero_pivot(matrix, n)
}

/// The info of factors that [`getrf`] made.
pub fn first_zero_pivot<T: Scalar>(factors: &[T], n: usize) -> i32 {
    factors.iter().step_by(n + 1).position(T::is_zero).map_or(0, |k| k as i32 + 1)
}

/// The first row wins a tie.
pub(super) fn find_pivot<T: Scalar>(matrix: &[T], n: usize, k: usize) -> usize {
    let size = |row: usize| matrix[row * n + k].pivot_size();
    (k + 1..n).fold(k, |best, row| if size(row) > size(best) { row } else { best })
}

/// A zero pivot has only zeros below it, so there is nothing to do.
pub(super) fn eliminate<T: Scalar>(matrix: &mut [T], n: usize, k: usize) {
    let (above, below) = matrix.split_at_mut((k + 1) * n);
    let pivot_row = &above[k * n..];
    for row in below.chunks_exact_mut(n).filter(|_| !pivot_row[k].is_zero()) {
        let factor = row[k].over(pivot_row[k]);
        row[k] = factor;
        subtract_multiple(&mut row[k + 1..], factor, &pivot_row[k + 1..]);
    }
}

/// Overwrites `right`, which has one row for each pivot, with the solution X of A·X = `right`.
pub fn getrs<T: Scalar>(factors: &[T], pivots: &[i32], right: &mut [T]) {
    let n = pivots.len();
    let Some(columns) = right.len().checked_div(n).filter(|&columns| columns > 0) else { return };
    for (k, &pivot) in pivots.iter().enumerate() {
        swap_rows(right, columns, k, pivot as usize - 1);
    }
    for k in 0..n {
        let (solved, rest) = right.split_at_mut(k * columns);
        for (j, earlier) in solved.chunks_exact(columns).enumerate() {
            subtract_multiple(&mut rest[..columns], factors[k * n + j], earlier);
        }
    }
    for k in (0..n).rev() {
        let (row, solved) = right[k * columns..].split_at_mut(columns);
        for (j, later) in solved.chunks_exact(columns).enumerate() {
            subtract_multiple(row, factors[k * n + k + 1 + j], later);
        }
        row.iter_mut().for_each(|value| *value = value.over(factors[k * n + k]));
    }
}

/// Writes the inverse of the factored matrix. It means nothing if [`getrf`] found a zero pivot.
///
/// As in LAPACK, it solves X·A = I, which keeps ‖I − X·A‖ small. Solving A·X = I would not.
pub fn getri<T: Scalar>(factors: &[T], pivots: &[i32], inverse: &mut [T]) {
    let n = pivots.len();
    inverse.fill(T::zero());
    for (first, row) in inverse.chunks_exact_mut(n.max(1)).enumerate() {
        row[first] = T::one();
        for k in first..n {
            let value = row[k].over(factors[k * n + k]);
            row[k] = value;
            subtract_multiple(&mut row[k + 1..], value, &factors[k * n + k + 1..][..n - k - 1]);
        }
        for k in (1..n).rev() {
            let value = row[k];
            subtract_multiple(&mut row[..k], value, &factors[k * n..][..k]);
        }
        pivots.iter().enumerate().rev().for_each(|(k, &pivot)| row.swap(k, pivot as usize - 1));
    }
}

pub(super) fn swap_rows<T>(matrix: &mut [T], columns: usize, upper: usize, lower: usize) {
    if upper < lower {
        let (head, tail) = matrix.split_at_mut(lower * columns);
        head[upper * columns..][..columns].swap_with_slice(&mut tail[..columns]);
    }
}

fn subtract_multiple<T: Scalar>(row: &mut [T], factor: T, other: &[T]) {
    row.iter_mut().zip(other).for_each(|(value, &other)| *value -= factor * other);
}

#[cfg(test)]
mod tests {
    use super::*;
    use num_complex::Complex;

    fn factor<T: Scalar>(mut matrix: Vec<T>) -> (Vec<T>, Vec<i32>, i32) {
        let mut pivots = vec![0; matrix.len().isqrt()];
        let info = getrf(&mut matrix, &mut pivots);
        (matrix, pivots, info)
    }

    #[test]
    fn inverts_with_a_swap() {
        let (factors, pivots, info) = factor(vec![1.0f64, 2.0, 3.0, 4.0]);
        let mut inverse = [0.0; 4];
        getri(&factors, &pivots, &mut inverse);
        assert_eq!((pivots, info), (vec![2, 2], 0));
        assert!(
            inverse
                .iter()
                .zip([-2.0, 1.0, 1.5, -0.5])
                .all(|(got, want)| (got - want).abs() < 1e-14)
        );
    }

    #[test]
    fn the_first_row_wins_a_tie_and_complex_size_is_not_the_modulus() {
        assert_eq!(factor(vec![1.0f32, 2.0, -1.0, 3.0]).1, [1, 2]);
        let complex = [(3.0f32, 0.0), (1.0, 0.0), (2.0, 2.0), (1.0, 0.0)]
            .map(|(re, im)| Complex::new(re, im));
        assert_eq!(factor(complex.to_vec()).1, [2, 2]);
    }

    #[test]
    fn info_is_the_first_zero_pivot() {
        assert_eq!(factor(vec![1.0f32, 2.0, 2.0, 4.0]).2, 2);
        assert_eq!(factor(vec![0.0f32, 1.0, 0.0, 2.0]).2, 1);
        assert_eq!(factor(vec![1.0f32, 0.0, -1.0, -1.0, 1.0, 0.0, 0.0, -1.0, 1.0]).2, 3);
        assert_eq!(factor(Vec::<f32>::new()).2, 0);
    }
}

//! Large matrices, a panel of columns at a time.
//!
//! A panel is turned on its side and eliminated by itself. What that leaves in its place is the transformation which
//! its steps make together, so one product applies them all to the rest of the matrix.

use crate::Effort;
use crate::lanes::{Real, Vector, load_transposed, negated, plus_product, quotient, splat, store_rows, vectorized};
use crate::planes::{Planes, padded};
use crate::product::add_product;
use fearless_simd::prelude::*;

struct Workspace<R, const P: usize> {
    n: usize,
    matrix: Planes<R, P>,
    /// One line for each of the panel's columns.
    panel: Planes<R, P>,
    /// The rows that hold the panel's pivots, as they were before it.
    pivot_rows: Planes<R, P>,
    pivots: Vec<[R; P]>,
    /// The row of the input that each row came from.
    origins: Vec<usize>,
}

/// A wider panel makes fewer passes over the matrix, but more of the work is its own slow elimination.
fn panel_width(n: usize) -> usize {
    match n {
        ..=192 => 16,
        193..=640 => 32,
        _ => 64,
    }
}

pub fn invert<R: Real, const P: usize>(
    matrices: &[R],
    n: usize,
    inverses: &mut [R],
    info: &mut [i32],
    effort: Effort<'_>,
) {
    let (width, order, count) = (panel_width(n), padded(n), info.len());
    let mut space = Workspace::<R, P> {
        n,
        matrix: Planes::new(order, n),
        panel: Planes::new(width, n),
        pivot_rows: Planes::new(width, n),
        pivots: Vec::new(),
        origins: Vec::new(),
    };
    let pairs = matrices.chunks_exact(n * n * P).zip(inverses.chunks_exact_mut(n * n * P));
    for (index, (matrix, inverse)) in pairs.enumerate() {
        space.matrix.load(matrix, n);
        space.pivots.clear();
        space.origins.splice(.., 0..n);
        for first in (0..n).step_by(width) {
            let depth = width.min(n - first);
            vectorized!(simd => space.eliminate_panel(simd, first, depth));
            add_product(&mut space.matrix, (&space.panel, &space.pivot_rows), (order, depth), effort.threads);
            effort.report((index as f64 + (first + depth) as f64 / n as f64) / count as f64);
        }
        info[index] = space.pivots.iter().position(|pivot| *pivot == [R::zero(); P]).map_or(0, |k| k as i32 + 1);
        vectorized!(simd => space.finish(simd, inverse));
    }
}

#[inline(always)]
fn load<S: Simd, R: Real, const P: usize>(simd: S, planes: &[&mut [R]; P], at: usize) -> [Vector<R, S>; P] {
    let mut number = [splat::<S, R>(simd, 0); P];
    for part in 0..P {
        number[part] = Vector::<R, S>::from_slice(simd, &planes[part][at..][..Vector::<R, S>::LEN]);
    }
    number
}

#[inline(always)]
fn store<S: Simd, R: Real, const P: usize>(number: [Vector<R, S>; P], planes: &mut [&mut [R]; P], at: usize) {
    for part in 0..P {
        number[part].store_slice(&mut planes[part][at..][..Vector::<R, S>::LEN]);
    }
}

#[inline(always)]
fn everywhere<S: Simd, R: Real, const P: usize>(simd: S, number: [R; P]) -> [Vector<R, S>; P] {
    let mut vectors = [splat::<S, R>(simd, 0); P];
    for part in 0..P {
        vectors[part] = Vector::<R, S>::splat(simd, number[part]);
    }
    vectors
}

fn one<R: Real, const P: usize>() -> [R; P] {
    std::array::from_fn(|part| if part == 0 { R::one() } else { R::zero() })
}

/// The first of the largest entries from `k` up to `n` of the line at `start`.
#[inline(always)]
fn pivot_row<R: Real, const P: usize>(panel: &[&mut [R]; P], start: usize, k: usize, n: usize) -> usize {
    let (real, imaginary) = (&panel[0][start..][k..n], &panel[P - 1][start..][k..n]);
    let (mut largest, mut chosen) = (R::zero(), k);
    for (row, (re, im)) in (k..).zip(real.iter().zip(imaginary)) {
        let size = if P == 1 { re.abs() } else { re.abs() + im.abs() };
        (largest, chosen) = std::hint::select_unpredictable(size > largest, (size, row), (largest, chosen));
    }
    chosen
}

impl<R: Real, const P: usize> Workspace<R, P> {
    /// Leaves `panel` and `pivot_rows` such that adding their product to the matrix completes these steps.
    #[inline(always)]
    fn eliminate_panel<S: Simd>(&mut self, simd: S, first: usize, depth: usize) {
        let (stride, order, lanes) = (self.matrix.stride, padded(self.n), Vector::<R, S>::LEN);
        for (matrix, panel) in self.matrix.parts_mut().into_iter().zip(self.panel.parts_mut()) {
            for row in (0..order).step_by(lanes) {
                for column in (0..depth).step_by(lanes) {
                    let square = load_transposed(simd, &matrix[row * stride + first + column..], stride);
                    store_rows(square, &mut panel[column * stride + row..], stride);
                }
            }
            matrix.chunks_exact_mut(stride).for_each(|row| row[first..][..depth].fill(R::zero()));
        }
        for k in first..first + depth {
            let chosen = pivot_row(&self.panel.parts_mut(), (k - first) * stride, k, self.n);
            self.origins.swap(k, chosen);
            self.take_row(chosen, k, k - first);
            self.eliminate_column(simd, (k, chosen), k - first, depth);
        }
    }

    /// Moves row `chosen` to `pivot_rows`, and row `k` into its place.
    #[inline(always)]
    fn take_row(&mut self, chosen: usize, k: usize, line: usize) {
        let stride = self.matrix.stride;
        let planes = self.matrix.parts_mut().into_iter().zip(self.pivot_rows.parts_mut());
        for ((matrix, taken), one) in planes.zip(one::<R, P>()) {
            let taken = &mut taken[line * stride..][..stride];
            taken.copy_from_slice(&matrix[chosen * stride..][..stride]);
            // The product then also writes the panel back into its cleared columns.
            taken[k] = one;
            matrix.copy_within(k * stride..(k + 1) * stride, chosen * stride);
            matrix[k * stride..][..stride].fill(R::zero());
        }
    }

    #[inline(always)]
    fn eliminate_column<S: Simd>(&mut self, simd: S, (k, chosen): (usize, usize), line: usize, depth: usize) {
        let (stride, order, lanes) = (self.panel.stride, padded(self.n), Vector::<R, S>::LEN);
        let (mut panel, own) = (self.panel.parts_mut(), line * stride);
        for plane in &mut panel {
            plane.chunks_exact_mut(stride).take(depth).for_each(|column| column.swap(k, chosen));
        }
        let pivot: [R; P] = std::array::from_fn(|part| std::mem::replace(&mut panel[part][own + k], R::zero()));
        self.pivots.push(pivot);
        let divisor = negated(everywhere(simd, pivot));
        for row in 0..order / lanes {
            store(quotient(load(simd, &panel, own + row * lanes), divisor), &mut panel, own + row * lanes);
        }
        for other in (0..depth).filter(|&other| other != line) {
            let above = everywhere(simd, std::array::from_fn::<R, P, _>(|part| panel[part][other * stride + k]));
            for row in 0..order / lanes {
                let (at, factors) = (other * stride + row * lanes, load(simd, &panel, own + row * lanes));
                store(plus_product(load(simd, &panel, at), factors, above), &mut panel, at);
            }
        }
        panel[0][own + k] = R::one();
    }

    /// Divides each row by its pivot, and undoes the swaps of rows by moving columns.
    #[inline(always)]
    fn finish<S: Simd>(&mut self, simd: S, inverse: &mut [R]) {
        let (n, stride, lanes) = (self.n, self.matrix.stride, Vector::<R, S>::LEN);
        let (mut matrix, zero) = (self.matrix.parts_mut(), [splat::<S, R>(simd, 0); P]);
        for (row, target) in inverse.as_chunks_mut::<P>().0.chunks_exact_mut(n).enumerate() {
            let scale = quotient(everywhere(simd, one::<R, P>()), everywhere(simd, self.pivots[row]));
            for vector in 0..n.div_ceil(lanes) {
                let at = row * stride + vector * lanes;
                store(plus_product(zero, load(simd, &matrix, at), scale), &mut matrix, at);
            }
            for (part, plane) in matrix.iter().enumerate() {
                for (&origin, &value) in self.origins.iter().zip(&plane[row * stride..]) {
                    target[origin][part] = value;
                }
            }
        }
    }
}

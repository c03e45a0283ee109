//! Copies in which each element moves to another place.

use crate::prelude::*;
use millpond_gpu_sim::{Compute, Operands};
use num_complex::Complex64;

pub(in crate::operators) const REARRANGING: &[Operator] = &[
    operator!("flip", BOTH, "A copy with these dimensions reversed.",
        (input: Tensor, dims: Ints) => input.flip(&dims)),
    operator!("roll", BOTH, "A copy shifted along these dimensions, wrapping round.",
        (input: Tensor, shifts: Ints, dims: Ints = Ints::new()) => input.roll(&shifts, &dims)),
];

/// Calls `visit` with the coordinates of each element, in row-major order.
fn for_each_place(shape: &[u64], mut visit: impl FnMut(&[u64])) {
    let mut place = Dims::from_elem(0, shape.len());
    for _ in 0..layout::numel(shape) {
        visit(&place);
        for (coordinate, &size) in place.iter_mut().zip(shape).rev() {
            *coordinate += 1;
            if *coordinate < size {
                break;
            }
            *coordinate = 0;
        }
    }
}

/// An element's place in row-major order.
fn flat_index(place: &[u64], shape: &[u64]) -> usize {
    place.iter().zip(shape).fold(0, |index, (coordinate, size)| index * size + coordinate) as usize
}

/// Fills `out` from `input`, which has the same rank and type. `trace` turns an element's
/// coordinates into those of its source, and says whether it has one: if not, it is zero.
pub(super) fn rearrange(
    name: &'static str,
    input: &Tensor,
    out: Tensor,
    trace: impl Fn(&mut [u64]) -> bool + 'static,
) -> Result {
    let shapes = [input.shape(), out.shape()];
    let copy = match out.dtype().category() {
        Category::Complex => copy_traced::<Complex64>,
        Category::Float => copy_traced::<f64>,
        _ => copy_traced::<i64>,
    };
    Launch::new(name, &[input], &[&out])
        .costing(out.numel().saturating_mul(8))
        .run(move |views| copy(views, &shapes, &trace))?;
    Ok(out)
}

fn copy_traced<T: Compute>(
    views: &Operands<'_>,
    [from, to]: &[Dims; 2],
    trace: &dyn Fn(&mut [u64]) -> bool,
) {
    let input = views.read::<T>(0);
    let mut out = Vec::with_capacity(layout::numel(to) as usize);
    let mut source = to.clone();
    for_each_place(to, |place| {
        source.copy_from_slice(place);
        out.push(if trace(&mut source) { input[flat_index(&source, from)] } else { T::zero() });
    });
    views.write(0, &out);
}

/// The derivative of a rearrangement that may repeat elements. `trace` turns the coordinates of
/// each term, or the first of them, into those of the element of `out` that it is added to.
pub(super) fn sum_by_source(
    name: &'static str,
    terms: &Tensor,
    out: Tensor,
    trace: impl Fn(&mut [u64]) + 'static,
) -> Result {
    let [from, to] = [terms.shape(), out.shape()];
    Launch::new(name, &[terms], &[&out]).costing(terms.numel().saturating_mul(8)).run(
        move |views| {
            let mut sums = vec![Complex64::ZERO; layout::numel(&to) as usize];
            let mut terms = views.read::<Complex64>(0).into_iter();
            let mut source = from.clone();
            for_each_place(&from, |place| {
                source.copy_from_slice(place);
                trace(&mut source);
                sums[flat_index(&source, &to)] += terms.next().unwrap_or_default();
            });
            views.write(0, &sums);
        },
    )?;
    Ok(out)
}

impl Tensor {
    pub fn flip(&self, dims: &[i64]) -> Result {
        let mut reversed = layout::dimensions(dims, self.rank())?;
        reversed.retain(|dim| *dim < self.rank());
        let shape = self.shape();
        let mirror = move |place: &mut [u64]| {
            reversed.iter().for_each(|&dim| place[dim] = shape[dim] - 1 - place[dim]);
            true
        };
        let dims = Ints::from(dims);
        Op::new("FlipBackward0", &[self])?.finish(
            || rearrange("flip", self, self.empty_like()?, mirror),
            move |back| back.grad().flip(&dims),
        )
    }

    /// With no dimensions, it rolls the elements in row-major order.
    pub fn roll(&self, shifts: &[i64], dims: &[i64]) -> Result {
        let back_shifts: Ints = shifts.iter().rev().map(|shift| shift.wrapping_neg()).collect();
        let back_dims: Ints = dims.iter().rev().copied().collect();
        Op::new("RollBackward0", &[self])?.finish(
            || match (shifts, dims) {
                ([], _) => fail!(Runtime, "`shifts` required"),
                (&[shift], []) => {
                    let flat = self.contiguous()?.view(&[self.numel() as i64])?;
                    Ok(flat.roll_along(shift, 0)?.view(&self.sizes())?.data())
                }
                _ if shifts.len() != dims.len() => fail!(
                    Runtime,
                    "shifts and dimensions must align. shifts: {}, dims:{}",
                    shifts.len(),
                    dims.len()
                ),
                _ => {
                    // Each step's result lives to the end.
                    let mut steps = vec![self.clone()];
                    for (&shift, &dim) in shifts.iter().zip(dims) {
                        steps.push(steps[steps.len() - 1].roll_along(shift, dim)?);
                    }
                    Ok(steps.swap_remove(shifts.len()))
                }
            },
            move |back| back.grad().roll(&back_shifts, &back_dims),
        )
    }

    fn roll_along(&self, shift: i64, dim: i64) -> Result {
        if self.numel() == 0 && !self.is_cuda() {
            return self.copy();
        }
        let size = self.size(dim)?;
        let start = size - shift.rem_euclid(size.max(1) as i64) as u64;
        let start = start % size.max(1);
        if !self.is_cuda() {
            let tail = self.narrow(dim, start as i64, (size - start) as i64)?;
            return Self::cat(&[tail, self.narrow(dim, 0, start as i64)?], dim);
        }
        let dim = self.dimension(dim)?;
        let packed = self.contiguous()?;
        rearrange("roll", &packed, self.options().empty(&self.shape())?, move |place| {
            place[dim] = (place[dim] + start) % size;
            true
        })
    }
}

//! Operators that put elements in order.

pub(super) mod counting;
pub(super) mod searching;
pub(super) mod selecting;
pub(super) mod sort;

use crate::autograd::Backward;
use crate::operators::reductions::Axes;
use crate::prelude::*;
use millpond_gpu_sim::{Compute, Operands};
use std::cmp::Ordering;
use std::ops::Range;

/// NaN comes after every number, and equals itself.
fn compare<T: PartialOrd>(first: &T, second: &T) -> Ordering {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    first.partial_cmp(second).unwrap_or_else(|| is_nan(first).cmp(&is_nan(second)))
}

/// Which elements of each run a kernel gives, by their rank. Equal ones keep their order.
#[derive(Clone)]
struct Ranking {
    descending: bool,
    ranks: Range<u64>,
    /// Whether a run that holds a NaN gives its first one instead, as a median does.
    prefers_nan: bool,
}

impl Ranking {
    fn first(count: u64, descending: bool) -> Self {
        Self { descending, ranks: 0..count, prefers_nan: false }
    }

    /// Writes the values and their indices. Both have the input's rank.
    fn launch(self, name: &'static str, input: &Tensor, dim: i64, out: [&Tensor; 2]) -> Result<()> {
        let axes = Axes::new(input, &[dim], true)?;
        let run = axes.run();
        let rank = if input.is_floating_point() { Self::rank::<f64> } else { Self::rank::<i64> };
        let comparisons = input.numel().saturating_mul(run.max(2).ilog2().into());
        Launch::new(
            name,
            &[&axes.runs_of(input)?],
            &[&axes.runs_of(out[0])?, &axes.runs_of(out[1])?],
        )
        .costing(comparisons.saturating_mul(4))
        .run(move |operands| rank(&self, operands, run as usize))
    }

    fn rank<T: Compute + PartialOrd>(&self, operands: &Operands<'_>, run: usize) {
        let mut values = Vec::new();
        let mut places = Vec::new();
        for given in operands.read::<T>(0).chunks(run) {
            let mut order: Vec<usize> = (0..run).collect();
            order.sort_by(|&first, &second| match self.descending {
                true => compare(&given[second], &given[first]),
                false => compare(&given[first], &given[second]),
            });
            let nan = given.iter().position(|value| value.partial_cmp(value).is_none());
            for rank in self.ranks.clone() {
                let place = nan.filter(|_| self.prefers_nan).unwrap_or(order[rank as usize]);
                values.push(given[place]);
                places.push(place as i64);
            }
        }
        operands.write(0, &values);
        operands.write(1, &places);
    }
}

/// Runs an operator that gives some elements along a dimension, and their indices.
fn choosing(
    node: &'static str,
    input: &Tensor,
    dim: i64,
    forward: impl FnOnce() -> Result<[Tensor; 2]>,
) -> Result<[Tensor; 2]> {
    let shape = input.shape();
    let mut op = Op::new(node, &[input])?;
    let places = op.save_output(1);
    op.finish(forward, move |back: &Backward<'_>| {
        let restore = |tensor: &Tensor| match tensor.rank() < shape.len() {
            true => tensor.unsqueeze(dim),
            false => Ok(tensor.clone()),
        };
        let places = restore(&back.tensor(places)?)?;
        back.grad().options().zeros(&shape)?.scatter_(dim, &places, &restore(back.grad())?)
    })
}

//! Sorting along a dimension.

use super::{Ranking, choosing};
use crate::Context;
use crate::layout::Layout;
use crate::operators::cub::{self, RadixSort};
use crate::prelude::*;
use crate::table::Fields;
use millpond_gpu_sim::Block;
use std::cmp::Reverse;
use std::rc::Rc;

static SORT: Fields = Fields("sort", &["values", "indices"]);

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("sort", BOTH, "The elements in order along a dimension, and their indices.",
    (input: Tensor, dim: i64 = -1, descending: bool = false; stable: Option<bool> = None) => {
        let node = if stable.is_some() { "SortBackward1" } else { "SortBackward0" };
        sort(node, &input, dim, descending).map(|pair| Output::named(&SORT, pair))
    }),
    operator!("argsort", BOTH, "The indices that `sort` gives.",
    (input: Tensor, dim: i64 = -1, descending: bool = false; stable: bool = false) => {
        // Every sort here is stable.
        _ = stable;
        input.sort(dim, descending).map(|[_, places]| places)
    }),
    operator!("msort", BOTH, "The elements in order along the first dimension.",
        (input: Tensor) => input.sort(0, false).map(|[values, _]| values)),
];

/// A block of threads sorts a run of up to this length where it lies.
pub(super) const LONGEST_IN_PLACE: u64 = 4096;

fn sort(node: &'static str, input: &Tensor, dim: i64, descending: bool) -> Result<[Tensor; 2]> {
    input.dimension(dim)?;
    if input.is_complex() {
        let device = if input.is_cuda() { "CUDA" } else { "CPU" };
        fail!(Type, "Sort does not support complex dtypes on {device}");
    }
    choosing(node, input, dim, || {
        let layout = input.layout().like(MemoryFormat::Preserve)?;
        let values = input.options().empty_in(layout.clone())?;
        let places = input.options().of(DType::I64).empty_in(layout)?;
        sort_into(input, dim, descending, [&values, &places])?;
        Ok([values, places])
    })
}

pub(super) fn sort_into(
    input: &Tensor,
    dim: i64,
    descending: bool,
    out: [&Tensor; 2],
) -> Result<()> {
    let own_dim = input.dimension(dim)?;
    let run = input.shape().get(own_dim).copied().unwrap_or(1);
    let ranking = Ranking::first(run, descending);
    if !input.is_cuda() || input.rank() == 0 || input.numel() == 0 {
        return ranking.launch("sort", input, dim, out);
    }
    if run <= LONGEST_IN_PLACE {
        input.context().workspace("places in a run", 8 * run)?;
        return ranking.launch("sort", input, dim, out);
    }
    if input.numel() > i32::MAX as u64 {
        let what = "Sorting long runs of more than 2³¹ elements in all";
        return Err(Error::not_modelled(what, "Split the tensor first."));
    }
    let input = with_runs_packed(input, own_dim)?;
    let layout = Layout { offset: 0, ..input.layout() };
    let landing = |out: &Tensor| match out.strides() == layout.strides {
        true => Ok(out.clone()),
        false => out.options().empty_in(layout.clone()),
    };
    let values = landing(out[0])?;
    let places = landing(out[1])?;
    let buffers = radix_buffers(input.context(), input.dtype(), input.numel() / run, run)?;
    ranking.launch("sort", &input, dim, [&values, &places])?;
    drop(buffers);
    out[0].copy_(&values)?;
    out[1].copy_(&places).map(drop)
}

/// The tensor itself, or a copy in which each run's elements are neighbours.
fn with_runs_packed(input: &Tensor, dim: usize) -> Result {
    let strides = input.strides();
    if input.is_dense() && strides[dim] == 1 {
        return Ok(input.clone());
    }
    let mut outermost_first: Vec<usize> = (0..input.rank()).collect();
    outermost_first.sort_by_key(|&own| (own == dim, Reverse(strides[own])));
    let layout = Layout::in_order(&input.shape(), outermost_first.into_iter().rev());
    input.options().empty_in(layout)?.copy_(input)
}

/// Takes the buffers with which CUB sorts long runs, and gives those that last to the end.
fn radix_buffers(context: &Context, key: DType, runs: u64, run: u64) -> Result<Vec<Rc<Block>>> {
    const FILLS_THE_DEVICE: u64 = 1_000_000;
    const MANY_RUNS: u64 = 128;
    let count = runs * run;
    if runs == 1 || run >= FILLS_THE_DEVICE {
        let mut kept = vec![context.workspace("places in a run", 8 * run)?];
        for _ in 0..runs {
            kept.truncate(1);
            kept.push(RadixSort::new(run, key, 8).take_scratch(context)?);
        }
        return Ok(kept);
    }
    let places = context.workspace("places in runs", 8 * count)?;
    if runs >= MANY_RUNS {
        let scratch = context.workspace("radix sort's scratch", cub::segmented_sort(count, key))?;
        return Ok(vec![places, scratch]);
    }
    // A few runs are sorted together by value, and then again by the number of their run.
    let sorted_places = context.workspace("sorted places", 8 * count)?;
    {
        let _keys = context.workspace("sorted keys", key.size() * count)?;
        RadixSort::new(count, key, 8).take_scratch(context)?;
    }
    RadixSort::new(count, DType::I64, 0).up_to(runs - 1).take_scratch(context)?;
    Ok(vec![places, sorted_places])
}

impl Tensor {
    /// The values and their indices.
    pub fn sort(&self, dim: i64, descending: bool) -> Result<[Self; 2]> {
        sort("SortBackward0", self, dim, descending)
    }
}

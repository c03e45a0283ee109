//! The elements of certain ranks: the first few, one, or the middle one.

use super::sort::{LONGEST_IN_PLACE, sort_into};
use super::{Ranking, choosing};
use crate::operators::cub;
use crate::operators::reductions::extremes::share_among_equals;
use crate::operators::reductions::{Axes, check_real};
use crate::prelude::*;
use crate::table::Fields;
use millpond_gpu_sim::Block;
use std::rc::Rc;

static TOPK: Fields = Fields("topk", &["values", "indices"]);
static KTHVALUE: Fields = Fields("kthvalue", &["values", "indices"]);
static MEDIAN: Fields = Fields("median", &["values", "indices"]);

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("topk", BOTH, "The `k` largest elements along a dimension, and their indices.",
        (input: Tensor, k: i64, dim: i64 = -1, largest: bool = true, sorted: bool = true) =>
        topk(&input, k, dim, largest, sorted).map(|pair| Output::named(&TOPK, pair))),
    operator!("kthvalue", BOTH, "The `k`th smallest element along a dimension, and its index.",
        (input: Tensor, k: i64, dim: i64 = -1, keepdim: bool = false) =>
        kthvalue(&input, k, dim, keepdim).map(|pair| Output::named(&KTHVALUE, pair))),
    operator!("median", BOTH,
        "The middle element, or the lower of two: of all, or along a dimension with its index.",
        (input: Tensor) => median(&input)),
    operator!("median", BOTH, "", (input: Tensor, dim: i64, keepdim: bool = false) =>
        median_along(&input, dim, keepdim).map(|pair| Output::named(&MEDIAN, pair))),
];

fn run_length(input: &Tensor, dim: i64) -> Result<u64> {
    Ok(input.shape().get(input.dimension(dim)?).copied().unwrap_or(1))
}

fn values_and_places(input: &Tensor, shape: &[u64]) -> Result<[Tensor; 2]> {
    Ok([input.options().empty(shape)?, input.options().of(DType::I64).empty(shape)?])
}

fn topk(input: &Tensor, k: i64, dim: i64, largest: bool, sorted: bool) -> Result<[Tensor; 2]> {
    let run = run_length(input, dim)?;
    let Some(count) = u64::try_from(k).ok().filter(|&count| count <= run) else {
        fail!(Runtime, "selected index k out of range");
    };
    check_orderable("topk", input)?;
    let mut shape = input.shape();
    shape.get_mut(input.dimension(dim)?).into_iter().for_each(|size| *size = count);
    choosing("TopkBackward0", input, dim, || {
        let [values, places] = values_and_places(input, &shape)?;
        topk_into(input, dim, [largest, sorted], [&values, &places])?;
        Ok([values, places])
    })
}

/// Takes as many as the results have room for.
pub(crate) fn topk_into(
    input: &Tensor,
    dim: i64,
    [largest, sorted]: [bool; 2],
    [values, places]: [&Tensor; 2],
) -> Result<()> {
    let count = run_length(values, dim)?;
    let ranking = Ranking::first(count, largest);
    if !input.is_cuda() || count == 0 {
        return ranking.launch("topk", input, dim, [values, places]);
    }
    {
        let input = input.contiguous()?;
        let _buffers = selection_buffers(&input, run_length(&input, dim)?)?;
        ranking.launch("topk", &input, dim, [values, places])?;
    }
    if sorted && count > LONGEST_IN_PLACE {
        let order = places.empty_like()?;
        let in_order = values.empty_like()?;
        sort_into(values, dim, largest, [&in_order, &order])?;
        places.copy_(&places.gather(dim, &order)?)?;
        values.copy_(&in_order)?;
    }
    Ok(())
}

fn check_orderable(name: &str, input: &Tensor) -> Result<()> {
    check_real(name, input)?;
    if input.dtype() == DType::Bool && input.numel() > 0 {
        let device = if input.is_cuda() { "cuda" } else { "cpu" };
        return types::not_implemented(&format!("{name}_{device}"), DType::Bool);
    }
    Ok(())
}

/// One block of threads searches each run, and needs no memory. Longer runs are shared among
/// blocks, which count digits in these buffers. The more runs there are, the sooner that pays.
fn selection_buffers(input: &Tensor, run: u64) -> Result<Vec<Rc<Block>>> {
    const THREADS: u64 = 256;
    const DIGITS: u64 = 256;
    const RESIDENT_THREADS: u64 = 108 * 6 * THREADS;
    let runs = input.numel() / run;
    let shortest_shared = match runs {
        0 => u64::MAX,
        1..=20 => 20_000,
        21..=40 => 10_000,
        41..=80 => 8000,
        81..200 => 5000,
        200..800 => 3000,
        800..=4000 => 800,
        _ => 400,
    };
    if run < shortest_shared {
        return Ok(Vec::new());
    }
    let context = input.context();
    let per_thread = input.numel().div_ceil(RESIDENT_THREADS).clamp(4, 64);
    let blocks = runs * run.div_ceil(per_thread * THREADS);
    let size = input.dtype().size();
    let buffers = [
        ("each run's threshold", runs * size),
        ("ranks left to find", 2 * runs * 4),
        ("digits found so far", 2 * runs * size.max(4)),
        ("blocks' digit counts", blocks * DIGITS * 2),
        ("runs' digit counts", runs * DIGITS * 4),
        ("counts above the threshold", blocks * 4),
        ("counts at the threshold", blocks * 4),
    ];
    let buffers = buffers.map(|(name, bytes)| context.workspace(name, bytes));
    let buffers = buffers.into_iter().collect::<Result<_>>()?;
    for _ in ["above the threshold", "at the threshold"] {
        context.workspace("tile states", cub::scan_by_key(blocks, DType::I32))?;
    }
    Ok(buffers)
}

/// One element of each run, and its index.
fn one_of_each(
    name: &'static str,
    input: &Tensor,
    axes: &Axes,
    ranking: Ranking,
    dim: i64,
) -> Result<[Tensor; 2]> {
    let out = values_and_places(input, &axes.result_shape())?;
    let with_dim = layout::signed(&axes.keeping_dims().result_shape());
    ranking.launch(name, input, dim, [&out[0].view(&with_dim)?, &out[1].view(&with_dim)?])?;
    Ok(out)
}

fn check_has_run(name: &str, input: &Tensor, dim: i64) -> Result<u64> {
    match run_length(input, dim)? {
        0 => {
            let dim = input.dimension(dim)?;
            fail!(Index, "{name}(): Expected reduction dim {dim} to have non-zero size.")
        }
        run => Ok(run),
    }
}

fn kthvalue(input: &Tensor, k: i64, dim: i64, keepdim: bool) -> Result<[Tensor; 2]> {
    let run = check_has_run("kthvalue", input, dim)?;
    let packed = input.detach().contiguous()?;
    let Some(rank) = u64::try_from(k).ok().filter(|rank| (1..=run).contains(rank)) else {
        let dim = input.dimension(dim)?;
        fail!(Runtime, "kthvalue(): selected number k out of range for dimension {dim}");
    };
    check_orderable("kthvalue", input)?;
    let axes = Axes::new(input, &[dim], keepdim)?;
    let ranking = Ranking { descending: false, ranks: rank - 1..rank, prefers_nan: false };
    choosing("KthvalueBackward0", input, dim, || {
        one_of_each("kthvalue", &packed, &axes, ranking, dim)
    })
}

fn median_along(input: &Tensor, dim: i64, keepdim: bool) -> Result<[Tensor; 2]> {
    let middle = (check_has_run("median", input, dim)? - 1) / 2;
    check_orderable("median", input)?;
    let axes = Axes::new(input, &[dim], keepdim)?;
    let ranking = Ranking { descending: false, ranks: middle..middle + 1, prefers_nan: true };
    choosing("MedianBackward1", input, dim, || {
        one_of_each("median", &input.contiguous()?, &axes, ranking, dim)
    })
}

fn median(input: &Tensor) -> Result {
    check_orderable("median", input)?;
    let mut op = Op::new("MedianBackward0", &[input])?;
    let saved = op.save(input)?;
    let result = op.save_output(0);
    let forward = || {
        let Some(last) = input.numel().checked_sub(1) else {
            return input.options().of(DType::F32).full(&[], f64::NAN)?.to_dtype(input.dtype());
        };
        let [sorted, _] = input.flatten(0, -1)?.sort(0, false)?;
        let largest = sorted.select(0, last as i64)?;
        largest.isnan()?.choose(&largest, sorted.select(0, last as i64 / 2)?)
    };
    op.finish(forward, move |back| {
        share_among_equals(back.grad(), &back.tensor(saved)?, &back.tensor(result)?)
    })
}

impl Tensor {
    /// The largest values in order, and their indices.
    pub fn topk(&self, count: i64, dim: i64) -> Result<[Self; 2]> {
        topk(self, count, dim, true, true)
    }
}

//! Which values occur, and how often. The size of each result depends on the values, so these
//! operators wait for the device.

use super::compare;
use crate::layout::Layout;
use crate::operators::cub::{self, RadixSort};
use crate::operators::reductions::extremes::aminmax;
use crate::operators::reductions::{check_real, check_same_device};
use crate::prelude::*;
use millpond_gpu_sim::{Block, Compute, Operands};
use std::rc::Rc;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("bincount", BOTH,
        "How often each whole number occurs, or the sum of its weights. It waits for the largest.",
        (input: Tensor, weights: Option<Tensor> = None, minlength: i64 = 0) =>
        async bincount(&input, weights.as_ref(), minlength).await),
    operator!("unique", BOTH, "The distinct elements in order. It waits to count them.",
    (input: Tensor, sorted: bool = true, return_inverse: bool = false, return_counts: bool = false,
     dim: Option<i64> = None) => async {
        _ = sorted;
        Unique { sorts: true, return_inverse, return_counts }.of(&input, dim).await
    }),
    operator!("unique_consecutive", BOTH, "The first of each run of equal elements.",
        (input: Tensor, return_inverse: bool = false, return_counts: bool = false,
         dim: Option<i64> = None) =>
        async Unique { sorts: false, return_inverse, return_counts }.of(&input, dim).await),
];

async fn bincount(input: &Tensor, weights: Option<&Tensor>, least: i64) -> Result {
    check_same_device("_bincount", input, &[("weights", weights)])?;
    if input.dtype().category() != Category::Integer {
        let kernel = if input.is_cuda() { "bincount_cuda" } else { "bincount_cpu" };
        return types::not_implemented(kernel, input.dtype());
    }
    let Ok(least) = u64::try_from(least) else { fail!(Runtime, "minlength should be >= 0") };
    let dtype = match weights.map(Tensor::dtype) {
        None => DType::I64,
        Some(DType::F32) => DType::F32,
        Some(_) => DType::F64,
    };
    let weights = weights.map(|weights| weights.to_dtype(dtype)).transpose()?;
    if input.shape()[..] == [0] {
        return input.options().of(DType::I64).zeros(&[least]);
    }
    let complaint = "bincount only supports 1-d non-negative integral inputs.";
    if input.rank() != 1 {
        fail!(Runtime, "{complaint}");
    }
    if weights.as_ref().is_some_and(|weights| weights.shape() != input.shape()) {
        fail!(Runtime, "weights should be 1-d and have the same length as input");
    }
    let [smallest, largest] = aminmax(input, None, false)?;
    if smallest.item().await?.is_some_and(|smallest| smallest.to_i64() < 0) {
        fail!(Runtime, "{complaint}");
    }
    let known = largest.item().await?.map(|largest| largest.to_i64() as u64);
    if known.is_none() {
        input.context().simulation().assume();
    }
    let bins = least.max(known.unwrap_or(0).saturating_add(1));
    let totals = input.options().of(dtype).empty(&[bins])?;
    let is_weighted = weights.is_some();
    let reads: Vec<&Tensor> = [input].into_iter().chain(&weights).collect();
    let _unknown = input.context().enter(|thread| thread.has_unknown_input |= known.is_none());
    Launch::new("bincount", &reads, &[&totals]).run(move |operands| {
        let classes = operands.read::<i64>(0);
        let weights = if is_weighted { operands.read(1) } else { vec![1.0; classes.len()] };
        let mut totals = vec![0.0; bins as usize];
        // An input that raced with a writer may no longer agree with its largest element.
        for (class, weight) in classes.into_iter().zip(weights) {
            let bin = usize::try_from(class).ok().and_then(|class| totals.get_mut(class));
            bin.into_iter().for_each(|total| *total += weight);
        }
        operands.write(0, &totals);
    })?;
    Ok(totals)
}

#[derive(Clone, Copy)]
struct Unique {
    /// Without sorting, only neighbours count as repeats.
    sorts: bool,
    return_inverse: bool,
    return_counts: bool,
}

impl Unique {
    async fn of(self, input: &Tensor, dim: Option<i64>) -> Result<Output> {
        check_real("unique", input)?;
        if dim.is_some() {
            return Err(Error::not_modelled("`unique` along a dimension", "Leave `dim` out."));
        }
        if input.dtype() == DType::Bool && input.is_cuda() {
            return Err(Error::not_modelled("`unique` of truth values", "Use `any` and `all`."));
        }
        let input = input.contiguous()?;
        let count = input.numel();
        let places = input.options().of(DType::I64);
        let is_staged = input.is_cuda() && count > 0;
        let _sorted = if is_staged && self.sorts { self.sort(&input)? } else { Vec::new() };
        let inverse = self.return_inverse.then(|| places.empty(&input.shape())).transpose()?;
        let context = input.context();
        if is_staged && self.return_inverse {
            let flag_bytes = if self.sorts { 8 } else { 4 };
            let _flags = context.workspace("starts of runs", flag_bytes * count)?;
            context.workspace("tile states", cub::running_count(count))?;
        }
        let values = input.options().empty(&[count])?;
        let counter = places.empty(if count > 0 { &[] } else { &[0] })?;
        let counts = self.return_counts.then(|| places.empty(&[count])).transpose()?;
        if is_staged {
            let scratch = match self.return_counts {
                true => cub::run_lengths(count),
                false => cub::unique(count, input.dtype()),
            };
            context.workspace("tile states", scratch)?;
        }
        let writes: Vec<&Tensor> =
            [&values, &counter].into_iter().chain(&inverse).chain(&counts).collect();
        let find = if input.is_floating_point() { Self::find::<f64> } else { Self::find::<i64> };
        Launch::new("unique", &[&input], &writes)
            .costing(count.saturating_mul(4 * u64::from(count.max(2).ilog2())))
            .run(move |operands| find(self, operands))?;
        let found = if count > 0 { counter.item().await? } else { Some(Number::Int(0)) };
        if found.is_none() {
            context.simulation().assume();
        }
        // The results keep the blocks that had room for every element.
        let length = found.map_or(count, |found| (found.to_i64() as u64).min(count));
        for result in [&values].into_iter().chain(&counts) {
            result.set_layout(Layout::row_major(&[length]))?;
        }
        Ok(match (inverse, counts) {
            (None, None) => Output::Tensor(values),
            (inverse, counts) => {
                Output::Tuple([values].into_iter().chain(inverse).chain(counts).collect())
            }
        })
    }

    /// Takes the buffers with which the device sorts, and gives those that it keeps.
    fn sort(self, input: &Tensor) -> Result<Vec<Rc<Block>>> {
        let context = input.context();
        let count = input.numel();
        let place_bytes = if self.return_inverse { 8 } else { 0 };
        let sorted = context.workspace("sorted values", count * input.dtype().size())?;
        let _places = context.workspace("values' places", count * place_bytes)?;
        let origins = context.workspace("values' first places", count * place_bytes)?;
        RadixSort::new(count, input.dtype(), place_bytes).take_scratch(context)?;
        Ok(vec![sorted, origins])
    }

    fn find<T: Compute + PartialOrd>(self, operands: &Operands<'_>) {
        let given = operands.read::<T>(0);
        let mut order: Vec<usize> = (0..given.len()).collect();
        if self.sorts {
            order.sort_by(|&first, &second| compare(&given[first], &given[second]));
        }
        let mut values = vec![T::zero(); given.len()];
        let mut inverse = vec![0; given.len()];
        let mut counts = vec![0; given.len()];
        let mut found = 0;
        for run in order.chunk_by(|&first, &second| given[first] == given[second]) {
            values[found] = given[run[0]];
            counts[found] = run.len() as i64;
            run.iter().for_each(|&place| inverse[place] = found as i64);
            found += 1;
        }
        operands.write(0, &values);
        operands.write(1, &[found as i64]);
        let wanted = [(self.return_inverse, inverse), (self.return_counts, counts)];
        for ((_, result), write) in wanted.iter().filter(|(is_wanted, _)| *is_wanted).zip(2..) {
            operands.write(write, result);
        }
    }
}

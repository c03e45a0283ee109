//! Sums, means, and the logarithm of a sum of exponentials.

use super::checks::check_followable;
use super::{Axes, Partial, Reducer, check_real};
use crate::prelude::*;
use crate::table::Place;
use millpond_gpu_sim::Reduction;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("sum", BOTH, "", (input: Tensor; dtype: Option<DType> = None) =>
        sum(&input, None, dtype, &Destination::New))
    .autocast_on_cuda(Cast::FloatResult),
    operator!("sum", BOTH, "Sums over all dimensions, or over those named.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None, out: Destination) => {
        let axes = Axes::new(&input, &dim.unwrap_or_default(), keepdim)?;
        sum(&input, Some(axes), dtype, &out)
    })
    .autocast_on_cuda(Cast::FloatResult),
    operator!("mean", BOTH, "", (input: Tensor; dtype: Option<DType> = None) =>
        mean(&input, None, dtype, &Destination::New)),
    operator!("mean", BOTH, "The mean over all dimensions, or over those named.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None, out: Destination) => {
        let axes = Axes::new(&input, &dim.unwrap_or_default(), keepdim)?;
        mean(&input, Some(axes), dtype, &out)
    }),
    operator!("nansum", BOTH, "As `sum`, counting NaN as zero.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None) => {
        nansum(&input, Axes::new(&input, &dim.unwrap_or_default(), keepdim)?, dtype)
    }),
    operator!("nanmean", BOTH, "As `mean`, leaving NaN out.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None) => {
        nanmean(&input, Axes::new(&input, &dim.unwrap_or_default(), keepdim)?, dtype)
    }),
    operator!("logsumexp", &[Place::Torch, Place::Method, Place::Special],
        "The logarithm of the sum of exponentials, without overflow.",
        (input: Tensor, dim: Ints, keepdim: bool = false) => logsumexp(&input, &dim, keepdim))
    .autocast_on_cuda(Cast::Float),
    operator!("sum_to_size", METHOD, "Undoes the broadcasting of a tensor of this size.",
    (input: Tensor, size: Ints) => {
        match layout::shape_of(&size) {
            Ok(shape) if layout::can_expand(&shape, &input.shape()) => input.sum_to_size(&shape),
            _ => fail!(
                Runtime,
                "size {{{size:?}}} is not expandable to size {{{:?}}}.",
                input.shape()
            ),
        }
    }),
];

/// Unless a type is named, whole numbers are summed and multiplied in 64 bits.
pub(super) fn total_type(input: &Tensor, dtype: Option<DType>, to: &Destination) -> DType {
    let own = if types::is_differentiable(input.dtype()) { input.dtype() } else { DType::I64 };
    dtype.or(to.tensor().map(Tensor::dtype)).unwrap_or(own)
}

/// The input as the kernel needs it. A GPU widens halves as it reads them; all else is copied.
pub(super) fn converted(input: &Tensor, dtype: DType) -> Result {
    let is_half = matches!(input.dtype(), DType::F16 | DType::BF16);
    match input.is_cuda() && is_half && dtype == DType::F32 {
        true => Ok(input.clone()),
        false => input.to_dtype(dtype),
    }
}

/// One number, which is a `float32` for halves.
pub(super) fn running_total(dtype: DType) -> Partial {
    let is_float = dtype.category() == Category::Float;
    Partial::number(if is_float { types::accumulator(dtype) } else { dtype }, dtype)
}

/// Sums or averages into a result that exists already.
pub(crate) fn add_up(op: Reduction, input: &Tensor, axes: &Axes, result: Tensor) -> Result {
    let input = converted(input, result.dtype())?;
    let elements_per_load = if input.dtype().size() == 2 { 8 } else { 4 };
    let partial = Partial { elements_per_load, ..running_total(result.dtype()) };
    let name = if op == Reduction::Mean { "mean" } else { "sum" };
    let op = if result.dtype() == DType::Bool { Reduction::Any } else { op };
    Reducer { name, input: &input, axes, partial }.reduce(&[(op, &result)])?;
    Ok(result)
}

/// Without `axes`, it is the form that takes no dimensions.
fn sum(input: &Tensor, axes: Option<Axes>, dtype: Option<DType>, to: &Destination) -> Result {
    let node = if axes.is_some() { "SumBackward1" } else { "SumBackward0" };
    let axes = axes.unwrap_or_else(|| Axes::all(input));
    let dtype = total_type(input, dtype, to);
    let way_back = axes.clone();
    let result = Op::new(node, &[input])?.to(to)?.finish(
        || add_up(Reduction::Sum, input, &axes, axes.result(input, dtype, to)?),
        move |back| way_back.spread(back.grad()),
    )?;
    check_followable(input, result)
}

fn mean(input: &Tensor, axes: Option<Axes>, dtype: Option<DType>, to: &Destination) -> Result {
    let checked = dtype.unwrap_or(input.dtype());
    if !types::is_differentiable(checked) {
        fail!(
            NotImplemented,
            "mean(): could not infer output dtype. {} dtype must be either a floating point or \
             complex dtype. Got: {}",
            if dtype.is_some() { "Optional" } else { "Input" },
            types::scalar_name(checked)
        );
    }
    let node = if axes.is_some() { "MeanBackward1" } else { "MeanBackward0" };
    let axes = axes.unwrap_or_else(|| Axes::all(input));
    let dtype = total_type(input, dtype, to);
    let way_back = axes.clone();
    Op::new(node, &[input])?.to(to)?.finish(
        || add_up(Reduction::Mean, input, &axes, axes.result(input, dtype, to)?),
        move |back| way_back.spread(&back.grad().div(way_back.run().max(1) as i64)?),
    )
}

fn nansum(input: &Tensor, axes: Axes, dtype: Option<DType>) -> Result {
    check_real("nansum", input)?;
    let own = input.dtype();
    let dtype = total_type(input, dtype, &Destination::New);
    let way_back = axes.clone();
    let mut op = Op::new("NansumBackward0", &[input])?;
    let saved = op.save(input)?;
    let forward = || {
        let result = axes.result(input, dtype, &Destination::New)?;
        if !input.is_floating_point() {
            return add_up(Reduction::Sum, input, &axes, result);
        }
        let input = converted(input, dtype)?;
        let partial = running_total(dtype);
        Reducer { name: "nansum", input: &input, axes: &axes, partial }.compute(
            [&result],
            1,
            |run: &[f64]| [run.iter().filter(|x| !x.is_nan()).fold(0.0, |sum, x| sum + x)],
        )?;
        Ok(result)
    };
    op.finish(forward, move |back| {
        let grad = way_back.spread(&back.grad().to_dtype(own)?)?;
        let is_nan = back.tensor(saved)?.isnan()?;
        grad.mul(is_nan.logical_not()?)
    })
}

fn nanmean(input: &Tensor, axes: Axes, dtype: Option<DType>) -> Result {
    if !types::is_differentiable(input.dtype()) {
        fail!(
            NotImplemented,
            "nanmean(): expected input to have floating point or complex dtype but got {}",
            types::scalar_name(input.dtype())
        );
    }
    if let Some(dtype) = dtype.filter(|&dtype| !types::is_differentiable(dtype)) {
        fail!(
            Runtime,
            "nanmean(): could not infer output dtype. Optional dtype must be either a floating \
             point or complex dtype. Got: {}",
            types::scalar_name(dtype)
        );
    }
    let plain = input.detach();
    let count = plain.eq(&plain)?.sum_along(&axes)?;
    nansum(input, axes, dtype)?.div(&count)
}

fn logsumexp(input: &Tensor, dims: &[i64], keepdim: bool) -> Result {
    check_real("logsumexp", input)?;
    let axes = Axes::new(input, dims, keepdim)?;
    let way_back = axes.clone();
    let mut op = Op::new("LogsumexpBackward0", &[input])?;
    let saved = op.save(input)?;
    let result = op.save_output(0);
    let forward = || {
        let default = input.context().default_dtype();
        let input = if input.is_floating_point() { input } else { &input.to_dtype(default)? };
        if input.numel() == 0 {
            return input.exp()?.sum_along(&axes)?.log_();
        }
        // The largest is taken out first, unless it is infinite.
        let largest = input.amax(dims, true)?;
        largest.masked_fill_(&largest.abs()?.eq(f64::INFINITY)?, 0.0)?;
        let total = input.sub(&largest)?.exp_()?.sum_along(&axes)?;
        total.log_()?.add_(largest.view(&total.sizes())?)
    };
    op.finish(forward, move |back| {
        let shifted = back.tensor(saved)?.sub(way_back.restore(&back.tensor(result)?)?)?;
        way_back.restore(back.grad())?.mul(shifted.exp()?)
    })
}

impl Tensor {
    pub fn sum(&self) -> Result {
        sum(self, None, table::autocast_result("sum", self), &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn sum_over(&self, dims: &[i64], keepdim: bool) -> Result {
        self.sum_along(&Axes::new(self, dims, keepdim)?)
    }

    pub(crate) fn sum_along(&self, axes: &Axes) -> Result {
        sum(self, Some(axes.clone()), table::autocast_result("sum", self), &Destination::New)
    }

    pub fn mean(&self) -> Result {
        mean(self, None, None, &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn mean_over(&self, dims: &[i64], keepdim: bool) -> Result {
        mean(self, Some(Axes::new(self, dims, keepdim)?), None, &Destination::New)
    }

    /// Undoes the broadcasting of a tensor of this shape.
    pub fn sum_to_size(&self, shape: &[u64]) -> Result {
        if shape.is_empty() {
            return self.sum();
        }
        let own = self.shape();
        let added = own.len() - shape.len();
        let is_summed = |&dim: &usize| dim < added || (shape[dim - added] == 1 && own[dim] != 1);
        let dims: Ints = (0..own.len()).filter(is_summed).map(|dim| dim as i64).collect();
        let summed = if dims.is_empty() { self.clone() } else { self.sum_over(&dims, true)? };
        if added > 0 { summed.view(&layout::signed(shape)) } else { Ok(summed) }
    }
}

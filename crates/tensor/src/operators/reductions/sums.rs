//! Sums and means.

use super::{Axes, Partial, Reducer};
use crate::prelude::*;
use millpond_gpu_sim::Reduction;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("sum", BOTH, "", (input: Tensor; dtype: Option<DType> = None) =>
        sum(&input, None, dtype, &Destination::New)),
    operator!("sum", BOTH, "Sums over all dimensions, or over those named.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None, out: Destination) => {
        let axes = Axes::new(&input, &dim.unwrap_or_default(), keepdim)?;
        sum(&input, Some(axes), dtype, &out)
    }),
    operator!("mean", BOTH, "", (input: Tensor; dtype: Option<DType> = None) =>
        mean(&input, None, dtype, &Destination::New)),
    operator!("mean", BOTH, "The mean over all dimensions, or over those named.",
    (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false;
     dtype: Option<DType> = None, out: Destination) => {
        let axes = Axes::new(&input, &dim.unwrap_or_default(), keepdim)?;
        mean(&input, Some(axes), dtype, &out)
    }),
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
    let is_whole = axes.is_none();
    let axes = axes.unwrap_or_else(|| Axes::all(input));
    let dtype = total_type(input, dtype, to);
    let way_back = axes.clone();
    Op::new(node, &[input])?.to(to)?.finish(
        || add_up(Reduction::Sum, input, &axes, axes.result(input, dtype, to)?),
        move |back| match is_whole {
            true => back.grad().expand(&layout::signed(way_back.input_shape())),
            false => way_back.spread(back.grad()),
        },
    )
}

fn mean(input: &Tensor, axes: Option<Axes>, dtype: Option<DType>, to: &Destination) -> Result {
    let checked = dtype.unwrap_or(input.dtype());
    if !types::is_differentiable(checked) {
        fail!(
            Runtime,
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
        move |back| way_back.spread(&back.grad().mul(1.0 / way_back.run().max(1) as f64)?),
    )
}

impl Tensor {
    pub fn sum(&self) -> Result {
        sum(self, None, None, &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn sum_over(&self, dims: &[i64], keepdim: bool) -> Result {
        self.sum_along(&Axes::new(self, dims, keepdim)?)
    }

    pub(crate) fn sum_along(&self, axes: &Axes) -> Result {
        sum(self, Some(axes.clone()), None, &Destination::New)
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

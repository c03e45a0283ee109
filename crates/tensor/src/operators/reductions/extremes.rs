//! The largest and the smallest elements, and their places.

use super::{Axes, Partial, Reducer, kernel_for};
use crate::prelude::*;
use crate::table::Fields;
use millpond_gpu_sim::Reduction;

static MAX: Fields = Fields("max", &["values", "indices"]);
static MIN: Fields = Fields("min", &["values", "indices"]);
static AMINMAX: Fields = Fields("aminmax", &["min", "max"]);

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("max", BOTH, "The largest element.", (input: Tensor) => input.max()),
    operator!("max", BOTH, "The larger of each pair.",
        (input: Tensor, other: Tensor) => input.maximum(&other)),
    operator!("max", BOTH, "The largest values along a dimension, and their indices.",
        (input: Tensor, dim: Option<i64> = None, keepdim: bool = false) =>
        Extreme::Largest.of(&input, dim, keepdim, &MAX)),
    operator!("min", BOTH, "The smallest element.", (input: Tensor) => input.min()),
    operator!("min", BOTH, "The smaller of each pair.",
        (input: Tensor, other: Tensor) => input.minimum(&other)),
    operator!("min", BOTH, "The smallest values along a dimension, and their indices.",
        (input: Tensor, dim: Option<i64> = None, keepdim: bool = false) =>
        Extreme::Smallest.of(&input, dim, keepdim, &MIN)),
    operator!("amax", BOTH, "The largest values over all dimensions, or over those named.",
        (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false; out: Destination) =>
        Extreme::Largest.values(&input, &dim.unwrap_or_default(), keepdim, &out)),
    operator!("amin", BOTH, "The smallest values over all dimensions, or over those named.",
        (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false; out: Destination) =>
        Extreme::Smallest.values(&input, &dim.unwrap_or_default(), keepdim, &out)),
    operator!("aminmax", BOTH, "The smallest and the largest values.",
        (input: Tensor; dim: Option<i64> = None, keepdim: bool = false) =>
        aminmax(&input, dim, keepdim).map(|pair| Output::named(&AMINMAX, pair))),
    operator!("argmax", BOTH, "The index of the first largest element.",
        (input: Tensor, dim: Option<i64> = None, keepdim: bool = false; out: Destination) =>
        Extreme::Largest.place(&input, dim, keepdim, &out)),
    operator!("argmin", BOTH, "The index of the first smallest element.",
        (input: Tensor, dim: Option<i64> = None, keepdim: bool = false; out: Destination) =>
        Extreme::Smallest.place(&input, dim, keepdim, &out)),
];

/// An element and a 64-bit index, with the padding between them.
const VALUE_AND_PLACE: u64 = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extreme {
    Largest,
    Smallest,
}

impl Extreme {
    pub fn pick<T>(self, largest: T, smallest: T) -> T {
        if self == Self::Largest { largest } else { smallest }
    }

    fn value_op(self) -> Reduction {
        self.pick(Reduction::Max, Reduction::Min)
    }

    fn place_op(self) -> Reduction {
        self.pick(Reduction::ArgMax, Reduction::ArgMin)
    }

    fn of(
        self,
        input: &Tensor,
        dim: Option<i64>,
        keepdim: bool,
        fields: &'static Fields,
    ) -> Result<Output> {
        match dim {
            Some(dim) => Ok(Output::named(fields, self.along(input, dim, keepdim)?)),
            None => self.overall(input).map(Output::from),
        }
    }

    fn find_values(
        self,
        name: &'static str,
        input: &Tensor,
        axes: &Axes,
        result: Tensor,
    ) -> Result {
        let partial = Partial::number(input.dtype(), input.dtype());
        Reducer { name, input, axes, partial }.reduce(&[(self.value_op(), &result)])?;
        Ok(result)
    }

    fn overall(self, input: &Tensor) -> Result {
        let name = self.pick("max", "min");
        check_has_elements(name, input, &[])?;
        if input.is_complex() {
            let kernel = format!("{name}_all{}", kernel_for(input, ["", "_cuda"]));
            return types::not_implemented(&kernel, input.dtype());
        }
        let mut op = Op::new(self.pick("MaxBackward1", "MinBackward1"), &[input])?;
        let saved = op.save(input)?;
        let result = op.save_output(0);
        let forward = || {
            let result = input.options().empty(&[])?;
            self.find_values(name, &input.contiguous()?, &Axes::all(input), result)
        };
        op.finish(forward, move |back| {
            share_among_equals(back.grad(), &back.tensor(saved)?, &back.tensor(result)?)
        })
    }

    fn values(self, input: &Tensor, dims: &[i64], keepdim: bool, to: &Destination) -> Result {
        let name = self.pick("amax", "amin");
        let axes = Axes::new(input, dims, keepdim)?;
        check_has_elements(name, input, dims)?;
        if input.is_complex() {
            let device = kernel_for(input, ["cpu", "cuda"]);
            let kernel = format!("{}_values_{device}", self.pick("max", "min"));
            return types::not_implemented(&kernel, input.dtype());
        }
        let way_back = axes.clone();
        let mut op = Op::new(self.pick("AmaxBackward0", "AminBackward0"), &[input])?.to(to)?;
        let saved = op.save(input)?;
        let result = op.save_output(0);
        op.finish(
            || self.find_values(name, input, &axes, axes.result(input, input.dtype(), to)?),
            move |back| {
                let is_extreme = way_back.restore(&back.tensor(result)?)?.eq(back.tensor(saved)?)?;
                share_among(&way_back, back.grad(), &is_extreme)
            },
        )
    }

    fn along(self, input: &Tensor, dim: i64, keepdim: bool) -> Result<[Tensor; 2]> {
        let name = self.pick("max", "min");
        let axes = Axes::new(input, &[dim], keepdim)?;
        check_has_elements(name, input, &[dim])?;
        if input.is_complex() {
            fail!(Type, "{name}(): does not support complex input");
        }
        let way_back = axes.clone();
        let mut op = Op::new(self.pick("MaxBackward0", "MinBackward0"), &[input])?;
        let places = op.save_output(1);
        let forward = || {
            let values = axes.result(input, input.dtype(), &Destination::New)?;
            let places = axes.result(input, DType::I64, &Destination::New)?;
            Reducer { name, input, axes: &axes, partial: Partial::record(VALUE_AND_PLACE) }
                .reduce(&[(self.value_op(), &values), (self.place_op(), &places)])?;
            Ok([values, places])
        };
        op.finish(forward, move |back| {
            let places = way_back.restore(&back.tensor(places)?)?;
            let zeros = back.grad().options().zeros(way_back.input_shape())?;
            zeros.scatter_(dim, &places, &way_back.restore(back.grad())?)
        })
    }

    fn place(self, input: &Tensor, dim: Option<i64>, keepdim: bool, to: &Destination) -> Result {
        let name = self.pick("argmax", "argmin");
        match input.dtype().category() {
            Category::Bool => fail!(NotImplemented, "{name}(): does not support bool input"),
            Category::Complex => fail!(Type, "{name}(): does not support complex input"),
            _ => {}
        }
        let axes = Axes::new(input, dim.as_slice(), keepdim)?;
        if dim.is_none() && input.numel() == 0 {
            fail!(
                Index,
                "{name}(): Expected reduction dim to be specified for input.numel() == 0."
            );
        }
        check_has_elements(name, input, dim.as_slice())?;
        Op::untracked(to, || {
            let result = axes.result(input, DType::I64, to)?;
            let find = |input: &Tensor, axes: &Axes, result: &Tensor| {
                Reducer { name, input, axes, partial: Partial::record(VALUE_AND_PLACE) }
                    .reduce(&[(self.place_op(), result)])
            };
            if dim.is_some() {
                find(input, &axes, &result)?;
            } else {
                let flat = input.detach().reshape(&[-1])?;
                find(&flat, &Axes::all(&flat), &result.detach().view(&[])?)?;
            }
            Ok(result)
        })
    }
}

/// Nothing is the extreme of no elements.
fn check_has_elements(name: &str, input: &Tensor, dims: &[i64]) -> Result<()> {
    if input.numel() > 0 {
        return Ok(());
    }
    if dims.is_empty() {
        fail!(
            Runtime,
            "{name}(): Expected reduction dim to be specified for input.numel() == 0. Specify the \
             reduction dim with the 'dim' argument."
        );
    }
    for &dim in dims {
        if input.size(dim)? == 0 {
            let dim = if name.starts_with("am") { dim } else { input.dimension(dim)? as i64 };
            let call = if name == "aminmax" { "" } else { "()" };
            fail!(Index, "{name}{call}: Expected reduction dim {dim} to have non-zero size.");
        }
    }
    Ok(())
}

/// Shares the gradient of one chosen element among all that equal it.
pub(crate) fn share_among_equals(grad: &Tensor, input: &Tensor, chosen: &Tensor) -> Result {
    let is_nan = input.isnan()?;
    let found_nan = chosen.isnan()?;
    let is_equal = input.eq(chosen)?;
    let is_chosen = is_nan.logical_and_(&found_nan)?.logical_or_(&is_equal)?;
    is_chosen.mul(&grad.div(&is_chosen.sum()?)?)
}

/// Shares each result's gradient equally among the elements that tie for it.
fn share_among(axes: &Axes, grad: &Tensor, is_extreme: &Tensor) -> Result {
    axes.restore(grad)?.div(&is_extreme.sum_along(&axes.keeping_dims())?)?.mul(is_extreme)
}

pub(crate) fn aminmax(input: &Tensor, dim: Option<i64>, keepdim: bool) -> Result<[Tensor; 2]> {
    super::check_real("aminmax", input)?;
    let axes = Axes::new(input, dim.as_slice(), keepdim)?;
    if dim.is_none() && input.numel() == 0 {
        fail!(
            Runtime,
            "aminmax(): cannot compute aminmax over an empty dimension as the operation has no \
             identity."
        );
    }
    check_has_elements("aminmax", input, dim.as_slice())?;
    let way_back = axes.clone();
    let mut op = Op::new("AminmaxBackward0", &[input])?;
    let saved = op.save(input)?;
    let results = [op.save_output(0), op.save_output(1)];
    let forward = || {
        let least = axes.result(input, input.dtype(), &Destination::New)?;
        let most = axes.result(input, input.dtype(), &Destination::New)?;
        let input = if dim.is_some() { input } else { &input.contiguous()? };
        let partial = Partial::record(2 * input.dtype().size());
        Reducer { name: "aminmax", input, axes: &axes, partial }
            .reduce(&[(Reduction::Min, &least), (Reduction::Max, &most)])?;
        Ok([least, most])
    };
    op.finish(forward, move |back| {
        let mut total: Option<Tensor> = None;
        for (grad, result) in back.grads().iter().zip(results) {
            let Some(grad) = grad else { continue };
            let is_extreme = back.tensor(saved)?.eq(way_back.restore(&back.tensor(result)?)?)?;
            let share = share_among(&way_back, grad, &is_extreme)?;
            total = Some(if let Some(total) = total { total.add_(share)? } else { share });
        }
        Ok([total])
    })
}

impl Tensor {
    pub fn max(&self) -> Result {
        Extreme::Largest.overall(self)
    }

    pub fn min(&self) -> Result {
        Extreme::Smallest.overall(self)
    }

    /// The values, and their indices.
    pub fn max_along(&self, dim: i64, keepdim: bool) -> Result<[Tensor; 2]> {
        Extreme::Largest.along(self, dim, keepdim)
    }

    /// The values, and their indices.
    pub fn min_along(&self, dim: i64, keepdim: bool) -> Result<[Tensor; 2]> {
        Extreme::Smallest.along(self, dim, keepdim)
    }

    /// No dimensions stand for all.
    pub fn amax(&self, dims: &[i64], keepdim: bool) -> Result {
        Extreme::Largest.values(self, dims, keepdim, &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn amin(&self, dims: &[i64], keepdim: bool) -> Result {
        Extreme::Smallest.values(self, dims, keepdim, &Destination::New)
    }

    pub fn argmax(&self, dim: Option<i64>, keepdim: bool) -> Result {
        Extreme::Largest.place(self, dim, keepdim, &Destination::New)
    }
}

/// `result` keeps the dimension.
pub(crate) fn argmax_into(input: &Tensor, dim: i64, result: &Tensor) -> Result<()> {
    Extreme::Largest.place(input, Some(dim), true, &Destination::Out(result.clone())).map(drop)
}

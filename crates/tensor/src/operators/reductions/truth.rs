//! Whether some or all elements hold, and how many.

use super::{Axes, Partial, Reducer, check_same_device};
use crate::prelude::*;
use millpond_gpu_sim::Reduction;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("any", BOTH, "Whether some element is not zero.",
        (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false; out: Destination) =>
        test(Reduction::Any, &input, &named_axes(&input, dim, keepdim)?, &out)),
    operator!("all", BOTH, "Whether no element is zero.",
        (input: Tensor, dim: Option<Ints> = None, keepdim: bool = false; out: Destination) =>
        test(Reduction::All, &input, &named_axes(&input, dim, keepdim)?, &out)),
    operator!("count_nonzero", BOTH, "How many elements are not zero.",
        (input: Tensor, dim: Option<Ints> = None) =>
        input.count_nonzero_over(&dim.unwrap_or_default())),
    operator!("allclose", BOTH,
    "Whether all elements are close. This waits for the current stream.",
    (input: Tensor, other: Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8,
     equal_nan: bool = false) => async {
        let _hidden = input.context().without_grad();
        holds_everywhere(input.isclose(&other, rtol, atol, equal_nan)?).await
    }),
    operator!("equal", BOTH,
        "Whether shapes and elements are equal. This waits for the current stream.",
        (input: Tensor, other: Tensor) => async equal(&input, &other).await),
];

/// Here alone, an empty list of dimensions stands for none.
fn named_axes(input: &Tensor, dims: Option<Ints>, keepdim: bool) -> Result<Axes> {
    match dims {
        Some(dims) if dims.is_empty() => Ok(Axes::none(input)),
        dims => Axes::new(input, &dims.unwrap_or_default(), keepdim),
    }
}

async fn holds_everywhere(flags: Tensor) -> Result<Option<bool>> {
    Ok(flags.all()?.item().await?.map(Number::is_nonzero))
}

async fn equal(input: &Tensor, other: &Tensor) -> Result<Option<bool>> {
    check_same_device("_equal", input, &[("other", Some(other))])?;
    if input.shape() != other.shape() {
        return Ok(Some(false));
    }
    let is_itself = input.shares_storage(other)
        && (input.dtype(), input.layout()) == (other.dtype(), other.layout());
    // Only the CPU looks for NaN in a tensor that is compared with itself.
    if input.numel() == 0 || (is_itself && input.is_cuda()) {
        return Ok(Some(true));
    }
    holds_everywhere(input.eq(other)?).await
}

fn test(op: Reduction, input: &Tensor, axes: &Axes, to: &Destination) -> Result {
    let name = if op == Reduction::Any { "any" } else { "all" };
    let own = if input.dtype() == DType::U8 { DType::U8 } else { DType::Bool };
    let dtype = to.tensor().map_or(own, Tensor::dtype);
    if !matches!(dtype, DType::Bool | DType::U8) {
        let given = types::scalar_name(dtype);
        fail!(Runtime, "{name} only supports bool tensor for result, got: {given}");
    }
    Op::untracked(to, || {
        let result = axes.result(input, dtype, to)?;
        // PyTorch converts a single element, and launches no reduction.
        let input = if input.numel() == 1 { &input.to_dtype(DType::Bool)? } else { input };
        let partial = Partial::number(DType::Bool, dtype);
        Reducer { name, input, axes, partial }.reduce(&[(op, &result)])?;
        result.storage().presumed_truth.set(input.storage().presumed_truth.get());
        Ok(result)
    })
}

impl Tensor {
    pub fn any(&self) -> Result {
        test(Reduction::Any, self, &Axes::all(self), &Destination::New)
    }

    pub fn all(&self) -> Result {
        test(Reduction::All, self, &Axes::all(self), &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn any_over(&self, dims: &[i64], keepdim: bool) -> Result {
        test(Reduction::Any, self, &Axes::new(self, dims, keepdim)?, &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn all_over(&self, dims: &[i64], keepdim: bool) -> Result {
        test(Reduction::All, self, &Axes::new(self, dims, keepdim)?, &Destination::New)
    }

    /// No dimensions stand for all.
    pub fn count_nonzero_over(&self, dims: &[i64]) -> Result {
        let flags = if self.dtype() == DType::Bool { self.clone() } else { self.ne(0)? };
        flags.sum_over(dims, false)
    }

    pub fn count_nonzero(&self) -> Result {
        self.count_nonzero_over(&[])
    }
}

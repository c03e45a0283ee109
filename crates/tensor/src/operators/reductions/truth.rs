//! Whether some or all elements hold, and how many.

use super::{Axes, Partial, Reducer};
use crate::prelude::*;
use millpond_gpu_sim::Reduction;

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
        let partial = Partial::number(DType::Bool, dtype);
        Reducer { name, input, axes, partial }.reduce(&[(op, &result)])?;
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
}

//! Normalisation, and distances between vectors.

pub(super) mod batch;
mod channels;
pub(super) mod distances;
pub(super) mod group;
mod kernels;
pub(super) mod layer;
mod native;
pub(super) mod weights;

use crate::prelude::*;

/// The CPU takes halves with `float32` parameters, and no other mixture.
fn check_mixture(input: &Tensor, parameters: &[Option<&Tensor>]) -> Result<bool> {
    let mut given = parameters.iter().flatten().map(|parameter| parameter.dtype()).peekable();
    if given.peek().is_none_or(|&first| first == input.dtype()) {
        return Ok(false);
    }
    if given.any(|dtype| dtype != DType::F32) {
        fail!(Runtime, "mixed dtype (CPU): expect parameter to have scalar type of Float");
    }
    if !matches!(input.dtype(), DType::F16 | DType::BF16) {
        fail!(Runtime, "mixed dtype (CPU): all inputs must share same datatype.");
    }
    Ok(true)
}

fn contiguous(parameter: Option<&Tensor>) -> Result<Option<Tensor>> {
    parameter.map(Tensor::contiguous).transpose()
}

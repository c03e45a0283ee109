//! PyTorch's own kernels for filters that each see one channel.

use super::geometry::Geometry;
use super::{Pass, Slopes, add_bias, bias_gradient};
use crate::prelude::*;

pub(super) fn forward(
    geometry: &Geometry,
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
) -> Result {
    let input = input.contiguous()?;
    let room = || input.options().empty(&geometry.result_shape());
    let early = (input.rank() == 5).then(room).transpose()?;
    let weight = weight.contiguous()?;
    let bias = bias.map(Tensor::contiguous).transpose()?;
    let result = early.map_or_else(room, Ok)?;
    geometry.convolve(&input, &weight, &result)?;
    add_bias(result, bias.as_ref())
}

pub(super) fn backward(pass: &Pass<'_>) -> Result<Slopes> {
    if pass.input.rank() == 5 {
        return backward_in_volumes(pass);
    }
    let [of_input, of_weight] = backward_in_images(pass)?;
    Ok([of_input, of_weight, pass.needs[2].then(|| bias_gradient(pass.grad)).transpose()?])
}

fn backward_in_images(pass: &Pass<'_>) -> Result<[Option<Tensor>; 2]> {
    let Pass { geometry, input, weight, needs, .. } = *pass;
    let grad = pass.grad.contiguous()?;
    let of_weight = || -> Result {
        let input = input.contiguous()?;
        let slopes = grad.options().empty(&weight.shape())?;
        geometry.weight_gradient(&grad, &input, &slopes)?;
        Ok(slopes)
    };
    let of_input = || -> Result {
        let weight = weight.contiguous()?;
        let slopes = grad.options().empty(&input.shape())?;
        geometry.input_gradient(&grad, &weight, &slopes)?;
        Ok(slopes)
    };
    let of_weight = needs[1].then(of_weight).transpose()?;
    Ok([needs[0].then(of_input).transpose()?, of_weight])
}

fn backward_in_volumes(pass: &Pass<'_>) -> Result<Slopes> {
    let Pass { geometry, input, weight, needs, .. } = *pass;
    let of_input = needs[0].then(|| input.options().empty(&input.shape())).transpose()?;
    let of_weight = needs[1].then(|| input.options().empty(&weight.shape())).transpose()?;
    let grad = pass.grad.contiguous()?;
    if let Some(slopes) = &of_input {
        geometry.input_gradient(&grad, &weight.contiguous()?, slopes)?;
    }
    if let Some(slopes) = &of_weight {
        geometry.weight_gradient(&grad, &input.contiguous()?, slopes)?;
    }
    Ok([of_input, of_weight, needs[2].then(|| bias_gradient(&grad)).transpose()?])
}

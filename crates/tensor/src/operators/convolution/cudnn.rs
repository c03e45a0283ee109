//! Convolution by cuDNN, which takes all its operands in one memory format.

use super::geometry::Geometry;
use super::{Pass, Slopes, add_bias, bias_gradient};
use crate::Context;
use crate::operators::Conversion;
use crate::prelude::*;

pub(in crate::operators) fn note_cudnn_workspace(context: &Context) {
    context.simulation().note(
        "The peak leaves out cuDNN's workspaces, whose sizes only a real GPU can tell. Each lasts \
         for one convolution or batch norm, so the real peak is higher by at most the largest.",
    );
}

/// Channels go last if either operand has them so.
pub(super) fn format(first: &Tensor, second: &Tensor) -> MemoryFormat {
    match first.dtype() {
        DType::F64 => MemoryFormat::Contiguous,
        _ => MemoryFormat::suggested_by(&[first.layout(), second.layout()]),
    }
}

pub(super) fn forward(
    geometry: &Geometry,
    input: &Tensor,
    weight: &Tensor,
    bias: Option<&Tensor>,
) -> Result {
    note_cudnn_workspace(input.context());
    let input = input.contiguous_in(format(input, weight))?;
    let format = format(&input, weight);
    let result = input.options().empty_with(&geometry.result_shape(), format)?;
    geometry.convolve(&input, &weight.contiguous_in(format)?, &result)?;
    add_bias(result, bias)
}

pub(super) fn backward(pass: &Pass<'_>) -> Result<Slopes> {
    let [of_input, of_weight] = of_operands(pass)?;
    Ok([of_input, of_weight, pass.needs[2].then(|| bias_gradient(pass.grad)).transpose()?])
}

fn of_operands(pass: &Pass<'_>) -> Result<[Option<Tensor>; 2]> {
    let Pass { geometry, weight, needs, .. } = *pass;
    let input = match needs[1] {
        true => pass.input.contiguous_in(format(pass.input, weight))?,
        false => pass.input.clone(),
    };
    let own = input.layout().suggested_format();
    let grad = match geometry.is_transposed {
        true => pass.grad.contiguous_in(own)?,
        false => pass.grad.to(Conversion { memory_format: Some(own), ..Conversion::default() })?,
    };
    let of_input = || -> Result {
        let format = format(&grad, weight);
        let slopes = grad.options().empty_with(&input.shape(), format)?;
        let weight = weight.contiguous_in(format)?;
        geometry.input_gradient(&grad.contiguous_in(format)?, &weight, &slopes)?;
        Ok(slopes)
    };
    let of_weight = || -> Result {
        let format = format(&input, &grad);
        let grad = grad.contiguous_in(format)?;
        let input = input.contiguous_in(format)?;
        let slopes = grad.options().empty_with(&weight.shape(), format)?;
        geometry.weight_gradient(&grad, &input, &slopes)?;
        Ok(slopes)
    };
    Ok([needs[0].then(of_input).transpose()?, needs[1].then(of_weight).transpose()?])
}

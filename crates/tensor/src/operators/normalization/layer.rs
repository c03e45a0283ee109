//! Normalisation over the last dimensions.

use super::kernels::{Grouping, Statistics};
use super::{check_mixture, contiguous};
use crate::autograd::Backward;
use crate::operators::reductions::{check_real, check_same_device, check_same_type};
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("layer_norm", TORCH,
    "Gives the last dimensions a mean of 0 and a variance of 1, then scales and shifts them.",
    (input: Tensor, normalized_shape: Ints, weight: Option<Tensor> = None,
     bias: Option<Tensor> = None, eps: f64 = 1e-5, cudnn_enable: bool = true) => {
        _ = cudnn_enable;
        layer_norm(&input, &normalized_shape, [weight.as_ref(), bias.as_ref()], eps)
    })
    .autocast_on_cuda(Cast::Float),
    operator!("rms_norm", TORCH,
        "Divides the last dimensions by their root mean square, then scales them.",
        (input: Tensor, normalized_shape: Ints, weight: Option<Tensor> = None,
         eps: Option<f64> = None) => rms_norm(&input, &normalized_shape, weight.as_ref(), eps))
    .autocast_on_cuda(Cast::Float),
];

fn check_parameters(shape: &[i64], parameters: [Option<&Tensor>; 2]) -> Result<()> {
    if shape.is_empty() {
        fail!(
            Runtime,
            "Expected normalized_shape to be at least 1-dimensional, i.e., containing at least one \
             element, but got normalized_shape = []"
        );
    }
    for (name, parameter) in ["weight", "bias"].into_iter().zip(parameters) {
        if let Some(own) = parameter.map(Tensor::sizes).filter(|own| own[..] != *shape) {
            fail!(
                Runtime,
                "Expected {name} to be of same shape as normalized_shape, but got {name} of shape \
                 {own:?} and normalized_shape = {shape:?}"
            );
        }
    }
    Ok(())
}

/// `wildcard` is how the message writes the leading dimensions.
fn rows_of(input: &Tensor, shape: &[i64], wildcard: &str) -> Result<Grouping> {
    if !input.sizes().ends_with(shape) {
        let sizes: Vec<String> = shape.iter().map(i64::to_string).collect();
        fail!(
            Runtime,
            "Given normalized_shape={shape:?}, expected input with shape [{wildcard}{}], but got \
             input of size{:?}",
            sizes.join(", "),
            input.shape()
        );
    }
    let own = input.shape();
    let (outer, inner) = own.split_at(own.len() - shape.len());
    Ok(Grouping { runs: layout::numel(outer), length: layout::numel(inner), groups: 1, pixels: 1 })
}

fn layer_norm(input: &Tensor, shape: &[i64], parameters: [Option<&Tensor>; 2], eps: f64) -> Result {
    let [weight, bias] = parameters;
    let named = [("weight", weight), ("bias", bias)];
    check_same_device("_native_layer_norm", input, &named)?;
    let is_mixed = !input.is_cuda() && check_mixture(input, &parameters)?;
    check_parameters(shape, parameters)?;
    let rows = rows_of(input, shape, "*, ")?;

    let op = Op::new("NativeLayerNormBackward0", &[input, &weight, &bias])?;
    let mut op = op.with_one_differentiable_output();
    let saved_bias = op.save(bias)?;
    let saved = op.save(input)?;
    let saved_weight = op.save(weight)?;
    let mean = op.save_output(1);
    let rstd = op.save_output(2);
    let forward = || {
        let input = input.contiguous()?;
        let packed = [contiguous(weight)?, contiguous(bias)?];
        let result = input.options().empty(&input.shape())?;
        let is_wide = input.is_cuda() || is_mixed;
        let dtype = if is_wide { types::accumulator(input.dtype()) } else { input.dtype() };
        let mean = input.options().of(dtype).empty(&one_for_each_row(&input, shape.len()))?;
        let rstd = mean.empty_like()?;
        if rows.runs > 0 {
            check_kernel_types(&input, if is_mixed { &[] } else { &parameters })?;
        }
        let statistics = Statistics { mean: Some(&mean), rstd: &rstd };
        let parameters = packed.each_ref().map(Option::as_ref);
        rows.normalise("layer_norm", &input, parameters, eps, &result, statistics)?;
        Ok([result, mean, rstd])
    };
    let [result, ..] = op.finish(forward, move |back| {
        let parameters = [back.optional(saved_weight)?, back.optional(saved_bias)?];
        let statistics = Statistics { mean: Some(&back.tensor(mean)?), rstd: &back.tensor(rstd)? };
        let wanted = [back.needs(0), back.needs(1), back.needs(2)];
        gradients(back, rows, &back.tensor(saved)?, parameters, statistics, wanted)
    })?;
    Ok(result)
}

/// The shape of a statistic.
fn one_for_each_row(input: &Tensor, normalised: usize) -> Dims {
    let mut shape = input.shape();
    shape[input.rank() - normalised..].fill(1);
    shape
}

fn check_kernel_types(input: &Tensor, parameters: &[Option<&Tensor>]) -> Result<()> {
    if !input.is_floating_point() {
        return types::not_implemented("LayerNormKernelImpl", input.dtype());
    }
    parameters.iter().try_for_each(|&parameter| check_same_type(input.dtype(), parameter))
}

/// Those of the input, the weight and the bias.
fn gradients(
    back: &Backward<'_>,
    rows: Grouping,
    input: &Tensor,
    [weight, bias]: [Option<Tensor>; 2],
    statistics: Statistics<'_>,
    wanted: [bool; 3],
) -> Result<[Option<Tensor>; 3]> {
    let name = if statistics.mean.is_some() { "layer_norm_backward" } else { "rms_norm_backward" };
    let input = input.contiguous()?;
    let weight = contiguous(weight.as_ref())?;
    let bias = contiguous(bias.as_ref())?;
    let room_for = |index: usize, model: Option<&Tensor>| {
        let make = if input.numel() == 0 { Tensor::zeros_like } else { Tensor::empty_like };
        model.filter(|_| wanted[index]).map(make).transpose()
    };
    let slopes = wanted[0].then(|| input.options().empty(&input.shape())).transpose()?;
    let mut sums = [room_for(1, weight.as_ref())?, room_for(2, bias.as_ref())?];
    if input.numel() > 0 {
        let grad = back.grad().contiguous()?;
        let given = [&grad, &input];
        if let Some(slopes) = &slopes {
            rows.input_gradient(name, given, statistics, weight.as_ref(), slopes)?;
        }
        let partial = partial_sums(rows, &sums)?;
        let targets = partial.as_ref().unwrap_or(&sums).each_ref().map(Option::as_ref);
        rows.parameter_gradients(name, given, statistics, targets)?;
        for (sum, partial) in sums.iter_mut().zip(partial.iter().flatten()) {
            if let (Some(sum), Some(partial)) = (sum, partial) {
                let total = partial.sum_over(&[0], false)?;
                *sum = total.to_dtype(sum.dtype())?.unsafe_view(&sum.sizes())?;
            }
        }
    }
    let [of_weight, of_bias] = sums;
    Ok([slopes, of_weight, of_bias])
}

/// Many short rows would leave most of a GPU idle, so bands of them are summed apart first.
fn partial_sums(rows: Grouping, sums: &[Option<Tensor>; 2]) -> Result<Option<[Option<Tensor>; 2]>> {
    const TILE: u64 = 32;
    const MANY_ROWS: u64 = 64 * 1024;
    const HALF_THE_MULTIPROCESSORS: u64 = 54;
    const MOST_BLOCKS: u64 = 32 * 1024;
    let is_cuda = sums.iter().flatten().any(Tensor::is_cuda);
    if !is_cuda || rows.runs <= MANY_ROWS || rows.length / TILE >= HALF_THE_MULTIPROCESSORS {
        return Ok(None);
    }
    let bands = rows.runs.div_ceil(TILE).min(MOST_BLOCKS / rows.length.div_ceil(TILE));
    let room = |sum: &Tensor| {
        sum.options().of(types::accumulator(sum.dtype())).empty(&[bands, rows.length])
    };
    let [of_weight, of_bias] = sums.each_ref().map(Option::as_ref);
    Ok(Some([of_weight.map(room).transpose()?, of_bias.map(room).transpose()?]))
}

fn rms_norm(input: &Tensor, shape: &[i64], weight: Option<&Tensor>, eps: Option<f64>) -> Result {
    check_real("rms_norm", input)?;
    check_parameters(shape, [weight, None])?;
    if input.rank() < shape.len() {
        let least = shape.len();
        fail!(
            Value,
            "Input tensor must have at least {least} dimensions, but got {}",
            input.rank()
        );
    }
    let rows = rows_of(input, shape, "*")?;
    let smallest = if input.dtype() == DType::F64 { f64::EPSILON } else { f32::EPSILON.into() };
    let eps = eps.unwrap_or(smallest);
    let is_fused = input.is_cuda()
        && !input.layout().suggests_channels_last()
        && weight.is_none_or(|weight| weight.dtype() == input.dtype());
    if is_fused {
        return fused_rms_norm(input, rows, shape.len(), weight, eps);
    }
    if !input.is_floating_point() {
        return types::not_implemented("rms_norm", input.dtype());
    }
    let dims: Ints = (-(shape.len() as i64)..0).collect();
    let wide = input.to_dtype(types::accumulator(input.dtype()))?;
    let rstd = wide.pow(2)?.mean_over(&dims, true)?.add_(eps)?.rsqrt()?;
    let mut result = wide.mul(&rstd)?;
    if let Some(weight) = weight {
        result = result.mul(weight)?;
    }
    drop(wide);
    result.contiguous()?.to_dtype(input.dtype())
}

fn fused_rms_norm(
    input: &Tensor,
    rows: Grouping,
    normalised: usize,
    weight: Option<&Tensor>,
    eps: f64,
) -> Result {
    check_same_device("__fused_rms_norm", input, &[("weight", weight)])?;
    let op = Op::new("FusedRmsNormBackward0", &[input, &weight])?;
    let mut op = op.with_one_differentiable_output();
    let saved = op.save(input)?;
    let saved_weight = op.save(weight)?;
    let rstd = op.save_output(1);
    let forward = || {
        let input = input.contiguous()?;
        let weight = contiguous(weight)?;
        let result = input.options().empty(&input.shape())?;
        let wide = input.options().of(types::accumulator(input.dtype()));
        let rstd = wide.empty(&one_for_each_row(&input, normalised))?;
        if rows.runs > 0 {
            check_kernel_types(&input, &[])?;
        }
        let statistics = Statistics { mean: None, rstd: &rstd };
        rows.normalise("rms_norm", &input, [weight.as_ref(), None], eps, &result, statistics)?;
        Ok([result, rstd])
    };
    let [result, _] = op.finish(forward, move |back| {
        let parameters = [back.optional(saved_weight)?, None];
        let statistics = Statistics { mean: None, rstd: &back.tensor(rstd)? };
        let wanted = [back.needs(0), back.needs(1), false];
        let [slopes, of_weight, _] =
            gradients(back, rows, &back.tensor(saved)?, parameters, statistics, wanted)?;
        Ok([slopes, of_weight])
    })?;
    Ok(result)
}

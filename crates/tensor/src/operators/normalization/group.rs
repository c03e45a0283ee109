//! Normalisation over groups of channels.

use super::kernels::{Grouping, Statistics};
use super::{check_mixture, contiguous};
use crate::autograd::Backward;
use crate::layout::Layout;
use crate::operators::reductions::{check_same_device, check_same_type};
use crate::prelude::*;
use millpond_gpu_sim::Block;
use std::rc::Rc;

pub(crate) const OPERATORS: &[Operator] = &[operator!("group_norm", TORCH,
"Gives each group of channels a mean of 0 and a variance of 1, then scales and shifts them.",
(input: Tensor, num_groups: i64, weight: Option<Tensor> = None, bias: Option<Tensor> = None,
 eps: f64 = 1e-5, cudnn_enabled: bool = true) => {
    _ = cudnn_enabled;
    group_norm(&input, num_groups, [weight.as_ref(), bias.as_ref()], eps)
})
.autocast_on_cuda(Cast::Float)];

fn groups_of(input: &Tensor, groups: i64, parameters: [Option<&Tensor>; 2]) -> Result<Grouping> {
    let samples = input.size(0)?;
    let channels = input.size(1)?;
    let shape = input.shape();
    let pixels = layout::numel(&shape[2..]);
    let Some(groups) = u64::try_from(groups).ok().filter(|&groups| groups > 0) else {
        fail!(Runtime, "Expected num groups to be greater than 0, got {groups}");
    };
    if channels == 0 {
        fail!(Runtime, "Expected number of channels to be greater than 0, got 0");
    }
    if pixels == 0 {
        fail!(Runtime, "Expected HxW to be greater than 0, got 0");
    }
    if !channels.is_multiple_of(groups) {
        fail!(
            Runtime,
            "Expected number of channels in input to be divisible by num_groups, but got input of \
             shape {shape:?} and num_groups={groups}"
        );
    }
    for (name, parameter) in ["weight", "bias"].into_iter().zip(parameters) {
        if let Some(own) = parameter.map(Tensor::shape).filter(|own| own[..] != [channels]) {
            fail!(
                Runtime,
                "Expected {name} to be a vector of size equal to the number of channels in input, \
                 but got {name} of shape {own:?} and input of shape {shape:?}"
            );
        }
    }
    Ok(Grouping { runs: samples * groups, length: channels / groups * pixels, groups, pixels })
}

/// The tensor itself if it has this layout, and otherwise a copy that has.
fn arranged(tensor: &Tensor, layout: &Layout) -> Result {
    let mut dims = layout.dims().zip(tensor.strides());
    match dims.all(|((size, wanted), own)| size == 1 || own == wanted) {
        true => Ok(tensor.clone()),
        false => tensor.options().empty_in(layout.clone())?.copy_(tensor),
    }
}

/// The GPU's kernels pass coefficients to one another in arrays of these lengths.
fn coefficients(input: &Tensor, lengths: &[u64]) -> Result<Vec<Rc<Block>>> {
    let size = types::accumulator(input.dtype()).size();
    let take = |length: &u64| input.context().workspace("group_norm's coefficients", length * size);
    lengths.iter().filter(|_| input.is_cuda()).map(take).collect()
}

fn group_norm(input: &Tensor, groups: i64, parameters: [Option<&Tensor>; 2], eps: f64) -> Result {
    let [weight, bias] = parameters;
    let named = [("weight", weight), ("bias", bias)];
    check_same_device("_native_group_norm", input, &named)?;
    let grouping = groups_of(input, groups, parameters)?;
    let op = Op::new("NativeGroupNormBackward0", &[input, &weight, &bias])?;
    let mut op = op.with_one_differentiable_output();
    let saved = op.save(input)?;
    let saved_weight = op.save(weight)?;
    let mean = op.save_output(1);
    let rstd = op.save_output(2);
    let [result, ..] = op.finish(
        || forward(input, grouping, parameters, eps),
        move |back| {
            let statistics =
                Statistics { mean: Some(&back.tensor(mean)?), rstd: &back.tensor(rstd)? };
            let weight = back.optional(saved_weight)?;
            gradients(back, grouping, &back.tensor(saved)?, weight.as_ref(), statistics)
        },
    )?;
    Ok(result)
}

fn forward(
    input: &Tensor,
    grouping: Grouping,
    parameters: [Option<&Tensor>; 2],
    eps: f64,
) -> Result<[Tensor; 3]> {
    let is_mixed = check_mixture(input, &parameters)?;
    let layout = input.layout().suggested_for(&input.shape());
    let result = input.options().empty_in(layout.clone())?;
    let dtype = if is_mixed { DType::F32 } else { input.dtype() };
    let samples = input.shape()[0];
    let mean = input.options().of(dtype).empty(&[samples, grouping.runs / samples.max(1)])?;
    let rstd = mean.empty_like()?;
    if input.numel() == 0 {
        return Ok([result, mean, rstd]);
    }
    let input = arranged(input, &layout)?;
    let packed = [contiguous(parameters[0])?, contiguous(parameters[1])?];
    if !input.is_floating_point() {
        return types::not_implemented("GroupNormKernelImpl", input.dtype());
    }
    if input.is_cuda() || !is_mixed {
        parameters.into_iter().try_for_each(|own| check_same_type(input.dtype(), own))?;
    }
    let mut lengths = Vec::new();
    if types::accumulator(dtype) != dtype {
        lengths.extend([grouping.runs; 2]);
    }
    if grouping.pixels > 1 && parameters.iter().any(Option::is_some) {
        lengths.extend([input.numel() / grouping.pixels; 2]);
    }
    let _coefficients = coefficients(&input, &lengths)?;
    let statistics = Statistics { mean: Some(&mean), rstd: &rstd };
    let parameters = packed.each_ref().map(Option::as_ref);
    grouping.normalise("group_norm", &input, parameters, eps, &result, statistics)?;
    Ok([result, mean, rstd])
}

/// Those of the input, the weight and the bias.
fn gradients(
    back: &Backward<'_>,
    grouping: Grouping,
    input: &Tensor,
    weight: Option<&Tensor>,
    statistics: Statistics<'_>,
) -> Result<[Option<Tensor>; 3]> {
    const NAME: &str = "group_norm_backward";
    let layout = input.layout().suggested_for(&input.shape());
    // A single channel counts as last too.
    let is_channels_last = input.layout().suggests_channels_last() || layout.is_channels_last();
    let grad = arranged(back.grad(), &layout)?;
    let input = arranged(input, &layout)?;
    let weight = contiguous(weight)?;
    let slopes = back.when(0, || input.empty_like())?;
    let room = || {
        let options = statistics.rstd.options();
        let shape = [input.size(1)?];
        if input.numel() == 0 { options.zeros(&shape) } else { options.empty(&shape) }
    };
    let sums = [back.when(1, room)?, back.when(2, room)?];
    if input.numel() > 0 {
        let given = [&grad, &input];
        let planes = input.numel() / grouping.pixels;
        let has_pixels = grouping.pixels > 1;
        let _plane_sums = coefficients(&input, &vec![planes; if has_pixels { 2 } else { 0 }])?;
        if let Some(slopes) = &slopes {
            let mut lengths = vec![grouping.runs; 2];
            lengths.extend((has_pixels && weight.is_some() && !is_channels_last).then_some(planes));
            let _coefficients = coefficients(&input, &lengths)?;
            grouping.input_gradient(NAME, given, statistics, weight.as_ref(), slopes)?;
        }
        grouping.parameter_gradients(
            NAME,
            given,
            statistics,
            sums.each_ref().map(Option::as_ref),
        )?;
    }
    let [of_weight, of_bias] = sums;
    Ok([slopes, of_weight, of_bias])
}

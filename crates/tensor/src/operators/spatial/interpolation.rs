//! Resizing by the nearest element, or by a line or a cubic through the neighbours.

use super::blending::{Blend, Taps};
use super::{check_floating, resized, staged};
use crate::prelude::*;
use std::borrow::Cow;

pub(in crate::operators) const OPERATORS: &[Operator] = &[operator!("interpolate", NN, "",
(input: Tensor, size: Ints, scales: Vec<Number>, mode: Cow<'static, str>, align_corners: bool,
 antialias: bool) => {
    let method = match (&*mode, antialias) {
        ("nearest", _) => Method::Nearest,
        ("nearest-exact", _) => Method::NearestExact,
        ("linear" | "bilinear" | "trilinear", false) => Method::Linear,
        ("bicubic", false) => Method::Cubic,
        ("bilinear", true) => Method::SmoothLinear,
        ("bicubic", true) => Method::SmoothCubic,
        _ => return Err(Error::not_modelled(&format!("Interpolation by '{mode}'"), "")),
    };
    interpolate(&input, &size, &scales, method, align_corners)
})
.autocast_on_cuda(Cast::Float)];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Nearest,
    /// It measures from the middle of each element.
    NearestExact,
    Linear,
    Cubic,
    /// These two widen their filters when they shrink, against aliasing.
    SmoothLinear,
    SmoothCubic,
}

/// One dimension.
#[derive(Clone, Copy)]
struct Stretch {
    before: u64,
    after: u64,
    /// How far the source moves for each element of the result.
    step: f64,
    aligns_corners: bool,
}

/// Keys's filter.
fn cubic(distance: f64, sharpness: f64) -> f64 {
    match distance.abs() {
        x @ ..1.0 => ((sharpness + 2.0) * x - (sharpness + 3.0)) * x * x + 1.0,
        x @ ..2.0 => sharpness * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

impl Method {
    fn node(self, dims: usize) -> &'static str {
        match (self, dims) {
            (Self::Nearest, 1) => "UpsampleNearest1DBackward0",
            (Self::Nearest, 2) => "UpsampleNearest2DBackward0",
            (Self::Nearest, _) => "UpsampleNearest3DBackward0",
            (Self::NearestExact, 1) => "UpsampleNearestExact1DBackward0",
            (Self::NearestExact, 2) => "UpsampleNearestExact2DBackward0",
            (Self::NearestExact, _) => "UpsampleNearestExact3DBackward0",
            (Self::Linear, 1) => "UpsampleLinear1DBackward0",
            (Self::Linear, 2) => "UpsampleBilinear2DBackward0",
            (Self::Linear, _) => "UpsampleTrilinear3DBackward0",
            (Self::Cubic, _) => "UpsampleBicubic2DBackward0",
            (Self::SmoothLinear, _) => "UpsampleBilinear2DAaBackward0",
            (Self::SmoothCubic, _) => "UpsampleBicubic2DAaBackward0",
        }
    }

    fn is_nearest(self) -> bool {
        matches!(self, Self::Nearest | Self::NearestExact)
    }

    fn is_smooth(self) -> bool {
        matches!(self, Self::SmoothLinear | Self::SmoothCubic)
    }

    fn taps(self, stretch: Stretch, place: u64) -> Taps {
        let Stretch { before, after, step, aligns_corners } = stretch;
        let inside = |at: f64| (at.max(0.0) as u64).min(before - 1) as usize;
        let own = place as f64;
        let source = if aligns_corners { step * own } else { step * (own + 0.5) - 0.5 };
        match self {
            Self::Nearest | Self::Linear if before == after => vec![(place as usize, 1.0)],
            // Rounding decides between two elements, so it is done in `float32` as on a GPU.
            Self::Nearest => vec![(inside((own as f32 * step as f32).into()), 1.0)],
            Self::NearestExact => vec![(inside(((own as f32 + 0.5) * step as f32).into()), 1.0)],
            Self::Linear => {
                let past = source.max(0.0).fract();
                vec![(inside(source), 1.0 - past), (inside(source.max(0.0) + 1.0), past)]
            }
            Self::Cubic => {
                let around = [-1.0, 0.0, 1.0, 2.0].map(|offset| source.floor() + offset);
                around.map(|at| (inside(at), cubic(at - source, -0.75))).into()
            }
            Self::SmoothLinear => smoothed(stretch, own, 1.0, |x| (1.0 - x.abs()).max(0.0)),
            Self::SmoothCubic => smoothed(stretch, own, 2.0, |x| cubic(x, -0.5)),
        }
    }
}

fn smoothed(stretch: Stretch, place: f64, radius: f64, filter: fn(f64) -> f64) -> Taps {
    let widening = stretch.step.max(1.0);
    let centre = stretch.step * (place + 0.5);
    let first = (centre - radius * widening + 0.5) as usize;
    let end = ((centre + radius * widening + 0.5) as usize).min(stretch.before as usize);
    let weight = |at: usize| filter((at as f64 - centre + 0.5) / widening);
    let total: f64 = (first..end).map(weight).sum();
    (first..end).map(|at| (at, if total == 0.0 { 0.0 } else { weight(at) / total })).collect()
}

fn check(input: &Tensor, sizes: &[i64]) -> Result<()> {
    let shape = input.sizes();
    if !(1..=3).contains(&sizes.len()) || shape.len() != sizes.len() + 2 {
        fail!(
            Runtime,
            "It is expected input_size equals to {}, but got size {}",
            sizes.len() + 2,
            shape.len()
        );
    }
    if sizes.iter().chain(&shape[2..]).any(|&size| size <= 0) {
        let labelled = |sizes: &[i64]| {
            let sides = ["D", "H", "W"][3 - sizes.len()..].iter().zip(sizes);
            sides.map(|(side, size)| format!("{side}: {size}")).collect::<Vec<_>>().join(", ")
        };
        let joint = if sizes.len() == 1 { " and" } else { "" };
        fail!(
            Runtime,
            "Input and output sizes should be greater than 0, but got input ({}){joint} output \
             ({})",
            labelled(&shape[2..]),
            labelled(sizes)
        );
    }
    if shape[1] == 0 {
        let rank = shape.len();
        fail!(
            Runtime,
            "Non-empty {rank}D data tensor expected but got a tensor with sizes {shape:?}"
        );
    }
    Ok(())
}

/// `scales` are the factors that gave `sizes`, if any did.
fn interpolate(
    input: &Tensor,
    sizes: &[i64],
    scales: &[Number],
    method: Method,
    aligns_corners: bool,
) -> Result {
    check(input, sizes)?;
    let shape = input.shape();
    let sizes = layout::shape_of(sizes)?;
    let stretch = |dim: usize| {
        let [before, after] = [shape[dim + 2], sizes[dim]];
        let step = match scales.get(dim) {
            _ if aligns_corners && after == 1 => 0.0,
            _ if aligns_corners => (before - 1) as f64 / (after - 1) as f64,
            Some(scale) => 1.0 / scale.to_f64(),
            None => before as f64 / after as f64,
        };
        Stretch { before, after, step, aligns_corners }
    };
    let stretches: Vec<Stretch> = (0..sizes.len()).map(stretch).collect();
    let width = |it: &Stretch| if method.is_smooth() { 4 * (it.before / it.after + 1) } else { 4 };
    let widths = stretches.iter().map(width).collect();
    let taps = move |dim: usize, place| method.taps(stretches[dim], place);
    let resizing = Resizing { method, blend: Blend::new(&shape[2..], &sizes, widths, taps) };
    let way_back = resizing.clone();
    Op::new(method.node(sizes.len()), &[input])?.finish(
        || resizing.forward(input, &resized(input, &sizes)),
        move |back| way_back.backward(back.grad(), &shape),
    )
}

#[derive(Clone)]
struct Resizing {
    method: Method,
    blend: Blend,
}

impl Resizing {
    /// Two of the kernels for images copy one whose size stays, and have a form for channels last.
    fn has_shortcuts(&self, rank: usize) -> bool {
        rank == 4 && (self.method.is_nearest() || self.method == Method::Linear)
    }

    fn forward(&self, input: &Tensor, shape: &[u64]) -> Result {
        let format = input.layout().suggested_format();
        let result = input.options().empty_with(shape, format)?;
        let is_nearest = self.method.is_nearest();
        if !(is_nearest && input.dtype() == DType::U8) {
            let kind = if is_nearest { "nearest" } else { "bilinear" };
            check_floating(&format!("upsample_{kind}{}d_out_frame", shape.len() - 2), input)?;
        }
        let has_shortcuts = self.has_shortcuts(shape.len());
        if has_shortcuts && input.shape()[..] == *shape {
            return result.copy_(input);
        }
        let run = |input: &Tensor, result: &Tensor| self.blend.apply("interpolate", input, result);
        let fewest_channels = if is_nearest { 4 } else { 16 };
        if has_shortcuts && format == MemoryFormat::ChannelsLast && shape[1] >= fewest_channels {
            run(&input.contiguous_in(format)?, &result)?;
        } else if is_nearest || self.method.is_smooth() {
            staged(&result, |result| run(&input.contiguous()?, result))?;
        } else {
            run(input, &result)?;
        }
        Ok(result)
    }

    fn backward(&self, grad: &Tensor, shape: &[u64]) -> Result {
        let has_shortcuts = self.has_shortcuts(shape.len());
        let format =
            if has_shortcuts { grad.layout().suggested_format() } else { MemoryFormat::Contiguous };
        let slopes = grad.options().empty_with(shape, format)?;
        if has_shortcuts && grad.shape()[..] == *shape {
            return slopes.copy_(grad);
        }
        let run = |grad: &Tensor, slopes: &Tensor| {
            self.blend.spread("interpolate_backward", grad, slopes)
        };
        if format == MemoryFormat::ChannelsLast && shape[1] >= 4 {
            run(&grad.contiguous_in(format)?, &slopes)?;
        } else {
            staged(&slopes, |slopes| run(&grad.contiguous()?, slopes))?;
        }
        Ok(slopes)
    }
}

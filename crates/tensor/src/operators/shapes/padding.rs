//! Copies with a border. Widths come in pairs, from the last dimension backwards, and a negative
//! one crops.

use super::rearranging::{rearrange, sum_by_source};
use crate::prelude::*;
use std::borrow::Cow;

pub(in crate::operators) const PADDING: &[Operator] = &[
    operator!("pad", NN, "A copy with a border: `constant`, `reflect`, `replicate` or `circular`.",
        (input: Tensor, pad: Ints, mode: Cow<'static, str> = "constant".into(),
         value: Option<f64> = None) => padded(&input, &pad, &mode, value)),
    operator!("constant_pad_nd", TORCH, "A copy with a border of one value.",
        (input: Tensor, pad: Ints, value: Number = Number::Int(0)) => input.pad(&pad, value)),
];

/// The widths before and after one dimension.
#[derive(Clone, Copy)]
struct Border {
    dim: usize,
    size: i64,
    before: i64,
    after: i64,
}

impl Border {
    /// From the first dimension to the last.
    fn all(input: &Tensor, widths: &[i64]) -> Vec<Self> {
        let sizes = input.sizes();
        let border = |(pair, dim): (&[i64], usize)| Self {
            dim,
            size: sizes[dim],
            before: pair[0],
            after: pair[1],
        };
        widths.chunks_exact(2).rev().zip(sizes.len() - widths.len() / 2..).map(border).collect()
    }

    fn padded_size(self) -> i64 {
        self.size.saturating_add(self.before).saturating_add(self.after)
    }
}

fn padded_sizes(input: &Tensor, borders: &[Border]) -> Ints {
    let mut sizes = input.sizes();
    borders.iter().for_each(|border| sizes[border.dim] = border.padded_size());
    sizes
}

/// A view without the negative widths. With a `sign` of -1, it is without the positive ones.
fn cropped(tensor: &Tensor, borders: &[Border], sign: i64) -> Result {
    let mut view = tensor.clone();
    for border in borders {
        let dim = border.dim as i64;
        let [before, after] =
            [border.before, border.after].map(|width| width.saturating_mul(-sign).max(0));
        if before > 0 {
            view = view.narrow(dim, before, view.size(dim)? as i64 - before)?;
        }
        if after > 0 {
            view = view.narrow(dim, 0, view.size(dim)? as i64 - after)?;
        }
    }
    Ok(view)
}

fn padded(input: &Tensor, widths: &[i64], mode: &str, value: Option<f64>) -> Result {
    if !widths.len().is_multiple_of(2) {
        fail!(Runtime, "Padding length must be divisible by 2");
    }
    if widths.len() > 2 * input.rank() {
        fail!(
            Runtime,
            "Padding length should be less than or equal to two times the input dimension but got \
             padding length {} and input of dimension {}",
            widths.len(),
            input.rank()
        );
    }
    let edge = match mode {
        "constant" => return input.pad(widths, value.unwrap_or(0.0).into()),
        "reflect" => Some(Edge::Reflect),
        "replicate" => Some(Edge::Replicate),
        "circular" => None,
        _ => fail!(NotImplemented, "Unrecognised padding mode {mode}"),
    };
    if value.is_some_and(|value| value != 0.0) {
        fail!(Runtime, "Padding mode \"{mode}\" doesn't take in value argument");
    }
    let borders = Border::all(input, widths);
    if !(1..=3).contains(&borders.len()) || !(1..=2).contains(&(input.rank() - borders.len())) {
        fail!(
            NotImplemented,
            "Padding size {} is not supported for {}D input tensor.\n\
             Supported combinations for non-constant padding:\n  \
             - 2D or 3D input: padding size = 2 (pads last dimension)\n  \
             - 3D or 4D input: padding size = 4 (pads last 2 dimensions)\n  \
             - 4D or 5D input: padding size = 6 (pads last 3 dimensions)",
            widths.len(),
            input.rank()
        );
    }
    match edge {
        Some(edge @ Edge::Reflect) if borders.len() == 3 => edge.pad(input, borders),
        Some(edge) => table::Casts { cpu: Some(Cast::Float), cuda: None }
            .apply([input], |[input]| edge.pad(input, borders)),
        None => wrap_round(input, &borders),
    }
}

impl Tensor {
    /// PyTorch's `constant_pad_nd`.
    pub fn pad(&self, widths: &[i64], value: Number) -> Result {
        let count = widths.len();
        if !count.is_multiple_of(2) {
            fail!(Runtime, "Length of pad must be even but instead it equals {count}");
        }
        if count > 2 * self.rank() {
            fail!(
                Runtime,
                "Length of pad should be no more than twice the number of dimensions of the input. \
                 Pad length is {count}while the input has {}dimensions.",
                self.rank()
            );
        }
        let borders = Border::all(self, widths);
        let way_back: Ints = widths.iter().map(|width| width.saturating_neg()).collect();
        Op::new("ConstantPadNdBackward0", &[self])?.finish(
            || {
                let kept = cropped(self, &borders, 1)?;
                if widths.iter().all(|&width| width <= 0) {
                    return kept.copy();
                }
                let shape = layout::shape_of(&padded_sizes(self, &borders))?;
                let result = self.options().empty_in(self.layout().suggested_for(&shape))?;
                let result = result.filled("pad", value)?;
                cropped(&result, &borders, -1)?.copy_(&kept)?;
                Ok(result)
            },
            move |back| back.grad().pad(&way_back, Number::Int(0)),
        )
    }
}

/// How a border takes its elements from those beside it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edge {
    Reflect,
    Replicate,
}

impl Edge {
    fn node(self, dims: usize) -> &'static str {
        let names = match self {
            Self::Reflect => {
                ["ReflectionPad1DBackward0", "ReflectionPad2DBackward0", "ReflectionPad3DBackward0"]
            }
            Self::Replicate => [
                "ReplicationPad1DBackward0",
                "ReplicationPad2DBackward0",
                "ReplicationPad3DBackward0",
            ],
        };
        names[dims - 1]
    }

    /// Turns coordinates in the result into those in the input.
    fn trace(self, borders: &[Border], place: &mut [u64]) {
        for &Border { dim, size, before, .. } in borders {
            let last = size - 1;
            let at = (place[dim] as i64).saturating_sub(before);
            let source = match self {
                Self::Reflect => last - (last - at.saturating_abs()).abs(),
                Self::Replicate => at,
            };
            place[dim] = source.clamp(0, last) as u64;
        }
    }

    fn check(self, input: &Tensor, borders: &[Border]) -> Result<()> {
        let shape = input.shape();
        let unbatched = borders.len() + 1;
        if shape[shape.len() - unbatched..].contains(&0) {
            fail!(
                Runtime,
                "Expected {unbatched}D or {}D (batch mode) tensor with possibly 0 batch size and \
                 other non-zero dimensions for input, but got: {shape:?}",
                unbatched + 1
            );
        }
        for &Border { dim, size, before, after } in borders.iter().rev() {
            if self == Self::Reflect && before.max(after) >= size {
                let argument = 4 + 2 * (shape.len() - 1 - dim);
                fail!(
                    Runtime,
                    "Argument #{argument}: Padding size should be less than the corresponding \
                     input dimension, but got: padding ({before}, {after}) at dimension {dim} of \
                     input {shape:?}"
                );
            }
        }
        if borders.iter().any(|border| border.padded_size() < 1) {
            fail!(Runtime, "input {shape:?} is too small for this padding");
        }
        Ok(())
    }

    fn pad(self, input: &Tensor, borders: Vec<Border>) -> Result {
        self.check(input, &borders)?;
        let shape = layout::shape_of(&padded_sizes(input, &borders))?;
        let mut op = Op::new(self.node(borders.len()), &[input])?;
        let saved = op.save(input)?;
        let traced = borders.clone();
        op.finish(
            || {
                let out = input.options().empty_in(self.layout_like(input, &shape, &traced))?;
                let source = self.readable(input)?;
                rearrange("pad", &source, out, move |place| {
                    self.trace(&traced, place);
                    true
                })
            },
            move |back| self.gather_back(back.grad(), &back.tensor(saved)?, borders.clone()),
        )
    }

    /// Only the CPU's kernels keep channels last.
    fn layout_like(self, input: &Tensor, shape: &[u64], borders: &[Border]) -> layout::Layout {
        match !input.is_cuda() && input.rank() == borders.len() + 2 {
            true => input.layout().suggested_for(shape),
            false => layout::Layout::row_major(shape),
        }
    }

    fn readable(self, tensor: &Tensor) -> Result {
        if self == Self::Reflect { tensor.contiguous() } else { Ok(tensor.clone()) }
    }

    /// Each element of the input gets the gradients of all its copies.
    fn gather_back(self, grad: &Tensor, input: &Tensor, borders: Vec<Border>) -> Result {
        let out = grad.options().empty_in(self.layout_like(input, &input.shape(), &borders))?;
        sum_by_source("pad_backward", &self.readable(grad)?, out, move |place| {
            self.trace(&borders, place)
        })
    }
}

/// It is made of copies between slices, and autograd follows each.
fn wrap_round(input: &Tensor, borders: &[Border]) -> Result {
    for border in borders {
        if border.before.max(border.after) > border.size {
            fail!(Runtime, "Padding value causes wrapping around more than once.");
        }
        if border.padded_size() < 0 {
            fail!(Runtime, "Negative padding value is resulting in an empty dimension");
        }
    }
    let out = input.options().empty(&layout::shape_of(&padded_sizes(input, borders))?)?;
    let borders: &[Border] = &borders.iter().rev().copied().collect::<Vec<_>>();
    let mut middle = out.clone();
    let mut kept = input.clone();
    for border in borders {
        let Border { dim, size, before, after } = *border;
        let end = border.padded_size() - after.max(0);
        middle = middle.slice(dim as i64, before.max(0), end, 1)?;
        kept = kept.slice(dim as i64, -before.min(0), size + after.min(0), 1)?;
    }
    middle.copy_(&kept)?;
    for (turn, border) in borders.iter().enumerate() {
        // The corners hold nothing yet, and later turns fill them.
        let filled = |part: &Tensor| cropped(&part.data(), &borders[turn + 1..], -1);
        let before = border.before.max(0);
        let after = border.after.max(0);
        let end = border.padded_size() - after;
        let part = |start: i64, width: i64| out.slice(border.dim as i64, start, start + width, 1);
        for (target, source, width) in [(0, end - before, before), (end, before, after)] {
            if width > 0 {
                let target = part(target, width)?;
                let source = part(source, width)?;
                target.copy_by(&source, || {
                    filled(&target)?.copy_(&filled(&source)?).map(|_| target.clone())
                })?;
            }
        }
    }
    Ok(out)
}

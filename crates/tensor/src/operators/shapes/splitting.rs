//! One tensor as views of its pieces. Their gradients are joined again, with zeros for any piece
//! that has none.

use super::rearranging::sum_by_source;
use crate::prelude::*;
use millpond_gpu_sim::price;

const MAX_PIECES: u64 = 1 << 20;

pub(in crate::operators) const SPLITTING: &[Operator] = &[
    operator!("split", METHOD, "Views of consecutive pieces, of one size or of a list of sizes.",
        (input: Tensor, split_size: i64, dim: i64 = 0) => input.split(split_size, dim)),
    operator!("split", METHOD, "", (input: Tensor, split_size: Ints, dim: i64 = 0) =>
        input.split_with_sizes(&split_size, dim)),
    operator!("split", TORCH, "Views of consecutive pieces, of one size or of a list of sizes.",
        (tensor: Tensor, split_size_or_sections: i64, dim: i64 = 0) =>
        tensor.split(split_size_or_sections, dim)),
    operator!("split", TORCH, "", (tensor: Tensor, split_size_or_sections: Ints, dim: i64 = 0) =>
        tensor.split_with_sizes(&split_size_or_sections, dim)),
    operator!("split_with_sizes", BOTH, "Views of consecutive pieces of these sizes.",
        (input: Tensor, split_sizes: Ints, dim: i64 = 0) =>
        input.split_with_sizes(&split_sizes, dim)),
    operator!("chunk", BOTH, "Views of at most this many pieces, all equal but for the last.",
        (input: Tensor, chunks: i64, dim: i64 = 0) => input.chunk(chunks, dim)),
    operator!("tensor_split", BOTH,
        "Views of this many nearly equal pieces, or cut at these places.",
        (input: Tensor, sections: i64, dim: i64 = 0) => input.split_evenly(sections, dim)),
    operator!("tensor_split", BOTH, "", (input: Tensor, indices: Ints, dim: i64 = 0) =>
        input.split_at(&indices, dim)),
    operator!("unbind", BOTH, "A view of each entry of one dimension.",
        (input: Tensor, dim: i64 = 0) => input.unbind(dim)),
    operator!("unfold", METHOD, "A view of sliding windows, which run along a new last dimension.",
        (input: Tensor, dimension: i64, size: i64, step: i64) =>
        input.unfold(dimension, size, step)),
];

impl Tensor {
    fn charge_for_pieces(&self, count: u64) -> Result<()> {
        if count > MAX_PIECES {
            fail!(Limit, "this split passes the limit of {MAX_PIECES} pieces");
        }
        Ok(self.context().simulation().charge(count * price::OBJECT)?)
    }

    /// The size of the dimension that an operator is to split.
    fn size_to_split(&self, name: &str, dim: i64) -> Result<u64> {
        if self.rank() == 0 {
            fail!(Runtime, "{name} expects at least a 1-dimensional tensor");
        }
        self.size(dim)
    }

    fn pieces(&self, node: &'static str, lengths: Vec<u64>, dim: i64) -> Result<Vec<Self>> {
        let dim = self.dimension(dim)?;
        let layout = self.layout();
        let mut start = 0;
        let piece = |&length: &u64| {
            start += length;
            self.alias(self.dtype(), layout.clone().narrowed(dim, start - length, length))
        };
        let pieces = lengths.iter().map(piece).collect::<Vec<_>>();
        Op::new(node, &[self])?.viewing_in_parts(self).finish(
            || Ok(pieces),
            move |back| {
                let or_zeros = |(grad, &length): (&Option<Self>, &u64)| match grad {
                    Some(grad) => Ok(grad.clone()),
                    None => {
                        back.grad().options().zeros(&layout.clone().narrowed(dim, 0, length).shape)
                    }
                };
                let grads = back.grads().iter().zip(&lengths).map(or_zeros);
                Self::cat(&grads.collect::<Result<Vec<_>>>()?, dim as i64)
            },
        )
    }

    pub fn split(&self, length: i64, dim: i64) -> Result<Vec<Self>> {
        let size = self.size_to_split("split", dim)?;
        let Ok(length) = u64::try_from(length) else {
            fail!(Runtime, "split expects split_size be non-negative, but got split_size={length}");
        };
        if length == 0 && size > 0 {
            fail!(
                Runtime,
                "split_size can only be 0 if dimension size is 0, but got dimension size of {size}"
            );
        }
        let count = size.div_ceil(length.max(1)).max(1);
        self.charge_for_pieces(count)?;
        let lengths = (0..count).map(|piece| length.min(size - piece * length));
        self.pieces("SplitBackward0", lengths.collect(), dim)
    }

    pub fn split_with_sizes(&self, lengths: &[i64], dim: i64) -> Result<Vec<Self>> {
        let size = self.size_to_split("split", dim)?;
        if lengths.iter().any(|&length| length < 0) {
            fail!(
                Runtime,
                "split_with_sizes expects split_sizes have only non-negative entries, but got \
                 split_sizes={lengths:?}"
            );
        }
        if lengths.iter().copied().fold(0, i64::saturating_add) != size as i64 {
            fail!(
                Runtime,
                "split_with_sizes expects split_sizes to sum exactly to {size} (input tensor's \
                 size at dimension {dim}), but got split_sizes={lengths:?}"
            );
        }
        self.charge_for_pieces(lengths.len() as u64)?;
        self.pieces("SplitWithSizesBackward0", layout::shape_of(lengths)?.into_vec(), dim)
    }

    pub fn chunk(&self, count: i64, dim: i64) -> Result<Vec<Self>> {
        let size = self.size_to_split("chunk", dim)?;
        if count <= 0 {
            fail!(Runtime, "chunk expects `chunks` to be greater than 0, got: {count}");
        }
        if size == 0 {
            self.charge_for_pieces(count as u64)?;
            return self.split_with_sizes(&vec![0; count as usize], dim);
        }
        self.split(size.div_ceil(count as u64) as i64, dim)
    }

    fn size_to_cut(&self, dim: i64) -> Result<i64> {
        if self.rank() == 0 {
            fail!(
                Runtime,
                "tensor_split expected at least a 1-dimensional tensor, but got a tensor with 0 \
                 dims"
            );
        }
        Ok(self.size(dim)? as i64)
    }

    fn split_evenly(&self, count: i64, dim: i64) -> Result<Vec<Self>> {
        let size = self.size_to_cut(dim)?;
        if count <= 0 {
            fail!(Runtime, "number of sections must be larger than 0, got {count}");
        }
        self.charge_for_pieces(count as u64)?;
        let start = |piece: i64| piece * (size / count) + piece.min(size % count);
        self.split_at(&(1..count).map(start).collect::<Ints>(), dim)
    }

    fn split_at(&self, cuts: &[i64], dim: i64) -> Result<Vec<Self>> {
        let bounds = [&[0], cuts, &[self.size_to_cut(dim)?]].concat();
        self.charge_for_pieces(bounds.len() as u64 - 1)?;
        bounds.windows(2).map(|pair| self.slice(dim, pair[0], pair[1], 1)).collect()
    }

    fn unfold(&self, dim: i64, size: i64, step: i64) -> Result {
        let dim = self.dimension(dim)?;
        let mut layout = self.layout();
        let (length, stride) = layout.dims().nth(dim).unwrap_or((1, 1));
        if size < 0 {
            fail!(Runtime, "size is {size} but must be >= 0");
        }
        let Some(spare) = length.checked_sub(size as u64) else {
            fail!(
                Runtime,
                "maximum size for tensor at dimension {dim} is {length} but size is {size}"
            );
        };
        if step <= 0 {
            fail!(Runtime, "step is {step} but must be > 0");
        }
        if self.rank() > 0 {
            layout.shape[dim] = spare / step as u64 + 1;
            layout.strides[dim] = stride.saturating_mul(step as u64);
        }
        layout.shape.push(size as u64);
        layout.strides.push(stride);
        let shape = self.shape();
        self.viewed("UnfoldBackward0", layout, move |grad| {
            let whole = grad.options().zeros(&shape)?;
            if step >= size {
                whole.unfold(dim as i64, size, step)?.copy_(grad)?;
                return Ok(whole);
            }
            // PyTorch lists the places that the windows cover first.
            let _places = grad.options().of(DType::I64).arange(length - spare % step as u64)?;
            sum_by_source("unfold_backward", grad, whole, move |place| {
                place[dim] = place[dim] * step as u64 + place[place.len() - 1];
            })
        })
    }

    pub fn unbind(&self, dim: i64) -> Result<Vec<Self>> {
        let own_dim = self.dimension(dim)?;
        let count = self.size(own_dim as i64)?;
        self.charge_for_pieces(count)?;
        let entry = |index| self.alias(self.dtype(), self.layout().selected(own_dim, index));
        Op::new("UnbindBackward0", &[self])?.viewing_in_parts(self).finish(
            || Ok((0..count).map(entry).collect::<Vec<_>>()),
            move |back| {
                let model = back.grad();
                let or_zeros = |grad: &Option<Self>| match grad {
                    Some(grad) => Ok(grad.clone()),
                    None => model.options().zeros(&[])?.expand(&model.sizes()),
                };
                Self::stack(&back.grads().iter().map(or_zeros).collect::<Result<Vec<_>>>()?, dim)
            },
        )
    }
}

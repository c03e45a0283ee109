//! Copies that hold each element several times.

use crate::prelude::*;
use millpond_gpu_sim::View;

pub(in crate::operators) const REPEATING: &[Operator] = &[
    operator!("repeat", METHOD, "A copy with the whole tensor repeated along each dimension.",
        (input: Tensor, repeats: Ints) => input.repeat(&repeats)),
    operator!("tile", BOTH, "As `repeat`, with 1 for the leading dimensions that are left out.",
    (input: Tensor, dims: Ints) => {
        let ones = vec![1; input.rank().saturating_sub(dims.len())];
        input.repeat(&[&ones[..], &dims].concat())
    }),
    operator!("repeat_interleave", BOTH,
        "A copy with each entry repeated: all as often, or each by its own count.",
        (input: Tensor, repeats: i64, dim: Option<i64> = None; output_size: Option<i64> = None) =>
        repeat_each(&input, repeats, dim, output_size)),
];

impl Tensor {
    pub fn repeat(&self, counts: &[i64]) -> Result {
        let Some(added) = counts.len().checked_sub(self.rank()) else {
            fail!(
                Runtime,
                "Number of dimensions of repeat dims can not be smaller than number of dimensions \
                 of tensor"
            );
        };
        let own = self.sizes();
        let padded = [&vec![1; added][..], &own].concat();
        let sizes: Ints = padded.iter().zip(counts).map(|(a, &b)| a.saturating_mul(b)).collect();
        let counts = Ints::from(counts);
        Op::new("RepeatBackward0", &[self])?.finish(
            || {
                let result = self.options().empty(&layout::shape_of(&sizes)?)?;
                if result.numel() > 0 {
                    let tile = self.expand(&padded)?.elements()?;
                    self.context().launch("repeat", tiling(&tile, &result.elements()?));
                }
                Ok(result)
            },
            move |back| sum_tiles(back.grad(), &own, &counts),
        )
    }
}

/// Each dimension becomes two: one that counts tiles, and one within a tile.
fn tiling(tile: &View, whole: &View) -> Kernel {
    let [mut source, mut target] =
        [tile, whole].map(|view| view.with_layout(view.offset, Dims::new(), Dims::new()));
    for ((size, from), (length, to)) in tile.dims().zip(whole.dims()) {
        for (size, from, to) in [(length / size, 0, size * to), (size, from, to)] {
            if size > 1 {
                source.shape.push(size);
                source.strides.push(from);
                target.shape.push(size);
                target.strides.push(to);
            }
        }
    }
    Kernel::copy(source, target)
}

fn sum_tiles(grad: &Tensor, sizes: &[i64], counts: &[i64]) -> Result {
    if counts.contains(&0) {
        return grad.options().zeros(&layout::shape_of(sizes)?);
    }
    let added = counts.len() - sizes.len();
    let grad = (0..added).try_fold(grad.clone(), |grad, _| grad.sum_over(&[0], false))?;
    let mut split = Ints::new();
    let mut summed = Ints::new();
    for (&size, &count) in sizes.iter().zip(&counts[added..]) {
        if count != 1 {
            summed.push(split.len() as i64);
            split.push(count);
        }
        split.push(size);
    }
    if summed.is_empty() { Ok(grad) } else { grad.reshape(&split)?.sum_over(&summed, false) }
}

fn repeat_each(input: &Tensor, count: i64, dim: Option<i64>, expected: Option<i64>) -> Result {
    let input = if dim.is_some() { input.clone() } else { input.flatten(0, -1)? };
    let dim = input.dimension(dim.unwrap_or(0))? as i64;
    if count < 0 {
        fail!(Runtime, "Repeats must be non-negative");
    }
    let spread = input.unsqueeze(dim + 1)?;
    let mut sizes = spread.sizes();
    sizes[dim as usize + 1] = count;
    let length = count.saturating_mul(sizes[dim as usize]);
    if let Some(expected) = expected.filter(|&expected| expected != length) {
        fail!(
            Runtime,
            "repeat_interleave: Invalid output_size, expected {length} but got {expected}"
        );
    }
    spread.expand(&sizes)?.copy_in(MemoryFormat::Contiguous)?.flatten(dim, dim + 1)
}

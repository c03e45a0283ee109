//! Copies that hold each element several times.

use crate::ErrorKind;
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
    operator!("repeat_interleave", BOTH, "",
        (input: Tensor, repeats: Tensor, dim: Option<i64> = None; output_size: Option<i64> = None)
        => async repeat_by_counts(&input, &repeats, dim, output_size).await),
];

impl Tensor {
    pub fn repeat_interleave(&self, count: i64, dim: i64) -> Result {
        repeat_each(self, count, Some(dim), None)
    }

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

async fn repeat_by_counts(
    input: &Tensor,
    counts: &Tensor,
    dim: Option<i64>,
    expected: Option<i64>,
) -> Result {
    let input = if dim.is_some() { input.clone() } else { input.flatten(0, -1)? };
    let dim = dim.unwrap_or(0);
    let size = input.size(dim)?;
    let counts = match counts.shape()[..] {
        [] | [1] => counts.reshape(&[1])?.expand(&[size as i64])?,
        [length] if length == size => counts.clone(),
        [length] => fail!(
            Runtime,
            "repeats must have the same size as input along dim, but got repeats.size(0) = \
             {length} and input.size({dim}) = {size}"
        ),
        _ => fail!(Runtime, "repeats must be 0-dim or 1-dim tensor"),
    };
    let places = repeated_places(&counts, expected).await?;
    input.index_select(dim, &places)
}

/// Each place, as often as its count says. Unless their number is given, the host waits to read it.
async fn repeated_places(counts: &Tensor, expected: Option<i64>) -> Result {
    if !matches!(counts.dtype(), DType::I32 | DType::I64) {
        let kernel =
            if counts.is_cuda() { "repeat_interleave_cuda" } else { "repeat_interleave_cpu" };
        return types::not_implemented(kernel, counts.dtype());
    }
    if counts.numel() == 0 {
        return counts.empty_like();
    }
    let packed = counts.contiguous()?;
    let ends = counts.cumsum(0)?;
    let length = match expected {
        Some(length) => length,
        None => {
            let Some(total) = ends.select(0, -1)?.item().await? else {
                return Err(Error::not_modelled(
                    "Repeating by unknown counts",
                    "Give `output_size`.",
                ));
            };
            if counts.min()?.item().await?.is_some_and(|least| least.to_i64() < 0) {
                fail!(Runtime, "repeats can not be negative");
            }
            total.to_i64()
        }
    };
    let places = counts.options().empty(&layout::shape_of(&[length])?)?;
    let report = counts.context().assertion();
    let kind = if counts.is_cuda() { ErrorKind::Accelerator } else { ErrorKind::Runtime };
    Launch::new("repeat_interleave", &[&packed, &ends], &[&places]).run(move |views| {
        let counts = views.read::<i64>(0);
        let add = |total: i64, &count: &i64| total.checked_add(count).filter(|_| count >= 0);
        if counts.iter().try_fold(0, add) != Some(length) {
            let message = "allocated size does not match required size";
            return report(Error::Operator(kind, message.to_owned()));
        }
        let runs = (0..).zip(counts).flat_map(|(place, count)| (0..count).map(move |_| place));
        views.write(0, &runs.collect::<Vec<i64>>());
    })?;
    Ok(places)
}

//! Trading channels for pixels, and back.

use crate::prelude::*;

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    operator!("pixel_shuffle", TORCH, "Turns groups of channels into squares of pixels.",
        (input: Tensor, upscale_factor: i64) => shuffle(&input, upscale_factor)),
    operator!("pixel_unshuffle", TORCH, "Turns squares of pixels into groups of channels.",
        (input: Tensor, downscale_factor: i64) => unshuffle(&input, downscale_factor)),
];

/// The channels, the height and the width.
fn checked(name: &str, argument: &str, input: &Tensor, factor: i64) -> Result<[i64; 3]> {
    let Some(&sizes) = input.sizes().last_chunk() else {
        fail!(
            Runtime,
            "{name} expects input to have at least 3 dimensions, but got input with {} \
             dimension(s)",
            input.rank()
        );
    };
    if factor <= 0 {
        fail!(Runtime, "{name} expects a positive {argument}, but got {factor}");
    }
    Ok(sizes)
}

fn shuffle(input: &Tensor, factor: i64) -> Result {
    let [channels, height, width] = checked("pixel_shuffle", "upscale_factor", input, factor)?;
    let square = factor.saturating_mul(factor);
    if channels % square != 0 {
        fail!(
            Runtime,
            "pixel_shuffle expects its input's 'channel' dimension to be divisible by the square \
             of upscale_factor, but input.size(-3)={channels} is not divisible by {square}"
        );
    }
    let split = [channels / square, factor, factor, height, width];
    let joined = [channels / square, height.saturating_mul(factor), width.saturating_mul(factor)];
    Op::new("PixelShuffleBackward0", &[input])?.finish(
        || regrouped(input, split, [0, 3, 1, 4, 2], joined),
        move |back| unshuffle(back.grad(), factor),
    )
}

fn unshuffle(input: &Tensor, factor: i64) -> Result {
    let [channels, height, width] = checked("pixel_unshuffle", "downscale_factor", input, factor)?;
    for (side, dim, size) in [("height", -2, height), ("width", -1, width)] {
        if size % factor != 0 {
            fail!(
                Runtime,
                "pixel_unshuffle expects {side} to be divisible by downscale_factor, but \
                 input.size({dim})={size} is not divisible by {factor}"
            );
        }
    }
    let split = [channels, height / factor, factor, width / factor, factor];
    let joined = [channels.saturating_mul(factor.saturating_mul(factor)), split[1], split[3]];
    Op::new("PixelUnshuffleBackward0", &[input])?.finish(
        || regrouped(input, split, [0, 2, 4, 1, 3], joined),
        move |back| shuffle(back.grad(), factor),
    )
}

/// Splits the last three dimensions into five, puts those in another order, and joins them.
fn regrouped(input: &Tensor, split: [i64; 5], order: [i64; 5], joined: [i64; 3]) -> Result {
    let batch = &input.sizes()[..input.rank() - 3];
    let first = batch.len() as i64;
    let order: Ints = (0..first).chain(order.map(|dim| first + dim)).collect();
    let moved = input.reshape(&[batch, &split].concat())?.permute(&order)?;
    let result =
        moved.copy_in(MemoryFormat::Contiguous)?.view(&[batch, &joined].concat())?.detach();
    match input.layout().suggested_format() {
        MemoryFormat::ChannelsLast if !input.is_cuda() => {
            result.copy_in(MemoryFormat::ChannelsLast)
        }
        _ => Ok(result),
    }
}

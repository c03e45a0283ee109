//! The largest element of each window, and where it lies in its plane.

use crate::prelude::*;

/// `window` is given one of the last `dims` dimensions and a result's place along it, and lists the
/// elements that it sees there. No window has more than `area` elements.
pub(super) fn find(
    name: &'static str,
    input: &Tensor,
    results: [&Tensor; 2],
    [dims, area]: [u64; 2],
    window: impl Fn(usize, u64) -> Vec<usize> + 'static,
) -> Result<()> {
    let first = input.rank() - dims as usize;
    let before = Dims::from_slice(&input.shape()[first..]);
    let after = Dims::from_slice(&results[0].shape()[first..]);
    let count = results[0].numel();
    let work = count.saturating_mul(area).saturating_mul(2);
    Launch::new(name, &[input], &results).costing(work).run(move |operands| {
        let values = operands.read::<f64>(0);
        let mut largest = vec![f64::NEG_INFINITY; count as usize];
        let mut places = vec![0i64; count as usize];
        let positions = layout::numel(&after) as usize;
        for position in 0..positions {
            let mut seen = vec![0];
            for (dim, &size) in before.iter().enumerate() {
                let place = position as u64 / layout::numel(&after[dim + 1..]) % after[dim];
                let own = window(dim, place);
                let within = |outer: usize| own.iter().map(move |at| outer * size as usize + at);
                seen = seen.into_iter().flat_map(within).collect();
            }
            for (index, plane) in values.chunks(layout::numel(&before) as usize).enumerate() {
                let beats = |a: usize, b: usize| plane[b] > plane[a] || plane[b].is_nan();
                let best = seen.iter().copied().reduce(|a, b| if beats(a, b) { b } else { a });
                if let Some(best) = best {
                    largest[index * positions + position] = plane[best];
                    places[index * positions + position] = best as i64;
                }
            }
        }
        operands.write(0, &largest);
        operands.write(1, &places);
    })
}

/// Gives each result's gradient to the element that it was.
pub(super) fn route(
    name: &'static str,
    [grad, places]: [&Tensor; 2],
    slopes: &Tensor,
    dims: usize,
) -> Result<()> {
    let plane_of =
        |tensor: &Tensor| layout::numel(&tensor.shape()[tensor.rank() - dims..]) as usize;
    let [area, positions] = [slopes, grad].map(plane_of);
    let count = slopes.numel() as usize;
    Launch::new(name, &[grad, places], &[slopes]).run(move |operands| {
        let mut slopes = vec![0.0; count];
        let pairs = operands.read::<f64>(0).into_iter().zip(operands.read::<i64>(1));
        for (index, (grad, place)) in pairs.enumerate() {
            // The program can have changed the places behind autograd's back.
            if let Some(slope) = slopes[index / positions * area..][..area].get_mut(place as usize)
            {
                *slope += grad;
            }
        }
        operands.write(0, &slopes);
    })
}

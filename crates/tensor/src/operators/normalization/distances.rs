//! How alike two vectors are.

use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("cosine_similarity", TORCH, "The cosine of the angle between vectors.",
        (x1: Tensor, x2: Tensor, dim: i64 = 1, eps: f64 = 1e-8) =>
        cosine_similarity(&x1, &x2, dim, eps))
    .autocast_on_cuda(Cast::Float),
    operator!("pairwise_distance", TORCH, "The `p`-norm of the difference between rows.",
    (x1: Tensor, x2: Tensor, p: f64 = 2.0, eps: f64 = 1e-6, keepdim: bool = false) => {
        x1.sub(&x2)?.add(eps)?.norm_along(p, -1, keepdim)
    }),
];

fn cosine_similarity(first: &Tensor, second: &Tensor, dim: i64, eps: f64) -> Result {
    let operands = [first, second].map(|side| Operand::Tensor(side.clone()));
    let dtype = types::common(&operands, first.context());
    if dtype.category() != Category::Float {
        let name = types::scalar_name(dtype);
        fail!(Runtime, "expected common dtype to be floating point, yet common dtype is {name}");
    }
    if eps < 0.0 {
        fail!(Runtime, "eps must be non-negative, got: {eps}");
    }
    let floating =
        |side: &Tensor| side.to_dtype(if side.is_floating_point() { side.dtype() } else { dtype });
    let first = floating(first)?;
    let second = floating(second)?;
    let shape = layout::broadcast(&first.shape(), &second.shape())?;
    let expanded = |side: Tensor| {
        if side.shape() == shape { Ok(side) } else { side.expand(&layout::signed(&shape)) }
    };
    let first = expanded(first)?;
    let second = expanded(second)?;

    // Each norm is copied, since its derivative needs the value from before the clamp.
    let length = |side: &Tensor| {
        let norm = side.vector_norm(2.0, &[dim], true)?;
        norm.copy()
    };
    let lengths = [length(&first)?, length(&second)?];
    let least = first.options().of(types::accumulator(dtype)).full(&[], eps)?;
    {
        let _hidden = first.context().without_grad();
        lengths.iter().try_for_each(|length| length.clamp_min_(&least).map(drop))?;
    }
    let second = second.div(&lengths[1])?;
    let first = first.div(&lengths[0])?;
    let products = first.mul(&second)?;
    products.sum_over(&[dim], false)
}

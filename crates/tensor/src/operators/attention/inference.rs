//! The fused steps that `MultiheadAttention` and `TransformerEncoderLayer` take when nothing needs
//! a gradient.

use super::choice::Backend;
use super::{Attention, Settings};
use crate::operators::activations::smooth::gelu;
use crate::operators::products::matmul;
use crate::operators::reductions::softmax::softmax_in_place;
use crate::prelude::*;

pub(in crate::operators) const OPERATORS: &[Operator] = &[
    operator!("_self_attention", NN, "",
    (input: Tensor, heads: i64, parameters: Vec<Tensor>, mask: Option<Tensor>, need_weights: bool,
     average: bool) => {
        // A product is arranged differently for operands that need gradients, and these do not.
        let parameters: Vec<Tensor> = parameters.iter().map(Tensor::detach).collect();
        let input = input.detach();
        let Ok([weight, bias, out_weight, out_bias]) = <[Tensor; 4]>::try_from(parameters) else {
            fail!(Value, "self-attention takes two weights, each with its bias");
        };
        let layer = SelfAttention::new(input, heads, [weight, bias], [out_weight, out_bias])?;
        if mask.is_none() && !need_weights && layer.has_fused_kernel()? {
            return Ok(vec![layer.fused()?].into());
        }
        layer.in_steps(mask.as_ref(), need_weights.then_some(average))
    }),
    operator!("_addmm_activation", TORCH, "",
    (input: Tensor, mat1: Tensor, mat2: Tensor; use_gelu: bool = false) => {
        let result = input.addmm(&mat1, &mat2)?;
        // cuBLASLt has only the approximation.
        let form = if result.is_cuda() { "tanh" } else { "none" };
        if use_gelu { gelu(&result, form, &result.itself()) } else { result.relu_() }
    }),
];

struct SelfAttention {
    input: Tensor,
    /// Batch, length, heads and the width of a head.
    sizes: [i64; 4],
    /// Each is a weight and a bias.
    inward: [Tensor; 2],
    outward: [Tensor; 2],
}

impl SelfAttention {
    fn new(input: Tensor, heads: i64, inward: [Tensor; 2], outward: [Tensor; 2]) -> Result<Self> {
        let [batch, length, width] = input.sizes()[..] else {
            fail!(Runtime, "expected 3-D `query`, got {}-D tensor", input.rank());
        };
        let expected = inward[0].size(-1)? as i64;
        if width != expected {
            fail!(Runtime, "passed-in embed_dim {expected} didn't match last dim of query {width}");
        }
        if heads <= 0 || width % heads != 0 {
            fail!(Runtime, "`embed_dim` must divide evenly by `num_heads`");
        }
        Ok(Self { input, sizes: [batch, length, heads, width / heads], inward, outward })
    }

    fn call(&self, [query, key, value]: [&Tensor; 3]) -> Result<Attention> {
        let split = |tensor: &Tensor| tensor.view(&self.sizes)?.transpose(1, 2);
        let settings = Settings::default();
        Ok(Attention {
            query: split(query)?,
            key: split(key)?,
            value: split(value)?,
            mask: None,
            settings,
        })
    }

    fn has_fused_kernel(&self) -> Result<bool> {
        let is_possible = self.input.is_cuda() && self.input.numel() > 0;
        Ok(is_possible && self.call([&self.input; 3])?.choose()? != Backend::Math)
    }

    fn fused(&self) -> Result {
        let projected = self.input.linear(&self.inward[0], Some(&self.inward[1]))?;
        let parts = projected.chunk(3, -1)?;
        let mixed = self.call([&parts[0], &parts[1], &parts[2]])?.run()?;
        let joined = mixed.transpose(1, 2)?.reshape(&self.input.sizes())?;
        joined.linear(&self.outward[0], Some(&self.outward[1]))
    }

    /// The query, the key and the value, in one block.
    fn projected(&self) -> Result<Vec<Tensor>> {
        let [batch, length, heads, width] = self.sizes;
        let product = self.input.matmul(&self.inward[0].t()?)?;
        let all = product.options().empty(&layout::shape_of(&[3, batch, heads, length, width])?)?;
        all.copy_(&product.view(&[batch, length, 3, heads, width])?.permute(&[2, 0, 3, 1, 4])?)?;
        all.add_(self.inward[1].reshape(&[3, 1, heads, 1, width])?)?;
        let parts = all.view(&[3, batch * heads, length, width])?.unbind(0)?;
        parts[0].mul_(1.0 / (width as f64).sqrt())?;
        Ok(parts)
    }

    /// The result, and then the weights if `averages` says how they are wanted.
    fn in_steps(&self, mask: Option<&Tensor>, averages: Option<bool>) -> Result<Vec<Tensor>> {
        if self.input.numel() == 0 {
            return Ok(vec![self.input.empty_like()?]);
        }
        let [batch, length, heads, width] = self.sizes;
        let parts = self.projected()?;
        let mut weights =
            parts[0].bmm(&parts[1].transpose(2, 1)?)?.view(&[batch, heads, length, length])?;
        match mask {
            Some(mask) => weights = masked_softmax(&weights, &mask.to_dtype(DType::Bool)?)?,
            None => softmax_in_place(&weights)?,
        }
        // The query is no longer needed, so the result takes its place.
        matmul(&weights.flatten(0, 1)?, &parts[2], &Destination::Out(parts[0].clone()))?;
        let weights = Some(weights).zip(averages);
        let by_length = parts[0].view(&[batch, heads, length, width])?.transpose(1, 2)?;
        let rows = by_length.contiguous()?.view(&[batch * length, heads * width])?;
        let result =
            rows.linear(&self.outward[0], Some(&self.outward[1]))?.view(&self.input.sizes())?;
        drop(rows);
        Ok(match weights {
            Some((weights, true)) => vec![result, weights.sum_over(&[1], false)?.div_(heads)?],
            Some((weights, false)) => vec![result, weights],
            None => vec![result],
        })
    }
}

/// `mask` has the shape of the scores, or says which keys of each sample are padding.
fn masked_softmax(scores: &Tensor, mask: &Tensor) -> Result {
    const LONGEST_ROW: u64 = 1024;
    let result = scores.empty_like()?;
    let spread = if mask.rank() == 2 { mask.unsqueeze(1)?.unsqueeze(1)? } else { mask.clone() };
    let length = scores.size(-1)?;
    let fits_one_warp = length <= LONGEST_ROW && length * scores.dtype().size() <= 4 * LONGEST_ROW;
    if !fits_one_warp || !mask.is_contiguous() {
        return scores.masked_fill(&spread, f64::NEG_INFINITY)?.softmax(-1);
    }
    result.copy_(scores)?.masked_fill_(&spread, f64::NEG_INFINITY)?;
    softmax_in_place(&result)?;
    Ok(result)
}

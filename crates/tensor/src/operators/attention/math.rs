//! Attention made of ordinary operators. It keeps the square of scores, in `float32`.

use super::{Attention, additive};
use crate::Switch;
use crate::operators::reductions::softmax::safe_softmax;
use crate::prelude::*;

pub(super) fn attend(call: &Attention) -> Result {
    let dtype = call.query.dtype();
    let widens = matches!(dtype, DType::F16 | DType::BF16)
        && !call.query.context().is_on(Switch::HalfMathAttention);
    let wide = if widens { DType::F32 } else { dtype };
    let wide_query = call.query.to_dtype(wide)?;
    let wide_key = call.key.to_dtype(wide)?;
    let wide_value = call.value.to_dtype(wide)?;

    // Each factor takes the root of the scale, so that their product cannot overflow.
    let scale = call.scale()?;
    let root = scale.abs().sqrt();
    let query = wide_query.mul(root.copysign(scale))?;
    let mask = match call.settings.is_causal {
        true => Some(causal_mask(&query, &wide_key)?),
        false => call.mask.clone(),
    };
    let [key, value] = match call.settings.is_grouped {
        true => with_heads_of(&query, [&wide_key, &wide_value])?,
        false => [wide_key.clone(), wide_value.clone()],
    };

    let mut weights = query.matmul(&key.transpose(-2, -1)?.mul(root)?)?;
    if let Some(mask) = &mask {
        weights.add_(mask)?;
    }
    weights = safe_softmax(&weights)?;
    if call.settings.dropout > 0.0 {
        weights = weights.dropout(call.settings.dropout)?;
    }
    // PyTorch also returns the weights in the input's type, to a caller that drops them.
    let _returned = weights.to_dtype(dtype)?;
    weights.matmul(&value)?.to_dtype(dtype)
}

fn causal_mask(query: &Tensor, key: &Tensor) -> Result {
    let shape = [query.size(-2)?, key.size(-2)?];
    let allowed = query.options().of(DType::Bool).ones(&shape)?.tril(0)?;
    additive(&allowed, query.dtype())
}

fn with_heads_of(query: &Tensor, [key, value]: [&Tensor; 2]) -> Result<[Tensor; 2]> {
    let heads = query.size(-3)?;
    let own = [key.size(-3)?, value.size(-3)?];
    if own == [heads; 2] {
        return Ok([key.clone(), value.clone()]);
    }
    if own.iter().any(|&own| !heads.is_multiple_of(own)) {
        fail!(Runtime, "Number of heads in key and value must divide the number of heads in query");
    }
    let [of_key, of_value] = own.map(|own| (heads / own) as i64);
    Ok([key.repeat_interleave(of_key, -3)?, value.repeat_interleave(of_value, -3)?])
}

//! Scaled dot-product attention, which runs one of several kernels that keep very different
//! amounts of memory.

mod arithmetic;
mod choice;
mod efficient;
mod flash;
pub(super) mod inference;
mod math;

use crate::prelude::*;
use choice::Backend;

pub(super) const OPERATORS: &[Operator] = &[operator!("scaled_dot_product_attention", NN,
"`softmax(query @ key.mT * scale + attn_mask) @ value`, by the kernel that an A100 would take.",
(query: Tensor, key: Tensor, value: Tensor, attn_mask: Option<Tensor> = None,
 dropout_p: f64 = 0.0, is_causal: bool = false;
 scale: Option<f64> = None, enable_gqa: bool = false) => {
    let settings = Settings { dropout: dropout_p, is_causal, scale, is_grouped: enable_gqa };
    Attention { query, key, value, mask: attn_mask, settings }.run()
})
.autocast(Cast::Lower)];

#[derive(Clone, Copy, Default)]
struct Settings {
    dropout: f64,
    is_causal: bool,
    scale: Option<f64>,
    /// Whether several heads of the query may share one of the key and the value.
    is_grouped: bool,
}

/// One call. The fused kernels take tensors of batch × heads × length × width.
#[derive(Clone)]
struct Attention {
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Option<Tensor>,
    settings: Settings,
}

impl Attention {
    fn inputs(&self) -> [&Tensor; 3] {
        [&self.query, &self.key, &self.value]
    }

    fn scale(&self) -> Result<f64> {
        let width = self.query.size(-1)? as f64;
        Ok(self.settings.scale.unwrap_or(1.0 / width.sqrt()))
    }

    fn run(mut self) -> Result {
        self.check()?;
        if self.inputs().iter().any(|input| input.numel() == 0) {
            return self.of_nothing();
        }
        if let Some(batched) = self.with_batch()? {
            return batched.run()?.squeeze(0);
        }
        let backend = self.choose()?;
        // The caller's mask outlives the call, and one made from it only as long as it is used.
        let given = self.mask.take();
        self.mask = given.as_ref().map(|mask| additive(mask, self.query.dtype())).transpose()?;
        match backend {
            Backend::Flash => flash::on_device(self),
            Backend::HostFlash => flash::on_host(&self),
            Backend::Efficient => efficient::attend(self),
            Backend::Math => math::attend(&self),
        }
    }

    fn check(&self) -> Result<()> {
        let [query, key, value] = self.inputs().map(|input| types::cpp_name(input.dtype()));
        if query != key || query != value {
            fail!(
                Runtime,
                "Expected query, key, and value to have the same dtype, but got query.dtype: \
                 {query} key.dtype: {key} and value.dtype: {value} instead."
            );
        }
        let devices = self.inputs().map(Tensor::device);
        if devices != [devices[0]; 3] {
            let [query, key, value] = devices;
            fail!(
                Runtime,
                "Expected query, key, and value to have the same device type, but got \
                 query.device: {query} key.device: {key} and value.device: {value} instead."
            );
        }
        let ranks = self.inputs().map(Tensor::rank);
        if ranks.iter().any(|&rank| rank < 2) {
            let [query, key, value] = ranks;
            fail!(
                Runtime,
                "Expected query, key, and value to all be  at least 2 dimensional, but got \
                 query.dim: {query} key.dim: {key} and value.dim: {value} instead."
            );
        }
        if self.key.size(-2)? != self.value.size(-2)? {
            fail!(Runtime, "Key and Value must have the same sequence length");
        }
        let Some(mask) = &self.mask else { return Ok(()) };
        if ![DType::Bool, DType::F32, self.query.dtype()].contains(&mask.dtype()) {
            fail!(
                Runtime,
                "Expected attn_mask dtype to be bool or float or to match query dtype, but got \
                 attn_mask.dtype: {} and  query.dtype: {query} instead.",
                types::cpp_name(mask.dtype())
            );
        }
        if self.settings.is_causal {
            fail!(
                Runtime,
                "_scaled_dot_product_attention: Explicit attn_mask should not be set when \
                 is_causal=True"
            );
        }
        Ok(())
    }

    /// Zeros that depend on every input, so that each gets a gradient.
    fn of_nothing(&self) -> Result {
        let mut shape = self.query.shape();
        shape[self.query.rank() - 1] = self.value.size(-1)?;
        let zeros = self.query.options().zeros(&shape)?;
        let of_value = self.value.sum()?;
        let of_key = self.key.sum()?;
        let of_query = self.query.sum()?;
        let pair = of_query.add(&of_key)?;
        let total = pair.add(&of_value)?;
        zeros.add(total.mul(0)?)
    }

    /// The same with a batch of one, if it has heads but no batch.
    fn with_batch(&self) -> Result<Option<Self>> {
        if self.inputs().map(Tensor::rank) != [3; 3] {
            return Ok(None);
        }
        let lift = |mask: &Tensor| (mask.rank()..4).try_fold(mask.clone(), |it, _| it.unsqueeze(0));
        Ok(Some(Self {
            query: self.query.unsqueeze(0)?,
            key: self.key.unsqueeze(0)?,
            value: self.value.unsqueeze(0)?,
            mask: self.mask.as_ref().map(lift).transpose()?,
            settings: self.settings,
        }))
    }
}

/// A mask of flags as one that is added to the scores.
fn additive(mask: &Tensor, dtype: DType) -> Result {
    match mask.dtype() {
        DType::Bool => mask.choose(0.0, mask.options().of(dtype).full(&[], f64::NEG_INFINITY)?),
        _ => Ok(mask.clone()),
    }
}

/// Whether every row starts where the kernels can load 16 bytes at once.
fn has_aligned_rows(tensor: &Tensor) -> bool {
    let is_aligned = |elements: u64| (elements * tensor.dtype().size()).is_multiple_of(16);
    let layout = tensor.layout();
    let mut outer = layout.dims().rev().skip(1);
    is_aligned(layout.offset) && outer.all(|(size, stride)| size <= 1 || is_aligned(stride))
}

/// Swaps heads and length. The kernels on a GPU have the length outermost.
fn swapped(tensor: &Tensor) -> Result {
    Ok(tensor.transpose(1, 2)?.detach())
}

/// A new tensor of this one's shape and type, with the length outside the heads.
fn empty_by_length(model: &Tensor, width: u64) -> Result {
    let shape = model.shape();
    swapped(&model.options().empty(&[shape[0], shape[2], shape[1], width])?)
}

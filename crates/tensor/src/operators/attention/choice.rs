//! Which kernel takes a call: the first that is switched on and can.

use super::{Attention, has_aligned_rows};
use crate::Switch;
use crate::prelude::*;

/// The widest head that flash attention takes.
const WIDEST_FLASH_HEAD: u64 = 256;
const USUAL_ORDER: [Switch; 4] = [
    Switch::FlashAttention,
    Switch::EfficientAttention,
    Switch::MathAttention,
    Switch::CudnnAttention,
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backend {
    Flash,
    HostFlash,
    Efficient,
    Math,
}

impl Attention {
    pub(super) fn choose(&self) -> Result<Backend> {
        let context = self.query.context();
        if !self.query.is_cuda() {
            return self.choose_on_host();
        }
        let order = context.preferred_attention().into_iter().chain(USUAL_ORDER);
        for switch in order.filter(|&switch| context.is_on(switch)) {
            match switch {
                Switch::FlashAttention if self.suits_flash() => return Ok(Backend::Flash),
                Switch::EfficientAttention if self.suits_efficient() => {
                    return Ok(Backend::Efficient);
                }
                Switch::MathAttention => return Ok(Backend::Math),
                Switch::CudnnAttention if self.is_half() && self.has_fused_shapes() => {
                    let instead = "Allow flash, efficient or math attention ahead of it.";
                    return Err(Error::not_modelled("cuDNN's attention", instead));
                }
                _ => {}
            }
        }
        fail!(Runtime, "No available kernel. Aborting execution.")
    }

    fn choose_on_host(&self) -> Result<Backend> {
        let context = self.query.context();
        if context.is_on(Switch::FlashAttention) && self.suits_host_flash()? {
            return Ok(Backend::HostFlash);
        }
        if !context.is_on(Switch::MathAttention) {
            fail!(
                Runtime,
                "No viable backend for scaled_dot_product_attention was found. This is likely due \
                 to turning off both the math kernel and the fused kernels."
            );
        }
        Ok(Backend::Math)
    }

    fn is_half(&self) -> bool {
        matches!(self.query.dtype(), DType::F16 | DType::BF16)
    }

    fn sizes_along(&self, dim: usize) -> [u64; 3] {
        self.inputs().map(|input| input.shape()[dim])
    }

    /// Nothing is broadcast, except that heads of the query may share a key and a value.
    fn has_fused_shapes(&self) -> bool {
        if self.inputs().map(Tensor::rank) != [4; 3] {
            return false;
        }
        let [heads, of_key, of_value] = self.sizes_along(1);
        let may_share = self.settings.is_grouped || of_key == 1;
        all_equal(self.sizes_along(0))
            && of_key == of_value
            && (heads == of_key || (may_share && heads.is_multiple_of(of_key)))
    }

    fn has_packed_rows(&self) -> bool {
        self.inputs().into_iter().all(is_packed)
    }

    fn suits_flash(&self) -> bool {
        if !self.is_half() || self.mask.is_some() || !self.has_fused_shapes() {
            return false;
        }
        let [queries, keys, _] = self.sizes_along(2);
        let widths = self.sizes_along(3);
        all_equal(widths)
            && widths[0] <= WIDEST_FLASH_HEAD
            && (!self.settings.is_causal || queries == keys)
            && (self.has_packed_rows() || widths[0] == 1)
    }

    fn suits_efficient(&self) -> bool {
        let dtype = self.query.dtype();
        if !(self.is_half() || dtype == DType::F32) || !self.has_fused_shapes() {
            return false;
        }
        let widths = self.sizes_along(3);
        widths[0] == widths[1]
            && widths.iter().all(|width| (width * dtype.size()).is_multiple_of(16))
            && self.has_packed_rows()
            && self.mask.as_ref().is_none_or(is_packed)
            && self.inputs().into_iter().all(has_aligned_rows)
    }

    fn suits_host_flash(&self) -> Result<bool> {
        if !self.query.is_floating_point() || self.settings.dropout > 0.0 {
            return Ok(false);
        }
        Ok(self.has_fused_shapes()
            && self.mask.as_ref().map_or(Ok(true), |mask| self.is_plain_mask(mask))?
            && all_equal(self.sizes_along(3))
            && self.has_packed_rows())
    }

    fn is_plain_mask(&self, mask: &Tensor) -> Result<bool> {
        if mask.requires_grad() {
            return Ok(false);
        }
        mask.size(-2)?;
        Ok(matches!(mask.rank(), 2 | 4) && layout::can_expand(&mask.shape(), &self.score_shape()))
    }

    pub(super) fn score_shape(&self) -> Dims {
        let mut shape = self.query.shape();
        shape[3] = self.key.shape()[2];
        shape
    }
}

fn all_equal(sizes: [u64; 3]) -> bool {
    sizes == [sizes[0]; 3]
}

fn is_packed(tensor: &Tensor) -> bool {
    tensor.strides().last() == Some(&1)
}

//! Adding a gradient to a tensor's `grad`.

use crate::layout::Layout;
use crate::prelude::*;

/// An optimiser's fast kernels need a gradient that is laid out as its parameter is.
fn is_laid_out_for(grad: &Tensor, leaf: &Tensor) -> bool {
    if !leaf.is_dense() {
        return grad.is_contiguous();
    }
    let matches = |((size, stride), wanted): ((u64, u64), u64)| match size {
        1 => stride != 0,
        _ => stride == wanted,
    };
    grad.layout().dims().zip(leaf.strides()).all(matches)
}

/// The leaf keeps the gradient's own memory if nothing else holds that tensor.
pub(super) fn accumulate(leaf: &Tensor, grad: Tensor) -> Result<()> {
    let builds_graph = leaf.context().is_grad_enabled();
    let total = match leaf.grad() {
        Some(total) if builds_graph => total.add(&grad)?,
        Some(total) => return total.add_(&grad).map(drop),
        None if !builds_graph && grad.is_sole_handle() && is_laid_out_for(&grad, leaf) => {
            grad.detach()
        }
        None if leaf.is_dense() => {
            grad.options().empty_in(Layout { offset: 0, ..leaf.layout() })?.copy_(&grad)?
        }
        None => grad.copy_in(MemoryFormat::Contiguous)?,
    };
    leaf.set_grad(Some(total))
}

/// For a tensor that is no leaf, whose gradient goes on through the graph.
pub(super) fn retain(tensor: &Tensor, grad: &Tensor) -> Result<()> {
    let total = match tensor.grad() {
        Some(total) => total.add(grad)?,
        None => grad.copy_in(MemoryFormat::Contiguous)?,
    };
    tensor.set_grad(Some(total))
}

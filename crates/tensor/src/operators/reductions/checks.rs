//! Checks that reductions, normalisation and losses share.

use crate::prelude::*;

pub(crate) fn check_real(name: &str, input: &Tensor) -> Result<()> {
    if input.is_complex() {
        let what = format!("`{name}` of complex numbers");
        return Err(Error::not_modelled(&what, "Work on the real and imaginary parts."));
    }
    Ok(())
}

/// A result that was asked for in whole numbers cannot carry a gradient.
pub(super) fn check_followable(input: &Tensor, result: Tensor) -> Result {
    let is_followed = input.requires_grad() && input.context().is_grad_enabled();
    if is_followed && !types::is_differentiable(result.dtype()) {
        fail!(Runtime, "Autograd not support dtype: {}", types::scalar_name(result.dtype()));
    }
    Ok(result)
}

/// `method` is what PyTorch's message calls the operator.
pub(crate) fn check_same_device(
    method: &str,
    input: &Tensor,
    others: &[(&str, Option<&Tensor>)],
) -> Result<()> {
    for &(name, other) in others {
        if let Some(other) = other.filter(|other| other.device() != input.device()) {
            return Err(Error::stray_argument(method, name, other.device(), input.device()));
        }
    }
    Ok(())
}

/// For a kernel that reads its arguments without converting them.
pub(crate) fn check_same_type(wanted: DType, given: Option<&Tensor>) -> Result<()> {
    if let Some(given) = given.filter(|given| given.dtype() != wanted) {
        let [wanted, given] = [wanted, given.dtype()].map(types::scalar_name);
        fail!(Runtime, "expected scalar type {wanted} but found {given}");
    }
    Ok(())
}

/// The name that PyTorch's messages give a kernel: on the CPU, and on a GPU.
pub(crate) fn kernel_for<'a>(input: &Tensor, [cpu, cuda]: [&'a str; 2]) -> &'a str {
    if input.is_cuda() { cuda } else { cpu }
}

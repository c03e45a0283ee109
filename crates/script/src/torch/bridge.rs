//! All that `torch.cuda` and `millpond` need of tensors and devices.

use super::tensors::{self, Device, Tensor, ValueExt};
use millpond_gpu_sim::OwnedView;
use millpond_python::{Natives, Outcome, Value, Vm};

/// `torch.cuda`'s functions that seed its generator.
pub(crate) const CUDA_RANDOM: Natives = |members| tensors::add(members, "torch.cuda");

/// `millpond.matrix_inverse`.
pub(crate) const SOLVER: Natives = |members| tensors::add(members, "millpond");

/// A new tensor that looks at a block.
pub(crate) fn tensor(vm: &Vm, contents: OwnedView) -> Outcome {
    Ok(Tensor::new(vm, contents).into())
}

/// What a tensor looks at. Any other value is a `TypeError`.
pub(crate) fn contents(value: &Value) -> Outcome<OwnedView> {
    let tensor = value.tensor()?;
    Ok(OwnedView { block: tensor.storage.clone(), view: tensor.view.clone() })
}

/// `torch.device('cuda:0')`.
pub(crate) fn gpu(vm: &Vm) -> Value {
    vm.object(Device::Cuda { has_index: true })
}

/// Whether a `device` argument names the GPU rather than the CPU.
pub(crate) fn is_gpu(device: &Value) -> Outcome<bool> {
    Ok(device.device()? != Device::Cpu)
}

//! Matrix products.

use super::elementwise::{broadcast_shape, expanded, mixed_devices};
use super::making::fill;
use super::prelude::*;
use super::tensor::{Tensor, scalar_type};
use millpond_gpu_sim::{DType, Kernel, Number, View};
use std::rc::Rc;

pub(super) const ENTRIES: &[Entry] = &[function(
    "torch Tensor: matmul mm bmm mv dot",
    "input, other, *, out=None",
    "The matrix product, as `@`.",
    |vm, a| {
        let (left, right) = (a[0].tensor()?, a[1].tensor()?);
        let ranks = [("mm", (2, 2)), ("bmm", (3, 3)), ("mv", (2, 1)), ("dot", (1, 1))]
            .into_iter()
            .find(|(name, _)| *name == a.name());
        if let Some((name, (first, second))) =
            ranks.filter(|&(_, ranks)| ranks != (left.rank(), right.rank()))
        {
            return raise!(
                RuntimeError,
                "{name}() needs a {first}D and a {second}D tensor, but got {}D and {}D",
                left.rank(),
                right.rank()
            );
        }
        matmul(vm, left, right, a["out"].given())
    },
)];

/// A vector as a matrix of one row or one column.
fn as_matrix(view: &View, new_dim: usize) -> View {
    let mut matrix = view.clone();
    if view.shape.len() == 1 {
        matrix.shape.insert(new_dim, 1);
        matrix.strides.insert(new_dim, 1);
    }
    matrix
}

pub(super) fn matmul(vm: &Vm, left: &Tensor, right: &Tensor, target: Option<&Value>) -> Outcome {
    let (a, b, dtype) = (as_matrix(&left.view, 0), as_matrix(&right.view, 1), left.view.dtype);
    let (Some((a_batch, &[rows, depth])), Some((b_batch, &[b_depth, columns]))) =
        (a.shape.split_last_chunk(), b.shape.split_last_chunk())
    else {
        return raise!(
            RuntimeError,
            "both arguments to matmul need to be at least 1D, but they are {}D and {}D",
            left.rank(),
            right.rank()
        );
    };
    if depth != b_depth {
        return raise!(
            RuntimeError,
            "mat1 and mat2 shapes cannot be multiplied ({rows}x{depth} and {b_depth}x{columns})"
        );
    }
    if left.is_cuda() != right.is_cuda() {
        return mixed_devices();
    }
    if dtype != right.view.dtype {
        return raise!(
            RuntimeError,
            "expected mat1 and mat2 to have the same dtype, but got: {} != {}",
            dtype.name(),
            b.dtype.name()
        );
    }
    if dtype == DType::Bool || (left.is_cuda() && dtype < DType::F16) {
        return raise!(
            NotImplementedError,
            "\"addmm_{}\" not implemented for '{}'",
            if left.is_cuda() { "cuda" } else { "cpu" },
            scalar_type(dtype)
        );
    }
    let batch = broadcast_shape(a_batch, b_batch)?;
    let batched = |last: &[u64]| [&batch[..], last].concat();
    let kept: Vec<u64> = [(left, rows), (right, columns)]
        .into_iter()
        .filter(|(side, _)| side.rank() > 1)
        .map(|(_, size)| size)
        .collect();
    let result = match target {
        Some(target) => check_target(target.tensor()?, [left, right], &batched(&kept))
            .map(|()| target.clone())?,
        None => vm.new_tensor(&batched(&kept), dtype, left.home(), "matmul")?.into(),
    };
    let tensor = result.tensor()?;
    if depth == 0 {
        return fill(vm, "matmul", tensor, Number::Int(0)).map(|()| result.clone());
    }
    let out = View {
        offset: tensor.view.offset,
        ..View::row_major(tensor.view.buffer.clone(), dtype, &batched(&[rows, columns]))
    };
    let (left, right) =
        (expanded(&a, &batched(&[rows, depth]))?, expanded(&b, &batched(&[depth, columns]))?);
    vm.dispatch("matmul", &tensor.view, Kernel::Matmul { left, right, out });
    Ok(result)
}

fn check_target(out: &Tensor, inputs: [&Tensor; 2], shape: &[u64]) -> Outcome<()> {
    let span = out.view.span();
    let overlaps = |input: &Tensor| {
        Rc::ptr_eq(&input.storage, &out.storage)
            && input.view.span().start < span.end
            && span.start < input.view.span().end
    };
    if out.is_cuda() != inputs[0].is_cuda() {
        return mixed_devices();
    }
    if &out.view.shape[..] != shape
        || out.view.dtype != inputs[0].view.dtype
        || !out.view.is_contiguous()
        || inputs.into_iter().any(overlaps)
    {
        let instead = format!(
            "Give a separate, contiguous tensor of the inputs' type and of shape {shape:?}."
        );
        return Err(Fault::not_modelled("A product into this `out`", &instead));
    }
    Ok(())
}

//! Matrix products and the inverse.

use super::elementwise::{broadcast_shape, expanded, mixed_devices};
use super::making::fill;
use super::tensor::{Tensor, scalar_type};
use super::transfer::{duplicate, read_numbers};
use crate::fault::{Cause, Fault, Outcome, Refusal, raise};
use crate::library::{Args, Entry, function, property, waiting};
use crate::value::{Tuple, TupleKind, Value};
use crate::vm::Vm;
use millpond_gpu_sim::{DType, Kernel, Number, View};
use std::rc::Rc;

static INVERSE: TupleKind = TupleKind { name: "torch.return_types.linalg_inv_ex", fields: &["inverse", "info"] };

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch Tensor: matmul mm bmm mv dot",
        "input, other, *, out=None",
        "The matrix product, as `@`.",
        |vm, a| {
            let (left, right) = (a[0].tensor()?, a[1].tensor()?);
            let ranks = [("mm", (2, 2)), ("bmm", (3, 3)), ("mv", (2, 1)), ("dot", (1, 1))]
                .into_iter()
                .find(|(name, _)| *name == a.name());
            if let Some((name, (first, second))) = ranks.filter(|&(_, ranks)| ranks != (left.rank(), right.rank())) {
                return raise!(
                    RuntimeError,
                    "{name}() needs a {first}D and a {second}D tensor, but got {}D and {}D",
                    left.rank(),
                    right.rank()
                );
            }
            matmul(vm, left, right, a["out"].given())
        },
    ),
    waiting(
        "torch.linalg: inv; torch Tensor: inverse",
        "A",
        "Inverts each matrix. It waits to learn whether one was singular, and then raises `LinAlgError`.",
        |vm, a| Box::pin(invert(vm, a, true)),
    ),
    waiting(
        "torch.linalg: inv_ex",
        "A, *, check_errors=False",
        "Gives the inverses and `info` without waiting. An `info` of k means that pivot k was zero.",
        |vm, a| Box::pin(invert(vm, a, a["check_errors"].flag())),
    ),
    property("torch.linalg: LinAlgError", "Raised for a singular matrix. A `RuntimeError`.", |vm, a| {
        Ok(Value::Class(vm.class(a.name())))
    }),
];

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
        Some(target) => check_target(target.tensor()?, [left, right], &batched(&kept)).map(|()| target.clone())?,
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
    let (left, right) = (expanded(&a, &batched(&[rows, depth]))?, expanded(&b, &batched(&[depth, columns]))?);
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
        let instead = format!("Give a separate, contiguous tensor of the inputs' type and of shape {shape:?}.");
        return Err(Fault::not_modelled("A product into this `out`", &instead));
    }
    Ok(())
}

async fn invert(vm: &Vm, a: &Args, checks: bool) -> Outcome {
    let (input, name) = (a[0].tensor()?, if a.name() == "inv_ex" { "linalg.inv_ex" } else { "linalg.inv" });
    let (shape, dtype) = (&input.view.shape, input.view.dtype);
    let Some((batch, &[rows, columns])) = shape.split_last_chunk() else {
        return raise!(RuntimeError, "linalg.inv: The input tensor A must have at least 2 dimensions.");
    };
    if rows != columns {
        return raise!(
            RuntimeError,
            "linalg.inv: A must be batches of square matrices, but they are {rows} by {columns} matrices"
        );
    }
    match dtype {
        DType::F32 | DType::F64 | DType::C64 | DType::C128 => {}
        DType::F16 | DType::BF16 => {
            return raise!(RuntimeError, "linalg.inv: Low precision dtypes not supported. Got {}", scalar_type(dtype));
        }
        _ => {
            return raise!(
                RuntimeError,
                "linalg.inv: Expected a floating point or complex tensor as input. Got {}",
                scalar_type(dtype)
            );
        }
    }
    let inverse = vm.new_tensor(shape, dtype, input.home(), "inv")?;
    let info = vm.new_tensor(batch, DType::I32, input.home(), "info")?;
    if rows == 0 {
        fill(vm, "zeros", &info, Number::Int(0))?;
    } else {
        let factors = duplicate(vm, "factors", input, input.home(), false)?;
        let pivots = vm.new_tensor(&shape[..shape.len() - 1], DType::I32, input.home(), "pivots")?;
        let (matrices, out) = (factors.view.clone(), inverse.view.clone());
        vm.dispatch(
            "getrf",
            &out,
            Kernel::Getrf { matrices: matrices.clone(), pivots: pivots.view.clone(), info: info.view.clone() },
        );
        vm.dispatch("getri", &inverse.view, Kernel::Getri { factors: matrices, pivots: pivots.view.clone(), out });
    }
    vm.bury().await?;
    if checks {
        check_info(vm, name, &info).await?;
    }
    Ok(if a.name() == "inv_ex" {
        Value::Tuple(Tuple::new(vec![inverse.into(), info.into()], Some(&INVERSE)))
    } else {
        inverse.into()
    })
}

async fn check_info(vm: &Vm, name: &str, info: &Tensor) -> Outcome<()> {
    let infos = match read_numbers(vm, info).await {
        Err(fault) if matches!(fault.0.cause, Cause::Refused(Refusal::Limit, _)) => {
            vm.charge(0)?;
            let line = vm.site.get().line;
            vm.runtime.note(&format!(
                "Line {line} inverts matrices whose values were not kept. They are assumed to be invertible."
            ));
            return Ok(());
        }
        infos => infos?,
    };
    let Some((index, pivot)) = infos.iter().map(|info| info.to_i64()).enumerate().find(|&(_, pivot)| pivot != 0) else {
        return Ok(());
    };
    let which = if info.rank() > 0 { format!(" (Batch element {index}):") } else { String::new() };
    raise!(
        LinAlgError,
        "{name}:{which} The diagonal element {pivot} is zero, the inversion could not be completed because the input matrix is singular."
    )
}

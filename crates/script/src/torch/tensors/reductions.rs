//! Sums, extremes and whole-tensor comparisons.

use super::classes::return_type;
use super::elementwise::{apply, is_close};
use super::prelude::*;
use super::tensor::{Tensor, dimension, integers, scalar_type};
use super::transfer::item;
use millpond_gpu_sim::{Category, DType, Dims, Kernel, Reduction};

return_type!(MAX, "max", "values", "indices");
return_type!(MIN, "min", "values", "indices");

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch Tensor: sum mean prod amax amin argmax argmin any all",
        "input, dim=None, keepdim=False, *, dtype=None",
        "Reduces over all dimensions, or over those named.",
        |vm, a| {
            reduce(vm, a.name(), a[0].tensor()?, &a["dim"], a["keepdim"].flag(), &a["dtype"])
                .map(Value::from)
        },
    ),
    function(
        "torch Tensor: max min",
        "input, dim=None, keepdim=False",
        "The extreme element; along a dimension, the values and their indices; with a second tensor, the extreme of each pair.",
        extreme,
    ),
    waiting(
        "torch Tensor: allclose",
        "input, other, rtol=1e-05, atol=1e-08",
        "Whether all elements are close. This waits for the current stream.",
        |vm, a| Box::pin(async { holds_everywhere(vm, is_close(vm, a)?).await }),
    ),
    waiting(
        "torch Tensor: equal",
        "input, other",
        "Whether shapes and elements are equal. This waits for the current stream.",
        |vm, a| {
            Box::pin(async {
                if a[0].tensor()?.view.shape != a[1].tensor()?.view.shape {
                    return Ok(false.into());
                }
                holds_everywhere(vm, apply(vm, "eq", &[&a[0], &a[1]], None)?).await
            })
        },
    ),
];

async fn holds_everywhere(vm: &Vm, flags: Value) -> Outcome {
    item(vm, &reduce(vm, "all", flags.tensor()?, &Value::None, false, &Value::None)?).await
}

fn extreme(vm: &Vm, a: &Args) -> Outcome {
    let (pairwise, indices, kind) =
        if a.name() == "max" { ("maximum", "argmax", &MAX) } else { ("minimum", "argmin", &MIN) };
    let along = |name| {
        reduce(vm, name, a[0].tensor()?, &a["dim"], a["keepdim"].flag(), &Value::None)
            .map(Value::from)
    };
    match &a["dim"] {
        other if other.tensor().is_ok() => apply(vm, pairwise, &[&a[0], &a[1]], None),
        Value::Unbound | Value::None => along(a.name()),
        _ => Ok(vm.named_tuple(kind, vec![along(a.name())?, along(indices)?])),
    }
}

fn reduce(
    vm: &Vm,
    name: &str,
    input: &Tensor,
    dims: &Value,
    keep: bool,
    dtype: &Value,
) -> Outcome<Tensor> {
    let own = input.view.dtype;
    let widened = if own.category() < Category::Float { DType::I64 } else { own };
    let (op, result) = match name {
        "sum" => (Reduction::Sum, dtype.dtype_or(widened)?),
        "prod" => (Reduction::Prod, dtype.dtype_or(widened)?),
        "mean" => (Reduction::Mean, dtype.dtype_or(own)?),
        "max" | "amax" => (Reduction::Max, own),
        "min" | "amin" => (Reduction::Min, own),
        "argmax" => (Reduction::ArgMax, DType::I64),
        "argmin" => (Reduction::ArgMin, DType::I64),
        "any" => (Reduction::Any, DType::Bool),
        _ => (Reduction::All, DType::Bool),
    };
    let mut is_reduced = vec![false; input.rank().max(1)];
    let named = dims.given().map_or(Ok(Vec::new()), |dims| integers(std::slice::from_ref(dims)))?;
    for &dim in &named {
        if std::mem::replace(&mut is_reduced[dimension(dim, input.rank())?], true) {
            return raise!(RuntimeError, "dim {dim} appears multiple times in the list of dims");
        }
    }
    let (reduced, kept): (Vec<usize>, Vec<usize>) =
        (0..input.rank()).partition(|&dim| named.is_empty() || is_reduced[dim]);
    let needs_order =
        matches!(op, Reduction::Max | Reduction::Min | Reduction::ArgMax | Reduction::ArgMin);
    if op == Reduction::Mean && result.category() < Category::Float {
        let got = scalar_type(result);
        return raise!(
            RuntimeError,
            "mean(): could not infer output dtype. Input dtype must be either a floating point or complex dtype. Got: {got}"
        );
    }
    if needs_order && own.category() == Category::Complex {
        return raise!(RuntimeError, "\"{name}\" not implemented for '{}'", scalar_type(own));
    }
    if needs_order && reduced.iter().any(|&dim| input.view.shape[dim] == 0) {
        return raise!(RuntimeError, "{name}(): Expected reduction dim to have non-zero size.");
    }
    let size = |dim: usize| {
        if kept.contains(&dim) { Some(input.view.shape[dim]) } else { keep.then_some(1) }
    };
    let out = vm.new_tensor(
        &(0..input.rank()).filter_map(size).collect::<Dims>(),
        result,
        input.home(),
        name,
    )?;
    let input = input.view.permuted(&[kept, reduced].concat());
    vm.dispatch(name, &out.view, Kernel::Reduce { op, input, out: out.view.clone() });
    Ok(out)
}

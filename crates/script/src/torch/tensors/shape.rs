//! Views with another shape, and joining and splitting tensors.

use super::elementwise::mixed_devices;
use super::prelude::*;
use super::tensor::{Tensor, check_rank, checked_bytes, dimension, integers};
use super::transfer::duplicate;
use millpond_gpu_sim::{DType, Dims, Kernel, View};

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "Tensor: view; torch Tensor: reshape",
        "input, *shape",
        "The same elements in another shape. `reshape` copies if no view can do it.",
        |vm, a| match &a.rest.positional[..] {
            [only] if let Some(Element(dtype)) = only.payload() => {
                reinterpret(vm, a[0].tensor()?, *dtype)
            }
            sizes => reshape(vm, a, &integers(sizes)?),
        },
    ),
    function(
        "Tensor: view_as reshape_as",
        "self, other",
        "The same, in another tensor's shape.",
        |vm, a| reshape(vm, a, &signed(&a[1].tensor()?.view.shape)),
    ),
    function(
        "torch Tensor: flatten",
        "input, start_dim=0, end_dim=-1",
        "Joins neighbouring dimensions.",
        |vm, a| {
            let mut sizes = signed(&a[0].tensor()?.view.shape);
            sizes.resize(sizes.len().max(1), 1);
            let joined = dimension(a[1].int_or(0)?, sizes.len())?
                ..=dimension(a[2].int_or(-1)?, sizes.len())?;
            if joined.is_empty() {
                return raise!(
                    RuntimeError,
                    "flatten() has invalid args: start_dim cannot come after end_dim"
                );
            }
            let product = sizes[joined.clone()].iter().product();
            sizes.splice(joined, [product]);
            reshape(vm, a, &sizes)
        },
    ),
    property("Tensor: T", "A view with the dimensions reversed.", reversed),
    function("torch Tensor: t", "input", "A view of a matrix, transposed.", |vm, a| {
        match a[0].tensor()?.rank() {
            rank @ 3.. => raise!(
                RuntimeError,
                "t() expects a tensor with <= 2 dimensions, but self is {rank}D"
            ),
            _ => reversed(vm, a),
        }
    }),
    property("Tensor: mT", "A view with the last two dimensions exchanged.", |vm, a| {
        transpose(vm, a[0].tensor()?, [-2, -1])
    }),
    function(
        "torch Tensor: transpose",
        "input, dim0, dim1",
        "A view with two dimensions exchanged.",
        |vm, a| transpose(vm, a[0].tensor()?, [a[1].int()?, a[2].int()?]),
    ),
    function(
        "torch Tensor: permute",
        "input, *dims",
        "A view with the dimensions reordered.",
        |vm, a| {
            let tensor = a[0].tensor()?;
            let order: Vec<usize> = integers(&a.rest.positional)?
                .into_iter()
                .map(|dim| dimension(dim, tensor.rank()))
                .collect::<Outcome<_>>()?;
            if order.len() != tensor.rank() || (0..tensor.rank()).any(|dim| !order.contains(&dim)) {
                return raise!(
                    RuntimeError,
                    "permute() must name each of the tensor's {} dimensions once",
                    tensor.rank()
                );
            }
            viewed(vm, tensor, tensor.view.permuted(&order))
        },
    ),
    function(
        "torch Tensor: unsqueeze",
        "input, dim",
        "A view with a dimension of size 1 added.",
        |vm, a| {
            let tensor = a[0].tensor()?;
            viewed(vm, tensor, unsqueezed(&tensor.view, dimension(a[1].int()?, tensor.rank() + 1)?))
        },
    ),
    function(
        "torch Tensor: squeeze",
        "input, dim=None",
        "A view without dimensions of size 1.",
        |vm, a| {
            let tensor = a[0].tensor()?;
            let only = a[1].given().map(|dim| dimension(dim.int()?, tensor.rank())).transpose()?;
            let dropped = (0..tensor.rank())
                .rev()
                .filter(|&dim| tensor.view.shape[dim] == 1 && only.is_none_or(|only| only == dim));
            viewed(vm, tensor, dropped.fold(tensor.view.clone(), |view, dim| view.selected(dim, 0)))
        },
    ),
    function("Tensor: expand", "self, *sizes", "A view that repeats dimensions of size 1.", expand),
    function(
        "torch Tensor: narrow",
        "input, dim, start, length",
        "A view of part of one dimension.",
        |vm, a| {
            let (tensor, dim, size) = along(a[0].tensor()?, &a[1])?;
            let (start, length) = (
                if a[2].int()? < 0 { a[2].int()? + size as i64 } else { a[2].int()? },
                a[3].int()?,
            );
            if start < 0 || length < 0 || start as u64 + length as u64 > size {
                return raise!(
                    RuntimeError,
                    "start ({start}) + length ({length}) exceeds dimension size ({size})."
                );
            }
            viewed(vm, tensor, tensor.view.narrowed(dim, start as u64, length as u64, 1))
        },
    ),
    function(
        "torch Tensor: chunk split",
        "input, amount, dim=0",
        "Views of consecutive pieces: `chunk` takes their number, and `split` their size or sizes.",
        split,
    ),
    function("Tensor: detach", "self", "A view of all of it.", |vm, a| {
        viewed(vm, a[0].tensor()?, a[0].tensor()?.view.clone())
    }),
    property("Tensor: data", "A view of all of it.", |vm, a| {
        viewed(vm, a[0].tensor()?, a[0].tensor()?.view.clone())
    }),
    function(
        "torch: cat concat stack",
        "tensors, dim=0",
        "Joins tensors along a dimension; `stack` adds that dimension first.",
        join,
    ),
];

pub(super) fn viewed(vm: &Vm, tensor: &Tensor, view: View) -> Outcome {
    check_rank(view.shape.len())?;
    vm.charge(cost::EVENT / 2 + 2 * view.shape.len() as u64).map(|()| tensor.viewed(view).into())
}

pub(super) fn unsqueezed(view: &View, dim: usize) -> View {
    let mut wider = view.clone();
    wider
        .strides
        .insert(dim, view.dims().nth(dim).map_or(1, |(size, stride)| size.saturating_mul(stride)));
    wider.shape.insert(dim, 1);
    wider
}

fn signed(shape: &[u64]) -> Vec<i64> {
    shape.iter().map(|&size| size as i64).collect()
}

/// The tensor, one of its dimensions and that dimension's size.
fn along<'a>(tensor: &'a Tensor, dim: &Value) -> Outcome<(&'a Tensor, usize, u64)> {
    let dim = dimension(dim.int_or(0)?, tensor.rank())?;
    tensor.view.shape.get(dim).map_or_else(
        || raise!(RuntimeError, "this needs a tensor with at least one dimension"),
        |&size| Ok((tensor, dim, size)),
    )
}

fn reversed(vm: &Vm, a: &Args) -> Outcome {
    let tensor = a[0].tensor()?;
    viewed(vm, tensor, tensor.view.permuted(&(0..tensor.rank()).rev().collect::<Vec<_>>()))
}

fn transpose(vm: &Vm, tensor: &Tensor, [first, second]: [i64; 2]) -> Outcome {
    let mut order: Vec<usize> = (0..tensor.rank().max(1)).collect();
    order.swap(dimension(first, tensor.rank())?, dimension(second, tensor.rank())?);
    viewed(vm, tensor, tensor.view.permuted(&order[..tensor.rank()]))
}

/// Works out a size given as -1.
fn resolve(sizes: &[i64], count: u64) -> Option<Dims> {
    let known = sizes
        .iter()
        .filter(|&&size| size != -1)
        .try_fold(1u64, |product, &size| product.checked_mul(size.try_into().ok()?))?;
    let unknown = match sizes.iter().filter(|&&size| size == -1).count() {
        0 => 1,
        1 => count.checked_div(known)?,
        _ => return None,
    };
    (known * unknown == count)
        .then(|| sizes.iter().map(|&size| u64::try_from(size).unwrap_or(unknown)).collect())
}

/// Strides for a new shape, if each new dimension lies within a run of old ones that follow on from each other.
fn strides_for(view: &View, shape: &[u64]) -> Option<Dims> {
    let mut old = view.dims().rev().filter(|&(size, _)| size != 1).peekable();
    let (mut strides, mut left, mut stride) = (Dims::from_elem(1, shape.len()), 1, 1);
    for (dim, &size) in shape.iter().enumerate().rev() {
        if left == 1 && size != 1 {
            (left, stride) = old.next()?;
            while let Some((outer, _)) =
                old.next_if(|&(_, outer_stride)| outer_stride == left * stride)
            {
                left *= outer;
            }
        }
        left.is_multiple_of(size).then_some(())?;
        (strides[dim], left, stride) = (stride, left / size, stride * size);
    }
    Some(strides)
}

fn reshape(vm: &Vm, a: &Args, sizes: &[i64]) -> Outcome {
    let tensor = a[0].tensor()?;
    let (view, count) = (&tensor.view, tensor.view.numel());
    let Some(shape) = resolve(sizes, count) else {
        return raise!(RuntimeError, "shape '{sizes:?}' is invalid for input of size {count}");
    };
    checked_bytes(&shape, view.dtype)?;
    let packed = |tensor: &Tensor| View::row_major(tensor.view.buffer.clone(), view.dtype, &shape);
    match if count == 0 { Some(packed(tensor).strides) } else { strides_for(view, &shape) } {
        Some(strides) => viewed(vm, tensor, view.with_layout(view.offset, shape, strides)),
        None if a.name().starts_with("view") => raise!(
            RuntimeError,
            "view size is not compatible with input tensor's size and stride (at least one dimension spans across two contiguous subspaces). Use .reshape(...) instead."
        ),
        None => duplicate(vm, a.name(), tensor, tensor.home(), false)
            .and_then(|copy| viewed(vm, &copy, packed(&copy))),
    }
}

fn reinterpret(vm: &Vm, tensor: &Tensor, dtype: DType) -> Outcome {
    let mut view = View { dtype, ..tensor.view.clone() };
    let (old, new) = (tensor.view.dtype.size(), dtype.size());
    if old != new {
        let (Some(width), Some((1, outer_strides))) =
            (view.shape.last_mut(), view.strides.split_last_mut())
        else {
            return raise!(
                RuntimeError,
                "self.stride(-1) must be 1 to view it as a type of a different size"
            );
        };
        for measure in outer_strides.iter_mut().chain([width, &mut view.offset]) {
            if !(*measure * old).is_multiple_of(new) {
                return raise!(
                    RuntimeError,
                    "the last size, the strides and the offset must be divisible by {} for this view",
                    new / old
                );
            }
            *measure = *measure * old / new;
        }
    }
    viewed(vm, tensor, view)
}

fn expand(vm: &Vm, a: &Args) -> Outcome {
    let (tensor, sizes) = (a[0].tensor()?, integers(&a.rest.positional)?);
    let own = |dim: usize| {
        (dim + tensor.rank()).checked_sub(sizes.len()).map(|dim| tensor.view.shape[dim])
    };
    let shape: Option<Dims> = sizes
        .iter()
        .enumerate()
        .map(|(dim, &size)| if size == -1 { own(dim) } else { size.try_into().ok() })
        .collect();
    let Some(view) = shape.and_then(|shape| tensor.view.broadcast_to(&shape)) else {
        return raise!(
            RuntimeError,
            "The expanded size of the tensor must match the existing size. Target sizes: {sizes:?}. Tensor sizes: {:?}",
            tensor.view.shape
        );
    };
    checked_bytes(&view.shape, view.dtype)?;
    viewed(vm, tensor, view)
}

fn split(vm: &Vm, a: &Args) -> Outcome {
    let (tensor, dim, size) = along(a[0].tensor()?, &a["dim"])?;
    let lengths: Vec<u64> = match a[1].sequence() {
        Some(listed) => {
            listed.iter().map(|length| Ok(length.int()?.max(0) as u64)).collect::<Outcome<_>>()?
        }
        None if a[1].int()? <= 0 => {
            return raise!(
                RuntimeError,
                "{}() expects an amount above 0, got: {}",
                a.name(),
                a[1].int()?
            );
        }
        None => {
            let each = if a.name() == "chunk" {
                size.div_ceil(a[1].int()? as u64).max(1)
            } else {
                a[1].int()? as u64
            };
            vm.charge_items(size.div_ceil(each))?;
            (0..size.div_ceil(each).max(1)).map(|piece| each.min(size - piece * each)).collect()
        }
    };
    if lengths.iter().try_fold(0u64, |sum, &length| sum.checked_add(length)) != Some(size) {
        return raise!(
            RuntimeError,
            "split_with_sizes expects split_sizes to sum exactly to {size}"
        );
    }
    let mut end = 0;
    let pieces = lengths.into_iter().map(|length| {
        end += length;
        viewed(vm, tensor, tensor.view.narrowed(dim, end - length, length, 1))
    });
    Ok(Value::tuple(pieces.collect::<Outcome<_>>()?))
}

fn join(vm: &Vm, a: &Args) -> Outcome {
    let name = a.name();
    let Some(values) = a[0].sequence() else {
        return raise!(
            TypeError,
            "{name}(): argument 'tensors' must be tuple of Tensors, not {}",
            a[0].type_name()
        );
    };
    vm.charge(values.len() as u64 * cost::OBJECT)?;
    let mut tensors: Vec<&Tensor> = values.iter().map(Value::tensor).collect::<Outcome<_>>()?;
    let Some(dtype) = tensors.iter().map(|tensor| tensor.view.dtype).reduce(DType::promote) else {
        return raise!(RuntimeError, "{name} expects a non-empty list of Tensors");
    };
    // PyTorch lets an empty vector join anything, so that a loop can start from one.
    if name != "stack" && tensors.iter().any(|tensor| tensor.view.shape[..] != [0]) {
        tensors.retain(|tensor| tensor.view.shape[..] != [0]);
    }
    let first = tensors[0];
    let dim = dimension(a["dim"].int_or(0)?, first.rank() + usize::from(name == "stack"))?;
    let (mut parts, mut total) = (Vec::new(), 0u64);
    for (index, tensor) in tensors.iter().enumerate() {
        let differs =
            |(other, (a, b)): (usize, (&u64, &u64))| a != b && (other != dim || name == "stack");
        if tensor.rank() != first.rank()
            || tensor.view.shape.iter().zip(&first.view.shape).enumerate().any(differs)
        {
            let (wanted, got) = (&first.view.shape, &tensor.view.shape);
            return raise!(
                RuntimeError,
                "Sizes of tensors must match except in dimension {dim}. Expected {wanted:?} but got {got:?} for tensor number {index} in the list."
            );
        }
        if tensor.is_cuda() != first.is_cuda() {
            return mixed_devices();
        }
        let part =
            if name == "stack" { unsqueezed(&tensor.view, dim) } else { tensor.view.clone() };
        let zero_dimensional = || {
            exception!(
                RuntimeError,
                "zero-dimensional tensor (at position {index}) cannot be concatenated"
            )
        };
        total = total.saturating_add(*part.shape.get(dim).ok_or_else(zero_dimensional)?);
        parts.push(part);
    }
    let mut shape = parts[0].shape.clone();
    shape[dim] = total;
    let (out, mut start) = (vm.new_tensor(&shape, dtype, first.home(), name)?, 0);
    for part in parts {
        let target = out.view.narrowed(dim, start, part.shape[dim], 1);
        start += part.shape[dim];
        vm.dispatch(name, &target, Kernel::copy(part, target.clone()));
    }
    Ok(out.into())
}

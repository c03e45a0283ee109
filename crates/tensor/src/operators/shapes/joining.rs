//! Several tensors as one.

use crate::kernels::check_writable;
use crate::layout::Layout;
use crate::prelude::*;
use millpond_gpu_sim::price;

/// The most tensors that one of PyTorch's kernels joins.
const PARTS_PER_KERNEL: usize = 128;

pub(in crate::operators) const JOINING: &[Operator] = &[
    operator!("cat" | "concat" | "concatenate", TORCH, "Joins tensors along a dimension.",
        (tensors: Vec<Tensor>, dim: i64 = 0; out: Destination) => cat(&tensors, dim, &out))
    .autocast_on_cpu(Cast::Widest),
    operator!("stack", TORCH, "Joins tensors along a new dimension.",
        (tensors: Vec<Tensor>, dim: i64 = 0; out: Destination) => stack(&tensors, dim, &out))
    .autocast_on_cpu(Cast::Widest),
    operator!("hstack", TORCH, "Joins vectors end to end, and others along dimension 1.",
    (tensors: Vec<Tensor>; out: Destination) => {
        let parts = raised("hstack", &tensors, 1)?;
        cat(&parts, i64::from(parts[0].rank() > 1), &out)
    }),
    operator!("vstack" | "row_stack", TORCH, "Joins along dimension 0, taking vectors as rows.",
        (tensors: Vec<Tensor>; out: Destination) => cat(&raised("vstack", &tensors, 2)?, 0, &out)),
    operator!("column_stack", TORCH, "Joins along dimension 1, taking vectors as columns.",
    (tensors: Vec<Tensor>; out: Destination) => {
        let column = |part: &Tensor| match part.rank() {
            0 | 1 => part.reshape(&[part.numel() as i64, 1]),
            _ => Ok(part.clone()),
        };
        check_any("column_stack", &tensors)?;
        cat(&tensors.iter().map(column).collect::<Result<Vec<_>>>()?, 1, &out)
    }),
];

fn check_any(name: &str, tensors: &[Tensor]) -> Result<()> {
    if tensors.is_empty() {
        fail!(Runtime, "{name} expects a non-empty TensorList");
    }
    Ok(())
}

/// Each with at least this rank.
fn raised(name: &str, tensors: &[Tensor], rank: usize) -> Result<Vec<Tensor>> {
    check_any(name, tensors)?;
    let raise = |tensor: &Tensor| match tensor.rank() {
        0 => tensor.reshape(&vec![1; rank]),
        own if own < rank => tensor.unsqueeze(0),
        _ => Ok(tensor.clone()),
    };
    tensors.iter().map(raise).collect()
}

/// An empty vector joins anything, so that a loop can start from one.
fn is_ignored(shape: &[u64]) -> bool {
    shape == [0]
}

fn cat(tensors: &[Tensor], dim: i64, to: &Destination) -> Result {
    let op = Op::of_list("CatBackward0", tensors)?.to(to)?;
    let parts: Vec<(Dims, DType)> =
        tensors.iter().map(|tensor| (tensor.shape(), tensor.dtype())).collect();
    op.finish(
        || join("cat", tensors, dim, to),
        move |back| {
            let mut start = 0;
            let gradient = |(shape, dtype): &(Dims, DType)| {
                if is_ignored(shape) {
                    return back.grad().options().zeros(&[0]).map(Some);
                }
                let length = shape[back.grad().dimension(dim)?] as i64;
                start += length;
                real_if(back.grad(), *dtype)?.narrow(dim, start - length, length).map(Some)
            };
            parts.iter().map(gradient).collect::<Result<Vec<_>>>()
        },
    )
}

/// The gradient of a real part of a complex whole is real.
fn real_if(grad: &Tensor, part: DType) -> Result {
    if grad.is_complex() && part.real() == part { grad.real() } else { Ok(grad.clone()) }
}

fn stack(tensors: &[Tensor], dim: i64, to: &Destination) -> Result {
    check_any("stack", tensors)?;
    let mut sizes = tensors[0].sizes();
    let own_dim = layout::dimension(dim, sizes.len() + 1)?;
    if let Some(entry) = tensors.iter().position(|tensor| tensor.sizes() != sizes) {
        fail!(
            Runtime,
            "stack expects each tensor to be equal size, but got {sizes:?} at entry 0 and {:?} at \
             entry {entry}",
            tensors[entry].shape()
        );
    }
    sizes.insert(own_dim, tensors.len() as i64);
    let dtypes: Vec<DType> = tensors.iter().map(Tensor::dtype).collect();
    Op::of_list("StackBackward0", tensors)?.to(to)?.finish(
        || {
            if own_dim < tensors[0].rank() && to.tensor().is_none() {
                return Ok(join("stack", tensors, own_dim as i64, to)?.view(&sizes)?.data());
            }
            let parts = tensors.iter().map(|tensor| tensor.unsqueeze(dim));
            join("stack", &parts.collect::<Result<Vec<_>>>()?, dim, to)
        },
        move |back| {
            let gradient = |(index, &dtype): (i64, &DType)| {
                real_if(back.grad(), dtype)?.select(dim, index).map(Some)
            };
            (0..).zip(&dtypes).map(gradient).collect::<Result<Vec<_>>>()
        },
    )
}

/// The result's shape, and the dimension that grows.
fn joined_shape(tensors: &[Tensor], dim: i64) -> Result<(Dims, usize)> {
    if let Some(position) = tensors.iter().position(|tensor| tensor.rank() == 0) {
        fail!(Runtime, "zero-dimensional tensor (at position {position}) cannot be concatenated");
    }
    let shapes = tensors.iter().map(Tensor::shape).enumerate();
    let mut shapes = shapes.filter(|(_, shape)| !is_ignored(shape));
    let Some((_, mut joined)) = shapes.next() else { return Ok((Dims::from_elem(0, 1), 0)) };
    let dim = layout::dimension(dim, joined.len())?;
    for (number, shape) in shapes {
        if shape.len() != joined.len() {
            let ranks = format!("{} and {}", joined.len(), shape.len());
            fail!(Runtime, "Tensors must have same number of dimensions: got {ranks}");
        }
        if let Some(other) = (0..shape.len()).find(|&at| at != dim && shape[at] != joined[at]) {
            fail!(
                Runtime,
                "Sizes of tensors must match except in dimension {dim}. Expected size {} but got \
                 size {} for tensor number {number} in the list.",
                joined[other],
                shape[other]
            );
        }
        joined[dim] = joined[dim].saturating_add(shape[dim]);
    }
    Ok((joined, dim))
}

fn join(name: &str, tensors: &[Tensor], dim: i64, to: &Destination) -> Result {
    let Some(first) = tensors.first() else {
        fail!(Value, "torch.cat(): expected a non-empty list of Tensors");
    };
    let context = first.context();
    context.simulation().charge(tensors.len() as u64 * price::OBJECT)?;
    if let Some(stray) = tensors.iter().find(|tensor| tensor.device() != first.device()) {
        return Err(Error::stray_argument("cat", "tensors", stray.device(), first.device()));
    }
    let (shape, dim) = joined_shape(tensors, dim)?;
    let dtype = tensors.iter().map(Tensor::dtype).fold(first.dtype(), DType::promote);
    let layout = match tensors.iter().all(|tensor| tensor.layout().suggests_channels_last()) {
        true => first.layout().suggested_for(&shape),
        false => Layout::row_major(&shape),
    };
    let result = to.prepare(&first.options().of(dtype), layout)?;
    if to.tensor().is_some() {
        check_writable(&result, &tensors.iter().collect::<Vec<_>>())?;
    }
    let whole = result.elements()?;
    let mut copies = Vec::new();
    let mut start = 0;
    for part in tensors.iter().filter(|tensor| tensor.numel() > 0) {
        let length = part.shape()[dim];
        copies.push(Kernel::copy(part.elements()?, whole.narrowed(dim, start, length, 1)));
        start += length;
    }
    let is_uniform = tensors.iter().all(|tensor| tensor.dtype() == result.dtype());
    for group in copies.chunks(if is_uniform { PARTS_PER_KERNEL } else { 1 }) {
        context.launch(name, Kernel::fused(group.to_vec()));
    }
    Ok(result)
}

impl Tensor {
    pub fn cat(tensors: &[Self], dim: i64) -> Result {
        cat(tensors, dim, &Destination::New)
    }

    pub fn stack(tensors: &[Self], dim: i64) -> Result {
        stack(tensors, dim, &Destination::New)
    }
}

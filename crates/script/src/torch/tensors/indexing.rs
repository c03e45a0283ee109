//! Subscripts of tensors, which give views.

use super::making::fill;
use super::prelude::*;
use super::shape::{unsqueezed, viewed};
use super::tensor::{Tensor, check_rank};
use super::transfer::copy_into;
use millpond_gpu_sim::View;
use std::rc::Rc;

fn select(whole: &View, subscript: &Value) -> Outcome<View> {
    let parts = if let Value::Tuple(tuple) = subscript {
        &tuple.items[..]
    } else {
        std::slice::from_ref(subscript)
    };
    let consumed =
        parts.iter().filter(|part| !matches!(part, Value::None | Value::Ellipsis)).count();
    let Some(mut skipped) = whole.shape.len().checked_sub(consumed) else {
        return raise!(
            IndexError,
            "too many indices for tensor of dimension {}",
            whole.shape.len()
        );
    };
    // `dim` counts dimensions of the result, and `own_dim` those of the tensor.
    let (mut view, mut dim, mut own_dim) = (whole.clone(), 0, 0);
    for part in parts {
        let (kept, used) = match part {
            Value::Ellipsis => (skipped, std::mem::take(&mut skipped)),
            Value::None => {
                view = unsqueezed(&view, dim);
                check_rank(view.shape.len()).map(|()| (1, 0))?
            }
            &Value::Int(index) => {
                let size = view.shape[dim];
                let place =
                    if index < 0 { size.checked_add_signed(index) } else { Some(index as u64) };
                let Some(place) = place.filter(|&place| place < size) else {
                    return raise!(
                        IndexError,
                        "index {index} is out of bounds for dimension {own_dim} with size {size}"
                    );
                };
                view = view.selected(dim, place);
                (0, 1)
            }
            Value::Slice(slice) => {
                let picked = slice.bounds(view.shape[dim])?;
                if picked.step < 0 {
                    return raise!(ValueError, "step must be greater than zero");
                }
                view = view.narrowed(dim, picked.start as u64, picked.len(), picked.step as u64);
                (1, 1)
            }
            Value::Object(_)
            | Value::List(_)
            | Value::Tuple(_)
            | Value::Range(_)
            | Value::Bool(_) => {
                return Err(Fault::not_modelled(
                    "Indexing by a tensor, a list or a mask",
                    "Use integers and slices, or `torch.where`.",
                ));
            }
            _ => {
                return raise!(
                    IndexError,
                    "only integers, slices (`:`), ellipsis (`...`) and None are valid indices (got {})",
                    part.type_name()
                );
            }
        };
        (dim, own_dim) = (dim + kept, own_dim + used);
    }
    Ok(view)
}

pub(super) fn index(vm: &Vm, tensor: &Tensor, subscript: &Value) -> Outcome {
    viewed(vm, tensor, select(&tensor.view, subscript)?)
}

pub(super) fn assign(vm: &Vm, tensor: &Tensor, subscript: &Value, value: &Value) -> Outcome<()> {
    let target = tensor.viewed(select(&tensor.view, subscript)?);
    let Some(source) = value.payload::<Tensor>() else {
        return fill(vm, "fill_", &target, value.number()?);
    };
    let mut view = source.view.clone();
    while view.shape.len() > target.rank() && view.shape[0] == 1 {
        view = view.selected(0, 0);
    }
    // `x[i] += 1` ends by assigning the part to itself, which copies nothing.
    let is_itself = Rc::ptr_eq(&source.storage, &target.storage)
        && view.span() == target.view.span()
        && view.dims().eq(target.view.dims());
    if is_itself { Ok(()) } else { copy_into(vm, &target, &source.viewed(view), false) }
}

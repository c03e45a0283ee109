//! `matmul` and `linear`, which reshape their operands until a plainer product fits them.

use super::matrices::{bmm, is_packed_vector, mm};
use super::vectors::{dot, mv};
use crate::prelude::*;

fn check_ranks(name: &str, left: &Tensor, right: &Tensor) -> Result<()> {
    let [first, second] = [left.rank(), right.rank()];
    if first == 0 || second == 0 {
        fail!(
            Runtime,
            "both arguments to {name} need to be at least 1D, but they are {first}D and {second}D"
        );
    }
    Ok(())
}

pub(crate) fn matmul(left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    check_ranks("matmul", left, right)?;
    match (left.rank(), right.rank()) {
        (1, 1) => dot(left, right, to),
        (2, 1) => mv(left, right, to),
        (2, 2) => mm(left, right, to),
        (1, 2) => {
            let row = left.unsqueeze(0)?;
            match to.tensor() {
                None => row.mm(right)?.squeeze_(Some(&[0])),
                Some(_) => {
                    let columns = right.sizes()[1];
                    into_shape(to, left, &[columns], &[1, columns], |to| mm(&row, right, to))
                }
            }
        }
        (3.., ..=2) if can_fold(left, right, to) => folded(left, right, to),
        (1, 3..) if can_fold(&right.matrix_transpose()?, left, to) => {
            folded(&right.matrix_transpose()?, left, to)
        }
        (2, 3..) if left.requires_grad() && to.tensor().is_none() => {
            folded(&right.matrix_transpose()?, &left.t()?, to)?.matrix_transpose()?.contiguous()
        }
        _ => batched(left, right, to),
    }
}

/// Whether to take a batch as one tall matrix. That may need a copy, which is worth it if `shared`
/// needs a gradient: a batched product would make one gradient for each matrix, and then sum them.
fn can_fold(batch: &Tensor, shared: &Tensor, to: &Destination) -> bool {
    let dims: Vec<(u64, u64)> = batch.layout().dims().take(batch.rank() - 1).collect();
    let follows_on = |pair: &[(u64, u64)]| pair[0].1 == pair[1].0.saturating_mul(pair[1].1);
    (shared.requires_grad() && to.tensor().is_none())
        || batch.numel() == 0
        || dims.windows(2).all(follows_on)
}

/// Gives a product of shape `flat` the shape `sizes`.
fn into_shape(
    to: &Destination,
    model: &Tensor,
    sizes: &[i64],
    flat: &[i64],
    product: impl FnOnce(&Destination) -> Result,
) -> Result {
    if to.tensor().is_none() {
        return product(to)?.unsafe_view(sizes);
    }
    let out = super::blas::result(to, model, &layout::shape_of(sizes)?)?;
    let flat = product(&Destination::Out(out.reshape(flat)?))?;
    if flat.shares_storage(&out) { Ok(out) } else { out.copy_(&flat.view(sizes)?) }
}

/// All but its last dimension as one.
fn as_rows(batch: &Tensor) -> [i64; 2] {
    let sizes = batch.sizes();
    let (&width, leading) = sizes.split_last().expect("it has a dimension");
    [leading.iter().product(), width]
}

fn folded(batch: &Tensor, shared: &Tensor, to: &Destination) -> Result {
    let rows = batch.reshape(&as_rows(batch))?;
    let columns = &shared.sizes()[1..];
    let sizes = [&batch.sizes()[..batch.rank() - 1], columns].concat();
    let flat = [&rows.sizes()[..1], columns].concat();
    let product = if shared.rank() == 2 { mm } else { mv };
    into_shape(to, batch, &sizes, &flat, |to| product(&rows, shared, to))
}

fn batched(left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    if left.rank() == 3 && right.rank() == 3 && left.shape()[0] != right.shape()[0] {
        let is_shared = |side: &Tensor| side.shape()[0] == 1 && side.requires_grad();
        if is_shared(left) {
            return matmul(&left.squeeze(0)?, right, to);
        }
        if is_shared(right) {
            return matmul(left, &right.squeeze(0)?, to);
        }
    }
    let [left_shape, right_shape] = [left.shape(), right.shape()];
    let (left_batch, left_own) = left_shape.split_at(left.rank().saturating_sub(2));
    let (right_batch, right_own) = right_shape.split_at(right.rank().saturating_sub(2));
    let batch = layout::broadcast(left_batch, right_batch)?;
    let stacked = |side: &Tensor, own: &[u64]| {
        let spread = side.expand(&layout::signed(&[&batch[..], own].concat()))?;
        spread.reshape(&layout::signed(&[&[layout::numel(&batch)], own].concat()))
    };
    let lefts = match *left_own {
        [depth] => stacked(left, &[1, depth])?,
        _ => stacked(left, left_own)?,
    };
    let rights = match right_own {
        [_] => stacked(right, right_own)?.unsqueeze(2)?,
        _ => stacked(right, right_own)?,
    };
    let shape = [&batch[..], &left_own[..left_own.len() - 1], &right_own[1..]].concat();
    let flat = [lefts.sizes()[0], lefts.sizes()[1], rights.sizes()[2]];
    into_shape(to, left, &layout::signed(&shape), &flat, |to| {
        let products = bmm(&lefts, &rights, to)?;
        if right.rank() == 1 { products.squeeze(-1) } else { Ok(products) }
    })
}

impl Tensor {
    pub fn matmul(&self, other: &Self) -> Result {
        table::autocast("matmul", [self, other], |[left, right]| {
            matmul(left, right, &Destination::New)
        })
    }

    pub fn linear(&self, weight: &Self, bias: Option<&Self>) -> Result {
        match bias {
            None => table::autocast("linear", [self, weight], |[x, weight]| x.affine(weight, None)),
            Some(bias) => table::autocast("linear", [self, weight, bias], |[x, weight, bias]| {
                x.affine(weight, Some(bias))
            }),
        }
    }

    fn affine(&self, weight: &Self, bias: Option<&Self>) -> Result {
        check_ranks("linear", self, weight)?;
        match bias {
            None => self.matmul(&weight.t()?),
            Some(bias) if self.rank() == 2 => bias.addmm(self, &weight.t()?),
            Some(bias) if self.is_contiguous() && is_packed_vector(bias) => {
                let result = bias.addmm(&self.reshape(&as_rows(self))?, &weight.t()?)?;
                result
                    .unsafe_view(&[&self.sizes()[..self.rank() - 1], &result.sizes()[1..]].concat())
            }
            Some(bias) => self.matmul(&weight.t()?)?.add_(bias),
        }
    }
}

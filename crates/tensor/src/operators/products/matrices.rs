//! Products of two matrices, and of two batches of them.

use super::blas::{self, Addend, Product, check_devices};
use super::workspaces::Library;
use super::{ONE, is_one, scaled};
use crate::autograd::{Backward, Saved};
use crate::prelude::*;

/// What the derivative of `mm` needs. Each gradient is computed in the order that its matrix is
/// stored in, so that a leaf can keep it without a copy.
#[derive(Clone, Copy)]
struct SavedMatrices {
    left: Saved,
    right: Saved,
    by_columns: [bool; 2],
    alpha: Number,
}

impl SavedMatrices {
    /// `first` is the left matrix's place among the operator's inputs.
    fn new(op: &mut Op, first: usize, pair: [&Tensor; 2], alpha: Number) -> Result<Self> {
        let is_column_major =
            |matrix: &Tensor| matrix.rank() == 2 && matrix.strides()[..] == [1, matrix.shape()[0]];
        // By name, `mat2` comes before `mm`'s `self`, and after `addmm`'s `mat1`.
        let early = (first == 0).then(|| op.save_for(first, pair[1])).transpose()?;
        Ok(Self {
            left: op.save_for(first + 1, pair[0])?,
            right: early.map_or_else(|| op.save_for(first, pair[1]), Ok)?,
            by_columns: pair.map(is_column_major),
            alpha,
        })
    }

    fn left_gradient(self, back: &Backward<'_>) -> Result {
        let right = back.tensor(self.right)?.conj()?;
        let product = match self.by_columns[0] {
            true => right.mm(&back.grad().t()?)?.t()?,
            false => back.grad().mm(&right.t()?)?,
        };
        scaled(product, self.alpha)
    }

    fn right_gradient(self, back: &Backward<'_>) -> Result {
        let left = back.tensor(self.left)?.conj()?;
        let product = match self.by_columns[1] {
            true => back.grad().t()?.mm(&left)?.t()?,
            false => left.t()?.mm(back.grad())?,
        };
        scaled(product, self.alpha)
    }
}

pub(super) fn mm(left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("MmBackward0", &[left, right])?.to(to)?;
    let saved = SavedMatrices::new(&mut op, 0, [left, right], ONE)?;
    op.finish(
        || {
            check_devices("mm", &[("self", left), ("mat2", right)])?;
            multiply("mm", &Product { left, right, addend: None }, to)
        },
        move |back| {
            let right = back.when(1, || saved.right_gradient(back))?;
            Ok([back.when(0, || saved.left_gradient(back))?, right])
        },
    )
}

pub(super) fn addmm(addend: Addend<'_>, left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    let Addend { tensor, beta, alpha } = addend;
    let mut op = Op::new("AddmmBackward0", &[tensor, left, right])?.to(to)?;
    let saved = SavedMatrices::new(&mut op, 1, [left, right], alpha)?;
    op.finish(
        || {
            check_devices("addmm", &[("self", tensor), ("mat1", left), ("mat2", right)])?;
            for (name, input) in [("self", tensor), ("mat1", left)] {
                let [own, wanted] = [input.dtype(), right.dtype()].map(types::scalar_name);
                if own != wanted {
                    fail!(
                        Runtime,
                        "{name} and mat2 must have the same dtype, but got {own} and {wanted}"
                    );
                }
            }
            multiply("addmm", &Product { left, right, addend: Some(addend) }, to)
        },
        move |back| {
            let left = back.when(1, || saved.left_gradient(back))?;
            let right = back.when(2, || saved.right_gradient(back))?;
            Ok([back.when(0, || scaled(back.grad().clone(), beta))?, left, right])
        },
    )
}

fn multiply(name: &str, product: &Product<'_>, to: &Destination) -> Result {
    let Product { left, right, .. } = *product;
    let sizes = |argument: &str, matrix: &Tensor| match matrix.shape()[..] {
        [rows, columns] => Ok([rows, columns]),
        _ => fail!(Runtime, "{name}: {argument} must be a matrix, got {}-D tensor", matrix.rank()),
    };
    let [rows, depth] = sizes("self", left)?;
    let [other_depth, columns] = sizes("mat2", right)?;
    if depth != other_depth {
        fail!(
            Runtime,
            "{name}: mat1 and mat2 shapes cannot be multiplied ({rows}x{depth} and \
             {other_depth}x{columns})"
        );
    }
    let result = blas::result(to, left, &[rows, columns])?;
    if left.dtype() != right.dtype() {
        let pair = if left.is_cuda() { "mat1 and mat2" } else { "m1 and m2" };
        let [first, second] = [left.dtype(), right.dtype()].map(types::cpp_name);
        fail!(Runtime, "expected {pair} to have the same dtype, but got: {first} != {second}");
    }
    let library = if adds_bias(product, &result) { Library::CublasLt } else { Library::Cublas };
    if library == Library::Cublas {
        product.copy_addend(&result)?;
    }
    if !product.finish_if_empty(&result)? {
        product.of_matrices(library, ["addmm_cuda", "addmm_impl_cpu_"], &result)?;
    }
    Ok(result)
}

/// Whether all but one of its dimensions have size 1, and it has no gaps.
pub(super) fn is_packed_vector(tensor: &Tensor) -> bool {
    let real_dims = tensor.shape().iter().filter(|&&size| size != 1).count();
    (tensor.rank() == 1 || real_dims == 1) && tensor.is_contiguous()
}

/// Whether the addend is a plain bias, which cuBLASLt adds to each row as it writes it.
fn adds_bias(product: &Product<'_>, result: &Tensor) -> bool {
    let Some(Addend { tensor: bias, beta, .. }) = product.addend else { return false };
    let weights = product.right.shape();
    is_one(beta)
        && is_packed_vector(bias)
        && bias.rank() <= 2
        && bias.shape().last() == weights.last()
        && result.is_contiguous()
        && result.is_floating_point()
        && weights.iter().all(|&size| size > 1)
}

fn left_batch_gradient(back: &Backward<'_>, right: Saved) -> Result {
    back.grad().bmm(&back.tensor(right)?.transpose(1, 2)?.conj()?)
}

fn right_batch_gradient(back: &Backward<'_>, left: Saved) -> Result {
    back.tensor(left)?.transpose(1, 2)?.conj()?.bmm(back.grad())
}

pub(super) fn bmm(left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("BmmBackward0", &[left, right])?.to(to)?;
    let saved_right = op.save_for(0, right)?;
    let saved_left = op.save_for(1, left)?;
    op.finish(
        || {
            check_devices("bmm", &[("self", left), ("mat2", right)])?;
            multiply_batches(&Product { left, right, addend: None }, to)
        },
        move |back| {
            let right = back.when(1, || right_batch_gradient(back, saved_left))?;
            Ok([back.when(0, || left_batch_gradient(back, saved_right))?, right])
        },
    )
}

pub(super) fn baddbmm(
    addend: Addend<'_>,
    left: &Tensor,
    right: &Tensor,
    to: &Destination,
) -> Result {
    let Addend { tensor, beta, alpha } = addend;
    let mut op = Op::new("BaddbmmBackward0", &[tensor, left, right])?.to(to)?;
    let saved_left = op.save_for(2, left)?;
    let saved_right = op.save_for(1, right)?;
    op.finish(
        || {
            check_devices("baddbmm", &[("self", tensor), ("batch1", left), ("batch2", right)])?;
            tensor.expand(&layout::signed(&[left.size(0)?, left.size(1)?, right.size(2)?]))?;
            if tensor.dtype() != left.dtype() {
                let [own, first, second] =
                    [tensor, left, right].map(|t| types::cpp_name(t.dtype()));
                fail!(
                    Runtime,
                    "Input dtypes must be the same, got: input {own}, batch1: {first}, batch2: \
                     {second}"
                );
            }
            multiply_batches(&Product { left, right, addend: Some(addend) }, to)
        },
        move |back| {
            let left = back.when(1, || scaled(left_batch_gradient(back, saved_right)?, alpha))?;
            let right = back.when(2, || scaled(right_batch_gradient(back, saved_left)?, alpha))?;
            Ok([back.when(0, || scaled(back.grad().clone(), beta))?, left, right])
        },
    )
}

fn multiply_batches(product: &Product<'_>, to: &Destination) -> Result {
    let Product { left, right, .. } = *product;
    let [count, rows, depth] = left.shape()[..] else {
        fail!(Runtime, "batch1 must be a 3D tensor");
    };
    let [other_count, other_depth, columns] = right.shape()[..] else {
        fail!(Runtime, "batch2 must be a 3D tensor");
    };
    if [count, depth] != [other_count, other_depth] {
        fail!(
            Runtime,
            "Expected size for first two dimensions of batch2 tensor to be: [{count}, {depth}] but \
             got: [{other_count}, {other_depth}]."
        );
    }
    let result = blas::result(to, right, &[count, rows, columns])?;
    product.copy_addend(&result)?;
    if product.finish_if_empty(&result)? {
        return Ok(result);
    }
    if left.dtype() != right.dtype() {
        let [wanted, found] = [left.dtype(), right.dtype()].map(types::scalar_name);
        fail!(Runtime, "expected scalar type {wanted} but found {found}");
    }
    let on_cpu = if product.addend.is_some() { "baddbmm" } else { "bmm" };
    product.of_matrices(Library::Cublas, ["baddbmm_cuda", on_cpu], &result)?;
    Ok(result)
}

impl Tensor {
    pub fn mm(&self, other: &Self) -> Result {
        table::autocast("mm", [self, other], |[left, right]| mm(left, right, &Destination::New))
    }

    pub fn bmm(&self, other: &Self) -> Result {
        table::autocast("bmm", [self, other], |[left, right]| bmm(left, right, &Destination::New))
    }

    pub fn addmm(&self, left: &Self, right: &Self) -> Result {
        table::autocast("addmm", [self, left, right], |[tensor, left, right]| {
            addmm(Addend { tensor, beta: ONE, alpha: ONE }, left, right, &Destination::New)
        })
    }
}

//! Products with a vector.

use super::blas::{self, Addend, Product, check_devices, check_type};
use super::scaled;
use super::workspaces::Library;
use crate::autograd::{Backward, Saved};
use crate::prelude::*;

fn matrix_gradient(back: &Backward<'_>, vector: Saved) -> Result {
    back.grad().outer(&back.tensor(vector)?.conj()?)
}

fn vector_gradient(back: &Backward<'_>, matrix: Saved) -> Result {
    back.tensor(matrix)?.t()?.conj()?.mv(back.grad())
}

pub(super) fn mv(matrix: &Tensor, vector: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("MvBackward0", &[matrix, vector])?.to(to)?;
    let saved_matrix = op.save_for(1, matrix)?;
    let saved_vector = op.save_for(0, vector)?;
    op.finish(
        || {
            let shape = [matrix.size(0)?];
            // PyTorch calls `addmv`, with a stand-in for the addend unless `out` can be that.
            let is_resized = to.tensor().is_some_and(|out| out.shape()[..] != shape);
            let _addend = is_resized.then(|| vector.options().empty(&shape)).transpose()?;
            let result = blas::result(to, vector, &shape)?;
            check_devices("addmv_", &[("self", &result), ("mat", matrix)])?;
            check_operands(&result, matrix, vector)?;
            multiply(&Product { left: matrix, right: vector, addend: None }, result)
        },
        move |back| {
            let matrix = back.when(0, || matrix_gradient(back, saved_vector))?;
            Ok([matrix, back.when(1, || vector_gradient(back, saved_matrix))?])
        },
    )
}

pub(super) fn addmv(
    addend: Addend<'_>,
    matrix: &Tensor,
    vector: &Tensor,
    to: &Destination,
) -> Result {
    let Addend { tensor, beta, alpha } = addend;
    let mut op = Op::new("AddmvBackward0", &[tensor, matrix, vector])?.to(to)?;
    let saved_matrix = op.save_for(2, matrix)?;
    let saved_vector = op.save_for(1, vector)?;
    op.finish(
        || {
            check_devices("addmv", &[("self", tensor), ("mat", matrix), ("vec", vector)])?;
            check_operands(tensor, matrix, vector)?;
            let result = blas::result(to, vector, &matrix.shape()[..1])?;
            multiply(&Product { left: matrix, right: vector, addend: Some(addend) }, result)
        },
        move |back| {
            let matrix = back.when(1, || scaled(matrix_gradient(back, saved_vector)?, alpha))?;
            let own = back.when(0, || scaled(back.grad().clone(), beta))?;
            let vector = back.when(2, || scaled(vector_gradient(back, saved_matrix)?, alpha))?;
            Ok([own, matrix, vector])
        },
    )
}

fn check_operands(addend: &Tensor, matrix: &Tensor, vector: &Tensor) -> Result<()> {
    let operands = [addend, matrix, vector];
    let (&[rows, depth], &[length], 0 | 1) =
        (&matrix.shape()[..], &vector.shape()[..], addend.rank())
    else {
        let [a, b, c] = operands.map(Tensor::rank);
        fail!(Runtime, "vector + matrix @ vector expected, got {a}, {b}, {c}");
    };
    if depth != length || ![rows, 1].contains(&addend.numel()) {
        let own = addend.size(0)?;
        fail!(Runtime, "size mismatch, got input ({own}), mat ({rows}x{depth}), vec ({length})");
    }
    let [a, b, c] = operands.map(|operand| types::scalar_name(operand.dtype()));
    if a != b || b != c {
        fail!(Runtime, "addmv input tensors must have the same dtype, but got {a}, {b}, and {c}");
    }
    Ok(())
}

fn multiply(product: &Product<'_>, result: Tensor) -> Result {
    product.copy_addend(&result)?;
    if product.finish_if_empty(&result)? {
        return Ok(result);
    }
    let Product { left, right, .. } = *product;
    let is_repeated = result.is_cuda() && right.strides()[0] == 0;
    let vector = if is_repeated { right.contiguous()? } else { right.clone() };
    check_type(&result, ["addmv_impl_cuda", "addmv_impl_cpu"])?;
    let is_readable = !result.is_cuda() || blas::has_leading_dimension(left);
    let matrix = if is_readable { left.clone() } else { left.contiguous()? };
    Product { left: &matrix, right: &vector, ..*product }.launch(Library::Cublas, &result)?;
    Ok(result)
}

pub(super) fn dot(left: &Tensor, right: &Tensor, to: &Destination) -> Result {
    let mut op = Op::new("DotBackward0", &[left, right])?.to(to)?;
    let saved_left = op.save_for(1, left)?;
    let saved_right = op.save_for(0, right)?;
    op.finish(
        || {
            let out = to.tensor().map(|_| blas::result(to, left, &[])).transpose()?;
            check_vectors(left, right)?;
            let result = left.options().empty(&[])?;
            Product { left, right, addend: None }.launch(Library::Cublas, &result)?;
            out.map_or(Ok(result.clone()), |out| out.copy_(&result))
        },
        move |back| {
            let times = |other| back.grad().mul(back.tensor(other)?.conj()?);
            Ok([back.when(0, || times(saved_right))?, back.when(1, || times(saved_left))?])
        },
    )
}

fn check_vectors(left: &Tensor, right: &Tensor) -> Result<()> {
    check_devices("_dot", &[("self", left), ("tensor", right)])?;
    let (&[length], &[other]) = (&left.shape()[..], &right.shape()[..]) else {
        fail!(
            Runtime,
            "1D tensors expected, but got {}D and {}D tensors",
            left.rank(),
            right.rank()
        );
    };
    if left.dtype() != right.dtype() {
        let [first, second] = [left.dtype(), right.dtype()].map(types::scalar_name);
        fail!(
            Runtime,
            "dot : expected both vectors to have same dtype, but found {first} and {second}"
        );
    }
    if length != other {
        fail!(
            Runtime,
            "inconsistent tensor size, expected tensor [{length}] and src [{other}] to have the \
             same number of elements, but got {length} and {other} elements respectively"
        );
    }
    check_type(left, ["dot"; 2])
}

impl Tensor {
    pub fn mv(&self, vector: &Self) -> Result {
        table::autocast("mv", [self, vector], |[left, right]| mv(left, right, &Destination::New))
    }

    pub fn dot(&self, other: &Self) -> Result {
        table::autocast("dot", [self, other], |[left, right]| dot(left, right, &Destination::New))
    }

    pub fn outer(&self, other: &Self) -> Result {
        for (name, rank) in [("self", self.rank()), ("vec2", other.rank())] {
            if rank != 1 {
                fail!(Runtime, "outer: Expected 1-D argument {name}, but got {rank}-D");
            }
        }
        self.reshape(&[self.sizes()[0], 1])?.mul(other)
    }
}

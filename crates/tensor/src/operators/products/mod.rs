//! Matrix products, and what is built from them.

mod blas;
mod contractions;
mod einsum;
mod equation;
mod matmul;
mod matrices;
mod vectors;
mod workspaces;

pub(super) use matmul::matmul;
pub use workspaces::clear_cublas_workspaces;
pub(super) use workspaces::lend_cublas;

use crate::prelude::*;
use blas::Addend;

const ONE: Number = Number::Int(1);

pub(super) const OPERATORS: &[Operator] = &[
    operator!("matmul", BOTH, "The matrix product, as `@`, with batches broadcast.",
        (input: Tensor, other: Tensor; out: Destination) => matmul::matmul(&input, &other, &out))
    .autocast(Cast::Lower),
    operator!("matmul", LINALG, "", (input: Tensor, other: Tensor; out: Destination) =>
        matmul::matmul(&input, &other, &out))
    .autocast(Cast::Lower),
    operator!("__matmul__", METHOD, "", (input: Tensor, other: Tensor) => input.matmul(&other)),
    operator!("__rmatmul__", METHOD, "", (input: Tensor, other: Tensor) => other.matmul(&input)),
    operator!("mm", BOTH, "The product of two matrices.",
        (input: Tensor, mat2: Tensor; out: Destination) => matrices::mm(&input, &mat2, &out))
    .autocast(Cast::Lower),
    operator!("bmm", BOTH, "The products of two equal batches of matrices.",
        (input: Tensor, mat2: Tensor; out: Destination) => matrices::bmm(&input, &mat2, &out))
    .autocast(Cast::Lower),
    operator!("mv", BOTH, "The product of a matrix and a vector.",
        (input: Tensor, vec: Tensor; out: Destination) => vectors::mv(&input, &vec, &out))
    .autocast_on_cuda(Cast::Lower),
    operator!("dot", BOTH, "The sum of the products of two vectors' elements.",
        (input: Tensor, tensor: Tensor; out: Destination) => vectors::dot(&input, &tensor, &out))
    .autocast_on_cuda(Cast::Widest),
    operator!("addmm", BOTH, "`beta × input + alpha × mm(mat1, mat2)`.",
        (input: Tensor, mat1: Tensor, mat2: Tensor;
         beta: Number = Number::Int(1), alpha: Number = Number::Int(1), out: Destination) =>
        matrices::addmm(Addend { tensor: &input, beta, alpha }, &mat1, &mat2, &out))
    .autocast(Cast::Lower)
    .and_in_place(),
    operator!("baddbmm", BOTH, "`beta × input + alpha × bmm(batch1, batch2)`.",
        (input: Tensor, batch1: Tensor, batch2: Tensor;
         beta: Number = Number::Int(1), alpha: Number = Number::Int(1), out: Destination) =>
        matrices::baddbmm(Addend { tensor: &input, beta, alpha }, &batch1, &batch2, &out))
    .autocast(Cast::Lower)
    .and_in_place(),
    operator!("addmv", BOTH, "`beta × input + alpha × mv(mat, vec)`.",
        (input: Tensor, mat: Tensor, vec: Tensor;
         beta: Number = Number::Int(1), alpha: Number = Number::Int(1), out: Destination) =>
        vectors::addmv(Addend { tensor: &input, beta, alpha }, &mat, &vec, &out))
    .autocast_on_cuda(Cast::Lower)
    .and_in_place(),
    operator!("outer" | "ger", BOTH, "The matrix of all products of two vectors' elements.",
        (input: Tensor, vec2: Tensor) => input.outer(&vec2)),
    operator!("kron", BOTH, "The Kronecker product.",
        (input: Tensor, other: Tensor) => contractions::kron(&input, &other)),
    operator!("inner", BOTH, "Sums products over the last dimension of each.",
        (input: Tensor, other: Tensor) => contractions::inner(&input, &other)),
    operator!("_tensordot", TORCH, "",
        (input: Tensor, other: Tensor, dims_self: Ints, dims_other: Ints) =>
        contractions::tensordot([&input, &other], [&dims_self, &dims_other]))
    .autocast_on_cuda(Cast::Widest),
    operator!("einsum", TORCH,
        "Sums products over the subscripts that the result lacks, taking operands from the left.",
        (equation: std::borrow::Cow<'static, str>, operands: Vec<Tensor>) =>
        einsum::einsum(&equation, &operands))
    .autocast_on_cuda(Cast::Lower),
    operator!("linear", NN, "`input @ weight.T + bias`.",
        (input: Tensor, weight: Tensor, bias: Option<Tensor> = None) =>
        input.linear(&weight, bias.as_ref()))
    .autocast(Cast::Lower),
    operator!("bilinear", TORCH, "`input1 @ weight[k] @ input2 + bias[k]`, for each k.",
        (input1: Tensor, input2: Tensor, weight: Tensor, bias: Option<Tensor> = None) =>
        contractions::bilinear([&input1, &input2], &weight, bias.as_ref()))
    .autocast_on_cuda(Cast::Widest),
];

fn is_one(number: Number) -> bool {
    number.to_complex() == ONE.to_complex()
}

/// A gradient times the conjugate of a factor, with no kernel if that is 1.
fn scaled(grad: Tensor, factor: Number) -> Result {
    match factor {
        _ if is_one(factor) => Ok(grad),
        Number::Complex(factor) => grad.mul(Number::Complex(factor.conj())),
        _ => grad.mul(factor),
    }
}

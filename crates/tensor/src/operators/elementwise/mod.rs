//! Operators that compute each element from the same element of their inputs.
//!
//! Each derivative takes the steps that PyTorch's takes, in its order, because every step is an
//! allocation. C++ evaluates the right side of a product first, which [`Tensor::scaling`] repeats.

/// Methods `NAME(other)` and `NAME_(other)` for functions of two operands and a destination.
macro_rules! binary_methods {
    ($($name:ident $in_place:ident),* $(,)?) => {
        impl Tensor {$(
            pub fn $name(&self, other: impl Source) -> Result {
                $name(self, &other, &Destination::New)
            }

            pub fn $in_place(&self, other: impl Source) -> Result {
                $name(self, &other, &self.itself())
            }
        )*}
    };
}

/// The entry of such a function, with its in-place form.
macro_rules! binary_entry {
    ($($name:literal)|+, $function:expr, $doc:literal) => {
        operator!($($name)|+, BOTH, $doc, (input: Operand, other: Operand; out: Destination) =>
            $function(&input, &other, &out))
        .and_in_place()
    };
}

pub(super) mod arithmetic;
pub(super) mod blends;
pub(super) mod bounds;
pub(super) mod classes;
pub(super) mod comparisons;
pub(super) mod complex;
pub(super) mod division;
pub(super) mod logic;
pub(super) mod pairs;
pub(super) mod powers;
pub(super) mod selection;
mod steps;
pub(super) mod symbols;
pub(super) mod unary;

pub(crate) use steps::{Unary, without_derivative, zeros_for};

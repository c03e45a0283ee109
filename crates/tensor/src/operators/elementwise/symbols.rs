//! Python's operators, under the names of their special methods.

use super::arithmetic::{add, mul, sub};
use super::comparisons::{eq, ge, gt, le, lt, ne};
use super::division::{div, floor_divide, remainder};
use super::logic::{bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right};
use super::powers::pow;
use crate::prelude::*;

/// `input SYMBOL other`.
macro_rules! plain {
    ($($name:literal)|+, $function:ident) => {
        operator!($($name)|+, METHOD, "", (input: Tensor, other: Operand) =>
            $function(&input, &other, &Destination::New))
    };
}

/// `other SYMBOL input`.
macro_rules! reflected {
    ($name:literal, $function:ident) => {
        operator!($name, METHOD, "", (input: Tensor, other: Operand) =>
            $function(&other, &input, &Destination::New))
    };
}

/// `input SYMBOL= other`.
macro_rules! augmented {
    ($name:literal, $function:ident) => {
        operator!($name, METHOD, "", (input: Tensor, other: Operand) =>
            $function(&input, &other, &input.itself()))
    };
}

pub(crate) const OPERATORS: &[Operator] = &[
    plain!("__add__" | "__radd__", add),
    plain!("__sub__", sub),
    plain!("__mul__" | "__rmul__", mul),
    plain!("__div__" | "__truediv__", div),
    plain!("__floordiv__", floor_divide),
    plain!("__mod__", remainder),
    plain!("__pow__", pow).autocast_on_cuda(Cast::Float),
    plain!("__and__" | "__rand__", bitwise_and),
    plain!("__or__" | "__ror__", bitwise_or),
    plain!("__xor__" | "__rxor__", bitwise_xor),
    plain!("__lshift__", shift_left),
    plain!("__rshift__", shift_right),
    plain!("__eq__", eq),
    plain!("__ne__", ne),
    plain!("__lt__", lt),
    plain!("__le__", le),
    plain!("__gt__", gt),
    plain!("__ge__", ge),
    operator!("__rsub__", METHOD, "", (input: Tensor, other: Operand) => input.rsub(other)),
    operator!("__rdiv__" | "__rtruediv__", METHOD, "",
        (input: Tensor, other: Operand) => input.reciprocal()?.mul(other)),
    reflected!("__rfloordiv__", floor_divide),
    reflected!("__rmod__", remainder),
    reflected!("__rpow__", pow).autocast_on_cuda(Cast::Float),
    reflected!("__rlshift__", shift_left),
    reflected!("__rrshift__", shift_right),
    augmented!("__iadd__", add),
    augmented!("__isub__", sub),
    augmented!("__imul__", mul),
    augmented!("__itruediv__", div),
    augmented!("__ifloordiv__", floor_divide),
    augmented!("__imod__", remainder),
    augmented!("__ipow__", pow),
    augmented!("__iand__", bitwise_and),
    augmented!("__ior__", bitwise_or),
    augmented!("__ixor__", bitwise_xor),
    augmented!("__ilshift__", shift_left),
    augmented!("__irshift__", shift_right),
    operator!("__neg__", METHOD, "", (input: Tensor) => input.neg()),
    operator!("__abs__", METHOD, "", (input: Tensor) => input.abs()),
    operator!("__invert__", METHOD, "", (input: Tensor) => {
        if input.dtype().category() > Category::Integer {
            fail!(
                Type,
                "~ (operator.invert) is only implemented on integer and Boolean-type tensors"
            );
        }
        input.bitwise_not()
    }),
];

//! Truth values and bits.

use crate::kernels::domain::{INTEGERS, WHOLE};
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    binary_entry!("logical_and", logical_and, "Whether both are nonzero."),
    binary_entry!("logical_or", logical_or, "Whether either is nonzero."),
    binary_entry!("logical_xor", logical_xor, "Whether just one is nonzero."),
    operator!("logical_not", BOTH, "Whether each element is zero.",
        (input: Tensor; out: Destination) => logical_not(&input, &out))
    .and_in_place(),
    binary_entry!("bitwise_and", bitwise_and, "`input & other`."),
    binary_entry!("bitwise_or", bitwise_or, "`input | other`."),
    binary_entry!("bitwise_xor", bitwise_xor, "`input ^ other`."),
    binary_entry!("bitwise_left_shift", shift_left, "`input << other`."),
    binary_entry!("bitwise_right_shift", shift_right, "`input >> other`."),
    operator!("bitwise_not", BOTH, "`~input`.",
        (input: Tensor; out: Destination) => bitwise_not(&input, &out))
    .and_in_place(),
];

binary_methods!(
    logical_and logical_and_, logical_or logical_or_, logical_xor logical_xor_,
    bitwise_and bitwise_and_, bitwise_or bitwise_or_, bitwise_xor bitwise_xor_,
);

impl Tensor {
    pub fn logical_not(&self) -> Result {
        logical_not(self, &Destination::New)
    }

    pub fn logical_not_(&self) -> Result {
        logical_not(self, &self.itself())
    }

    pub fn bitwise_not(&self) -> Result {
        bitwise_not(self, &Destination::New)
    }

    pub fn bitwise_not_(&self) -> Result {
        bitwise_not(self, &self.itself())
    }
}

macro_rules! functions {
    ($($name:ident: $kind:ident($op:ident),)*) => {$(
        pub(super) fn $name(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
            let kernel = Elementwise::new(stringify!($name), &[input, other])?.to(to);
            Op::untracked(to, || $kind(kernel, MapOp::$op))
        }
    )*};
}

functions! {
    logical_and: logical(And),
    logical_or: logical(Or),
    logical_xor: logical(Xor),
    bitwise_and: bitwise(And),
    bitwise_or: bitwise(Or),
    bitwise_xor: bitwise(Xor),
    shift_left: shift(ShiftLeft),
    shift_right: shift(ShiftRight),
}

fn logical(kernel: Elementwise, op: MapOp) -> Result {
    // On floats these operations are logical, and on integers bitwise.
    let compute = match kernel.dtype().category() {
        Category::Integer => DType::F32,
        Category::Complex => return Err(Error::not_modelled("Logic on complex numbers", "")),
        _ => kernel.dtype(),
    };
    kernel.computing_in(compute).giving(DType::Bool).map(op)
}

fn bitwise(kernel: Elementwise, op: MapOp) -> Result {
    kernel.only(WHOLE).map(op)
}

fn shift(kernel: Elementwise, op: MapOp) -> Result {
    let name = if op == MapOp::ShiftLeft { "lshift" } else { "rshift" };
    kernel.only_as(INTEGERS, &format!("{name}_cpu"), &format!("{name}_cuda")).narrowing().map(op)
}

fn logical_not(input: &Tensor, to: &Destination) -> Result {
    let kernel = Elementwise::new("logical_not", &[input])?.giving(DType::Bool).to(to);
    Op::untracked(to, || kernel.with(Number::Int(0)).map(MapOp::Equal))
}

fn bitwise_not(input: &Tensor, to: &Destination) -> Result {
    let kernel = Elementwise::new("bitwise_not", &[input])?.to(to).exactly()?;
    Op::untracked(to, || bitwise(kernel, MapOp::Not))
}

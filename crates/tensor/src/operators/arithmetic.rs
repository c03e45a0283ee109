//! Adding and multiplying.

use crate::prelude::*;

pub(super) const OPERATORS: &[Operator] = &[
    operator!("add", BOTH, "`input + alpha × other`, with broadcasting.",
        (input: Operand, other: Operand; alpha: Number = Number::Int(1), out: Destination) =>
        add(&input, &other, alpha, &out))
    .and_in_place(),
    operator!("mul" | "multiply", BOTH, "`input × other`, with broadcasting.",
        (input: Operand, other: Operand; out: Destination) => mul(&input, &other, &out))
    .and_in_place(),
];

pub(crate) fn add(
    input: &dyn Source,
    other: &dyn Source,
    alpha: Number,
    to: &Destination,
) -> Result {
    Op::new("AddBackward0", &[input, other])?.to(to)?.finish(
        || Elementwise::new("add", &[input, other])?.with(alpha).to(to).map(MapOp::Add),
        move |back| {
            let grad = back.grad();
            let scaled = || {
                if alpha.to_complex() == 1.0.into() { Ok(grad.clone()) } else { grad.mul(alpha) }
            };
            let other = back.when(1, scaled)?;
            Ok([back.when(0, || Ok(grad.clone()))?, other])
        },
    )
}

pub(crate) fn mul(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    let mut op = Op::new("MulBackward0", &[input, other])?.to(to)?;
    let right = op.save_for(0, other)?;
    let left = op.save_for(1, input)?;
    op.finish(
        || Elementwise::new("mul", &[input, other])?.to(to).map(MapOp::Mul),
        move |back| {
            let other = back.when(1, || back.grad().mul(back.operand(left)?))?;
            Ok([back.when(0, || back.grad().mul(back.operand(right)?))?, other])
        },
    )
}

impl Tensor {
    pub fn add(&self, other: impl Source) -> Result {
        add(self, &other, Number::Int(1), &Destination::New)
    }

    pub fn add_(&self, other: impl Source) -> Result {
        add(self, &other, Number::Int(1), &Destination::InPlace(self.clone()))
    }

    pub fn mul(&self, other: impl Source) -> Result {
        mul(self, &other, &Destination::New)
    }
}

//! Adding, subtracting and multiplying.

use super::steps::conjugate;
use crate::prelude::*;

const ONE: Number = Number::Int(1);

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("add", BOTH, "`input + alpha × other`, with broadcasting.",
        (input: Operand, other: Operand; alpha: Number = Number::Int(1), out: Destination) =>
        add_scaled(&input, &other, alpha, &out))
    .and_in_place(),
    operator!("sub" | "subtract", BOTH, "`input - alpha × other`, with broadcasting.",
        (input: Operand, other: Operand; alpha: Number = Number::Int(1), out: Destination) =>
        sub_scaled(&input, &other, alpha, &out))
    .and_in_place(),
    operator!("rsub", TORCH, "`other - alpha × input`.",
        (input: Tensor, other: Operand; alpha: Number = Number::Int(1)) =>
        rsub(&input, &other, alpha)),
    binary_entry!("mul" | "multiply", mul, "`input × other`, with broadcasting."),
    operator!("result_type", TORCH, "The type in which two operands are combined.",
    (tensor: Operand, other: Operand) => match tensor.tensor().or(other.tensor()) {
        Some(either) => Ok(types::common(&[tensor, other], either.context())),
        None => Err(Error::not_modelled("`result_type` of two numbers", "Pass a tensor.")),
    }),
    operator!("promote_types", TORCH, "The smallest type that holds both.",
        (type1: DType, type2: DType) => Ok(type1.promote(type2))),
];

binary_methods!(add add_, sub sub_, mul mul_);

impl Tensor {
    /// `self + alpha × other`.
    pub fn add_scaled(&self, other: impl Source, alpha: impl Into<Number>) -> Result {
        add_scaled(self, &other, alpha.into(), &Destination::New)
    }

    pub fn add_scaled_(&self, other: impl Source, alpha: impl Into<Number>) -> Result {
        add_scaled(self, &other, alpha.into(), &self.itself())
    }

    /// `other - self`.
    pub fn rsub(&self, other: impl Source) -> Result {
        rsub(self, &other, ONE)
    }

    fn times_unless_one(&self, factor: Number) -> Result {
        match factor.to_complex() == 1.0.into() {
            true => Ok(self.clone()),
            false => self.mul(conjugate(Operand::Number(factor))?),
        }
    }
}

pub(crate) fn add(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    add_scaled(input, other, ONE, to)
}

pub(crate) fn sub(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    sub_scaled(input, other, ONE, to)
}

pub(crate) fn add_scaled(
    input: &dyn Source,
    other: &dyn Source,
    alpha: Number,
    to: &Destination,
) -> Result {
    Op::new("AddBackward0", &[input, other])?.to(to)?.finish(
        || with_alpha("add", [input, other], alpha, to)?.with(alpha).map(MapOp::Add),
        move |back| {
            let other = back.when(1, || back.grad().times_unless_one(alpha))?;
            Ok([back.when(0, || Ok(back.grad().clone()))?, other])
        },
    )
}

pub(crate) fn sub_scaled(
    input: &dyn Source,
    other: &dyn Source,
    alpha: Number,
    to: &Destination,
) -> Result {
    Op::new("SubBackward0", &[input, other])?.to(to)?.finish(
        || difference(input, other, alpha, to),
        move |back| {
            let other = back.when(1, || back.grad().neg()?.times_unless_one(alpha))?;
            Ok([back.when(0, || Ok(back.grad().clone()))?, other])
        },
    )
}

fn rsub(input: &Tensor, other: &dyn Source, alpha: Number) -> Result {
    let node = if other.tensor().is_some() { "RsubBackward0" } else { "RsubBackward1" };
    Op::new(node, &[input, other])?.finish(
        || difference(other, input, alpha, &Destination::New),
        move |back| {
            let own = back.when(0, || back.grad().neg()?.times_unless_one(alpha))?;
            Ok([own, back.when(1, || Ok(back.grad().clone()))?])
        },
    )
}

fn difference(input: &dyn Source, other: &dyn Source, alpha: Number, to: &Destination) -> Result {
    let is_bool = |side: &dyn Source| match side.operand() {
        Some(Operand::Tensor(tensor)) => tensor.dtype() == DType::Bool,
        number => matches!(number, Some(Operand::Number(Number::Bool(_)))),
    };
    match [input, other].map(is_bool) {
        [false, false] => {}
        [true, true] => fail!(
            NotImplemented,
            "Subtraction, the `-` operator, with two bool tensors is not supported. Use the `^` or \
             `logical_xor()` operator instead."
        ),
        _ => fail!(
            NotImplemented,
            "Subtraction, the `-` operator, with a bool tensor is not supported. If you are trying \
             to invert a mask, use the `~` or `logical_not()` operator instead."
        ),
    }
    let negated = match alpha {
        Number::Complex(alpha) => Number::Complex(-alpha),
        Number::Float(alpha) => Number::Float(-alpha),
        whole => Number::Int(whole.to_i64().wrapping_neg()),
    };
    with_alpha("sub", [input, other], alpha, to)?.with(negated).map(MapOp::Add)
}

fn with_alpha(
    name: &'static str,
    operands: [&dyn Source; 2],
    alpha: Number,
    to: &Destination,
) -> Result<Elementwise> {
    let kernel = Elementwise::new(name, &operands)?.to(to).allocated()?;
    match (alpha.category(), kernel.dtype().category()) {
        (Category::Bool, own) if own != Category::Bool => {
            fail!(Runtime, "Boolean alpha only supported for Boolean results.")
        }
        (Category::Float | Category::Complex, Category::Bool | Category::Integer) => fail!(
            Runtime,
            "For integral input tensors, argument alpha must not be a floating point number."
        ),
        (Category::Complex, Category::Float) => fail!(
            Runtime,
            "For non-complex input tensors, argument alpha must not be a complex number."
        ),
        _ => Ok(kernel),
    }
}

pub(crate) fn mul(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    let mut op = Op::new("MulBackward0", &[input, other])?.to(to)?;
    let right = op.save_for(0, other)?;
    let left = op.save_for(1, input)?;
    op.finish(
        || Elementwise::new("mul", &[input, other])?.to(to).map(MapOp::Mul),
        move |back| {
            let times = |factor| back.grad().mul(conjugate(back.operand(factor)?)?);
            let other = back.when(1, || times(left))?;
            Ok([back.when(0, || times(right))?, other])
        },
    )
}

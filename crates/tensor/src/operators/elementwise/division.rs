//! Quotients and remainders.

use super::steps::conjugate;
use super::without_derivative;
use crate::ErrorKind;
use crate::kernels::domain::REAL_NUMBERS;
use crate::prelude::*;
use std::borrow::Cow;

pub(crate) const OPERATORS: &[Operator] = &[
    binary_entry!("div" | "divide" | "true_divide", div, "`input / other`, with broadcasting."),
    operator!("div" | "divide", BOTH, "The same, rounded as `'floor'` or `'trunc'` says.",
    (input: Operand, other: Operand;
     rounding_mode: Option<Cow<'static, str>>, out: Destination) =>
    match rounding_mode.as_deref() {
        None => quotient("DivBackward2", &input, &other, &out),
        Some("floor") => rounded_div(&input, &other, Rounding::Floor, &out),
        Some("trunc") => rounded_div(&input, &other, Rounding::Trunc, &out),
        Some(mode) => fail!(
            Runtime,
            "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found \
             '{mode}'"
        ),
    })
    .and_in_place(),
    binary_entry!("floor_divide", floor_divide, "`input // other`."),
    binary_entry!("remainder", remainder, "`input % other`, which has the sign of `other`."),
    binary_entry!("fmod", fmod, "The remainder that has the sign of `input`."),
];

binary_methods!(div div_, floor_divide floor_divide_, remainder remainder_, fmod fmod_);

impl Tensor {
    /// Division by a number, under the name that it has when C++ calls it.
    pub fn div_scalar(&self, other: impl Into<Number>) -> Result {
        quotient("DivBackward1", self, &other.into(), &Destination::New)
    }
}

#[derive(Clone, Copy)]
enum Rounding {
    Floor,
    Trunc,
}

pub(crate) fn div(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    quotient("DivBackward0", input, other, to)
}

fn quotient(
    node: &'static str,
    input: &dyn Source,
    other: &dyn Source,
    to: &Destination,
) -> Result {
    let mut op = Op::new(node, &[input, other])?.to(to)?;
    let below = op.save(other)?;
    let above = op.save_for(1, input)?;
    op.finish(
        || Elementwise::new("div", &[input, other])?.floating().to(to).map(MapOp::Div),
        move |back| {
            let below = back.operand(below)?;
            let other = back.when(1, || {
                let result = div(&back.operand(above)?, &below, &Destination::New)?;
                result.div(&below)?.scaling(&back.grad().neg()?)
            })?;
            Ok([back.when(0, || back.grad().div(conjugate(below)?))?, other])
        },
    )
}

fn rounded_div(
    input: &dyn Source,
    other: &dyn Source,
    rounding: Rounding,
    to: &Destination,
) -> Result {
    let mut op = Op::new("DivBackward2", &[input, other])?.to(to)?;
    // PyTorch keeps these whatever the rounding.
    op.save(other)?;
    op.save_for(1, input)?;
    op.finish(
        || rounded_quotient("div", [input, other], rounding, to),
        |back| {
            let other = back.when(1, || back.grad().zeros_like())?;
            Ok([back.when(0, || back.grad().zeros_like())?, other])
        },
    )
}

pub(crate) fn floor_divide(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    without_derivative("floor_divide", &[input, other], to, || {
        rounded_quotient("floor_divide", [input, other], Rounding::Floor, to)
    })
}

fn rounded_quotient(
    name: &'static str,
    operands: [&dyn Source; 2],
    rounding: Rounding,
    to: &Destination,
) -> Result {
    let kernel = dividing_kernel(name, operands, to)?;
    match rounding {
        Rounding::Floor => {
            kernel.only_as(REAL_NUMBERS, "div_floor_cpu", "div_floor_cuda").map(MapOp::FloorDiv)
        }
        Rounding::Trunc => {
            kernel.only_as(REAL_NUMBERS, "div_trunc_cpu", "div_trunc_cuda").map(MapOp::TruncDiv)
        }
    }
}

/// The CPU refuses to divide a whole number by zero, and a GPU does not.
fn dividing_kernel(
    name: &'static str,
    operands: [&dyn Source; 2],
    to: &Destination,
) -> Result<Elementwise> {
    let kernel = Elementwise::new(name, &operands)?.to(to);
    let is_checked = kernel.device() == Device::Cpu
        && kernel.dtype().category() == Category::Integer
        && !kernel.is_empty();
    let error = || Error::Operator(ErrorKind::Runtime, "ZeroDivisionError".to_owned());
    match operands[1].operand().filter(|_| is_checked) {
        Some(Operand::Number(number)) if !number.is_nonzero() => return Err(error()),
        Some(Operand::Tensor(divisor)) => {
            let report = divisor.context().assertion();
            let verdict = divisor.options().of(DType::Bool).empty(&[])?;
            Launch::new(name, &[&divisor], &[&verdict]).run(move |operands| {
                if operands.read::<i64>(0).contains(&0) {
                    report(error());
                }
            })?;
        }
        _ => {}
    }
    Ok(kernel)
}

pub(crate) fn remainder(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    let forward = || {
        let kernel = dividing_kernel("remainder", [input, other], to)?;
        kernel.only(REAL_NUMBERS).narrowing().map(MapOp::Remainder)
    };
    if input.tensor().is_none() {
        return without_derivative("remainder", &[other], to, forward);
    }
    let node = if other.tensor().is_some() { "RemainderBackward1" } else { "RemainderBackward0" };
    leftover(Op::new(node, &[input, other])?.to(to)?, [input, other], Rounding::Floor, &forward)
}

fn fmod(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
    let forward = || {
        let kernel = dividing_kernel("fmod", [input, other], to)?;
        kernel.only(REAL_NUMBERS).narrowing().map(MapOp::Fmod)
    };
    let node = if other.tensor().is_some() { "FmodBackward1" } else { "FmodBackward0" };
    leftover(Op::new(node, &[input, other])?.to(to)?, [input, other], Rounding::Trunc, &forward)
}

/// What a division with this rounding leaves over.
fn leftover(
    mut op: Op,
    [input, other]: [&dyn Source; 2],
    rounding: Rounding,
    forward: &dyn Fn() -> Result,
) -> Result {
    let below = op.save_for(1, other)?;
    let above = op.save_for(1, input)?;
    op.finish(forward, move |back| {
        let other = back.when(1, || {
            let above = back.operand(above)?;
            let whole = rounded_div(&above, &back.operand(below)?, rounding, &Destination::New)?;
            back.grad().neg()?.mul(&whole)
        })?;
        Ok([back.when(0, || Ok(back.grad().clone()))?, other])
    })
}

//! Comparing two operands.

use super::steps::zeros_for;
use crate::kernels::domain::REALS;
use crate::prelude::*;

pub(crate) const OPERATORS: &[Operator] = &[
    binary_entry!("eq", eq, "`input == other`, with broadcasting."),
    binary_entry!("ne" | "not_equal", ne, "`input != other`."),
    binary_entry!("lt" | "less", lt, "`input < other`."),
    binary_entry!("le" | "less_equal", le, "`input <= other`."),
    binary_entry!("gt" | "greater", gt, "`input > other`."),
    binary_entry!("ge" | "greater_equal", ge, "`input >= other`."),
    operator!("isclose", BOTH, "Whether `|input - other| <= atol + rtol × |other|`.",
        (input: Tensor, other: Tensor, rtol: f64 = 1e-5, atol: f64 = 1e-8,
         equal_nan: bool = false) =>
        input.isclose(&other, rtol, atol, equal_nan)),
];

binary_methods!(eq eq_, ne ne_, lt lt_, le le_, gt gt_, ge ge_);

macro_rules! comparisons {
    ($($name:ident: $op:ident, $nodes:expr;)*) => {$(
        pub(super) fn $name(input: &dyn Source, other: &dyn Source, to: &Destination) -> Result {
            compare(stringify!($name), MapOp::$op, $nodes, [input, other], to)
        }
    )*};
}

comparisons! {
    eq: Equal, ["EqBackward0", "EqBackward1"];
    ne: NotEqual, ["NeBackward0", "NeBackward1"];
    lt: Less, ["LtBackward0", "LtBackward1"];
    le: LessEqual, ["LeBackward0", "LeBackward1"];
    gt: Greater, ["GtBackward0", "GtBackward1"];
    ge: GreaterEqual, ["GeBackward0", "GeBackward1"];
}

/// `nodes` are those of the in-place form: for a number, and for a tensor.
fn compare(
    name: &'static str,
    op: MapOp,
    nodes: [&'static str; 2],
    operands: [&dyn Source; 2],
    to: &Destination,
) -> Result {
    let forward = || {
        let kernel = Elementwise::new(name, &operands)?.narrowing().giving(DType::Bool).to(to);
        match op {
            MapOp::Equal | MapOp::NotEqual => kernel.map(op),
            _ if kernel.dtype().category() < Category::Complex => kernel.map(op),
            _ => kernel.only_as(REALS, &format!("{name}_cpu"), "compare_cuda").map(op),
        }
    };
    if !matches!(to, Destination::InPlace(_)) {
        return Op::untracked(to, forward);
    }
    let node = nodes[usize::from(operands[1].tensor().is_some())];
    let zeros = operands.map(zeros_for);
    Op::new(node, &operands)?.to(to)?.finish(forward, move |back| {
        let other = back.when(1, &zeros[1])?;
        Ok([back.when(0, &zeros[0])?, other])
    })
}

impl Tensor {
    pub fn isclose(&self, other: &Tensor, rtol: f64, atol: f64, equal_nan: bool) -> Result {
        if self.dtype() != other.dtype() {
            let [own, others] = [self.dtype(), other.dtype()].map(types::scalar_name);
            fail!(Runtime, "{own} did not match {others}");
        }
        for (name, tolerance) in [("rtol", rtol), ("atol", atol)] {
            if tolerance < 0.0 || tolerance.is_nan() {
                fail!(Runtime, "{name} must be greater than or equal to zero, but got {tolerance}");
            }
        }
        let is_whole = self.dtype().category() < Category::Float;
        let close = self.eq(other)?;
        if equal_nan && !is_whole {
            close.bitwise_or_(self.isnan()?.bitwise_and(&other.isnan()?)?)?;
        }
        if rtol == 0.0 && atol == 0.0 {
            return Ok(close);
        }
        let floating = if is_whole { self.context().default_dtype() } else { self.dtype() };
        let own = if self.dtype() == DType::Bool { self.to_dtype(floating)? } else { self.clone() };
        let other = other.to_dtype(floating)?;
        let allowed = other.mul(rtol)?.abs()?.add(atol)?;
        let actual = own.sub(&other)?.abs()?;
        close.bitwise_or_(actual.isfinite()?.bitwise_and_(&actual.le(&allowed)?)?)
    }
}

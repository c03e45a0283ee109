//! `math`.

mod elementary;
mod integers;
mod sums;

use crate::embedder::Library;
use crate::fault::Outcome;
use crate::native::Members;
use crate::value::{Unknown, Value, numbers};
use crate::vm::Vm;
use crate::{Binary, builtins, natives, ops, raise};
use num_bigint::BigInt;
use std::f64::consts;

pub(super) const MATH: Library = Library::new().members(&[
    constants,
    elementary::add_functions,
    integers::FUNCTIONS,
    sums::FUNCTIONS,
    FUNCTIONS,
]);

fn constants(members: &mut Members) {
    members.constant("pi", consts::PI);
    members.constant("tau", consts::TAU);
    members.constant("e", consts::E);
    members.constant("inf", f64::INFINITY);
    members.constant("nan", f64::NAN);
}

/// `None` if it is unknown.
async fn real(vm: &Vm, value: &Value) -> Outcome<Option<f64>> {
    match ops::real_value(vm, value).await? {
        Value::Unknown(_) => Ok(None),
        known => known.float().map(Some),
    }
}

fn or_unknown(result: Option<f64>) -> Value {
    result.map_or(Value::Unknown(Unknown::Float), Value::Float)
}

async fn rounded(vm: &Vm, value: &Value, method: &str, round: fn(f64) -> f64) -> Outcome {
    if let Some(result) = ops::call_special(vm, value, method, []).await? {
        return Ok(result);
    }
    let known = real(vm, value).await?;
    known.map_or(Ok(Value::Unknown(Unknown::Int)), |real| numbers::float_to_int(round(real)))
}

natives!(
    const FUNCTIONS: Natives;

    async fn floor(vm: &Vm, #[positional] x: &Value) -> Outcome {
        rounded(vm, x, "__floor__", f64::floor).await
    }

    async fn ceil(vm: &Vm, #[positional] x: &Value) -> Outcome {
        rounded(vm, x, "__ceil__", f64::ceil).await
    }

    async fn trunc(vm: &Vm, #[positional] x: &Value) -> Outcome {
        let whole = ops::call_special(vm, x, "__trunc__", []).await?;
        let kind = x.type_name();
        whole.map_or_else(|| raise!(TypeError, "type {kind} doesn't define __trunc__ method"), Ok)
    }

    // An unknown number counts as zero here, so that a guard against NaN lets training go on.
    fn isfinite(_: &Vm, #[positional] x: f64) -> Outcome<bool> {
        Ok(x.is_finite())
    }

    #[unknown(Bool)]
    fn isinf(_: &Vm, #[positional] x: f64) -> Outcome<bool> {
        Ok(x.is_infinite())
    }

    #[unknown(Bool)]
    fn isnan(_: &Vm, #[positional] x: f64) -> Outcome<bool> {
        Ok(x.is_nan())
    }

    #[unknown(Bool)]
    fn isclose(
        _: &Vm,
        a: f64,
        b: f64,
        #[keyword]
        #[default(1e-9)]
        rel_tol: f64,
        #[default(0.0)] abs_tol: f64,
    ) -> Outcome<bool> {
        if rel_tol < 0.0 || abs_tol < 0.0 {
            return raise!(ValueError, "tolerances must be non-negative");
        }
        let allowed = (rel_tol * a.abs().max(b.abs())).max(abs_tol);
        Ok(a == b || (a.is_finite() && b.is_finite() && (a - b).abs() <= allowed))
    }

    async fn frexp(vm: &Vm, #[positional] x: &Value) -> Outcome<(Value, Value)> {
        let parts = real(vm, x).await?.map(libm::frexp);
        let exponent = parts.map_or(Value::Unknown(Unknown::Int), |it| Value::Int(it.1.into()));
        Ok((or_unknown(parts.map(|it| it.0)), exponent))
    }

    async fn modf(vm: &Vm, #[positional] x: &Value) -> Outcome<(Value, Value)> {
        let parts = real(vm, x).await?.map(libm::modf);
        Ok((or_unknown(parts.map(|it| it.0)), or_unknown(parts.map(|it| it.1))))
    }

    #[unknown(Float)]
    fn ldexp(_: &Vm, x: f64, #[positional] i: BigInt) -> Outcome<f64> {
        let exponent = i32::try_from(i.clamp((-9_999).into(), 9_999.into())).unwrap_or_default();
        elementary::checked(libm::ldexp(x, exponent), &[x], elementary::Infinity::Overflow)
    }

    async fn prod(
        vm: &Vm,
        #[positional] iterable: &Value,
        #[keyword]
        #[default(Value::Int(1))]
        start: Value,
    ) -> Outcome {
        builtins::fold(vm, Binary::Mul, iterable, start).await
    }
);

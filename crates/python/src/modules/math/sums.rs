//! The functions of `math` that add many floats without losing precision.

use super::{or_unknown, real};
use crate::fault::Outcome;
use crate::native::Rest;
use crate::value::{Value, numbers};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use num_bigint::BigInt;
use num_traits::Float;

/// Every finite float is a whole multiple of 2 to this power.
const LEAST_EXPONENT: i32 = -1_075;

/// `None` if one of them is unknown.
async fn reals(vm: &Vm, values: &[Value]) -> Outcome<Option<Vec<f64>>> {
    vm.charge(values.len() as u64 * 8)?;
    let mut reals = Vec::with_capacity(values.len());
    for value in values {
        reals.push(real(vm, value).await?);
    }
    Ok(reals.into_iter().collect())
}

fn in_least_units(real: f64) -> BigInt {
    let (mantissa, exponent, sign) = real.integer_decode();
    (BigInt::from(mantissa) * sign) << (i32::from(exponent) - LEAST_EXPONENT)
}

fn nearest_float(units: BigInt) -> f64 {
    numbers::quotient(units, BigInt::from(1) << -LEAST_EXPONENT)
}

fn exact_sum(terms: &[f64]) -> Outcome<f64> {
    if terms.contains(&f64::INFINITY) && terms.contains(&f64::NEG_INFINITY) {
        return raise!(ValueError, "-inf + inf in fsum");
    }
    if terms.iter().any(|term| !term.is_finite()) {
        return Ok(terms.iter().filter(|term| !term.is_finite()).sum());
    }
    match nearest_float(terms.iter().copied().map(in_least_units).sum()) {
        total if total.is_finite() => Ok(total),
        _ => raise!(OverflowError, "intermediate overflow in fsum"),
    }
}

fn length(vm: &Vm, coordinates: &[f64]) -> Outcome<f64> {
    if coordinates.iter().any(|it| it.is_infinite()) {
        return Ok(f64::INFINITY);
    }
    if coordinates.iter().any(|it| it.is_nan()) {
        return Ok(f64::NAN);
    }
    vm.charge(200 + 20 * coordinates.len() as u64)?;
    let squares: BigInt = coordinates.iter().map(|&it| in_least_units(it).pow(2)).sum();
    Ok(nearest_float(squares.sqrt()))
}

natives!(
    pub(super) const FUNCTIONS: Natives;

    async fn fsum(vm: &Vm, #[positional] seq: &Value) -> Outcome {
        let terms = reals(vm, &ops::collect(vm, seq).await?).await?;
        terms.map(|terms| exact_sum(&terms)).transpose().map(or_unknown)
    }

    async fn hypot(vm: &Vm, coordinates: Rest) -> Outcome {
        let known = reals(vm, &coordinates.0).await?;
        known.map(|known| length(vm, &known)).transpose().map(or_unknown)
    }

    async fn dist(vm: &Vm, p: &Value, #[positional] q: &Value) -> Outcome {
        let from = reals(vm, &ops::collect(vm, p).await?).await?;
        let to = reals(vm, &ops::collect(vm, q).await?).await?;
        let Some((from, to)) = from.zip(to) else { return Ok(or_unknown(None)) };
        if from.len() != to.len() {
            return raise!(ValueError, "both points must have the same number of dimensions");
        }
        let differences: Vec<f64> = from.iter().zip(to).map(|(from, to)| from - to).collect();
        length(vm, &differences).map(Value::Float)
    }
);

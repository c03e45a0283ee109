//! The functions of `math` from one or two floats to a float.

use super::{or_unknown, real};
use crate::fault::Outcome;
use crate::native::{Members, Omittable};
use crate::value::Value;
use crate::vm::Vm;
use crate::{natives, raise};
use num_traits::{Signed, ToPrimitive};

/// What an infinite result of finite arguments means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Infinity {
    Pole,
    Overflow,
}

pub(super) fn checked(result: f64, arguments: &[f64], infinity: Infinity) -> Outcome<f64> {
    let became_infinite = result.is_infinite() && arguments.iter().all(|it| it.is_finite());
    let became_nan = result.is_nan() && !arguments.iter().any(|it| it.is_nan());
    if became_nan || (became_infinite && infinity == Infinity::Pole) {
        return raise!(ValueError, "math domain error");
    }
    if became_infinite { raise!(OverflowError, "math range error") } else { Ok(result) }
}

// The C library under CPython does not round the next three correctly. These are the usual
// formulas, which it uses too, and so they give its last digits.

fn tanh(x: f64) -> f64 {
    let size = if x.abs() >= 1.0 {
        1.0 - 2.0 / (libm::expm1(2.0 * x.abs()) + 2.0)
    } else {
        let shortfall = libm::expm1(-2.0 * x.abs());
        -shortfall / (shortfall + 2.0)
    };
    size.copysign(x)
}

fn cosh(x: f64) -> f64 {
    if !(std::f64::consts::LN_2 / 2.0..700.0).contains(&x.abs()) {
        return libm::cosh(x);
    }
    let power = pxfm::f_exp(x.abs());
    0.5 * power + 0.5 / power
}

fn log10(x: f64) -> f64 {
    // log10(2) in two parts, of which the first has few enough bits to multiply exactly.
    const HEAD: f64 = 0.301_029_995_663_611_77;
    const TAIL: f64 = 3.694_239_077_158_931e-13;
    let (fraction, exponent) = libm::frexp(x);
    let doublings = i32::from(exponent > 0);
    let near_one = libm::ldexp(fraction, doublings);
    let twos = f64::from(exponent - doublings);
    twos * TAIL + std::f64::consts::LOG10_E * pxfm::f_log(near_one) + twos * HEAD
}

macro_rules! functions {
    ($($name:ident($($parameter:ident),+) = $result:expr, $infinity:expr;)*) => {
        natives!(
            const PLAIN: Natives;
            $(
                #[unknown(Float)]
                fn $name(_: &Vm, $(#[positional] $parameter: f64),+) -> Outcome<f64> {
                    checked($result, &[$($parameter),+], $infinity)
                }
            )*
        );
    };
}

use Infinity::{Overflow, Pole};

functions! {
    acos(x) = pxfm::f_acos(x), Pole;
    acosh(x) = if x < 1.0 { f64::NAN } else { libm::acosh(x) }, Pole;
    asin(x) = pxfm::f_asin(x), Pole;
    asinh(x) = libm::asinh(x), Pole;
    atan(x) = pxfm::f_atan(x), Pole;
    atan2(y, x) = pxfm::f_atan2(y, x), Pole;
    atanh(x) = libm::atanh(x), Pole;
    cbrt(x) = libm::cbrt(x), Pole;
    copysign(x, y) = x.copysign(y), Pole;
    cos(x) = pxfm::f_cos(x), Pole;
    cosh(x) = cosh(x), Overflow;
    erf(x) = libm::erf(x), Pole;
    erfc(x) = libm::erfc(x), Pole;
    exp(x) = pxfm::f_exp(x), Overflow;
    exp2(x) = libm::exp2(x), Overflow;
    expm1(x) = libm::expm1(x), Overflow;
    fabs(x) = x.abs(), Pole;
    fmod(x, y) = libm::fmod(x, y), Pole;
    gamma(x) = libm::tgamma(x), if x == 0.0 { Pole } else { Overflow };
    lgamma(x) = libm::lgamma(x), if x <= 0.0 { Pole } else { Overflow };
    log1p(x) = libm::log1p(x), Pole;
    pow(x, y) = pxfm::f_pow(x, y), if x == 0.0 { Pole } else { Overflow };
    remainder(x, y) = libm::remainder(x, y), Pole;
    sin(x) = pxfm::f_sin(x), Pole;
    sinh(x) = libm::sinh(x), Overflow;
    sqrt(x) = x.sqrt(), Pole;
    tan(x) = pxfm::f_tan(x), Pole;
    tanh(x) = tanh(x), Pole;
}

/// It also takes integers too large for a float.
async fn logarithm(vm: &Vm, value: &Value, log: fn(f64) -> f64) -> Outcome<Option<f64>> {
    if let Value::BigInt(whole) = value.base()
        && value.float().is_err()
    {
        let head = (&**whole >> (whole.bits() - 64)).to_f64().unwrap_or_default();
        let fraction = if whole.is_negative() { -1.0 } else { libm::ldexp(head, -64) };
        return checked(log(fraction) + log(2.0) * whole.bits() as f64, &[], Pole).map(Some);
    }
    real(vm, value).await?.map(|x| checked(log(x), &[x], Pole)).transpose()
}

natives!(
    const OTHERS: Natives;

    async fn log(vm: &Vm, x: &Value, #[positional] base: Omittable<&Value>) -> Outcome {
        let natural = logarithm(vm, x, pxfm::f_log).await?;
        let Some(base) = base.0 else { return Ok(or_unknown(natural)) };
        match logarithm(vm, base, pxfm::f_log).await? {
            Some(0.0) => raise!(ZeroDivisionError, "float division by zero"),
            unit => Ok(or_unknown(natural.zip(unit).map(|(natural, unit)| natural / unit))),
        }
    }

    async fn log2(vm: &Vm, #[positional] x: &Value) -> Outcome {
        logarithm(vm, x, pxfm::f_log2).await.map(or_unknown)
    }

    async fn log10(vm: &Vm, #[positional] x: &Value) -> Outcome {
        logarithm(vm, x, log10).await.map(or_unknown)
    }

    #[unknown(Float)]
    fn degrees(_: &Vm, #[positional] x: f64) -> Outcome<f64> {
        Ok(x * (180.0 / std::f64::consts::PI))
    }

    #[unknown(Float)]
    fn radians(_: &Vm, #[positional] x: f64) -> Outcome<f64> {
        Ok(x * (std::f64::consts::PI / 180.0))
    }

    #[unknown(Float)]
    fn nextafter(_: &Vm, x: f64, #[positional] y: f64) -> Outcome<f64> {
        Ok(libm::nextafter(x, y))
    }

    #[unknown(Float)]
    fn ulp(_: &Vm, #[positional] x: f64) -> Outcome<f64> {
        Ok(match x.abs() {
            f64::MAX => f64::MAX - f64::MAX.next_down(),
            f64::INFINITY => f64::INFINITY,
            size => size.next_up() - size,
        })
    }
);

pub(super) fn add_functions(members: &mut Members) {
    PLAIN(members);
    OTHERS(members);
}

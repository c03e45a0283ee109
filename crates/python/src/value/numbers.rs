//! Python's arithmetic on bools, integers of any size, floats and complex numbers.

use super::Value;
use crate::compile::code::Binary;
use crate::fault::{Fault, Outcome};
use crate::raise;
use num_bigint::BigInt;
use num_complex::Complex64;
use num_integer::Integer;
use num_rational::Ratio;
use num_traits::{FromPrimitive, Signed, ToPrimitive, Zero};
use std::cmp::Ordering;

/// A little over the 4,300 digits that CPython will print.
const MAX_INTEGER_BITS: u64 = 16_384;

pub(crate) fn too_many_bits() -> Fault {
    Fault::limit("this integer passes the limit of 16,384 bits")
}

pub(crate) fn big(value: &Value) -> Option<BigInt> {
    match value.base() {
        Value::BigInt(whole) => Some((**whole).clone()),
        Value::Int(_) | Value::Bool(_) => value.int().ok().map(BigInt::from),
        _ => None,
    }
}

pub(crate) fn bounded(whole: BigInt) -> Outcome {
    if whole.bits() > MAX_INTEGER_BITS { Err(too_many_bits()) } else { Ok(whole.into()) }
}

pub(crate) fn big_to_float(whole: &BigInt) -> Outcome<f64> {
    whole
        .to_f64()
        .filter(|real| real.is_finite())
        .map_or_else(|| raise!(OverflowError, "int too large to convert to float"), Ok)
}

/// Truncates.
pub(crate) fn float_to_int(real: f64) -> Outcome {
    match BigInt::from_f64(real) {
        Some(whole) => Ok(whole.into()),
        None if real.is_nan() => raise!(ValueError, "cannot convert float NaN to integer"),
        None => raise!(OverflowError, "cannot convert float infinity to integer"),
    }
}

/// The float nearest to the exact quotient, which may be infinite. `below` is not zero.
pub(crate) fn quotient(above: BigInt, below: BigInt) -> f64 {
    if above.is_zero() {
        return if below.is_negative() { -0.0 } else { 0.0 };
    }
    Ratio::new_raw(above, below).to_f64().unwrap_or(f64::NAN)
}

pub(crate) fn is_real(value: &Value) -> bool {
    matches!(value, Value::Bool(_) | Value::Int(_) | Value::BigInt(_) | Value::Float(_))
}

pub(crate) fn complex(value: &Value) -> Outcome<Complex64> {
    if let Value::Complex(complex) = value.base() {
        Ok(**complex)
    } else {
        value.float().map(Complex64::from)
    }
}

/// The order of two real numbers, exactly. The inner `None` is NaN's.
pub(crate) fn order(a: &Value, b: &Value) -> Option<Option<Ordering>> {
    Some(match (a, b) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Float(a), Value::Int(b)) if b.unsigned_abs() < 1 << 53 => {
            a.partial_cmp(&(*b as f64))
        }
        (Value::Float(real), whole) => {
            let whole = big(whole).filter(|_| is_real(whole))?;
            BigInt::from_f64(*real).map_or_else(
                || real.partial_cmp(&0.0),
                |head| Some(head.cmp(&whole).then(real.fract().partial_cmp(&0.0)?)),
            )
        }
        (_, Value::Float(_)) => order(b, a)?.map(Ordering::reverse),
        _ if is_real(a) && is_real(b) => Some(big(a)?.cmp(&big(b)?)),
        _ => return None,
    })
}

/// `None` unless both are numbers.
pub(crate) fn equal(a: &Value, b: &Value) -> Option<bool> {
    match (a, b) {
        (Value::Complex(a), Value::Complex(b)) => Some(a == b),
        (Value::Complex(z), real) | (real, Value::Complex(z)) => {
            Some(equal(&Value::Float(z.re), real)? && z.im == 0.0)
        }
        _ => Some(order(a, b)? == Some(Ordering::Equal)),
    }
}

/// The common cases, which neither allocate nor fail.
#[inline(always)]
pub(crate) fn quick(op: Binary, a: &Value, b: &Value) -> Option<Value> {
    let (x, y) = match (a, b) {
        (&Value::Int(a), &Value::Int(b))
            if op != Binary::Div || (a.unsigned_abs() | b.unsigned_abs()) >> 53 != 0 =>
        {
            return Some(Value::Int(match op {
                Binary::Add => a.checked_add(b)?,
                Binary::Sub => a.checked_sub(b)?,
                Binary::Mul => a.checked_mul(b)?,
                Binary::FloorDiv if b > 0 => a.div_euclid(b),
                Binary::Mod if b > 0 => a.rem_euclid(b),
                Binary::Pow => a.checked_pow(b.try_into().ok()?)?,
                Binary::And => a & b,
                Binary::Or => a | b,
                Binary::Xor => a ^ b,
                Binary::RShift => a.checked_shr(b.try_into().ok()?)?,
                Binary::LShift if (0..63).contains(&b) => a.checked_mul(1 << b)?,
                _ => return None,
            }));
        }
        (&Value::Int(a), &Value::Int(b)) => (a as f64, b as f64),
        (&Value::Float(a), &Value::Float(b)) => (a, b),
        (&Value::Float(a), &Value::Int(b)) => (a, b as f64),
        (&Value::Int(a), &Value::Float(b)) => (a as f64, b),
        _ => return None,
    };
    Some(Value::Float(match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div if y != 0.0 => x / y,
        _ => return None,
    }))
}

/// `None` if the operands are not numbers that have this operation.
pub(crate) fn binary(op: Binary, a: &Value, b: &Value) -> Option<Outcome> {
    let is_number = |value: &Value| is_real(value) || matches!(value, Value::Complex(_));
    let is_bitwise =
        matches!(op, Binary::And | Binary::Or | Binary::Xor | Binary::LShift | Binary::RShift);
    (is_number(a) && is_number(b) && op != Binary::MatMul).then_some(())?;
    Some(match (a, b, big(a).zip(big(b))) {
        (Value::Bool(a), Value::Bool(b), _)
            if matches!(op, Binary::And | Binary::Or | Binary::Xor) =>
        {
            Ok(quick(op, &Value::Int((*a).into()), &Value::Int((*b).into()))?.plain_truth()?.into())
        }
        (_, _, Some((a, b))) => integers(op, a, b),
        _ if is_bitwise => return None,
        _ if is_real(a) && is_real(b) => a.float().and_then(|a| floats(op, a, b.float()?)),
        _ if matches!(op, Binary::Mod | Binary::FloorDiv) => return None,
        _ => complex(a).and_then(|a| complexes(op, a, complex(b)?)),
    })
}

fn integers(op: Binary, a: BigInt, b: BigInt) -> Outcome {
    let small = b.to_u64().unwrap_or(u64::MAX);
    bounded(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div if b.is_zero() => return raise!(ZeroDivisionError, "division by zero"),
        Binary::Div => {
            return match quotient(a, b) {
                real if real.is_finite() => Ok(real.into()),
                _ => raise!(OverflowError, "integer division result too large for a float"),
            };
        }
        Binary::FloorDiv if b.is_zero() => {
            return raise!(ZeroDivisionError, "integer division or modulo by zero");
        }
        Binary::Mod if b.is_zero() => return raise!(ZeroDivisionError, "integer modulo by zero"),
        Binary::FloorDiv => a.div_floor(&b),
        Binary::Mod => a.mod_floor(&b),
        Binary::Pow if b.is_negative() => return floats(op, big_to_float(&a)?, big_to_float(&b)?),
        Binary::Pow if a.bits() <= 1 => {
            a.pow(if b.is_zero() { 0 } else { 2 + u32::from(b.is_odd()) })
        }
        Binary::Pow if (a.bits() - 1).saturating_mul(small) > MAX_INTEGER_BITS => {
            return Err(too_many_bits());
        }
        Binary::Pow => a.pow(small as u32),
        Binary::LShift | Binary::RShift if b.is_negative() => {
            return raise!(ValueError, "negative shift count");
        }
        Binary::LShift => a << small.min(MAX_INTEGER_BITS + 1),
        Binary::RShift => a >> small.min(MAX_INTEGER_BITS + 1),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor | Binary::MatMul => a ^ b,
    })
}

fn floats(op: Binary, a: f64, b: f64) -> Outcome {
    let remainder = || match libm::fmod(a, b) {
        0.0 => 0f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(Value::Float(match op {
        Binary::Div if b == 0.0 => return raise!(ZeroDivisionError, "float division by zero"),
        Binary::FloorDiv if b == 0.0 => {
            return raise!(ZeroDivisionError, "float floor division by zero");
        }
        Binary::Mod if b == 0.0 => return raise!(ZeroDivisionError, "float modulo"),
        Binary::Pow if a == 0.0 && b < 0.0 && b.is_finite() => {
            return raise!(ZeroDivisionError, "0.0 cannot be raised to a negative power");
        }
        Binary::Pow if a < 0.0 && a.is_finite() && b.is_finite() && b.fract() != 0.0 => {
            return complex_power(a.into(), b.into()).map(Value::from);
        }
        Binary::Pow => match pxfm::f_pow(a, b) {
            power if power.is_infinite() && a.is_finite() && b.is_finite() => {
                return raise!(OverflowError, "(34, 'Numerical result out of range')");
            }
            power => power,
        },
        Binary::Mod => remainder(),
        Binary::FloorDiv => {
            let rest = libm::fmod(a, b);
            let overshoots = rest != 0.0 && (rest < 0.0) != (b < 0.0);
            match (a - rest) / b - f64::from(overshoots) {
                0.0 => 0f64.copysign(a / b),
                whole => whole.floor() + f64::from(whole - whole.floor() > 0.5),
            }
        }
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        _ => a / b,
    }))
}

fn complexes(op: Binary, a: Complex64, b: Complex64) -> Outcome {
    Ok(Value::from(match op {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div if b.is_zero() => return raise!(ZeroDivisionError, "complex division by zero"),
        Binary::Div => complex_quotient(a, b),
        _ => complex_power(a, b)?,
    }))
}

/// Smith's method, which divides by the larger part first so that nothing overflows needlessly.
fn complex_quotient(a: Complex64, b: Complex64) -> Complex64 {
    if b.re.abs() >= b.im.abs() {
        let slope = b.im / b.re;
        Complex64::new(a.re + a.im * slope, a.im - a.re * slope) / (b.re + b.im * slope)
    } else {
        let slope = b.re / b.im;
        Complex64::new(a.re * slope + a.im, a.im * slope - a.re) / (b.re * slope + b.im)
    }
}

/// By repeated squaring, from 1, since multiplying by it changes zeros and infinities.
fn whole_power(mut square: Complex64, exponent: u32) -> Complex64 {
    let mut power = Complex64::ONE;
    for bit in 0..u32::BITS - exponent.leading_zeros() {
        if exponent >> bit & 1 == 1 {
            power *= square;
        }
        square *= square;
    }
    power
}

fn complex_power(a: Complex64, b: Complex64) -> Outcome<Complex64> {
    if a.is_zero() && (b.im != 0.0 || b.re < 0.0) {
        return raise!(ZeroDivisionError, "0.0 to a negative or complex power");
    }
    let power = if b.im == 0.0 && b.re.fract() == 0.0 && b.re.abs() <= 100.0 {
        let power = whole_power(a, b.re.abs() as u32);
        if b.re > 0.0 { power } else { complex_quotient(Complex64::ONE, power) }
    } else if a.is_zero() {
        Complex64::ZERO
    } else {
        let size = libm::hypot(a.re, a.im);
        let angle = pxfm::f_atan2(a.im, a.re);
        let mut length = pxfm::f_pow(size, b.re);
        let mut turn = angle * b.re;
        if b.im != 0.0 {
            length /= pxfm::f_exp(angle * b.im);
            turn += b.im * pxfm::f_log(size);
        }
        Complex64::new(pxfm::f_cos(turn), pxfm::f_sin(turn)) * length
    };
    if power.re.is_infinite() || power.im.is_infinite() {
        return raise!(OverflowError, "complex exponentiation");
    }
    Ok(power)
}

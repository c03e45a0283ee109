//! `complex`.

use super::float::{self, real_number};
use crate::fault::Outcome;
use crate::native::Omittable;
use crate::value::{Class, Object, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use num_complex::Complex64;
use std::rc::Rc;

fn parse(text: &str) -> Option<Complex64> {
    let text = text.trim();
    let bracketed = text.strip_prefix('(').and_then(|inside| inside.strip_suffix(')'));
    let text = bracketed.unwrap_or(text).trim();
    let Some(parts) = text.strip_suffix(['j', 'J']) else {
        return float::parse(text).map(Complex64::from);
    };
    let signs = parts.rmatch_indices(['+', '-']).map(|(at, _)| at);
    let split = signs.into_iter().find(|&at| !parts[..at].ends_with(['e', 'E'])).unwrap_or(0);
    let (real, imaginary) = parts.split_at(split);
    let imaginary = match imaginary {
        "" | "+" => 1.0,
        "-" => -1.0,
        _ => float::parse(imaginary)?,
    };
    Some(Complex64::new(if real.is_empty() { 0.0 } else { float::parse(real)? }, imaginary))
}

/// The real part, and the imaginary one if it is complex.
async fn parts(vm: &Vm, value: &Value, complaint: &str) -> Outcome<(f64, Option<f64>)> {
    let converted = ops::call_special(vm, value, "__complex__", []).await?;
    match (converted.as_ref().map(Value::base), &converted) {
        (Some(Value::Complex(number)), _) => return Ok((number.re, Some(number.im))),
        (_, Some(other)) => {
            let found = other.type_name();
            return raise!(TypeError, "__complex__ returned non-complex (type {found})");
        }
        _ => {}
    }
    match real_number(vm, value).await? {
        Some(real) => Ok((vm.known(&real).float()?, None)),
        None => raise!(TypeError, "complex() {complaint}, not '{}'", value.type_name()),
    }
}

async fn convert(vm: &Vm, real: &Value, imaginary: Option<&Value>) -> Outcome<Complex64> {
    match (real.str(), imaginary) {
        (Ok(_), Some(_)) => {
            raise!(TypeError, "complex() can't take second arg if first is a string")
        }
        (Ok(text), None) => {
            vm.charge(text.len() as u64)?;
            parse(text)
                .map_or_else(|| raise!(ValueError, "complex() arg is a malformed string"), Ok)
        }
        _ => {
            let (re, im) = parts(vm, real, "first argument must be a string or a number").await?;
            let Some(imaginary) = imaginary else {
                return Ok(Complex64::new(re, im.unwrap_or(0.0)));
            };
            let (up, back) = parts(vm, imaginary, "second argument must be a number").await?;
            Ok(Complex64::new(re - back.unwrap_or(0.0), im.map_or(up, |im| im + up)))
        }
    }
}

fn own(this: &Value) -> Outcome<Complex64> {
    match this.base() {
        Value::Complex(number) => Ok(**number),
        _ => raise!(TypeError, "expected complex, not {}", this.type_name()),
    }
}

natives!(
    pub(super) const COMPLEX: Natives;

    #[unknown(Float)]
    async fn __new__(
        vm: &Vm,
        #[positional] class: Rc<Class>,
        real: Omittable<&Value>,
        imag: Omittable<&Value>,
    ) -> Outcome {
        let number = convert(vm, real.0.unwrap_or(&Value::Int(0)), imag.0).await?;
        Ok(Object::with_base(class, number.into()))
    }

    fn __complex__(_: &Vm, this: &Value) -> Outcome<Complex64> {
        own(this)
    }

    #[property]
    fn real(_: &Vm, this: &Value) -> Outcome<f64> {
        Ok(own(this)?.re)
    }

    #[property]
    fn imag(_: &Vm, this: &Value) -> Outcome<f64> {
        Ok(own(this)?.im)
    }

    fn conjugate(_: &Vm, this: &Value) -> Outcome<Complex64> {
        Ok(own(this)?.conj())
    }

    fn __abs__(_: &Vm, this: &Value) -> Outcome<f64> {
        let number = own(this)?;
        match libm::hypot(number.re, number.im) {
            f64::INFINITY if number.is_finite() => {
                raise!(OverflowError, "absolute value too large")
            }
            size => Ok(size),
        }
    }
);

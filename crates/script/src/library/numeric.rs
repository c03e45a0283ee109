//! Built-in functions about numbers, and the `math` module.

use super::{Args, Entry, function, property, waiting};
use crate::compile::code::Binary;
use crate::fault::{Fault, Outcome, exception, raise};
use crate::text::{fixed, quoted};
use crate::torch;
use crate::value::{Value, numbers};
use crate::vm::Vm;
use num_bigint::BigInt;
use num_complex::Complex64;
use num_integer::Integer;
use num_traits::Signed;
use std::f64::consts;

pub(super) const ENTRIES: &[Entry] = &[
    waiting("builtins: int", "x=0, base=10", "", |vm, a| Box::pin(int(vm, a))).constructor(),
    waiting("builtins: float", "x=0.0", "", |vm, a| Box::pin(float(vm, &a[0]))).constructor(),
    function("builtins: complex", "real=0, imag=0", "", |_, a| {
        let part = |value: &Value| value.given().map_or(Ok(Complex64::ZERO), numbers::complex);
        Ok(Value::Complex(part(&a[0])? + part(&a[1])? * Complex64::I))
    })
    .constructor(),
    waiting("builtins: abs", "x", "", |vm, a| Box::pin(absolute(vm, &a[0]))),
    function("builtins: round", "number, ndigits=None", "", round),
    waiting("builtins: divmod", "a, b", "", |vm, a| {
        Box::pin(async {
            Ok(Value::tuple(vec![
                vm.binary(Binary::FloorDiv, &a[0], &a[1], false).await?,
                vm.binary(Binary::Mod, &a[0], &a[1], false).await?,
            ]))
        })
    }),
    waiting("builtins: pow", "base, exp, mod=None", "", |vm, a| Box::pin(power(vm, a))),
    waiting("builtins: hex oct bin", "x", "", |vm, a| {
        let spec = [("hex", "#x"), ("oct", "#o")]
            .into_iter()
            .find(|(name, _)| *name == a.name())
            .map_or("#b", |(_, spec)| spec);
        Box::pin(async { Ok(vm.format(&whole(&a[0])?.into(), spec).await?.into()) })
    }),
    function("int: bit_length", "self", "", |_, a| Ok(whole(&a[0])?.bits().into())),
    function("int: bit_count", "self", "", |_, a| {
        Ok(whole(&a[0])?.magnitude().count_ones().into())
    }),
    function("int float: is_integer", "self", "", |_, a| Ok((a[0].float()?.fract() == 0.0).into())),
    property("complex float: real", "", |_, a| Ok(numbers::complex(&a[0])?.re.into())),
    property("complex float: imag", "", |_, a| Ok(numbers::complex(&a[0])?.im.into())),
    function("complex: conjugate", "self", "", |_, a| {
        Ok(Value::Complex(numbers::complex(&a[0])?.conj()))
    }),
    property("math torch: pi e inf nan; math: tau", "", |_, a| {
        let named =
            [("pi", consts::PI), ("e", consts::E), ("tau", consts::TAU), ("inf", f64::INFINITY)];
        Ok(named
            .into_iter()
            .find(|(name, _)| *name == a.name())
            .map_or(f64::NAN, |(_, value)| value)
            .into())
    }),
    waiting(
        "math: sqrt exp expm1 log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf fabs degrees radians",
        "x",
        "",
        |vm, a| Box::pin(async { real_function(a.name(), vm.real(&a[0]).await?).map(Value::from) }),
    ),
    waiting("math: log", "x, base=e", "", |vm, a| {
        Box::pin(async {
            let log = Value::Float(real_function("log", vm.real(&a[0]).await?)?);
            let Some(base) = a[1].given() else { return Ok(log) };
            vm.binary(Binary::Div, &log, &real_function("log", base.float()?)?.into(), false).await
        })
    }),
    function("math: pow atan2 hypot fmod copysign", "x, y", "", |_, a| {
        let (x, y) = (a[0].float()?, a[1].float()?);
        let result = match a.name() {
            "pow" => libm::pow(x, y),
            "atan2" => libm::atan2(x, y),
            "hypot" => libm::hypot(x, y),
            "fmod" => libm::fmod(x, y),
            _ => x.copysign(y),
        };
        checked(result, x.is_finite() && y.is_finite(), x == 0.0).map(Value::from)
    }),
    waiting("math: floor ceil trunc", "x", "", |vm, a| {
        Box::pin(async {
            let Some(whole) = numbers::big(&a[0]) else {
                return numbers::float_to_int(real_function(a.name(), vm.real(&a[0]).await?)?);
            };
            Ok(whole.into())
        })
    }),
    waiting("math: isnan isinf isfinite", "x", "", |vm, a| {
        Box::pin(async {
            let x = vm.real(&a[0]).await?;
            Ok(Value::Bool(match a.name() {
                "isnan" => x.is_nan(),
                "isinf" => x.is_infinite(),
                _ => x.is_finite(),
            }))
        })
    }),
    function("math: isclose", "a, b, *, rel_tol=1e-09, abs_tol=0.0", "", |_, a| {
        let (x, y) = (a[0].float()?, a[1].float()?);
        let allowed =
            (a["rel_tol"].float_or(1e-9)? * x.abs().max(y.abs())).max(a["abs_tol"].float_or(0.0)?);
        Ok((x == y || ((x - y).is_finite() && (x - y).abs() <= allowed)).into())
    }),
    function("math: gcd lcm", "*integers", "", |vm, a| {
        let is_gcd = a.name() == "gcd";
        a.rest.positional.iter().try_fold(Value::Int((!is_gcd).into()), |so_far, next| {
            let (so_far, next) = (whole(&so_far)?, whole(next)?);
            vm.charge(so_far.bits().max(next.bits()).pow(2) / 256)?;
            numbers::bounded(if is_gcd { so_far.gcd(&next) } else { so_far.lcm(&next) })
        })
    }),
    function("math: isqrt", "n", "", |vm, a| match whole(&a[0])? {
        n if n.is_negative() => raise!(ValueError, "isqrt() argument must be nonnegative"),
        n => vm.charge(n.bits()).map(|()| n.sqrt().into()),
    }),
    function("math: factorial", "n", "", |vm, a| choose(vm, a[0].int()?, a[0].int()?, false)),
    function("math: comb perm", "n, k", "", |vm, a| {
        choose(vm, a[0].int()?, a[1].int()?, a.name() == "comb")
    }),
    waiting("math: prod", "iterable, *, start=1", "", |vm, a| {
        Box::pin(async {
            let mut product = a["start"].given().cloned().unwrap_or(Value::Int(1));
            for factor in vm.collect(&a[0]).await? {
                product = vm.binary(Binary::Mul, &product, &factor, false).await?;
            }
            Ok(product)
        })
    }),
];

impl Vm {
    /// A real number, which a tensor of one element also is.
    pub async fn real(&self, value: &Value) -> Outcome<f64> {
        self.number_from(value).await?.float()
    }

    async fn number_from(&self, value: &Value) -> Outcome {
        if let Value::Tensor(tensor) = value {
            Box::pin(torch::item(self, tensor)).await
        } else {
            Ok(value.clone())
        }
    }
}

fn whole(value: &Value) -> Outcome<BigInt> {
    numbers::big(value).map_or_else(|| value.int().map(BigInt::from), Ok)
}

async fn int(vm: &Vm, a: &Args) -> Outcome {
    let value =
        vm.call_special(&a[0], "__int__", []).await?.unwrap_or(vm.number_from(&a[0]).await?);
    match (&value, a["base"].int_or(10)?) {
        (Value::Unbound, _) => Ok(Value::Int(0)),
        (Value::Str(text), base @ (0 | 2..=36)) => {
            vm.charge(text.len() as u64).and_then(|()| numbers::parse_int(text, base as u32))
        }
        (Value::Str(_), _) => raise!(ValueError, "int() base must be >= 2 and <= 36, or 0"),
        (Value::Float(real), _) => numbers::float_to_int(*real),
        _ if numbers::is_real(&value) => Ok(whole(&value)?.into()),
        _ => raise!(
            TypeError,
            "int() argument must be a string or a real number, not '{}'",
            value.type_name()
        ),
    }
}

async fn float(vm: &Vm, value: &Value) -> Outcome {
    match vm.call_special(value, "__float__", []).await?.as_ref().unwrap_or(value) {
        Value::Unbound => Ok(Value::Float(0.0)),
        Value::Str(text) => {
            vm.charge_text(text.len())?;
            let parsed = text.trim().replace('_', "").parse();
            parsed.map(Value::Float).map_err(|_| {
                exception!(ValueError, "could not convert string to float: {}", quoted(text))
            })
        }
        other => vm.real(other).await.map(Value::Float),
    }
}

async fn absolute(vm: &Vm, value: &Value) -> Outcome {
    Ok(match (value, numbers::big(value)) {
        (_, Some(whole)) => whole.abs().into(),
        (Value::Float(real), _) => real.abs().into(),
        (Value::Complex(z), _) => libm::hypot(z.re, z.im).into(),
        (Value::Tensor(_), _) => torch::unary(vm, "abs", value)?,
        _ => match vm.call_special(value, "__abs__", []).await? {
            Some(result) => result,
            None => {
                return raise!(TypeError, "bad operand type for abs(): '{}'", value.type_name());
            }
        },
    })
}

fn round(vm: &Vm, a: &Args) -> Outcome {
    let digits = a[1].int_or(0)?.clamp(-400, 400);
    vm.charge(10 + digits.unsigned_abs())?;
    match (&a[0], numbers::big(&a[0])) {
        (_, Some(whole)) => {
            let unit = BigInt::from(10).pow((-digits).max(0) as u32);
            let (units, rest) = whole.div_mod_floor(&unit);
            let goes_up = &rest * 2 > unit || (&rest * 2 == unit && units.is_odd());
            Ok(((units + u8::from(goes_up)) * unit).into())
        }
        (Value::Float(real), _) if a[1].given().is_none() => {
            numbers::float_to_int(real.round_ties_even())
        }
        (Value::Float(real), _) if digits >= 0 => {
            Ok(fixed(*real, digits as usize).parse().unwrap_or(*real).into())
        }
        (Value::Float(real), _) => {
            let unit = libm::pow(10.0, (-digits).min(308) as f64);
            Ok(((real / unit).round_ties_even() * unit).into())
        }
        (other, _) => {
            raise!(TypeError, "type {} doesn't define __round__ method", other.type_name())
        }
    }
}

async fn power(vm: &Vm, a: &Args) -> Outcome {
    let Some(modulus) = a[2].given() else {
        return vm.binary(Binary::Pow, &a[0], &a[1], false).await;
    };
    let (base, exponent, modulus) = (whole(&a[0])?, whole(&a[1])?, whole(modulus)?);
    if exponent.is_negative() {
        return Err(Fault::not_modelled("`pow` with a modulus and a negative exponent", ""));
    }
    vm.charge(exponent.bits() * (1 + modulus.bits() / 64).pow(2))?;
    if modulus.bits() == 0 {
        raise!(ValueError, "pow() 3rd argument cannot be 0")
    } else {
        Ok(base.modpow(&exponent, &modulus).into())
    }
}

/// The ways to take `k` of `n` things in order, or with `unordered` in any order.
fn choose(vm: &Vm, n: i64, k: i64, unordered: bool) -> Outcome {
    if n < 0 || k < 0 {
        return raise!(ValueError, "not defined for negative values");
    }
    let taken = if unordered { k.min(n - k) } else { k };
    (0..taken.min(n)).try_fold(Value::Int((k <= n).into()), |ways, index| {
        let ways = whole(&ways)?;
        vm.charge(10 + ways.bits() / 64)?;
        numbers::bounded(ways * (n - index) / if unordered { index + 1 } else { 1 })
    })
}

/// Raises where Python would, given a result that is not finite.
fn checked(result: f64, inputs_are_finite: bool, at_a_pole: bool) -> Outcome<f64> {
    match result.is_finite() || !inputs_are_finite {
        true => Ok(result),
        false if result.is_nan() || at_a_pole => raise!(ValueError, "math domain error"),
        false => raise!(OverflowError, "math range error"),
    }
}

fn real_function(name: &str, x: f64) -> Outcome<f64> {
    let function: fn(f64) -> f64 = match name {
        "sqrt" => f64::sqrt,
        "exp" => libm::exp,
        "expm1" => libm::expm1,
        "log" => libm::log,
        "log2" => libm::log2,
        "log10" => libm::log10,
        "log1p" => libm::log1p,
        "sin" => libm::sin,
        "cos" => libm::cos,
        "tan" => libm::tan,
        "asin" => libm::asin,
        "acos" => libm::acos,
        "atan" => libm::atan,
        "sinh" => libm::sinh,
        "cosh" => libm::cosh,
        "tanh" => libm::tanh,
        "erf" => libm::erf,
        "fabs" => f64::abs,
        "degrees" => f64::to_degrees,
        "radians" => f64::to_radians,
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        _ => f64::trunc,
    };
    checked(function(x), x.is_finite(), name.starts_with("log"))
}

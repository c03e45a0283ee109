//! `int` and `bool`.

use super::bytes::gather;
use super::characters::with_ascii_digits;
use super::{bytes_of, defines, widened};
use crate::fault::Outcome;
use crate::native::Omittable;
use crate::value::{Class, Object, Unknown, Value, numbers};
use crate::vm::Vm;
use crate::{classes, natives, ops, raise, text};
use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};
use std::cmp::Ordering;
use std::rc::Rc;

const MOST_DIGITS: usize = 4_300;

/// An integer as exactly an `int`, or `None` for anything else.
fn plain(value: &Value) -> Option<Value> {
    match value.base() {
        Value::Bool(flag) => Some(Value::Int((*flag).into())),
        whole @ (Value::Int(_) | Value::BigInt(_)) => Some(whole.clone()),
        Value::Unknown(_) => Some(Value::Unknown(Unknown::Int)),
        _ => None,
    }
}

fn receiver(this: &Value) -> Outcome {
    let wrong = || raise!(TypeError, "expected int, not {}", this.type_name());
    plain(this).map_or_else(wrong, Ok)
}

/// `int(value)`, or `None` if it is not a number.
pub(crate) async fn whole_number(vm: &Vm, value: &Value) -> Outcome<Option<Value>> {
    match value {
        Value::Float(real) => return numbers::float_to_int(*real).map(Some),
        Value::Object(_) => {}
        _ => return Ok(plain(value)),
    }
    for method in ["__int__", "__index__", "__trunc__"] {
        if let Some(result) = ops::call_special(vm, value, method, []).await? {
            let wrong =
                || raise!(TypeError, "{method} returned non-int (type {})", result.type_name());
            return plain(&result).map_or_else(wrong, |whole| Ok(Some(whole)));
        }
    }
    Ok(None)
}

/// Whether each `_` stands between two characters that pass.
pub(super) fn has_sound_underscores(text: &str, is_digit: fn(&u8) -> bool) -> bool {
    let digit_at = |at: usize| text.as_bytes().get(at).is_some_and(is_digit);
    text.match_indices('_').all(|(at, _)| digit_at(at.wrapping_sub(1)) && digit_at(at + 1))
}

/// The digits of an unsigned literal, and their radix. Base 0 takes it from the prefix.
fn split_prefix(literal: &str, base: u32) -> Option<(&str, u32)> {
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = literal.strip_prefix(prefix).filter(|_| [0, radix].contains(&base)) {
            return Some((digits.strip_prefix('_').unwrap_or(digits), radix));
        }
    }
    let looks_octal = literal.starts_with('0') && literal.contains(|it| !matches!(it, '0' | '_'));
    if base == 0 { (!looks_octal).then_some((literal, 10)) } else { Some((literal, base)) }
}

/// The value of a literal that the parser has accepted.
pub(crate) fn integer_literal(text: &str) -> Outcome {
    match parse(text, 0) {
        Ok(Some(whole)) => Ok(whole),
        _ => Err(numbers::too_many_bits()),
    }
}

fn parse(text: &str, base: u32) -> Outcome<Option<Value>> {
    let literal = with_ascii_digits(text.trim()).to_ascii_lowercase();
    let unsigned = literal.strip_prefix(['-', '+']).unwrap_or(&literal);
    let is_sound = |&(digits, radix): &(&str, u32)| {
        has_sound_underscores(digits, u8::is_ascii_alphanumeric)
            && digits.chars().all(|it| it == '_' || it.is_digit(radix))
    };
    let Some((digits, radix)) = split_prefix(unsigned, base).filter(is_sound) else {
        return Ok(None);
    };
    if digits.len() > MOST_DIGITS && !radix.is_power_of_two() {
        return raise!(
            ValueError,
            "Exceeds the limit ({MOST_DIGITS} digits) for integer string conversion: value has {} \
             digits; use sys.set_int_max_str_digits() to increase the limit",
            digits.len()
        );
    }
    let size = BigInt::parse_bytes(digits.as_bytes(), radix);
    size.map(|size| numbers::bounded(if literal.starts_with('-') { -size } else { size }))
        .transpose()
}

/// `None` unless it is text or bytes.
fn from_text(vm: &Vm, value: &Value, base: u32) -> Outcome<Option<Value>> {
    let (literal, shown) = match (value.str(), bytes_of(value)) {
        (Ok(text), _) => (text.to_owned(), text::quoted(text)),
        (_, Some(bytes)) => (widened(&bytes), text::quoted_bytes(&bytes)),
        _ => return Ok(None),
    };
    vm.charge(literal.len() as u64)?;
    match parse(&literal, base)? {
        Some(whole) => Ok(Some(whole)),
        None => raise!(ValueError, "invalid literal for int() with base {base}: {shown:.200}"),
    }
}

async fn convert(vm: &Vm, value: &Value, base: Option<i64>) -> Outcome {
    let converted = match base {
        Some(base @ (0 | 2..=36)) => from_text(vm, value, base as u32)?,
        Some(_) => return raise!(ValueError, "int() base must be >= 2 and <= 36, or 0"),
        None => match whole_number(vm, value).await? {
            None => from_text(vm, value, 10)?,
            whole => whole,
        },
    };
    match converted {
        Some(whole) => Ok(whole),
        None if base.is_some() => {
            raise!(TypeError, "int() can't convert non-string with explicit base")
        }
        None => raise!(
            TypeError,
            "int() argument must be a string, a bytes-like object or a real number, not '{}'",
            value.type_name()
        ),
    }
}

fn is_big_endian(order: &str) -> Outcome<bool> {
    match order {
        "big" | "little" => Ok(order == "big"),
        _ => raise!(ValueError, "byteorder must be either 'little' or 'big'"),
    }
}

/// To the nearest multiple of a power of ten, and a tie to the even multiple.
fn round_to_tens(whole: &BigInt, zeros: u64) -> BigInt {
    if zeros > whole.bits() {
        return BigInt::ZERO;
    }
    let unit = BigInt::from(10).pow(zeros as u32);
    let (count, rest) = whole.div_mod_floor(&unit);
    let order = (rest * 2u8).cmp(&unit);
    let goes_up = order == Ordering::Greater || (order == Ordering::Equal && count.is_odd());
    (count + u8::from(goes_up)) * unit
}

fn plain_new(_: &Vm, arguments: &[Value]) -> Option<Value> {
    let [Value::Class(class), number] = arguments else { return None };
    match number {
        _ if !class.is_native(&classes::INT) => None,
        Value::Int(_) => Some(number.clone()),
        Value::Float(real) => real.to_i64().map(Value::Int),
        _ => None,
    }
}

natives!(
    pub(super) const INT: Natives;

    #[shortcut(plain_new)]
    async fn __new__(
        vm: &Vm,
        class: Rc<Class>,
        #[positional] x: Omittable<&Value>,
        base: Omittable<i64>,
    ) -> Outcome {
        let whole = match x.0 {
            Some(value) => convert(vm, value, base.0).await?,
            None if base.0.is_some() => return raise!(TypeError, "int() missing string argument"),
            None => Value::Int(0),
        };
        Ok(Object::with_base(class, whole))
    }

    #[alias("__index__", "__trunc__", "__floor__", "__ceil__", "conjugate")]
    fn __int__(_: &Vm, this: &Value) -> Outcome {
        receiver(this)
    }

    #[property]
    #[alias("numerator")]
    fn real(_: &Vm, this: &Value) -> Outcome {
        receiver(this)
    }

    #[property]
    fn imag(_: &Vm, _this: &Value) -> Outcome<i64> {
        Ok(0)
    }

    #[property]
    fn denominator(_: &Vm, _this: &Value) -> Outcome<i64> {
        Ok(1)
    }

    #[unknown(Float)]
    fn __float__(_: &Vm, this: &Value) -> Outcome<f64> {
        receiver(this)?.float()
    }

    #[unknown(Int)]
    fn __abs__(vm: &Vm, this: &Value) -> Outcome<BigInt> {
        Ok(big(vm, this)?.abs())
    }

    #[unknown(Int)]
    fn __round__(vm: &Vm, this: &Value, #[positional] ndigits: Omittable<BigInt>) -> Outcome {
        match ndigits.0.filter(BigInt::is_negative) {
            Some(digits) => {
                let zeros = u64::try_from(-digits).unwrap_or(u64::MAX);
                numbers::bounded(round_to_tens(&big(vm, this)?, zeros))
            }
            None => receiver(this),
        }
    }

    #[unknown(Int)]
    fn bit_length(vm: &Vm, this: &Value) -> Outcome<u64> {
        Ok(big(vm, this)?.bits())
    }

    #[unknown(Int)]
    fn bit_count(vm: &Vm, this: &Value) -> Outcome<u64> {
        Ok(big(vm, this)?.magnitude().count_ones())
    }

    fn is_integer(_: &Vm, _this: &Value) -> Outcome<bool> {
        Ok(true)
    }

    fn as_integer_ratio(_: &Vm, this: &Value) -> Outcome<(Value, i64)> {
        Ok((receiver(this)?, 1))
    }

    fn to_bytes(
        vm: &Vm,
        this: &Value,
        #[default(1)] length: i64,
        #[default("big")] byteorder: &str,
        #[keyword]
        #[default(false)]
        signed: bool,
    ) -> Outcome {
        let whole = big(vm, this)?;
        let is_big_endian = is_big_endian(byteorder)?;
        if length < 0 {
            return raise!(ValueError, "length argument must be non-negative");
        }
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        vm.charge_text(length)?;
        let mut bytes = match whole.sign() {
            Sign::NoSign => Vec::new(),
            _ if signed => whole.to_signed_bytes_le(),
            Sign::Plus => whole.magnitude().to_bytes_le(),
            Sign::Minus => return raise!(OverflowError, "can't convert negative int to unsigned"),
        };
        if bytes.len() > length && whole != BigInt::from(-1) {
            return raise!(OverflowError, "int too big to convert");
        }
        bytes.resize(length, if whole.is_negative() { 0xff } else { 0 });
        if is_big_endian {
            bytes.reverse();
        }
        Ok(Value::Bytes(bytes.into()))
    }

    #[class_method]
    async fn from_bytes(
        vm: &Vm,
        #[positional] class: Value,
        bytes: &Value,
        #[default("big")] byteorder: &str,
        #[keyword]
        #[default(false)]
        signed: bool,
    ) -> Outcome {
        if bytes.str().is_ok() || defines(vm, bytes, "__index__") {
            return raise!(TypeError, "cannot convert '{}' object to bytes", bytes.type_name());
        }
        let mut bytes = gather(vm, bytes).await?;
        if is_big_endian(byteorder)? {
            bytes.reverse();
        }
        bytes.extend((!signed).then_some(0));
        ops::call(vm, class, [numbers::bounded(BigInt::from_signed_bytes_le(&bytes))?]).await
    }
);

/// A method's own integer, charged for its size.
fn big(vm: &Vm, this: &Value) -> Outcome<BigInt> {
    let whole = numbers::big(vm.known(&receiver(this)?)).unwrap_or_else(BigInt::zero);
    vm.charge(whole.bits() / 64).map(|()| whole)
}

natives!(
    pub(super) const BOOL: Natives;

    async fn __new__(vm: &Vm, _class: Rc<Class>, #[positional] x: Omittable<&Value>) -> Outcome {
        match x.0 {
            Some(Value::Unknown(_)) => Ok(Value::Unknown(Unknown::Bool)),
            Some(value) => ops::truth(vm, value).await.map(Value::Bool),
            None => Ok(false.into()),
        }
    }
);

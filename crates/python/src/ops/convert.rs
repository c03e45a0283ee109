//! Asking a value for its truth, length, hash, number or text.

use super::{call_special, call_special_named, is_dynamic};
use crate::fault::{Outcome, Pending};
use crate::progress::cost;
use crate::value::{Unknown, Value, combine_hashes, hash_bytes, numbers, plain_hash};
use crate::vm::Vm;
use crate::{exception, raise, text};
use std::cell::RefCell;

pub async fn truth(vm: &Vm, value: &Value) -> Outcome<bool> {
    if let Some(truth) = vm.known(value).plain_truth() {
        return Ok(truth);
    }
    match call_special_named(vm, value, &vm.names.bool, []).await?.as_ref().map(|it| vm.known(it)) {
        Some(Value::Bool(truth)) => Ok(*truth),
        Some(other) => {
            raise!(TypeError, "__bool__ should return bool, returned {}", other.type_name())
        }
        None if vm.type_of(value).find(&vm.names.len).is_some() => Ok(length(vm, value).await? > 0),
        None => Ok(true),
    }
}

/// Python's `len`.
pub async fn length(vm: &Vm, value: &Value) -> Outcome<u64> {
    if let Some(length) = value.plain_length() {
        return Ok(length);
    }
    let Some(length) = call_special_named(vm, value, &vm.names.len, []).await? else {
        return raise!(TypeError, "object of type '{}' has no len()", value.type_name());
    };
    let length = index(vm, &length).await?;
    u64::try_from(length).map_err(|_| exception!(ValueError, "__len__() should return >= 0"))
}

/// `operator.index`: an `int` of any size, which may be unknown.
pub async fn integer(vm: &Vm, value: &Value) -> Outcome {
    let plain = |value: &Value| match value.base() {
        Value::Bool(flag) => Some(Value::Int((*flag).into())),
        Value::Unknown(Unknown::Bool | Unknown::Int) => Some(Value::Unknown(Unknown::Int)),
        whole @ (Value::Int(_) | Value::BigInt(_)) => Some(whole.clone()),
        _ => None,
    };
    if let Some(whole) = plain(value) {
        return Ok(whole);
    }
    let Some(answer) = call_special_named(vm, value, &vm.names.index, []).await? else {
        return raise!(
            TypeError,
            "'{}' object cannot be interpreted as an integer",
            value.type_name()
        );
    };
    let kind = answer.type_name();
    plain(&answer).ok_or_else(|| exception!(TypeError, "__index__ returned non-int (type {kind})"))
}

/// As [`integer`], where the number decides something, so that an unknown one counts as zero.
pub async fn index(vm: &Vm, value: &Value) -> Outcome<i64> {
    match value {
        Value::Int(whole) => Ok(*whole),
        _ => vm.known(&integer(vm, value).await?).int(),
    }
}

/// A `float`, which may be unknown, from a number or from `__float__` or `__index__`.
pub async fn real_value(vm: &Vm, value: &Value) -> Outcome {
    let number = if !is_dynamic(value) || matches!(value.base(), Value::Float(_)) {
        value.clone()
    } else if let Some(answer) = call_special(vm, value, "__float__", []).await? {
        if !matches!(answer.base(), Value::Float(_) | Value::Unknown(_)) {
            let class = value.type_name();
            let kind = answer.type_name();
            return raise!(TypeError, "{class}.__float__ returned non-float (type {kind})");
        }
        answer
    } else if vm.type_of(value).find(&vm.names.index).is_some() {
        integer(vm, value).await?
    } else {
        value.clone()
    };
    match number {
        Value::Unknown(_) => Ok(Value::Unknown(Unknown::Float)),
        _ => number.float().map(Value::Float),
    }
}

/// As [`real_value`], where the number decides something.
pub async fn real(vm: &Vm, value: &Value) -> Outcome<f64> {
    vm.known(&real_value(vm, value).await?).float()
}

/// Python's `hash`.
pub async fn hash(vm: &Vm, value: &Value) -> Outcome<i64> {
    match plain_hash(vm.known(value)) {
        Some(hash) => Ok(hash),
        None => hash_with_calls(vm, value).await,
    }
}

fn hash_with_calls<'a>(vm: &'a Vm, value: &'a Value) -> Pending<'a, i64> {
    Box::pin(async move {
        let _nested = vm.nest()?;
        if let Value::Bytes(bytes) = value {
            return vm.charge_text(bytes.len()).map(|()| hash_bytes(bytes));
        }
        if let Value::Tuple(tuple) = value {
            vm.charge(cost::OBJECT + tuple.items.len() as u64)?;
            let mut hashes = Vec::with_capacity(tuple.items.len());
            for item in &tuple.items {
                hashes.push(Some(hash(vm, item).await?));
            }
            return Ok(combine_hashes(hashes.into_iter()).unwrap_or(0));
        }
        let answer = match is_dynamic(value) {
            true => call_special_named(vm, value, &vm.names.hash, []).await?,
            false => None,
        };
        match answer.as_ref().map(|answer| vm.known(answer).base()) {
            None => raise!(TypeError, "unhashable type: '{}'", value.type_name()),
            Some(Value::Int(whole)) => Ok(if *whole == -1 { -2 } else { *whole }),
            Some(whole @ (Value::BigInt(_) | Value::Bool(_))) => Ok(plain_hash(whole).unwrap_or(0)),
            Some(_) => raise!(TypeError, "__hash__ method should return an integer"),
        }
    })
}

/// The addresses of the containers that are being printed.
#[derive(Default)]
struct BeingPrinted(RefCell<Vec<usize>>);

/// The text of a built-in value, whatever class it is wrapped in.
pub(crate) fn builtin_repr<'a>(vm: &'a Vm, value: &'a Value) -> Pending<'a, String> {
    Box::pin(async move {
        let _nested = vm.nest()?;
        let again = match value.base() {
            Value::List(_) => "[...]",
            Value::Dict(_) => "{...}",
            _ => return text::builtin_repr(vm, value).await,
        };
        let open = vm.state::<BeingPrinted>();
        let address = value.base().address().unwrap_or(0);
        if open.0.borrow().contains(&address) {
            return Ok(again.to_owned());
        }
        open.0.borrow_mut().push(address);
        let text = text::builtin_repr(vm, value).await;
        open.0.borrow_mut().retain(|&other| other != address);
        text
    })
}

async fn text_from<const N: usize>(
    vm: &Vm,
    value: &Value,
    method: &str,
    rest: [Value; N],
) -> Outcome<String> {
    let answer = call_special(vm, value, method, rest).await?.unwrap_or(Value::None);
    match answer.base() {
        Value::Str(text) => vm.charge_text(text.len()).map(|()| text.to_string()),
        _ if method == "__format__" => {
            raise!(TypeError, "__format__ must return a str, not {}", answer.type_name())
        }
        _ => raise!(TypeError, "{method} returned non-string (type {})", answer.type_name()),
    }
}

pub async fn repr(vm: &Vm, value: &Value) -> Outcome<String> {
    use Value::*;
    match value {
        Int(whole) => vm.charge_text(0).map(|()| whole.to_string()),
        Unknown(_) => Ok("?".to_owned()),
        Object(_) | Class(_) | Function(_) | Native(_) | Method(_) | Iterator(_) | Generator(_) => {
            text_from(vm, value, "__repr__", []).await
        }
        _ => builtin_repr(vm, value).await,
    }
}

pub async fn str(vm: &Vm, value: &Value) -> Outcome<String> {
    match value {
        Value::Str(text) => vm.charge_text(text.len()).map(|()| text.to_string()),
        _ if is_dynamic(value) => text_from(vm, value, "__str__", []).await,
        _ => repr(vm, value).await,
    }
}

/// Python's `format`.
pub async fn format(vm: &Vm, value: &Value, spec: &str) -> Outcome<String> {
    if is_dynamic(value) {
        return text_from(vm, value, "__format__", [spec.into()]).await;
    }
    builtin_format(vm, value, spec).await
}

/// What `__format__` does for the built-in types and their subclasses.
pub(crate) async fn builtin_format(vm: &Vm, value: &Value, spec: &str) -> Outcome<String> {
    let base = value.base();
    if spec.is_empty() {
        str(vm, value).await
    } else if numbers::is_real(base)
        || matches!(base, Value::Str(_) | Value::Complex(_) | Value::Unknown(_))
    {
        Box::pin(text::builtin_format(vm, base, spec)).await
    } else {
        raise!(TypeError, "unsupported format string passed to {}.__format__", value.type_name())
    }
}

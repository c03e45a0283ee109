//! Unary and binary operators.

use super::{call_special, call_special_named, combine_sets, dict_update, extend, index};
use super::{is_dynamic, set_update};
use crate::compile::code::{Binary, Unary};
use crate::fault::{Outcome, Pending};
use crate::progress::cost;
use crate::value::{Str, Unknown, Value, numbers};
use crate::vm::Vm;
use crate::{raise, text};
use std::rc::Rc;

/// `left + right` and the like.
pub async fn binary(vm: &Vm, op: Binary, left: &Value, right: &Value) -> Outcome {
    match arithmetic(vm, op, left, right) {
        Some(result) => result,
        None => operate(vm, op, left, right, false).await,
    }
}

/// `left += right` and the like.
pub async fn in_place(vm: &Vm, op: Binary, left: &Value, right: &Value) -> Outcome {
    match arithmetic(vm, op, left, right) {
        Some(result) => result,
        None => operate(vm, op, left, right, true).await,
    }
}

fn is_sequence(value: &Value) -> bool {
    matches!(value.base(), Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_))
}

fn operate<'a>(
    vm: &'a Vm,
    op: Binary,
    left: &'a Value,
    right: &'a Value,
    is_in_place: bool,
) -> Pending<'a> {
    Box::pin(async move {
        let result = if is_dynamic(left) || is_dynamic(right) {
            ask_operands(vm, op, left, right, is_in_place).await?
        } else {
            Box::pin(builtin_binary(vm, op, left, right, is_in_place)).await?
        };
        if let Some(result) = result {
            return Ok(result);
        }
        match op {
            Binary::Mul if is_sequence(left) => {
                Box::pin(repeat_by_object(vm, left, right, is_in_place)).await
            }
            Binary::Mul if is_sequence(right) => {
                Box::pin(repeat_by_object(vm, right, left, false)).await
            }
            _ => unsupported(op, left, right, is_in_place),
        }
    })
}

fn unsupported(op: Binary, left: &Value, right: &Value, is_in_place: bool) -> Outcome {
    let other = right.type_name();
    let symbol = match (op, left.base()) {
        (Binary::Add, Value::Bytes(_)) => {
            return raise!(TypeError, "can't concat {other} to bytes");
        }
        (Binary::Add, base) if is_sequence(base) => {
            let kind = base.type_name();
            return raise!(TypeError, "can only concatenate {kind} (not \"{other}\") to {kind}");
        }
        _ if is_in_place => format!("{}=", op.symbol()),
        (Binary::Pow, _) => "** or pow()".to_owned(),
        _ => op.symbol().to_owned(),
    };
    let kind = left.type_name();
    raise!(TypeError, "unsupported operand type(s) for {symbol}: '{kind}' and '{other}'")
}

async fn ask_operands(
    vm: &Vm,
    op: Binary,
    left: &Value,
    right: &Value,
    is_in_place: bool,
) -> Outcome<Option<Value>> {
    let [left_class, right_class] = [left, right].map(|operand| vm.type_of(operand));
    let reflected = &vm.names.reflected[op as usize];
    let are_alike = Rc::ptr_eq(&left_class, &right_class);
    let mut questions = [
        is_in_place.then_some((&vm.names.in_place[op as usize], left, right)),
        Some((&vm.names.binary[op as usize], left, right)),
        (!are_alike).then_some((reflected, right, left)),
    ];
    // A subclass that has its own reflected method is asked before its base is.
    if !are_alike
        && right_class.derives_from(&left_class)
        && let Some(own) = right_class.find(reflected)
        && !left_class.find(reflected).is_some_and(|inherited| inherited.is(&own))
    {
        questions.swap(1, 2);
    }
    for (method, asked, other) in questions.into_iter().flatten() {
        match call_special_named(vm, asked, method, [other.clone()]).await? {
            None | Some(Value::NotImplemented) => {}
            result => return Ok(result),
        }
    }
    Ok(None)
}

/// What the operator methods of the built-in types do. `None` is `NotImplemented`.
pub(crate) async fn builtin_binary(
    vm: &Vm,
    op: Binary,
    left: &Value,
    right: &Value,
    is_in_place: bool,
) -> Outcome<Option<Value>> {
    use Binary::*;
    if let Some(result) = arithmetic(vm, op, left.base(), right.base()) {
        return result.map(Some);
    }
    let is_count =
        |value: &Value| matches!(value, Value::Int(_) | Value::Bool(_) | Value::BigInt(_));
    match (op, left.base(), right.base()) {
        (Add, Value::List(list), _) if is_in_place => Box::pin(extend(vm, list, right)).await?,
        (Or, Value::Dict(dict), _) if is_in_place => Box::pin(dict_update(vm, dict, right)).await?,
        (Or, Value::Set(set), other @ (Value::Set(_) | Value::FrozenSet(_))) if is_in_place => {
            Box::pin(set_update(vm, set, other)).await?;
        }
        (Add, a, b) => return concatenate(vm, a, b),
        (Mul, a, b) if is_sequence(a) && is_count(b) => {
            return repeat(vm, left, b.int()?, is_in_place).map(Some);
        }
        (Mul, a, b) if is_count(a) && is_sequence(b) => {
            return repeat(vm, b, a.int()?, false).map(Some);
        }
        (Mod, Value::Str(template), _) => {
            return Ok(Some(Box::pin(text::interpolate(vm, template, right)).await?.into()));
        }
        (Mod, Value::Bytes(template), _) => {
            let filled = Box::pin(text::interpolate_bytes(vm, template, right)).await?;
            return Ok(Some(Value::Bytes(Rc::new(filled))));
        }
        (Or, Value::Dict(dict), other @ Value::Dict(_)) => {
            vm.charge(cost::ENTRY * dict.len() as u64)?;
            let merged = dict.copy();
            Box::pin(dict_update(vm, &merged, other)).await?;
            return Ok(Some(merged.into()));
        }
        (
            Or | And | Sub | Xor,
            Value::Set(a) | Value::FrozenSet(a),
            Value::Set(b) | Value::FrozenSet(b),
        ) => {
            let combined = Box::pin(combine_sets(vm, op, a, b)).await?;
            match left.base() {
                Value::FrozenSet(_) => return Ok(Some(Value::FrozenSet(combined))),
                _ if is_in_place => a.swap(&combined),
                _ => return Ok(Some(Value::Set(combined))),
            }
        }
        _ => return Ok(None),
    }
    Ok(Some(left.clone()))
}

/// `None` unless both are numbers that have this operator.
fn arithmetic(vm: &Vm, op: Binary, a: &Value, b: &Value) -> Option<Outcome> {
    if matches!(a, Value::Unknown(_)) || matches!(b, Value::Unknown(_)) {
        return unknown_arithmetic(op, a, b).map(|kind| Ok(Value::Unknown(kind)));
    }
    let counted = if let Value::Bool(flag) = b { &Value::Int((*flag).into()) } else { b };
    if let Some(result) = numbers::quick(op, a, counted) {
        return Some(Ok(result));
    }
    let result = numbers::binary(op, a, b)?;
    let words =
        |value: &Value| if let Value::BigInt(whole) = value { whole.bits() / 64 } else { 1 };
    let size = result.as_ref().map_or(0, words).max(words(a));
    Some(vm.charge(cost::OBJECT + size + size * size / 32).and(result))
}

fn unknown_arithmetic(op: Binary, a: &Value, b: &Value) -> Option<Unknown> {
    let kind = |value: &Value| match value {
        Value::Unknown(kind) => Some(*kind),
        Value::Bool(_) => Some(Unknown::Bool),
        Value::Int(_) | Value::BigInt(_) => Some(Unknown::Int),
        Value::Float(_) | Value::Complex(_) => Some(Unknown::Float),
        _ => None,
    };
    let wider = kind(a)?.max(kind(b)?);
    match op {
        Binary::MatMul => None,
        Binary::Div => Some(Unknown::Float),
        Binary::And | Binary::Or | Binary::Xor => (wider != Unknown::Float).then_some(wider),
        Binary::LShift | Binary::RShift => (wider != Unknown::Float).then_some(Unknown::Int),
        _ => Some(wider.max(Unknown::Int)),
    }
}

fn concatenate(vm: &Vm, a: &Value, b: &Value) -> Outcome<Option<Value>> {
    let joined = |a: &[Value], b: &[Value]| {
        vm.charge_items((a.len() + b.len()) as u64).map(|()| [a, b].concat())
    };
    Ok(Some(match (a, b) {
        (Value::Str(a), Value::Str(b)) => {
            vm.charge_text(a.len() + b.len())?;
            Str::joined(&[a, b]).into()
        }
        (Value::Bytes(a), Value::Bytes(b)) => {
            vm.charge_text(a.len() + b.len())?;
            Value::Bytes(Rc::new([&a[..], &b[..]].concat()))
        }
        (Value::List(a), Value::List(b)) => {
            Value::list(joined(&a.items.borrow(), &b.items.borrow())?)
        }
        (Value::Tuple(a), Value::Tuple(b)) => Value::tuple(joined(&a.items, &b.items)?),
        _ => return Ok(None),
    }))
}

async fn repeat_by_object(vm: &Vm, sequence: &Value, times: &Value, is_in_place: bool) -> Outcome {
    let is_whole = matches!(times, Value::Unknown(Unknown::Int | Unknown::Bool));
    if !is_whole && vm.type_of(times).find(&vm.names.index).is_none() {
        return raise!(
            TypeError,
            "can't multiply sequence by non-int of type '{}'",
            times.type_name()
        );
    }
    repeat(vm, sequence, index(vm, times).await?, is_in_place)
}

fn repeat(vm: &Vm, sequence: &Value, times: i64, is_in_place: bool) -> Outcome {
    let times = times.max(0) as u64;
    let copies = |bytes: usize| {
        let times = usize::try_from(times).unwrap_or(usize::MAX);
        vm.charge_text(bytes.saturating_mul(times)).map(|()| times)
    };
    let items = match sequence.base() {
        Value::Str(text) => return Ok(text.repeat(copies(text.len())?).into()),
        Value::Bytes(bytes) => {
            return Ok(Value::Bytes(Rc::new(bytes.repeat(copies(bytes.len())?))));
        }
        _ => sequence.sequence().unwrap_or_default(),
    };
    let length = (items.len() as u64).saturating_mul(times);
    vm.charge_items(length)?;
    let mut repeated = Vec::with_capacity(length as usize);
    repeated.extend(items.iter().cycle().take(length as usize).cloned());
    Ok(match sequence.base() {
        Value::List(list) if is_in_place => {
            list.items.replace(repeated);
            sequence.clone()
        }
        Value::List(_) => Value::list(repeated),
        _ => Value::tuple(repeated),
    })
}

impl Unary {
    pub(crate) fn method(self) -> &'static str {
        ["__neg__", "__pos__", "__invert__"][self as usize]
    }
}

/// `-operand` and the like.
pub async fn unary(vm: &Vm, op: Unary, operand: &Value) -> Outcome {
    let result = match is_dynamic(operand) {
        true => call_special(vm, operand, op.method(), []).await?,
        false => builtin_unary(op, operand),
    };
    let Some(result) = result else {
        let symbol = ["-", "+", "~"][op as usize];
        return raise!(TypeError, "bad operand type for unary {symbol}: '{}'", operand.type_name());
    };
    Ok(result)
}

pub(crate) fn builtin_unary(op: Unary, operand: &Value) -> Option<Value> {
    Some(match (op, operand) {
        (Unary::Negate, Value::Int(whole)) if *whole != i64::MIN => Value::Int(-whole),
        (Unary::Negate, Value::Float(real)) => Value::Float(-real),
        (Unary::Negate, Value::Complex(complex)) => (-**complex).into(),
        (Unary::Plus, Value::Float(_) | Value::Complex(_)) => operand.clone(),
        (Unary::Invert, Value::Unknown(Unknown::Float)) => return None,
        (_, Value::Unknown(kind)) => Value::Unknown(Unknown::Int.max(*kind)),
        (Unary::Negate, _) => (-numbers::big(operand)?).into(),
        (Unary::Plus, _) => numbers::big(operand)?.into(),
        (Unary::Invert, _) => (!numbers::big(operand)?).into(),
    })
}

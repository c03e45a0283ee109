//! Comparison and sorting.

use super::{call, call_special_named, dict_get, is_dynamic, is_subset, truth};
use crate::compile::code::Comparison;
use crate::fault::{Outcome, Pending};
use crate::progress::cost;
use crate::raise;
use crate::value::{Dict, Unknown, Value, numbers, plain_equal};
use crate::vm::{Vm, run};
use std::cmp::Ordering;
use std::rc::Rc;

/// As in CPython.
const FEWEST_TO_MERGE: usize = 64;

fn is_equality(test: Comparison) -> bool {
    matches!(test, Comparison::Eq | Comparison::Ne)
}

/// The answer, if it takes no call and little work.
pub(crate) fn plain_test(vm: &Vm, test: Comparison, left: &Value, right: &Value) -> Option<bool> {
    let order = match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Str(a), Value::Str(b)) => {
            vm.spend(a.len().min(b.len()) as u64 / 256);
            Some(a.as_str().cmp(b))
        }
        _ if is_equality(test) => plain_equal(left, right)?.then_some(Ordering::Equal),
        (Value::Tuple(a), Value::Tuple(b)) if a.items.len() <= 16 => {
            for (a, b) in a.items.iter().zip(&b.items) {
                if matches!(a, Value::Tuple(_) | Value::Unknown(_)) {
                    return None;
                }
                if !a.is(b) && !plain_equal(a, b)? {
                    return plain_test(vm, test, a, b);
                }
            }
            Some(a.items.len().cmp(&b.items.len()))
        }
        _ => numbers::order(left, right)?,
    };
    Some(test.holds(order))
}

/// `left < right` and the like. The result need not be a `bool`.
pub async fn compare(vm: &Vm, test: Comparison, left: &Value, right: &Value) -> Outcome {
    vm.charge(1)?;
    match plain_test(vm, test, left, right) {
        Some(answer) => Ok(answer.into()),
        None => compare_with_calls(vm, test, left, right).await,
    }
}

/// The truth of a comparison.
pub async fn holds(vm: &Vm, test: Comparison, left: &Value, right: &Value) -> Outcome<bool> {
    vm.charge(1)?;
    match plain_test(vm, test, left, right) {
        Some(answer) => Ok(answer),
        None => Box::pin(truth(vm, &compare_with_calls(vm, test, left, right).await?)).await,
    }
}

/// Equality as containers test it, where an object always equals itself.
pub async fn equal(vm: &Vm, left: &Value, right: &Value) -> Outcome<bool> {
    let has_identity = left.address().is_some() || matches!(left, Value::Float(_));
    Ok((has_identity && left.is(right)) || holds(vm, Comparison::Eq, left, right).await?)
}

fn compare_with_calls<'a>(
    vm: &'a Vm,
    test: Comparison,
    left: &'a Value,
    right: &'a Value,
) -> Pending<'a> {
    Box::pin(async move {
        let _nested = vm.nest()?;
        vm.charge(cost::ITEM)?;
        let answer = if is_dynamic(left) || is_dynamic(right) {
            ask_operands(vm, test, left, right).await?
        } else {
            Box::pin(builtin_compare(vm, test, left, right)).await?
        };
        match answer {
            Some(answer) => Ok(answer),
            None if is_equality(test) => Ok((left.is(right) == (test == Comparison::Eq)).into()),
            None => raise!(
                TypeError,
                "'{}' not supported between instances of '{}' and '{}'",
                test.symbol(),
                left.type_name(),
                right.type_name()
            ),
        }
    })
}

async fn ask_operands(
    vm: &Vm,
    test: Comparison,
    left: &Value,
    right: &Value,
) -> Outcome<Option<Value>> {
    let mut questions = [(test, left, right), (test.reflected(), right, left)];
    let [left_class, right_class] = [left, right].map(|operand| vm.type_of(operand));
    if !Rc::ptr_eq(&left_class, &right_class) && right_class.derives_from(&left_class) {
        questions.reverse();
    }
    for (test, asked, other) in questions {
        let method = &vm.names.comparison[test as usize];
        match call_special_named(vm, asked, method, [other.clone()]).await? {
            None | Some(Value::NotImplemented) => {}
            answer => return Ok(answer),
        }
    }
    Ok(None)
}

/// What the comparison methods of the built-in types do. `None` is `NotImplemented`.
pub(crate) async fn builtin_compare(
    vm: &Vm,
    test: Comparison,
    left: &Value,
    right: &Value,
) -> Outcome<Option<Value>> {
    use Value::*;
    let is_number = |it: &Value| numbers::is_real(it) || matches!(it, Unknown(_));
    let order = match (left.base(), right.base()) {
        (Unknown(_), other) | (other, Unknown(_)) if is_number(other) => {
            return Ok(Some(Unknown(self::Unknown::Bool)));
        }
        (Str(a), Str(b)) => vm.charge_text(a.len() / 16).map(|()| Some(a.as_str().cmp(b)))?,
        (Bytes(a), Bytes(b)) => vm.charge_text(a.len() / 16).map(|()| Some(a.cmp(b)))?,
        (List(_), List(_)) | (Tuple(_), Tuple(_)) => {
            let [a, b] = [left, right].map(|side| side.sequence().unwrap_or_default());
            return compare_sequences(vm, test, &a, &b).await.map(Some);
        }
        (Slice(a), Slice(b)) => {
            let [a, b] = [a, b].map(|side| side.parts().map(Value::clone));
            return compare_sequences(vm, test, &a, &b).await.map(Some);
        }
        (Set(a) | FrozenSet(a), Set(b) | FrozenSet(b)) => {
            let order = a.len().cmp(&b.len());
            let [smaller, larger] = if order.is_le() { [a, b] } else { [b, a] };
            is_subset(vm, smaller, larger).await?.then_some(order)
        }
        (Dict(a), Dict(b)) if is_equality(test) => {
            have_same_entries(vm, a, b).await?.then_some(Ordering::Equal)
        }
        (a @ Range(_), b @ Range(_)) | (a @ Method(_), b @ Method(_)) if is_equality(test) => {
            (plain_equal(a, b) == Some(true)).then_some(Ordering::Equal)
        }
        (a, b) if let Some(order) = numbers::order(a, b) => order,
        (a, b) if let Some(same) = numbers::equal(a, b).filter(|_| is_equality(test)) => {
            same.then_some(Ordering::Equal)
        }
        _ => return Ok(Option::None),
    };
    Ok(Some(test.holds(order).into()))
}

async fn compare_sequences(vm: &Vm, test: Comparison, a: &[Value], b: &[Value]) -> Outcome {
    vm.charge((a.len() + b.len()) as u64 / 2)?;
    for (a, b) in a.iter().zip(b) {
        if !equal(vm, a, b).await? {
            return if is_equality(test) {
                Ok(test.holds(None).into())
            } else {
                compare(vm, test, a, b).await
            };
        }
    }
    Ok(test.holds(Some(a.len().cmp(&b.len()))).into())
}

async fn have_same_entries(vm: &Vm, a: &Dict, b: &Dict) -> Outcome<bool> {
    if a.len() != b.len() {
        return Ok(false);
    }
    vm.charge(a.len() as u64)?;
    for (key, value) in a.entries() {
        match dict_get(vm, b, key.value()).await? {
            Some(other) if equal(vm, &value, &other).await? => {}
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Python's `sorted`.
pub async fn sorted(
    vm: &Vm,
    mut items: Vec<Value>,
    key: Option<&Value>,
    reverse: bool,
) -> Outcome<Vec<Value>> {
    let mut keys = Vec::with_capacity(items.len());
    for item in &items {
        keys.push(match key {
            Some(key) => call(vm, key.clone(), [item.clone()]).await?,
            None => item.clone(),
        });
    }
    // Reversing before and after keeps equal items in their order.
    let mut order: Vec<usize> = (0..items.len()).collect();
    if reverse {
        order.reverse();
    }
    if keys.iter().all(|key| matches!(key, Value::Int(_))) {
        vm.charge(keys.len() as u64 * u64::from(keys.len().max(1).ilog2()) / 4)?;
        order.sort_by_key(|&index| keys[index].int().unwrap_or(0));
    } else if keys.len() < FEWEST_TO_MERGE {
        insertion_sort(vm, &mut order, &keys).await?;
    } else {
        order = merge_sort(vm, order, &keys).await?;
    }
    if reverse {
        order.reverse();
    }
    Ok(order.into_iter().map(|index| std::mem::take(&mut items[index])).collect())
}

/// Makes the comparisons that CPython makes for a short list, so that keys with no consistent
/// order, such as NaN, end where they do there.
async fn insertion_sort(vm: &Vm, order: &mut [usize], keys: &[Value]) -> Outcome<()> {
    let is_less = async |a: usize, b: usize| holds(vm, Comparison::Lt, &keys[a], &keys[b]).await;
    let [first, second, ..] = *order else { return Ok(()) };
    let descends = is_less(second, first).await?;
    let mut run = 2;
    while run < order.len() && is_less(order[run], order[run - 1]).await? == descends {
        run += 1;
    }
    if descends {
        order[..run].reverse();
    }
    for next in run..order.len() {
        let mut places = 0..next;
        while !places.is_empty() {
            let middle = places.start + places.len() / 2;
            if is_less(order[next], order[middle]).await? {
                places.end = middle;
            } else {
                places.start = middle + 1;
            }
        }
        order[places.start..=next].rotate_right(1);
    }
    Ok(())
}

/// The standard library's sort cannot wait for a comparison, nor survive one that is inconsistent.
async fn merge_sort(vm: &Vm, mut order: Vec<usize>, keys: &[Value]) -> Outcome<Vec<usize>> {
    let mut width = 1;
    while width < order.len() {
        run::pause_if_due(vm).await?;
        let mut merged = Vec::with_capacity(order.len());
        for pair in order.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                vm.spend(1);
                let is_smaller = match plain_test(vm, Comparison::Lt, &keys[b], &keys[a]) {
                    Some(answer) => answer,
                    None => holds(vm, Comparison::Lt, &keys[b], &keys[a]).await?,
                };
                merged.extend(if is_smaller { &mut right } else { &mut left }.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        order = merged;
        width *= 2;
    }
    Ok(order)
}

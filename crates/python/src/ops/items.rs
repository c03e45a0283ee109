//! Subscripts and membership.

use super::naming::name_part;
use super::{call, call_special, call_special_named, collect, dict_get, dict_key, dict_set, equal};
use super::{integer, is_dynamic, is_iterable, iterate, key_error, next, optional_attribute};
use super::{set_contains, store_entry, truth};
use crate::fault::Outcome;
use crate::value::{List, Range, Slice, Str, Value, heap, is_long_text};
use crate::vm::Vm;
use crate::{classes, raise};
use std::rc::Rc;

/// The place that an index means in a sequence of this length.
#[inline]
fn place(index: i64, length: u64) -> Option<u64> {
    let place = if index < 0 { length.checked_add_signed(index)? } else { index as u64 };
    (place < length).then_some(place)
}

/// `container[index]`, if it is there and getting it takes no call.
#[inline]
pub(crate) fn plain_item(container: &Value, index: &Value) -> Option<Value> {
    let pick =
        |items: &[Value], index| Some(items[place(index, items.len() as u64)? as usize].clone());
    match (container, index) {
        (Value::List(list), Value::Int(index)) => pick(&list.items.borrow(), *index),
        (Value::Tuple(tuple), Value::Int(index)) => pick(&tuple.items, *index),
        (Value::Dict(dict), Value::Str(name)) if !is_long_text(index) => dict.get_name(name),
        (Value::Dict(dict), _) => dict.lookup(&dict.plain_key(index)?),
        (Value::Str(text), Value::Int(index)) if text.is_narrow() => {
            let at = place(*index, text.len() as u64)? as usize;
            Some(text[at..=at].into())
        }
        _ => None,
    }
}

/// `container[index]`.
pub async fn item(vm: &Vm, container: &Value, index: &Value) -> Outcome {
    if let Some(found) = plain_item(container, index) {
        return Ok(found);
    }
    if !is_dynamic(container) {
        return builtin_item(vm, container, index).await;
    }
    match call_special_named(vm, container, &vm.names.getitem, [index.clone()]).await? {
        Some(found) => Ok(found),
        None => Box::pin(class_item(vm, container, index)).await,
    }
}

async fn class_item(vm: &Vm, container: &Value, index: &Value) -> Outcome {
    let Value::Class(class) = container else {
        return raise!(TypeError, "'{}' object is not subscriptable", container.type_name());
    };
    if class.is_native(&classes::TYPE) {
        return crate::objects::generic_alias(vm, container.clone(), index.clone()).await;
    }
    match optional_attribute(vm, container, "__class_getitem__").await? {
        Some(method) => call(vm, method, [index.clone()]).await,
        None => raise!(TypeError, "type '{}' is not subscriptable", class.name()),
    }
}

/// What `__getitem__` does for the built-in types and their subclasses.
pub(crate) async fn builtin_item(vm: &Vm, container: &Value, index: &Value) -> Outcome {
    let base = container.base();
    match (base, index) {
        (Value::Dict(dict), _) => match dict_get(vm, dict, index).await? {
            Some(found) => Ok(found),
            None => {
                let found = call_special(vm, container, "__missing__", [index.clone()]).await?;
                found.ok_or_else(|| key_error(vm, index))
            }
        },
        (
            Value::Str(_) | Value::Bytes(_) | Value::List(_) | Value::Tuple(_) | Value::Range(_),
            _,
        ) => {
            if let Value::Slice(slice) = index {
                let slice = resolve(vm, slice).await?;
                return sliced(vm, base, slice.bounds(base.plain_length().unwrap_or(0))?);
            }
            let at = position(vm, base, index, "").await?;
            Ok(match base {
                Value::List(list) => list.items.borrow()[at as usize].clone(),
                Value::Tuple(tuple) => tuple.items[at as usize].clone(),
                Value::Range(range) => range.at(at).into(),
                Value::Bytes(bytes) => i64::from(bytes[at as usize]).into(),
                _ => {
                    vm.charge(at / 16)?;
                    base.str()?.chars().nth(at as usize).map(Str::from).unwrap_or_default().into()
                }
            })
        }
        _ => raise!(TypeError, "'{}' object is not subscriptable", container.type_name()),
    }
}

/// The place that any index means in a built-in sequence. `purpose` goes in the error.
async fn position(vm: &Vm, sequence: &Value, index: &Value, purpose: &str) -> Outcome<u64> {
    let kind = sequence.builtin_class().name;
    let is_whole = matches!(index, Value::Int(_) | Value::Bool(_) | Value::BigInt(_));
    if !is_whole && vm.type_of(index).find(&vm.names.index).is_none() {
        let given = index.type_name();
        return match sequence {
            Value::Str(_) => raise!(TypeError, "string indices must be integers, not '{given}'"),
            Value::Bytes(_) => {
                raise!(TypeError, "byte indices must be integers or slices, not {given}")
            }
            _ => raise!(TypeError, "{kind} indices must be integers or slices, not {given}"),
        };
    }
    let Value::Int(index) = *vm.known(&integer(vm, index).await?) else {
        return raise!(IndexError, "cannot fit 'int' into an index-sized integer");
    };
    match (place(index, sequence.plain_length().unwrap_or(0)), sequence) {
        (Some(place), _) => Ok(place),
        (_, Value::Str(_)) => raise!(IndexError, "string index out of range"),
        (_, Value::Bytes(_)) => raise!(IndexError, "index out of range"),
        (_, Value::Range(_)) => raise!(IndexError, "range object index out of range"),
        _ => raise!(IndexError, "{kind} {purpose}index out of range"),
    }
}

/// The same slice with plain integers for parts.
async fn resolve(vm: &Vm, slice: &Slice) -> Outcome<Slice> {
    let mut parts = slice.parts().map(Value::clone);
    for part in &mut parts {
        if is_dynamic(part) && vm.type_of(part).find(&vm.names.index).is_some() {
            *part = Box::pin(integer(vm, part)).await?;
        }
        *part = vm.known(part).clone();
    }
    let [start, stop, step] = parts;
    Ok(Slice { start, stop, step })
}

/// The indices that a slice picks from a sequence of this length.
pub async fn slice_bounds(vm: &Vm, slice: &Slice, length: u64) -> Outcome<Range> {
    resolve(vm, slice).await?.bounds(length)
}

fn sliced(vm: &Vm, sequence: &Value, picked: Range) -> Outcome {
    let pick = |items: &[Value]| {
        vm.charge_items(picked.len())?;
        Ok(picked.indices().map(|index| items[index].clone()).collect())
    };
    Ok(match sequence {
        Value::List(list) => Value::list(pick(&list.items.borrow())?),
        Value::Tuple(tuple) => Value::tuple(pick(&tuple.items)?),
        Value::Range(range) => {
            let scaled = |index: i64| i128::from(range.step) * i128::from(index);
            let at = |index: i64| i128::from(range.start) + scaled(index);
            let parts = [at(picked.start), at(picked.stop), scaled(picked.step)];
            let [Ok(start), Ok(stop), Ok(step)] = parts.map(i64::try_from) else {
                return Err(crate::Fault::limit("this range passes the limit of 64 bits"));
            };
            Value::Range(Rc::new(Range { start, stop, step }))
        }
        Value::Bytes(bytes) => {
            vm.charge_text(picked.len() as usize)?;
            Value::Bytes(Rc::new(picked.indices().map(|index| bytes[index]).collect()))
        }
        Value::Str(text) if text.is_narrow() && picked.step == 1 => {
            vm.charge_text(picked.len() as usize)?;
            text[picked.start as usize..][..picked.len() as usize].into()
        }
        _ => {
            vm.charge_text(sequence.str()?.len())?;
            let characters: Vec<char> = sequence.str()?.chars().collect();
            picked.indices().map(|index| characters[index]).collect::<String>().into()
        }
    })
}

/// Whether [`set_plain_item`] can assign to it.
#[inline]
pub(crate) fn is_plain_place(container: &Value, index: &Value) -> bool {
    match (container, index) {
        (Value::List(list), Value::Int(index)) => {
            place(*index, list.items.borrow().len() as u64).is_some()
        }
        (Value::Dict(dict), _) => dict.plain_key(index).is_some(),
        _ => false,
    }
}

#[inline]
pub(crate) fn set_plain_item(
    vm: &Vm,
    container: &Value,
    index: &Value,
    value: Value,
) -> Outcome<()> {
    match (container, index) {
        (Value::List(list), Value::Int(index)) => {
            let length = list.items.borrow().len() as u64;
            place(*index, length)
                .into_iter()
                .zip([value])
                .for_each(|(at, it)| replace(vm, list, at, it));
            Ok(())
        }
        (Value::Dict(dict), _) if let Some(key) = dict.plain_key(index) => {
            store_entry(vm, dict, key, value)
        }
        _ => Ok(()),
    }
}

#[inline]
fn replace(vm: &Vm, list: &List, at: u64, value: Value) {
    vm.changes_container(list);
    name_part(vm, &list.label, &value, || format!("[{at}]"));
    let old = std::mem::replace(&mut list.items.borrow_mut()[at as usize], value);
    old.discard();
}

/// `container[index] = value`.
pub async fn set_item(vm: &Vm, container: &Value, index: &Value, value: Value) -> Outcome<()> {
    if !is_dynamic(container) {
        return builtin_set_item(vm, container, index, value).await;
    }
    match call_special_named(vm, container, &vm.names.setitem, [index.clone(), value]).await? {
        Some(_) => Ok(()),
        None => cannot_assign(container),
    }
}

fn cannot_assign(container: &Value) -> Outcome<()> {
    raise!(TypeError, "'{}' object does not support item assignment", container.type_name())
}

pub(crate) async fn builtin_set_item(
    vm: &Vm,
    container: &Value,
    index: &Value,
    value: Value,
) -> Outcome<()> {
    match (container.base(), index) {
        (Value::Dict(dict), _) => dict_set(vm, dict, index, value).await,
        (Value::List(_), Value::Slice(_)) if !is_iterable(vm, &value) => {
            raise!(TypeError, "can only assign an iterable")
        }
        (Value::List(list), Value::Slice(slice)) => {
            let slice = resolve(vm, slice).await?;
            splice(vm, list, &slice, Some(collect(vm, &value).await?))
        }
        (base @ Value::List(list), _) => {
            replace(vm, list, position(vm, base, index, "assignment ").await?, value);
            Ok(())
        }
        _ => cannot_assign(container),
    }
}

/// `del container[index]`.
pub async fn delete_item(vm: &Vm, container: &Value, index: &Value) -> Outcome<()> {
    if !is_dynamic(container) {
        return builtin_delete_item(vm, container, index).await;
    }
    match call_special_named(vm, container, &vm.names.delitem, [index.clone()]).await? {
        Some(_) => Ok(()),
        None => cannot_delete(container),
    }
}

fn cannot_delete(container: &Value) -> Outcome<()> {
    raise!(TypeError, "'{}' object doesn't support item deletion", container.type_name())
}

pub(crate) async fn builtin_delete_item(vm: &Vm, container: &Value, index: &Value) -> Outcome<()> {
    vm.changes(container.base());
    match (container.base(), index) {
        (Value::Dict(dict), _) => dict
            .remove(&dict_key(vm, dict, index).await?)
            .map(drop)
            .ok_or_else(|| key_error(vm, index)),
        (Value::List(list), Value::Slice(slice)) => {
            splice(vm, list, &resolve(vm, slice).await?, None)
        }
        (base @ Value::List(list), _) => {
            let at = position(vm, base, index, "assignment ").await? as usize;
            let removed = list.items.borrow_mut().remove(at);
            drop(removed);
            vm.charge((list.items.borrow().len() - at) as u64 / 32)
        }
        _ => cannot_delete(container),
    }
}

/// Replaces a slice of a list, or without `items` deletes it.
fn splice(vm: &Vm, list: &List, slice: &Slice, items: Option<Vec<Value>>) -> Outcome<()> {
    vm.changes_container(list);
    let mut all = list.items.borrow_mut();
    let picked = slice.bounds(all.len() as u64)?;
    vm.charge(all.len() as u64 / 16)?;
    let mut removed: Vec<Value> = match items {
        items if picked.step == 1 => {
            let span = picked.start as usize..picked.stop.max(picked.start) as usize;
            all.splice(span, items.unwrap_or_default()).collect()
        }
        Some(items) if items.len() as u64 != picked.len() => {
            return raise!(
                ValueError,
                "attempt to assign sequence of size {} to extended slice of size {}",
                items.len(),
                picked.len()
            );
        }
        Some(items) => picked
            .indices()
            .zip(items)
            .map(|(at, item)| std::mem::replace(&mut all[at], item))
            .collect(),
        None => {
            let removed = picked.indices().map(|at| std::mem::take(&mut all[at])).collect();
            all.retain(|item| !item.is_unbound());
            removed
        }
    };
    drop(all);
    if picked.step == 1 {
        removed.reverse();
    }
    heap::release(removed);
    Ok(())
}

/// `item in container`, if it takes no call.
#[inline]
pub(crate) fn plain_contains(vm: &Vm, container: &Value, item: &Value) -> Option<bool> {
    match (container, item) {
        (Value::Dict(dict), _) => Some(dict.lookup(&dict.plain_key(item)?).is_some()),
        (Value::Set(set) | Value::FrozenSet(set), _) => Some(set.contains(&set.plain_key(item)?)),
        (Value::Str(text), Value::Str(part)) => {
            vm.spend(text.len() as u64 / 16);
            Some(text.contains(part.as_str()))
        }
        (Value::Range(range), &Value::Int(number)) => {
            let index = number.abs_diff(range.start) / range.step.unsigned_abs();
            Some(index < range.len() && range.at(index) == number)
        }
        (Value::Tuple(tuple), _) => plain_search(vm, &tuple.items, item),
        (Value::List(list), _) => plain_search(vm, &list.items.borrow(), item),
        _ => None,
    }
}

fn plain_search(vm: &Vm, items: &[Value], wanted: &Value) -> Option<bool> {
    let has_identity = !matches!(wanted, Value::Unknown(_));
    for item in items {
        vm.spend(1);
        if (has_identity && item.is(wanted)) || crate::value::plain_equal(item, wanted)? {
            return Some(true);
        }
    }
    Some(false)
}

/// `item in container`.
pub async fn contains(vm: &Vm, container: &Value, item: &Value) -> Outcome<bool> {
    if is_dynamic(container) {
        return match call_special_named(vm, container, &vm.names.contains, [item.clone()]).await? {
            Some(answer) => truth(vm, &answer).await,
            None => search(vm, container, item).await,
        };
    }
    builtin_contains(vm, container, item).await
}

pub(crate) async fn builtin_contains(vm: &Vm, container: &Value, item: &Value) -> Outcome<bool> {
    if let Some(found) = plain_contains(vm, container, item) {
        return Ok(found);
    }
    match (container, item.base()) {
        (Value::Dict(dict), _) => Ok(dict.lookup(&dict_key(vm, dict, item).await?).is_some()),
        (Value::Set(set) | Value::FrozenSet(set), _) => set_contains(vm, set, item).await,
        (Value::Str(_), part) => plain_contains(vm, container, part).map_or_else(
            || {
                raise!(
                    TypeError,
                    "'in <string>' requires string as left operand, not {}",
                    item.type_name()
                )
            },
            Ok,
        ),
        (Value::Bytes(bytes), _) if let Some(part) = crate::types::bytes_of(item) => {
            vm.charge((bytes.len() as u64).saturating_mul(1 + part.len() as u64 / 64) / 8)?;
            Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == &part[..]))
        }
        (Value::Bytes(_), Value::Int(..0 | 256..)) => {
            raise!(ValueError, "byte must be in range(0, 256)")
        }
        (Value::Bytes(_), _) if !crate::types::defines(vm, item, "__index__") => {
            raise!(TypeError, "a bytes-like object is required, not '{}'", item.type_name())
        }
        _ => search(vm, container, item).await,
    }
}

async fn search(vm: &Vm, iterable: &Value, wanted: &Value) -> Outcome<bool> {
    if !is_iterable(vm, iterable) {
        return raise!(TypeError, "argument of type '{}' is not iterable", iterable.type_name());
    }
    let iterator = iterate(vm, iterable).await?;
    while let Some(item) = next(vm, &iterator).await? {
        if equal(vm, &item, wanted).await? {
            return Ok(true);
        }
    }
    Ok(false)
}

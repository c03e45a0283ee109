//! Finding keys in dicts and sets, and adding to containers.

use super::naming::{name_part, subscript};
use super::{call, equal, hash, item, iterate, next, optional_attribute, special_method};
use crate::compile::code::Binary;
use crate::exceptions::{KeyError, TypeError};
use crate::fault::{Fault, Outcome};
use crate::progress::cost;
use crate::raise;
use crate::value::{Dict, Key, List, Set, Value};
use crate::vm::Vm;
use std::rc::Rc;

/// Hashes a value. If one of the candidates for that hash equals it, the key holds that one, so
/// that a table can find it without any further call.
async fn resolve(vm: &Vm, value: &Value, candidates: impl Fn(i64) -> Vec<Value>) -> Outcome<Key> {
    let value = vm.known(value);
    let hash = hash(vm, value).await?;
    for candidate in candidates(hash) {
        if equal(vm, &candidate, value).await? {
            return Ok(Key { value: candidate, hash });
        }
    }
    Ok(Key { value: value.clone(), hash })
}

/// The key under which this dict has, or would have, a value.
pub async fn dict_key(vm: &Vm, dict: &Dict, value: &Value) -> Outcome<Key> {
    vm.charge(1)?;
    match dict.plain_key(value) {
        Some(key) => Ok(key),
        None => Box::pin(resolve(vm, value, |hash| dict.keys_with_hash(hash))).await,
    }
}

/// The key under which this set has, or would have, a value.
pub async fn set_key(vm: &Vm, set: &Set, value: &Value) -> Outcome<Key> {
    vm.charge(1)?;
    match set.plain_key(value) {
        Some(key) => Ok(key),
        None => Box::pin(resolve(vm, value, |hash| set.keys_with_hash(hash))).await,
    }
}

/// A `KeyError` that holds the key.
pub fn key_error(vm: &Vm, key: &Value) -> Fault {
    Fault::raised(vm.new_exception(&KeyError, vec![key.clone()]))
}

/// `dict.get(key)`.
pub async fn dict_get(vm: &Vm, dict: &Dict, key: &Value) -> Outcome<Option<Value>> {
    match dict.lookup(&dict_key(vm, dict, key).await?) {
        None if dict.is_partial.get() => {
            Err(Fault::not_modelled("This key", "Print the dict to see those that are."))
        }
        found => Ok(found),
    }
}

/// `dict[key] = value`.
pub async fn dict_set(vm: &Vm, dict: &Dict, key: &Value, value: Value) -> Outcome<()> {
    store_entry(vm, dict, dict_key(vm, dict, key).await?, value)
}

/// As [`dict_set`], with the key already made.
#[inline]
pub fn store_entry(vm: &Vm, dict: &Dict, key: Key, value: Value) -> Outcome<()> {
    name_part(vm, &dict.label, &value, || subscript(key.value()));
    vm.changes_container(dict);
    vm.charge(if dict.insert(key, value).is_some() { 1 } else { cost::ENTRY })
}

/// Whether `**value` is allowed.
pub async fn is_mapping(vm: &Vm, value: &Value) -> Outcome<bool> {
    Ok(matches!(value.base(), Value::Dict(_))
        || optional_attribute(vm, value, "keys").await?.is_some())
}

/// `dict.update(source)`, from a mapping or from pairs.
pub async fn dict_update(vm: &Vm, dict: &Dict, source: &Value) -> Outcome<()> {
    let own_order = special_method(source, &vm.names.iter);
    if let Value::Dict(source) = source.base()
        && !matches!(own_order, Some(Value::Function(_)))
    {
        for (key, value) in source.entries() {
            dict_set(vm, dict, key.value(), value).await?;
        }
    } else if let Some(keys) = optional_attribute(vm, source, "keys").await? {
        for key in super::collect(vm, &call(vm, keys, []).await?).await? {
            dict_set(vm, dict, &key, item(vm, source, &key).await?).await?;
        }
    } else {
        let pairs = iterate(vm, source).await?;
        for position in 0.. {
            let Some(pair) = next(vm, &pairs).await? else { break };
            let [key, value] = as_pair(vm, &pair, position).await?;
            dict_set(vm, dict, &key, value).await?;
        }
    }
    Ok(())
}

async fn as_pair(vm: &Vm, pair: &Value, position: u64) -> Outcome<[Value; 2]> {
    let element = || format!("dictionary update sequence element #{position}");
    match super::collect(vm, pair).await.map(<[Value; 2]>::try_from) {
        Ok(Ok(pair)) => Ok(pair),
        Ok(Err(items)) => {
            raise!(ValueError, "{} has length {}; 2 is required", element(), items.len())
        }
        Err(fault) if fault.is_a(&TypeError) => {
            raise!(TypeError, "cannot convert {} to a sequence", element())
        }
        Err(fault) => Err(fault),
    }
}

/// `list.append(item)`.
#[inline]
pub fn append(vm: &Vm, list: &List, item: Value) -> Outcome<()> {
    vm.charge(cost::ITEM)?;
    name_part(vm, &list.label, &item, || format!("[{}]", list.items.borrow().len()));
    vm.changes_container(list);
    list.items.borrow_mut().push(item);
    Ok(())
}

/// `list.extend(iterable)`.
pub async fn extend(vm: &Vm, list: &List, iterable: &Value) -> Outcome<()> {
    if iterable.plain_length().is_some()
        || matches!(iterable.base(), Value::List(it) if std::ptr::eq(&**it, list))
    {
        let items = super::collect(vm, iterable).await?;
        return items.into_iter().try_for_each(|item| append(vm, list, item));
    }
    let iterator = iterate(vm, iterable).await?;
    while let Some(item) = next(vm, &iterator).await? {
        append(vm, list, item)?;
    }
    Ok(())
}

/// `set.add(item)`.
pub async fn set_add(vm: &Vm, set: &Set, item: &Value) -> Outcome<()> {
    vm.charge(cost::ENTRY)?;
    vm.changes_container(set);
    set.insert(set_key(vm, set, item).await?);
    Ok(())
}

/// `set.update(iterable)`.
pub async fn set_update(vm: &Vm, set: &Set, iterable: &Value) -> Outcome<()> {
    match (iterable, iterable.base()) {
        (_, Value::Set(other) | Value::FrozenSet(other)) => {
            vm.charge(cost::ENTRY * other.len() as u64)?;
            if set.is_empty() || !(set.has_custom_keys() || other.has_custom_keys()) {
                vm.changes_container(set);
                set.merge(other);
                return Ok(());
            }
            set.reserve(other.len());
        }
        (Value::Dict(dict), _) => set.reserve(dict.len()),
        _ => {}
    }
    let iterator = iterate(vm, iterable).await?;
    while let Some(item) = next(vm, &iterator).await? {
        set_add(vm, set, &item).await?;
    }
    Ok(())
}

/// `item in set`.
pub async fn set_contains(vm: &Vm, set: &Set, item: &Value) -> Outcome<bool> {
    // A set may be looked for, as if it were frozen.
    let item = if let Value::Set(inner) = item { &Value::FrozenSet(inner.clone()) } else { item };
    Ok(set.contains(&set_key(vm, set, item).await?))
}

pub async fn is_subset(vm: &Vm, part: &Set, whole: &Set) -> Outcome<bool> {
    for member in part.members() {
        if !set_contains(vm, whole, &member).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `a | b`, `a & b`, `a - b` or `a ^ b`, built in CPython's order.
pub async fn combine_sets(vm: &Vm, op: Binary, a: &Rc<Set>, b: &Rc<Set>) -> Outcome<Rc<Set>> {
    vm.charge(cost::ENTRY * (1 + a.len() + b.len()) as u64)?;
    let combined = match op {
        Binary::Or => a.copy(),
        Binary::Xor => b.copy(),
        Binary::Sub if a.len() / 4 > b.len() => a.copy(),
        Binary::Sub => return filtered(vm, a, b, false).await,
        _ if b.len() > a.len() => return filtered(vm, a, b, true).await,
        _ => return filtered(vm, b, a, true).await,
    };
    if op == Binary::Or {
        return set_update(vm, &combined, &Value::Set(b.clone())).await.map(|()| combined);
    }
    for member in if op == Binary::Xor { a.members() } else { b.members() } {
        let key = set_key(vm, &combined, &member).await?;
        if combined.remove(&key).is_none() && op == Binary::Xor {
            combined.insert(key);
        }
    }
    Ok(combined)
}

/// The members of `source` that are in `other`, or those that are not.
async fn filtered(vm: &Vm, source: &Set, other: &Set, wanted: bool) -> Outcome<Rc<Set>> {
    let kept = Set::new();
    for key in source.keys() {
        if set_contains(vm, other, key.value()).await? == wanted {
            kept.insert(key);
        }
    }
    Ok(kept)
}

//! `set` and `frozenset`.

use crate::fault::Outcome;
use crate::native::{Keywords, Omittable, Rest};
use crate::value::{Class, Key, Object, Set, Value};
use crate::vm::Vm;
use crate::{Binary, cost, natives, ops, raise};
use std::rc::Rc;

fn own(this: &Value) -> Outcome<&Rc<Set>> {
    match this.base() {
        Value::Set(set) | Value::FrozenSet(set) => Ok(set),
        _ => raise!(TypeError, "expected set, not {}", this.type_name()),
    }
}

/// The receiver of a method that changes it.
fn changing<'a>(vm: &Vm, this: &'a Value) -> Outcome<&'a Rc<Set>> {
    let Value::Set(set) = this.base() else {
        return raise!(TypeError, "expected set, not {}", this.type_name());
    };
    vm.changes(this.base());
    Ok(set)
}

/// A result that is frozen if the receiver is.
fn like(this: &Value, set: Rc<Set>) -> Value {
    if matches!(this.base(), Value::Set(_)) { Value::Set(set) } else { Value::FrozenSet(set) }
}

fn copied(vm: &Vm, set: &Set) -> Outcome<Rc<Set>> {
    vm.charge(cost::OBJECT + set.len() as u64 * cost::ENTRY).map(|()| set.copy())
}

async fn gathered(vm: &Vm, iterable: &Value) -> Outcome<Rc<Set>> {
    if let Ok(set) = own(iterable) {
        return Ok(set.clone());
    }
    let set = Set::new();
    ops::set_update(vm, &set, iterable).await?;
    Ok(set)
}

/// To look for a set is to look for the frozen set of its members.
async fn key_to_find(vm: &Vm, set: &Set, member: &Value) -> Outcome<Key> {
    match member {
        Value::Set(inner) => ops::set_key(vm, set, &Value::FrozenSet(copied(vm, inner)?)).await,
        _ => ops::set_key(vm, set, member).await,
    }
}

/// Whether each of `members` is in the set, or with `is_wanted` false, whether none is.
async fn each_is_in(vm: &Vm, members: &Value, set: &Set, is_wanted: bool) -> Outcome<bool> {
    let iterator = ops::iterate(vm, members).await?;
    while let Some(member) = ops::next(vm, &iterator).await? {
        vm.charge(1)?;
        if set.contains(&ops::set_key(vm, set, &member).await?) != is_wanted {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn intersect(vm: &Vm, set: &Rc<Set>, others: &[Value]) -> Outcome<Rc<Set>> {
    let mut result = copied(vm, set)?;
    for (index, other) in others.iter().enumerate() {
        let current = if index == 0 { set } else { &result };
        if let Ok(other) = own(other) {
            result = ops::combine_sets(vm, Binary::And, current, other).await?;
            continue;
        }
        let common = Set::new();
        for member in ops::collect(vm, other).await? {
            if current.contains(&ops::set_key(vm, current, &member).await?) {
                common.insert(ops::set_key(vm, &common, &member).await?);
            }
        }
        result = common;
    }
    Ok(result)
}

async fn remove_all(vm: &Vm, set: &Set, others: &[Value]) -> Outcome<()> {
    for other in others {
        for member in ops::collect(vm, other).await? {
            set.remove(&ops::set_key(vm, set, &member).await?);
        }
    }
    Ok(())
}

/// Removes those of `members` that it has, and adds the others.
async fn toggle(vm: &Vm, set: &Set, members: Vec<Value>) -> Outcome<()> {
    vm.charge(members.len() as u64 * cost::ENTRY)?;
    for member in members {
        let key = ops::set_key(vm, set, &member).await?;
        if set.remove(&key).is_none() {
            set.insert(key);
        }
    }
    Ok(())
}

natives!(
    pub(super) const QUERIES: Natives;

    fn copy(vm: &Vm, this: &Value) -> Outcome {
        match this {
            Value::FrozenSet(_) => Ok(this.clone()),
            _ => Ok(like(this, copied(vm, own(this)?)?)),
        }
    }

    async fn union(vm: &Vm, this: &Value, others: Rest) -> Outcome {
        let result = copied(vm, own(this)?)?;
        for other in &others.0 {
            ops::set_update(vm, &result, other).await?;
        }
        Ok(like(this, result))
    }

    async fn intersection(vm: &Vm, this: &Value, others: Rest) -> Outcome {
        Ok(like(this, intersect(vm, own(this)?, &others.0).await?))
    }

    async fn difference(vm: &Vm, this: &Value, others: Rest) -> Outcome {
        let set = own(this)?;
        let (result, others) = match &*others.0 {
            [first, rest @ ..] if let Ok(first) = own(first) => {
                (ops::combine_sets(vm, Binary::Sub, set, first).await?, rest)
            }
            all => (copied(vm, set)?, all),
        };
        remove_all(vm, &result, others).await?;
        Ok(like(this, result))
    }

    async fn symmetric_difference(vm: &Vm, this: &Value, #[positional] other: &Value) -> Outcome {
        let result = Set::new();
        ops::set_update(vm, &result, other).await?;
        toggle(vm, &result, own(this)?.members()).await?;
        Ok(like(this, result))
    }

    async fn isdisjoint(vm: &Vm, this: &Rc<Set>, #[positional] other: &Value) -> Outcome<bool> {
        each_is_in(vm, other, this, false).await
    }

    async fn issuperset(vm: &Vm, this: &Rc<Set>, #[positional] other: &Value) -> Outcome<bool> {
        each_is_in(vm, other, this, true).await
    }

    async fn issubset(vm: &Vm, this: Rc<Set>, #[positional] other: &Value) -> Outcome<bool> {
        each_is_in(vm, &Value::Set(this), &*gathered(vm, other).await?, true).await
    }
);

natives!(
    pub(super) const FROZENSET: Natives;

    async fn __new__(vm: &Vm, class: Rc<Class>, #[positional] iterable: Omittable) -> Outcome {
        if let Some(frozen @ Value::FrozenSet(_)) = iterable.0 {
            return Ok(Object::with_base(class, frozen));
        }
        let set = Set::new();
        if let Some(iterable) = &iterable.0 {
            ops::set_update(vm, &set, iterable).await?;
        }
        Ok(Object::with_base(class, Value::FrozenSet(set)))
    }
);

natives!(
    pub(super) const SET: Natives;

    fn __new__(vm: &Vm, #[positional] class: Rc<Class>, _args: Rest, _kwargs: Keywords) -> Outcome {
        vm.charge_items(0)?;
        Ok(Object::with_base(class, Value::Set(Set::new())))
    }

    async fn __init__(vm: &Vm, this: &Value, #[positional] iterable: Omittable) -> Outcome<()> {
        let set = changing(vm, this)?;
        set.clear();
        match iterable.0 {
            Some(iterable) => ops::set_update(vm, set, &iterable).await,
            None => Ok(()),
        }
    }

    async fn add(vm: &Vm, this: &Value, #[positional] member: &Value) -> Outcome<()> {
        ops::set_add(vm, changing(vm, this)?, member).await
    }

    async fn discard(vm: &Vm, this: &Value, #[positional] member: &Value) -> Outcome<()> {
        let set = changing(vm, this)?;
        set.remove(&key_to_find(vm, set, member).await?);
        Ok(())
    }

    async fn remove(vm: &Vm, this: &Value, #[positional] member: &Value) -> Outcome<()> {
        let set = changing(vm, this)?;
        let removed = set.remove(&key_to_find(vm, set, member).await?);
        removed.map(drop).ok_or_else(|| ops::key_error(vm, member))
    }

    fn pop(vm: &Vm, this: &Value) -> Outcome {
        changing(vm, this)?.pop().map_or_else(|| raise!(KeyError, "pop from an empty set"), Ok)
    }

    fn clear(vm: &Vm, this: &Value) -> Outcome<()> {
        changing(vm, this).map(|set| set.clear())
    }

    async fn update(vm: &Vm, this: &Value, others: Rest) -> Outcome<()> {
        let set = changing(vm, this)?;
        for other in &others.0 {
            ops::set_update(vm, set, other).await?;
        }
        Ok(())
    }

    async fn intersection_update(vm: &Vm, this: &Value, others: Rest) -> Outcome<()> {
        let set = changing(vm, this)?;
        intersect(vm, set, &others.0).await.map(|common| set.swap(&common))
    }

    async fn difference_update(vm: &Vm, this: &Value, others: Rest) -> Outcome<()> {
        remove_all(vm, changing(vm, this)?, &others.0).await
    }

    async fn symmetric_difference_update(
        vm: &Vm,
        this: &Value,
        #[positional] other: &Value,
    ) -> Outcome<()> {
        toggle(vm, changing(vm, this)?, gathered(vm, other).await?.members()).await
    }
);

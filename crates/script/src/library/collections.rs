//! The constructors and methods of lists, tuples, dicts and sets.

use super::{Args, Entry, function, property, waiting};
use crate::compile::code::{Binary, Comparison};
use crate::fault::{Outcome, raise};
use crate::value::{Dict, DictPart, List, Value};
use crate::vm::Vm;
use std::rc::Rc;

pub(super) const ENTRIES: &[Entry] = &[
    waiting("builtins: list; list: copy", "iterable=()", "", |vm, a| {
        Box::pin(async { Ok(Value::list(items(vm, &a[0]).await?)) })
    })
    .constructor(),
    waiting("builtins: tuple", "iterable=()", "", |vm, a| {
        Box::pin(async { Ok(Value::tuple(items(vm, &a[0]).await?)) })
    })
    .constructor(),
    waiting("builtins: set; set: copy", "iterable=()", "", |vm, a| {
        Box::pin(async { Ok(Value::Set(set_of(vm, &a[0]).await?)) })
    })
    .constructor(),
    waiting("builtins: dict; dict: copy", "mapping=(), **entries", "", |vm, a| {
        Box::pin(async {
            let dict = Value::Dict(Dict::new());
            update(vm, &dict, &a[0], a).await.map(|_| dict)
        })
    })
    .constructor(),
    function("list: append; set: add", "self, item", "", |vm, a| {
        vm.add_item(&a[0], a[1].clone()).map(Value::from)
    }),
    waiting("list: extend; dict set: update", "self, other=(), **entries", "", |vm, a| {
        Box::pin(update(vm, &a[0], &a[1], a))
    }),
    function("list: insert", "self, index, item", "", |vm, a| {
        let (mut items, index) = (list(a)?.items.borrow_mut(), a[1].int()?);
        let length = items.len() as i64;
        vm.charge(3 + length as u64 / 32)?;
        items.insert(
            (if index < 0 { index + length } else { index }).clamp(0, length) as usize,
            a[2].clone(),
        );
        Ok(Value::None)
    }),
    function("list: pop", "self, index=-1", "", |vm, a| match a[0].flag() {
        true => vm.take_from(&a[0], list(a)?, &a[1].int_or(-1)?.into()),
        false => raise!(IndexError, "pop from empty list"),
    }),
    waiting("list: remove", "self, value", "", |vm, a| {
        Box::pin(async {
            let Some(place) = vm.find(&a[0], &a[1]).await? else {
                return raise!(ValueError, "list.remove(x): x not in list");
            };
            vm.take_from(&a[0], list(a)?, &place.into()).map(|_| Value::None)
        })
    }),
    waiting("list tuple range: index", "self, value", "", |vm, a| {
        Box::pin(async {
            let Some(place) = vm.find(&a[0], &a[1]).await? else {
                return raise!(ValueError, "{} is not in {}", vm.repr(&a[1]).await?, a.owner());
            };
            Ok(place.into())
        })
    }),
    waiting("list tuple: count", "self, value", "", |vm, a| {
        Box::pin(async {
            let mut count = 0;
            for item in vm.collect(&a[0]).await? {
                count += i64::from(vm.equal(&item, &a[1]).await?);
            }
            Ok(count.into())
        })
    }),
    function("list: clear", "self", "", |_, a| {
        list(a)?.items.take().into_iter().rev().for_each(drop);
        Ok(Value::None)
    }),
    function("list: reverse", "self", "", |vm, a| {
        let mut items = list(a)?.items.borrow_mut();
        items.reverse();
        vm.charge(items.len() as u64 / 8).map(Value::from)
    }),
    waiting("list: sort", "self, *, key=None, reverse=False", "", |vm, a| {
        Box::pin(async {
            let sorted =
                vm.sorted(vm.collect(&a[0]).await?, a["key"].given(), a["reverse"].flag()).await?;
            list(a)?.items.replace(sorted);
            Ok(Value::None)
        })
    }),
    function("dict: keys", "self", "", |_, a| {
        Ok(Value::DictView(DictPart::Keys, dict(a)?.clone()))
    }),
    function("dict: values", "self", "", |_, a| {
        Ok(Value::DictView(DictPart::Values, dict(a)?.clone()))
    }),
    function("dict: items", "self", "", |_, a| {
        Ok(Value::DictView(DictPart::Items, dict(a)?.clone()))
    }),
    function("dict: get", "self, key, default=None", "", |vm, a| {
        Ok(vm.look_up(dict(a)?, &a[1])?.unwrap_or_else(|| or_none(&a[2])))
    }),
    function("dict: setdefault", "self, key, default=None", "", |vm, a| {
        match dict(a)?.get(&vm.key(&a[1])?) {
            Some(present) => Ok(present),
            None => vm.insert(dict(a)?, &a[1], or_none(&a[2])).map(|()| or_none(&a[2])),
        }
    }),
    function("dict: pop; set: remove", "self, key, default=None", "", |vm, a| {
        Some(vm.remove(dict(a)?, &a[1])?.unwrap_or_else(|| a[2].clone()))
            .filter(|value| !value.is_unbound())
            .ok_or_else(|| vm.key_error(&a[1]))
    }),
    function("set: discard", "self, item", "", |vm, a| {
        vm.remove(dict(a)?, &a[1]).map(|_| Value::None)
    }),
    function("dict: popitem; set: pop", "self", "", |vm, a| {
        let (key, value) = dict(a)?
            .entries
            .borrow_mut()
            .pop()
            .ok_or_else(|| vm.key_error(&format!("pop from an empty {}", a.owner()).into()))?;
        Ok(if a.owner() == "set" {
            key.value().clone()
        } else {
            Value::tuple(vec![key.value().clone(), value])
        })
    }),
    function("dict set: clear", "self", "", |_, a| {
        dict(a)?.entries.take();
        Ok(Value::None)
    }),
    waiting("dict: fromkeys", "keys, value=None", "", |vm, a| {
        Box::pin(async {
            let dict = set_of(vm, &a[0]).await?;
            dict.entries.borrow_mut().values_mut().for_each(|value| *value = or_none(&a[1]));
            Ok(Value::Dict(dict))
        })
    }),
    waiting(
        "set: union intersection difference symmetric_difference isdisjoint issubset issuperset",
        "self, other",
        "",
        |vm, a| Box::pin(combine(vm, a)),
    ),
    property("range slice: start stop step", "", |_, a| {
        let place = ["start", "stop"].iter().position(|&name| name == a.name()).unwrap_or(2);
        match &a[0] {
            Value::Range(range) => Ok([range.start, range.stop, range.step][place].into()),
            Value::Slice(parts) => Ok(parts.items[place].clone()),
            _ => a.wrong_object(),
        }
    }),
];

fn or_none(value: &Value) -> Value {
    value.given().cloned().unwrap_or(Value::None)
}

fn list(a: &Args) -> Outcome<&List> {
    if let Value::List(list) = &a[0] { Ok(list) } else { a.wrong_object() }
}

fn dict(a: &Args) -> Outcome<&Rc<Dict>> {
    if let Value::Dict(dict) | Value::Set(dict) = &a[0] { Ok(dict) } else { a.wrong_object() }
}

async fn items(vm: &Vm, iterable: &Value) -> Outcome<Vec<Value>> {
    if iterable.is_unbound() {
        vm.charge_items(0).map(|()| Vec::new())
    } else {
        vm.collect(iterable).await
    }
}

async fn set_of(vm: &Vm, iterable: &Value) -> Outcome<Rc<Dict>> {
    let set = Dict::new();
    items(vm, iterable).await?.iter().try_for_each(|item| vm.insert(&set, item, Value::None))?;
    Ok(set)
}

/// Adds `source`, and then the call's keywords.
async fn update(vm: &Vm, target: &Value, source: &Value, a: &Args) -> Outcome {
    vm.charge_items(0)?;
    if !source.is_unbound() {
        vm.extend(target, source).await?;
    }
    for (name, value) in &a.rest.keywords {
        let Value::Dict(dict) = target else {
            return raise!(TypeError, "{}() takes no keyword arguments", a.name());
        };
        vm.insert(dict, &Value::Str(name.clone()), value.clone())?;
    }
    Ok(Value::None)
}

async fn combine(vm: &Vm, a: &Args) -> Outcome {
    let other = set_of(vm, &a[1]).await?;
    let op = match a.name() {
        "issubset" => return vm.compare(Comparison::Le, &a[0], &Value::Set(other)).await,
        "issuperset" => return vm.compare(Comparison::Ge, &a[0], &Value::Set(other)).await,
        "union" => Binary::Or,
        "difference" => Binary::Sub,
        "symmetric_difference" => Binary::Xor,
        _ => Binary::And,
    };
    let combined = Value::Set(vm.combine_sets(op, dict(a)?, &other)?);
    Ok(if a.name() == "isdisjoint" { (!combined.flag()).into() } else { combined })
}

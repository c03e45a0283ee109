//! Naming native objects after the variables that hold them.
//!
//! The first name stays, unless a caller gives another: `a = make()` says more than the `t` inside
//! `make`.

use crate::progress::cost;
use crate::value::{Object, Str, Value};
use crate::vm::Vm;
use std::cell::RefCell;

/// How far into containers of containers a name reaches.
const LEVELS: u32 = 3;
const LONGEST_NAME: usize = 80;

/// The name of a container, and the call depth at which it was given. What is put in the container
/// is named after it.
#[derive(Default)]
pub(crate) struct Label(RefCell<Option<(Str, u32)>>);

/// A name on offer to a [`crate::Payload`].
pub struct Naming<'a> {
    text: &'a dyn Fn() -> Str,
    depth: u32,
}

impl Naming<'_> {
    /// Such as `x`, `self.weight` or `batches[2]`. It takes some work to make.
    pub fn text(&self) -> Str {
        let text = (self.text)();
        if text.len() <= LONGEST_NAME {
            return text;
        }
        text[..text.floor_char_boundary(LONGEST_NAME)].into()
    }

    /// How many calls were in progress. A name should replace only one of a greater depth.
    pub fn depth(&self) -> u32 {
        self.depth
    }
}

#[inline(always)]
pub(crate) fn may_hold_memory(value: &Value) -> bool {
    matches!(value, Value::Tuple(_) | Value::List(_) | Value::Dict(_) | Value::Object(_))
}

/// A subscript as a program would write it.
pub(crate) fn subscript(key: &Value) -> String {
    match key {
        Value::Int(index) => format!("[{index}]"),
        Value::Str(text) if text.len() < LONGEST_NAME => format!("[{}]", crate::text::quoted(text)),
        _ => "[…]".to_owned(),
    }
}

/// Names a value that the user's code puts in a variable.
#[inline(always)]
pub(crate) fn name_after(vm: &Vm, value: &Value, variable: &Str) {
    if may_hold_memory(value) {
        offer(vm, value, &Naming { text: &|| variable.clone(), depth: vm.depth() }, LEVELS);
    }
}

/// Names a value that is being put in a container.
#[inline]
pub(crate) fn name_part(vm: &Vm, label: &Label, value: &Value, suffix: impl Fn() -> String) {
    if may_hold_memory(value)
        && let Some((prefix, depth)) = { label.0.borrow().clone() }
    {
        let text = || format!("{prefix}{}", suffix()).into();
        offer(vm, value, &Naming { text: &text, depth }, LEVELS - 1);
    }
}

#[inline]
pub(crate) fn name_attribute(vm: &Vm, object: &Object, name: &str, value: &Value) {
    if !may_hold_memory(value) || !vm.is_in_users_code() {
        return;
    }
    if object.label.0.borrow().is_some() {
        return name_part(vm, &object.label, value, || format!(".{name}"));
    }
    offer(
        vm,
        value,
        &Naming { text: &|| format!("self.{name}").into(), depth: vm.depth() },
        LEVELS,
    );
}

fn offer(vm: &Vm, value: &Value, naming: &Naming<'_>, levels: u32) {
    let label = match value.base() {
        Value::List(list) => &list.label,
        Value::Dict(dict) => &dict.label,
        Value::Tuple(tuple) if tuple.items.len() > 8 || tuple.items.iter().any(may_hold_memory) => {
            &tuple.label
        }
        Value::Object(object) => match object.any_payload() {
            Some(payload) => return payload.named(naming),
            None => &object.label,
        },
        _ => return,
    };
    if levels == 0 || label.0.borrow().as_ref().is_some_and(|&(_, depth)| depth <= naming.depth) {
        return;
    }
    let prefix = naming.text();
    label.0.replace(Some((prefix.clone(), naming.depth)));
    vm.spend(cost::ITEM);
    for_each_part(value.base(), &mut |part, suffix| {
        let text = || format!("{prefix}{}", suffix()).into();
        offer(vm, part, &Naming { text: &text, depth: naming.depth }, levels - 1);
    });
}

type Suffix<'a> = &'a dyn Fn() -> String;

fn for_each_part(container: &Value, visit: &mut dyn FnMut(&Value, Suffix<'_>)) {
    let mut visit = |part: &Value, suffix: Suffix<'_>| {
        if may_hold_memory(part) {
            visit(part, suffix);
        }
    };
    let mut visit_items = |items: &[Value]| {
        items.iter().enumerate().for_each(|(index, item)| visit(item, &|| format!("[{index}]")));
    };
    match container {
        Value::List(list) => visit_items(&list.items.borrow()),
        Value::Tuple(tuple) => visit_items(&tuple.items),
        Value::Dict(dict) => dict.for_each(|key, item| visit(item, &|| subscript(key))),
        Value::Object(object) if let Some(dict) = &*object.dict.borrow() => {
            dict.for_each(|key, item| visit(item, &|| format!(".{}", key.str().unwrap_or("…"))));
        }
        _ => {}
    }
}

//! Calling things, and finding special methods.

use super::attributes::{self, Lookup};
use crate::fault::{Outcome, Pending};
use crate::native::{Arguments, NativeKind};
use crate::value::{Str, Value};
use crate::vm::{Vm, run};

/// A function written in Python owns the arguments, and frees them when it lets go of them.
pub fn call<'a>(vm: &'a Vm, callee: Value, arguments: impl Into<Arguments>) -> Pending<'a> {
    Box::pin(run::call(vm, callee, arguments.into()))
}

/// `object.name(*arguments)`.
pub async fn call_method(
    vm: &Vm,
    object: &Value,
    name: &str,
    arguments: impl Into<Arguments>,
) -> Outcome {
    call(vm, attributes::attribute(vm, object, name).await?, arguments).await
}

/// Calls a special method, if the object's class has it.
pub async fn call_special<const N: usize>(
    vm: &Vm,
    object: &Value,
    name: &str,
    rest: [Value; N],
) -> Outcome<Option<Value>> {
    call_special_named(vm, object, &Str::interned(name), rest).await
}

pub(crate) async fn call_special_named<const N: usize>(
    vm: &Vm,
    object: &Value,
    name: &Str,
    rest: [Value; N],
) -> Outcome<Option<Value>> {
    let Some(found) = vm.type_of(object).find(name) else { return Ok(None) };
    if is_method(&found) {
        // With room for the callee, which goes before them.
        let mut arguments = Vec::with_capacity(N + 2);
        arguments.push(object.clone());
        arguments.extend(rest);
        return call(vm, found, arguments).await.map(Some);
    }
    match Box::pin(bound_special(vm, object, name)).await? {
        Some(method) => call(vm, method, rest).await.map(Some),
        None => Ok(None),
    }
}

#[inline]
pub(crate) fn is_method(found: &Value) -> bool {
    match found {
        Value::Function(_) => true,
        Value::Native(native) => native.kind == NativeKind::Method,
        _ => false,
    }
}

/// The special method of an instance, if it is a plain function that takes the instance first.
#[inline]
pub(crate) fn special_method(object: &Value, name: &Str) -> Option<Value> {
    match object {
        Value::Object(object) => object.class_ref().find(name).filter(is_method),
        Value::Class(class) => class.metaclass.as_ref()?.find(name).filter(is_method),
        _ => None,
    }
}

/// A special method, ready to call. One that is set to `None` counts as missing.
pub(crate) async fn bound_special(vm: &Vm, object: &Value, name: &Str) -> Outcome<Option<Value>> {
    let class = vm.type_of(object);
    let found = class.find(name).filter(|found| !found.is_none());
    let lookup =
        found.map_or(Lookup::Missing, |found| attributes::bind(vm, found, Some(object), &class));
    lookup.finish(vm, object).await
}

/// Python's `callable`.
pub fn is_callable(vm: &Vm, value: &Value) -> bool {
    vm.type_of(value).find(&vm.names.call).is_some()
}

//! The object model as programs see it: the special methods of the built-in classes, and the
//! built-in functions that look into objects.

pub(crate) mod absent;
pub(crate) mod construction;
pub(crate) mod descriptors;
pub(crate) mod evaluation;
pub(crate) mod exception;
pub(crate) mod function;
pub(crate) mod generator;
pub(crate) mod introspection;
pub(crate) mod iteration;
pub(crate) mod module;
pub(crate) mod object;
pub(crate) mod protocols;
pub(crate) mod traceback;
pub(crate) mod r#type;
pub(crate) mod views;
pub(crate) mod weak;

use crate::fault::Outcome;
use crate::ops;
use crate::value::Value;
use crate::vm::Vm;

/// `list[int]`, which the module `types` implements.
pub(crate) async fn generic_alias(vm: &Vm, class: Value, item: Value) -> Outcome {
    ops::call_method(vm, &ops::import(vm, "types").await?, "GenericAlias", [class, item]).await
}

/// As in `<Thing object at 0x7f0000000030>`.
fn address_text(value: &Value) -> String {
    format!("{:#x}", value.id())
}

//! What a program's `import` binds when the module or the name is not here. Real files import much
//! that they hardly use, so the refusal waits for the first use.

use crate::embedder::ModuleSource;
use crate::fault::{Cause, Fault, Outcome, Refusal};
use crate::native::{Keywords, NativeClass, Rest};
use crate::objects::module::Module;
use crate::value::{Dict, Payload, Str, Value};
use crate::vm::Vm;
use crate::{import, natives};
use std::cell::Cell;

pub(crate) struct Absent {
    refusal: String,
}

static ABSENT: NativeClass = NativeClass::new("builtins", "import that is not modelled", &[USES]);

impl Payload for Absent {
    fn class() -> &'static NativeClass {
        &ABSENT
    }
}

natives!(
    const USES: Natives;

    #[alias(
        "__setattr__",
        "__delattr__",
        "__call__",
        "__mro_entries__",
        "__instancecheck__",
        "__subclasscheck__",
        "__repr__",
        "__str__",
        "__format__",
        "__bool__",
        "__hash__",
        "__int__",
        "__index__",
        "__float__",
        "__len__",
        "__iter__",
        "__next__",
        "__contains__",
        "__getitem__",
        "__setitem__",
        "__delitem__",
        "__enter__",
        "__exit__",
        "__neg__",
        "__pos__",
        "__abs__",
        "__invert__",
        "__round__",
        "__eq__",
        "__ne__",
        "__lt__",
        "__le__",
        "__gt__",
        "__ge__",
        "__add__",
        "__radd__",
        "__sub__",
        "__rsub__",
        "__mul__",
        "__rmul__",
        "__truediv__",
        "__rtruediv__",
        "__floordiv__",
        "__rfloordiv__",
        "__mod__",
        "__rmod__",
        "__pow__",
        "__rpow__",
        "__matmul__",
        "__rmatmul__",
        "__and__",
        "__rand__",
        "__or__",
        "__ror__",
        "__xor__",
        "__rxor__",
        "__lshift__",
        "__rlshift__",
        "__rshift__",
        "__rrshift__"
    )]
    fn __getattr__(_: &Vm, this: &Absent, _rest: Rest, _named: Keywords) -> Outcome {
        Err(Fault::refused(Refusal::NotModelled, this.refusal.clone()))
    }
);

fn stand_in(vm: &Vm, refusal: &Fault) -> Value {
    vm.object(Absent { refusal: refusal.message().unwrap_or_default() })
}

/// How many imports that a `try` guards are under way. Their modules' own imports are guarded too.
#[derive(Default)]
struct Guarded(Cell<u32>);

/// As [`import::import_relative`], for a statement of the user's.
pub(crate) async fn import(vm: &Vm, path: &str, globals: &Dict, is_tried: bool) -> Outcome {
    let guarded = vm.state::<Guarded>();
    let root = path.split('.').next().unwrap_or("");
    if !root.is_empty() && vm.modules().get(root).is_none() {
        match vm.host().find_module(root).or_else(|| import::standard_module(root)) {
            Some(ModuleSource::NotModelled) => {
                return Ok(stand_in(vm, &import::module_not_modelled(vm, root)));
            }
            None if !is_tried && guarded.0.get() == 0 => {
                vm.host().note(&format!("`{root}` is not here, so importing it had no effect."));
                return Ok(stand_in(vm, &import::module_not_modelled(vm, root)));
            }
            _ => {}
        }
    }
    guarded.0.set(guarded.0.get() + u32::from(is_tried));
    let imported = import::import_relative(vm, path, globals).await;
    guarded.0.set(guarded.0.get() - u32::from(is_tried));
    let is_partial = |module: Value| module.payload::<Module>().is_some_and(|it| it.is_partial);
    match imported {
        Err(fault)
            if fault.refusal() == Some(Refusal::NotModelled)
                && vm.modules().get(root).is_some_and(is_partial) =>
        {
            Ok(stand_in(vm, &fault))
        }
        imported => imported,
    }
}

/// As [`import::import_from`], for a statement of the user's.
pub(crate) async fn import_from(vm: &Vm, module: &Value, name: &Str) -> Outcome {
    if module.payload::<Absent>().is_some() {
        return Ok(module.clone());
    }
    match import::import_from(vm, module, name).await {
        Err(fault) if matches!(fault.0.cause, Cause::MissingAttribute { .. }) => {
            Ok(stand_in(vm, &fault))
        }
        imported => imported,
    }
}

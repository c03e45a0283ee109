//! Module objects. A module's globals are its `__dict__`.

use crate::exceptions::AttributeError;
use crate::fault::Outcome;
use crate::native::{Keywords, NativeClass, Rest};
use crate::value::{Class, DictPart, Handle, Object, Payload, Str, Value};
use crate::vm::Vm;
use crate::{classes, import, natives, ops, raise};
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Module {
    /// Whether its submodules are imported when they are first used.
    pub is_library: bool,
    pub is_partial: bool,
}

impl Payload for Module {
    fn class() -> &'static NativeClass {
        &classes::MODULE
    }
}

pub(crate) fn name_of(module: &Object) -> Str {
    if let Some(Value::Str(name)) = module.get("__name__") { name } else { "?".into() }
}

natives!(
    pub(crate) const MEMBERS: Natives;

    fn __new__(_: &Vm, #[positional] class: Rc<Class>, _rest: Rest, _named: Keywords) -> Outcome {
        Ok(Object::with_payload(class, Module::default()).into())
    }

    fn __init__(_: &Vm, this: &Rc<Object>, name: Str, doc: Option<Value>) -> Outcome<()> {
        this.set("__name__", name);
        this.set("__doc__", doc.unwrap_or(Value::None));
        Ok(())
    }

    async fn __getattr__(vm: &Vm, this: Handle<Module>, name: Str) -> Outcome {
        let module = name_of(this.object());
        let is_special = name.starts_with("__") && name.ends_with("__");
        let may_lack = this.is_partial && !is_special;
        if let Some(hook) = this.object().get("__getattr__") {
            match ops::call(vm, hook, [name.clone().into()]).await {
                Err(fault) if fault.is_a(&AttributeError) && may_lack => {}
                found => return found,
            }
        }
        if this.is_library
            && !is_special
            && let Some(submodule) = import::try_import(vm, &format!("{module}.{name}")).await?
        {
            return Ok(submodule);
        }
        if may_lack {
            let known = this.object().dict().named_entries().into_iter().map(|(name, _)| name);
            return Err(import::not_listed(vm, &module, &name, known));
        }
        raise!(AttributeError, "module '{module}' has no attribute '{name}'")
    }

    async fn __dir__(vm: &Vm, this: &Rc<Object>) -> Outcome {
        match this.get("__dir__") {
            Some(hook) => ops::call(vm, hook, []).await,
            None => Ok(Value::list(this.dict().parts(DictPart::Keys))),
        }
    }

    fn __repr__(_: &Vm, this: &Rc<Object>) -> Outcome<String> {
        Ok(match this.get("__file__") {
            Some(Value::Str(file)) => format!("<module '{}' from '{file}'>", name_of(this)),
            _ => format!("<module '{}'>", name_of(this)),
        })
    }
);

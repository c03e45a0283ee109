//! The methods of `type`.

use super::construction;
use super::views::MappingProxy;
use crate::fault::Outcome;
use crate::native::{Arguments, Keywords, Rest};
use crate::value::{Class, Dict, Str, Value};
use crate::vm::Vm;
use crate::{classes, natives, ops, raise};
use std::rc::Rc;

fn resolution_order(class: &Rc<Class>) -> Vec<Value> {
    [class].into_iter().chain(&class.ancestors).cloned().map(Value::from).collect()
}

/// An entry of the class's own dict, unless it is the property by which instances have theirs.
fn own_entry(class: &Class, name: &str) -> Option<Value> {
    class.dict.get(name).filter(|entry| !matches!(entry, Value::Native(_)))
}

async fn union(vm: &Vm, left: Value, right: Value) -> Outcome {
    ops::call_method(vm, &ops::import(vm, "types").await?, "_union", [left, right]).await
}

natives!(
    pub(crate) const MEMBERS: Natives;

    async fn __new__(
        vm: &Vm,
        #[positional] metaclass: Rc<Class>,
        rest: Rest,
        named: Keywords,
    ) -> Outcome {
        match &rest.0[..] {
            [object] if metaclass.is_native(&classes::TYPE) => Ok(vm.type_of(object).into()),
            [name, bases, namespace] => {
                let (Value::Str(name), Value::Tuple(bases), Value::Dict(namespace)) =
                    (name.base(), bases.base(), namespace.base())
                else {
                    return raise!(TypeError, "type.__new__() takes a str, a tuple and a dict");
                };
                construction::new_class(vm, metaclass, name, &bases.items, namespace, named).await
            }
            _ => raise!(TypeError, "type() takes 1 or 3 arguments"),
        }
    }

    fn __init__(_: &Vm, _this: &Value, _rest: Rest, _named: Keywords) -> Outcome<()> {
        Ok(())
    }

    #[class_method]
    fn __prepare__(_: &Vm, _rest: Rest, _named: Keywords) -> Outcome<Rc<Dict>> {
        Ok(Dict::new())
    }

    async fn __call__(vm: &Vm, this: Rc<Class>, rest: Rest, named: Keywords) -> Outcome {
        construction::construct(vm, this, Arguments::new(rest, named)).await
    }

    async fn __instancecheck__(vm: &Vm, this: &Rc<Class>, instance: &Value) -> Outcome<bool> {
        Ok(vm.type_of(instance).derives_from(this))
    }

    fn __subclasscheck__(_: &Vm, this: &Rc<Class>, subclass: &Value) -> Outcome<bool> {
        match subclass {
            Value::Class(subclass) => Ok(subclass.derives_from(this)),
            _ => raise!(TypeError, "issubclass() arg 1 must be a class"),
        }
    }

    fn __subclasses__(_: &Vm, this: &Rc<Class>) -> Outcome<Vec<Rc<Class>>> {
        Ok(this.subclasses())
    }

    fn mro(_: &Vm, this: &Rc<Class>) -> Outcome<Vec<Value>> {
        Ok(resolution_order(this))
    }

    fn __repr__(_: &Vm, this: &Rc<Class>) -> Outcome<String> {
        Ok(format!("<class '{}'>", this.full_name()))
    }

    async fn __or__(vm: &Vm, this: Value, other: Value) -> Outcome {
        union(vm, this, other).await
    }

    async fn __ror__(vm: &Vm, this: Value, other: Value) -> Outcome {
        union(vm, other, this).await
    }

    #[property]
    fn __name__(_: &Vm, this: &Rc<Class>) -> Outcome<Str> {
        Ok(this.name())
    }

    #[setter]
    fn __name__(_: &Vm, this: &Rc<Class>, name: Str) -> Outcome<()> {
        this.name.replace(name);
        Ok(())
    }

    #[property]
    fn __qualname__(_: &Vm, this: &Rc<Class>) -> Outcome<Str> {
        Ok(this.qualified_name.borrow().clone())
    }

    #[setter]
    fn __qualname__(_: &Vm, this: &Rc<Class>, name: Str) -> Outcome<()> {
        this.qualified_name.replace(name);
        Ok(())
    }

    #[property]
    fn __module__(_: &Vm, this: &Rc<Class>) -> Outcome {
        Ok(own_entry(this, "__module__").unwrap_or_else(|| "builtins".into()))
    }

    #[setter]
    fn __module__(_: &Vm, this: &Rc<Class>, module: Value) -> Outcome<()> {
        this.set(Str::interned("__module__"), module);
        Ok(())
    }

    #[property]
    fn __doc__(_: &Vm, this: &Rc<Class>) -> Outcome<Option<Value>> {
        Ok(own_entry(this, "__doc__"))
    }

    #[setter]
    fn __doc__(_: &Vm, this: &Rc<Class>, doc: Value) -> Outcome<()> {
        this.set(Str::interned("__doc__"), doc);
        Ok(())
    }

    #[property]
    fn __annotations__(vm: &Vm, this: &Rc<Class>) -> Outcome {
        if this.native.is_some() {
            return Err(ops::missing_attribute(vm, &this.clone().into(), "__annotations__"));
        }
        let annotations = own_entry(this, "__annotations__").unwrap_or_else(|| Dict::new().into());
        this.set(Str::interned("__annotations__"), annotations.clone());
        Ok(annotations)
    }

    #[setter]
    fn __annotations__(_: &Vm, this: &Rc<Class>, annotations: Value) -> Outcome<()> {
        this.set(Str::interned("__annotations__"), annotations);
        Ok(())
    }

    #[property]
    fn __bases__(_: &Vm, this: &Rc<Class>) -> Outcome {
        Ok(Value::tuple(this.bases.iter().cloned().map(Value::from).collect()))
    }

    #[setter]
    fn __bases__(_: &Vm, _this: &Value, _bases: &Value) -> Outcome<()> {
        Err(crate::Fault::not_modelled("Changing `__bases__`", "Make a new class with `type`."))
    }

    #[property]
    fn __base__(_: &Vm, this: &Rc<Class>) -> Outcome<Option<Rc<Class>>> {
        let decisive = this.bases.iter().find(|base| base.layout.native.is(this.layout.native));
        Ok(decisive.or(this.bases.first()).cloned())
    }

    #[property]
    fn __mro__(_: &Vm, this: &Rc<Class>) -> Outcome {
        Ok(Value::tuple(resolution_order(this)))
    }

    #[property]
    fn __dict__(_: &Vm, this: &Rc<Class>) -> Outcome<MappingProxy> {
        Ok(MappingProxy(this.dict.clone().into()))
    }
);

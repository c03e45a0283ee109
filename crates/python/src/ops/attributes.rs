//! Reading, writing and deleting attributes, and the descriptor protocol.

use super::{call, call_special_named, naming};
use crate::classes::{CLASS_METHOD, PROPERTY, STATIC_METHOD, SUPER};
use crate::compile::code::Name;
use crate::exceptions::AttributeError;
use crate::fault::{Cause, Fault, Outcome};
use crate::native::{Native, NativeKind};
use crate::objects::descriptors::{Property, Slot, Super, Wrapped};
use crate::progress::cost;
use crate::value::{Class, Dict, Object, Str, Value};
use crate::vm::Vm;
use crate::{exception, import, raise};
use smallvec::{SmallVec, smallvec};
use std::rc::Rc;

/// How far the search for an attribute gets without calling anything.
pub(crate) enum Lookup {
    Found(Value),
    /// A function that is still to be bound to the object.
    Method(Value),
    /// The result of this call.
    Call(Value, SmallVec<[Value; 3]>),
    Missing,
}

impl Lookup {
    pub async fn finish(self, vm: &Vm, object: &Value) -> Outcome<Option<Value>> {
        Ok(match self {
            Self::Found(found) => Some(found),
            Self::Method(function) => Some(Value::method(function, object.clone())),
            Self::Call(callee, arguments) => Some(call(vm, callee, arguments.into_vec()).await?),
            Self::Missing => None,
        })
    }

    /// For when the object that was bound is not the one that was asked.
    fn bound_to(self, receiver: &Value) -> Self {
        match self {
            Self::Method(function) => Self::Found(Value::method(function, receiver.clone())),
            other => other,
        }
    }
}

#[inline]
fn is_data_descriptor(found: &Value) -> bool {
    match found {
        Value::Native(native) => native.kind == NativeKind::Property,
        Value::Object(object) => object.class_ref().traits().is_data_descriptor,
        _ => false,
    }
}

/// What an entry of a class gives when it is read through an instance, or through `owner` itself.
#[inline]
pub(crate) fn bind(vm: &Vm, found: Value, instance: Option<&Value>, owner: &Rc<Class>) -> Lookup {
    match (&found, instance) {
        (Value::Function(_), Some(_)) => Lookup::Method(found),
        (Value::Native(native), _) => match (native.kind, instance) {
            (NativeKind::Method, Some(_)) => Lookup::Method(found),
            (NativeKind::Property, Some(instance)) => {
                Lookup::Call(found, smallvec![instance.clone()])
            }
            (NativeKind::ClassMethod, _) => {
                Lookup::Found(Value::method(found, owner.clone().into()))
            }
            _ => Lookup::Found(found),
        },
        (Value::Object(descriptor), _) if descriptor.class_ref().traits().is_descriptor => {
            bind_builtin(descriptor, instance, owner).unwrap_or_else(|| {
                let get = descriptor.class().find(&vm.names.get).unwrap_or(Value::None);
                let instance = instance.cloned().unwrap_or(Value::None);
                Lookup::Call(get, smallvec![found.clone(), instance, owner.clone().into()])
            })
        }
        _ => Lookup::Found(found),
    }
}

/// The usual cases of the built-in descriptors, without a call to their `__get__`.
fn bind_builtin(
    descriptor: &Object,
    instance: Option<&Value>,
    owner: &Rc<Class>,
) -> Option<Lookup> {
    let class = descriptor.class_ref().native?;
    Some(if class.is(&PROPERTY) {
        let getter = descriptor.payload::<Property>()?.getter()?;
        Lookup::Call(getter, smallvec![instance?.clone()])
    } else if class.is(&STATIC_METHOD) {
        Lookup::Found(descriptor.payload::<Wrapped>()?.function())
    } else if class.is(&CLASS_METHOD) {
        let function = descriptor.payload::<Wrapped>()?.function();
        matches!(function, Value::Function(_))
            .then(|| Lookup::Found(Value::method(function, owner.clone().into())))?
    } else {
        Lookup::Found(descriptor.payload::<Slot>()?.read(instance?)?)
    })
}

#[inline]
fn own_entry(object: &Value, name: &Str) -> Option<Value> {
    match object {
        Value::Object(object) => object.dict.borrow().as_ref()?.get_name(name),
        Value::Function(function) => function.dict.get()?.get_name(name),
        _ => None,
    }
}

/// What the `__getattribute__` of `object`, `type` or `super` does. `class` is the object's.
#[inline]
pub(crate) fn lookup(vm: &Vm, object: &Value, class: &Rc<Class>, name: &Str) -> Lookup {
    if class.layout.native.is(&SUPER)
        && let Some(found) = object.payload().and_then(|proxy| lookup_above(vm, proxy, name))
    {
        return found;
    }
    let inherited = class.find(name);
    let comes_first = |found: &Value| {
        let can_get = |it: &Rc<Object>| it.class_ref().traits().is_descriptor;
        is_data_descriptor(found) && !matches!(found, Value::Object(it) if !can_get(it))
    };
    if !inherited.as_ref().is_some_and(comes_first) {
        if let Some(own) = own_entry(object, name) {
            return Lookup::Found(own);
        }
        if let Value::Class(own_class) = object
            && let Some(found) = own_class.find(name)
        {
            return bind(vm, found, None, own_class);
        }
    }
    inherited.map_or(Lookup::Missing, |found| bind(vm, found, Some(object), class))
}

fn lookup_above(vm: &Vm, proxy: &Super, name: &Str) -> Option<Lookup> {
    let Super { class, receiver, start } = proxy;
    let later = start.lineage().skip_while(|it| !std::ptr::eq(*it, &**class)).skip(1);
    let found = later.filter(|_| *name != vm.names.class).find_map(|it| it.dict.get_name(name))?;
    let is_of_class = matches!(receiver, Value::Class(own) if Rc::ptr_eq(own, start));
    Some(bind(vm, found, (!is_of_class).then_some(receiver), start).bound_to(receiver))
}

/// As [`lookup`], and lets the instruction remember a class that keeps the attribute in its
/// instances' dicts. `None` if the class has its own `__getattribute__`.
#[inline]
pub(crate) fn lookup_for_instruction(
    vm: &Vm,
    object: &Value,
    class: &Rc<Class>,
    name: &Name,
) -> Option<Lookup> {
    if class.traits().has_getattribute {
        return None;
    }
    let lookup = lookup(vm, object, class, &name.text);
    if matches!(lookup, Lookup::Found(_)) && is_kept_in_dict(class, &name.text) {
        name.plain_class.set(class.version());
    }
    Some(lookup)
}

/// Whether no descriptor stands between the instances of a class and this entry of their dicts.
pub(crate) fn is_kept_in_dict(class: &Class, name: &Str) -> bool {
    class.layout.has_dict && !class.find(name).is_some_and(|found| is_data_descriptor(&found))
}

/// `None` if nothing was found, and nothing raised an exception to say so.
async fn find(vm: &Vm, object: &Value, name: &Str) -> Outcome<Option<Value>> {
    vm.spend(cost::ITEM);
    let class = vm.type_of(object);
    let traits = class.traits();
    let found = if traits.has_getattribute {
        call_special_named(vm, object, &vm.names.getattribute, [name.clone().into()]).await
    } else {
        lookup(vm, object, &class, name).finish(vm, object).await
    };
    let has_failed =
        found.as_ref().map_or_else(|fault| fault.is_a(&AttributeError), Option::is_none);
    if has_failed && traits.has_getattr {
        drop(found);
        return call_special_named(vm, object, &vm.names.getattr, [name.clone().into()]).await;
    }
    found
}

/// `object.name`.
pub async fn attribute(vm: &Vm, object: &Value, name: &str) -> Outcome {
    attribute_named(vm, object, &Str::interned(name)).await
}

/// As [`attribute`], which is quicker for an interned name.
pub async fn attribute_named(vm: &Vm, object: &Value, name: &Str) -> Outcome {
    find(vm, object, name).await?.ok_or_else(|| missing_attribute(vm, object, name))
}

/// As `getattr` with a default. What a partial module or class lacks counts as absent too, with a
/// note if it was the user's code that asked.
pub async fn optional_attribute(vm: &Vm, object: &Value, name: &str) -> Outcome<Option<Value>> {
    let fault = match find(vm, object, &Str::interned(name)).await {
        Ok(None) if partial_owner(vm, object, name).is_some() => {
            missing_attribute(vm, object, name)
        }
        Err(fault) => fault,
        found => return found,
    };
    match &fault.0.cause {
        Cause::MissingAttribute { path, .. } if fault.0.stack.is_empty() => {
            if vm.is_in_users_code() {
                vm.host().note(&format!(
                    "`{path}` is not modelled, so the program was told that it does not exist."
                ));
            }
            Ok(None)
        }
        _ if fault.is_a(&AttributeError) => Ok(None),
        _ => Err(fault),
    }
}

/// The class whose real counterpart might have this attribute.
fn partial_owner(vm: &Vm, object: &Value, name: &str) -> Option<Rc<Class>> {
    let class = if let Value::Class(class) = object { class.clone() } else { vm.type_of(object) };
    (class.layout.is_partial && !name.starts_with('_')).then_some(class)
}

/// An `AttributeError`, or for a partial class a refusal.
pub fn missing_attribute(vm: &Vm, object: &Value, name: &str) -> Fault {
    if let Some(class) = partial_owner(vm, object, name) {
        let known = class.lineage().flat_map(|class| class.dict.named_entries());
        return import::not_listed(vm, class.layout.native.name, name, known.map(|(name, _)| name));
    }
    match object {
        Value::Class(class) => {
            exception!(AttributeError, "type object '{}' has no attribute '{name}'", class.name())
        }
        _ => {
            exception!(AttributeError, "'{}' object has no attribute '{name}'", object.type_name())
        }
    }
}

/// `object.name = value`.
pub async fn set_attribute(vm: &Vm, object: &Value, name: &str, value: Value) -> Outcome<()> {
    assign_attribute(vm, object, &Str::interned(name), value).await
}

/// `del object.name`.
pub async fn delete_attribute(vm: &Vm, object: &Value, name: &str) -> Outcome<()> {
    assign_attribute(vm, object, &Str::interned(name), Value::Unbound).await
}

/// An unbound value deletes.
pub(crate) async fn assign_attribute(
    vm: &Vm,
    object: &Value,
    name: &Str,
    value: Value,
) -> Outcome<()> {
    let key = Value::from(name.clone());
    if value.is_unbound() {
        call_special_named(vm, object, &vm.names.delattr, [key]).await.map(drop)
    } else if vm.type_of(object).traits().has_setattr {
        call_special_named(vm, object, &vm.names.setattr, [key, value]).await.map(drop)
    } else {
        store(vm, object, name, value).await
    }
}

/// What the `__setattr__` and `__delattr__` of `object` and `type` do.
pub(crate) async fn store(vm: &Vm, object: &Value, name: &Str, value: Value) -> Outcome<()> {
    vm.charge(cost::ENTRY)?;
    vm.changes(object);
    if let Value::Class(class) = object
        && class.native.is_some_and(|native| !native.has_dict)
    {
        let class = class.name();
        return raise!(TypeError, "cannot set '{name}' attribute of immutable type '{class}'");
    }
    let class = vm.type_of(object);
    let inherited = class.find(name);
    if let Some(descriptor) = inherited.as_ref().filter(|found| is_data_descriptor(found)) {
        return store_through(vm, descriptor, object, value).await;
    }
    let dict = match object {
        Value::Class(class) => return store_in_class(vm, class, name, value),
        Value::Function(function) => function.dict.get_or_init(Dict::new).clone(),
        Value::Object(instance) if class.layout.has_dict => {
            naming::name_attribute(vm, instance, name, &value);
            instance.dict()
        }
        _ if inherited.is_some() => {
            let kind = class.name();
            return raise!(AttributeError, "'{kind}' object attribute '{name}' is read-only");
        }
        _ => return Err(missing_attribute(vm, object, name)),
    };
    if !value.is_unbound() {
        dict.set_name(name.clone(), value);
    } else if dict.remove_name(name).is_none() {
        return raise!(AttributeError, "'{}' object has no attribute '{name}'", class.name());
    }
    Ok(())
}

fn store_in_class(vm: &Vm, class: &Rc<Class>, name: &Str, value: Value) -> Outcome<()> {
    vm.spend(class.subclasses().len() as u64);
    if value.is_unbound() {
        let missing = || missing_attribute(vm, &class.clone().into(), name);
        return class.remove(name).map(drop).ok_or_else(missing);
    }
    if vm.is_in_users_code() && naming::may_hold_memory(&value) {
        naming::name_after(vm, &value, &format!("{}.{name}", class.name()).into());
    }
    class.set(name.intern(), value);
    Ok(())
}

async fn store_through(vm: &Vm, descriptor: &Value, object: &Value, value: Value) -> Outcome<()> {
    if let Value::Native(getter) = descriptor {
        let Some(setter) = getter.setter.get() else {
            let Native { name, owner, .. } = &**getter;
            return raise!(
                AttributeError,
                "attribute '{name}' of '{owner}' objects is not writable"
            );
        };
        let arguments: Vec<Value> =
            [object.clone(), value].into_iter().filter(|it| !it.is_unbound()).collect();
        return call(vm, Value::Native(setter.clone()), arguments).await.map(drop);
    }
    let name = if value.is_unbound() { &vm.names.delete } else { &vm.names.set };
    let done = if value.is_unbound() {
        call_special_named(vm, descriptor, name, [object.clone()]).await?
    } else {
        call_special_named(vm, descriptor, name, [object.clone(), value]).await?
    };
    done.map(drop).ok_or_else(|| exception!(AttributeError, "{name}"))
}

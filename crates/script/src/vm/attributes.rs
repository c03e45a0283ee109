//! Reading, writing and deleting attributes.

use super::{Vm, cost};
use crate::fault::{Fault, Outcome, raise};
use crate::library::{self, Native};
use crate::value::{Class, Instance, Value, Wrapper};
use std::rc::Rc;

fn method(function: Value, receiver: Value) -> Value {
    Value::wrapped(Wrapper::Method, vec![function, receiver])
}

impl Vm {
    pub async fn attribute(&self, object: &Value, name: &str) -> Outcome {
        self.spend(2 * cost::ITEM);
        let (found, receiver) = match object {
            Value::Module(module) => return self.module_attribute(module, name).await,
            Value::Instance(instance) => match instance.get(name) {
                Some(own) => return Ok(own),
                None => (instance.class.find(name), object),
            },
            Value::Class(class) => (class.find(name), object),
            Value::Wrapped(Wrapper::Super, parts) => match &parts.items[0] {
                Value::Class(class) => {
                    (class.base.as_ref().and_then(|base| base.find(name)), &parts.items[1])
                }
                _ => (None, object),
            },
            _ => match library::member(object, name) {
                Some(native) if native.is_property() => {
                    return self.read_property(native, Some(object)).await;
                }
                Some(native) => return Ok(method(Value::Native(native), object.clone())),
                None => (None, object),
            },
        };
        let Some(found) = found else {
            return self
                .special_attribute(object, name)
                .ok_or_else(|| library::unknown_attribute(object, name));
        };
        let of_instance = matches!(receiver, Value::Instance(_));
        Ok(match &found {
            Value::Function(_) if of_instance => method(found, receiver.clone()),
            Value::Native(_) if of_instance && name == "__init__" => {
                method(found, receiver.clone())
            }
            Value::Wrapped(Wrapper::Property, parts) if of_instance => {
                self.call(parts.items[0].clone(), [receiver.clone()]).await?
            }
            Value::Wrapped(Wrapper::StaticMethod, parts) => parts.items[0].clone(),
            Value::Wrapped(Wrapper::ClassMethod, parts) => method(
                parts.items[0].clone(),
                if of_instance { self.type_of(receiver) } else { receiver.clone() },
            ),
            _ => found,
        })
    }

    async fn module_attribute(&self, module: &str, name: &str) -> Outcome {
        match library::find(module, name) {
            Some(native) if native.is_property() => self.read_property(native, None).await,
            Some(native) => Ok(Value::Native(native)),
            None => {
                library::submodule(module, name).ok_or_else(|| library::not_listed(module, name))
            }
        }
    }

    async fn read_property(&self, native: &'static Native, object: Option<&Value>) -> Outcome {
        self.call(Value::Native(native), Vec::from_iter(object.cloned())).await
    }

    fn special_attribute(&self, object: &Value, name: &str) -> Option<Value> {
        Some(match (object, name) {
            (_, "__class__") => self.type_of(object),
            (Value::Class(class), "__name__" | "__qualname__") => Value::Str(class.name.clone()),
            (Value::Function(function), "__name__") => Value::Str(function.code.name.clone()),
            (Value::Native(native), "__name__") => native.name.into(),
            (Value::Native(native), _) if native.is_type() => {
                Value::Native(library::find(native.name, name)?)
            }
            (Value::Tuple(tuple), _) => {
                tuple.items[tuple.kind?.fields.iter().position(|&field| field == name)?].clone()
            }
            (Value::Instance(instance), "__cause__" | "__context__")
                if instance.class.is_named("BaseException") =>
            {
                Value::None
            }
            (Value::Instance(instance), "value") if instance.class.is_named("StopIteration") => {
                instance.get("args")?.sequence()?.into_iter().next().unwrap_or(Value::None)
            }
            _ => return None,
        })
    }

    pub fn type_of(&self, value: &Value) -> Value {
        match (value, library::type_named(value.kind())) {
            (Value::Instance(instance), _) => Value::Class(instance.class.clone()),
            (_, Some(native)) => Value::Native(native),
            _ => Value::Class(self.runtime.anonymous_class(value.kind())),
        }
    }

    pub async fn set_attribute(&self, object: &Value, name: &str, value: Value) -> Outcome<()> {
        self.charge(cost::ENTRY)?;
        self.changes(object.address());
        match object {
            Value::Instance(instance) => match instance.class.find(name) {
                Some(Value::Wrapped(Wrapper::Property, parts)) => match parts.items.get(1) {
                    Some(setter) => drop(self.call(setter.clone(), [object.clone(), value]).await?),
                    None => {
                        return raise!(
                            AttributeError,
                            "property '{name}' of '{}' object has no setter",
                            object.type_name()
                        );
                    }
                },
                _ => self.set_field(instance, name, value),
            },
            Value::Class(class) if !class.is_builtin => self.set_class_field(class, name, value),
            Value::Tensor(_) | Value::Module(_) | Value::Function(_) | Value::Handle(_) => {
                return Err(Fault::not_modelled(
                    &format!("Setting `{name}` on a {}", object.kind()),
                    "Give it as an argument, or keep it in a variable.",
                ));
            }
            _ => {
                return raise!(
                    AttributeError,
                    "'{}' object has no attribute '{name}'",
                    object.type_name()
                );
            }
        }
        Ok(())
    }

    fn set_field(&self, instance: &Instance, name: &str, value: Value) {
        match instance.label.borrow().is_some() {
            true => self.name_part(&instance.label, &value, || format!(".{name}")),
            false => self.name_after(&value, || format!("self.{name}")),
        }
        instance.set(name, value);
    }

    fn set_class_field(&self, class: &Rc<Class>, name: &str, value: Value) {
        self.name_after(&value, || format!("{}.{name}", class.name));
        let replaced = class.attributes.borrow_mut().insert(name.into(), value);
        drop(replaced);
    }

    pub fn delete_attribute(&self, object: &Value, name: &str) -> Outcome<()> {
        let attributes = match object {
            Value::Instance(instance) => Some(&instance.attributes),
            Value::Class(class) if !class.is_builtin => Some(&class.attributes),
            _ => None,
        };
        match attributes.and_then(|attributes| attributes.borrow_mut().swap_remove(name)) {
            Some(_) => Ok(()),
            None => {
                raise!(AttributeError, "'{}' object has no attribute '{name}'", object.type_name())
            }
        }
    }
}

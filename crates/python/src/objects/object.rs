//! The methods of `object`.

use crate::compile::code::Comparison;
use crate::fault::Outcome;
use crate::native::{Keywords, Rest};
use crate::ops::attributes;
use crate::progress::cost;
use crate::value::{Class, Dict, Object, Str, Value};
use crate::vm::Vm;
use crate::{classes, natives, ops, raise};
use std::rc::Rc;

natives!(
    pub(crate) const MEMBERS: Natives;

    async fn __new__(
        vm: &Vm,
        #[positional] class: Rc<Class>,
        rest: Rest,
        named: Keywords,
    ) -> Outcome {
        let name = class.name();
        let native = class.layout.native;
        if !native.is(&classes::OBJECT) {
            return match class.find(&vm.names.new) {
                Some(Value::Native(new)) if new.owner.as_str() == "object" => {
                    raise!(TypeError, "cannot create '{}' instances", class.full_name())
                }
                _ => raise!(
                    TypeError,
                    "object.__new__({name}) is not safe, use {}.__new__()",
                    native.name
                ),
            };
        }
        let has_arguments = !rest.0.is_empty() || !named.0.is_empty();
        match class.traits() {
            traits if has_arguments && traits.has_new => raise!(
                TypeError,
                "object.__new__() takes exactly one argument (the type to instantiate)"
            ),
            traits if has_arguments && !traits.has_init => {
                raise!(TypeError, "{name}() takes no arguments")
            }
            traits if traits.is_abstract => refuse_abstract(vm, &class).await,
            _ => vm.charge(2 * cost::OBJECT).map(|()| Object::new(class).into()),
        }
    }

    fn __init__(vm: &Vm, this: &Value, rest: Rest, named: Keywords) -> Outcome<()> {
        if (!rest.0.is_empty() || !named.0.is_empty()) && vm.type_of(this).traits().has_init {
            return raise!(
                TypeError,
                "object.__init__() takes exactly one argument (the instance to initialize)"
            );
        }
        Ok(())
    }

    fn __init_subclass__(_: &Vm, #[positional] class: &Rc<Class>, named: Keywords) -> Outcome<()> {
        if !named.0.is_empty() {
            let name = class.qualified_name.borrow();
            return raise!(TypeError, "{name}.__init_subclass__() takes no keyword arguments");
        }
        Ok(())
    }

    #[class_method]
    fn __subclasshook__(_: &Vm, _class: &Value, _other: &Value) -> Outcome {
        Ok(Value::NotImplemented)
    }

    #[name("__lt__")]
    #[alias("__le__", "__gt__", "__ge__")]
    fn unordered(_: &Vm, _this: &Value, _other: &Value) -> Outcome {
        Ok(Value::NotImplemented)
    }

    fn __eq__(_: &Vm, this: &Value, other: &Value) -> Outcome {
        Ok(if this.is(other) { true.into() } else { Value::NotImplemented })
    }

    async fn __ne__(vm: &Vm, this: &Value, other: Value) -> Outcome {
        let equal = &vm.names.comparison[Comparison::Eq as usize];
        match ops::call_special_named(vm, this, equal, [other]).await? {
            None | Some(Value::NotImplemented) => Ok(Value::NotImplemented),
            Some(answer) => Ok((!ops::truth(vm, &answer).await?).into()),
        }
    }

    fn __hash__(_: &Vm, this: &Value) -> Outcome<i64> {
        Ok(this.id() >> 4)
    }

    fn __repr__(vm: &Vm, this: &Value) -> Outcome<String> {
        Ok(format!("<{} object at {}>", vm.type_of(this).full_name(), super::address_text(this)))
    }

    async fn __str__(vm: &Vm, this: &Value) -> Outcome<String> {
        ops::repr(vm, this).await
    }

    async fn __format__(vm: &Vm, this: &Value, spec: &str) -> Outcome<String> {
        if !spec.is_empty() {
            let kind = this.type_name();
            return raise!(TypeError, "unsupported format string passed to {kind}.__format__");
        }
        ops::str(vm, this).await
    }

    async fn __getattribute__(vm: &Vm, this: &Value, name: &Str) -> Outcome {
        let found = attributes::lookup(vm, this, &vm.type_of(this), name).finish(vm, this).await?;
        found.ok_or_else(|| ops::missing_attribute(vm, this, name))
    }

    #[shortcut(set_in_dict)]
    async fn __setattr__(vm: &Vm, this: &Value, name: &Str, value: Value) -> Outcome<()> {
        attributes::store(vm, this, name, value).await
    }

    async fn __delattr__(vm: &Vm, this: &Value, name: &Str) -> Outcome<()> {
        attributes::store(vm, this, name, Value::Unbound).await
    }

    fn __dir__(vm: &Vm, this: &Value) -> Outcome {
        super::introspection::attribute_names(vm, this)
    }

    #[property]
    fn __class__(vm: &Vm, this: &Value) -> Outcome<Rc<Class>> {
        Ok(vm.type_of(this))
    }

    #[setter]
    fn __class__(_: &Vm, this: &Rc<Object>, class: Rc<Class>) -> Outcome<()> {
        let old = this.class();
        if !old.layout.native.is(class.layout.native) || old.layout.slots != class.layout.slots {
            return raise!(
                TypeError,
                "__class__ assignment: '{}' object layout differs from '{}'",
                class.name(),
                old.name()
            );
        }
        this.set_class(class);
        Ok(())
    }

    #[property]
    fn __dict__(vm: &Vm, this: &Value) -> Outcome<Rc<Dict>> {
        match this {
            Value::Object(object) if object.class().layout.has_dict => Ok(object.dict()),
            Value::Function(function) => Ok(function.dict.get_or_init(Dict::new).clone()),
            _ => Err(ops::missing_attribute(vm, this, "__dict__")),
        }
    }

    #[setter]
    fn __dict__(vm: &Vm, this: &Value, dict: Rc<Dict>) -> Outcome<()> {
        match this {
            Value::Object(object) if object.class().layout.has_dict => {
                object.dict.replace(Some(dict));
            }
            Value::Function(function) if function.dict.set(dict).is_ok() => {}
            _ => return Err(ops::missing_attribute(vm, this, "__dict__")),
        }
        Ok(())
    }
);

natives!(
    pub(crate) const NONE: Natives;

    fn __new__(_: &Vm, _class: &Value) -> Outcome<()> {
        Ok(())
    }
);

fn set_in_dict(vm: &Vm, arguments: &[Value]) -> Option<Value> {
    let [this @ Value::Object(object), Value::Str(name), value] = arguments else { return None };
    attributes::is_kept_in_dict(&object.class(), name).then(|| {
        vm.spend(cost::ENTRY);
        vm.changes(this);
        ops::naming::name_attribute(vm, object, name, value);
        object.dict().set_name(name.clone(), value.clone());
        Value::None
    })
}

async fn refuse_abstract(vm: &Vm, class: &Class) -> Outcome {
    let methods =
        ops::collect(vm, &class.dict.get("__abstractmethods__").unwrap_or_default()).await?;
    let mut names: Vec<&str> = methods.iter().map(Value::str).collect::<Outcome<_>>()?;
    names.sort_unstable();
    raise!(
        TypeError,
        "Can't instantiate abstract class {} with abstract method{} {}",
        class.name(),
        if names.len() == 1 { "" } else { "s" },
        names.join(", ")
    )
}

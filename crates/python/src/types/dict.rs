//! `dict`.

use crate::fault::Outcome;
use crate::native::{Keywords, Omittable, Rest};
use crate::value::{Class, Dict, Object, Value};
use crate::vm::Vm;
use crate::{cost, natives, ops, raise};
use std::rc::Rc;

fn changing(vm: &Vm, dict: &Rc<Dict>) {
    vm.changes(&dict.clone().into());
}

fn plain_get(_: &Vm, arguments: &[Value]) -> Option<Value> {
    let [Value::Dict(dict), key, default @ ..] = arguments else { return None };
    (default.len() <= 1 && !dict.is_partial.get()).then_some(())?;
    let found = dict.lookup(&dict.plain_key(key)?);
    Some(found.or_else(|| default.first().cloned()).unwrap_or(Value::None))
}

natives!(
    pub(super) const DICT: Natives;

    fn __new__(vm: &Vm, #[positional] class: Rc<Class>, _args: Rest, _kwargs: Keywords) -> Outcome {
        vm.charge_items(0)?;
        Ok(Object::with_base(class, Dict::new().into()))
    }

    #[alias("__init__")]
    async fn update(
        vm: &Vm,
        this: &Rc<Dict>,
        #[positional] other: Omittable<&Value>,
        kwargs: Keywords,
    ) -> Outcome<()> {
        changing(vm, this);
        if let Some(other) = other.0 {
            ops::dict_update(vm, this, other).await?;
        }
        for (name, value) in kwargs.0 {
            ops::dict_set(vm, this, &name.into(), value).await?;
        }
        Ok(())
    }

    #[class_method]
    async fn fromkeys(
        vm: &Vm,
        class: Value,
        iterable: &Value,
        #[default(Value::None)]
        #[positional]
        value: Value,
    ) -> Outcome {
        let result = ops::call(vm, class, []).await?;
        for key in ops::collect(vm, iterable).await? {
            ops::set_item(vm, &result, &key, value.clone()).await?;
        }
        Ok(result)
    }

    #[shortcut(plain_get)]
    async fn get(
        vm: &Vm,
        this: &Rc<Dict>,
        key: &Value,
        #[default(Value::None)]
        #[positional]
        default: Value,
    ) -> Outcome {
        Ok(ops::dict_get(vm, this, key).await?.unwrap_or(default))
    }

    async fn setdefault(
        vm: &Vm,
        this: &Rc<Dict>,
        key: &Value,
        #[default(Value::None)]
        #[positional]
        default: Value,
    ) -> Outcome {
        if let Some(value) = ops::dict_get(vm, this, key).await? {
            return Ok(value);
        }
        changing(vm, this);
        ops::dict_set(vm, this, key, default.clone()).await?;
        Ok(default)
    }

    async fn pop(
        vm: &Vm,
        this: &Rc<Dict>,
        key: &Value,
        #[positional] default: Omittable,
    ) -> Outcome {
        changing(vm, this);
        let removed = this.remove(&ops::dict_key(vm, this, key).await?);
        removed.or(default.0).ok_or_else(|| ops::key_error(vm, key))
    }

    fn popitem(vm: &Vm, this: &Rc<Dict>) -> Outcome<(Value, Value)> {
        changing(vm, this);
        this.pop().map_or_else(|| raise!(KeyError, "popitem(): dictionary is empty"), Ok)
    }

    fn clear(vm: &Vm, this: &Rc<Dict>) -> Outcome<()> {
        changing(vm, this);
        this.clear();
        Ok(())
    }

    fn copy(vm: &Vm, this: &Rc<Dict>) -> Outcome<Rc<Dict>> {
        vm.charge(cost::OBJECT + this.len() as u64 * cost::ENTRY).map(|()| this.copy())
    }
);

//! `torch.Size`.

use millpond_python::{
    Class, NativeClass, Object, Outcome, Value, Vm, classes, natives, ops, raise,
};
use std::rc::Rc;

pub(super) static SIZE: NativeClass =
    NativeClass::new("torch", "Size", &[MEMBERS]).base(&classes::TUPLE).doc("A tuple of sizes.");

pub(super) fn value_of(vm: &Vm, shape: &[u64]) -> Outcome {
    vm.charge_items(shape.len() as u64)?;
    let sizes = Value::tuple(shape.iter().map(|&size| size.into()).collect());
    Ok(Object::with_base(vm.class(&SIZE), sizes))
}

pub(super) fn is_size(value: &Value) -> bool {
    matches!(value, Value::Object(object) if object.class().derives_from_native(&SIZE))
}

/// A tuple of integers that comes of a size is one too.
fn kept(vm: &Vm, result: Value) -> Value {
    match &result {
        Value::Tuple(tuple) if tuple.items.iter().all(|item| matches!(item, Value::Int(_))) => {
            Object::with_base(vm.class(&SIZE), result)
        }
        _ => result,
    }
}

natives!(
    const MEMBERS: Natives;

    async fn __new__(vm: &Vm, class: Rc<Class>, sizes: Option<&Value>) -> Outcome {
        let mut items = Vec::new();
        if let Some(sizes) = sizes {
            for size in ops::collect(vm, sizes).await? {
                items.push(ops::index(vm, &size).await?.into());
            }
        }
        Ok(Object::with_base(class, Value::tuple(items)))
    }

    /// The product of the sizes.
    fn numel(_: &Vm, this: &Value) -> Outcome<i64> {
        let sizes = this.sequence().unwrap_or_default();
        sizes.iter().try_fold(1i64, |product, size| match product.checked_mul(size.int()?) {
            Some(product) => Ok(product),
            None => raise!(OverflowError, "the number of elements overflows"),
        })
    }

    async fn __repr__(vm: &Vm, this: &Value) -> Outcome<String> {
        let sizes = Value::list(this.sequence().unwrap_or_default());
        Ok(format!("torch.Size({})", ops::repr(vm, &sizes).await?))
    }

    async fn __getitem__(vm: &Vm, this: &Value, index: &Value) -> Outcome {
        Ok(kept(vm, ops::item(vm, this.base(), index).await?))
    }

    async fn __add__(vm: &Vm, this: &Value, other: &Value) -> Outcome {
        Ok(kept(
            vm,
            ops::binary(vm, millpond_python::Binary::Add, this.base(), other.base()).await?,
        ))
    }

    async fn __radd__(vm: &Vm, this: &Value, other: &Value) -> Outcome {
        if !matches!(other.base(), Value::Tuple(_)) {
            return Ok(Value::NotImplemented);
        }
        Ok(kept(
            vm,
            ops::binary(vm, millpond_python::Binary::Add, other.base(), this.base()).await?,
        ))
    }
);

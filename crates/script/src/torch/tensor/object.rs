//! A tensor as a Python object.

use super::{conversion, gradients, operators, printing, properties};
use millpond_python::{Class, Naming, NativeClass, Object, Payload, Value, Visitor, Vm, WeakValue};
use millpond_tensor::Tensor;
use std::ops::Deref;
use std::rc::Rc;

pub(crate) static TENSOR: NativeClass = NativeClass::new(
    "torch",
    "Tensor",
    &[
        operators::METHODS,
        properties::MEMBERS,
        conversion::MEMBERS,
        gradients::MEMBERS,
        printing::MEMBERS,
    ],
)
.doc("A tensor. Called with sizes it is `empty`, and with a list `tensor`, in the default type.")
.with_dict()
.partial();

pub(crate) struct TensorObject(pub Tensor);

impl Deref for TensorObject {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl Payload for TensorObject {
    fn class() -> &'static NativeClass {
        &TENSOR
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        self.visit_owned(&mut |owned| {
            owned.downcast_ref().into_iter().for_each(|value| visitor.value(value));
        });
    }

    fn named(&self, naming: &Naming<'_>) {
        self.name_after(naming.depth(), || naming.text().to_string());
    }
}

/// The object that stands for a tensor. While one lives, it is always that one.
pub(crate) fn wrap(vm: &Vm, tensor: Tensor) -> Value {
    let known = tensor.companion().borrow().clone();
    let living = known.and_then(|known| known.downcast_ref::<WeakValue>()?.upgrade());
    living.unwrap_or_else(|| wrap_as(vm.class(&TENSOR), tensor))
}

/// For a tensor that has no object yet.
pub(super) fn wrap_as(class: Rc<Class>, tensor: Tensor) -> Value {
    let object = Object::with_payload(class, TensorObject(tensor.clone()));
    tensor.companion().replace(Some(Rc::new(WeakValue::from(&object))));
    object.into()
}

pub(super) fn wrap_optional(vm: &Vm, tensor: Option<Tensor>) -> Value {
    tensor.map_or(Value::None, |tensor| wrap(vm, tensor))
}

pub(crate) fn tensor_in(value: &Value) -> Option<&Tensor> {
    value.payload::<TensorObject>().map(Deref::deref)
}

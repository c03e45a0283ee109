//! A tensor as a Python object.

use super::{conversion, gradients, operators, printing, properties};
use millpond_python::{
    Class, Finder, Identity, Naming, NativeClass, Object, Payload, Value, Visitor, Vm, WeakValue,
};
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

    fn inherit(&self, identity: Identity) {
        if !self.is_sole_handle() {
            self.companion().replace(Some(Rc::new(identity)));
        }
    }

    fn finder(&self) -> Option<Finder> {
        let tensor = self.downgrade();
        Some(Rc::new(move || object_of(&tensor.upgrade()?)))
    }
}

/// The object that stands for a tensor, or last did so and was in some way special.
fn object_of(tensor: &Tensor) -> Option<Value> {
    if let Some(weak) = tensor.companion().borrow().as_ref()?.downcast_ref::<WeakValue>() {
        return weak.upgrade();
    }
    let identity = Rc::into_inner(tensor.companion().take()?.downcast::<Identity>().ok()?)?;
    Some(attach(tensor, identity.revive(TensorObject(tensor.clone()))))
}

fn attach(tensor: &Tensor, object: Rc<Object>) -> Value {
    tensor.companion().replace(Some(Rc::new(WeakValue::from(&object))));
    object.into()
}

/// The object that stands for a tensor. To the program it is always the same one.
pub(crate) fn wrap(vm: &Vm, tensor: Tensor) -> Value {
    object_of(&tensor).unwrap_or_else(|| wrap_as(vm.class(&TENSOR), tensor))
}

/// For a tensor that has no object yet.
pub(super) fn wrap_as(class: Rc<Class>, tensor: Tensor) -> Value {
    attach(&tensor, Object::with_payload(class, TensorObject(tensor.clone())))
}

pub(super) fn wrap_optional(vm: &Vm, tensor: Option<Tensor>) -> Value {
    tensor.map_or(Value::None, |tensor| wrap(vm, tensor))
}

pub(crate) fn tensor_in(value: &Value) -> Option<&Tensor> {
    value.payload::<TensorObject>().map(Deref::deref)
}

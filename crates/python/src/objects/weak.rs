//! The module `_weakref`.

use crate::compile::code::Comparison;
use crate::embedder::Library;
use crate::fault::Outcome;
use crate::native::{Keywords, NativeClass, Rest};
use crate::value::collector::Visitor;
use crate::value::{Class, Object, Payload, Value, WeakValue};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

pub(crate) static MODULE: Library = Library::new()
    .setup(|vm, globals| {
        globals.set("ref", vm.class(&REFERENCE));
        Ok(())
    })
    .partial();

struct Reference {
    target: WeakValue,
    callback: RefCell<Option<Value>>,
    /// The target's, which outlasts it.
    hash: Cell<Option<i64>>,
}

static REFERENCE: NativeClass =
    NativeClass::new("weakref", "ReferenceType", &[MEMBERS, super::protocols::GENERIC]);

impl Payload for Reference {
    fn class() -> &'static NativeClass {
        &REFERENCE
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.values(&*self.callback.borrow());
    }

    fn clear(&self) {
        self.callback.take();
    }
}

/// Calls the callback of a reference whose target has died.
pub(crate) async fn call_back(vm: &Vm, reference: Rc<Object>) -> Outcome<()> {
    match reference.payload::<Reference>().and_then(|it| it.callback.take()) {
        Some(callback) => ops::call(vm, callback, [reference.into()]).await.map(drop),
        None => Ok(()),
    }
}

/// A reference without a callback, which all who ask for one share.
fn is_plain(reference: &Rc<Object>) -> bool {
    reference.class().is_native(&REFERENCE)
        && reference.payload::<Reference>().is_some_and(|it| it.callback.borrow().is_none())
}

natives!(
    const MEMBERS: Natives;

    fn __new__(
        vm: &Vm,
        class: Rc<Class>,
        object: &Value,
        #[positional] callback: Option<Value>,
        _named: Keywords,
    ) -> Outcome {
        let is_bare =
            matches!(object, Value::Object(it) if it.class().is_native(&crate::classes::OBJECT));
        let Some(target) = WeakValue::new(object).filter(|_| !is_bare) else {
            return raise!(
                TypeError,
                "cannot create weak reference to '{}' object",
                object.type_name()
            );
        };
        vm.charge(2 * crate::cost::OBJECT)?;
        let reference =
            Reference { target, callback: RefCell::new(callback), hash: Cell::new(None) };
        let reference = Object::with_payload(class, reference);
        let Value::Object(object) = object else { return Ok(reference.into()) };
        let mut others = object.extras().weak_references.borrow_mut();
        vm.spend(others.len() as u64);
        others.retain(|other| other.strong_count() > 0);
        let shared =
            others.iter().filter_map(Weak::upgrade).find(is_plain).filter(|_| is_plain(&reference));
        others.push(Rc::downgrade(&reference));
        Ok(shared.unwrap_or(reference).into())
    }

    fn __init__(_: &Vm, _this: &Value, _rest: Rest) -> Outcome<()> {
        Ok(())
    }

    fn __call__(_: &Vm, this: &Reference) -> Outcome<Option<Value>> {
        Ok(this.target.upgrade())
    }

    async fn __hash__(vm: &Vm, this: &Reference) -> Outcome<i64> {
        let hash = match (this.hash.get(), this.target.upgrade()) {
            (Some(hash), _) => hash,
            (_, Some(target)) => ops::hash(vm, &target).await?,
            _ => return raise!(TypeError, "weak object has gone away"),
        };
        this.hash.set(Some(hash));
        Ok(hash)
    }

    async fn __eq__(vm: &Vm, this: &Reference, other: &Value) -> Outcome {
        let Some(other) = other.payload::<Reference>() else { return Ok(Value::NotImplemented) };
        match this.target.upgrade().zip(other.target.upgrade()) {
            Some((a, b)) => ops::compare(vm, Comparison::Eq, &a, &b).await,
            None => Ok(std::ptr::eq(this, other).into()),
        }
    }

    fn __repr__(_: &Vm, this: &Value) -> Outcome<String> {
        let target = this.payload::<Reference>().and_then(|it| it.target.upgrade());
        let state = target.map_or("dead".to_owned(), |target| {
            format!("to '{}' at {}", target.type_name(), super::address_text(&target))
        });
        Ok(format!("<weakref at {}; {state}>", super::address_text(this)))
    }

    #[property]
    fn __callback__(_: &Vm, this: &Reference) -> Outcome<Option<Value>> {
        Ok(this.callback.borrow().clone())
    }
);

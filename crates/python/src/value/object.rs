//! Instances, the Rust data that they can carry, and weak references.

use super::collector::Visitor;
use super::heap::{self, Finalizer};
use super::{Class, Dict, Value};
use crate::native::NativeClass;
use crate::ops::naming::{Label, Naming};
use std::any::Any;
use std::cell::{Cell, OnceCell, Ref, RefCell};
use std::marker::PhantomData;
use std::rc::{Rc, Weak};

/// Rust data inside an instance. It is dropped the moment that the instance dies.
pub trait Payload: Any {
    /// The class of an instance that is made from the payload alone.
    fn class() -> &'static NativeClass
    where
        Self: Sized;

    /// Shows the cycle collector each Python value that it owns, once for each reference.
    fn traverse(&self, _visitor: &mut Visitor<'_>) {}

    /// Drops the Python values that it owns, to break a cycle.
    fn clear(&self) {}

    /// Hears that the user's code has put the instance in a variable, or in a named container.
    fn named(&self, _naming: &Naming<'_>) {}

    /// Is offered what sets its dying instance apart. A payload that stands for something that
    /// lives on can keep that there, for the next instance that stands for the same thing.
    fn inherit(&self, _identity: Identity) {}

    /// For such a payload: gives an instance for as long as the thing lives, without holding it.
    fn finder(&self) -> Option<Finder> {
        None
    }
}

/// See [`Payload::finder`].
pub type Finder = Rc<dyn Fn() -> Option<Value>>;

/// An instance's class, attributes, `id` and weak references. Dropping it is the instance's death.
pub struct Identity {
    class: Rc<Class>,
    dict: Option<Rc<Dict>>,
    id: i64,
    extras: Option<Box<Extras>>,
}

impl Identity {
    /// Makes the instance again.
    pub fn revive(mut self, payload: impl Payload) -> Rc<Object> {
        let mut object =
            Object::with_contents(self.class.clone(), Contents::Payload(Box::new(payload)));
        object.dict = self.dict.take().into();
        object.id = self.id.into();
        object.extras = self.extras.take().map_or_else(OnceCell::new, OnceCell::from);
        heap::tracked(object)
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        schedule_weak_callbacks(self.extras.as_deref());
        heap::release((self.extras.take(), self.dict.take()));
    }
}

fn schedule_weak_callbacks(extras: Option<&Extras>) {
    for reference in extras.iter().flat_map(|extras| extras.weak_references.take()).rev() {
        reference.upgrade().map(Finalizer::WeakCallback).into_iter().for_each(heap::schedule);
    }
}

#[derive(Default)]
enum Contents {
    #[default]
    Nothing,
    /// Its class derives from the type of this value.
    Base(Value),
    Payload(Box<dyn Payload>),
}

/// What few instances have.
#[derive(Default)]
pub(crate) struct Extras {
    /// The attributes that `__slots__` declares.
    pub slots: RefCell<Vec<Value>>,
    /// The instances of `weakref.ref` that point here.
    pub weak_references: RefCell<Vec<Weak<Object>>>,
    /// Whether `__del__` has had its turn.
    pub is_finalized: Cell<bool>,
}

/// An instance of a class.
pub struct Object {
    class: RefCell<Rc<Class>>,
    pub(crate) dict: RefCell<Option<Rc<Dict>>>,
    contents: Contents,
    extras: OnceCell<Box<Extras>>,
    pub(crate) label: Label,
    pub(super) id: Cell<i64>,
}

impl Object {
    fn with_contents(class: Rc<Class>, contents: Contents) -> Self {
        Self {
            class: RefCell::new(class),
            dict: RefCell::default(),
            contents,
            extras: OnceCell::new(),
            label: Label::default(),
            id: Cell::new(0),
        }
    }

    /// An instance with nothing but attributes.
    pub fn new(class: Rc<Class>) -> Rc<Self> {
        heap::tracked(Self::with_contents(class, Contents::Nothing))
    }

    /// `class` is the payload's own class, or derives from it.
    pub fn with_payload(class: Rc<Class>, payload: impl Payload) -> Rc<Self> {
        heap::tracked(Self::with_contents(class, Contents::Payload(Box::new(payload))))
    }

    /// An instance of a class that derives from the built-in type of `base`. For that type itself,
    /// it is `base`.
    pub fn with_base(class: Rc<Class>, base: Value) -> Value {
        if class.native.is_some_and(|native| native.is(base.builtin_class())) {
            return base;
        }
        heap::tracked(Self::with_contents(class, Contents::Base(base))).into()
    }

    #[inline]
    pub fn class(&self) -> Rc<Class> {
        self.class.borrow().clone()
    }

    #[inline]
    pub(crate) fn class_ref(&self) -> Ref<'_, Rc<Class>> {
        self.class.borrow()
    }

    pub fn set_class(&self, class: Rc<Class>) {
        self.class.replace(class);
    }

    #[inline]
    pub(crate) fn base(&self) -> Option<&Value> {
        if let Contents::Base(base) = &self.contents { Some(base) } else { None }
    }

    #[inline]
    pub fn payload<T: Payload>(&self) -> Option<&T> {
        (self.any_payload()? as &dyn Any).downcast_ref()
    }

    #[inline]
    pub(crate) fn any_payload(&self) -> Option<&dyn Payload> {
        if let Contents::Payload(payload) = &self.contents { Some(&**payload) } else { None }
    }

    /// Its `__dict__`, which is made when it is first needed.
    #[inline]
    pub fn dict(&self) -> Rc<Dict> {
        self.dict.borrow_mut().get_or_insert_default().clone()
    }

    /// An entry of its `__dict__`.
    pub fn get(&self, name: &str) -> Option<Value> {
        self.dict.borrow().as_ref()?.get(name)
    }

    /// Sets an entry of its `__dict__`.
    pub fn set(&self, name: &str, value: impl Into<Value>) {
        self.dict().set(name, value);
    }

    pub(crate) fn extras(&self) -> &Extras {
        self.extras.get_or_init(Box::default)
    }

    pub(crate) fn slots(&self) -> Vec<Value> {
        self.extras.get().map_or(Vec::new(), |extras| extras.slots.borrow().clone())
    }

    pub(super) fn needs_finalizing(&self) -> bool {
        self.class_ref().traits().has_finalizer && !self.extras().is_finalized.get()
    }

    pub(super) fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&self.class().into());
        self.dict.borrow().iter().for_each(|dict| visitor.value(&dict.clone().into()));
        self.slots().iter().for_each(|value| visitor.value(value));
        match &self.contents {
            Contents::Nothing => {}
            Contents::Base(base) => visitor.value(base),
            Contents::Payload(payload) => payload.traverse(visitor),
        }
    }

    pub(super) fn clear(&self) {
        heap::release((self.extras.get().map(|extras| extras.slots.take()), self.dict.take()));
        self.any_payload().into_iter().for_each(Payload::clear);
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        let is_revived = self.needs_finalizing() && !heap::is_closing();
        let contents = std::mem::take(&mut self.contents);
        let extras = self.extras.take();
        if is_revived {
            // `__del__` needs a live object, so a new one takes over all that this one has.
            let mut heir = Self::with_contents(self.class(), contents);
            heir.dict.swap(&self.dict);
            heir.id.swap(&self.id);
            heir.extras = extras.unwrap_or_default().into();
            return heap::schedule(Finalizer::Object(heap::tracked(heir)));
        }
        let dict = self.dict.take();
        let id = self.id.get();
        if let Contents::Payload(payload) = &contents
            && (id != 0 || dict.is_some() || extras.is_some() || self.class_ref().native.is_none())
        {
            payload.inherit(Identity { class: self.class(), dict, id, extras });
            return heap::release(contents);
        }
        schedule_weak_callbacks(extras.as_deref());
        heap::release((extras, dict, contents));
    }
}

/// An instance that is known to carry a `T`.
pub struct Handle<T>(Rc<Object>, PhantomData<T>);

impl<T: Payload> Handle<T> {
    pub fn new(object: Rc<Object>) -> Option<Self> {
        object.payload::<T>().is_some().then(|| Self(object, PhantomData))
    }
}

impl<T> Handle<T> {
    pub fn object(&self) -> &Rc<Object> {
        &self.0
    }

    pub fn value(&self) -> Value {
        self.0.clone().into()
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T: Payload> std::ops::Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.payload().expect("a payload never changes")
    }
}

impl<T> From<Handle<T>> for Value {
    fn from(handle: Handle<T>) -> Self {
        handle.0.into()
    }
}

/// A reference that does not keep its value alive.
#[derive(Clone)]
pub struct WeakValue {
    target: Weak<dyn Any>,
    finder: Option<Finder>,
}

impl WeakValue {
    /// `None` for a value that Python cannot refer to weakly either, such as a number or a list.
    pub fn new(value: &Value) -> Option<Self> {
        use Value::*;
        matches!(
            value,
            Object(_) | Class(_) | Function(_) | Method(_) | Generator(_) | Set(_) | Native(_)
        )
        .then_some(())?;
        let payload = if let Object(object) = value { object.any_payload() } else { Option::None };
        Some(Self { target: heap::downgrade(value)?, finder: payload.and_then(Payload::finder) })
    }

    /// The value, if it still lives.
    pub fn upgrade(&self) -> Option<Value> {
        self.target.upgrade().map_or_else(|| self.finder.as_ref()?(), heap::as_value)
    }
}

impl From<&Rc<Object>> for WeakValue {
    fn from(object: &Rc<Object>) -> Self {
        Self { target: Rc::downgrade(object) as Weak<dyn Any>, finder: None }
    }
}

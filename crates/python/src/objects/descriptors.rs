//! `property`, `staticmethod`, `classmethod`, `super`, and the attributes that `__slots__`
//! declares.

use crate::fault::Outcome;
use crate::native::{Arguments, Keywords, NativeClass, Rest};
use crate::value::collector::Visitor;
use crate::value::{Class, Handle, Object, Payload, Str, Value};
use crate::vm::Vm;
use crate::{classes, exception, natives, ops, raise};
use std::cell::RefCell;
use std::rc::{Rc, Weak};

#[derive(Clone, Copy)]
enum Part {
    Getter,
    Setter,
    Deleter,
    Doc,
}

#[derive(Default)]
pub(crate) struct Property {
    /// By [`Part`].
    parts: RefCell<[Value; 4]>,
    name: RefCell<Option<Str>>,
}

impl Payload for Property {
    fn class() -> &'static NativeClass {
        &classes::PROPERTY
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.values(&*self.parts.borrow());
    }

    fn clear(&self) {
        self.parts.take();
    }
}

impl Property {
    fn part(&self, part: Part) -> Option<Value> {
        self.parts.borrow()[part as usize].given().cloned()
    }

    pub fn getter(&self) -> Option<Value> {
        self.part(Part::Getter)
    }

    fn required(&self, part: Part, instance: &Value) -> Outcome {
        self.part(part).ok_or_else(|| {
            let name =
                self.name.borrow().as_ref().map_or(String::new(), |name| format!(" '{name}'"));
            let role = ["getter", "setter", "deleter"][part as usize];
            let kind = instance.type_name();
            exception!(AttributeError, "property{name} of '{kind}' object has no {role}")
        })
    }
}

async fn with_part(vm: &Vm, property: &Handle<Property>, part: Part, function: Value) -> Outcome {
    let mut parts =
        property.parts.borrow().clone().map(|it| it.given().cloned().unwrap_or(Value::None));
    parts[part as usize] = function;
    ops::call(vm, property.object().class().into(), parts).await
}

async fn is_abstract(vm: &Vm, function: &Value) -> Outcome<bool> {
    match ops::optional_attribute(vm, function, "__isabstractmethod__").await? {
        Some(flag) => ops::truth(vm, &flag).await,
        None => Ok(false),
    }
}

natives!(
    pub(crate) const PROPERTY: Natives;

    fn __new__(_: &Vm, #[positional] class: Rc<Class>, _rest: Rest, _named: Keywords) -> Outcome {
        Ok(Object::with_payload(class, Property::default()).into())
    }

    fn __init__(
        _: &Vm,
        this: &Property,
        fget: Option<Value>,
        fset: Option<Value>,
        fdel: Option<Value>,
        doc: Option<Value>,
    ) -> Outcome<()> {
        this.parts.replace([fget, fset, fdel, doc].map(Option::unwrap_or_default));
        Ok(())
    }

    async fn __get__(
        vm: &Vm,
        this: Handle<Property>,
        instance: Value,
        _owner: Option<&Value>,
    ) -> Outcome {
        if instance.is_none() {
            return Ok(this.into());
        }
        ops::call(vm, this.required(Part::Getter, &instance)?, [instance]).await
    }

    async fn __set__(vm: &Vm, this: &Property, instance: Value, value: Value) -> Outcome<()> {
        ops::call(vm, this.required(Part::Setter, &instance)?, [instance, value]).await.map(drop)
    }

    async fn __delete__(vm: &Vm, this: &Property, instance: Value) -> Outcome<()> {
        ops::call(vm, this.required(Part::Deleter, &instance)?, [instance]).await.map(drop)
    }

    fn __set_name__(_: &Vm, this: &Property, _owner: &Value, name: Str) -> Outcome<()> {
        this.name.replace(Some(name));
        Ok(())
    }

    async fn getter(vm: &Vm, this: Handle<Property>, function: Value) -> Outcome {
        with_part(vm, &this, Part::Getter, function).await
    }

    async fn setter(vm: &Vm, this: Handle<Property>, function: Value) -> Outcome {
        with_part(vm, &this, Part::Setter, function).await
    }

    async fn deleter(vm: &Vm, this: Handle<Property>, function: Value) -> Outcome {
        with_part(vm, &this, Part::Deleter, function).await
    }

    #[property]
    fn fget(_: &Vm, this: &Property) -> Outcome<Option<Value>> {
        Ok(this.part(Part::Getter))
    }

    #[property]
    fn fset(_: &Vm, this: &Property) -> Outcome<Option<Value>> {
        Ok(this.part(Part::Setter))
    }

    #[property]
    fn fdel(_: &Vm, this: &Property) -> Outcome<Option<Value>> {
        Ok(this.part(Part::Deleter))
    }

    #[property]
    async fn __doc__(vm: &Vm, this: &Property) -> Outcome<Option<Value>> {
        match (this.part(Part::Doc), this.getter()) {
            (None, Some(getter)) => ops::optional_attribute(vm, &getter, "__doc__").await,
            (doc, _) => Ok(doc),
        }
    }

    #[setter]
    fn __doc__(_: &Vm, this: &Property, doc: Value) -> Outcome<()> {
        let old = std::mem::replace(&mut this.parts.borrow_mut()[Part::Doc as usize], doc);
        drop(old);
        Ok(())
    }

    #[property]
    async fn __isabstractmethod__(vm: &Vm, this: &Property) -> Outcome<bool> {
        for function in
            [Part::Getter, Part::Setter, Part::Deleter].map(|part| this.part(part)).iter().flatten()
        {
            if is_abstract(vm, function).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
);

/// What a `staticmethod` or a `classmethod` holds.
pub(crate) struct Wrapped(RefCell<Value>);

impl Wrapped {
    pub fn new(function: Value) -> Self {
        Self(RefCell::new(function))
    }

    pub fn function(&self) -> Value {
        self.0.borrow().clone()
    }
}

impl Payload for Wrapped {
    fn class() -> &'static NativeClass {
        &classes::STATIC_METHOD
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&self.0.borrow());
    }

    fn clear(&self) {
        self.0.replace(Value::None);
    }
}

natives!(
    pub(crate) const WRAPPER: Natives;

    fn __new__(_: &Vm, #[positional] class: Rc<Class>, _rest: Rest, _named: Keywords) -> Outcome {
        Ok(Object::with_payload(class, Wrapped::new(Value::None)).into())
    }

    fn __init__(_: &Vm, this: &Wrapped, function: Value) -> Outcome<()> {
        this.0.replace(function);
        Ok(())
    }

    #[property]
    #[alias("__wrapped__")]
    fn __func__(_: &Vm, this: &Wrapped) -> Outcome {
        Ok(this.function())
    }

    #[property]
    async fn __isabstractmethod__(vm: &Vm, this: &Wrapped) -> Outcome<bool> {
        is_abstract(vm, &this.function()).await
    }

    async fn __getattr__(vm: &Vm, this: Handle<Wrapped>, name: &str) -> Outcome {
        match name {
            "__name__" | "__qualname__" | "__module__" | "__annotations__" => {
                ops::attribute(vm, &this.function(), name).await
            }
            _ => Err(ops::missing_attribute(vm, &this.into(), name)),
        }
    }

    async fn __repr__(vm: &Vm, this: Handle<Wrapped>) -> Outcome<String> {
        Ok(format!("<{}({})>", this.value().type_name(), ops::repr(vm, &this.function()).await?))
    }
);

natives!(
    pub(crate) const STATIC_METHOD: Natives;

    fn __get__(_: &Vm, this: &Wrapped, _instance: &Value, _owner: Option<&Value>) -> Outcome {
        Ok(this.function())
    }

    async fn __call__(vm: &Vm, this: &Wrapped, rest: Rest, named: Keywords) -> Outcome {
        ops::call(vm, this.function(), Arguments::new(rest, named)).await
    }
);

natives!(
    pub(crate) const CLASS_METHOD: Natives;

    async fn __get__(vm: &Vm, this: &Wrapped, instance: &Value, owner: Option<Value>) -> Outcome {
        let owner = owner.unwrap_or_else(|| vm.type_of(instance).into());
        let function = this.function();
        if matches!(function, Value::Object(_)) {
            let arguments = [owner.clone(), owner.clone()];
            if let Some(bound) =
                ops::call_special_named(vm, &function, &vm.names.get, arguments).await?
            {
                return Ok(bound);
            }
        }
        Ok(Value::method(function, owner))
    }
);

pub(crate) struct Super {
    /// The search begins after this one.
    pub class: Rc<Class>,
    pub receiver: Value,
    /// The class whose resolution order is searched.
    pub start: Rc<Class>,
}

impl Payload for Super {
    fn class() -> &'static NativeClass {
        &classes::SUPER
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&self.receiver);
        visitor.each([self.class.clone(), self.start.clone()]);
    }
}

natives!(
    pub(crate) const SUPER: Natives;

    fn __new__(
        vm: &Vm,
        own: Rc<Class>,
        class: Option<Rc<Class>>,
        #[positional] receiver: Option<Value>,
    ) -> Outcome {
        let Some((class, receiver)) = class.zip(receiver) else {
            return raise!(RuntimeError, "super(): no arguments");
        };
        let start = match &receiver {
            Value::Class(start) if start.derives_from(&class) => start.clone(),
            _ => vm.type_of(&receiver),
        };
        if !start.derives_from(&class) {
            return raise!(
                TypeError,
                "super(type, obj): obj must be an instance or subtype of type"
            );
        }
        Ok(Object::with_payload(own, Super { class, receiver, start }).into())
    }

    fn __repr__(_: &Vm, this: &Super) -> Outcome<String> {
        Ok(format!("<super: <class '{}'>, <{} object>>", this.class.name(), this.start.name()))
    }

    #[property]
    fn __self__(_: &Vm, this: &Super) -> Outcome {
        Ok(this.receiver.clone())
    }

    #[property]
    fn __thisclass__(_: &Vm, this: &Super) -> Outcome<Rc<Class>> {
        Ok(this.class.clone())
    }
);

/// One attribute of those that `__slots__` declares.
pub(crate) struct Slot {
    pub name: Str,
    pub index: usize,
    pub owner: Weak<Class>,
}

static SLOT: NativeClass =
    NativeClass::new("builtins", "member_descriptor", &[SLOT_MEMBERS]).sealed();

impl Payload for Slot {
    fn class() -> &'static NativeClass {
        &SLOT
    }
}

impl Slot {
    pub fn read(&self, instance: &Value) -> Option<Value> {
        let Value::Object(object) = instance else { return None };
        object.extras().slots.borrow().get(self.index).filter(|value| !value.is_unbound()).cloned()
    }

    /// Gives the old value.
    fn write(&self, object: &Object, value: Value) -> Value {
        let mut slots = object.extras().slots.borrow_mut();
        if slots.len() <= self.index {
            slots.resize(self.index + 1, Value::Unbound);
        }
        std::mem::replace(&mut slots[self.index], value)
    }
}

natives!(
    const SLOT_MEMBERS: Natives;

    fn __get__(_: &Vm, this: Handle<Slot>, instance: &Value, _owner: Option<&Value>) -> Outcome {
        if instance.is_none() {
            return Ok(this.into());
        }
        this.read(instance).ok_or_else(|| {
            exception!(
                AttributeError,
                "'{}' object has no attribute '{}'",
                instance.type_name(),
                this.name
            )
        })
    }

    fn __set__(vm: &Vm, this: &Slot, instance: &Rc<Object>, value: Value) -> Outcome<()> {
        ops::naming::name_attribute(vm, instance, &this.name, &value);
        this.write(instance, value);
        Ok(())
    }

    fn __delete__(_: &Vm, this: &Slot, instance: &Rc<Object>) -> Outcome<()> {
        if this.write(instance, Value::Unbound).is_unbound() {
            return raise!(AttributeError, "{}", this.name);
        }
        Ok(())
    }

    fn __repr__(_: &Vm, this: &Slot) -> Outcome<String> {
        let owner = this.owner.upgrade().map(|owner| owner.name()).unwrap_or_default();
        Ok(format!("<member '{}' of '{owner}' objects>", this.name))
    }

    #[property]
    fn __name__(_: &Vm, this: &Slot) -> Outcome<Str> {
        Ok(this.name.clone())
    }
);

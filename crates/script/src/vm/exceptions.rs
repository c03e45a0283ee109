//! The built-in exception classes, raising, and finding a handler.

use super::{Frame, Vm, cost};
use crate::fault::{Cause, Fault, Outcome, raise};
use crate::library;
use crate::value::{Class, Instance, Value, heap};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Each base, then the classes derived from it.
const FAMILIES: [(&str, &str); 9] = [
    ("object", "BaseException"),
    ("BaseException", "Exception GeneratorExit KeyboardInterrupt SystemExit"),
    (
        "Exception",
        "ArithmeticError AssertionError AttributeError ImportError LookupError MemoryError NameError OSError \
         RuntimeError StopIteration TypeError ValueError",
    ),
    ("ArithmeticError", "OverflowError ZeroDivisionError"),
    ("ImportError", "ModuleNotFoundError"),
    ("LookupError", "IndexError KeyError"),
    ("NameError", "UnboundLocalError"),
    ("OSError", "TimeoutError"),
    ("RuntimeError", "LinAlgError NotImplementedError OutOfMemoryError RecursionError"),
];

pub(super) fn belongs_to_torch(class: &str) -> bool {
    matches!(class, "LinAlgError" | "OutOfMemoryError")
}

pub(super) fn builtin_classes() -> FxHashMap<&'static str, Rc<Class>> {
    let mut classes: FxHashMap<&'static str, Rc<Class>> = FxHashMap::default();
    let derived = FAMILIES
        .into_iter()
        .flat_map(|(base, names)| names.split_whitespace().map(move |name| (name, base)));
    for (name, base) in [("object", "")].into_iter().chain(derived) {
        let class = Class {
            name: name.into(),
            base: classes.get(base).cloned(),
            attributes: Default::default(),
            is_builtin: true,
        };
        class.attributes.borrow_mut().extend(
            library::find(name, "__init__").map(|init| ("__init__".into(), Value::Native(init))),
        );
        classes.insert(name, heap::new_class(class));
    }
    classes
}

impl Vm {
    pub fn class(&self, name: &str) -> Rc<Class> {
        self.classes[name].clone()
    }

    pub fn new_exception(&self, class: &str, arguments: Vec<Value>) -> Rc<Instance> {
        let exception = Instance::new(self.class(class));
        exception.set("args", Value::tuple(arguments));
        exception
    }

    pub fn key_error(&self, key: &Value) -> Fault {
        Fault::new(Cause::Raised(self.new_exception("KeyError", vec![key.clone()])))
    }

    /// `None` for a refusal.
    pub fn exception_of(&self, fault: &Fault) -> Option<Rc<Instance>> {
        let exception = match &fault.0.cause {
            Cause::Refused(..) | Cause::Deadlock(_) => return None,
            Cause::Raised(exception) => exception.clone(),
            Cause::Builtin(class, message) => {
                self.spend(message.len() as u64 / cost::TEXT_BYTES_PER_UNIT);
                self.new_exception(
                    class,
                    (!message.is_empty()).then(|| message.as_str().into()).into_iter().collect(),
                )
            }
        };
        exception.origin.set(exception.origin.get().or(fault.0.site));
        Some(exception)
    }

    /// Leaves frames until one has a handler, and moves that one to it.
    pub(super) fn unwind(&self, frames: &mut Vec<Frame>, fault: Fault) -> Outcome<()> {
        let fault = fault.at(self.site.get());
        let Some(exception) = self.exception_of(&fault) else { return Err(fault) };
        self.spend(4 * cost::OBJECT);
        while let Some(mut frame) = frames.pop() {
            if let Some(handler) = frame.handlers.pop() {
                frame.stack.truncate(handler.stack);
                frame.handling.truncate(handler.handling);
                frame.handling.push(exception);
                frame.next = handler.target as usize;
                frames.push(frame);
                return Ok(());
            }
            self.spend(cost::ITEM * frame.locals.len() as u64);
            exception.traceback.borrow_mut().append(&mut frame.locals);
        }
        Err(Fault::new(Cause::Raised(exception)))
    }

    pub(super) fn matches(&self, exception: &Instance, classes: &Value) -> Outcome<bool> {
        let mut found = false;
        for class in classes.sequence().unwrap_or_else(|| vec![classes.clone()]) {
            match &class {
                Value::Class(class) if class.is_named("BaseException") => {
                    found |= exception.class.derives_from(class)
                }
                _ => {
                    return raise!(
                        TypeError,
                        "catching classes that do not inherit from BaseException is not allowed"
                    );
                }
            }
        }
        Ok(found)
    }

    /// The fault that a `raise` statement starts.
    pub(super) async fn raise(
        &self,
        raised: Value,
        cause: Option<Value>,
        context: Option<&Rc<Instance>>,
    ) -> Outcome<Fault> {
        let raised =
            if matches!(raised, Value::Class(_)) { self.call(raised, []).await? } else { raised };
        let exception = match raised {
            Value::Instance(instance) if instance.class.is_named("BaseException") => instance,
            _ => return raise!(TypeError, "exceptions must derive from BaseException"),
        };
        if let Some(cause) = cause {
            exception.set("__cause__", cause);
        }
        if let Some(context) = context.filter(|context| !Rc::ptr_eq(context, &exception)) {
            exception.set("__context__", Value::Instance(context.clone()));
        }
        Ok(Fault::new(Cause::Raised(exception)))
    }
}

//! Exception objects.

use crate::exceptions::BaseException;
use crate::fault::Outcome;
use crate::native::{Keywords, NativeClass, Rest};
use crate::value::collector::Visitor;
use crate::value::{Class, Handle, Object, Payload, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Chains of contexts are not searched for a loop beyond this length.
const LONGEST_CHAIN: usize = 1_000;

/// Each value but `arguments` is `None` or an object.
pub(crate) struct Exception {
    arguments: RefCell<Value>,
    pub traceback: RefCell<Value>,
    context: RefCell<Value>,
    cause: RefCell<Value>,
    suppresses_context: Cell<bool>,
}

impl Exception {
    fn values(&self) -> [&RefCell<Value>; 4] {
        [&self.arguments, &self.traceback, &self.context, &self.cause]
    }

    pub fn arguments(&self) -> Vec<Value> {
        self.arguments.borrow().sequence().unwrap_or_default()
    }
}

impl Payload for Exception {
    fn class() -> &'static NativeClass {
        &BaseException
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        self.values().into_iter().for_each(|value| visitor.value(&value.borrow()));
    }

    fn clear(&self) {
        self.values().into_iter().for_each(|value| drop(value.replace(Value::None)));
    }
}

pub(crate) fn new(class: Rc<Class>, arguments: Vec<Value>) -> Rc<Object> {
    let exception = Exception {
        arguments: RefCell::new(Value::tuple(arguments)),
        traceback: RefCell::new(Value::None),
        context: RefCell::new(Value::None),
        cause: RefCell::new(Value::None),
        suppresses_context: Cell::new(false),
    };
    Object::with_payload(class, exception)
}

/// What `raise` makes of a value. `None` if it is neither an exception nor the class of one.
pub(crate) async fn instantiate(vm: &Vm, value: Value) -> Outcome<Option<Rc<Object>>> {
    let value = match value {
        Value::Class(class) if class.derives_from_native(&BaseException) => {
            let made = ops::call(vm, class.clone().into(), []).await?;
            if made.payload::<Exception>().is_none() {
                return raise!(
                    TypeError,
                    "calling <class '{}'> should have returned an instance of BaseException, not \
                     {}",
                    class.full_name(),
                    made.type_name()
                );
            }
            made
        }
        other => other,
    };
    Ok(value.handle::<Exception>().map(|exception| exception.object().clone()))
}

pub(crate) fn traceback(error: &Object) -> Value {
    error.payload::<Exception>().map_or(Value::None, |it| it.traceback.borrow().clone())
}

pub(crate) fn first_argument(error: &Object) -> Value {
    error
        .payload::<Exception>()
        .and_then(|it| it.arguments().into_iter().next())
        .unwrap_or(Value::None)
}

pub(crate) fn set_cause(error: &Object, cause: Value) {
    if let Some(exception) = error.payload::<Exception>() {
        exception.suppresses_context.set(true);
        exception.cause.replace(cause);
    }
}

/// Gives an exception that is being raised the one that is being handled as its context.
pub(crate) fn chain(vm: &Vm, error: &Rc<Object>) {
    let Some(handled) = vm.handled_exception().filter(|it| !Rc::ptr_eq(it, error)) else { return };
    let earlier = |link: &Handle<Exception>| link.context.borrow().handle();
    let mut links =
        std::iter::successors(Handle::new(handled.clone()), earlier).take(LONGEST_CHAIN);
    let this = Value::from(error.clone());
    if let Some(looping) = links.find(|link| link.context.borrow().is(&this)) {
        looping.context.replace(Value::None);
    }
    error.payload::<Exception>().map(|exception| exception.context.replace(handled.into()));
}

fn checked_link(value: Value, what: &str) -> Outcome {
    if !value.is_none() && value.payload::<Exception>().is_none() {
        return raise!(TypeError, "exception {what} must be None or derive from BaseException");
    }
    Ok(value)
}

async fn plain_text(vm: &Vm, this: &Exception) -> Outcome<String> {
    match &this.arguments()[..] {
        [] => Ok(String::new()),
        [only] => ops::str(vm, only).await,
        several => ops::repr(vm, &Value::tuple(several.to_vec())).await,
    }
}

natives!(
    pub(crate) const BASE: Natives;

    fn __new__(
        vm: &Vm,
        #[positional] class: Rc<Class>,
        arguments: Rest,
        _named: Keywords,
    ) -> Outcome {
        vm.charge_items(4 + arguments.0.len() as u64)?;
        Ok(new(class, arguments.0).into())
    }

    fn __init__(_: &Vm, this: Handle<Exception>, arguments: Rest, named: Keywords) -> Outcome<()> {
        if !named.0.is_empty() {
            return raise!(TypeError, "{}() takes no keyword arguments", this.value().type_name());
        }
        this.arguments.replace(Value::tuple(arguments.0));
        Ok(())
    }

    async fn __str__(vm: &Vm, this: &Exception) -> Outcome<String> {
        plain_text(vm, this).await
    }

    async fn __repr__(vm: &Vm, this: Handle<Exception>) -> Outcome<String> {
        let name = this.value().type_name();
        Ok(match &this.arguments()[..] {
            [only] => format!("{name}({})", ops::repr(vm, only).await?),
            others => format!("{name}{}", ops::repr(vm, &Value::tuple(others.to_vec())).await?),
        })
    }

    fn with_traceback(
        _: &Vm,
        this: Handle<Exception>,
        traceback: Value,
    ) -> Outcome<Handle<Exception>> {
        this.traceback.replace(super::traceback::checked(traceback)?);
        Ok(this)
    }

    async fn add_note(vm: &Vm, this: &Rc<Object>, note: Value) -> Outcome {
        if note.str().is_err() {
            return raise!(TypeError, "note must be a str, not '{}'", note.type_name());
        }
        let notes = this.get("__notes__").unwrap_or_else(|| Value::list(Vec::new()));
        this.set("__notes__", notes.clone());
        ops::call_method(vm, &notes, "append", [note]).await
    }

    #[property]
    fn args(_: &Vm, this: &Exception) -> Outcome {
        Ok(this.arguments.borrow().clone())
    }

    #[setter]
    async fn args(vm: &Vm, this: &Exception, arguments: &Value) -> Outcome<()> {
        this.arguments.replace(Value::tuple(ops::collect(vm, arguments).await?));
        Ok(())
    }

    #[property]
    fn __traceback__(_: &Vm, this: &Exception) -> Outcome {
        Ok(this.traceback.borrow().clone())
    }

    #[setter]
    fn __traceback__(_: &Vm, this: &Exception, traceback: Value) -> Outcome<()> {
        this.traceback.replace(super::traceback::checked(traceback)?);
        Ok(())
    }

    #[property]
    fn __context__(_: &Vm, this: &Exception) -> Outcome {
        Ok(this.context.borrow().clone())
    }

    #[setter]
    fn __context__(_: &Vm, this: &Exception, context: Value) -> Outcome<()> {
        this.context.replace(checked_link(context, "context")?);
        Ok(())
    }

    #[property]
    fn __cause__(_: &Vm, this: &Exception) -> Outcome {
        Ok(this.cause.borrow().clone())
    }

    #[setter]
    fn __cause__(_: &Vm, this: &Rc<Object>, cause: Value) -> Outcome<()> {
        set_cause(this, checked_link(cause, "cause")?);
        Ok(())
    }

    #[property]
    fn __suppress_context__(_: &Vm, this: &Exception) -> Outcome<bool> {
        Ok(this.suppresses_context.get())
    }

    #[setter]
    fn __suppress_context__(_: &Vm, this: &Exception, flag: bool) -> Outcome<()> {
        this.suppresses_context.set(flag);
        Ok(())
    }
);

/// An attribute that comes from the arguments until the program assigns it. Reading it by
/// `__getattr__` lets the instance's dict come first.
fn derived(vm: &Vm, this: &Handle<Exception>, name: &str, value: Option<Value>) -> Outcome {
    value.ok_or_else(|| ops::missing_attribute(vm, &this.value(), name))
}

natives!(
    pub(crate) const STOP_ITERATION: Natives;

    fn __getattr__(vm: &Vm, this: Handle<Exception>, name: &str) -> Outcome {
        derived(vm, &this, name, (name == "value").then(|| first_argument(this.object())))
    }
);

natives!(
    pub(crate) const SYSTEM_EXIT: Natives;

    fn __getattr__(vm: &Vm, this: Handle<Exception>, name: &str) -> Outcome {
        let arguments = this.arguments();
        let code = if arguments.len() > 1 {
            Value::tuple(arguments)
        } else {
            first_argument(this.object())
        };
        derived(vm, &this, name, (name == "code").then_some(code))
    }
);

natives!(
    pub(crate) const KEY_ERROR: Natives;

    async fn __str__(vm: &Vm, this: &Exception) -> Outcome<String> {
        match &this.arguments()[..] {
            [key] => ops::repr(vm, key).await,
            _ => plain_text(vm, this).await,
        }
    }
);

natives!(
    pub(crate) const IMPORT_ERROR: Natives;

    fn __init__(
        _: &Vm,
        this: Handle<Exception>,
        arguments: Rest,
        name: Option<Value>,
        path: Option<Value>,
    ) -> Outcome<()> {
        this.arguments.replace(Value::tuple(arguments.0));
        name.into_iter().for_each(|name| this.object().set("name", name));
        path.into_iter().for_each(|path| this.object().set("path", path));
        Ok(())
    }

    fn __getattr__(vm: &Vm, this: Handle<Exception>, name: &str) -> Outcome {
        let value = match name {
            "msg" => Some(first_argument(this.object())),
            _ => matches!(name, "name" | "path").then_some(Value::None),
        };
        derived(vm, &this, name, value)
    }
);

/// The number, the text and the file's name, as far as they were given.
fn system_parts(this: &Exception) -> Vec<Value> {
    Some(this.arguments()).filter(|arguments| arguments.len() >= 2).unwrap_or_default()
}

natives!(
    pub(crate) const OS_ERROR: Natives;

    fn __getattr__(vm: &Vm, this: Handle<Exception>, name: &str) -> Outcome {
        let place = ["errno", "strerror", "filename"].iter().position(|known| *known == name);
        let value = place.map(|at| system_parts(&this).get(at).cloned().unwrap_or(Value::None));
        derived(vm, &this, name, value)
    }

    async fn __str__(vm: &Vm, this: &Exception) -> Outcome<String> {
        let [number, text, rest @ ..] = &system_parts(this)[..] else {
            return plain_text(vm, this).await;
        };
        let mut message =
            format!("[Errno {}] {}", ops::str(vm, number).await?, ops::str(vm, text).await?);
        if let Some(file) = rest.first() {
            message += &format!(": {}", ops::repr(vm, file).await?);
        }
        Ok(message)
    }
);

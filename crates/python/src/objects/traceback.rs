//! Tracebacks and frame objects. As in CPython, they keep the locals of calls that have ended, and
//! of those calls' callers.

use super::exception::{self, Exception};
use super::function::CodeObject;
use crate::compile::code::{Code, CodeKind};
use crate::fault::{Fault, Outcome};
use crate::native::NativeClass;
use crate::progress::Place;
use crate::value::collector::Visitor;
use crate::value::{Dict, Function, Handle, Object, Payload, Value};
use crate::vm::Vm;
use crate::{natives, raise};
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

struct FrameObject {
    function: Rc<Function>,
    /// These three are set when the call ends.
    locals: RefCell<Vec<Value>>,
    caller: RefCell<Value>,
    ended_at: Cell<Option<u32>>,
}

static FRAME: NativeClass =
    NativeClass::new("builtins", "frame", &[FRAME_MEMBERS]).sealed().partial();

impl Payload for FrameObject {
    fn class() -> &'static NativeClass {
        &FRAME
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&Value::Function(self.function.clone()));
        visitor.values(&*self.locals.borrow());
        visitor.value(&self.caller.borrow());
    }

    fn clear(&self) {
        self.locals.take();
        self.caller.take();
    }
}

/// The frame object of the call that is `depth` calls out from the innermost.
pub fn frame(vm: &Vm, depth: usize) -> Option<Value> {
    let class = vm.class(&FRAME);
    let mut calls = vm.calls.borrow_mut();
    let call = calls.iter_mut().rev().nth(depth)?;
    let object = call.frame.as_ref().and_then(Weak::upgrade).unwrap_or_else(|| {
        let frame = FrameObject {
            function: call.function.clone(),
            locals: RefCell::default(),
            caller: RefCell::default(),
            ended_at: Cell::new(None),
        };
        Object::with_payload(class, frame)
    });
    call.frame = Some(Rc::downgrade(&object));
    Some(object.into())
}

/// Hands the locals of a call that has just ended to its frame object.
pub(crate) fn outlive_call(vm: &Vm, object: &Object, at: u32, locals: Vec<Value>) {
    if let Some(ended) = object.payload::<FrameObject>() {
        ended.locals.replace(locals);
        ended.caller.replace(frame(vm, 0).unwrap_or_default());
        ended.ended_at.set(Some(at));
    }
}

/// The variables that are bound, by name.
pub(crate) fn named_locals(code: &Code, values: &[Value]) -> Rc<Dict> {
    let locals = Dict::new();
    for (name, value) in code.locals.iter().zip(values).filter(|(name, _)| !name.is_empty()) {
        let value =
            if let Value::Cell(cell) = value { cell.0.borrow().clone() } else { value.clone() };
        if !value.is_unbound() {
            locals.set_name(name.clone(), value);
        }
    }
    locals
}

/// How many calls out from the innermost it is, if its call is in progress on this thread.
fn depth_of(vm: &Vm, frame: &Handle<FrameObject>) -> Option<usize> {
    let is_own = |object: &Weak<Object>| object.as_ptr() == Rc::as_ptr(frame.object());
    vm.calls.borrow().iter().rev().position(|call| call.frame.as_ref().is_some_and(is_own))
}

natives!(
    const FRAME_MEMBERS: Natives;

    #[property]
    fn f_code(_: &Vm, this: &FrameObject) -> Outcome<CodeObject> {
        Ok(CodeObject(this.function.code.clone()))
    }

    #[property]
    fn f_globals(_: &Vm, this: &FrameObject) -> Outcome<Rc<Dict>> {
        Ok(this.function.globals.clone())
    }

    #[property]
    fn f_locals(_: &Vm, this: &FrameObject) -> Outcome<Rc<Dict>> {
        let code = &this.function.code;
        match this.ended_at.get() {
            _ if code.kind == CodeKind::Module => Ok(this.function.globals.clone()),
            Some(_) => Ok(named_locals(code, &this.locals.borrow())),
            None => {
                Err(Fault::not_modelled("`f_locals` of a call in progress", "Pass `locals()`."))
            }
        }
    }

    #[property]
    fn f_lineno(vm: &Vm, this: Handle<FrameObject>) -> Outcome<u32> {
        let code = &this.function.code;
        Ok(match (this.ended_at.get(), depth_of(vm, &this)) {
            (Some(at), _) => Code::place(code, at).line(),
            (_, Some(depth)) => vm.stack(depth + 1).first().map_or(0, Place::line),
            _ => code.first_line,
        })
    }

    #[property]
    fn f_back(vm: &Vm, this: Handle<FrameObject>) -> Outcome<Option<Value>> {
        let live = depth_of(vm, &this).and_then(|depth| frame(vm, depth + 1));
        Ok(live.or_else(|| this.caller.borrow().given().cloned()))
    }
);

struct Traceback {
    /// The entry for the call that this one made, or `None`.
    next: Value,
    frame: Value,
    place: Place,
}

static TRACEBACK: NativeClass =
    NativeClass::new("builtins", "traceback", &[TRACEBACK_MEMBERS]).sealed().partial();

impl Payload for Traceback {
    fn class() -> &'static NativeClass {
        &TRACEBACK
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.values([&self.next, &self.frame]);
    }
}

natives!(
    const TRACEBACK_MEMBERS: Natives;

    #[property]
    fn tb_next(_: &Vm, this: &Traceback) -> Outcome {
        Ok(this.next.clone())
    }

    #[property]
    fn tb_frame(_: &Vm, this: &Traceback) -> Outcome {
        Ok(this.frame.clone())
    }

    #[property]
    fn tb_lineno(_: &Vm, this: &Traceback) -> Outcome<u32> {
        Ok(this.place.line())
    }
);

pub(super) fn checked(traceback: Value) -> Outcome {
    if !traceback.is_none() && traceback.payload::<Traceback>().is_none() {
        return raise!(TypeError, "__traceback__ must be a traceback or None");
    }
    Ok(traceback)
}

/// Notes that an exception has reached the innermost call.
pub(crate) fn add_current_call(vm: &Vm, error: &Object) {
    let Some((frame, place)) = frame(vm, 0).zip(vm.stack(1).pop()) else { return };
    let entry = vm.object(Traceback { next: exception::traceback(error), frame, place });
    error.payload::<Exception>().map(|exception| exception.traceback.replace(entry));
}

/// The calls that an exception has passed through, outermost first.
pub(crate) fn places(error: &Object) -> Vec<Place> {
    let first = exception::traceback(error).handle::<Traceback>();
    let entries = std::iter::successors(first, |entry| entry.next.handle());
    entries.map(|entry| entry.place.clone()).collect()
}

//! Functions written in Python, bound methods and generators.

use super::heap::{self, Finalizer};
use super::{Dict, Str, Value};
use crate::compile::code::Code;
use crate::vm::Frame;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

/// A variable that a closure shares.
pub struct Variable(pub(crate) RefCell<Value>);

impl Variable {
    pub(crate) fn holding(value: Value) -> Value {
        Value::Cell(heap::tracked(Self(RefCell::new(value))))
    }
}

/// A function written in Python.
pub struct Function {
    pub(crate) code: Rc<Code>,
    pub(crate) globals: Rc<Dict>,
    /// For the last positional parameters.
    pub(crate) defaults: RefCell<Vec<Value>>,
    pub(crate) cells: Vec<Value>,
    /// `__kwdefaults__`, `__annotations__`, and any of `__name__`, `__doc__` and the like that the
    /// program has assigned.
    pub(crate) details: OnceCell<Rc<Dict>>,
    pub(crate) dict: OnceCell<Rc<Dict>>,
}

impl Function {
    pub(crate) fn new(code: Rc<Code>, globals: Rc<Dict>) -> Self {
        Self {
            code,
            globals,
            defaults: RefCell::default(),
            cells: Vec::new(),
            details: OnceCell::new(),
            dict: OnceCell::new(),
        }
    }

    pub(crate) fn detail(&self, name: &str) -> Option<Value> {
        self.details.get()?.get(name)
    }

    pub(crate) fn set_detail(&self, name: &str, value: Value) {
        self.details.get_or_init(Dict::new).set(name, value);
    }

    /// `__qualname__`.
    pub fn qualified_name(&self) -> Str {
        match self.detail("__qualname__") {
            Some(Value::Str(name)) => name,
            _ => self.code.qualified_name.clone(),
        }
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        heap::release((self.defaults.take(), std::mem::take(&mut self.cells)));
    }
}

/// Something to call, and its first argument.
pub struct Method {
    pub function: Value,
    pub receiver: Value,
}

impl Drop for Method {
    fn drop(&mut self) {
        heap::release([&mut self.function, &mut self.receiver].map(std::mem::take));
    }
}

pub struct Generator {
    pub(crate) code: Rc<Code>,
    /// `None` while it runs and once it has ended.
    pub(crate) frame: RefCell<Option<Box<Frame>>>,
    pub(crate) is_running: Cell<bool>,
}

impl Generator {
    pub(crate) fn new(frame: Box<Frame>) -> Rc<Self> {
        heap::tracked(Self {
            code: frame.function.code.clone(),
            frame: RefCell::new(Some(frame)),
            is_running: Cell::new(false),
        })
    }

    /// Whether closing it could run some of its code.
    pub(super) fn needs_closing(&self) -> bool {
        self.frame.borrow().as_ref().is_some_and(|frame| frame.has_handlers())
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        match self.frame.take() {
            Some(frame) if frame.has_handlers() && !heap::is_closing() => {
                heap::schedule(Finalizer::Generator(Self::new(frame)));
            }
            Some(mut frame) => heap::release(frame.take_values()),
            None => {}
        }
    }
}

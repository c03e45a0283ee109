//! One call in progress.

use crate::compile::code::{Code, Site, Variable};
use crate::value::{Instance, Value, heap};
use std::rc::Rc;

/// Where to go if an exception is raised, and how much of the frame's state survives that.
pub(super) struct Handler {
    pub target: u32,
    pub stack: usize,
    pub handling: usize,
}

pub(crate) struct Frame {
    pub code: Rc<Code>,
    /// The index of the next instruction.
    pub(super) next: usize,
    pub(super) stack: Vec<Value>,
    pub(super) locals: Vec<Value>,
    pub(super) handlers: Vec<Handler>,
    /// The exceptions whose `except` or `finally` blocks are running, innermost last.
    pub(super) handling: Vec<Rc<Instance>>,
    /// For `__init__`, the object that the call gives.
    pub(super) constructing: Option<Value>,
}

impl Frame {
    /// `locals` begins with the arguments, and `captured` holds the function's cells.
    pub fn new(code: Rc<Code>, mut locals: Vec<Value>, captured: &[Value]) -> Self {
        locals.resize(code.locals.len(), Value::Unbound);
        for &slot in &code.cells {
            locals[slot as usize] = heap::new_cell(std::mem::take(&mut locals[slot as usize]));
        }
        for (&(_, slot), cell) in code.captures.iter().zip(captured) {
            locals[slot as usize] = cell.clone();
        }
        Self {
            code,
            next: 0,
            stack: Vec::new(),
            locals,
            handlers: Vec::new(),
            handling: Vec::new(),
            constructing: None,
        }
    }

    /// The place of the instruction last begun.
    pub(super) fn site(&self) -> Site {
        self.code.sites[self.next.saturating_sub(1)]
    }

    pub fn has_handlers(&self) -> bool {
        !self.handlers.is_empty()
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.stack.iter().chain(&self.locals)
    }

    pub fn into_values(self) -> impl Iterator<Item = Value> {
        self.stack.into_iter().chain(self.locals)
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Value {
        self.stack.pop().expect("the compiler balances the stack")
    }

    pub(super) fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let mut values = std::array::from_fn(|_| self.pop());
        values.reverse();
        values
    }

    pub(super) fn pop_many(&mut self, count: u32) -> Vec<Value> {
        let first = self.stack.len() - count as usize;
        self.stack.drain(first..).collect()
    }

    #[inline]
    pub(super) fn peek(&self, depth: u32) -> &Value {
        &self.stack[self.stack.len() - 1 - depth as usize]
    }

    #[inline]
    pub(super) fn local(&self, slot: u32) -> Value {
        match &self.locals[slot as usize] {
            Value::Cell(cell) => cell.borrow().clone(),
            value => value.clone(),
        }
    }

    /// What identifies a variable that other threads can reach.
    pub(super) fn shared_place(&self, variable: Variable) -> Option<usize> {
        match variable {
            Variable::Global(slot) => Some(slot as usize),
            Variable::Local(slot) => Some(&self.locals[slot as usize])
                .filter(|local| matches!(local, Value::Cell(_)))?
                .address(),
        }
    }

    /// Gives the old value.
    #[inline]
    pub(super) fn set_local(&mut self, slot: u32, value: Value) -> Value {
        match &mut self.locals[slot as usize] {
            Value::Cell(cell) => cell.replace(value),
            place => std::mem::replace(place, value),
        }
    }
}

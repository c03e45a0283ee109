//! Calls in progress: beginning, suspending and ending them.

use super::{Vm, stack};
use crate::fault::Outcome;
use crate::objects::traceback;
use crate::progress::Call;
use crate::raise;
use crate::value::collector::Visitor;
use crate::value::{Function, Generator, Object, Value, Variable};
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::{Rc, Weak};

const MOST_SPARES: usize = 256;
/// A frame that has grown beyond this many values is not kept for another call.
const LARGEST_SPARE: usize = 128;

/// Where to go if an exception is raised, and how much of the frame's state survives that.
pub(super) struct Handler {
    pub target: u32,
    pub values: u32,
    /// Counted from the frame's own first.
    pub handling: u32,
}

/// What the caller does with a frame's result.
#[derive(Clone, Copy)]
pub(super) enum Delivery {
    Push,
    /// Pushes it and an unbound value, as `GetMethod` must.
    PushAsMethod,
    Discard,
    /// It is `__init__`, and the new instance is pushed instead.
    Instance,
    /// It is a generator under a `for`, which jumps here when the generator ends.
    Loop(u32),
    /// It is a generator under `yield from`, which jumps here with the result.
    Delegate(u32),
}

/// What only a generator's frame needs.
#[derive(Default)]
struct Resumable {
    /// While it runs.
    generator: Option<Rc<Generator>>,
    /// While it is suspended: the exceptions that it is handling, and its frame object.
    handling: Vec<Rc<Object>>,
    object: Option<Weak<Object>>,
}

pub(crate) struct Frame {
    pub function: Rc<Function>,
    /// The index of the next instruction.
    pub next: u32,
    /// The locals, and above them the stack.
    pub values: Vec<Value>,
    pub(super) handlers: Vec<Handler>,
    /// How many exceptions its callers are handling.
    pub(super) outer_handling: u32,
    pub(super) delivery: Delivery,
    /// The height to which the caller's stack is cut when this call ends.
    pub(super) result_at: u32,
    resumable: Option<Box<Resumable>>,
}

impl Frame {
    /// A frame with no values yet. Push the arguments, and then call [`Self::add_locals`].
    #[inline(always)]
    pub(super) fn new(vm: &Vm, function: Rc<Function>) -> Box<Self> {
        let Some(mut frame) = vm.spares.frames.borrow_mut().pop() else {
            return Self::allocate(function);
        };
        frame.function = function;
        frame
    }

    #[cold]
    fn allocate(function: Rc<Function>) -> Box<Self> {
        Box::new(Self {
            values: Vec::with_capacity(function.code.locals.len() + 6),
            function,
            next: 0,
            handlers: Vec::new(),
            outer_handling: 0,
            delivery: Delivery::Push,
            result_at: 0,
            resumable: None,
        })
    }

    #[inline(always)]
    pub(super) fn add_locals(&mut self) {
        let Self { function, values, .. } = self;
        let code = &function.code;
        while values.len() < code.locals.len() {
            stack::grow(values);
        }
        for &slot in &code.cells {
            values[slot as usize] = Variable::holding(std::mem::take(&mut values[slot as usize]));
        }
        for (&(_, slot), cell) in code.captures.iter().zip(&function.cells) {
            values[slot as usize] = cell.clone();
        }
    }

    pub fn has_handlers(&self) -> bool {
        !self.handlers.is_empty()
    }

    pub(super) fn is_generator(&self) -> bool {
        self.resumable.is_some()
    }

    pub fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&Value::Function(self.function.clone()));
        visitor.values(&self.values);
        self.resumable.iter().for_each(|it| visitor.each(it.handling.iter().cloned()));
    }

    /// In the order in which they die: the stack from its top, and then the locals.
    pub fn take_values(&mut self) -> Vec<Value> {
        let mut values = self.values.split_off(self.function.code.locals.len());
        values.reverse();
        values.append(&mut self.values);
        values
    }

    #[inline(always)]
    pub fn push(&mut self, value: Value) {
        stack::overwrite(stack::grow(&mut self.values), value);
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Value {
        self.values.pop().expect("the compiler balances the stack")
    }

    pub(super) fn pop_array<const N: usize>(&mut self) -> [Value; N] {
        let mut values = std::array::from_fn(|_| self.pop());
        values.reverse();
        values
    }

    pub(super) fn pop_many(&mut self, count: usize) -> Vec<Value> {
        self.values.split_off(self.values.len() - count)
    }

    /// Drops values from the top down.
    pub(super) fn pop_to(&mut self, height: usize) {
        while self.values.len() > height {
            self.drop_top();
        }
    }

    #[inline(always)]
    pub(super) fn peek(&self, depth: u32) -> &Value {
        &self.values[self.values.len() - 1 - depth as usize]
    }

    /// Gives the old value.
    #[inline(always)]
    pub(super) fn set_local(&mut self, slot: u32, value: Value) -> Value {
        match &mut self.values[slot as usize] {
            Value::Cell(cell) => cell.0.replace(value),
            place => std::mem::replace(place, value),
        }
    }

    /// Takes a generator's frame, to run it. `None` if it has ended.
    pub fn resume(generator: &Rc<Generator>) -> Outcome<Option<Box<Self>>> {
        if generator.is_running.get() {
            return raise!(ValueError, "generator already executing");
        }
        let Some(mut frame) = generator.frame.take() else { return Ok(None) };
        generator.is_running.set(true);
        frame.resumable.get_or_insert_default().generator = Some(generator.clone());
        Ok(Some(frame))
    }

    /// Makes it the innermost call.
    #[inline(always)]
    pub(super) fn enter(&mut self, vm: &Vm) -> Outcome<()> {
        let mut calls = vm.calls.borrow_mut();
        if calls.len() >= vm.recursion_limit() as usize {
            self.stop_generator();
            return raise!(RecursionError, "maximum recursion depth exceeded");
        }
        let mut handling = vm.handling.borrow_mut();
        self.outer_handling = handling.len() as u32;
        let frame = self.resumable.as_mut().and_then(|resumable| {
            if !resumable.handling.is_empty() {
                handling.append(&mut resumable.handling);
            }
            resumable.object.take()
        });
        let caller_at = vm.at.replace(self.next.saturating_sub(1));
        calls.extend(std::iter::once_with(|| Call {
            function: self.function.clone(),
            caller_at,
            frame,
        }));
        Ok(())
    }

    /// Makes its caller the innermost call again. Gives its frame object.
    #[inline]
    fn step_out(vm: &Vm) -> Option<Weak<Object>> {
        if vm.depth() == 1 {
            vm.remember_place();
        }
        let call = vm.calls.borrow_mut().pop()?;
        vm.at.set(call.caller_at);
        call.frame
    }

    #[inline]
    fn stop_generator(&mut self) -> Option<Rc<Generator>> {
        let generator = self.resumable.as_mut()?.generator.take()?;
        generator.is_running.set(false);
        Some(generator)
    }

    /// Takes the exceptions that it is handling, beyond the first `kept`.
    #[inline]
    pub(super) fn take_handling(&self, vm: &Vm, kept: u32) -> Vec<Rc<Object>> {
        let mut handling = vm.handling.borrow_mut();
        let first = (self.outer_handling + kept) as usize;
        if first < handling.len() { handling.split_off(first) } else { Vec::new() }
    }

    /// Puts the innermost call back in its generator.
    #[inline]
    pub(super) fn suspend(mut self: Box<Self>, vm: &Vm) {
        let resumable = self.resumable.get_or_insert_default();
        let first = self.outer_handling as usize;
        if vm.handling.borrow().len() > first {
            resumable.handling = vm.handling.borrow_mut().split_off(first);
        }
        resumable.object = Self::step_out(vm);
        if let Some(generator) = self.stop_generator() {
            generator.frame.replace(Some(self));
        }
    }

    /// Ends the innermost call. As in CPython, its locals die on the caller's line, unless a
    /// traceback keeps them.
    #[inline]
    pub(super) fn leave(&mut self, vm: &Vm) {
        self.pop_to(self.function.code.locals.len());
        if vm.handling.borrow().len() > self.outer_handling as usize {
            drop(self.take_handling(vm, 0));
        }
        self.stop_generator();
        let at = vm.at.get();
        if let Some(object) = Self::step_out(vm).and_then(|object| object.upgrade()) {
            return traceback::outlive_call(vm, &object, at, std::mem::take(&mut self.values));
        }
        let Self { function, values, .. } = self;
        if function.code.released_last.is_empty() || values.is_empty() {
            return stack::cut(values, 0);
        }
        let take = |&slot: &u32| std::mem::take(&mut values[slot as usize]);
        let last: SmallVec<[Value; 4]> = function.code.released_last.iter().map(take).collect();
        values.clear();
        drop(last);
    }

    /// Keeps a frame that has been left for the next call.
    #[inline(always)]
    pub(super) fn recycle(mut self: Box<Self>, vm: &Vm) {
        self.function = vm.spares.nothing.clone();
        self.next = 0;
        self.delivery = Delivery::Push;
        self.resumable = None;
        self.handlers.clear();
        let mut spares = vm.spares.frames.borrow_mut();
        if spares.len() < MOST_SPARES && self.values.capacity() <= LARGEST_SPARE {
            spares.push(self);
        }
    }
}

/// Frames that have ended, so that a call need not allocate.
pub(super) struct Spares {
    #[allow(clippy::vec_box, reason = "frames are passed around as pointers")]
    frames: RefCell<Vec<Box<Frame>>>,
    /// What they are frames of.
    nothing: Rc<Function>,
}

impl Spares {
    pub fn new() -> Self {
        let nothing = Rc::new(Function::new(Rc::default(), Rc::default()));
        Self { frames: RefCell::default(), nothing }
    }
}

/// The frames of one activation of the interpreter's loop. Calls from Python to Python stay within
/// it, and so take none of the real stack.
pub(super) struct Frames {
    pub top: Box<Frame>,
    #[allow(clippy::vec_box, reason = "frames are passed around as pointers")]
    pub callers: Vec<Box<Frame>>,
}

impl Frames {
    #[inline(always)]
    pub fn push(&mut self, vm: &Vm, mut frame: Box<Frame>) -> Outcome<()> {
        frame.enter(vm)?;
        self.callers.push(std::mem::replace(&mut self.top, frame));
        Ok(())
    }

    /// `None`, with nothing changed, for the first frame.
    #[inline]
    pub fn pop(&mut self) -> Option<Box<Frame>> {
        Some(std::mem::replace(&mut self.top, self.callers.pop()?))
    }
}

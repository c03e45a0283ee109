//! The death of objects: releasing them without deep recursion, noting what needs a last word, and collecting cycles.
//!
//! Destructors cannot reach the interpreter, so they leave their work in this thread's heap. One run uses it at a time.

use super::{Class, Dict, Function, Generator, Instance, Iterator, List, Tuple, Value};
use millpond_gpu_sim::Buffer;
use rustc_hash::FxHashMap;
use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

const DEEPEST_RELEASE: u32 = 32;

/// What an object left for the interpreter to do.
pub(crate) enum Remains {
    Storage(Rc<Buffer>),
    /// Its `__del__` is to be called.
    Instance(Rc<Instance>),
    /// It stopped inside a `try` or a `with`, and is to be closed.
    Generator(Rc<Generator>),
}

/// The part of a run's state that destructors can reach.
#[derive(Default)]
pub(crate) struct Heap {
    /// Every mutable container, since only those can close a cycle.
    tracked: Vec<Weak<dyn Any>>,
    prune_at: usize,
    remains: Vec<Remains>,
    /// Set when the run is over, and nothing is to be left for later.
    is_closing: bool,
}

thread_local! {
    static HEAP: RefCell<Heap> = RefCell::default();
    static HAS_REMAINS: Cell<bool> = const { Cell::new(false) };
    static RELEASE_DEPTH: Cell<u32> = const { Cell::new(0) };
    static POSTPONED: RefCell<Vec<Value>> = RefCell::default();
}

impl Heap {
    /// Exchanges this heap with the thread's, so that several runs can take turns on one thread.
    pub fn swap(&mut self) {
        HEAP.with_borrow_mut(|current| {
            std::mem::swap(current, self);
            HAS_REMAINS.set(!current.remains.is_empty());
        });
    }
}

pub(super) fn track<T: Any>(object: &Rc<T>) {
    HEAP.with_borrow_mut(|heap| {
        if heap.tracked.len() >= heap.prune_at {
            heap.tracked.retain(|object| object.strong_count() > 0);
            heap.prune_at = 2 * heap.tracked.len() + 256;
        }
        heap.tracked.push(Rc::downgrade(object) as Weak<dyn Any>);
    });
}

pub(crate) fn new_cell(content: Value) -> Value {
    let cell = Rc::new(RefCell::new(content));
    track(&cell);
    Value::Cell(cell)
}

pub(crate) fn new_class(class: Class) -> Rc<Class> {
    let class = Rc::new(class);
    track(&class);
    class
}

fn is_closing() -> bool {
    HEAP.with_borrow(|heap| heap.is_closing)
}

pub(crate) fn leave(remains: Remains) {
    if !is_closing() {
        HEAP.with_borrow_mut(|heap| heap.remains.push(remains));
        HAS_REMAINS.set(true);
    }
}

#[inline]
pub(crate) fn has_remains() -> bool {
    HAS_REMAINS.get()
}

/// All at once, so that a finalizer that runs meanwhile does not see to the later ones first.
pub(crate) fn take_remains() -> Vec<Remains> {
    HAS_REMAINS.set(false);
    HEAP.with_borrow_mut(|heap| std::mem::take(&mut heap.remains))
}

/// Drops values in order. Past a depth they wait for the outermost call, so a long chain cannot overflow the stack.
fn release(values: impl IntoIterator<Item = Value>) {
    let depth = RELEASE_DEPTH.get();
    if depth >= DEEPEST_RELEASE {
        let values: Vec<Value> = values.into_iter().collect();
        return POSTPONED.with_borrow_mut(|postponed| postponed.extend(values));
    }
    RELEASE_DEPTH.set(depth + 1);
    values.into_iter().for_each(drop);
    while let Some(value) = (depth == 0).then(|| POSTPONED.with_borrow_mut(Vec::pop)).flatten() {
        drop(value);
    }
    RELEASE_DEPTH.set(depth);
}

macro_rules! release_on_drop {
    ($($type:ty => |$this:ident| $contents:expr,)*) => {$(
        impl Drop for $type {
            fn drop(&mut self) {
                let $this = self;
                release($contents);
            }
        }
    )*};
}

// CPython empties lists and tuples from the back.
release_on_drop! {
    Tuple => |tuple| tuple.items.drain(..).rev(),
    List => |list| list.items.get_mut().drain(..).rev(),
    Dict => |dict| dict.entries.get_mut().drain(..).flat_map(|(key, value)| [key.value().clone(), value]),
    Function => |function| function.closure.drain(..),
    Iterator => |iterator| iterator.sources.get_mut().drain(..),
    Class => |class| class.attributes.get_mut().drain(..).map(|(_, value)| value),
}

impl Drop for Instance {
    fn drop(&mut self) {
        if self.needs_finalizing() && !is_closing() {
            let heir = Instance::new(self.class.clone());
            heir.attributes.swap(&self.attributes);
            return leave(Remains::Instance(heir));
        }
        release(
            self.traceback
                .get_mut()
                .drain(..)
                .chain(self.attributes.get_mut().drain(..).map(|(_, value)| value)),
        );
    }
}

impl Instance {
    fn needs_finalizing(&self) -> bool {
        !self.finalized.get() && self.class.find("__del__").is_some()
    }
}

impl Drop for Generator {
    fn drop(&mut self) {
        match self.frame.get_mut().take() {
            Some(frame) if frame.has_handlers() && !is_closing() => {
                leave(Remains::Generator(Generator::new(frame)))
            }
            Some(frame) => release(frame.into_values()),
            None => {}
        }
    }
}

/// The address and reference count of a value that can hold others.
pub(super) fn counted(value: &Value) -> Option<(usize, usize)> {
    fn of<T>(object: &Rc<T>) -> Option<(usize, usize)> {
        Some((Rc::as_ptr(object).addr(), Rc::strong_count(object)))
    }
    match value {
        Value::Tuple(tuple) | Value::Slice(tuple) | Value::Wrapped(_, tuple) => of(tuple),
        Value::List(list) => of(list),
        Value::Dict(dict) | Value::Set(dict) | Value::DictView(_, dict) => of(dict),
        Value::Function(function) => of(function),
        Value::Class(class) => of(class),
        Value::Instance(instance) => of(instance),
        Value::Iterator(iterator) => of(iterator),
        Value::Generator(generator) => of(generator),
        Value::Cell(cell) => of(cell),
        _ => None,
    }
}

fn visit_children(value: &Value, visit: &mut dyn FnMut(&Value)) {
    match value {
        Value::Tuple(tuple) | Value::Slice(tuple) | Value::Wrapped(_, tuple) => {
            tuple.items.iter().for_each(visit)
        }
        Value::List(list) => list.items.borrow().iter().for_each(visit),
        Value::Dict(dict) | Value::Set(dict) | Value::DictView(_, dict) => {
            dict.entries
                .borrow()
                .iter()
                .flat_map(|(key, value)| [key.value(), value])
                .for_each(visit);
        }
        Value::Function(function) => function.closure.iter().for_each(visit),
        Value::Class(class) => {
            class.attributes.borrow().values().for_each(&mut *visit);
            class.base.iter().for_each(|base| visit(&Value::Class(base.clone())));
        }
        Value::Instance(instance) => {
            instance
                .attributes
                .borrow()
                .values()
                .chain(&*instance.traceback.borrow())
                .for_each(&mut *visit);
            visit(&Value::Class(instance.class.clone()));
        }
        Value::Iterator(iterator) => iterator.sources.borrow().iter().for_each(visit),
        Value::Generator(generator) => {
            generator.frame.borrow().iter().flat_map(|frame| frame.values()).for_each(visit)
        }
        Value::Cell(cell) => visit(&cell.borrow()),
        _ => {}
    }
}

fn empty(container: &Value) {
    match container {
        Value::List(list) => release(list.items.take()),
        Value::Dict(dict) => drop(dict.entries.take()),
        Value::Class(class) => drop(class.attributes.take()),
        Value::Instance(instance) => drop((instance.traceback.take(), instance.attributes.take())),
        Value::Generator(generator) => drop(generator.frame.take()),
        Value::Cell(cell) => drop(cell.take()),
        _ => {}
    }
}

fn tracked() -> Vec<Value> {
    let as_value = |object: Rc<dyn Any>| {
        let value =
            object.downcast().map(Value::List).or_else(|other| other.downcast().map(Value::Dict));
        let value = value
            .or_else(|other| other.downcast().map(Value::Instance))
            .or_else(|other| other.downcast().map(Value::Cell));
        value
            .or_else(|other| other.downcast().map(Value::Class))
            .or_else(|other| other.downcast().map(Value::Generator))
            .ok()
    };
    HEAP.with_borrow(|heap| {
        heap.tracked.iter().filter_map(Weak::upgrade).filter_map(as_value).collect()
    })
}

/// What a collection found.
pub(crate) struct Collection {
    pub visited: u64,
    pub unreachable: u64,
    /// Whether it freed nothing because finalizers must run first. Collect again after they have.
    pub postponed: bool,
}

/// Frees what only cycles keep alive. As in CPython, an object is held from outside if its count exceeds the
/// references that other containers have to it.
pub(crate) fn collect_cycles() -> Collection {
    let mut objects = tracked();
    let address = |value: &Value| counted(value).map(|(address, _)| address);
    let mut places: FxHashMap<usize, usize> = objects.iter().filter_map(address).zip(0..).collect();
    let (mut children, mut visited): (Vec<Vec<usize>>, u64) = (Vec::new(), 0);
    while let Some(parent) = objects.get(children.len()).cloned() {
        let mut found = Vec::new();
        visit_children(&parent, &mut |child| {
            visited += 1;
            found.extend(address(child).map(|address| {
                *places.entry(address).or_insert_with(|| {
                    objects.push(child.clone());
                    objects.len() - 1
                })
            }));
        });
        children.push(found);
    }
    let mut outside: Vec<usize> =
        objects.iter().filter_map(counted).map(|(_, count)| count - 1).collect();
    children.iter().flatten().for_each(|&child| outside[child] -= 1);
    let mut reached: Vec<bool> = outside.iter().map(|&references| references > 0).collect();
    let mut frontier: Vec<usize> = (0..objects.len()).filter(|&place| reached[place]).collect();
    while let Some(place) = frontier.pop() {
        frontier.extend(
            children[place].iter().filter(|&&child| !std::mem::replace(&mut reached[child], true)),
        );
    }

    let garbage: Vec<&Value> = objects
        .iter()
        .zip(reached)
        .filter(|(_, reached)| !reached)
        .map(|(object, _)| object)
        .collect();
    for object in &garbage {
        match object {
            Value::Instance(instance) if instance.needs_finalizing() => {
                leave(Remains::Instance(instance.clone()))
            }
            Value::Generator(generator)
                if generator.frame.borrow().as_ref().is_some_and(|frame| frame.has_handlers()) =>
            {
                leave(Remains::Generator(generator.clone()));
            }
            _ => {}
        }
    }
    let postponed = has_remains();
    garbage.iter().filter(|_| !postponed).for_each(|object| empty(object));
    Collection {
        visited: visited + 8 * objects.len() as u64,
        unreachable: garbage.len() as u64,
        postponed,
    }
}

/// Ends a run: breaks every cycle, and runs no more finalizers.
pub(crate) fn close() {
    let remains = HEAP.with_borrow_mut(|heap| {
        heap.is_closing = true;
        std::mem::take(&mut heap.remains)
    });
    drop(remains);
    tracked().iter().for_each(empty);
}

//! Functions, classes, instances, iterators and generators.

use super::{DictPart, Label, Value, heap};
use crate::compile::code::{Code, Site};
use crate::vm::Frame;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

pub(crate) type Attributes = RefCell<IndexMap<Rc<str>, Value, FxBuildHasher>>;

pub(crate) struct Function {
    pub code: Rc<Code>,
    /// The defaults, then the captured cells.
    pub closure: Vec<Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wrapper {
    /// A function and its first argument.
    Method,
    /// A getter, and perhaps a setter.
    Property,
    StaticMethod,
    ClassMethod,
    /// A class and an object.
    Super,
}

pub(crate) struct Class {
    pub name: Rc<str>,
    pub base: Option<Rc<Class>>,
    pub attributes: Attributes,
    pub is_builtin: bool,
}

impl Class {
    pub fn lineage(&self) -> impl std::iter::Iterator<Item = &Self> {
        std::iter::successors(Some(self), |class| class.base.as_deref())
    }

    pub fn find(&self, name: &str) -> Option<Value> {
        self.lineage().find_map(|class| class.attributes.borrow().get(name).cloned())
    }

    pub fn derives_from(&self, other: &Self) -> bool {
        self.lineage().any(|class| std::ptr::eq(class, other))
    }

    /// Whether it is, or derives from, the built-in class of this name.
    pub fn is_named(&self, name: &str) -> bool {
        self.lineage().any(|class| class.is_builtin && &*class.name == name)
    }
}

pub(crate) struct Instance {
    pub class: Rc<Class>,
    pub attributes: Attributes,
    /// For an exception: where it was first raised.
    pub origin: Cell<Option<Site>>,
    /// For an exception: the locals of the calls that it has left. CPython's traceback keeps them alive too.
    pub traceback: RefCell<Vec<Value>>,
    pub label: Label,
    /// Whether `__del__` has had its turn.
    pub finalized: Cell<bool>,
}

impl Instance {
    pub fn new(class: Rc<Class>) -> Rc<Self> {
        let (attributes, origin, traceback, label, finalized) = Default::default();
        let instance = Rc::new(Self { class, attributes, origin, traceback, label, finalized });
        heap::track(&instance);
        instance
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        self.attributes.borrow().get(name).cloned()
    }

    pub fn set(&self, name: &str, value: Value) {
        let replaced = self.attributes.borrow_mut().insert(name.into(), value);
        drop(replaced);
    }
}

/// What an iterator's `sources` are, and what its `position` counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IteratorKind {
    /// No source; the position is the next number.
    Range {
        step: i64,
        stop: i64,
    },
    /// Anything indexed by position, forwards or backwards.
    Indexed {
        step: i64,
    },
    /// A string; the position is in bytes.
    Characters,
    Dict {
        part: DictPart,
        length: usize,
    },
    /// An iterator; the position is the next count.
    Enumerate,
    Zip {
        strict: bool,
    },
    /// A function, then iterators.
    Map,
    /// A function or `None`, then an iterator.
    Filter,
}

pub(crate) struct Iterator {
    pub kind: IteratorKind,
    /// Emptied at the end, so that a finished loop keeps nothing alive.
    pub sources: RefCell<Vec<Value>>,
    pub position: Cell<i64>,
}

impl Iterator {
    pub fn value(kind: IteratorKind, sources: Vec<Value>, position: i64) -> Value {
        Value::Iterator(Rc::new(Self {
            kind,
            sources: RefCell::new(sources),
            position: Cell::new(position),
        }))
    }
}

pub(crate) struct Generator {
    pub name: Rc<str>,
    /// `None` while it runs and once it has ended.
    pub frame: RefCell<Option<Frame>>,
    pub is_running: Cell<bool>,
}

impl Generator {
    pub fn new(frame: Frame) -> Rc<Self> {
        let generator = Rc::new(Self {
            name: frame.code.name.clone(),
            frame: RefCell::new(Some(frame)),
            is_running: Cell::new(false),
        });
        heap::track(&generator);
        generator
    }
}

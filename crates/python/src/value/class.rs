//! Classes, and finding a name along their method resolution order.

use super::{Dict, Str, Value, heap};
use crate::classes;
use crate::native::NativeClass;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

/// What the instances of a class have room for.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    /// The most derived native class among its ancestors.
    pub native: &'static NativeClass,
    pub slots: usize,
    pub has_dict: bool,
    pub is_partial: bool,
}

/// Which of the special methods that change the interpreter's own steps a class has.
#[derive(Clone, Copy)]
pub(crate) struct Traits {
    pub hashes_by_identity: bool,
    pub has_equality: bool,
    pub has_finalizer: bool,
    pub has_getattribute: bool,
    pub has_getattr: bool,
    pub has_setattr: bool,
    pub has_new: bool,
    pub has_init: bool,
    pub has_call: bool,
    pub is_abstract: bool,
    /// Its instances have `__get__`.
    pub is_descriptor: bool,
    /// Its instances have `__set__` or `__delete__`, and so come before an instance's own dict.
    pub is_data_descriptor: bool,
}

/// Where a name was found: which class of the resolution order, and which entry of its dict.
type Location = (u16, u32);

pub struct Class {
    pub(crate) name: RefCell<Str>,
    pub(crate) qualified_name: RefCell<Str>,
    pub(crate) bases: Vec<Rc<Class>>,
    /// The method resolution order, without the class itself.
    pub(crate) ancestors: Vec<Rc<Class>>,
    /// Changed only through [`Self::set`] and [`Self::remove`], which keep the caches true.
    pub(crate) dict: Rc<Dict>,
    /// `None` for `type`.
    pub(crate) metaclass: Option<Rc<Class>>,
    pub(crate) native: Option<&'static NativeClass>,
    pub(crate) layout: Layout,
    subclasses: RefCell<Vec<Weak<Class>>>,
    /// By the name's symbol. It holds no values, so it keeps nothing alive.
    found: RefCell<FxHashMap<u32, Option<Location>>>,
    traits: Cell<Option<Traits>>,
    /// Names this state of this class, for instructions that remember what they found.
    version: Cell<u64>,
    pub(super) id: Cell<i64>,
}

thread_local! {
    static VERSIONS: Cell<u64> = const { Cell::new(0) };
}

fn new_version() -> u64 {
    VERSIONS.set(VERSIONS.get() + 1);
    VERSIONS.get()
}

impl Class {
    /// A class with an empty dict, which [`Self::finish`] makes usable.
    pub(crate) fn new(
        name: Str,
        bases: Vec<Rc<Self>>,
        ancestors: Vec<Rc<Self>>,
        layout: Layout,
    ) -> Self {
        Self {
            qualified_name: RefCell::new(name.clone()),
            name: RefCell::new(name),
            bases,
            ancestors,
            dict: Rc::default(),
            metaclass: None,
            native: None,
            layout,
            subclasses: RefCell::default(),
            found: RefCell::default(),
            traits: Cell::new(None),
            version: Cell::new(new_version()),
            id: Cell::new(0),
        }
    }

    pub(crate) fn finish(self) -> Rc<Self> {
        let class = heap::tracked(self);
        for base in &class.bases {
            let mut subclasses = base.subclasses.borrow_mut();
            if subclasses.len() == subclasses.capacity() {
                subclasses.retain(|subclass| subclass.strong_count() > 0);
            }
            subclasses.push(Rc::downgrade(&class));
        }
        class
    }

    pub fn name(&self) -> Str {
        self.name.borrow().clone()
    }

    /// With its module, unless that is `builtins`, and with the classes and functions around it.
    pub fn full_name(&self) -> String {
        match self.dict.get("__module__") {
            Some(Value::Str(module)) if &*module != "builtins" => {
                format!("{module}.{}", self.qualified_name.borrow())
            }
            _ => self.qualified_name.borrow().to_string(),
        }
    }

    /// The method resolution order.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.ancestors.iter().map(|ancestor| &**ancestor))
    }

    pub fn derives_from(&self, other: &Self) -> bool {
        self.lineage().any(|class| std::ptr::eq(class, other))
    }

    pub fn derives_from_native(&self, other: &'static NativeClass) -> bool {
        self.lineage().any(|class| class.is_native(other))
    }

    /// Whether it is exactly this native class.
    #[inline]
    pub fn is_native(&self, other: &'static NativeClass) -> bool {
        self.native.is_some_and(|native| native.is(other))
    }

    /// Those that name it as a base, and still live.
    pub fn subclasses(&self) -> Vec<Rc<Self>> {
        self.subclasses.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    #[inline]
    fn nth(&self, index: u16) -> &Self {
        if index == 0 { self } else { &self.ancestors[usize::from(index) - 1] }
    }

    #[inline]
    fn locate(&self, name: &Str) -> Option<Location> {
        let known = self.found.borrow().get(&name.symbol()).copied();
        known.unwrap_or_else(|| self.search(name))
    }

    fn search(&self, name: &Str) -> Option<Location> {
        let within =
            |(index, class): (u16, &Self)| Some((index, class.dict.position_of(name)? as u32));
        let location = (0..).zip(self.lineage()).find_map(within);
        if name.symbol() != 0 {
            self.found.borrow_mut().insert(name.symbol(), location);
        }
        location
    }

    /// The first entry of this name along the resolution order, as it is stored.
    #[inline]
    pub fn find(&self, name: &Str) -> Option<Value> {
        let (class, entry) = self.locate(name)?;
        self.nth(class).dict.value_at(entry as usize)
    }

    /// Sets an attribute, without asking the metaclass.
    pub fn set(&self, name: Str, value: Value) {
        let is_data = |value: &Value| !matches!(value, Value::Object(_) | Value::Native(_));
        let is_inert = is_data(&value) && !name.starts_with("__");
        let old = self.dict.insert(name.into(), value);
        if !(is_inert && old.as_ref().is_some_and(is_data)) {
            self.forget();
        }
    }

    pub(crate) fn remove(&self, name: &Str) -> Option<Value> {
        let old = self.dict.remove_name(name);
        self.forget();
        old
    }

    pub(super) fn clear(&self) {
        let entries = self.dict.entries();
        self.dict.clear();
        self.forget();
        drop(entries);
    }

    /// Empties its caches and those of every class below it.
    fn forget(&self) {
        let oldest = new_version();
        let mut waiting = self.subclasses();
        self.forget_own();
        while let Some(class) = waiting.pop() {
            if class.version.get() < oldest {
                class.forget_own();
                waiting.extend(class.subclasses());
            }
        }
    }

    fn forget_own(&self) {
        self.found.borrow_mut().clear();
        self.traits.set(None);
        self.version.set(new_version());
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.get()
    }

    #[inline]
    pub(crate) fn traits(&self) -> Traits {
        self.traits.get().unwrap_or_else(|| self.find_traits())
    }

    #[cold]
    fn find_traits(&self) -> Traits {
        let overrides = |name: &str| {
            self.search(&name.into()).map(|(class, _)| self.nth(class)).is_some_and(|class| {
                !class.is_native(&classes::OBJECT) && !class.is_native(&classes::TYPE)
            })
        };
        let abstract_methods = self.dict.get("__abstractmethods__");
        let traits = Traits {
            hashes_by_identity: !overrides("__hash__"),
            has_equality: overrides("__eq__") || overrides("__ne__"),
            has_finalizer: overrides("__del__"),
            has_getattribute: overrides("__getattribute__"),
            has_getattr: overrides("__getattr__"),
            has_setattr: overrides("__setattr__"),
            has_new: overrides("__new__") || !self.layout.native.is(&classes::OBJECT),
            has_init: overrides("__init__"),
            has_call: overrides("__call__"),
            is_abstract: abstract_methods.is_some_and(|names| names.plain_truth() != Some(false)),
            is_descriptor: overrides("__get__"),
            is_data_descriptor: overrides("__set__") || overrides("__delete__"),
        };
        self.traits.set(Some(traits));
        traits
    }
}

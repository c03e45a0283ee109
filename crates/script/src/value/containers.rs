//! Tuples, lists, dicts and ranges.

use super::{Value, heap, numbers};
use crate::fault::{Fault, Outcome, exception, raise};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use std::cell::RefCell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// The variable that a container was first given to, and the call depth there. Tensors put in it are named after it.
pub(crate) type Label = RefCell<Option<(Rc<str>, u32)>>;

/// Makes a tuple a `torch.Size` or one of PyTorch's named results.
pub(crate) struct TupleKind {
    pub name: &'static str,
    pub fields: &'static [&'static str],
}

pub(crate) struct Tuple {
    pub items: Vec<Value>,
    pub kind: Option<&'static TupleKind>,
    pub label: Label,
}

impl Tuple {
    pub fn new(items: Vec<Value>, kind: Option<&'static TupleKind>) -> Rc<Self> {
        Rc::new(Self { items, kind, label: Label::default() })
    }

    pub fn is_size(&self) -> bool {
        self.kind.is_some_and(|kind| kind.fields.is_empty())
    }
}

pub(crate) struct List {
    pub items: RefCell<Vec<Value>>,
    pub label: Label,
}

impl List {
    pub fn new(items: Vec<Value>) -> Rc<Self> {
        let list = Rc::new(Self { items: RefCell::new(items), label: Label::default() });
        heap::track(&list);
        list
    }
}

#[derive(Default)]
pub(crate) struct Dict {
    pub entries: RefCell<IndexMap<Key, Value, FxBuildHasher>>,
    pub label: Label,
    /// Whether it stands for a dict of PyTorch's that has more keys, so that a missing one is no `KeyError`.
    pub is_partial: std::cell::Cell<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum DictPart {
    Keys,
    Values,
    Items,
}

impl Dict {
    pub fn new() -> Rc<Self> {
        let dict = Rc::new(Self::default());
        heap::track(&dict);
        dict
    }

    pub fn get(&self, key: &Key) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    pub fn insert(&self, key: Key, value: Value) {
        let replaced = self.entries.borrow_mut().insert(key, value);
        drop(replaced);
    }

    pub fn part_at(&self, part: DictPart, index: usize) -> Option<Value> {
        let entries = self.entries.borrow();
        let (key, value) = entries.get_index(index)?;
        Some(match part {
            DictPart::Keys => key.0.clone(),
            DictPart::Values => value.clone(),
            DictPart::Items => Value::tuple(vec![key.0.clone(), value.clone()]),
        })
    }

    /// Integers come in rising order, which is CPython's for small ones; anything else comes as it was added.
    pub fn members(&self) -> Vec<Value> {
        let mut members: Vec<Value> =
            self.entries.borrow().keys().map(|key| key.0.clone()).collect();
        if members.iter().all(|member| matches!(member, Value::Int(_))) {
            members.sort_by_key(|member| member.int().ok());
        }
        members
    }
}

/// A value that is known to be hashable.
#[derive(Clone)]
pub(crate) struct Key(Value);

impl Key {
    const MAX_PARTS: u64 = 10_000;
    const MAX_DEPTH: u32 = 100;

    /// Also gives the work of hashing it.
    pub fn new(value: &Value) -> Outcome<(Self, u64)> {
        fn weigh(value: &Value, depth: u32, parts: &mut u64) -> Outcome<u64> {
            *parts += 1;
            match value {
                _ if depth > Key::MAX_DEPTH || *parts > Key::MAX_PARTS => {
                    Err(Fault::limit("this key passes the limit of 10,000 parts or 100 levels"))
                }
                Value::Tuple(tuple) => tuple
                    .items
                    .iter()
                    .try_fold(1, |sum, item| Ok(sum + weigh(item, depth + 1, parts)?)),
                Value::Str(text) => Ok(1 + text.len() as u64 / 64),
                Value::BigInt(whole) => Ok(1 + whole.bits() / 512),
                Value::List(_) | Value::Dict(_) | Value::Set(_) | Value::DictView(..) => {
                    raise!(TypeError, "unhashable type: '{}'", value.type_name())
                }
                Value::Instance(instance) if instance.class.find("__eq__").is_some() => {
                    raise!(TypeError, "unhashable type: '{}'", value.type_name())
                }
                _ => Ok(1),
            }
        }
        Ok((Self(value.clone()), weigh(value, 0, &mut 0)?))
    }

    /// For a value that is plainly hashable.
    pub fn trusted(value: Value) -> Self {
        Self(value)
    }

    pub fn value(&self) -> &Value {
        &self.0
    }

    /// Equality of hashable values.
    pub fn same(a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Str(a), Value::Str(b)) => a == b,
            (Value::Float(a), Value::Float(b)) => a == b || a.to_bits() == b.to_bits(),
            (Value::Tuple(a), Value::Tuple(b)) | (Value::Wrapped(_, a), Value::Wrapped(_, b))
                if a.items.len() == b.items.len() =>
            {
                Rc::ptr_eq(a, b) || a.items.iter().zip(&b.items).all(|(a, b)| Self::same(a, b))
            }
            (Value::Handle(a), Value::Handle(b)) => {
                Rc::ptr_eq(a, b) || a.key().is_some_and(|key| b.key() == Some(key))
            }
            (Value::Complex(a), Value::Complex(b)) if a.is_nan() => b.is_nan(),
            (Value::Module(a), Value::Module(b)) => a == b,
            (Value::DType(a), Value::DType(b)) => a == b,
            (Value::Range(a), Value::Range(b)) => {
                a.len() == b.len() && (0..a.len().min(2)).all(|i| a.at(i) == b.at(i))
            }
            (Value::None, Value::None)
            | (Value::Ellipsis, Value::Ellipsis)
            | (Value::NotImplemented, Value::NotImplemented) => true,
            _ => numbers::equal(a, b)
                .unwrap_or_else(|| a.address().is_some() && a.address() == b.address()),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        Self::same(&self.0, &other.0)
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fn feed<H: Hasher>(value: &Value, state: &mut H) {
            match value {
                Value::Str(text) => text.hash(state),
                Value::Int(whole) => whole.hash(state),
                Value::Bool(flag) => i64::from(*flag).hash(state),
                Value::Float(real) if real.fract() != 0.0 => real.to_bits().hash(state),
                Value::Float(real) if real.abs() < 2f64.powi(63) || *real == i64::MIN as f64 => {
                    (*real as i64).hash(state)
                }
                Value::Float(real) => num_traits::FromPrimitive::from_f64(*real)
                    .unwrap_or(num_bigint::BigInt::ZERO)
                    .hash(state),
                Value::BigInt(whole) => whole.hash(state),
                Value::Complex(complex) => {
                    feed(&Value::Float(complex.re + complex.im * 0.618), state)
                }
                Value::Tuple(tuple) => tuple.items.iter().for_each(|item| feed(item, state)),
                Value::Handle(handle) if handle.key().is_some() => handle.key().hash(state),
                Value::Wrapped(..) => {}
                other => other.address().hash(state),
            }
        }
        feed(&self.0, state);
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn len(&self) -> u64 {
        let ahead = if self.step > 0 { self.start < self.stop } else { self.start > self.stop };
        if ahead { self.start.abs_diff(self.stop).div_ceil(self.step.unsigned_abs()) } else { 0 }
    }

    pub fn at(&self, index: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(index as i64))
    }

    pub fn indices(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.len()).map(move |index| self.at(index) as usize)
    }
}

/// The indices that a slice picks from a sequence.
pub(crate) fn slice_bounds(slice: &Tuple, length: u64) -> Outcome<Range> {
    let part = |index: usize| match slice.items[index].given() {
        None => Ok(None),
        Some(Value::BigInt(whole)) => {
            Ok(Some(if **whole < 0.into() { -i64::MAX } else { i64::MAX }))
        }
        Some(part) => part
            .int()
            .map(Some)
            .map_err(|_| exception!(TypeError, "slice indices must be integers or None")),
    };
    let (length, step) = (length.min(i64::MAX as u64) as i64, part(2)?.unwrap_or(1));
    if step == 0 {
        return raise!(ValueError, "slice step cannot be zero");
    }
    let (first, past) = if step > 0 { (0, length) } else { (length - 1, -1) };
    let place = |bound: i64| {
        (if bound < 0 { bound + length } else { bound }).clamp(first.min(past), first.max(past))
    };
    Ok(Range { start: part(0)?.map_or(first, place), stop: part(1)?.map_or(past, place), step })
}

//! Tuples, lists, ranges and slices.

use super::{Value, heap};
use crate::fault::Outcome;
use crate::ops::naming::Label;
use crate::{exception, raise};
use std::cell::RefCell;
use std::rc::Rc;

pub struct Tuple {
    pub items: Vec<Value>,
    pub(crate) label: Label,
}

impl Tuple {
    pub fn new(items: Vec<Value>) -> Rc<Self> {
        Rc::new(Self { items, label: Label::default() })
    }
}

pub struct List {
    /// Never keep it borrowed across an `await`. [`crate::ops::append`] also names the item.
    pub items: RefCell<Vec<Value>>,
    pub(crate) label: Label,
}

impl List {
    pub fn new(items: Vec<Value>) -> Rc<Self> {
        heap::tracked(Self { items: RefCell::new(items), label: Label::default() })
    }

    /// Drops the items from the back, as CPython does.
    pub fn clear(&self) {
        heap::release_backwards(self.items.take());
    }
}

impl Drop for Tuple {
    fn drop(&mut self) {
        heap::release_backwards(std::mem::take(&mut self.items));
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.clear();
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn len(&self) -> u64 {
        if self.is_empty() {
            return 0;
        }
        self.start.abs_diff(self.stop).div_ceil(self.step.unsigned_abs())
    }

    pub fn is_empty(&self) -> bool {
        if self.step > 0 { self.start >= self.stop } else { self.start <= self.stop }
    }

    pub fn at(&self, index: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(index as i64))
    }

    /// Its numbers, for one that [`Slice::bounds`] gave.
    pub fn indices(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.len()).map(move |index| self.at(index) as usize)
    }
}

/// An omitted part is `None`.
pub struct Slice {
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

impl Slice {
    pub fn parts(&self) -> [&Value; 3] {
        [&self.start, &self.stop, &self.step]
    }

    /// The indices that it picks from a sequence, if its parts are plain integers.
    /// [`crate::ops::slice_bounds`] takes any.
    pub fn bounds(&self, length: u64) -> Outcome<Range> {
        let length = length.min(i64::MAX as u64) as i64;
        let step = bound(&self.step)?.unwrap_or(1).max(-i64::MAX);
        if step == 0 {
            return raise!(ValueError, "slice step cannot be zero");
        }
        let first = if step > 0 { 0 } else { length - 1 };
        let past = if step > 0 { length } else { -1 };
        let place = |bound: i64| {
            (if bound < 0 { bound + length } else { bound }).clamp(first.min(past), first.max(past))
        };
        let start = bound(&self.start)?.map_or(first, place);
        Ok(Range { start, stop: bound(&self.stop)?.map_or(past, place), step })
    }
}

fn bound(part: &Value) -> Outcome<Option<i64>> {
    match part.base() {
        Value::None => Ok(None),
        Value::BigInt(whole) => Ok(Some(if **whole < 0.into() { -i64::MAX } else { i64::MAX })),
        _ => part.int().map(Some).map_err(|_| {
            exception!(
                TypeError,
                "slice indices must be integers or None or have an __index__ method"
            )
        }),
    }
}

impl Drop for Slice {
    fn drop(&mut self) {
        if !self.parts().into_iter().all(Value::is_immediate) {
            heap::release([&mut self.step, &mut self.start, &mut self.stop].map(std::mem::take));
        }
    }
}

//! The iterators of the built-in types, and of `enumerate`, `zip`, `map` and `filter`.

use super::{DictPart, Str, Value, heap};
use crate::native::NativeClass;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// What an iterator's source is, and what its position counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum IterKind {
    /// No source; the position is the next number.
    Range { step: i64, stop: i64 },
    /// Anything indexed by position, forwards or backwards.
    Indexed { step: i64 },
    /// A string; the position is in bytes.
    Characters,
    /// A dict that must keep this length.
    Dict { part: DictPart, length: usize },
    /// A set that must keep this length.
    Set { length: usize },
    /// An iterator; the position is the next count.
    Enumerate,
    /// A tuple of iterators.
    Zip { strict: bool },
    /// A tuple of a function and then iterators.
    Map,
    /// A tuple of a function or `None`, and an iterator.
    Filter,
    /// A tuple of a function and the value that ends the calls.
    Calls,
}

pub struct Iter {
    pub(crate) class: &'static NativeClass,
    pub(crate) kind: IterKind,
    /// Unbound at the end, so that a finished loop keeps nothing alive.
    pub(crate) source: RefCell<Value>,
    pub(crate) position: Cell<i64>,
}

/// What an iterator can do without calling the program.
pub(crate) enum Step {
    Item(Value),
    End,
    /// Nothing has changed.
    NeedsCall,
}

impl Iter {
    pub(crate) fn over(
        class: &'static NativeClass,
        kind: IterKind,
        source: Value,
        at: i64,
    ) -> Value {
        let source = RefCell::new(source);
        Value::Iterator(Rc::new(Self { class, kind, source, position: Cell::new(at) }))
    }

    #[inline(always)]
    pub(crate) fn step(&self) -> Step {
        let position = self.position.get();
        if let IterKind::Range { step, stop } = self.kind {
            if if step > 0 { position >= stop } else { position <= stop } {
                return Step::End;
            }
            self.position.set(position.saturating_add(step));
            return Step::Item(Value::Int(position));
        }
        self.step_or_finish(position)
    }

    #[inline(never)]
    fn step_or_finish(&self, position: i64) -> Step {
        let step = self.step_source(position);
        if matches!(step, Step::End) {
            self.source.take();
        }
        step
    }

    #[inline(always)]
    fn step_source(&self, position: i64) -> Step {
        let index = usize::try_from(position).unwrap_or(usize::MAX);
        let after = |(at, item): (usize, Value)| (at as i64 + 1, item);
        let found = match (self.kind, &*self.source.borrow()) {
            (IterKind::Indexed { step }, Value::List(list)) => {
                list.items.borrow().get(index).map(|item| (position + step, item.clone()))
            }
            (IterKind::Indexed { step }, Value::Tuple(tuple)) => {
                tuple.items.get(index).map(|item| (position + step, item.clone()))
            }
            (IterKind::Characters, Value::Str(text)) => (text[index..].chars().next())
                .map(|next| (position + next.len_utf8() as i64, Str::from(next).into())),
            (IterKind::Dict { part, length }, Value::Dict(dict)) if dict.len() == length => {
                dict.part_from(part, index).map(after)
            }
            (IterKind::Set { length }, Value::Set(set) | Value::FrozenSet(set))
                if set.len() == length =>
            {
                set.member_from(index).map(after)
            }
            (IterKind::Enumerate, source) if position < i64::MAX && is_direct(source) => {
                next_direct(source)
                    .map(|item| (position + 1, Value::tuple(vec![position.into(), item])))
            }
            (IterKind::Zip { strict: false }, Value::Tuple(sources))
                if !sources.items.is_empty() && sources.items.iter().all(is_direct) =>
            {
                let items: Option<Vec<Value>> = sources.items.iter().map(next_direct).collect();
                items.map(|items| (0, Value::tuple(items)))
            }
            (_, Value::Unbound) => None,
            _ => return Step::NeedsCall,
        };
        found.map_or(Step::End, |(position, item)| {
            self.position.set(position);
            Step::Item(item)
        })
    }
}

/// Whether it is an iterator whose next step reads a container and cannot fail.
fn is_direct(value: &Value) -> bool {
    let Value::Iterator(iterator) = value else { return false };
    match (iterator.kind, &*iterator.source.borrow()) {
        (IterKind::Range { .. } | IterKind::Characters, _) => true,
        (IterKind::Indexed { .. }, Value::List(_) | Value::Tuple(_)) => true,
        (IterKind::Dict { length, .. }, Value::Dict(dict)) => dict.len() == length,
        _ => false,
    }
}

fn next_direct(value: &Value) -> Option<Value> {
    let Value::Iterator(iterator) = value else { return None };
    if let Step::Item(item) = iterator.step() { Some(item) } else { None }
}

impl Drop for Iter {
    fn drop(&mut self) {
        if !self.source.get_mut().is_immediate() {
            heap::release(self.source.take());
        }
    }
}

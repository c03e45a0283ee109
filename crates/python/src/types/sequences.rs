//! `list` and `tuple`.

use super::searching::Bound;
use crate::fault::Outcome;
use crate::native::{Keywords, Omittable, Rest};
use crate::value::{Class, List, Object, Tuple, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::rc::Rc;

/// Moving this many items costs one unit of work.
const MOVES_PER_UNIT: usize = 32;

/// Where an index points, if that is inside.
pub(super) fn position(index: i64, length: usize) -> Option<usize> {
    let from_start = if index < 0 { index + length as i64 } else { index };
    usize::try_from(from_start).ok().filter(|&at| at < length)
}

/// Where an index points, or the nearer end.
pub(super) fn clamped(index: i64, length: usize) -> usize {
    (if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize
}

/// A list or a tuple. A comparison may change a list, so items are fetched one at a time.
#[derive(Clone, Copy)]
enum Items<'a> {
    List(&'a List),
    Tuple(&'a Tuple),
}

impl Items<'_> {
    fn get(self, at: usize) -> Option<Value> {
        match self {
            Self::List(list) => list.items.borrow().get(at).cloned(),
            Self::Tuple(tuple) => tuple.items.get(at).cloned(),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::List(list) => list.items.borrow().len(),
            Self::Tuple(tuple) => tuple.items.len(),
        }
    }

    async fn find(
        self,
        vm: &Vm,
        wanted: &Value,
        start: usize,
        stop: usize,
    ) -> Outcome<Option<usize>> {
        for at in start..stop {
            let Some(item) = self.get(at) else { break };
            vm.charge(1)?;
            if item.is(wanted) || ops::equal(vm, &item, wanted).await? {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    async fn index(self, vm: &Vm, wanted: &Value, bounds: [Bound; 2]) -> Outcome<usize> {
        let [start, stop] = bounds.map(|bound| bound.0.map(|index| clamped(index, self.len())));
        match (self.find(vm, wanted, start.unwrap_or(0), stop.unwrap_or(usize::MAX)).await?, self) {
            (Some(at), _) => Ok(at),
            (None, Self::Tuple(_)) => raise!(ValueError, "tuple.index(x): x not in tuple"),
            (None, _) => raise!(ValueError, "{} is not in list", ops::repr(vm, wanted).await?),
        }
    }

    async fn count(self, vm: &Vm, wanted: &Value) -> Outcome<usize> {
        let mut count = 0;
        let mut start = 0;
        while let Some(at) = self.find(vm, wanted, start, usize::MAX).await? {
            count += 1;
            start = at + 1;
        }
        Ok(count)
    }
}

/// Notes a change that moves the items from `at` on.
fn changing(vm: &Vm, list: &Rc<List>, at: usize) -> Outcome<()> {
    vm.changes(&list.clone().into());
    vm.charge((list.items.borrow().len().saturating_sub(at) / MOVES_PER_UNIT) as u64)
}

natives!(
    pub(super) const LIST: Natives;

    fn __new__(vm: &Vm, #[positional] class: Rc<Class>, _args: Rest, _kwargs: Keywords) -> Outcome {
        vm.charge_items(0)?;
        Ok(Object::with_base(class, Value::list(Vec::new())))
    }

    async fn __init__(vm: &Vm, this: &Rc<List>, #[positional] iterable: Omittable) -> Outcome<()> {
        this.clear();
        match iterable.0 {
            Some(iterable) => ops::extend(vm, this, &iterable).await,
            None => Ok(()),
        }
    }

    fn append(vm: &Vm, this: &Rc<List>, #[positional] object: Value) -> Outcome<()> {
        ops::append(vm, this, object)
    }

    async fn extend(vm: &Vm, this: &Rc<List>, #[positional] iterable: &Value) -> Outcome<()> {
        ops::extend(vm, this, iterable).await
    }

    fn insert(vm: &Vm, this: &Rc<List>, index: i64, #[positional] object: Value) -> Outcome<()> {
        let at = clamped(index, this.items.borrow().len());
        changing(vm, this, at)?;
        ops::append(vm, this, object)?;
        this.items.borrow_mut()[at..].rotate_right(1);
        Ok(())
    }

    fn pop(
        vm: &Vm,
        this: &Rc<List>,
        #[default(-1)]
        #[positional]
        index: i64,
    ) -> Outcome {
        let length = this.items.borrow().len();
        match position(index, length) {
            Some(at) => changing(vm, this, at).map(|()| this.items.borrow_mut().remove(at)),
            None if length == 0 => raise!(IndexError, "pop from empty list"),
            None => raise!(IndexError, "pop index out of range"),
        }
    }

    async fn remove(vm: &Vm, this: &Rc<List>, #[positional] value: &Value) -> Outcome<()> {
        let Some(at) = Items::List(this).find(vm, value, 0, usize::MAX).await? else {
            return raise!(ValueError, "list.remove(x): x not in list");
        };
        changing(vm, this, at)?;
        if at < Items::List(this).len() {
            // It must die after the list is no longer borrowed.
            let _removed = this.items.borrow_mut().remove(at);
        }
        Ok(())
    }

    fn clear(vm: &Vm, this: &Rc<List>) -> Outcome<()> {
        changing(vm, this, 0).map(|()| this.clear())
    }

    fn reverse(vm: &Vm, this: &Rc<List>) -> Outcome<()> {
        changing(vm, this, 0).map(|()| this.items.borrow_mut().reverse())
    }

    fn copy(_: &Vm, this: &Rc<List>) -> Outcome<Vec<Value>> {
        Ok(this.items.borrow().clone())
    }

    async fn sort(
        vm: &Vm,
        this: &Rc<List>,
        #[keyword] key: Option<&Value>,
        #[default(false)] reverse: bool,
    ) -> Outcome<()> {
        changing(vm, this, 0)?;
        // As in CPython, the list looks empty while it is being sorted.
        let items = this.items.take();
        let (items, result) = match ops::sorted(vm, items.clone(), key, reverse).await {
            Ok(sorted) => (sorted, Ok(())),
            Err(fault) => (items, Err(fault)),
        };
        if !this.items.replace(items).is_empty() && result.is_ok() {
            return raise!(ValueError, "list modified during sort");
        }
        result
    }

    async fn index(
        vm: &Vm,
        this: &Rc<List>,
        value: &Value,
        start: Bound,
        #[positional] stop: Bound,
    ) -> Outcome<usize> {
        Items::List(this).index(vm, value, [start, stop]).await
    }

    async fn count(vm: &Vm, this: &Rc<List>, #[positional] value: &Value) -> Outcome<usize> {
        Items::List(this).count(vm, value).await
    }
);

natives!(
    pub(super) const TUPLE: Natives;

    async fn __new__(vm: &Vm, class: Rc<Class>, #[positional] iterable: Omittable) -> Outcome {
        let tuple = match iterable.0 {
            Some(tuple @ Value::Tuple(_)) => tuple,
            Some(iterable) => Value::tuple(ops::collect(vm, &iterable).await?),
            None => Value::tuple(Vec::new()),
        };
        Ok(Object::with_base(class, tuple))
    }

    async fn index(
        vm: &Vm,
        this: &Rc<Tuple>,
        value: &Value,
        start: Bound,
        #[positional] stop: Bound,
    ) -> Outcome<usize> {
        Items::Tuple(this).index(vm, value, [start, stop]).await
    }

    async fn count(vm: &Vm, this: &Rc<Tuple>, #[positional] value: &Value) -> Outcome<usize> {
        Items::Tuple(this).count(vm, value).await
    }
);

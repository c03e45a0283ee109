//! `iter`, `next`, and the built-in classes that make iterators from others.

use crate::classes::iterators;
use crate::exceptions::StopIteration;
use crate::fault::Outcome;
use crate::native::{Omittable, Rest};
use crate::value::{DictPart, Iter, IterKind, Range, Step, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};

const BACKWARDS: IterKind = IterKind::Indexed { step: -1 };

/// `reversed` for a list, a dict or a range.
pub(super) fn backwards(vm: &Vm, sequence: &Value) -> Outcome {
    let last = sequence.plain_length().unwrap_or(0).wrapping_sub(1);
    Ok(match sequence {
        Value::Range(range) => {
            let Range { start, step, .. } = **range;
            let stop = if range.is_empty() { range.at(last) } else { start.saturating_sub(step) };
            let kind = IterKind::Range { step: step.saturating_neg(), stop };
            Iter::over(&iterators::RANGE, kind, Value::Unbound, range.at(last))
        }
        Value::Dict(dict) => return dict_backwards(vm, dict, DictPart::Keys),
        _ => Iter::over(&iterators::LIST_BACKWARDS, BACKWARDS, sequence.clone(), last as i64),
    })
}

pub(super) fn dict_backwards(vm: &Vm, dict: &crate::Dict, part: DictPart) -> Outcome {
    vm.charge_items(dict.len() as u64)?;
    let parts = Value::tuple(dict.parts(part));
    Ok(Iter::over(&iterators::DICT_BACKWARDS, BACKWARDS, parts, dict.len() as i64 - 1))
}

/// A tuple of `first` and then an iterator over each iterable.
async fn sources(vm: &Vm, first: Option<Value>, iterables: &[Value]) -> Outcome {
    let mut sources = Vec::from_iter(first);
    for iterable in iterables {
        sources.push(ops::iterate(vm, iterable).await?);
    }
    Ok(Value::tuple(sources))
}

fn next_at_once(_: &Vm, arguments: &[Value]) -> Option<Value> {
    let [Value::Iterator(iterator)] = arguments else { return None };
    if let Step::Item(item) = iterator.step() { Some(item) } else { None }
}

natives!(
    pub(crate) const FUNCTIONS: Natives;

    async fn iter(vm: &Vm, iterable: Value, #[positional] sentinel: Omittable) -> Outcome {
        match sentinel.0 {
            None => ops::iterate(vm, &iterable).await,
            Some(_) if !ops::is_callable(vm, &iterable) => {
                raise!(TypeError, "iter(v, w): v must be callable")
            }
            Some(sentinel) => {
                let source = Value::tuple(vec![iterable, sentinel]);
                Ok(Iter::over(&iterators::CALLS, IterKind::Calls, source, 0))
            }
        }
    }

    #[shortcut(next_at_once)]
    async fn next(vm: &Vm, iterator: &Value, #[positional] default: Omittable) -> Outcome {
        match (iterator, default.0) {
            (_, Some(default)) => Ok(ops::next(vm, iterator).await?.unwrap_or(default)),
            (Value::Iterator(_) | Value::Generator(_), _) => {
                ops::send(vm, iterator, Value::None).await?.or_stop(vm)
            }
            _ => match ops::call_special_named(vm, iterator, &vm.names.next, []).await? {
                Some(item) => Ok(item),
                None => raise!(TypeError, "'{}' object is not an iterator", iterator.type_name()),
            },
        }
    }
);

natives!(
    pub(crate) const ITERATOR: Natives;

    fn __iter__(_: &Vm, this: Value) -> Outcome {
        Ok(this)
    }

    async fn __next__(vm: &Vm, this: &Value) -> Outcome {
        ops::next(vm, this).await?.ok_or_else(|| crate::Fault::new(&StopIteration, ""))
    }
);

natives!(
    pub(crate) const ENUMERATE: Natives;

    async fn __new__(
        vm: &Vm,
        _class: &Value,
        iterable: &Value,
        #[default(0)] start: i64,
    ) -> Outcome {
        let source = ops::iterate(vm, iterable).await?;
        Ok(Iter::over(&iterators::ENUMERATE, IterKind::Enumerate, source, start))
    }
);

natives!(
    pub(crate) const ZIP: Natives;

    async fn __new__(
        vm: &Vm,
        _class: &Value,
        iterables: Rest,
        #[default(false)] strict: bool,
    ) -> Outcome {
        let source = sources(vm, None, &iterables.0).await?;
        Ok(Iter::over(&iterators::ZIP, IterKind::Zip { strict }, source, 0))
    }
);

natives!(
    pub(crate) const MAP: Natives;

    async fn __new__(
        vm: &Vm,
        _class: &Value,
        #[positional] function: Value,
        iterables: Rest,
    ) -> Outcome {
        if iterables.0.is_empty() {
            return raise!(TypeError, "map() must have at least two arguments.");
        }
        let source = sources(vm, Some(function), &iterables.0).await?;
        Ok(Iter::over(&iterators::MAP, IterKind::Map, source, 0))
    }
);

natives!(
    pub(crate) const FILTER: Natives;

    async fn __new__(
        vm: &Vm,
        _class: &Value,
        function: Value,
        #[positional] iterable: Value,
    ) -> Outcome {
        let source = sources(vm, Some(function), &[iterable]).await?;
        Ok(Iter::over(&iterators::FILTER, IterKind::Filter, source, 0))
    }
);

natives!(
    pub(crate) const REVERSED: Natives;

    async fn __new__(vm: &Vm, _class: &Value, #[positional] sequence: Value) -> Outcome {
        if let Some(iterator) = ops::call_special(vm, &sequence, "__reversed__", []).await? {
            return Ok(iterator);
        }
        let class = vm.type_of(&sequence);
        let declines = class.find(&crate::Str::interned("__reversed__")).is_some();
        if declines || class.find(&vm.names.getitem).is_none() {
            return raise!(TypeError, "'{}' object is not reversible", sequence.type_name());
        }
        let last = ops::length(vm, &sequence).await? as i64 - 1;
        Ok(Iter::over(&iterators::REVERSED, BACKWARDS, sequence, last))
    }
);

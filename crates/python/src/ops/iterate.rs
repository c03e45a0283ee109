//! Iteration and unpacking.

use super::{Resumed, call, call_special_named, equal, is_dynamic, item, truth};
use crate::classes::iterators;
use crate::exceptions::{IndexError, StopIteration};
use crate::fault::{Outcome, Pending};
use crate::objects::views::DictView;
use crate::progress::cost;
use crate::raise;
use crate::value::{Dict, DictPart, Generator, Iter, IterKind, Step, Value, heap};
use crate::vm::run::{self, Exit};
use crate::vm::{Frame, Vm};
use std::rc::Rc;

const FORWARDS: IterKind = IterKind::Indexed { step: 1 };

pub(crate) fn dict_iterator(dict: &Rc<Dict>, part: DictPart) -> Value {
    let kind = IterKind::Dict { part, length: dict.len() };
    Iter::over(&iterators::DICT[part as usize], kind, dict.clone().into(), 0)
}

/// `iter(value)` for the built-in types.
#[inline]
pub(crate) fn plain_iterator(vm: &Vm, value: &Value) -> Option<Value> {
    let over = |class, kind| Iter::over(class, kind, value.clone(), 0);
    Some(match value {
        Value::Iterator(_) | Value::Generator(_) => value.clone(),
        Value::Range(range) => {
            let kind = IterKind::Range { step: range.step, stop: range.stop };
            Iter::over(&iterators::RANGE, kind, Value::Unbound, range.start)
        }
        Value::List(_) => over(&iterators::LIST, FORWARDS),
        Value::Tuple(_) => over(&iterators::TUPLE, FORWARDS),
        Value::Bytes(_) => over(&iterators::BYTES, FORWARDS),
        Value::Str(_) => over(&iterators::STR, IterKind::Characters),
        Value::Dict(dict) => dict_iterator(dict, DictPart::Keys),
        Value::Set(set) | Value::FrozenSet(set) => {
            vm.spend(set.idle_work());
            over(&iterators::SET, IterKind::Set { length: set.len() })
        }
        _ => value.payload().map(|DictView { dict, part }| dict_iterator(dict, *part))?,
    })
}

/// Whether `iter(value)` has something to try.
pub fn is_iterable(vm: &Vm, value: &Value) -> bool {
    let class = vm.type_of(value);
    class
        .find(&vm.names.iter)
        .or_else(|| class.find(&vm.names.getitem))
        .is_some_and(|it| !it.is_none())
}

/// Python's `iter`.
pub async fn iterate(vm: &Vm, value: &Value) -> Outcome {
    vm.charge(cost::OBJECT)?;
    if let Some(iterator) = plain_iterator(vm, value) {
        return Ok(iterator);
    }
    if !is_iterable(vm, value) {
        return raise!(TypeError, "'{}' object is not iterable", value.type_name());
    }
    match call_special_named(vm, value, &vm.names.iter, []).await? {
        Some(iterator) if vm.type_of(&iterator).find(&vm.names.next).is_some() => Ok(iterator),
        Some(other) => {
            raise!(TypeError, "iter() returned non-iterator of type '{}'", other.type_name())
        }
        None => Ok(Iter::over(&iterators::INDEXED, FORWARDS, value.clone(), 0)),
    }
}

/// The next item, or `None` at the end.
pub async fn next(vm: &Vm, iterator: &Value) -> Outcome<Option<Value>> {
    vm.charge(2)?;
    match iterator {
        _ if needs_attention(vm) => {}
        Value::Iterator(plain) => match plain.step() {
            Step::Item(item) => return Ok(Some(item)),
            Step::End => return Ok(None),
            Step::NeedsCall => {}
        },
        Value::Generator(generator) => {
            let exit = advance_generator(vm, generator).await?;
            return Ok(if let Exit::Yielded(item) = exit { Some(item) } else { None });
        }
        _ => {}
    }
    until_stop(next_or_stop(vm, iterator).await)
}

fn needs_attention(vm: &Vm) -> bool {
    vm.left.get() <= vm.pause_at() || heap::has_finalizers()
}

async fn advance_generator(vm: &Vm, generator: &Rc<Generator>) -> Outcome<Exit> {
    let Some(mut frame) = Frame::resume(generator)? else { return Ok(Exit::Returned(Value::None)) };
    if frame.next > 0 {
        frame.push(Value::None);
    }
    run::run(vm, frame, None).await
}

/// The next item of a generator, whose result is a `StopIteration` unless it is `None`.
async fn generator_item(vm: &Vm, generator: &Rc<Generator>) -> Outcome<Option<Value>> {
    match advance_generator(vm, generator).await? {
        Exit::Yielded(item) => Ok(Some(item)),
        Exit::Returned(Value::None) => Ok(None),
        Exit::Returned(result) => Resumed::Returned(result).or_stop(vm).map(Some),
    }
}

/// As [`next`], but a `StopIteration` stays one, since it may carry a value.
pub(super) fn next_or_stop<'a>(vm: &'a Vm, iterator: &'a Value) -> Pending<'a, Option<Value>> {
    Box::pin(async move {
        // A loop in native code passes through here, and has no instructions to do this between.
        if needs_attention(vm) {
            Box::pin(run::attend(vm)).await?;
        }
        match iterator {
            Value::Generator(generator) => generator_item(vm, generator).await,
            Value::Iterator(iterator) => match iterator.step() {
                Step::Item(item) => Ok(Some(item)),
                Step::End => Ok(None),
                Step::NeedsCall => Box::pin(advance(vm, iterator)).await,
            },
            _ => match call_special_named(vm, iterator, &vm.names.next, []).await {
                Ok(None) => {
                    raise!(TypeError, "'{}' object is not an iterator", iterator.type_name())
                }
                other => other,
            },
        }
    })
}

fn until_stop(next: Outcome<Option<Value>>) -> Outcome<Option<Value>> {
    next.or_else(|fault| if fault.is_a(&StopIteration) { Ok(None) } else { Err(fault) })
}

/// The next item of an iterator that another one wraps.
async fn inner_next(vm: &Vm, iterator: &Value) -> Outcome<Option<Value>> {
    match iterator {
        Value::Iterator(plain)
            if vm.left.get() > vm.pause_at()
                && let Step::Item(item) = plain.step() =>
        {
            vm.charge(2).map(|()| Some(item))
        }
        Value::Generator(generator) if !needs_attention(vm) => generator_item(vm, generator).await,
        _ => next_or_stop(vm, iterator).await,
    }
}

async fn advance(vm: &Vm, iterator: &Iter) -> Outcome<Option<Value>> {
    let _nested = vm.nest()?;
    vm.charge(cost::OBJECT)?;
    let source = iterator.source.borrow().clone();
    let sources = if let Value::Tuple(tuple) = &source { &tuple.items[..] } else { &[] };
    let position = iterator.position.get();
    let found = match (iterator.kind, sources) {
        (IterKind::Dict { .. }, _) => {
            return raise!(RuntimeError, "dictionary changed size during iteration");
        }
        (IterKind::Set { .. }, _) => {
            return raise!(RuntimeError, "Set changed size during iteration");
        }
        (IterKind::Enumerate, _) => {
            let found = inner_next(vm, &source).await?;
            iterator.position.set(position.wrapping_add(found.is_some().into()));
            return Ok(found.map(|item| Value::tuple(vec![position.into(), item])));
        }
        (IterKind::Zip { strict }, _) => {
            return Ok(next_of_each(vm, sources, strict).await?.map(Value::tuple));
        }
        (IterKind::Map, [function, iterators @ ..]) => {
            let Some(items) = next_of_each(vm, iterators, false).await? else { return Ok(None) };
            return call(vm, function.clone(), items.clone()).await.map(Some);
        }
        (IterKind::Filter, [test, inner]) => return next_passing(vm, test, inner).await,
        (IterKind::Calls, [function, sentinel]) => {
            match until_stop(call(vm, function.clone(), []).await.map(Some))? {
                Some(item) if !equal(vm, &item, sentinel).await? => Some(item),
                _ => None,
            }
        }
        (IterKind::Indexed { step }, _) if position >= 0 => {
            iterator.position.set(position + step);
            match item(vm, &source, &position.into()).await {
                Err(fault) if fault.is_a(&IndexError) || fault.is_a(&StopIteration) => None,
                item => Some(item?),
            }
        }
        _ => None,
    };
    if found.is_none() {
        iterator.source.take();
    }
    Ok(found)
}

async fn next_passing(vm: &Vm, test: &Value, iterator: &Value) -> Outcome<Option<Value>> {
    while let Some(item) = inner_next(vm, iterator).await? {
        let verdict = match test.given() {
            Some(test) => call(vm, test.clone(), [item.clone()]).await?,
            None => item.clone(),
        };
        if truth(vm, &verdict).await? {
            return Ok(Some(item));
        }
    }
    Ok(None)
}

async fn next_of_each(vm: &Vm, iterators: &[Value], strict: bool) -> Outcome<Option<Vec<Value>>> {
    let uneven = |index: usize, how: &str| {
        let others =
            if index == 1 { "argument 1".to_owned() } else { format!("arguments 1-{index}") };
        raise!(ValueError, "zip() argument {} is {how} than {others}", index + 1)
    };
    let mut items = Vec::with_capacity(iterators.len());
    for (index, iterator) in iterators.iter().enumerate() {
        let found = inner_next(vm, iterator).await;
        match if strict { until_stop(found) } else { found }? {
            Some(_) if items.len() < index => return uneven(index, "longer"),
            Some(item) => items.push(item),
            None if !strict => return Ok(None),
            None if !items.is_empty() => return uneven(index, "shorter"),
            None => {}
        }
    }
    Ok((!items.is_empty()).then_some(items))
}

/// Every item of an iterable.
pub async fn collect(vm: &Vm, iterable: &Value) -> Outcome<Vec<Value>> {
    vm.charge_items(iterable.plain_length().unwrap_or(0))?;
    match iterable {
        Value::List(_) | Value::Tuple(_) => return Ok(iterable.sequence().unwrap_or_default()),
        Value::Range(range) => return Ok((0..range.len()).map(|at| range.at(at).into()).collect()),
        _ => {}
    }
    let iterator = iterate(vm, iterable).await?;
    let mut items = Vec::new();
    while let Some(item) = next(vm, &iterator).await? {
        vm.spend(cost::ITEM);
        items.push(item);
    }
    Ok(items)
}

/// The values for `count` targets, of which the one at `star` gathers the rest in a list.
pub async fn unpack(
    vm: &Vm,
    iterable: &Value,
    count: usize,
    star: Option<usize>,
) -> Outcome<Vec<Value>> {
    if !is_dynamic(iterable) && iterable.plain_length() == Some(count as u64) && star.is_none() {
        return collect(vm, iterable).await;
    }
    if !is_iterable(vm, iterable) {
        return raise!(TypeError, "cannot unpack non-iterable {} object", iterable.type_name());
    }
    if let Some(star) = star {
        let mut items = collect(vm, iterable).await?;
        let Some(surplus) = (items.len() + 1).checked_sub(count) else {
            let least = count - 1;
            let got = items.len();
            return raise!(
                ValueError,
                "not enough values to unpack (expected at least {least}, got {got})"
            );
        };
        let gathered = Value::list(items.drain(star..star + surplus).collect());
        items.insert(star, gathered);
        return Ok(items);
    }
    let iterator = iterate(vm, iterable).await?;
    let mut items = Vec::new();
    while let Some(item) = next(vm, &iterator).await? {
        if items.len() == count {
            return raise!(ValueError, "too many values to unpack (expected {count})");
        }
        items.push(item);
    }
    if items.len() < count {
        return raise!(
            ValueError,
            "not enough values to unpack (expected {count}, got {})",
            items.len()
        );
    }
    Ok(items)
}

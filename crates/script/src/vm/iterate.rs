//! Iteration, and resuming generators.

use super::{Exit, Pending, Vm, cost};
use crate::fault::{Cause, Fault, Outcome, raise};
use crate::value::{DictPart, Generator, Iterator, IteratorKind, Value, heap};

pub(crate) enum Resumed {
    Yielded(Value),
    Returned(Value),
}

impl Vm {
    /// Python's `iter`.
    pub async fn iterate(&self, value: &Value) -> Outcome {
        self.charge(cost::OBJECT)?;
        let over = |kind| Iterator::value(kind, vec![value.clone()], 0);
        let indexed = IteratorKind::Indexed { step: 1 };
        Ok(match value {
            Value::Iterator(_) | Value::Generator(_) => value.clone(),
            Value::Range(range) => Iterator::value(
                IteratorKind::Range { step: range.step, stop: range.stop },
                Vec::new(),
                range.start,
            ),
            Value::Tensor(tensor) if tensor.view.shape.is_empty() => {
                return raise!(TypeError, "iteration over a 0-d tensor");
            }
            Value::List(_) | Value::Tuple(_) | Value::Tensor(_) => over(indexed),
            Value::Str(_) => over(IteratorKind::Characters),
            Value::Dict(dict) => over(IteratorKind::Dict {
                part: DictPart::Keys,
                length: dict.entries.borrow().len(),
            }),
            Value::DictView(part, dict) => {
                over(IteratorKind::Dict { part: *part, length: dict.entries.borrow().len() })
            }
            Value::Set(set) => {
                self.charge_items(set.entries.borrow().len() as u64)?;
                Iterator::value(indexed, vec![Value::tuple(set.members())], 0)
            }
            _ => match (self.call_special(value, "__iter__", []).await?, value) {
                (Some(iterator), _) => iterator,
                (None, Value::Instance(instance))
                    if instance.class.find("__getitem__").is_some() =>
                {
                    over(indexed)
                }
                _ => return raise!(TypeError, "'{}' object is not iterable", value.type_name()),
            },
        })
    }

    pub async fn next(&self, iterator: &Value) -> Outcome<Option<Value>> {
        self.charge(2)?;
        if let Value::Iterator(plain) = iterator
            && let Some(item) = self.next_plainly(plain)?
        {
            if item.is_none() {
                plain.sources.take();
            }
            return Ok(item);
        }
        self.next_through_code(iterator).await
    }

    /// `None` if the iterator needs more than a look at its source.
    fn next_plainly(&self, iterator: &Iterator) -> Outcome<Option<Option<Value>>> {
        let (position, sources) = (iterator.position.get(), iterator.sources.borrow());
        let index = usize::try_from(position).unwrap_or(usize::MAX);
        let (item, step) = match (iterator.kind, sources.first()) {
            (IteratorKind::Range { step, stop }, _) => (
                (if step > 0 { position < stop } else { position > stop })
                    .then_some(Value::Int(position)),
                step,
            ),
            (_, None) => (None, 0),
            (IteratorKind::Indexed { step }, Some(Value::List(list))) => {
                (list.items.borrow().get(index).cloned(), step)
            }
            (IteratorKind::Indexed { step }, Some(Value::Tuple(tuple))) => {
                (tuple.items.get(index).cloned(), step)
            }
            (IteratorKind::Characters, Some(Value::Str(text))) => {
                let length = text[index..].chars().next().map_or(0, char::len_utf8);
                self.spend(cost::ITEM);
                ((length > 0).then(|| text[index..index + length].into()), length as i64)
            }
            (
                IteratorKind::Dict { part, length },
                Some(Value::Dict(dict) | Value::DictView(_, dict)),
            ) => {
                if dict.entries.borrow().len() != length {
                    return raise!(RuntimeError, "dictionary changed size during iteration");
                }
                self.spend(if part == DictPart::Items { cost::OBJECT } else { 0 });
                (dict.part_at(part, index), 1)
            }
            _ => return Ok(None),
        };
        iterator.position.set(position.saturating_add(if item.is_some() { step } else { 0 }));
        Ok(Some(item))
    }

    fn next_through_code<'a>(&'a self, iterator: &'a Value) -> Pending<'a, Option<Value>> {
        Box::pin(async move {
            // A loop inside the library passes through here, and must free what its items leave behind.
            if heap::has_remains() {
                Box::pin(self.bury()).await?;
            }
            match iterator {
                Value::Generator(generator) => {
                    Ok(match self.resume(generator, Ok(Value::None)).await? {
                        Resumed::Yielded(item) => Some(item),
                        Resumed::Returned(_) => None,
                    })
                }
                Value::Iterator(iterator) => {
                    let _nested = self.nest()?;
                    let sources = iterator.sources.borrow().clone();
                    let item = self.next_from(iterator, &sources).await?;
                    if item.is_none() {
                        iterator.sources.take();
                    }
                    Ok(item)
                }
                _ => match self.call_special(iterator, "__next__", []).await {
                    Ok(None) => {
                        raise!(TypeError, "'{}' object is not an iterator", iterator.type_name())
                    }
                    Err(fault) if fault.is_a("StopIteration") => Ok(None),
                    other => other,
                },
            }
        })
    }

    async fn next_from(&self, iterator: &Iterator, sources: &[Value]) -> Outcome<Option<Value>> {
        self.charge(cost::OBJECT)?;
        let position = iterator.position.get();
        Ok(match iterator.kind {
            IteratorKind::Enumerate => {
                iterator.position.set(position.wrapping_add(1));
                self.next(&sources[0]).await?.map(|item| Value::tuple(vec![position.into(), item]))
            }
            IteratorKind::Zip { strict } => {
                self.next_of_each(sources, strict).await?.map(Value::tuple)
            }
            IteratorKind::Map => match self.next_of_each(&sources[1..], false).await? {
                Some(items) => Some(self.call(sources[0].clone(), items).await?),
                None => None,
            },
            IteratorKind::Filter => loop {
                let Some(item) = self.next(&sources[1]).await? else { break None };
                let verdict = match sources[0].given() {
                    Some(test) => self.call(test.clone(), [item.clone()]).await?,
                    None => item.clone(),
                };
                if self.truth(&verdict).await? {
                    break Some(item);
                }
            },
            IteratorKind::Indexed { step } if position >= 0 => {
                iterator.position.set(position + step);
                match self.item(&sources[0], &position.into()).await {
                    Err(fault) if fault.is_a("IndexError") => None,
                    item => Some(item?),
                }
            }
            _ => None,
        })
    }

    async fn next_of_each(&self, iterators: &[Value], strict: bool) -> Outcome<Option<Vec<Value>>> {
        let mut items = Vec::with_capacity(iterators.len());
        for iterator in iterators {
            match self.next(iterator).await? {
                Some(item) => items.push(item),
                None if !strict => return Ok(None),
                None => {}
            }
        }
        match items.len() {
            0 => Ok(None),
            length if length == iterators.len() => Ok(Some(items)),
            _ => raise!(ValueError, "zip() arguments differ in length"),
        }
    }

    /// Every item of an iterable.
    pub async fn collect(&self, iterable: &Value) -> Outcome<Vec<Value>> {
        self.charge_items(iterable.plain_length().unwrap_or(0))?;
        match (iterable.sequence(), iterable) {
            (Some(items), _) => return Ok(items),
            (_, Value::Range(range)) => {
                return Ok((0..range.len()).map(|index| range.at(index).into()).collect());
            }
            _ => {}
        }
        let (iterator, mut items) = (self.iterate(iterable).await?, Vec::new());
        while let Some(item) = self.next(&iterator).await? {
            self.spend(cost::ITEM);
            items.push(item);
        }
        Ok(items)
    }

    pub(super) async fn unpack(
        &self,
        iterable: &Value,
        count: usize,
        star: Option<usize>,
    ) -> Outcome<Vec<Value>> {
        if let Some(star) = star {
            let mut items = self.collect(iterable).await?;
            let Some(surplus) = (items.len() + 1).checked_sub(count) else {
                return raise!(
                    ValueError,
                    "not enough values to unpack (expected at least {}, got {})",
                    count - 1,
                    items.len()
                );
            };
            let gathered = Value::list(items.drain(star..star + surplus).collect());
            items.insert(star, gathered);
            return Ok(items);
        }
        if let Some(items) =
            (iterable.plain_length() == Some(count as u64)).then(|| iterable.sequence()).flatten()
        {
            return Ok(items);
        }
        let (iterator, mut items) = (self.iterate(iterable).await?, Vec::new());
        while let Some(item) = self.next(&iterator).await? {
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

    /// Resumes a generator with a value, or advances any other iterator.
    pub async fn send(&self, iterator: &Value, value: Value) -> Outcome<Resumed> {
        match iterator {
            Value::Generator(generator) => self.resume(generator, Ok(value)).await,
            _ => Ok(self
                .next(iterator)
                .await?
                .map_or(Resumed::Returned(Value::None), Resumed::Yielded)),
        }
    }

    /// As `send`, with the end as an exception.
    pub async fn send_or_stop(&self, iterator: &Value, value: Value) -> Outcome {
        match self.send(iterator, value).await? {
            Resumed::Yielded(item) => Ok(item),
            Resumed::Returned(result) => Err(Fault::new(Cause::Raised(
                self.new_exception("StopIteration", Vec::from_iter(result.given().cloned())),
            ))),
        }
    }

    async fn resume(&self, generator: &Generator, input: Outcome) -> Outcome<Resumed> {
        if generator.is_running.get() {
            return raise!(ValueError, "generator already executing");
        }
        let Some(mut frame) = generator.frame.take() else {
            return Ok(Resumed::Returned(Value::None));
        };
        let thrown = input.map(|value| frame.stack.extend((frame.next > 0).then_some(value))).err();
        generator.is_running.set(true);
        let exit = self.run(frame, thrown).await;
        generator.is_running.set(false);
        match exit {
            Ok(Exit::Yielded(item, frame)) => {
                generator.frame.replace(Some(frame));
                Ok(Resumed::Yielded(item))
            }
            Ok(Exit::Returned(result)) => Ok(Resumed::Returned(result)),
            Err(fault) if fault.is_a("StopIteration") => {
                raise!(RuntimeError, "generator raised StopIteration")
            }
            Err(fault) => Err(fault),
        }
    }

    pub async fn close_generator(&self, generator: &Generator) -> Outcome<()> {
        match self.resume(generator, Err(Fault::builtin("GeneratorExit", ""))).await {
            Ok(Resumed::Yielded(_)) => {
                generator.frame.take();
                raise!(RuntimeError, "generator ignored GeneratorExit")
            }
            Err(fault) if !fault.is_a("GeneratorExit") => Err(fault),
            _ => Ok(()),
        }
    }
}

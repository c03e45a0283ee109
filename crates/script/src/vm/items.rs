//! Subscripts, and adding to containers.

use super::naming::subscript;
use super::{Vm, cost};
use crate::fault::{Fault, Outcome, raise};
use crate::torch;
use crate::value::{Dict, Key, List, Range, Tuple, Value, slice_bounds};
use std::rc::Rc;

/// The place that an index means in a sequence of this length.
fn position(container: &Value, index: &Value, length: u64) -> Outcome<u64> {
    let kind = if matches!(container, Value::Str(_)) { "string" } else { container.kind() };
    let place = match index {
        Value::Int(_) | Value::Bool(_) => index.int()?,
        Value::BigInt(_) => i64::MAX,
        _ => {
            return raise!(
                TypeError,
                "{kind} indices must be integers or slices, not {}",
                index.type_name()
            );
        }
    };
    let place = if place < 0 { length.checked_add_signed(place) } else { Some(place as u64) };
    place
        .filter(|&place| place < length)
        .map_or_else(|| raise!(IndexError, "{kind} index out of range"), Ok)
}

impl Vm {
    pub fn key(&self, value: &Value) -> Outcome<Key> {
        let (key, work) = Key::new(value)?;
        self.charge(work)?;
        Ok(key)
    }

    pub fn look_up(&self, dict: &Dict, key: &Value) -> Outcome<Option<Value>> {
        match dict.get(&self.key(key)?) {
            None if dict.is_partial.get() => {
                Err(Fault::not_modelled("This key", "Print the dict to see those that are."))
            }
            found => Ok(found),
        }
    }

    pub fn insert(&self, dict: &Dict, key: &Value, value: Value) -> Outcome<()> {
        self.charge(cost::ENTRY)?;
        self.name_part(&dict.label, &value, || subscript(key));
        self.changes(Some(std::ptr::from_ref(dict).addr()));
        dict.insert(self.key(key)?, value);
        Ok(())
    }

    pub fn remove(&self, dict: &Dict, key: &Value) -> Outcome<Option<Value>> {
        let key = self.key(key)?;
        let removed = dict.entries.borrow_mut().shift_remove_full(&key);
        self.charge(
            removed
                .as_ref()
                .map_or(0, |(index, ..)| (dict.entries.borrow().len() - index) as u64 / 8),
        )?;
        Ok(removed.map(|(_, _, value)| value))
    }

    /// Appends to a list, or adds to a set.
    pub fn add_item(&self, container: &Value, item: Value) -> Outcome<()> {
        match container {
            Value::List(list) => {
                self.charge(cost::ITEM)?;
                self.name_part(&list.label, &item, || format!("[{}]", list.items.borrow().len()));
                self.changes(container.address());
                list.items.borrow_mut().push(item);
                Ok(())
            }
            Value::Set(set) => self.insert(set, &item, Value::None),
            _ => raise!(TypeError, "cannot add to a '{}' object", container.type_name()),
        }
    }

    /// Adds the items of an iterable to a list or a set, or those of a mapping or of pairs to a dict.
    pub async fn extend(&self, container: &Value, source: &Value) -> Outcome<()> {
        let pairs = if let (Value::Dict(_), Value::Dict(source)) = (container, source) {
            Value::DictView(crate::value::DictPart::Items, source.clone())
        } else {
            source.clone()
        };
        for item in self.collect(&pairs).await? {
            match container {
                Value::Dict(dict) => {
                    let pair = self.unpack(&item, 2, None).await?;
                    self.insert(dict, &pair[0], pair[1].clone())?;
                }
                _ => self.add_item(container, item)?,
            }
        }
        Ok(())
    }

    pub(super) fn extend_keywords(&self, keywords: &Value, source: &Value) -> Outcome<()> {
        let (Value::Dict(keywords), Value::Dict(source)) = (keywords, source) else {
            return raise!(
                TypeError,
                "argument after ** must be a mapping, not {}",
                source.type_name()
            );
        };
        for (key, value) in source.entries.borrow().iter() {
            if keywords.get(key).is_some() {
                return raise!(
                    TypeError,
                    "got multiple values for keyword argument '{}'",
                    key.value().str()?
                );
            }
            self.insert(keywords, key.value(), value.clone())?;
        }
        Ok(())
    }

    /// A 0-d tensor of integers stands for its value, which must be read as `item` reads it.
    pub async fn as_index(&self, value: &Value) -> Outcome {
        let is_index = |value: &Value| matches!(value, Value::Tensor(tensor) if tensor.is_index());
        let mut parts = if let Value::Tuple(tuple) = value {
            &tuple.items[..]
        } else {
            std::slice::from_ref(value)
        };
        if !parts.iter().any(is_index) {
            return Ok(value.clone());
        }
        let mut read = Vec::new();
        while let Some(part) = parts.split_off_first() {
            read.push(match part {
                Value::Tensor(tensor) if is_index(part) => {
                    Box::pin(torch::item(self, tensor)).await?
                }
                other => other.clone(),
            });
        }
        Ok(if is_index(value) { read.remove(0) } else { Value::tuple(read) })
    }

    pub async fn item(&self, container: &Value, index: &Value) -> Outcome {
        let index = &if matches!(container, Value::Dict(_) | Value::Instance(_)) {
            index.clone()
        } else {
            self.as_index(index).await?
        };
        let length = match container {
            Value::Tensor(tensor) => return torch::index(self, tensor, index),
            Value::Dict(dict) => {
                return self.look_up(dict, index)?.ok_or_else(|| self.key_error(index));
            }
            Value::Str(text) => {
                self.charge_text(text.len() / 8).map(|()| container.plain_length())?
            }
            Value::List(_) | Value::Tuple(_) | Value::Range(_) => container.plain_length(),
            _ => None,
        };
        let Some(length) = length else {
            let item = self.call_special(container, "__getitem__", [index.clone()]).await?;
            return item.map_or_else(
                || raise!(TypeError, "'{}' object is not subscriptable", container.type_name()),
                Ok,
            );
        };
        if let Value::Slice(slice) = index {
            return self.slice(container, slice_bounds(slice, length)?);
        }
        let place = position(container, index, length)?;
        Ok(match container {
            Value::List(list) => list.items.borrow()[place as usize].clone(),
            Value::Tuple(tuple) => tuple.items[place as usize].clone(),
            Value::Range(range) => range.at(place).into(),
            _ => String::from_iter(container.str()?.chars().nth(place as usize)).into(),
        })
    }

    fn slice(&self, container: &Value, picked: Range) -> Outcome {
        let pick = |items: &[Value]| {
            self.charge_items(picked.len())?;
            Ok(picked.indices().map(|index| items[index].clone()).collect())
        };
        Ok(match container {
            Value::List(list) => Value::list(pick(&list.items.borrow())?),
            Value::Tuple(tuple) => Value::Tuple(Tuple::new(
                pick(&tuple.items)?,
                tuple.kind.filter(|_| tuple.is_size()),
            )),
            Value::Range(range) => {
                let [start, stop] = [picked.start, picked.stop].map(|index| range.at(index as u64));
                Value::Range(Rc::new(Range {
                    start,
                    stop,
                    step: range.step.saturating_mul(picked.step),
                }))
            }
            _ => {
                self.charge_text(container.str()?.len())?;
                let characters: Vec<char> = container.str()?.chars().collect();
                picked.indices().map(|index| characters[index]).collect::<String>().into()
            }
        })
    }

    pub(super) async fn set_item(
        &self,
        container: &Value,
        index: &Value,
        value: Value,
    ) -> Outcome<()> {
        self.changes(container.address().filter(|_| matches!(container, Value::List(_))));
        match (container, index) {
            (Value::Tensor(tensor), _) => {
                torch::assign(self, tensor, &self.as_index(index).await?, &value)
            }
            (Value::Dict(dict), _) if Rc::ptr_eq(dict, &self.environ) => {
                self.set_environment(index, value)
            }
            (Value::Dict(dict), _) => self.insert(dict, index, value),
            (Value::List(list), Value::Slice(slice)) => {
                self.splice(list, slice, Some(self.collect(&value).await?))
            }
            (Value::List(list), _) => {
                let index = self.as_index(index).await?;
                let place = position(container, &index, list.items.borrow().len() as u64)? as usize;
                self.name_part(&list.label, &value, || format!("[{place}]"));
                let replaced = std::mem::replace(&mut list.items.borrow_mut()[place], value);
                drop(replaced);
                Ok(())
            }
            _ => match self.call_special(container, "__setitem__", [index.clone(), value]).await? {
                Some(_) => Ok(()),
                None => raise!(
                    TypeError,
                    "'{}' object does not support item assignment",
                    container.type_name()
                ),
            },
        }
    }

    fn set_environment(&self, name: &Value, value: Value) -> Outcome<()> {
        if let Some(other) = [name, &value].into_iter().find(|part| part.str().is_err()) {
            return raise!(TypeError, "str expected, not {}", other.type_name());
        }
        self.insert(&self.environ, name, value)?;
        self.environment_changed(name.str()?)
    }

    pub(super) async fn delete_item(&self, container: &Value, index: &Value) -> Outcome<()> {
        match (container, index) {
            (Value::Dict(dict), _) => {
                self.remove(dict, index)?.map(drop).ok_or_else(|| self.key_error(index))
            }
            (Value::List(list), Value::Slice(slice)) => self.splice(list, slice, None),
            (Value::List(list), _) => self.take_from(container, list, index).map(drop),
            _ => match self.call_special(container, "__delitem__", [index.clone()]).await? {
                Some(_) => Ok(()),
                None => raise!(
                    TypeError,
                    "'{}' object doesn't support item deletion",
                    container.type_name()
                ),
            },
        }
    }

    pub fn take_from(&self, container: &Value, list: &List, index: &Value) -> Outcome {
        let length = list.items.borrow().len() as u64;
        let place = position(container, index, length)?;
        self.charge((length - place) / 32)?;
        self.changes(container.address());
        Ok(list.items.borrow_mut().remove(place as usize))
    }

    /// Replaces a slice of a list, or without `items` deletes it.
    fn splice(&self, list: &List, slice: &Tuple, items: Option<Vec<Value>>) -> Outcome<()> {
        let mut all = list.items.borrow_mut();
        let picked = slice_bounds(slice, all.len() as u64)?;
        self.charge(all.len() as u64 / 16)?;
        match items {
            items if picked.step == 1 => {
                drop(all.splice(
                    picked.start as usize..picked.stop.max(picked.start) as usize,
                    items.unwrap_or_default(),
                ));
            }
            Some(items) if items.len() as u64 != picked.len() => {
                let message = format!(
                    "attempt to assign sequence of size {} to extended slice of size {}",
                    items.len(),
                    picked.len()
                );
                return Err(Fault::builtin("ValueError", message));
            }
            Some(items) => picked.indices().zip(items).for_each(|(index, item)| all[index] = item),
            None => {
                picked.indices().for_each(|index| all[index] = Value::Unbound);
                all.retain(|item| !item.is_unbound());
            }
        }
        Ok(())
    }
}

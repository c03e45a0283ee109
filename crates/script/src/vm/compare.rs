//! Truth, comparison, membership and sorting.

use super::{Pending, Vm};
use crate::compile::code::Comparison;
use crate::fault::{Outcome, raise};
use crate::torch;
use crate::value::{Dict, DictPart, Key, Value, numbers};
use std::cmp::Ordering;

/// The order of two numbers or two strings.
fn plain_order(a: &Value, b: &Value) -> Option<Option<Ordering>> {
    if let (Value::Str(a), Value::Str(b)) = (a, b) {
        Some(Some(a.cmp(b)))
    } else {
        numbers::order(a, b)
    }
}

fn inclusion(a: &Dict, b: &Dict) -> Option<Ordering> {
    let (a, b) = (a.entries.borrow(), b.entries.borrow());
    let (smaller, larger) = if a.len() <= b.len() { (&a, &b) } else { (&b, &a) };
    smaller.keys().all(|key| larger.contains_key(key)).then(|| a.len().cmp(&b.len()))
}

impl Vm {
    pub async fn truth(&self, value: &Value) -> Outcome<bool> {
        match (value.plain_truth(), value) {
            (Some(truth), _) => Ok(truth),
            (_, Value::Tensor(tensor)) => Box::pin(torch::truth(self, tensor)).await,
            _ => {
                let answer = match self.call_special(value, "__bool__", []).await? {
                    None => self.call_special(value, "__len__", []).await?,
                    answer => answer,
                };
                Ok(answer.is_none_or(|answer| answer.flag()))
            }
        }
    }

    pub async fn compare(&self, test: Comparison, left: &Value, right: &Value) -> Outcome {
        self.charge(if let Value::Str(text) = left { 1 + text.len() as u64 / 256 } else { 1 })?;
        match plain_order(left, right) {
            Some(order) => Ok(test.holds(order).into()),
            None => self.compare_objects(test, left, right).await,
        }
    }

    pub async fn holds(&self, test: Comparison, left: &Value, right: &Value) -> Outcome<bool> {
        self.truth(&self.compare(test, left, right).await?).await
    }

    /// Equality as containers test it, where an object always equals itself.
    pub async fn equal(&self, left: &Value, right: &Value) -> Outcome<bool> {
        Ok(((left.address().is_some() || matches!(left, Value::Float(_))) && left.is(right))
            || self.holds(Comparison::Eq, left, right).await?)
    }

    fn compare_objects<'a>(
        &'a self,
        test: Comparison,
        left: &'a Value,
        right: &'a Value,
    ) -> Pending<'a> {
        Box::pin(async move {
            let _nested = self.nest()?;
            self.charge(super::cost::ITEM)?;
            if let Some(result) = torch::comparison(self, test, left, right)? {
                return Ok(result);
            }
            for (test, a, b) in [(test, left, right), (test.reflected(), right, left)] {
                let mut answer = self.call_special(a, test.method(), [b.clone()]).await?;
                let is_negated = answer.is_none() && test == Comparison::Ne;
                if is_negated {
                    answer = self.call_special(a, "__eq__", [b.clone()]).await?;
                }
                match answer {
                    None | Some(Value::NotImplemented) => {}
                    Some(answer) if is_negated => return Ok((!self.truth(&answer).await?).into()),
                    Some(answer) => return Ok(answer),
                }
            }
            let is_equality = matches!(test, Comparison::Eq | Comparison::Ne);
            let order = match (left, right) {
                (Value::List(_), Value::List(_)) | (Value::Tuple(_), Value::Tuple(_)) => {
                    let [a, b] = [left, right].map(|side| side.sequence().unwrap_or_default());
                    self.charge((a.len() + b.len()) as u64 / 2)?;
                    for (a, b) in a.iter().zip(&b) {
                        if !self.equal(a, b).await? {
                            return if is_equality {
                                Ok(test.holds(None).into())
                            } else {
                                self.compare(test, a, b).await
                            };
                        }
                    }
                    Some(a.len().cmp(&b.len()))
                }
                (
                    Value::Set(a) | Value::DictView(DictPart::Keys, a),
                    Value::Set(b) | Value::DictView(DictPart::Keys, b),
                ) => self.charge(a.entries.borrow().len() as u64).map(|()| inclusion(a, b))?,
                (Value::Dict(a), Value::Dict(b)) if is_equality => {
                    self.same_entries(a, b).await?.then_some(Ordering::Equal)
                }
                _ if is_equality => Key::same(left, right).then_some(Ordering::Equal),
                _ => {
                    let (symbol, a, b) = (test.symbol(), left.type_name(), right.type_name());
                    return raise!(
                        TypeError,
                        "'{symbol}' not supported between instances of '{a}' and '{b}'"
                    );
                }
            };
            Ok(test.holds(order).into())
        })
    }

    async fn same_entries(&self, a: &Dict, b: &Dict) -> Outcome<bool> {
        let entries = a.entries.borrow().clone();
        self.charge(entries.len() as u64)?;
        for (key, value) in &entries {
            match b.get(key) {
                Some(other) if self.equal(value, &other).await? => {}
                _ => return Ok(false),
            }
        }
        Ok(entries.len() == b.entries.borrow().len())
    }

    pub(super) async fn contains(&self, container: &Value, item: &Value) -> Outcome<bool> {
        match (container, item) {
            (Value::Dict(dict) | Value::Set(dict) | Value::DictView(DictPart::Keys, dict), _) => {
                Ok(dict.get(&self.key(item)?).is_some())
            }
            (Value::Str(text), Value::Str(part)) => {
                self.charge_text(text.len()).map(|()| text.contains(&**part))
            }
            (Value::Str(_), _) => {
                raise!(
                    TypeError,
                    "'in <string>' requires string as left operand, not {}",
                    item.type_name()
                )
            }
            (Value::Tensor(_), _) => {
                let matches = self.compare(Comparison::Eq, container, item).await?;
                self.truth(&self.call(self.attribute(&matches, "any").await?, []).await?).await
            }
            (Value::Range(range), &Value::Int(number)) => {
                let index = number.abs_diff(range.start) / range.step.unsigned_abs();
                Ok(index < range.len() && range.at(index) == number)
            }
            _ => match self.call_special(container, "__contains__", [item.clone()]).await? {
                Some(answer) => self.truth(&answer).await,
                None => Ok(self.find(container, item).await?.is_some()),
            },
        }
    }

    /// The place of the first item that equals `wanted`.
    pub async fn find(&self, iterable: &Value, wanted: &Value) -> Outcome<Option<usize>> {
        let (iterator, mut place) = (self.iterate(iterable).await?, 0);
        while let Some(item) = self.next(&iterator).await? {
            if self.equal(&item, wanted).await? {
                return Ok(Some(place));
            }
            place += 1;
        }
        Ok(None)
    }

    /// A stable merge sort. The standard library's cannot wait for a comparison, nor survive one that is inconsistent.
    pub async fn sorted(
        &self,
        mut items: Vec<Value>,
        key: Option<&Value>,
        reverse: bool,
    ) -> Outcome<Vec<Value>> {
        let mut keys = Vec::with_capacity(items.len());
        for item in &items {
            keys.push(if let Some(key) = key {
                self.call(key.clone(), [item.clone()]).await?
            } else {
                item.clone()
            });
        }
        let goes_first = if reverse { Comparison::Gt } else { Comparison::Lt };
        let (mut order, mut width): (Vec<usize>, usize) = ((0..items.len()).collect(), 1);
        while width < order.len() {
            let mut merged = Vec::with_capacity(order.len());
            for pair in order.chunks(2 * width) {
                let (mut left, mut right) = pair.split_at(width.min(pair.len()));
                while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                    self.spend(1);
                    let side = if self.holds(goes_first, &keys[b], &keys[a]).await? {
                        &mut right
                    } else {
                        &mut left
                    };
                    merged.extend(side.split_off_first());
                }
                merged.extend(left.iter().chain(right));
            }
            (order, width) = (merged, 2 * width);
        }
        Ok(order.into_iter().map(|index| std::mem::take(&mut items[index])).collect())
    }
}

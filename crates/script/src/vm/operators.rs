//! Unary and binary operators.

use super::{Pending, Vm, cost};
use crate::compile::code::{Binary, Unary};
use crate::fault::{Outcome, raise};
use crate::torch;
use crate::value::{Dict, Tuple, Value, numbers};

impl Vm {
    pub async fn binary(&self, op: Binary, left: &Value, right: &Value, in_place: bool) -> Outcome {
        if let Some(result) = numbers::quick(op, left, right) {
            return Ok(result);
        }
        if let Some(result) = numbers::binary(op, left, right) {
            let words = |value: &Value| {
                if let Value::BigInt(whole) = value { whole.bits() / 64 } else { 1 }
            };
            let size = result.as_ref().map_or(0, words).max(words(left));
            self.charge(cost::OBJECT + size + size * size / 32)?;
            return result;
        }
        if (matches!(left, Value::Tensor(_)) || matches!(right, Value::Tensor(_)))
            && let Some(result) = torch::operator(self, op, left, right, in_place)?
        {
            return Ok(result);
        }
        self.binary_on_objects(op, left, right, in_place).await
    }

    fn binary_on_objects<'a>(
        &'a self,
        op: Binary,
        left: &'a Value,
        right: &'a Value,
        in_place: bool,
    ) -> Pending<'a> {
        Box::pin(async move {
            if matches!(left, Value::Instance(_)) || matches!(right, Value::Instance(_)) {
                for (prefix, a, b) in [("i", left, right), ("", left, right), ("r", right, left)]
                    .into_iter()
                    .skip(usize::from(!in_place))
                {
                    match self
                        .call_special(a, &format!("__{prefix}{}__", op.stem()), [b.clone()])
                        .await?
                    {
                        None | Some(Value::NotImplemented) => {}
                        Some(result) => return Ok(result),
                    }
                }
            }
            match (op, left, right) {
                (Binary::Add, Value::Str(a), Value::Str(b)) => {
                    self.charge_text(a.len() + b.len()).map(|()| [&**a, b].concat().into())
                }
                (Binary::Add, Value::List(_), _)
                | (Binary::Or, Value::Dict(_), Value::Dict(_))
                | (Binary::Or, Value::Set(_), Value::Set(_))
                    if in_place =>
                {
                    self.extend(left, right).await.map(|()| left.clone())
                }
                (Binary::Add, Value::List(_), Value::List(_))
                | (Binary::Add, Value::Tuple(_), Value::Tuple(_)) => {
                    self.charge_items(
                        left.plain_length().unwrap_or(0) + right.plain_length().unwrap_or(0),
                    )?;
                    Ok(like(
                        left,
                        [left, right].into_iter().filter_map(Value::sequence).flatten().collect(),
                        false,
                    ))
                }
                (Binary::Add, Value::Str(_) | Value::List(_) | Value::Tuple(_), _) => {
                    raise!(
                        TypeError,
                        "can only concatenate {0} (not \"{1}\") to {0}",
                        left.kind(),
                        right.type_name()
                    )
                }
                (Binary::Mul, Value::Str(_) | Value::List(_) | Value::Tuple(_), _) => {
                    self.repeat(left, right, in_place)
                }
                (Binary::Mul, _, Value::Str(_) | Value::List(_) | Value::Tuple(_)) => {
                    self.repeat(right, left, false)
                }
                (Binary::Mod, Value::Str(template), _) => {
                    self.interpolate(template, right).await.map(Value::from)
                }
                (Binary::Or, Value::Dict(_), Value::Dict(_)) => {
                    let merged = Value::Dict(Dict::new());
                    self.extend(&merged, left).await?;
                    self.extend(&merged, right).await.map(|()| merged)
                }
                (
                    Binary::Or | Binary::And | Binary::Sub | Binary::Xor,
                    Value::Set(a),
                    Value::Set(b),
                ) => {
                    let combined = self.combine_sets(op, a, b)?;
                    if in_place {
                        a.entries.swap(&combined.entries);
                    }
                    Ok(if in_place { left.clone() } else { Value::Set(combined) })
                }
                _ => {
                    let symbol = format!("{}{}", op.symbol(), if in_place { "=" } else { "" });
                    raise!(
                        TypeError,
                        "unsupported operand type(s) for {symbol}: '{}' and '{}'",
                        left.type_name(),
                        right.type_name()
                    )
                }
            }
        })
    }

    fn repeat(&self, sequence: &Value, times: &Value, in_place: bool) -> Outcome {
        let times = match times {
            Value::Int(_) | Value::Bool(_) | Value::BigInt(_) => times.int()?.max(0) as u64,
            _ => {
                return raise!(
                    TypeError,
                    "can't multiply sequence by non-int of type '{}'",
                    times.type_name()
                );
            }
        };
        let Some(items) = sequence.sequence() else {
            let (text, times) = (sequence.str()?, usize::try_from(times).unwrap_or(usize::MAX));
            return self
                .charge_text(text.len().saturating_mul(times))
                .map(|()| text.repeat(times).into());
        };
        let length = (items.len() as u64).saturating_mul(times);
        self.charge_items(length)?;
        let mut repeated = Vec::with_capacity(length as usize);
        repeated.extend(items.iter().cycle().take(length as usize).cloned());
        Ok(like(sequence, repeated, in_place))
    }

    pub fn combine_sets(&self, op: Binary, a: &Dict, b: &Dict) -> Outcome<std::rc::Rc<Dict>> {
        let (combined, a, b) = (Dict::new(), a.entries.borrow(), b.entries.borrow());
        self.charge(cost::ENTRY * (1 + a.len() + b.len()) as u64)?;
        let keeps = |in_a: bool, in_b: bool| match op {
            Binary::And => in_a && in_b,
            Binary::Sub => !in_b,
            Binary::Xor => in_a != in_b,
            _ => true,
        };
        let kept =
            a.keys().chain(b.keys()).filter(|&key| keeps(a.contains_key(key), b.contains_key(key)));
        kept.for_each(|key| combined.insert(key.clone(), Value::None));
        Ok(combined)
    }

    pub(super) async fn unary(&self, op: Unary, operand: &Value) -> Outcome {
        let (symbol, method) =
            [("-", "__neg__"), ("+", "__pos__"), ("~", "__invert__")][op as usize];
        Ok(match (op, operand, numbers::big(operand)) {
            (Unary::Negate, _, Some(whole)) => (-whole).into(),
            (Unary::Plus, _, Some(whole)) => whole.into(),
            (Unary::Invert, _, Some(whole)) => (!whole).into(),
            (Unary::Negate, Value::Float(real), _) => Value::Float(-real),
            (Unary::Negate, Value::Complex(complex), _) => Value::Complex(-complex),
            (Unary::Plus, Value::Float(_) | Value::Complex(_) | Value::Tensor(_), _) => {
                operand.clone()
            }
            (_, Value::Tensor(_), _) => torch::unary(
                self,
                if op == Unary::Negate { "neg" } else { "bitwise_not" },
                operand,
            )?,
            _ => match self.call_special(operand, method, []).await? {
                Some(result) => result,
                None => {
                    return raise!(
                        TypeError,
                        "bad operand type for unary {symbol}: '{}'",
                        operand.type_name()
                    );
                }
            },
        })
    }
}

/// A sequence of the same kind as `model`, or with `in_place` the list itself.
fn like(model: &Value, items: Vec<Value>, in_place: bool) -> Value {
    match model {
        Value::Tuple(tuple) => {
            Value::Tuple(Tuple::new(items, tuple.kind.filter(|_| tuple.is_size())))
        }
        Value::List(list) if in_place => {
            list.items.replace(items);
            model.clone()
        }
        _ => Value::list(items),
    }
}

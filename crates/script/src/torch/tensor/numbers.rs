//! Single numbers, between Python and tensors.

use super::matching::category_of;
use super::object::tensor_in;
use crate::session::OrRaise;
use millpond_gpu_sim::{Category, Number};
use millpond_python::{Outcome, Unknown, Value, raise};
use millpond_tensor::Tensor;

pub(super) fn value_of(number: Number) -> Value {
    match number {
        Number::Bool(flag) => flag.into(),
        Number::Int(whole) => whole.into(),
        Number::Float(real) => real.into(),
        Number::Complex(complex) => complex.into(),
    }
}

pub(super) fn unknown(category: Category) -> Value {
    Value::Unknown(match category {
        Category::Bool => Unknown::Bool,
        Category::Integer => Unknown::Int,
        Category::Float | Category::Complex => Unknown::Float,
    })
}

pub(super) async fn item(tensor: &Tensor) -> Outcome {
    Ok(tensor.item().await.or_raise()?.map_or(unknown(tensor.dtype().category()), value_of))
}

/// A Python number, or a tensor's one element. It is `None` if it is unknown.
pub(super) async fn read(value: &Value) -> Outcome<(Option<Number>, Category)> {
    if let Some(tensor) = tensor_in(value) {
        return Ok((tensor.item().await.or_raise()?, tensor.dtype().category()));
    }
    let Some(category) = category_of(value) else {
        return raise!(RuntimeError, "Could not infer dtype of {}", value.type_name());
    };
    let number = match value.base() {
        Value::Bool(flag) => Some(Number::Bool(*flag)),
        Value::Int(whole) => Some(Number::Int(*whole)),
        Value::Float(real) => Some(Number::Float(*real)),
        Value::Complex(complex) => Some(Number::Complex(**complex)),
        Value::BigInt(_) => return raise!(OverflowError, "int too big to convert"),
        _ => None,
    };
    Ok((number, category))
}

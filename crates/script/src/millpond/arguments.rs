//! Kinds of argument that several of the module's functions take.

use millpond_core::units::{count, parse_bytes};
use millpond_python::{Coercion, Fault, FromArgument, Outcome, Value, Vm, exception, raise};
use std::ops::RangeInclusive;

/// As in PyTorch's kernels.
const MAX_RANK: usize = 25;

/// A number of bytes, or text such as `'20GiB'`.
pub(super) struct Size(pub u64);

impl<'a> FromArgument<'a> for Size {
    const COERCION: Coercion = Coercion::Index;

    fn from_argument(vm: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        let bytes = match slot.base() {
            Value::Str(text) => {
                parse_bytes(text).map_err(|error| exception!(ValueError, "{error}"))
            }
            _ => u64::try_from(vm.known(slot).int()?)
                .map_err(|_| exception!(ValueError, "a size cannot be negative")),
        };
        bytes.map(Self)
    }
}

/// The items of a list or a tuple, or any other value alone.
pub(super) fn one_or_many(value: &Value) -> Vec<Value> {
    value.sequence().unwrap_or_else(|| vec![value.clone()])
}

/// The sizes of a tensor, or the one size of a vector.
pub(super) fn shape(value: &Value) -> Outcome<Vec<u64>> {
    let sizes: Vec<i64> = one_or_many(value).iter().map(Value::int).collect::<Outcome<_>>()?;
    if sizes.len() > MAX_RANK {
        return Err(Fault::limit(format!("this shape passes the limit of {MAX_RANK} dimensions")));
    }
    match sizes.iter().find(|&&size| size < 0) {
        Some(size) => {
            raise!(
                RuntimeError,
                "Trying to create tensor with negative dimension {size}: {sizes:?}"
            )
        }
        None => Ok(sizes.into_iter().map(|size| size as u64).collect()),
    }
}

pub(super) fn whole_within(name: &str, value: i64, range: RangeInclusive<u64>) -> Outcome<u64> {
    let (least, most) = range.clone().into_inner();
    let complaint = || exception!(ValueError, "{name} must be between {least} and {}", count(most));
    u64::try_from(value).ok().filter(|value| range.contains(value)).ok_or_else(complaint)
}

pub(super) fn real_within(name: &str, value: f64, range: RangeInclusive<f64>) -> Outcome<f64> {
    match range.contains(&value) {
        true => Ok(value),
        false => raise!(ValueError, "{name} must be between {} and {}", range.start(), range.end()),
    }
}

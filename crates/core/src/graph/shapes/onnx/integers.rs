//! Following the short lists of integers from which a model computes its shapes.

use super::super::axis;
use super::{Inference, tensors};

const INT32: i64 = 6;
const INT64: i64 = 7;

fn combined(
    at: &Inference<'_>,
    length: u64,
    operation: fn(i64, i64) -> Option<i64>,
) -> Option<Vec<i64>> {
    let &[Some(left), Some(right)] = &at.integers[..] else { return None };
    let pairs = left.iter().cycle().zip(right.iter().cycle()).take(length as usize);
    pairs.map(|(&a, &b)| operation(a, b)).collect()
}

/// The values of an output of this shape, if it is a list or a scalar, and they are known.
pub(super) fn follow(op: &str, at: &Inference<'_>, shape: &[u64]) -> Option<Vec<i64>> {
    let length = match *shape {
        [] => 1,
        [length] if length <= super::super::MAX_INTEGERS as u64 => length,
        _ => return None,
    };
    let data = at.input(0)?;
    let values = match op {
        "Shape" => {
            data[tensors::span_of_shape(at, data.len())].iter().map(|&size| size as i64).collect()
        }
        "Size" => vec![super::super::elements(&data) as i64],
        _ if data.len() > 1 => return None,
        "Identity" | "Reshape" | "Squeeze" | "Unsqueeze" => at.integers[0]?.to_vec(),
        "Cast" => {
            let kind = at.node.number("to")?;
            let is_kept =
                |&value: &i64| kind == INT64 || (kind == INT32 && i32::try_from(value).is_ok());
            at.integers[0].filter(|values| values.iter().all(is_kept))?.to_vec()
        }
        "Concat" => at.integers.iter().copied().collect::<Option<Vec<_>>>()?.concat(),
        "Gather" => {
            let values = at.integers[0]?;
            at.integers[1]?
                .iter()
                .map(|&index| Some(values[axis(index, values.len())?]))
                .collect::<Option<_>>()?
        }
        "Slice" => {
            let values = at.integers[0]?;
            let cut = *tensors::cuts(at, &data)?.first()?;
            (0..cut.count as i64)
                .map(|index| values.get((cut.start + index * cut.step) as usize).copied())
                .collect::<Option<_>>()?
        }
        "Add" => combined(at, length, i64::checked_add)?,
        "Sub" => combined(at, length, i64::checked_sub)?,
        "Mul" => combined(at, length, i64::checked_mul)?,
        "Div" => combined(at, length, i64::checked_div)?,
        _ => return None,
    };
    (values.len() as u64 == length).then_some(values)
}

//! The shapes of operators that rearrange, reduce or combine tensors.

use super::super::{Inference, axis, broadcast, elements};
use crate::graph::Node;
use crate::graph::registry::canonical;

const KEEP_SHAPE: &str = "Activation Dropout LRN softmax log_softmax SoftmaxActivation relu \
    sigmoid tanh exp log sqrt rsqrt square abs negative erf clip Cast cast cast_storage identity \
    _copy BlockGrad MakeLoss L2Normalization sort argsort _shuffle _linalg_inverse \
    LinearRegressionOutput LogisticRegressionOutput";

pub fn is_elementwise(node: &Node) -> bool {
    let op = canonical(&node.rule).to_lowercase();
    let is_named = [
        "_minus",
        "_sub",
        "_mul",
        "_div",
        "_power",
        "_maximum",
        "_minimum",
        "add_n",
        "elementwisesum",
        "where",
    ]
    .contains(&&*op);
    is_named
        || op.starts_with("elemwise_")
        || (op.starts_with("broadcast_") && node.inputs.len() > 1)
}

/// MXNet's codes: 0 keeps a size, -1 takes what is left, -2 keeps the rest, -3 joins two, and -4
/// splits one in two.
fn reshape(data: &[u64], codes: &[i64]) -> Option<Vec<u64>> {
    let mut old = data.iter().copied();
    let mut codes = codes.iter().copied();
    let mut shape = Vec::new();
    let mut open = None;
    while let Some(code) = codes.next() {
        let own = if code == -2 { None } else { old.next() };
        match code {
            0 => shape.push(own?),
            -1 => {
                open = Some(shape.len());
                shape.push(1);
            }
            -2 => shape.extend(old.by_ref()),
            -3 => shape.push(elements(&[own?, old.next()?])),
            -4 => {
                let [a, b] = [codes.next()?, codes.next()?].map(|size| u64::try_from(size).ok());
                shape.extend([
                    a.or_else(|| own?.checked_div(b?))?,
                    b.or_else(|| own?.checked_div(a?))?,
                ]);
            }
            size => shape.push(size.try_into().ok()?),
        }
    }
    if let Some(open) = open {
        shape[open] = elements(data).checked_div(elements(&shape))?;
    }
    (elements(&shape) == elements(data)).then_some(shape)
}

fn reversed_if<T>(is_reversed: bool, mut items: Vec<T>) -> Vec<T> {
    if is_reversed {
        items.reverse();
    }
    items
}

pub(super) fn infer(op: &str, at: &mut Inference<'_>) -> Option<Vec<u64>> {
    if at.inputs.is_empty() {
        // MXNet writes 0 for a size that it leaves to be inferred.
        return at.listed("shape")?.into_iter().map(|size| size.max(1).try_into().ok()).collect();
    }
    let mut data = at.input(0)?;
    let node = at.node;
    let rank = data.len();
    let one_axis =
        |attribute: &str, default: i64| axis(node.number(attribute).unwrap_or(default), rank);
    match op {
        _ if is_elementwise(node) => {
            (1..at.inputs.len()).for_each(|index| at.implies(index, &data));
            return at
                .inputs
                .iter()
                .flatten()
                .try_fold(data, |shape, other| broadcast(shape, other));
        }
        _ if op.to_lowercase().ends_with("scalar")
            || KEEP_SHAPE.split_whitespace().any(|name| name == op) => {}
        "Reshape" => {
            let codes = at.listed("shape").or_else(|| at.listed("target_shape"))?;
            let is_reversed = node.flag("reverse");
            return Some(reversed_if(
                is_reversed,
                reshape(&reversed_if(is_reversed, data), &reversed_if(is_reversed, codes))?,
            ));
        }
        "Flatten" => {
            let (rows, columns) = data.split_at(rank.min(1));
            return Some(vec![elements(rows), elements(columns)]);
        }
        "shape_array" => return Some(vec![rank as u64]),
        "transpose" => match at.listed("axes") {
            Some(axes) => {
                return axes.into_iter().map(|index| Some(data[axis(index, rank)?])).collect();
            }
            None => data.reverse(),
        },
        "SwapAxis" | "swapaxes" => data.swap(one_axis("dim1", 0)?, one_axis("dim2", 0)?),
        "Concat" => {
            let axis = one_axis("dim", 1)?;
            (1..at.inputs.len()).for_each(|index| at.implies(index, &data));
            data[axis] = at
                .inputs
                .iter()
                .flatten()
                .try_fold(0, |total: u64, shape| total.checked_add(*shape.get(axis)?))?;
        }
        "SliceChannel" | "split" => {
            let axis = one_axis("axis", 1)?;
            at.parts = at
                .size("num_outputs")
                .filter(|&parts| parts > 0 && data[axis].is_multiple_of(parts))?;
            data[axis] /= at.parts;
            data.drain(axis..axis + usize::from(node.flag("squeeze_axis")));
        }
        "expand_dims" => data.insert(axis(node.number("axis")?, rank + 1)?, 1),
        "sum" | "mean" | "max" | "min" | "squeeze" => {
            let axes = at
                .listed("axis")
                .map(|axes| axes.into_iter().map(|index| axis(index, rank)).collect::<Vec<_>>());
            let is_reduced = |index: usize| {
                axes.as_ref().map_or(op != "squeeze" || data[index] == 1, |axes| {
                    axes.contains(&Some(index)) != node.flag("exclude")
                })
            };
            at.scratch_elements = Some(elements(&data).div_ceil(64));
            return Some(
                (0..rank)
                    .filter_map(|index| {
                        if is_reduced(index) {
                            node.flag("keepdims").then_some(1)
                        } else {
                            Some(data[index])
                        }
                    })
                    .collect(),
            );
        }
        "topk" => {
            at.scratch_elements = Some(2 * elements(&data));
            if node.attributes.get("ret_typ").is_none_or(|kind| kind != "mask") {
                data[one_axis("axis", -1)?] = at.size("k").unwrap_or(1);
            }
        }
        "take" => {
            let axis = one_axis("axis", 0)?;
            data.splice(axis..=axis, at.input(1)?);
        }
        _ if op.starts_with("_sample_") || op.starts_with("_random_") => {
            if op == "_sample_multinomial" {
                data.pop();
            }
            data.extend(node.numbers("shape").into_iter().map(|size| size.max(1) as u64))
        }
        _ => return None,
    }
    Some(data)
}

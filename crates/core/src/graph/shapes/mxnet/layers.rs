//! The shapes of layers, which also imply those of their weights.

use super::super::{Inference, axis, broadcast, elements, unfolded_elements};

/// The size of each spatial dimension after a window has slid over it, or with `is_reversed`
/// before.
fn slid(at: &Inference<'_>, sizes: &[u64], kernel: &[u64], is_reversed: bool) -> Option<Vec<u64>> {
    let node = at.node;
    let each = |attribute: &str, index: usize, default: i64| {
        i128::from(node.numbers(attribute).get(index).map_or(default, |&size| size.min(1 << 30)))
    };
    let convention = node.attributes.get("pooling_convention").map_or("valid", String::as_str);
    let size = |(index, (&size, &kernel)): (usize, (&u64, &u64))| {
        let size = i128::from(size);
        let stride = each("stride", index, 1).max(1);
        let padding = 2 * each("pad", index, 0);
        let reach = each("dilate", index, 1).max(1) * (i128::from(kernel) - 1) + 1;
        let found = match convention {
            _ if is_reversed => (size - 1) * stride + reach - padding + each("adj", index, 0),
            "same" => (size + padding + stride - 1) / stride,
            "full" => (size + padding - reach + stride - 1).div_euclid(stride) + 1,
            _ => (size + padding - reach).div_euclid(stride) + 1,
        };
        u64::try_from(found).ok().filter(|&size| size > 0)
    };
    (sizes.len() == kernel.len())
        .then(|| sizes.iter().zip(kernel).enumerate().map(size).collect())?
}

fn kernel(at: &Inference<'_>) -> Option<Vec<u64>> {
    let own: Option<Vec<u64>> =
        at.node.numbers("kernel").into_iter().map(|size| size.try_into().ok()).collect();
    own.filter(|sizes| !sizes.is_empty()).or_else(|| Some(at.input(1)?.get(2..)?.to_vec()))
}

fn has_channels_last(at: &Inference<'_>) -> bool {
    at.node.attributes.get("layout").is_some_and(|layout| layout.ends_with('C'))
}

/// Moves the channels from the second place to where the node has them.
fn in_layout(at: &Inference<'_>, mut shape: Vec<u64>) -> Vec<u64> {
    if has_channels_last(at) && shape.len() > 2 {
        shape[1..].rotate_left(1);
    }
    shape
}

fn convolution(at: &mut Inference<'_>, data: &[u64], is_reversed: bool) -> Option<Vec<u64>> {
    let (&[batch, channels], sizes) = data.split_first_chunk()?;
    let kernel = kernel(at)?;
    let groups = at.size("num_group").unwrap_or(1).max(1);
    let from_weight = || {
        Some(elements(&[
            *at.input(1)?.get(usize::from(is_reversed))?,
            if is_reversed { groups } else { 1 },
        ]))
    };
    let filters = at.size("num_filter").or_else(from_weight)?;
    let leading =
        if is_reversed { [channels, filters / groups] } else { [filters, channels / groups] };
    at.implies(1, &in_layout(at, [&leading[..], &kernel].concat()));
    at.implies(2, &[filters]);
    let target: Vec<u64> =
        at.node.numbers("target_shape").into_iter().map(i64::unsigned_abs).collect();
    let is_given = is_reversed && target.len() == sizes.len() && !target.contains(&0);
    let result = if is_given { target } else { slid(at, sizes, &kernel, is_reversed)? };
    let (unfolded, places) = if is_reversed { (filters, sizes) } else { (channels, &result[..]) };
    at.terms = elements(&[channels / groups, elements(&kernel)]);
    at.scratch_elements = Some(unfolded_elements(at, unfolded, &kernel, places));
    Some(in_layout(at, [&[batch, filters][..], &result].concat()))
}

fn product(at: &mut Inference<'_>, mut left: Vec<u64>, is_batched: bool) -> Option<Vec<u64>> {
    let transpose = |shape: &mut Vec<u64>, attribute: &str| {
        if let ([.., a, b], true) = (&mut shape[..], at.node.flag(attribute)) {
            std::mem::swap(a, b);
        }
    };
    transpose(&mut left, "transpose_a");
    let (&depth, rows) = left.split_last()?;
    let batch = if is_batched { &rows[..rows.len().saturating_sub(1)] } else { &[] };
    let mut right = at.input(1).unwrap_or_else(|| [batch, &[depth, depth]].concat());
    let given = right.clone();
    transpose(&mut right, "transpose_b");
    at.implies(1, &given);
    at.terms = depth;
    match (&right[..], is_batched) {
        ([others @ .., shared, columns], true) if *shared == depth => {
            Some([&broadcast(batch.to_vec(), others)?, &rows[batch.len()..], &[*columns]].concat())
        }
        ([_, _, ..], true) => None,
        ([shared, rest @ ..], _) => (*shared == depth).then(|| [rows, rest].concat()),
        _ => None,
    }
}

fn recurrent(at: &mut Inference<'_>, data: &[u64]) -> Option<Vec<u64>> {
    let &[steps, batch, width] = data else { return None };
    let state = at.size("state_size")?;
    let layers = at.size("num_layers").unwrap_or(1).max(1);
    let directions = 1 + u64::from(at.node.flag("bidirectional"));
    let gates = [("lstm", 4), ("gru", 3)]
        .into_iter()
        .find(|(mode, _)| at.node.attributes.get("mode").is_some_and(|own| own == mode));
    let gates = gates.map_or(1, |(_, gates)| gates);
    let inner = elements(&[state, directions]);
    let inputs = elements(&[width])
        + elements(&[layers - 1, inner])
        + elements(&[layers, elements(&[state]) + 2]);
    at.implies(1, &[elements(&[directions, gates, state, inputs])]);
    [2, 3]
        .into_iter()
        .for_each(|index| at.implies(index, &[elements(&[layers, directions]), batch, state]));
    at.terms = gates * inputs;
    at.scratch_elements = Some(elements(&[steps, batch, gates, inner]));
    Some(vec![steps, batch, inner])
}

pub(super) fn infer(op: &str, at: &mut Inference<'_>) -> Option<Vec<u64>> {
    let mut data = at.input(0)?;
    if has_channels_last(at)
        && data.len() > 2
        && ["onvolution", "Pooling"].iter().any(|name| op.contains(name))
    {
        data[1..].rotate_right(1);
    }
    match op {
        "Convolution" | "Convolution_v1" | "Deconvolution" => {
            convolution(at, &data, op == "Deconvolution")
        }
        "Pooling" | "Pooling_v1" => {
            let (leading, sizes) = data.split_at_checked(2)?;
            let kernel = if at.node.flag("global_pool") { sizes.to_vec() } else { kernel(at)? };
            at.terms = elements(&kernel);
            let result = if at.node.flag("global_pool") {
                vec![1; sizes.len()]
            } else {
                slid(at, sizes, &kernel, false)?
            };
            Some(in_layout(at, [leading, &result].concat()))
        }
        "FullyConnected" => {
            let keeps_rank = at.node.attributes.contains_key("flatten") && !at.node.flag("flatten");
            let (rows, columns) =
                data.split_at_checked(if keeps_rank { data.len().checked_sub(1)? } else { 1 })?;
            let from_weight = || at.input(1)?.first().copied();
            let hidden = at.size("num_hidden").or_else(from_weight)?;
            at.terms = elements(columns);
            at.implies(1, &[hidden, elements(columns)]);
            at.implies(2, &[hidden]);
            Some([rows, &[hidden]].concat())
        }
        "BatchNorm" | "BatchNorm_v1" | "LayerNorm" | "InstanceNorm" | "LeakyReLU" => {
            let axis = axis(
                at.node.number("axis").unwrap_or(if op == "LayerNorm" { -1 } else { 1 }),
                data.len(),
            );
            (1..5).for_each(|index| at.implies(index, &[axis.map_or(1, |axis| data[axis])]));
            Some(data)
        }
        "Embedding" => {
            let words = at.size("input_dim")?;
            let width = at.size("output_dim")?;
            at.implies(1, &[words, width]);
            at.scratch_elements = Some(elements(&data));
            Some([&data[..], &[width]].concat())
        }
        "SoftmaxOutput" | "Softmax" => {
            at.implies(1, &data[..data.len().min(1)]);
            Some(data)
        }
        "dot" | "batch_dot" => product(at, data, op == "batch_dot"),
        "RNN" => recurrent(at, &data),
        _ => None,
    }
}

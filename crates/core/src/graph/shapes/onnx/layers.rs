//! ONNX's convolutions, pools, products, and recurrent and normalising layers.

use super::super::{broadcast, elements, unfolded_elements};
use super::{Inference, sizes};

/// From this version of the operator set, a pool drops a window that would begin in the padding at
/// the end.
const DROPS_EMPTY_WINDOWS: i64 = 22;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Padding {
    Given,
    Same,
    Valid,
}

/// A kernel along one spatial dimension.
struct Window {
    size: i128,
    /// From the first element that it reads to the last.
    reach: i128,
    stride: i128,
    before: i128,
    after: i128,
    /// What a transposed convolution adds to its output.
    extra: i128,
    padding: Padding,
}

fn windows(at: &Inference<'_>, spatial: &[u64], kernel: &[u64]) -> Option<Vec<Window>> {
    let rank = spatial.len();
    let each = |attribute: &str, length: usize, default: i64| {
        let own = at.node.numbers(attribute);
        let all = if own.is_empty() { vec![default; length] } else { own };
        (all.len() == length && all.iter().all(|value| (default..1 << 31).contains(value)))
            .then_some(all)
    };
    let padding = match at.node.attributes.get("auto_pad").map_or("", String::as_str) {
        "" | "NOTSET" => Padding::Given,
        "SAME_UPPER" | "SAME_LOWER" => Padding::Same,
        "VALID" => Padding::Valid,
        _ => return None,
    };
    let strides = each("strides", rank, 1)?;
    let dilations = each("dilations", rank, 1)?;
    let extras = each("output_padding", rank, 0)?;
    // Those at the start of every dimension, and then those at the end. They cannot go with
    // `auto_pad`.
    let pads = each("pads", 2 * rank, 0)
        .filter(|pads| padding == Padding::Given || pads.iter().all(|&pad| pad == 0))?;
    let window = |index: usize| Window {
        size: spatial[index].into(),
        reach: i128::from(dilations[index]) * (i128::from(kernel[index]) - 1) + 1,
        stride: strides[index].into(),
        before: pads[index].into(),
        after: pads[rank + index].into(),
        extra: extras[index].into(),
        padding,
    };
    (kernel.len() == rank && !kernel.contains(&0)).then(|| (0..rank).map(window).collect())
}

impl Window {
    /// How many places it slides to. Rounding up counts one that it overhangs.
    fn places(&self, rounds_up: bool) -> i128 {
        let travel = self.before + self.size + self.after - self.reach;
        match self.padding {
            Padding::Same => (self.size + self.stride - 1) / self.stride,
            _ => (travel + if rounds_up { self.stride - 1 } else { 0 }).div_euclid(self.stride) + 1,
        }
    }

    /// The size that a transposed convolution spreads it to.
    fn spread(&self) -> i128 {
        match self.padding {
            Padding::Same => self.size * self.stride,
            _ => (self.size - 1) * self.stride + self.reach + self.extra - self.before - self.after,
        }
    }
}

fn positive(size: i128) -> Option<u64> {
    u64::try_from(size).ok().filter(|&size| size > 0)
}

fn convolution(at: &mut Inference<'_>, data: &[u64], is_transposed: bool) -> Option<Vec<u64>> {
    let (&[batch, channels], spatial) = data.split_first_chunk()?;
    let weight = at.input(1)?;
    let (&[first, per_group], kernel) = weight.split_first_chunk()?;
    let groups = at.size("group").unwrap_or(1).max(1);
    let grouped = per_group.checked_mul(groups)?;
    let (wanted_channels, filters) =
        if is_transposed { (first, grouped) } else { (grouped, first) };
    let windows = windows(at, spatial, kernel)?;
    let result: Vec<u64> = match at.node.numbers("output_shape") {
        _ if !is_transposed => {
            windows.iter().map(|window| positive(window.places(false))).collect::<Option<_>>()?
        }
        given if given.is_empty() => {
            // Here the reference's own two formulas differ.
            let is_unclear = |window: &Window| window.extra > 0 || window.reach < window.stride;
            at.is_doubtful |=
                windows.iter().any(|window| window.padding == Padding::Same && is_unclear(window));
            windows.iter().map(|window| positive(window.spread())).collect::<Option<_>>()?
        }
        // Some exporters put the batch and the channels before it.
        given => sizes(&given[given.len().checked_sub(spatial.len())?..])?,
    };
    at.is_doubtful |= channels != wanted_channels;
    at.terms = elements(&[channels / groups, elements(kernel)]);
    let (unfolded, places) =
        if is_transposed { (filters, spatial) } else { (channels, &result[..]) };
    at.scratch_elements = Some(unfolded_elements(at, unfolded, kernel, places));
    Some([&[batch, filters][..], &result].concat())
}

fn pool(at: &mut Inference<'_>, data: &[u64], opset: i64) -> Option<Vec<u64>> {
    let (leading, spatial) = data.split_at_checked(2)?;
    let kernel = sizes(&at.node.numbers("kernel_shape"))?;
    let mut shape = leading.to_vec();
    for window in windows(at, spatial, &kernel)? {
        let rounds_up = at.node.flag("ceil_mode");
        let places = window.places(rounds_up);
        let is_dropped = rounds_up && (places - 1) * window.stride >= window.before + window.size;
        // Runtimes drop it under earlier versions too, and the formulas for `auto_pad` never make
        // one.
        let may_be_kept = is_dropped
            || (rounds_up && window.padding == Padding::Same && window.reach < window.stride);
        at.is_doubtful |= may_be_kept && opset < DROPS_EMPTY_WINDOWS;
        // The reference's formula for `VALID` does not round up, though its own inference does.
        at.is_doubtful |= window.padding == Padding::Valid && places > window.places(false);
        shape.push(positive(places - i128::from(is_dropped))?);
    }
    at.terms = elements(&kernel);
    Some(shape)
}

/// As NumPy's: a vector counts as a row on the left and a column on the right, which the result
/// then lacks.
fn matrix_product(at: &mut Inference<'_>, left: &[u64], right: &[u64]) -> Option<Vec<u64>> {
    let (&depth, left) = left.split_last()?;
    let (left_batch, rows) = left.split_at(left.len().saturating_sub(1));
    let (right_batch, matrix) = right.split_at(right.len().saturating_sub(2));
    let (&shared, columns) = matrix.split_first()?;
    at.terms = depth;
    (shared == depth)
        .then_some([&broadcast(left_batch.to_vec(), right_batch)?[..], rows, columns].concat())
}

fn gemm(at: &mut Inference<'_>) -> Option<Vec<u64>> {
    let operand = |index: usize, flag: &str| match at.input(index)?[..] {
        [rows, columns] => Some(if at.node.flag(flag) { [columns, rows] } else { [rows, columns] }),
        _ => None,
    };
    let [left, right] = [operand(0, "transA")?, operand(1, "transB")?];
    matrix_product(at, &left, &right)
}

/// Every step's state, the last one, and an LSTM's last cell.
fn recurrent(at: &mut Inference<'_>, data: &[u64], gates: u64) -> Option<Vec<Vec<u64>>> {
    let &[outer, inner, width] = data else { return None };
    let state = at.size("hidden_size").or_else(|| at.input(2)?.get(2).copied())?;
    let directions = 1 + u64::from(
        at.node.attributes.get("direction").is_some_and(|name| name == "bidirectional"),
    );
    at.terms = gates * (elements(&[width]) + elements(&[state]) + 2);
    at.scratch_elements = Some(elements(&[outer, inner, gates, directions, state]));
    let (all, last) = match at.node.flag("layout") {
        true => (vec![outer, inner, directions, state], vec![outer, directions, state]),
        false => (vec![outer, directions, inner, state], vec![directions, inner, state]),
    };
    Some(vec![all, last.clone(), last])
}

pub(super) fn infer(op: &str, at: &mut Inference<'_>, opset: i64) -> Option<Vec<Vec<u64>>> {
    let data = at.input(0)?;
    let ones_from = |axis: usize| Some([data.get(..axis)?, &vec![1; data.len() - axis]].concat());
    Some(match op {
        "Conv" | "ConvTranspose" => vec![convolution(at, &data, op == "ConvTranspose")?],
        "AveragePool" | "LpPool" | "MaxPool" => vec![pool(at, &data, opset)?; 2],
        "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => {
            at.terms = elements(data.get(2..)?);
            vec![ones_from(2)?]
        }
        "Gemm" => vec![gemm(at)?],
        "MatMul" => vec![matrix_product(at, &data, &at.input(1)?)?],
        "RNN" => recurrent(at, &data, 1)?,
        "GRU" => recurrent(at, &data, 3)?,
        "LSTM" => recurrent(at, &data, 4)?,
        // Its statistics have the shape of its scale.
        "BatchNormalization" => {
            [data].into_iter().chain(vec![at.input(1); 4].into_iter().flatten()).collect()
        }
        "LayerNormalization" => {
            let statistic: Vec<u64> = ones_from(at.axis(-1, data.len())?)?;
            vec![data, statistic.clone(), statistic]
        }
        "Dropout" => vec![data; 2],
        "Multinomial" => vec![vec![*data.first()?, at.size("sample_size").unwrap_or(1)]],
        _ => return None,
    })
}

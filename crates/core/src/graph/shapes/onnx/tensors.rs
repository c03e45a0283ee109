//! ONNX's operators that rearrange, select from or reduce a tensor.

use super::super::{axis, broadcast, elements};
use super::{Inference, sizes};
use std::ops::Range;

/// What a slice takes along one axis.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    axis: usize,
    pub start: i64,
    pub step: i64,
    pub count: u64,
}

fn distinct_axes(numbers: &[i64], rank: usize) -> Option<Vec<usize>> {
    let axes: Vec<usize> = numbers.iter().map(|&index| axis(index, rank)).collect::<Option<_>>()?;
    axes.iter().enumerate().all(|(place, own)| !axes[..place].contains(own)).then_some(axes)
}

/// The dimensions that `Shape` reports.
pub(super) fn span_of_shape(at: &Inference<'_>, rank: usize) -> Range<usize> {
    let place = |index: i64| {
        (if index < 0 { index + rank as i64 } else { index }).clamp(0, rank as i64) as usize
    };
    let start = at.node.number("start").map_or(0, place);
    start..at.node.number("end").map_or(rank, place).max(start)
}

pub(super) fn cuts(at: &Inference<'_>, data: &[u64]) -> Option<Vec<Cut>> {
    let starts = at.list("starts", 1)?;
    let ends = at.list("ends", 2)?;
    let axes = at.optional_list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let steps = at.optional_list("steps", 4)?.unwrap_or_else(|| vec![1; starts.len()]);
    let cut = |(index, axis): (usize, usize)| {
        let size = data[axis] as i64;
        let step = *steps.get(index).filter(|&&step| step != 0)?;
        let from_front = |place: i64| if place < 0 { place + size } else { place };
        let [start, end] = [*starts.get(index)?, *ends.get(index)?].map(from_front);
        // Backwards, it may end just before the first element.
        let [start, end] = match step {
            1.. => [start.clamp(0, size), end.clamp(0, size)],
            _ => [start.max(0).min(size - 1), end.clamp(-1, size - 1)],
        };
        let count = (((end - start) * step.signum()).max(0) as u64).div_ceil(step.unsigned_abs());
        Some(Cut { axis, start, step, count })
    };
    distinct_axes(&axes, data.len())?.into_iter().enumerate().map(cut).collect()
}

/// 0 keeps a size, unless `allowzero` is set, and -1 takes what is left.
fn reshape(at: &Inference<'_>, data: &[u64]) -> Option<Vec<u64>> {
    let codes = at.list("shape", 1)?;
    let size = |(index, &code): (usize, &i64)| match code {
        0 if !at.node.flag("allowzero") => data.get(index).copied(),
        -1 => Some(1),
        size => size.try_into().ok(),
    };
    let mut shape: Vec<u64> = codes.iter().enumerate().map(size).collect::<Option<_>>()?;
    if let Some(open) = codes.iter().position(|&code| code == -1) {
        shape[open] = elements(data).checked_div(elements(&shape))?;
    }
    (elements(&shape) == elements(data)).then_some(shape)
}

fn concat(at: &Inference<'_>, mut data: Vec<u64>) -> Option<Vec<u64>> {
    let axis = at.axis(1, data.len())?;
    for other in &at.inputs[1..] {
        let other = other.as_ref().filter(|other| other.len() == data.len())?;
        (0..data.len()).all(|index| index == axis || other[index] == data[index]).then_some(())?;
        data[axis] = data[axis].checked_add(other[axis])?;
    }
    Some(data)
}

fn split(at: &Inference<'_>, data: &[u64]) -> Option<Vec<Vec<u64>>> {
    let axis = at.axis(0, data.len())?;
    let count = at.node.onnx.as_ref()?.outputs.len().max(1) as u64;
    let parts = match at.optional_list("split", 1)? {
        Some(parts) => sizes(&parts)?,
        // Only `num_outputs` lets the last part be smaller.
        None if !data[axis].is_multiple_of(count) && at.size("num_outputs") != Some(count) => {
            return None;
        }
        None => {
            let each = data[axis].div_ceil(count);
            let last = data[axis].checked_sub(each * (count - 1))?;
            [vec![each; count as usize - 1], vec![last]].concat()
        }
    };
    let total = parts.iter().try_fold(0, |total: u64, &part| total.checked_add(part))?;
    let with_size = |&part: &u64| [&data[..axis], &[part], &data[axis + 1..]].concat();
    (total == data[axis] && parts.len() as u64 == count)
        .then(|| parts.iter().map(with_size).collect())
}

fn pad(at: &Inference<'_>, mut data: Vec<u64>) -> Option<Vec<u64>> {
    let pads = at.list("pads", 1)?;
    let axes = at.optional_list("axes", 3)?.unwrap_or_else(|| (0..data.len() as i64).collect());
    let (before, after) =
        pads.split_at_checked(axes.len()).filter(|(before, after)| before.len() == after.len())?;
    for (index, axis) in distinct_axes(&axes, data.len())?.into_iter().enumerate() {
        data[axis] = data[axis].checked_add_signed(before[index].checked_add(after[index])?)?;
    }
    Some(data)
}

fn reduced(data: &[u64], axes: &[usize], keeps_rank: bool) -> Vec<u64> {
    let size = |(index, &size): (usize, &u64)| {
        if axes.contains(&index) { keeps_rank.then_some(1) } else { Some(size) }
    };
    data.iter().enumerate().filter_map(size).collect()
}

pub(super) fn infer(op: &str, at: &mut Inference<'_>) -> Option<Vec<Vec<u64>>> {
    let mut data = at.input(0)?;
    let rank = data.len();
    let keeps_rank = at.node.number("keepdims") != Some(0);
    let shape = match op {
        "Reshape" => reshape(at, &data)?,
        "Flatten" => {
            let is_at_end = at.node.number("axis").unwrap_or(1) == rank as i64;
            let (rows, columns) = data.split_at(if is_at_end { rank } else { at.axis(1, rank)? });
            vec![elements(rows), elements(columns)]
        }
        "Shape" => vec![span_of_shape(at, rank).len() as u64],
        "Size" => Vec::new(),
        "Transpose" => {
            let order = Some(at.node.numbers("perm")).filter(|order| !order.is_empty());
            let order =
                distinct_axes(&order.unwrap_or_else(|| (0..rank as i64).rev().collect()), rank)?;
            (order.len() == rank).then(|| order.into_iter().map(|axis| data[axis]).collect())?
        }
        "Concat" => concat(at, data)?,
        "Split" => return split(at, &data),
        "Slice" => {
            cuts(at, &data)?.into_iter().for_each(|cut| data[cut.axis] = cut.count);
            data
        }
        "Pad" => pad(at, data)?,
        "Expand" => broadcast(data, &sizes(&at.list("shape", 1)?)?)?,
        "Tile" => {
            let repeats = sizes(&at.list("repeats", 1)?)
                .filter(|repeats| repeats.len() == rank && !at.is_given(2))?;
            data.iter()
                .zip(repeats)
                .map(|(size, times)| size.checked_mul(times))
                .collect::<Option<_>>()?
        }
        "Unsqueeze" => {
            // They are places in the output, in any order.
            let listed = at.list("axes", 1)?;
            let axes = distinct_axes(&listed, rank + listed.len())?;
            let mut old = data.into_iter();
            (0..rank + axes.len())
                .map(|index| if axes.contains(&index) { Some(1) } else { old.next() })
                .collect::<Option<_>>()?
        }
        "Squeeze" => {
            let axes = match at.optional_list("axes", 1)? {
                Some(listed) => distinct_axes(&listed, rank).filter(|axes| !axes.is_empty())?,
                None => (0..rank).filter(|&index| data[index] == 1).collect(),
            };
            axes.iter().all(|&axis| data[axis] == 1).then(|| reduced(&data, &axes, false))?
        }
        "ReduceL1" | "ReduceL2" | "ReduceLogSum" | "ReduceLogSumExp" | "ReduceMax"
        | "ReduceMean" | "ReduceMin" | "ReduceProd" | "ReduceSum" | "ReduceSumSquare" => {
            let mut axes = distinct_axes(&at.optional_list("axes", 1)?.unwrap_or_default(), rank)?;
            if axes.is_empty() && !at.node.flag("noop_with_empty_axes") {
                axes.extend(0..rank);
            }
            at.scratch_elements = Some(elements(&data).div_ceil(64));
            reduced(&data, &axes, keeps_rank)
        }
        "ArgMax" | "ArgMin" => reduced(&data, &[at.axis(0, rank)?], keeps_rank),
        "TopK" => {
            let axis = at.axis(-1, rank)?;
            at.scratch_elements = Some(2 * elements(&data));
            data[axis] = *sizes(&at.list("k", 1)?)?.first().filter(|&&k| k <= data[axis])?;
            return Some(vec![data; 2]);
        }
        "Gather" => {
            let axis = at.axis(0, rank)?;
            [&data[..axis], &at.input(1)?, &data[axis + 1..]].concat()
        }
        "GatherElements" => at.input(1)?,
        _ => return None,
    };
    Some(vec![shape])
}

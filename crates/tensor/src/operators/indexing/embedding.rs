//! Looking up rows of a table of weights.

use super::picking::{Combine, Picking};
use super::slices::IN_SELF;
use super::{checked, holds_indices};
use crate::Context;
use crate::operators::cub::{self, RadixSort};
use crate::operators::reductions::scans::scan_buffers;
use crate::operators::reductions::{check_real, check_same_device};
use crate::prelude::*;
use millpond_gpu_sim::{Block, Operands, Picks};
use std::collections::BTreeMap;
use std::rc::Rc;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("embedding", TORCH, "The row of `weight` for each index.",
    (weight: Tensor, indices: Tensor, padding_idx: i64 = -1, scale_grad_by_freq: bool = false,
     sparse: bool = false) => async {
        if sparse && weight.requires_grad() && weight.context().is_grad_enabled() {
            return Err(Error::not_modelled("A sparse gradient", "Leave `sparse` out."));
        }
        checked(embedding(&weight, &indices, padding_idx, scale_grad_by_freq)).await
    }),
    operator!("embedding_renorm_", TORCH, "",
        (input: Tensor, indices: Tensor, max_norm: f64, norm_type: f64) =>
        renormalise(&input, &indices, max_norm, norm_type)),
];

/// Up to this many indices, the device adds each row's gradient directly. It sorts any more.
const MOST_UNSORTED: u64 = 3072;

fn embedding(weight: &Tensor, indices: &Tensor, padding: i64, is_averaged: bool) -> Result {
    let &[rows, width] = &weight.shape()[..] else { fail!(Runtime, "'weight' must be 2-D") };
    if !holds_indices(indices) {
        let module = if indices.is_cuda() { "torch.cuda" } else { "torch" };
        fail!(
            Runtime,
            "Expected tensor for argument #1 'indices' to have one of the following scalar types: \
             Long, Int; but got {module}.{}Tensor instead (while checking arguments for embedding)",
            types::scalar_name(indices.dtype())
        );
    }
    check_same_device("_index_select", weight, &[("index", Some(indices))])?;
    let mut op = Op::new("EmbeddingBackward0", &[weight])?;
    let saved = op.save(indices)?;
    let forward = || {
        let flat = if indices.rank() == 1 { indices } else { &indices.reshape(&[-1])? };
        let mut shape = indices.shape();
        shape.push(width);
        let out = weight.options().empty(&shape)?;
        Picking::slices(weight, 0, flat, IN_SELF)?.take("embedding", out)
    };
    let padding = u64::try_from(padding).ok().filter(|&row| row < rows);
    let table = Table { rows, width, padding, is_averaged };
    op.finish(forward, move |back| table.gradient(back.grad(), &back.tensor(saved)?))
}

#[derive(Clone, Copy)]
struct Table {
    rows: u64,
    width: u64,
    /// The row that gets no gradient.
    padding: Option<u64>,
    /// Whether a row's gradient is divided by how often it was looked up.
    is_averaged: bool,
}

impl Table {
    fn gradient(self, grad: &Tensor, indices: &Tensor) -> Result {
        let context = grad.context();
        let count = indices.numel();
        let indices = indices.contiguous()?.view(&[count as i64])?;
        let grad = grad.contiguous()?.view(&[count as i64, self.width as i64])?;
        let sorts = grad.is_cuda() && (count > MOST_UNSORTED || self.is_averaged) && count > 0;
        let _sorted = if sorts { self.sort(context, &indices)? } else { Vec::new() };
        let sums = grad.options().zeros(&[self.rows, self.width])?;
        let _segments = if sorts { self.segment(&indices, grad.dtype())? } else { Vec::new() };
        let combine =
            if grad.is_cuda() { Combine::precise_sum(grad.dtype()) } else { Combine::Add };
        let name = "embedding_backward";
        let launch = || {
            Picking::slices(&sums, 0, &indices, IN_SELF)?.put(name, &grad, combine)?;
            self.finish(&sums, &indices)?;
            Ok(sums.clone())
        };
        let mut op = Op::new("EmbeddingDenseBackwardBackward0", &[&grad])?;
        let saved = op.save(&indices)?;
        op.finish(
            || context.launch_as_one(name, launch),
            move |back| {
                let indices = back.tensor(saved)?;
                let is_padding = indices.eq(self.padding.map_or(-1, |row| row as i64))?;
                back.grad().index_select(0, &indices)?.masked_fill(&is_padding.unsqueeze(1)?, 0)
            },
        )
    }

    /// Turns the rows' sums into their gradients.
    fn finish(self, sums: &Tensor, indices: &Tensor) -> Result<()> {
        if self.is_averaged {
            let average = |row: &mut [f64], uses: f64| row.iter_mut().for_each(|sum| *sum /= uses);
            change_rows("embedding_backward", sums, indices, average)?;
        }
        match self.padding {
            Some(row) => sums.select(0, row as i64)?.zero_().map(drop),
            None => Ok(()),
        }
    }

    /// Takes the buffers with which the device sorts the indices, and gives those that it keeps.
    fn sort(self, context: &Context, indices: &Tensor) -> Result<Vec<Rc<Block>>> {
        let count = indices.numel();
        let dtype = indices.dtype();
        let array = |name| context.workspace(name, count * dtype.size());
        let mut kept = vec![array("sorted indices")?, array("indices' first places")?];
        {
            let _places = array("indices' places")?;
            RadixSort::new(count, dtype, dtype.size()).up_to(self.rows).take_scratch(context)?;
        }
        if self.is_averaged {
            kept.push(array("indices' frequencies")?);
            for _ in ["count forwards", "spread the totals backwards"] {
                context.workspace("tile states", cub::scan_by_key(count, dtype))?;
            }
        }
        Ok(kept)
    }

    /// The same for its next steps. A segment is a run of equal indices, and one thread sums a
    /// piece of a segment. Nothing waits to count either, so there is room for as many as can be.
    fn segment(self, indices: &Tensor, grad_type: DType) -> Result<Vec<Rc<Block>>> {
        const PIECE_LENGTH: u64 = 10;
        const BUSY_GRID: u64 = 4 * 108;
        let context = indices.context();
        let count = indices.numel();
        let dtype = indices.dtype();
        let array = |name, length: u64| context.workspace(name, length * dtype.size());
        let mut kept = vec![array("segments' starts", count)?, context.workspace("count", 8)?];
        {
            let _distinct = array("distinct indices", count)?;
            context.workspace("tile states", cub::unique_by_key(count, dtype))?;
        }
        let segments = count.min(self.rows);
        let pieces = count / PIECE_LENGTH + segments;
        kept.push(array("pieces of each segment", segments)?);
        kept.push(array("segments' first pieces", segments)?);
        scan_buffers(context, segments, dtype)?;
        kept.push(context.workspace("count", 8)?);
        kept.push(array("pieces' starts", pieces)?);
        // Few long segments would leave the device idle, so their pieces are added atomically.
        let threads = self.width.next_multiple_of(32).max(32);
        let grid = segments.saturating_mul(threads).div_ceil(threads.min(1024));
        let is_atomic = pieces > 4 * segments && grid < BUSY_GRID;
        let sum_type = types::accumulator(grad_type);
        let row_bytes = self.width * sum_type.size();
        if is_atomic {
            kept.push(array("pieces' segments", pieces)?);
        }
        if !is_atomic {
            kept.push(context.workspace("pieces' sums", pieces.saturating_mul(row_bytes))?);
        } else if sum_type != grad_type {
            kept.push(context.workspace("rows' sums", self.rows * row_bytes)?);
        }
        Ok(kept)
    }
}

/// Changes each row that the indices name once. `change` is also told how often it is named.
fn change_rows(
    name: &'static str,
    table: &Tensor,
    indices: &Tensor,
    change: impl Fn(&mut [f64], f64) + 'static,
) -> Result<()> {
    let layout = table.layout();
    let rows = layout.shape[0] as i64;
    let picks = Picks::InFirstWrite(indices.numel().saturating_mul(layout.shape[1]));
    let body = move |operands: &Operands<'_>| {
        let mut uses = BTreeMap::new();
        // The lookup itself reports an index that is out of range.
        for index in operands.read::<i64>(0).into_iter().filter(|row| (-rows..rows).contains(row)) {
            *uses.entry(index.rem_euclid(rows) as u64).or_insert(0.0) += 1.0;
        }
        for (row, uses) in uses {
            let offset = |column| (row * layout.strides[0] + column * layout.strides[1]) as usize;
            let offsets: Vec<usize> = (0..layout.shape[1]).map(offset).collect();
            let mut values = vec![0.0; offsets.len()];
            operands.update(&offsets, |column, value| {
                values[column] = value;
                value
            });
            change(&mut values, uses);
            operands.update(&offsets, |column, _| values[column]);
        }
    };
    Launch::new(name, &[indices], &[table]).picking(picks).run(body)
}

/// Scales down those of the named rows whose norm passes `most`.
fn renormalise(weight: &Tensor, indices: &Tensor, most: f64, order: f64) -> Result {
    check_real("embedding_renorm_", weight)?;
    check_same_device("_embedding_renorm_", weight, &[("indices", Some(indices))])?;
    if weight.rank() != 2 || !holds_indices(indices) {
        fail!(Runtime, "embedding_renorm_ expects a matrix, and indices of type Long or Int");
    }
    let forward = || {
        let mut held = Vec::new();
        if weight.is_cuda() {
            let packed = indices.contiguous()?;
            let copy = packed.copy_in(MemoryFormat::Contiguous)?.view(&[-1])?;
            let [sorted, _] = copy.sort(0, false)?;
            held.extend([
                packed,
                copy.clone(),
                sorted,
                copy.empty_like()?,
                copy.options().of(DType::I64).empty(&[])?,
            ]);
            weight.context().workspace("tile states", cub::unique(copy.numel(), copy.dtype()))?;
        }
        change_rows("embedding_renorm", weight, indices, move |row, _| {
            let powers = row.iter().map(|value| libm::pow(value.abs(), order));
            let norm = match order.is_infinite() {
                true => row.iter().fold(0.0, |largest, value| value.abs().max(largest)),
                false => libm::pow(powers.sum(), 1.0 / order),
            };
            if norm > most {
                row.iter_mut().for_each(|value| *value *= most / (norm + 1e-7));
            }
        })?;
        Ok(weight.clone())
    };
    Op::new("EmbeddingRenormBackward0", &[weight])?.in_place(weight)?.finish(
        forward,
        |_| -> Result {
            fail!(NotImplemented, "the derivative for 'embedding_renorm' is not implemented.")
        },
    )
}

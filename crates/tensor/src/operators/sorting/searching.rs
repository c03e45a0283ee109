//! Finding where values belong in a sorted sequence.

use crate::operators::reductions::{check_real, check_same_device};
use crate::prelude::*;
use millpond_gpu_sim::{Compute, Operands};
use std::borrow::Cow;

pub(crate) const OPERATORS: &[Operator] = &[
    operator!("searchsorted", TORCH, "Where each value belongs in a sorted last dimension.",
    (sorted_sequence: Tensor, input: Operand;
     out_int32: bool = false, right: bool = false, side: Option<Cow<'static, str>> = None) => {
        let right = match side.as_deref() {
            None => right,
            Some("right") => true,
            Some("left") if !right => false,
            Some("left") => fail!(
                Runtime,
                "torch.searchsorted(): side and right can't be set to opposites, got side of left \
                 while right was True"
            ),
            Some(side) => fail!(
                Runtime,
                "torch.searchsorted(): side can only be 'left' or 'right' but got {side}"
            ),
        };
        search(&sorted_sequence, input, out_int32, right)
    }),
    operator!("bucketize", TORCH, "The bucket of each value, given a sorted vector of boundaries.",
    (input: Operand, boundaries: Tensor; out_int32: bool = false, right: bool = false) => {
        if boundaries.rank() != 1 {
            let rank = boundaries.rank();
            fail!(Runtime, "boundaries tensor must be 1 dimension, but got dim({rank})");
        }
        search(&boundaries, input, out_int32, right)
    }),
];

fn search(sequence: &Tensor, values: Operand, is_narrow: bool, is_right: bool) -> Result {
    let dtype =
        types::common(&[Operand::Tensor(sequence.clone()), values.clone()], sequence.context());
    let values = match values {
        Operand::Tensor(values) => values.detach(),
        Operand::Number(number) => {
            let wide = if number.category() == Category::Float { DType::F64 } else { DType::I64 };
            sequence.options().of(wide).full(&[], number)?
        }
    };
    check_same_device("Tensor_searchsorted", sequence, &[("self", Some(&values))])?;
    let shape = sequence.shape();
    let Some((&length, batch)) = shape.split_last() else {
        fail!(
            Runtime,
            "torch.searchsorted(): boundaries tensor should have positive dimension, but got 0 \
             dimension"
        );
    };
    if !batch.is_empty() && values.shape().split_last().is_none_or(|(_, own)| own != batch) {
        fail!(
            Runtime,
            "torch.searchsorted(): boundaries tensor should be 1 dimension or the first N-1 \
             dimensions of boundaries tensor and input value tensor must match, but we got \
             boundaries tensor {shape:?} and input value tensor {:?}",
            values.shape()
        );
    }
    let place_type = if is_narrow { DType::I32 } else { DType::I64 };
    let places = values.options().of(place_type).empty(&values.shape())?;
    if places.numel() == 0 {
        return Ok(places);
    }
    let mut operands = [values.contiguous()?, sequence.detach().contiguous()?];
    for operand in &mut operands {
        *operand = operand.to_dtype(dtype)?;
        check_real("searchsorted", operand)?;
    }
    let search = Search {
        length: length as usize,
        values_each: (values.numel() / layout::numel(batch)) as usize,
        is_right,
    };
    let run =
        if dtype.category() == Category::Float { Search::run::<f64> } else { Search::run::<i64> };
    Launch::new("searchsorted", &operands.each_ref(), &[&places])
        .costing(places.numel().saturating_mul(2 * u64::from(length.max(2).ilog2())))
        .run(move |operands| run(search, operands))?;
    Ok(places)
}

#[derive(Clone, Copy)]
struct Search {
    /// That of each sequence.
    length: usize,
    /// How many values are looked for in each.
    values_each: usize,
    /// Whether a value goes after its equals.
    is_right: bool,
}

impl Search {
    fn run<T: Compute + PartialOrd>(self, operands: &Operands<'_>) {
        let sequences = operands.read::<T>(1);
        let place = |(turn, value): (usize, T)| {
            let sequence = &sequences[turn / self.values_each * self.length..][..self.length];
            let is_after = |bound: &T| if self.is_right { *bound > value } else { *bound >= value };
            sequence.partition_point(|bound| !is_after(bound)) as i64
        };
        let places: Vec<i64> = operands.read(0).into_iter().enumerate().map(place).collect();
        operands.write(0, &places);
    }
}

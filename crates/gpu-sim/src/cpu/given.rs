//! Running a [`Formula`] or a [`Procedure`].

use super::elements::Compute;
use super::{CHUNK, Elements};
use crate::values::Located;
use crate::{Formula, Operand, Procedure, View};

/// The views of a [`Procedure`] while it runs.
pub struct Operands<'a> {
    pub(super) procedure: &'a Procedure,
    pub(super) reads: &'a [Located],
    pub(super) writes: &'a [Located],
}

impl Operands<'_> {
    /// The elements of one of its reads, in row-major order.
    pub fn read<T: Compute>(&self, index: usize) -> Vec<T> {
        let view = &self.procedure.reads[index];
        let mut values = vec![T::zero(); view.numel() as usize];
        if !values.is_empty() {
            Elements::new(view, &self.reads[index]).load(&mut values);
        }
        values
    }

    /// Sets the elements of one of its writes, in row-major order. Read everything first.
    pub fn write<T: Compute>(&self, index: usize, values: &[T]) {
        let view = &self.procedure.writes[index];
        assert_eq!(values.len() as u64, view.numel(), "a procedure writes every element");
        if !values.is_empty() {
            Elements::new(view, &self.writes[index]).store(values);
        }
    }
}

pub(super) fn apply_formula(
    formula: &Formula,
    inputs: &[Operand],
    reads: &[Located],
    out: &View,
    target: Elements<'_>,
) {
    let width = CHUNK.min(out.numel() as usize);
    let mut located = reads.iter();
    let mut open = |input: &Operand| match input {
        Operand::Number(number) => (vec![number.to_f64(); width], None),
        Operand::Tensor(view) => {
            (vec![0.0; width], located.next().map(|place| Elements::new(view, place)))
        }
    };
    let mut sources: Vec<_> = inputs.iter().map(&mut open).collect();
    target.produce(out.numel(), |_, results: &mut [f64]| {
        for (chunk, source) in &mut sources {
            source.iter_mut().for_each(|source| source.load(&mut chunk[..results.len()]));
        }
        let chunks: Vec<&[f64]> = sources.iter().map(|(chunk, _)| &chunk[..]).collect();
        formula.apply(&chunks, results);
    });
}

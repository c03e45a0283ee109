//! Launching the reduction kernel.

use super::Axes;
use super::buffers::{self, Partial};
use crate::layout::Layout;
use crate::prelude::*;
use millpond_gpu_sim::{Block, Compute, Reduction};
use std::rc::Rc;

impl Axes {
    /// The tensor that takes a result.
    pub(super) fn result(&self, input: &Tensor, dtype: DType, to: &Destination) -> Result {
        if let Some(out) = to.tensor().filter(|out| out.dtype() != dtype) {
            let [wanted, given] = [dtype, out.dtype()].map(types::cpp_name);
            fail!(Runtime, "Expected out tensor to have dtype {wanted}, but got {given} instead");
        }
        to.prepare(&input.options().of(dtype), Layout::row_major(&self.result_shape()))
    }
}

/// One run of the kernel. Autograd knows nothing of it.
pub(super) struct Reducer<'a> {
    pub name: &'static str,
    pub input: &'a Tensor,
    pub axes: &'a Axes,
    pub partial: Partial,
}

impl Reducer<'_> {
    fn buffers(&self, result: &Tensor) -> Result<Vec<Rc<Block>>> {
        if !self.input.is_cuda() || self.input.numel() == 0 {
            return Ok(Vec::new());
        }
        let input = self.input.elements()?;
        buffers::take(result.context(), &input, self.axes, &result.elements()?, self.partial)
    }

    /// Runs the device's own reductions, which a real GPU may be able to compute.
    pub fn reduce(&self, results: &[(Reduction, &Tensor)]) -> Result<()> {
        let _buffers = self.buffers(results[0].1)?;
        let input = self.axes.in_runs(&self.input.elements()?);
        for &(op, result) in results {
            let out = result.elements()?;
            let kernel = match op {
                _ if input.numel() > 0 => Kernel::Reduce { op, input: input.clone(), out },
                Reduction::Mean => Kernel::fill(out, Number::Float(f64::NAN)),
                Reduction::Prod | Reduction::All => Kernel::fill(out, Number::Int(1)),
                _ => Kernel::fill(out, Number::Int(0)),
            };
            result.context().launch(self.name, kernel);
        }
        Ok(())
    }

    /// Runs a function of each run's elements. `work` is its cost for each element.
    pub fn compute<T: Compute, const N: usize>(
        &self,
        results: [&Tensor; N],
        work: u64,
        function: impl Fn(&[T]) -> [T; N] + 'static,
    ) -> Result<()> {
        let _buffers = self.buffers(results[0])?;
        let count = results[0].numel();
        let run = self.axes.run();
        let runs = self.axes.runs_of(self.input)?;
        let work = runs.numel().saturating_mul(work);
        Launch::new(self.name, &[&runs], &results).costing(work).run(move |operands| {
            let elements = operands.read::<T>(0);
            let run = run as usize;
            let of_run = |index: usize| function(&elements[index * run..][..run]);
            let found: Vec<[T; N]> = (0..count as usize).map(of_run).collect();
            for result in 0..N {
                operands.write(result, &found.iter().map(|each| each[result]).collect::<Vec<_>>());
            }
        })
    }
}

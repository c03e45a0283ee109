//! The largest and the smallest elements, and their places.

use super::{Axes, Partial, Reducer};
use crate::prelude::*;
use millpond_gpu_sim::Reduction;

impl Tensor {
    fn extreme(&self, op: Reduction, axes: &Axes) -> Result {
        let result = axes.result(self, self.dtype(), &Destination::New)?;
        let partial = Partial::number(self.dtype(), self.dtype());
        Reducer { name: "max", input: self, axes, partial }.reduce(&[(op, &result)])?;
        crate::autograd::refuse_derivative("max", &[self], &result)?;
        Ok(result)
    }

    pub fn max(&self) -> Result {
        self.extreme(Reduction::Max, &Axes::all(self))
    }

    pub fn min(&self) -> Result {
        self.extreme(Reduction::Min, &Axes::all(self))
    }

    pub fn amax(&self, dims: &[i64], keepdim: bool) -> Result {
        self.extreme(Reduction::Max, &Axes::new(self, dims, keepdim)?)
    }

    pub fn amin(&self, dims: &[i64], keepdim: bool) -> Result {
        self.extreme(Reduction::Min, &Axes::new(self, dims, keepdim)?)
    }

    pub fn argmax(&self, dim: Option<i64>, keepdim: bool) -> Result {
        let axes = Axes::new(self, dim.as_slice(), keepdim)?;
        let result = axes.result(self, DType::I64, &Destination::New)?;
        let reducer =
            Reducer { name: "argmax", input: self, axes: &axes, partial: Partial::record(16) };
        reducer.reduce(&[(Reduction::ArgMax, &result)])?;
        Ok(result)
    }
}

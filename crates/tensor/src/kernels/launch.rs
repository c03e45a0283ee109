//! A kernel that takes whole tensors.

use crate::autograd::refuse_derivative;
use crate::{Result, Tensor};
use millpond_gpu_sim::{Kernel, Operands, Picks, Procedure};
use std::rc::Rc;

/// The body runs later, or never if its inputs are unknown, so it can hold only plain data.
pub(crate) struct Launch<'a> {
    name: &'static str,
    reads: &'a [&'a Tensor],
    writes: &'a [&'a Tensor],
    work: u64,
    multiply_adds: u64,
    picks: Option<Picks>,
}

impl<'a> Launch<'a> {
    /// An output that is changed only in part must be among the reads too.
    pub fn new(name: &'static str, reads: &'a [&'a Tensor], writes: &'a [&'a Tensor]) -> Self {
        Self { name, reads, writes, work: 0, multiply_adds: 0, picks: None }
    }

    /// For a body that does much more than visit each element. A unit is about a nanosecond.
    pub fn costing(self, work: u64) -> Self {
        Self { work, ..self }
    }

    /// For a kernel whose time goes on products rather than on moving its operands.
    pub fn multiplying(self, multiply_adds: u64) -> Self {
        Self { multiply_adds, ..self }
    }

    /// For a body that touches only some elements of its first input or its first output.
    pub fn picking(self, picks: Picks) -> Self {
        Self { picks: Some(picks), ..self }
    }

    /// Does nothing if the first output is empty.
    pub fn run(self, body: impl Fn(&Operands<'_>) + 'static) -> Result<()> {
        let views = |tensors: &[&Tensor]| -> Result<Vec<_>> {
            tensors.iter().map(|tensor| tensor.elements()).collect()
        };
        let procedure = Procedure {
            reads: views(self.reads)?,
            writes: views(self.writes)?,
            work: self.work,
            multiply_adds: self.multiply_adds,
            picks: self.picks,
            body: Some(Rc::new(body)),
        };
        self.writes[0].context().launch(self.name, Kernel::Procedure(Box::new(procedure)));
        self.writes.iter().try_for_each(|out| refuse_derivative(self.name, self.reads, out))
    }
}

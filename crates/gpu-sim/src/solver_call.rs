//! One call of the solver library, as a kernel.

use crate::View;
use millpond_core::linalg::Routine;
use smallvec::{SmallVec, smallvec};

/// An `int64` array through which a batched routine finds its matrices. It should hold `first`,
/// `first + step`, …
#[derive(Debug, Clone)]
pub struct AddressTable {
    /// The array, on the device.
    pub view: View,
    /// The address of the first matrix.
    pub first: u64,
    /// The bytes from each matrix to the next.
    pub step: u64,
}

/// Every view is contiguous. `pivots` and `info` are `int32`, and `info` has an element for each
/// matrix.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SolverCall {
    /// What is called.
    pub routine: Routine,
    /// The matrices, or for `Getri` and `Getrs` their factors. For `Getrf` it may be `out`.
    pub source: View,
    /// `Matinv` leaves these alone.
    pub pivots: View,
    /// For `Getrs` it holds the right-hand sides at first.
    pub out: View,
    /// Gets 0, or the number, from 1, of the matrix's first zero pivot.
    pub info: View,
    /// If a race has spoiled one, the routine's results are NaN.
    pub tables: Vec<AddressTable>,
    /// Asks [`crate::Values`] to keep its first few matrices under this number.
    pub sample: Option<u32>,
}

impl SolverCall {
    /// With no tables to check, and no sample.
    pub fn new(routine: Routine, source: View, pivots: View, out: View, info: View) -> Self {
        Self { routine, source, pivots, out, info, tables: Vec::new(), sample: None }
    }

    pub(crate) fn order(&self) -> u64 {
        self.source.shape[self.source.shape.len() - 1]
    }

    pub(crate) fn reads(&self) -> SmallVec<[&View; 4]> {
        let operands = match self.routine {
            Routine::Getri => 2,
            Routine::Getrs => 3,
            _ => 1,
        };
        let operands = [&self.source, &self.pivots, &self.out].into_iter().take(operands);
        operands.chain(self.tables.iter().map(|table| &table.view)).collect()
    }

    pub(crate) fn writes(&self) -> SmallVec<[&View; 4]> {
        match self.routine {
            Routine::Getrf => smallvec![&self.out, &self.info, &self.pivots],
            _ => smallvec![&self.out, &self.info],
        }
    }

    pub(crate) fn multiply_adds(&self) -> u64 {
        let thirds = match self.routine {
            Routine::Getrf => 1,
            Routine::Getri => 2,
            _ => 3,
        };
        self.out.numel().saturating_mul(self.order()).saturating_mul(thirds) / 3
    }
}

//! An LU factorisation that can be looked at after any search, swap or elimination.

use super::{Elements, Matrices, Scalar, lu};
use crate::with_elements;

/// The columns between saved states. No stage is further than this from one.
const SAVE_EVERY: usize = 16;

/// What has just been done to a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// Nothing: the matrix is as given.
    Start,
    /// Its pivot has been found.
    Search,
    /// The pivot's row has been swapped up to the diagonal.
    Swap,
    /// The entries below the pivot have become multipliers.
    Eliminate,
}

/// A factorisation at one moment. Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Stage {
    /// What has just been done.
    pub phase: Phase,
    /// The column that it was done to.
    pub column: usize,
    /// Where that column's pivot was found.
    pub pivot_row: usize,
    /// L so far below the diagonal, U so far on and above it, and the rest still to do.
    pub entries: Matrices,
    /// The row of the given matrix that each row began as.
    pub origins: Vec<usize>,
}

/// The stages of one matrix's factorisation, which can be visited in any order.
pub struct Stages {
    /// The state before each [`SAVE_EVERY`]th column, as far as anyone has looked.
    saved: Vec<Stage>,
}

/// Does whole steps from column `first`, and then column `last` up to `phase`. Gives its pivot's
/// row too.
fn advance<T: Scalar>(
    entries: &[T],
    origins: &mut [usize],
    first: usize,
    (last, phase): (usize, Phase),
) -> (Elements, usize) {
    let mut entries = entries.to_vec();
    let mut pivot_row = first;
    let n = origins.len();
    for k in first..=last {
        pivot_row = lu::find_pivot(&entries, n, k);
        if k < last || matches!(phase, Phase::Swap | Phase::Eliminate) {
            lu::swap_rows(&mut entries, n, k, pivot_row);
            origins.swap(k, pivot_row);
        }
        if k < last || phase == Phase::Eliminate {
            lu::eliminate(&mut entries, n, k);
        }
    }
    (T::wrap(entries), pivot_row)
}

impl Stages {
    /// # Panics
    /// Unless there is exactly one matrix, and it is not empty.
    pub fn new(matrix: Matrices) -> Self {
        assert!(matrix.count() == 1 && matrix.order() > 0, "one matrix is factored at a time");
        let origins = (0..matrix.order()).collect();
        Self {
            saved: vec![Stage {
                phase: Phase::Start,
                column: 0,
                pivot_row: 0,
                entries: matrix,
                origins,
            }],
        }
    }

    /// Stage 0 is the matrix as given, and each column adds three.
    pub fn last(&self) -> usize {
        3 * self.saved[0].origins.len()
    }

    /// Any number past [`Self::last`] gives the last stage.
    pub fn at(&mut self, stage: usize) -> Stage {
        let Some(index) = stage.min(self.last()).checked_sub(1) else {
            return self.saved[0].clone();
        };
        let column = index / 3;
        let phase = [Phase::Search, Phase::Swap, Phase::Eliminate][index % 3];
        while self.saved.len() <= column / SAVE_EVERY {
            let next = self.reach(self.saved.len() * SAVE_EVERY - 1, Phase::Eliminate);
            self.saved.push(next);
        }
        self.reach(column, phase)
    }

    fn reach(&self, column: usize, phase: Phase) -> Stage {
        let Stage { entries: from, origins, .. } = &self.saved[column / SAVE_EVERY];
        let first = column - column % SAVE_EVERY;
        let mut origins = origins.clone();
        let (elements, pivot_row) = with_elements!(from.elements(), values => {
            advance(values, &mut origins, first, (column, phase))
        });
        let entries =
            Matrices::new(from.shape().to_vec(), elements).expect("the shape is unchanged");
        Stage { phase, column, pivot_row, entries, origins }
    }
}

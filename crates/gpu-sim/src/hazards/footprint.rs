//! Exactly which bytes a strided view touches.

use crate::View;
use smallvec::SmallVec;
use std::ops::Range;

/// A search for a common byte that runs this long is taken to have found one.
const MOST_TRIALS: u64 = 100_000;

/// A stride in bytes, and the most times that it is taken.
type Term = (u64, u64);

/// The addresses `start + Σ strideₖ·xₖ`, with each `xₖ` from 0 to its most.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Footprint {
    start: u64,
    /// By rising stride. The first is the run of neighbouring bytes.
    terms: SmallVec<[Term; 4]>,
}

/// Joins each term into the one before wherever that leaves the set of sums the same.
fn simplified(mut terms: SmallVec<[Term; 4]>) -> SmallVec<[Term; 4]> {
    terms.sort_unstable();
    let mut joined: SmallVec<[Term; 4]> = SmallVec::from_slice(&[(1, 0)]);
    for (stride, most) in terms.into_iter().filter(|&(stride, most)| stride > 0 && most > 0) {
        match joined.last_mut() {
            Some(last) if stride.is_multiple_of(last.0) && stride / last.0 <= last.1 + 1 => {
                last.1 += stride / last.0 * most
            }
            _ => joined.push((stride, most)),
        }
    }
    joined
}

fn reach(terms: &[Term]) -> u64 {
    terms.iter().map(|&(stride, most)| stride * most).sum()
}

/// Whether the terms can add up to `sum`, trying the largest stride first.
fn can_make(terms: &[Term], sum: u64, trials: &mut u64) -> bool {
    let Some((&(stride, most), smaller)) = terms.split_last() else { return sum == 0 };
    (sum.saturating_sub(reach(smaller)).div_ceil(stride)..=most.min(sum / stride)).any(|times| {
        *trials += 1;
        *trials > MOST_TRIALS || can_make(smaller, sum - times * stride, trials)
    })
}

impl Footprint {
    /// The view must not be empty.
    pub fn of(view: &View) -> Self {
        let size = view.dtype.size();
        Self {
            start: view.address(),
            terms: simplified(
                view.dims()
                    .filter(|&(count, _)| count > 1)
                    .map(|(count, stride)| (stride * size, count - 1))
                    .chain([(1, size - 1)])
                    .collect(),
            ),
        }
    }

    pub fn solid(bytes: Range<u64>) -> Self {
        Self {
            start: bytes.start,
            terms: SmallVec::from_slice(&[(1, bytes.end - bytes.start - 1)]),
        }
    }

    pub fn is_solid(&self) -> bool {
        self.terms.len() == 1
    }

    pub fn span(&self) -> Range<u64> {
        self.start..self.start + reach(&self.terms) + 1
    }

    /// Counting the other's bytes back from its last turns the question into whether one sum can be
    /// made.
    pub fn overlaps(&self, other: &Self, work: &mut u64) -> bool {
        let Some(sum) = (other.span().end - 1).checked_sub(self.start) else { return false };
        let mut trials = 0;
        let found = can_make(
            &simplified(self.terms.iter().chain(&other.terms).copied().collect()),
            sum,
            &mut trials,
        );
        *work += 8 + trials;
        found
    }

    pub fn run_count(&self) -> u64 {
        self.terms[1..].iter().fold(1, |count: u64, &(_, most)| count.saturating_mul(most + 1))
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        (0..self.run_count()).map(|index| {
            let (start, _) = self.terms[1..].iter().fold(
                (self.start, index),
                |(start, rest), &(stride, most)| {
                    (start + rest % (most + 1) * stride, rest / (most + 1))
                },
            );
            start..start + self.terms[0].1 + 1
        })
    }
}

//! The course that a history took: its peak, how it ended, and whether it had stopped climbing.

use crate::snapshot::{Action, Entry, Snapshot};
use millpond_core::units::MIB;
use std::collections::HashSet;

/// A few tiny tensors after a failure may be an error handler's, or another thread's.
const LEAST_RECOVERY: u64 = MIB;

/// How a history ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    NoFailure,
    /// The job went on allocating after its last failure, which has this index.
    Survived(usize),
    Fatal(usize),
}

impl Ending {
    pub fn of(snapshot: &Snapshot) -> Self {
        let Some(index) = snapshot.last_failure() else { return Self::NoFailure };
        if went_on(snapshot, index) { Self::Survived(index) } else { Self::Fatal(index) }
    }

    pub fn failure(self) -> Option<usize> {
        match self {
            Self::NoFailure => None,
            Self::Survived(index) | Self::Fatal(index) => Some(index),
        }
    }

    pub fn fatal_failure(self) -> Option<usize> {
        self.failure().filter(|_| matches!(self, Self::Fatal(_)))
    }
}

/// Whether the job came back to its own lines after a failure, or asked for a fair part of what it
/// was refused. A handler that saves the weights and gives up allocates too, but little, and at
/// lines of its own.
fn went_on(snapshot: &Snapshot, index: usize) -> bool {
    let (before, after) = snapshot.history.split_at(index + 1);
    let refused = before[index].size;
    let enough = refused.clamp(1, LEAST_RECOVERY);
    let later = || after.iter().filter(|entry| entry.action == Action::Allocate);
    let total = later().map(|entry| entry.size).fold(0, u64::saturating_add);
    if total < enough || total >= refused / 4 {
        return total >= enough;
    }
    let stacks: HashSet<_> = before.iter().map(|entry| entry.stack).collect();
    let known: HashSet<_> = stacks.into_iter().map(|stack| snapshot.stacks.site(stack)).collect();
    let familiar = later().filter(|entry| known.contains(&snapshot.stacks.site(entry.stack)));
    familiar.map(|entry| entry.size).sum::<u64>() >= enough
}

/// A running total after each entry, from 0 before the first.
fn levels(history: &[Entry], rise: Action, fall: Action) -> impl Iterator<Item = i128> {
    history.iter().scan(0, move |level, entry| {
        *level += i128::from(entry.size)
            * (i128::from(entry.action == rise) - i128::from(entry.action == fall));
        Some(*level)
    })
}

fn allocated_levels(history: &[Entry]) -> impl Iterator<Item = i128> {
    let has_requests = history.iter().any(|entry| entry.action == Action::RequestFree);
    levels(history, Action::Allocate, if has_requests { Action::RequestFree } else { Action::Free })
}

/// The index just past the first entry at which the most bytes were allocated.
pub(super) fn peak(snapshot: &Snapshot) -> usize {
    let levels = [0].into_iter().chain(allocated_levels(&snapshot.history));
    levels.enumerate().min_by_key(|&(_, level)| -level).map_or(0, |(index, _)| index)
}

pub(super) fn peak_reserved(snapshot: &Snapshot) -> u64 {
    let levels = || levels(&snapshot.history, Action::Acquire, Action::Release);
    let above_the_end = levels().fold(0, i128::max) - levels().last().unwrap_or(0);
    snapshot.reserved().saturating_add(above_the_end as u64)
}

/// Whether the job had never yet come down from a peak, by the entry at `index`, when it had
/// `allocated` bytes.
///
/// Temporaries come and go during a climb. Coming down is a fall by a quarter of the peak, or a
/// quarter of all the allocations in a row with no new high. What was reserved when the history
/// began stands for the earlier peaks.
pub(super) fn is_first_climb(
    snapshot: &Snapshot,
    index: usize,
    allocated: u64,
    reserved_at_start: u64,
) -> bool {
    let history = &snapshot.history[..index];
    let at_start = i128::from(allocated) - allocated_levels(history).last().unwrap_or(0);
    let mut high = at_start.max(reserved_at_start.into());
    let mut deepest_fall = high - at_start;
    let [mut allocations, mut lull, mut longest_lull] = [0_u64; 3];
    for (entry, level) in
        history.iter().zip(allocated_levels(history).map(|level| at_start + level))
    {
        if entry.action == Action::Allocate {
            allocations += 1;
            lull = if level > high { 0 } else { lull + 1 };
            longest_lull = longest_lull.max(lull);
        }
        high = high.max(level);
        deepest_fall = deepest_fall.max(high - level);
    }
    deepest_fall * 4 < high && longest_lull * 4 < allocations
}

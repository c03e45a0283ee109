//! Look-up structures derived from the tables.

use super::{Lane, StepKind, Tables, Use};
use std::collections::BTreeMap;

const CHUNK: usize = 64;

/// Rows in order of birth, with the latest death in each chunk, so that a query passes over what is
/// long gone.
#[derive(Debug, Clone)]
pub(super) struct Lifetimes {
    deaths: Vec<u32>,
    latest_in_chunk: Vec<u32>,
    /// Each row's place in address order, and the row at each place.
    rank: Vec<u32>,
    by_rank: Vec<u32>,
}

impl Lifetimes {
    fn new(rows: impl Iterator<Item = (u64, u32)>) -> Self {
        let (addresses, deaths): (Vec<u64>, Vec<u32>) = rows.unzip();
        let mut by_rank: Vec<u32> = (0..deaths.len() as u32).collect();
        by_rank.sort_by_key(|&row| addresses[row as usize]);
        let mut rank = vec![0; by_rank.len()];
        for (place, &row) in by_rank.iter().enumerate() {
            rank[row as usize] = place as u32;
        }
        let latest_in_chunk =
            deaths.chunks(CHUNK).map(|chunk| chunk.iter().copied().fold(0, u32::max)).collect();
        Self { deaths, latest_in_chunk, rank, by_rank }
    }

    /// Of the first `born` rows, those that outlive `step`, by address. A bitmap of ranks takes the
    /// place of a sort.
    pub fn alive_at(&self, step: u32, born: usize) -> Vec<u32> {
        let mut ranks = vec![0u64; self.rank.len().div_ceil(64)];
        for chunk in (0..born.div_ceil(CHUNK)).filter(|&chunk| self.latest_in_chunk[chunk] > step) {
            for row in (chunk * CHUNK..born.min((chunk + 1) * CHUNK))
                .filter(|&row| self.deaths[row] > step)
            {
                ranks[self.rank[row] as usize / 64] |= 1 << (self.rank[row] % 64);
            }
        }
        let mut alive = Vec::new();
        for (word, mut bits) in ranks.into_iter().enumerate() {
            while bits != 0 {
                alive.push(self.by_rank[word * 64 + bits.trailing_zeros() as usize]);
                bits &= bits - 1;
            }
        }
        alive
    }
}

#[derive(Debug, Clone)]
pub(super) struct Index {
    pub allocations: Lifetimes,
    pub spans: Lifetimes,
    pub lanes: BTreeMap<Lane, Vec<u32>>,
    pub uses_by_allocation: Vec<Use>,
    pub prints: Vec<u32>,
    pub failures: Vec<u32>,
}

impl Index {
    pub fn new(tables: &Tables) -> Self {
        let mut lanes = BTreeMap::from_iter(
            (0..=tables.threads.len() as u16).map(|thread| (Lane::of_thread(thread), Vec::new())),
        );
        for (id, op) in (0..).zip(&tables.ops) {
            lanes.entry(op.lane).or_default().push(id);
        }
        let mut uses_by_allocation = tables.uses.clone();
        uses_by_allocation.sort_by_key(|access| access.allocation);
        let steps_of = |kind| {
            (0..)
                .zip(&tables.steps)
                .filter(|(_, step)| step.kind == kind)
                .map(|(id, _)| id)
                .collect()
        };
        Self {
            allocations: Lifetimes::new(
                tables.allocations.iter().map(|row| (row.address, row.reclaimed)),
            ),
            spans: Lifetimes::new(tables.spans.iter().map(|row| (row.address, row.died))),
            lanes,
            uses_by_allocation,
            prints: steps_of(StepKind::Print),
            failures: steps_of(StepKind::Fail),
        }
    }
}

//! Finding leaks: sites that have kept more each time that the job's memory falls back.
//!
//! The run is cut into rounds at the valleys of its allocated bytes, which in training lie between steps. Only blocks
//! that outlive the last valley count, so the activations that the same line makes cannot hide a leak.

use super::{Holding, Sites, slot};
use crate::Viewer;
use millpond_core::recording::{Allocation, Step};
use std::collections::BTreeMap;

/// Weights and an optimiser's state are each made in one round.
const LEAST_ROUNDS: usize = 3;
/// A valley counts if the deepest is at most this many times as deep, since batches differ in size.
const DEPTH_RATIO: u64 = 3;
const MOST_LEVELS: usize = 8;

/// A site that keeps more blocks round after round.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pile {
    /// What it has kept by the last round.
    pub holding: Holding,
    /// The bytes that it usually adds in a round in which it adds any.
    pub each_time: u64,
    /// How much of its holding it had, at up to eight points through the run.
    pub levels: Vec<u64>,
}

/// What a run can show of leaks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Piles {
    /// The file is one moment.
    NoHistory,
    /// Memory falls back too few times to tell a leak from what is made once.
    TooShort,
    /// Largest first.
    Found(Vec<Pile>),
}

/// How far the allocated bytes ever lie below both an earlier and a later peak.
fn deepest_valley(steps: &[Step]) -> u64 {
    let summit = (0..steps.len()).max_by_key(|&index| steps[index].allocated).unwrap_or(0);
    let deepest = |towards_summit: &mut dyn Iterator<Item = &Step>| {
        let depths = towards_summit.scan(0, |high, step| {
            *high = step.allocated.max(*high);
            Some(*high - step.allocated)
        });
        depths.max().unwrap_or(0)
    };
    deepest(&mut steps[..summit].iter()).max(deepest(&mut steps[summit..].iter().rev()))
}

/// The lowest step after each fall of at least `depth`.
fn valleys(steps: &[Step], depth: u64) -> Vec<u32> {
    let level = |step: u32| steps[step as usize].allocated;
    let mut found = Vec::new();
    let mut high = 0;
    let mut lowest = None;
    for step in 0..steps.len() as u32 {
        match lowest {
            None if level(step) + depth <= high => lowest = Some(step),
            None => high = high.max(level(step)),
            Some(low) if level(step) < level(low) => lowest = Some(step),
            Some(low) if level(step) >= level(low) + depth => {
                found.push(low);
                high = level(step);
                lowest = None;
            }
            Some(_) => {}
        }
    }
    // A last fall that goes below the one before is the job letting go of everything.
    found.extend(lowest.filter(|&low| found.last().is_some_and(|&before| level(low) >= level(before))));
    found
}

/// The blocks of one site that outlive the last valley.
#[derive(Default)]
struct Kept {
    /// The stack of any of them.
    stack: u32,
    blocks: u64,
    /// By the round in which they were made.
    bytes: BTreeMap<usize, u64>,
    /// The bytes of older blocks that the site let go of while it made these.
    replaced: u64,
}

impl Kept {
    fn first_round(&self) -> usize {
        self.bytes.keys().next().copied().unwrap_or(0)
    }

    /// Whether it adds at a steady pace, and has not stopped by the last round.
    fn is_steady(&self, last_round: usize) -> bool {
        let rounds: Vec<usize> = self.bytes.keys().copied().collect();
        let longest_gap = rounds.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
        rounds.len() >= LEAST_ROUNDS
            && longest_gap <= ((last_round - rounds[0]) / 2).max(2)
            && last_round - rounds[rounds.len() - 1] <= longest_gap
    }

    /// What it added after its first round.
    fn growth(&self) -> u64 {
        self.bytes.values().skip(1).sum()
    }
}

impl Viewer {
    /// The sites that pile up memory among the picked stacks.
    pub fn piles(&self, sites: &Sites) -> Piles {
        let recording = &self.recording;
        if recording.allocations().iter().all(|block| block.born == 0) {
            return Piles::NoHistory;
        }
        let depth = (deepest_valley(recording.steps()) / DEPTH_RATIO).max(1);
        let valleys = valleys(recording.steps(), depth);
        if valleys.len() < LEAST_ROUNDS {
            return Piles::TooShort;
        }
        let last_round = valleys.len() - 1;
        let level = |round: usize| recording.step(valleys[round]).allocated;
        // What takes the place of older blocks, as an optimiser's new state does, leaves its site or the job no larger.
        let is_piling = |kept: &Kept| {
            let job_growth = (level(last_round) + depth).saturating_sub(level(kept.first_round()));
            kept.is_steady(last_round) && kept.replaced < kept.growth() / 2 && job_growth >= kept.growth() / 2
        };
        let mut kept = self.kept_by_site(sites, &valleys);
        kept.retain(|_, kept| is_piling(kept));
        let holdings =
            self.by_site(kept.values().map(|kept| (kept.stack, kept.blocks, kept.bytes.values().sum())).collect());
        let pile = |holding: Holding| {
            let rounds = &kept[&holding.site].bytes;
            let mut additions: Vec<u64> = rounds.values().copied().collect();
            additions.sort_unstable();
            let points = valleys.len().min(MOST_LEVELS);
            let levels =
                (1..=points).map(|point| rounds.range(..point * valleys.len() / points).map(|(_, size)| size).sum());
            Pile { each_time: additions[additions.len() / 2], levels: levels.collect(), holding }
        };
        Piles::Found(holdings.into_iter().map(pile).collect())
    }

    fn kept_by_site(&self, sites: &Sites, valleys: &[u32]) -> BTreeMap<u32, Kept> {
        let recording = &self.recording;
        let end = valleys[valleys.len() - 1];
        let picked = || recording.allocations().iter().filter(|block| sites.is_picked[slot(block.stack)]);
        let is_live_at = |block: &Allocation, step: u32| (block.born..block.freed).contains(&step);
        let mut by_site = BTreeMap::<u32, Kept>::new();
        for block in picked().filter(|block| block.born > 0 && is_live_at(block, end)) {
            let kept = by_site.entry(recording.site_of(block.stack)).or_default();
            kept.stack = block.stack;
            kept.blocks += 1;
            *kept.bytes.entry(valleys.partition_point(|&valley| valley < block.born)).or_default() += block.size;
        }
        for block in picked().filter(|block| block.freed <= end) {
            if let Some(kept) = by_site.get_mut(&recording.site_of(block.stack))
                && is_live_at(block, valleys[kept.first_round()])
            {
                kept.replaced += block.size;
            }
        }
        by_site
    }
}

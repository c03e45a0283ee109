//! Tables: what each site holds, how that has changed, and which sites only ever hold more.

use super::{Sites, slot};
use crate::Viewer;
use millpond_core::recording::StepKind;
use plotters::style::RGBColor;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The run is cut into this many stretches. What a training step frees again is gone at some point in each.
const STRETCHES: usize = 8;
/// Weights and an optimiser's state rise once each.
const LEAST_RISES: usize = 3;

/// The blocks that one place in the program has allocated.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// The frame, for [`Subject::Frame`](crate::Subject::Frame).
    pub site: u32,
    /// Such as `model.py:12 in forward`.
    pub label: String,
    /// As CSS writes it.
    pub colour: String,
    /// How many blocks.
    pub blocks: u64,
    /// Their sizes together.
    pub bytes: u64,
}

/// How a site's holding differs between two moments.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// As in [`Holding`].
    pub label: String,
    /// Before and after.
    pub blocks: [u64; 2],
    /// Before and after.
    pub bytes: [u64; 2],
}

/// A site whose memory rises through the run and never falls back.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pile {
    /// What it holds at the end.
    pub holding: Holding,
    /// The least that it held in each eighth of the run.
    pub floors: Vec<u64>,
}

/// The sites that differ, largest difference first. They are matched by label, so the two may come from two files.
pub fn changes(before: &[Holding], after: &[Holding]) -> Vec<Change> {
    let mut changes = BTreeMap::new();
    for (side, holding) in before.iter().map(|own| (0, own)).chain(after.iter().map(|own| (1, own))) {
        let label = holding.label.clone();
        let change = changes.entry(&holding.label).or_insert(Change { label, blocks: [0; 2], bytes: [0; 2] });
        change.blocks[side] += holding.blocks;
        change.bytes[side] += holding.bytes;
    }
    let differs = |change: &Change| change.bytes[0] != change.bytes[1] || change.blocks[0] != change.blocks[1];
    let mut changes: Vec<Change> = changes.into_values().filter(differs).collect();
    changes.sort_by_key(|change| Reverse(change.bytes[0].abs_diff(change.bytes[1])));
    changes
}

impl Viewer {
    /// What each site has live after `step` in the picked stacks, largest first.
    pub fn holdings(&self, sites: &Sites, step: u32) -> Vec<Holding> {
        self.by_site(self.live_stacks(Some(sites), step))
    }

    /// The same in all stacks.
    pub fn all_holdings(&self, step: u32) -> Vec<Holding> {
        self.by_site(self.live_stacks(None, step))
    }

    fn by_site(&self, stacks: Vec<(u32, u64, u64)>) -> Vec<Holding> {
        let mut holdings = BTreeMap::new();
        for (stack, blocks, bytes) in stacks {
            let site = self.recording.site_of(stack);
            let holding = holdings.entry(site).or_insert_with(|| {
                let RGBColor(red, green, blue) = self.site_colour(site);
                Holding {
                    site,
                    label: self.frame_label(site),
                    colour: format!("rgb({red} {green} {blue})"),
                    blocks: 0,
                    bytes: 0,
                }
            });
            (holding.blocks, holding.bytes) = (holding.blocks + blocks, holding.bytes + bytes);
        }
        let mut holdings = Vec::from_iter(holdings.into_values());
        holdings.sort_by_key(|holding| Reverse(holding.bytes));
        holdings
    }

    /// The live stacks that have a frame, largest first: their bytes, and their frames, innermost first.
    pub fn stacks_through(&self, sites: &Sites, frame: u32, step: u32) -> Vec<(u64, Vec<u32>)> {
        let mut totals = BTreeMap::<Vec<u32>, u64>::new();
        for (stack, _, bytes) in
            self.live_stacks(Some(sites), step).into_iter().filter(|own| self.has_frame(own.0, frame))
        {
            *totals.entry(self.shown_frames(sites, stack)).or_default() += bytes;
        }
        let mut stacks: Vec<_> = totals.into_iter().map(|(frames, bytes)| (bytes, frames)).collect();
        stacks.sort_by_key(|&(bytes, _)| Reverse(bytes));
        stacks
    }

    /// The frames that one block was allocated in, innermost first.
    pub fn stack_of(&self, sites: &Sites, allocation: u32) -> Vec<u32> {
        self.shown_frames(sites, self.recording.allocation(allocation).stack)
    }

    /// The sites that pile up memory from step to step, largest first. A failed run is judged up to its failure.
    pub fn piles(&self, sites: &Sites) -> Vec<Pile> {
        let recording = &self.recording;
        let end = recording.failed_steps().last().copied().unwrap_or(recording.last_step());
        let (mut levels, mut stretches) = (vec![0; recording.frames().len() + 1], Vec::new());
        self.holdings(sites, 0).iter().for_each(|holding| levels[slot(holding.site)] = holding.bytes);
        for steps in recording.steps()[..=end as usize].chunks((end as usize + 1).div_ceil(STRETCHES)) {
            let mut floors = levels.clone();
            for step in steps.iter().filter(|step| matches!(step.kind, StepKind::Allocate | StepKind::Free)) {
                let block = recording.allocation(step.subject);
                let (site, size) =
                    (slot(recording.site_of(block.stack)), block.size * u64::from(sites.is_picked[slot(block.stack)]));
                levels[site] = if step.kind == StepKind::Free { levels[site] - size } else { levels[site] + size };
                floors[site] = floors[site].min(levels[site]);
            }
            stretches.push(floors);
        }
        let piles = self.holdings(sites, end).into_iter().map(|holding| {
            let floors = stretches.iter().map(|floors| floors[slot(holding.site)]).collect();
            Pile { holding, floors }
        });
        let is_rising = |Pile { floors, .. }: &Pile| {
            let rises = floors.windows(2).filter(|pair| pair[1] > pair[0]).count();
            floors.is_sorted() && rises >= LEAST_RISES && floors.last() > floors.get(STRETCHES / 2)
        };
        piles.filter(is_rising).collect()
    }
}

//! Vector clocks. An op's row in the recording is its tick, since rows rise along every lane.

use millpond_core::recording::Lane;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// All that is known to have happened before some point of a lane.
#[derive(Debug, Clone, Default)]
pub struct Knowledge {
    /// For each other lane, by slot: its ops below this row. Shared, since it changes only at a
    /// synchronisation.
    others: Rc<Vec<u32>>,
    /// The lane's own slot, and its last op that matters.
    own: Option<(usize, u32)>,
}

impl Knowledge {
    pub(crate) fn last_op(&self) -> Option<u32> {
        self.own.map(|(_, op)| op)
    }

    /// The first row on a lane that is not known to have happened.
    pub(crate) fn horizon(&self, slot: usize) -> u32 {
        self.own
            .filter(|&(own, _)| own == slot)
            .map_or(self.others.get(slot).copied().unwrap_or(0), |(_, op)| op + 1)
    }

    fn horizons(&self) -> impl Iterator<Item = (usize, u32)> {
        self.others.iter().copied().enumerate().chain(self.own.map(|(slot, op)| (slot, op + 1)))
    }
}

#[derive(Default)]
pub(crate) struct Clocks {
    slots: FxHashMap<Lane, usize>,
    pub lanes: Vec<Lane>,
    now: Vec<Knowledge>,
}

impl Clocks {
    pub fn slot(&mut self, lane: Lane) -> usize {
        *self.slots.entry(lane).or_insert_with(|| {
            self.lanes.push(lane);
            self.now.push(Knowledge::default());
            self.now.len() - 1
        })
    }

    pub fn of(&self, slot: usize) -> &Knowledge {
        &self.now[slot]
    }

    pub fn tick(&mut self, slot: usize, op: u32) {
        self.now[slot].own = Some((slot, op));
    }

    /// The rows of each other lane that `other` knows of, and this lane does not.
    pub fn news<'a>(
        &'a self,
        slot: usize,
        other: &'a Knowledge,
    ) -> impl Iterator<Item = (usize, std::ops::Range<u32>)> + 'a {
        let unknown = other
            .horizons()
            .map(move |(lane, horizon)| (lane, self.now[slot].horizon(lane)..horizon));
        unknown.filter(move |(lane, rows)| *lane != slot && !rows.is_empty())
    }

    /// Says whether the lane learned anything.
    pub fn join(&mut self, slot: usize, other: &Knowledge) -> bool {
        if self.news(slot, other).next().is_none() {
            return false;
        }
        let others = Rc::make_mut(&mut self.now[slot].others);
        others.resize(self.lanes.len(), 0);
        other.horizons().for_each(|(lane, horizon)| others[lane] = others[lane].max(horizon));
        true
    }
}

//! Replaying a history under its own settings, to see how many of its addresses our rules predict.

use crate::snapshot::{Action, Entry, Moment, Snapshot};
use millpond_core::alloc::{CachingConfig, Follower, HeldRange, StreamId};
use millpond_core::units::MIB;
use std::collections::BTreeMap;

/// Each miss searches the free blocks, and after this many the rules are plainly not ours.
const MAX_MISSES: u64 = 5_000;
const LONGEST_RESERVATION: u64 = 1 << 44;

/// How many of a history's addresses our rules predict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Agreement {
    /// All that it has.
    pub allocations: u64,
    /// Those that were predicted.
    pub matched: u64,
}

/// Which pool an expandable range belongs to: that of the nearest block on its stream.
/// Each block's start has whether it is small, and the furthest end of the blocks that begin no
/// later.
struct Pools(BTreeMap<(StreamId, u64), (bool, u64)>);

impl Pools {
    fn of(snapshot: &Snapshot, start: &Moment, config: &CachingConfig) -> Self {
        let allocated = snapshot
            .history
            .iter()
            .filter(|entry| entry.action == Action::Allocate)
            .map(|entry| (entry.stream, entry.address, entry.size));
        let blocks = start
            .live
            .iter()
            .map(|(&address, block)| (block.stream, address, block.requested))
            .chain(allocated);
        let mut known = BTreeMap::<_, (bool, u64)>::new();
        for (stream, address, size) in blocks.take_while(|_| config.is_expandable()) {
            let end = known.get(&(stream, address)).map_or(0, |&(_, end)| end).max(address + size);
            known.insert((stream, address), (config.block_and_growth(size).0 <= MIB, end));
        }
        let mut furthest = (StreamId::DEFAULT, 0);
        for (&(stream, _), (_, end)) in &mut known {
            furthest = furthest.max((stream, *end));
            *end = furthest.1;
        }
        Self(known)
    }

    fn sort(&self, range: HeldRange) -> HeldRange {
        let key = (range.stream, range.address);
        let neighbours =
            self.0.range(..key).next_back().into_iter().chain(self.0.range(key..).next());
        let distance = |start: u64, end: u64| {
            start.saturating_sub(range.address) + (range.address + 1).saturating_sub(end)
        };
        let near = neighbours
            .filter(|((stream, _), _)| *stream == range.stream)
            .map(|(&(_, start), &(is_small, end))| (distance(start, end), is_small));
        let nearest =
            near.filter(|&(distance, _)| distance < 1 << 37).min_by_key(|&(distance, _)| distance);
        HeldRange { is_small: nearest.map_or(range.is_small, |(_, is_small)| is_small), ..range }
    }
}

/// For each pool of an expandable allocator, the range from its lowest known address to its
/// highest.
pub(super) fn reservations(
    snapshot: &Snapshot,
    start: &Moment,
    config: &CachingConfig,
) -> BTreeMap<(StreamId, bool), HeldRange> {
    let pools = Pools::of(snapshot, start, config);
    let mut hulls = BTreeMap::new();
    let growths = snapshot
        .history
        .iter()
        .take_while(|_| config.is_expandable())
        .filter(|entry| entry.action == Action::Acquire);
    for range in start
        .segments
        .values()
        .copied()
        .take_while(|_| config.is_expandable())
        .chain(growths.map(Entry::range))
    {
        let range = pools.sort(range);
        let hull = hulls.entry((range.stream, range.is_small)).or_insert(range);
        let end = (hull.address + hull.size).max(range.address + range.size);
        hull.address = hull.address.min(range.address);
        hull.size = end - hull.address;
    }
    hulls
}

pub(super) fn agreement(snapshot: &Snapshot, start: &Moment, config: &CachingConfig) -> Agreement {
    let mut follower = Follower::new(config.clone());
    let pools = Pools::of(snapshot, start, config);
    // A reservation runs until the next.
    let bases = reservations(snapshot, start, config);
    let starts: std::collections::BTreeSet<u64> = bases.values().map(|base| base.address).collect();
    let reservation = |base: HeldRange| HeldRange {
        size: starts
            .range(base.address + 1..)
            .next()
            .map_or(LONGEST_RESERVATION, |next| next - base.address),
        ..base
    };
    bases.values().for_each(|&base| follower.reserve(reservation(base)));
    for range in start.segments.values() {
        follower.acquire(
            pools.sort(*range),
            &start.blocks_in(range).map(|(address, size, _)| (address, size)).collect::<Vec<_>>(),
        );
    }
    let mut tally = Agreement::default();
    for entry in &snapshot.history {
        let has_given_up = tally.allocations - tally.matched > MAX_MISSES;
        tally.allocations += u64::from(entry.action == Action::Allocate);
        match entry.action {
            _ if has_given_up => {}
            Action::Allocate => {
                tally.matched +=
                    u64::from(follower.predicts(entry.address, entry.size, entry.stream))
            }
            Action::Free => follower.free(entry.address),
            Action::Acquire => {
                let range = pools.sort(entry.range());
                // One that was emptied has been given back.
                bases
                    .get(&(range.stream, range.is_small))
                    .into_iter()
                    .for_each(|&base| follower.reserve(reservation(base)));
                follower.acquire(range, &[]);
            }
            Action::Release => follower.release(entry.address),
            Action::RequestFree | Action::Fail => {}
        }
    }
    tally
}

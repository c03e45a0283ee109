//! A snapshot holds the final state. Undoing its history gives any earlier one.

use super::{Action, Entry, Live, Snapshot, Stack};
use millpond_core::alloc::{CachingConfig, HeldRange};
use millpond_core::units::MIB;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// What the allocator held, by address.
pub(crate) struct Moment {
    pub segments: BTreeMap<u64, HeldRange>,
    pub live: BTreeMap<u64, Live>,
}

impl Snapshot {
    /// The state just before an entry. Every live block has a size, which is its rounded one if nothing says more.
    pub fn before(&self, index: usize, config: &CachingConfig) -> Moment {
        let (mut segments, mut live): (_, FxHashMap<u64, Live>) =
            (self.segments.clone(), self.live.clone().into_iter().collect());
        let has_requests = self.history.iter().any(|entry| entry.action == Action::RequestFree);
        for entry @ &Entry { action, address, size, stream, .. } in self.history[index..].iter().rev() {
            match action {
                Action::Allocate => _ = live.remove(&address),
                Action::Free => {
                    _ = live.insert(
                        address,
                        Live { requested: size, size: None, stream, stack: Stack::default(), is_pending: has_requests },
                    )
                }
                Action::RequestFree => live.get_mut(&address).into_iter().for_each(|block| block.is_pending = false),
                Action::Acquire => cut(&mut segments, address, size),
                Action::Release => _ = segments.insert(address, entry.range()),
                Action::Fail => {}
            }
        }
        // A free's stack says where the block was let go. Its allocation's is wanted.
        for entry in self.history[..index].iter().filter(|entry| entry.action == Action::Allocate) {
            live.get_mut(&entry.address)
                .filter(|block| block.size.is_none())
                .into_iter()
                .for_each(|block| block.stack = entry.stack);
        }
        let mut moment = Moment { segments, live: live.into_iter().collect() };
        if config.is_expandable() {
            moment.join_neighbours();
        }
        moment.find_sizes(&self.history[index..], config);
        moment
    }
}

/// Takes a range out of the one that holds it.
fn cut(segments: &mut BTreeMap<u64, HeldRange>, address: u64, size: u64) {
    let end = address + size;
    while let Some((_, &held)) =
        segments.range(..end).next_back().filter(|(_, held)| size > 0 && held.address + held.size > address)
    {
        segments.remove(&held.address);
        let ends = [
            (held.address, address.saturating_sub(held.address)),
            (end, (held.address + held.size).saturating_sub(end)),
        ];
        segments.extend(
            ends.into_iter()
                .filter(|&(_, size)| size > 0)
                .map(|(address, size)| (address, HeldRange { address, size, ..held })),
        );
    }
}

impl Moment {
    /// A block may span mappings that were made apart.
    fn join_neighbours(&mut self) {
        for range in std::mem::take(&mut self.segments).into_values() {
            match self
                .segments
                .values_mut()
                .next_back()
                .filter(|last| last.address + last.size == range.address && last.stream == range.stream)
            {
                Some(last) => last.size += range.size,
                None => _ = self.segments.insert(range.address, range),
            }
        }
    }

    /// A block may have kept a short rest. It has, if nothing else could own it, or a later block begins just past it.
    fn find_sizes(&mut self, later: &[Entry], config: &CachingConfig) {
        let (mut open, mut next_block) = (BTreeMap::new(), u64::MAX);
        for (&address, block) in self.live.iter_mut().rev() {
            let segment_end = self.segments.range(..=address).next_back().map_or(0, |(start, held)| start + held.size);
            let (rounded, end) = (config.block_and_growth(block.requested).0, segment_end.min(next_block));
            let (gap, longest) = (end.saturating_sub(address + rounded), config.longest_tail(rounded));
            if block.size.is_none() && gap > longest && longest > 0 {
                open.insert(address, rounded);
            }
            block.size.get_or_insert(rounded + if gap <= longest { gap } else { 0 });
            next_block = address;
        }
        for entry in later {
            if entry.action == Action::Free {
                open.remove(&entry.address);
            }
            let before = open.range(..entry.address).next_back().filter(|_| entry.action == Action::Allocate);
            if let Some((&address, _)) = before
                .filter(|&(address, rounded)| (address + rounded..=address + rounded + MIB).contains(&entry.address))
            {
                self.live.get_mut(&address).into_iter().for_each(|block| block.size = Some(entry.address - address));
                open.remove(&address);
            }
        }
    }

    /// The blocks in a segment, with their addresses and sizes.
    pub fn blocks_in(&self, held: &HeldRange) -> impl Iterator<Item = (u64, u64, &Live)> {
        self.live
            .range(held.address..held.address + held.size)
            .map(|(&address, block)| (address, block.size.unwrap_or(block.requested), block))
    }

    pub fn holes_in(&self, held: &HeldRange) -> Vec<u64> {
        let edges = self
            .blocks_in(held)
            .map(|(address, size, _)| (address, address + size))
            .chain([(held.address + held.size, 0)]);
        edges
            .scan(held.address, |end, (start, own_end)| Some(start.saturating_sub(std::mem::replace(end, own_end))))
            .collect()
    }
}

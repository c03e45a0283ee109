//! The three ways in which cached memory goes back to the device.

use super::Caching;
use crate::alloc::free_index::Entry;
use crate::alloc::{Device, Notice, Pool};

impl Caching {
    /// Releases every segment that is one free block, or every whole free page of expandable ones.
    pub(super) fn release_idle(&mut self, device: &mut dyn Device) {
        let free: Vec<Entry> = self.pools.iter().flat_map(|pool| pool.free.iter()).collect();
        for entry in free {
            if self.config.expandable {
                self.unmap_pages(device, entry);
            } else if self.blocks.is_whole_segment(entry.block) {
                self.release_segment(device, entry);
            }
        }
    }

    /// Releases blocks too large to split. Says whether that freed enough to be worth growing again.
    pub(super) fn release_oversize(&mut self, device: &mut dyn Device, pool: usize, rounded: u64) -> bool {
        let max_split = self.config.max_split;
        if max_split == u64::MAX || self.config.expandable {
            return false;
        }
        let goal = rounded.max(max_split);
        let mut released = 0;
        while released < goal {
            let free = &self.pools[pool].free;
            let oversize = |entry: &Entry| entry.size >= max_split && self.blocks.is_whole_segment(entry.block);
            let Some(entry) = free.first_fitting(goal).or_else(|| free.last()).filter(oversize) else { return false };
            released += entry.size;
            self.release_segment(device, entry);
        }
        true
    }

    /// Releases idle large segments, the longest unused first, until the reserved bytes fall to the threshold.
    pub(super) fn collect_garbage(&mut self, device: &mut dyn Device) {
        let (Some(share), Some(limit)) = (self.config.collection_threshold, self.limit(device)) else { return };
        let threshold = (share * limit as f64) as u64;
        if self.config.expandable || self.ledger.stats.reserved <= threshold {
            return;
        }
        let large = self.pools.iter().filter(|pool| pool.kind == Pool::Large).flat_map(|pool| pool.free.iter());
        let mut eligible: Vec<(Entry, u64)> = large
            .filter(|entry| self.blocks.is_whole_segment(entry.block))
            .map(|entry| (entry, self.searches - self.blocks[entry.block].note))
            .collect();
        if !eligible.is_empty() {
            device.notice(Notice::Collecting);
        }
        while !eligible.is_empty() && self.ledger.stats.reserved > threshold {
            let mean = eligible.iter().map(|&(_, age)| age).sum::<u64>() as f64 / eligible.len() as f64;
            for (entry, _) in eligible.extract_if(.., |&mut (_, age)| age as f64 >= mean) {
                self.release_segment(device, entry);
            }
        }
    }

    pub(super) fn release_segment(&mut self, device: &mut dyn Device, entry: Entry) {
        let pool = &mut self.pools[self.blocks[entry.block].pool as usize];
        pool.free.remove(entry);
        self.blocks.remove(entry.block);
        self.ledger.releasing(entry.address, entry.size);
        device.release(entry.address, entry.size, pool.kind);
    }
}

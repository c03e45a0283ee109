//! Expandable segments: one long reservation per pool, with pages mapped where they are needed.

use super::Caching;
use super::config::SMALL_SEGMENT;
use crate::alloc::blocks::BlockId;
use crate::alloc::free_index::Entry;
use crate::alloc::{BlockState, Device, Pool};
use std::ops::Range;

impl Caching {
    pub(super) fn page_size(&self, pool: usize) -> u64 {
        if self.pools[pool].kind == Pool::Small { SMALL_SEGMENT } else { self.config.large_segment }
    }

    /// Passes over blocks that could grow into unmapped space, keeping them for larger requests.
    pub(super) fn prefer_shorter_reach(&self, pool: usize, mut candidate: Entry) -> Entry {
        let reach = |entry: Entry| {
            let next = self.blocks.after(entry.block).map(|id| &self.blocks[id]);
            entry.size
                + next.filter(|next| next.state == BlockState::Unmapped).map_or(0, |next| next.size)
        };
        // A later block is no smaller, so it can only win against one that reaches past its own
        // end.
        while reach(candidate) > candidate.size
            && let Some(next) = self.pools[pool]
                .free
                .after(candidate)
                .filter(|&next| reach(next) < reach(candidate))
        {
            candidate = next;
        }
        candidate
    }

    pub(super) fn expand(
        &mut self,
        device: &mut dyn Device,
        pool: usize,
        rounded: u64,
    ) -> Option<BlockId> {
        let mut first =
            self.find_run(pool, rounded).or_else(|| self.add_reservation(device, pool, rounded))?;
        loop {
            let (unmapped, missing) = match self.blocks[first].state {
                BlockState::Free if self.blocks[first].size >= rounded => return Some(first),
                BlockState::Free => (self.blocks.after(first)?, rounded - self.blocks[first].size),
                _ => (first, rounded),
            };
            self.map_front(device, pool, unmapped, missing)?;
            first = unmapped;
        }
    }

    /// The first block of the lowest run of free and unmapped blocks that is long enough.
    pub(super) fn find_run(&self, pool: usize, rounded: u64) -> Option<BlockId> {
        let run = self.pools[pool].runs.first_fitting(rounded)?;
        let (_, &unmapped) = self.pools[pool].unmapped.range(run).next()?;
        Some(
            self.blocks
                .before(unmapped)
                .filter(|&id| self.blocks[id].state == BlockState::Free)
                .unwrap_or(unmapped),
        )
    }

    fn list_run(&mut self, pool: usize, run: Range<u64>) {
        let pool = &mut self.pools[pool];
        if pool.unmapped.range(run.clone()).next().is_some() {
            pool.runs.insert(run);
        }
    }

    /// Makes one run of a free or unmapped block and all such blocks around it.
    pub(super) fn join_runs(&mut self, id: BlockId) {
        let pool = self.blocks[id].pool as usize;
        let mut run = self.blocks[id].address..self.blocks[id].address;
        for part in [Some(id), self.blocks.before(id), self.blocks.after(id)].into_iter().flatten()
        {
            let part = self.blocks[part];
            if matches!(part.state, BlockState::Free | BlockState::Unmapped) {
                let listed = self.pools[pool]
                    .runs
                    .take_at(part.address)
                    .unwrap_or(part.address..part.address);
                run = run.start.min(listed.start)
                    ..run.end.max(listed.end).max(part.address + part.size);
            }
        }
        self.list_run(pool, run);
    }

    /// Takes a block that has just been allocated out of its run.
    pub(super) fn cut_run(&mut self, id: BlockId) {
        let block = self.blocks[id];
        let pool = block.pool as usize;
        if let Some(run) = self.pools[pool].runs.take_at(block.address) {
            self.list_run(pool, run.start..block.address);
            self.list_run(pool, block.address + block.size..run.end);
        }
    }

    fn add_reservation(
        &mut self,
        device: &mut dyn Device,
        pool: usize,
        rounded: u64,
    ) -> Option<BlockId> {
        let size =
            (device.capacity() + device.capacity() / 8).next_multiple_of(self.page_size(pool));
        let base = device.reserve(size, self.pools[pool].kind, self.pools[pool].stream)?;
        if rounded > size && self.config.release.0 > 14 {
            device.unreserve(base);
            return None;
        }
        let id = self.add_segment(pool, base, size, BlockState::Unmapped);
        self.reservations.insert(base);
        self.pools[pool].unmapped.insert(base, id);
        self.join_runs(id);
        (rounded <= size).then_some(id)
    }

    /// Maps the first pages of `id`, which then names the free block that they are part of.
    fn map_front(
        &mut self,
        device: &mut dyn Device,
        pool: usize,
        id: BlockId,
        missing: u64,
    ) -> Option<()> {
        let address = self.blocks[id].address;
        let size = missing.next_multiple_of(self.page_size(pool)).min(self.blocks[id].size);
        device.map(address, size).then_some(())?;
        self.ledger.acquired(address, size);
        self.count_reserved(pool, size, 1);
        self.pools[pool].unmapped.remove(&address);
        if size < self.blocks[id].size {
            let rest = self.blocks.split(id, size);
            self.renumber(rest);
            self.pools[pool].unmapped.insert(address + size, rest);
        }
        self.make_free(id);
        Some(())
    }

    pub(super) fn unmap_pages(&mut self, device: &mut dyn Device, entry: Entry) {
        let mut id = entry.block;
        let pool = self.blocks[id].pool as usize;
        let page = self.page_size(pool);
        let base = *self
            .reservations
            .range(..=entry.address)
            .next_back()
            .expect("a block lies in a reservation");
        let start = base + (entry.address - base).next_multiple_of(page);
        let end = base + (entry.address + entry.size - base) / page * page;
        if start >= end {
            return;
        }
        self.pools[pool].free.remove(entry);
        let mut free_ends = Vec::new();
        if start > entry.address {
            free_ends.push(id);
            id = self.blocks.split(id, start - entry.address);
        }
        if self.blocks[id].size > end - start {
            free_ends.push(self.blocks.split(id, end - start));
        }
        for free_end in free_ends {
            self.renumber(free_end);
            self.pools[pool].free.insert(self.blocks.entry(free_end));
        }
        self.ledger.releasing(start, end - start);
        self.count_reserved(pool, end - start, -1);
        device.unmap(start, end - start, self.pools[pool].stream);

        let unmapped = &mut self.pools[pool].unmapped;
        self.blocks[id].state = BlockState::Unmapped;
        self.blocks.merge(id, |neighbour| _ = unmapped.remove(&neighbour.address));
        if self.blocks.is_whole_segment(id) {
            self.blocks.remove(id);
            self.pools[pool].runs.take_at(base);
            self.reservations.remove(&base);
            device.unreserve(base);
        } else {
            unmapped.insert(self.blocks[id].address, id);
            self.join_runs(id);
        }
    }
}

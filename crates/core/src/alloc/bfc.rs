//! TensorFlow's best-fit-with-coalescing allocator.

use super::blocks::{BlockId, Blocks};
use super::error::Wording;
use super::free_index::FreeIndex;
use super::ledger::{Ledger, ledger_methods};
use super::{
    ABSURD_SIZE, Allocator, Block, BlockInfo, BlockState, Device, InvalidFree, Notice, OutOfMemory,
};
use super::{Pool, StreamId};
use crate::units::MIB;

const GRAIN: u64 = 256;
const DEFAULT_SLACK: u64 = 128 * MIB;

/// How a [`Bfc`] pool grows and splits. Sizes are in bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct BfcOptions {
    /// Caps the total size of the regions.
    pub memory_limit: u64,
    /// Starts with a small region instead of taking the whole limit at the first request.
    pub allow_growth: bool,
    /// The size of that small region.
    pub first_region: u64,
    /// Gives idle regions back when the pool cannot grow.
    pub garbage_collection: bool,
    /// The share of the limit that a chunk may waste before it is split; 0 stands for 128 MiB.
    pub fragmentation_fraction: f64,
    /// Joins a new region to the one that it directly follows.
    pub coalesce_regions: bool,
}

impl BfcOptions {
    /// A pool that grows from 2 MiB up to `memory_limit`.
    pub fn growing_to(memory_limit: u64) -> Self {
        Self {
            memory_limit,
            allow_growth: true,
            first_region: 2 * MIB,
            garbage_collection: false,
            fragmentation_fraction: 0.0,
            coalesce_regions: false,
        }
    }
}

/// Gives the addresses that `tsl::BFCAllocator` gives. It knows nothing of streams.
pub struct Bfc {
    options: BfcOptions,
    /// The preferred size of the next region.
    target: u64,
    slack: u64,
    blocks: Blocks,
    free: FreeIndex,
    ledger: Ledger,
}

impl Bfc {
    /// It takes nothing from the device until the first request.
    pub fn new(mut options: BfcOptions) -> Self {
        options.memory_limit = options.memory_limit.min(ABSURD_SIZE);
        let first = if options.allow_growth { options.first_region } else { u64::MAX };
        let slack = if options.fragmentation_fraction > 0.0 {
            // A slack of 0 would split an exact fit into an empty chunk.
            ((options.fragmentation_fraction * options.memory_limit as f64) as u64).max(1)
        } else {
            DEFAULT_SLACK
        };
        Self {
            options,
            target: first.min(options.memory_limit).max(1).next_multiple_of(GRAIN),
            slack,
            blocks: Blocks::default(),
            free: FreeIndex::default(),
            ledger: Ledger::default(),
        }
    }

    /// The start of the chunk that the original would free for `address`: it files chunks by
    /// 256-byte slot.
    pub(super) fn chunk_near(&self, address: u64) -> u64 {
        let slot = address / GRAIN * GRAIN;
        if self.blocks.allocated_at(slot).is_some() { slot } else { address }
    }

    #[cold]
    fn make_room(&mut self, device: &mut dyn Device, need: u64) -> Option<BlockId> {
        let grown =
            self.grow(device, need) || (self.collect(device, need) && self.grow(device, need));
        grown.then(|| self.free.first_fitting(need)).flatten().map(|entry| entry.block)
    }

    fn grow(&mut self, device: &mut dyn Device, need: u64) -> bool {
        let room = (self.options.memory_limit - self.ledger.stats.reserved) / GRAIN * GRAIN;
        if need > room {
            return false;
        }
        let target_sufficed = self.target >= need;
        while self.target < need {
            self.target *= 2;
        }
        let mut size = self.target.min(room);
        let address = loop {
            if let Some(address) = device.acquire(size, Pool::Region, StreamId::DEFAULT) {
                break address;
            }
            // The original backs off in 32-bit floats, and 64-bit ones give other addresses.
            size = ((size as f32 * 0.9) as u64).next_multiple_of(GRAIN).min(size - GRAIN);
            if size < need {
                return false;
            }
        };
        // Past the limit the original doubles on until it overflows, which changes no address.
        if target_sufficed && self.target < self.options.memory_limit {
            self.target *= 2;
        }
        self.ledger.acquired(address, size);
        let chunk =
            match self.options.coalesce_regions.then(|| self.blocks.ending_at(address)).flatten() {
                Some(last) => {
                    device.notice(Notice::Joined { address });
                    self.blocks.append(last, size)
                }
                None => self.blocks.add_segment(address, size, BlockState::Free),
            };
        self.blocks.make_free(chunk, &mut self.free);
        true
    }

    fn collect(&mut self, device: &mut dyn Device, need: u64) -> bool {
        if !self.options.garbage_collection {
            return false;
        }
        let mut idle: Vec<_> =
            self.free.iter().filter(|entry| self.blocks.is_whole_segment(entry.block)).collect();
        let idle_bytes: u64 = idle.iter().map(|entry| entry.size).sum();
        if idle.is_empty()
            || need > self.options.memory_limit - self.ledger.stats.reserved + idle_bytes
        {
            return false;
        }
        device.notice(Notice::Collecting);
        idle.sort_unstable_by_key(|entry| entry.address);
        for region in idle {
            self.free.remove(region);
            self.blocks.remove(region.block);
            self.ledger.releasing(region.address, region.size);
            device.release(region.address, region.size, Pool::Region);
        }
        true
    }
}

impl Allocator for Bfc {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        _: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        if size == 0 {
            return Ok(None);
        }
        let need = size.min(ABSURD_SIZE + 1).next_multiple_of(GRAIN);
        let found = self.free.first_fitting(need).map(|entry| entry.block);
        let Some(chunk) = found.or_else(|| self.make_room(device, need)) else {
            let failure = self.ledger.fail(device, size, need, Wording::TensorFlow("GPU_0_bfc"));
            return Err(OutOfMemory { limit: Some(self.options.memory_limit), ..failure });
        };
        let leftover = self.blocks[chunk].size - need;
        let taken = if leftover >= need.min(self.slack) { need } else { need + leftover };
        self.ledger.stats.allocated(size, taken);
        Ok(Some(self.blocks.carve(chunk, taken, size, &mut self.free)))
    }

    fn free(&mut self, _: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let chunk = self.blocks.take_back(address)?;
        self.ledger.stats.freed(self.blocks[chunk].note, self.blocks[chunk].size);
        self.blocks.make_free(chunk, &mut self.free);
        Ok(())
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        self.blocks.list()
    }

    ledger_methods!();
}

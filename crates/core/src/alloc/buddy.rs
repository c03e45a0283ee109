//! The textbook binary buddy allocator.

use super::error::Wording;
use super::ledger::{Ledger, ledger_methods};
use super::{
    ABSURD_SIZE, Allocator, Block, BlockInfo, BlockState, Device, InvalidFree, OutOfMemory, Pool,
    StreamId,
};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const SMALLEST_BLOCK: u64 = 16;
const SMALLEST_HEAP: u64 = 4096;

/// Rounds to a power of two, halves the smallest hole that fits, and merges a block only with its
/// twin. The heap doubles when nothing fits.
#[derive(Default)]
pub struct Buddy {
    base: Option<u64>,
    /// Free blocks as (size, offset).
    free: BTreeSet<(u64, u64)>,
    /// The bytes asked for, by offset.
    live: FxHashMap<u64, u64>,
    ledger: Ledger,
}

fn block_size(requested: u64) -> u64 {
    requested.clamp(SMALLEST_BLOCK, ABSURD_SIZE).next_power_of_two()
}

impl Buddy {
    fn find_or_grow(&mut self, device: &mut dyn Device, need: u64) -> Option<(u64, u64)> {
        if need > device.capacity() {
            return None;
        }
        let base = match self.base {
            Some(base) => base,
            None => *self.base.insert(device.reserve(
                device.capacity(),
                Pool::Buddy,
                StreamId::DEFAULT,
            )?),
        };
        loop {
            if let Some(&hole) = self.free.range((need, 0)..).next() {
                return Some(hole);
            }
            let heap = self.ledger.stats.reserved;
            let added = if heap == 0 {
                need.max(SMALLEST_HEAP.min(1 << device.capacity().ilog2()))
            } else {
                heap
            };
            if !device.map(base + heap, added) {
                return None;
            }
            self.ledger.acquired(base + heap, added);
            self.merge_in(added, heap);
        }
    }

    fn merge_in(&mut self, mut size: u64, mut offset: u64) {
        while self.free.remove(&(size, offset ^ size)) {
            offset &= !size;
            size *= 2;
        }
        self.free.insert((size, offset));
    }
}

impl Allocator for Buddy {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        _: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        if size == 0 {
            return Ok(None);
        }
        let need = block_size(size);
        let Some((mut hole, offset)) = self.find_or_grow(device, need) else {
            return Err(self.ledger.fail(device, size, need, Wording::Plain("buddy")));
        };
        self.free.remove(&(hole, offset));
        while hole > need {
            hole /= 2;
            self.free.insert((hole, offset + hole));
        }
        self.live.insert(offset, size);
        self.ledger.stats.allocated(size, need);
        Ok(self.base.map(|base| Block { address: base + offset, size: need }))
    }

    fn free(&mut self, _: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let offset = address.wrapping_sub(self.base.unwrap_or(0));
        let requested = self.live.remove(&offset).ok_or(InvalidFree::at(address))?;
        self.ledger.stats.freed(requested, block_size(requested));
        self.merge_in(block_size(requested), offset);
        Ok(())
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        let segment = self.base.unwrap_or(0);
        let tile = |offset: u64, size: u64, state| BlockInfo {
            address: segment + offset,
            size,
            state,
            segment,
        };
        let free = self.free.iter().map(|&(size, offset)| tile(offset, size, BlockState::Free));
        let live = self
            .live
            .iter()
            .map(|(&offset, &asked)| tile(offset, block_size(asked), BlockState::Allocated));
        let mut blocks: Vec<BlockInfo> = free.chain(live).collect();
        blocks.sort_unstable_by_key(|block| block.address);
        blocks
    }

    ledger_methods!();
}

//! Textbook first-fit and best-fit, on one heap that grows at its end.

use super::blocks::{BlockId, Blocks};
use super::error::Wording;
use super::free_index::FreeIndex;
use super::ledger::{Ledger, ledger_methods};
use super::{
    ABSURD_SIZE, Allocator, Block, BlockInfo, BlockState, Device, InvalidFree, OutOfMemory, Pool,
    StreamId,
};

const ALIGNMENT: u64 = 16;
const PAGE: u64 = 4096;

/// Which of the holes that are large enough a [`Fit`] takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FitRule {
    /// The hole with the lowest address.
    First,
    /// The smallest hole, and between equals the lowest.
    Best,
}

/// Rounds to 16 bytes, splits whenever anything is left, merges at once, and grows by 4 KiB pages.
pub struct Fit {
    rule: FitRule,
    /// The unmapped rest of the heap. It is one byte longer than the device, so that it always
    /// exists.
    frontier: Option<BlockId>,
    blocks: Blocks,
    free: FreeIndex,
    ledger: Ledger,
}

impl Fit {
    /// Its heap is empty until the first request.
    pub fn new(rule: FitRule) -> Self {
        Self {
            rule,
            frontier: None,
            blocks: Blocks::default(),
            free: FreeIndex::default(),
            ledger: Ledger::default(),
        }
    }

    fn find(&self, need: u64) -> Option<BlockId> {
        let best = self.free.first_fitting(need);
        let lowest_of_each_size =
            std::iter::successors(best, |hole| self.free.first_fitting(hole.size + 1));
        let hole = match self.rule {
            FitRule::Best => best,
            FitRule::First => lowest_of_each_size.min_by_key(|hole| hole.address),
        };
        hole.map(|hole| hole.block)
    }

    fn grow(&mut self, device: &mut dyn Device, need: u64) -> Option<BlockId> {
        let frontier = match self.frontier {
            Some(frontier) => frontier,
            None => {
                let size = device.capacity().checked_add(1)?;
                let base = device.reserve(size, Pool::Heap, StreamId::DEFAULT)?;
                *self.frontier.insert(self.blocks.add_segment(base, size, BlockState::Unmapped))
            }
        };
        let tail = self
            .blocks
            .before(frontier)
            .map(|id| self.blocks[id])
            .filter(|tail| tail.state == BlockState::Free);
        let missing = need - tail.map_or(0, |tail| tail.size);
        let size = missing.next_multiple_of(PAGE).min(device.available() / ALIGNMENT * ALIGNMENT);
        let address = self.blocks[frontier].address;
        if size < missing || !device.map(address, size) {
            return None;
        }
        self.ledger.acquired(address, size);
        self.frontier = Some(self.blocks.split(frontier, size));
        self.blocks.make_free(frontier, &mut self.free);
        Some(frontier)
    }
}

impl Allocator for Fit {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        _: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        if size == 0 {
            return Ok(None);
        }
        let need = size.min(ABSURD_SIZE).next_multiple_of(ALIGNMENT);
        let Some(hole) = self.find(need).or_else(|| self.grow(device, need)) else {
            let name = if self.rule == FitRule::First { "first-fit" } else { "best-fit" };
            return Err(self.ledger.fail(device, size, need, Wording::Plain(name)));
        };
        self.ledger.stats.allocated(size, need);
        Ok(Some(self.blocks.carve(hole, need, size, &mut self.free)))
    }

    fn free(&mut self, _: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let block = self.blocks.take_back(address)?;
        self.ledger.stats.freed(self.blocks[block].note, self.blocks[block].size);
        self.blocks.make_free(block, &mut self.free);
        Ok(())
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        let mut blocks = self.blocks.list();
        blocks.retain(|block| block.state != BlockState::Unmapped);
        blocks
    }

    ledger_methods!();
}

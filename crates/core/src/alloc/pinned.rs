//! PyTorch's allocator of page-locked host memory.

use super::error::Wording;
use super::holdback::Holdback;
use super::ledger::{Ledger, ledger_methods};
use super::{
    ABSURD_SIZE, Allocator, Block, BlockInfo, BlockState, Device, InvalidFree, OutOfMemory, Pool,
    StreamId,
};
use std::collections::BTreeMap;

/// Rounds to a power of two and keeps a stack of idle blocks for each size. Blocks are never split,
/// and belong to no stream: a freed one waits for every stream that [`Allocator::record_stream`]
/// named.
#[derive(Default)]
pub struct PinnedHost {
    /// By address: the size, the bytes asked for and the state.
    blocks: BTreeMap<u64, (u64, u64, BlockState)>,
    idle: BTreeMap<u64, Vec<u64>>,
    holdback: Holdback<Block>,
    ledger: Ledger,
}

impl PinnedHost {
    fn shelve(&mut self, block: Block) {
        self.blocks.insert(block.address, (block.size, 0, BlockState::Free));
        self.idle.entry(block.size).or_default().push(block.address);
    }

    fn reclaim(&mut self, device: &mut dyn Device) {
        for block in self.holdback.reclaim(device, false) {
            self.ledger.stats.pending -= block.size;
            self.shelve(block);
        }
    }
}

impl Allocator for PinnedHost {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        _: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        if size == 0 {
            return Ok(None);
        }
        self.reclaim(device);
        let rounded = size.min(ABSURD_SIZE).next_power_of_two();
        let address = match self.idle.get_mut(&rounded).and_then(Vec::pop) {
            Some(address) => address,
            None => {
                let Some(address) = device.acquire(rounded, Pool::Pinned, StreamId::DEFAULT) else {
                    return Err(self.ledger.fail(
                        device,
                        size,
                        rounded,
                        Wording::Plain("pinned host"),
                    ));
                };
                self.ledger.acquired(address, rounded);
                address
            }
        };
        self.blocks.insert(address, (rounded, size, BlockState::Allocated));
        self.ledger.stats.allocated(size, rounded);
        Ok(Some(Block { address, size: rounded }))
    }

    fn free(&mut self, device: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let Some(&(size, requested, BlockState::Allocated)) = self.blocks.get(&address) else {
            return Err(InvalidFree::at(address));
        };
        self.ledger.stats.freed(requested, size);
        if self.holdback.hold(device, address, Block { address, size }) {
            self.blocks.insert(address, (size, 0, BlockState::Pending));
            self.ledger.stats.pending += size;
        } else {
            self.shelve(Block { address, size });
        }
        Ok(())
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        let blocks = self.blocks.iter();
        blocks
            .map(|(&address, &(size, _, state))| BlockInfo {
                address,
                size,
                state,
                segment: address,
            })
            .collect()
    }

    fn record_stream(&mut self, address: u64, stream: StreamId) {
        if matches!(self.blocks.get(&address), Some((_, _, BlockState::Allocated))) {
            self.holdback.mark(address, stream);
        }
    }

    fn empty_cache(&mut self, device: &mut dyn Device) {
        self.reclaim(device);
        for (size, addresses) in std::mem::take(&mut self.idle) {
            for address in addresses {
                self.blocks.remove(&address);
                self.ledger.releasing(address, size);
                device.release(address, size, Pool::Pinned);
            }
        }
    }

    ledger_methods!();
}

//! No pooling at all.

use super::error::Wording;
use super::ledger::Ledger;
use super::{
    Allocator, Block, BlockInfo, BlockState, Device, InvalidFree, OutOfMemory, Pool, Stats,
    StreamId, Visitor,
};
use std::collections::BTreeMap;

/// Passes every request and every free to the device, and charges exactly what was asked for.
pub struct Direct {
    pool: Pool,
    sizes: BTreeMap<u64, u64>,
    ledger: Ledger,
}

impl Default for Direct {
    fn default() -> Self {
        Self::drawing_on(Pool::Direct)
    }
}

impl Direct {
    /// One that asks the device for memory of this kind. The default asks for [`Pool::Direct`].
    pub fn drawing_on(pool: Pool) -> Self {
        Self { pool, sizes: BTreeMap::new(), ledger: Ledger::default() }
    }

    pub(super) fn owns(&self, address: u64) -> bool {
        self.sizes.contains_key(&address)
    }
}

impl Allocator for Direct {
    fn allocate(
        &mut self,
        device: &mut dyn Device,
        size: u64,
        stream: StreamId,
    ) -> Result<Option<Block>, OutOfMemory> {
        if size == 0 {
            return Ok(None);
        }
        let Some(address) = device.acquire(size, self.pool, stream) else {
            return Err(self.ledger.fail(device, size, size, Wording::Plain("direct")));
        };
        self.sizes.insert(address, size);
        self.ledger.stats.allocated(size, size);
        self.ledger.acquired(address, size);
        Ok(Some(Block { address, size }))
    }

    fn free(&mut self, device: &mut dyn Device, address: u64) -> Result<(), InvalidFree> {
        let size = self.sizes.remove(&address).ok_or(InvalidFree::at(address))?;
        self.ledger.stats.freed(size, size);
        self.ledger.releasing(address, size);
        device.release(address, size, self.pool);
        Ok(())
    }

    fn stats(&self) -> Stats {
        self.ledger.stats
    }

    fn blocks(&self) -> Vec<BlockInfo> {
        let state = BlockState::Allocated;
        self.sizes
            .iter()
            .map(|(&address, &size)| BlockInfo { address, size, state, segment: address })
            .collect()
    }

    /// Nothing is pooled, so earlier blocks are not replayed.
    fn add_alloc_visitor(&mut self, visitor: Visitor) {
        self.ledger.add_alloc_visitor(visitor, &[]);
    }

    fn add_free_visitor(&mut self, visitor: Visitor) {
        self.ledger.add_free_visitor(visitor);
    }

    fn reset_peaks(&mut self) {
        self.ledger.stats.reset_peaks();
    }
}

//! A trace as a recording, for the views.

use super::replay::{Replayer, Stage};
use super::{Action, Op, Trace};
use crate::FileError;
use millpond_core::alloc::{
    AllocatorSettings, Block, Device, EventId, MockDevice, Notice, OutOfMemory, Pool, StreamId,
};
use millpond_core::recording::{Recorder, Recording};
use rustc_hash::FxHashMap;

struct Recorded<'a> {
    device: MockDevice,
    recorder: Recorder,
    ids: &'a [i64],
    /// The recording's row for each live address.
    rows: FxHashMap<u64, u32>,
}

impl Trace {
    /// Replays the trace with `overrides` over its own settings. A step's line is that of the file.
    pub fn record(&self, overrides: &AllocatorSettings) -> Result<Recording, FileError> {
        let (mut replayer, device) = Replayer::new(self, &overrides.over(&self.settings))?;
        let mut stage = Recorded {
            recorder: Recorder::new(device.capacity(), false),
            device,
            ids: &self.ids,
            rows: FxHashMap::default(),
        };
        for op in &self.ops {
            replayer.apply(op, &mut stage)?;
        }
        stage.recorder.set_line(0);
        Ok(stage.recorder.finish(None))
    }
}

impl Stage for Recorded<'_> {
    fn sync(&mut self, stream: StreamId) {
        self.device.sync(stream);
        self.recorder.synchronized(stream);
    }

    fn begin(&mut self, op: &Op) {
        self.recorder.set_line(op.line);
        if op.action == Action::EmptyCache {
            self.recorder.emptying_cache();
        }
    }

    fn requested(&mut self, slot: u32, size: u64, stream: StreamId, outcome: &Result<Option<Block>, OutOfMemory>) {
        match outcome {
            Ok(Some(block)) => {
                let row = self.recorder.allocated(*block, size, stream, &format!("#{}", self.ids[slot as usize]));
                self.rows.insert(block.address, row);
            }
            Ok(None) => {}
            Err(failure) => self.recorder.failed(failure, stream),
        }
    }

    fn freeing(&mut self, address: u64) {
        self.rows.remove(&address).into_iter().for_each(|row| self.recorder.freed(row));
    }

    fn marking(&mut self, address: u64, stream: StreamId) {
        self.recorder.stream_recorded(self.rows[&address], stream);
    }
}

impl Device for Recorded<'_> {
    fn capacity(&self) -> u64 {
        self.device.capacity()
    }

    fn available(&self) -> u64 {
        self.device.available()
    }

    fn acquire(&mut self, size: u64, pool: Pool, stream: StreamId) -> Option<u64> {
        self.device.acquire(size, pool, stream).inspect(|&address| self.recorder.acquired(address, size, pool, stream))
    }

    fn release(&mut self, address: u64, size: u64, pool: Pool) {
        self.device.release(address, size, pool);
        self.recorder.released(address, size);
    }

    fn reserve(&mut self, size: u64, pool: Pool, stream: StreamId) -> Option<u64> {
        self.device.reserve(size, pool, stream).inspect(|&address| self.recorder.reserved(address, size, pool, stream))
    }

    fn unreserve(&mut self, address: u64) {
        self.recorder.unreserved(address);
    }

    fn map(&mut self, address: u64, size: u64) -> bool {
        self.device.map(address, size).then(|| self.recorder.mapped(address, size)).is_some()
    }

    fn unmap(&mut self, address: u64, size: u64, stream: StreamId) {
        self.device.unmap(address, size, stream);
        self.recorder.unmapped(address, size);
    }

    fn record_event(&mut self, stream: StreamId) -> EventId {
        self.device.record_event(stream)
    }

    fn poll_event(&mut self, event: EventId) -> bool {
        self.device.poll_event(event)
    }

    fn wait_event(&mut self, event: EventId) {
        self.device.wait_event(event);
    }

    fn notice(&mut self, notice: Notice) {
        self.recorder.notice(notice);
    }
}

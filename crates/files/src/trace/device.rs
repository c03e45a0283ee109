//! The mock device, with all that an allocator does to it recorded.

use millpond_core::alloc::{Device, EventId, MockDevice, Notice, Pool, StreamId};
use millpond_core::recording::Recorder;

pub(crate) struct RecordedDevice {
    pub device: MockDevice,
    pub recorder: Recorder,
}

impl Device for RecordedDevice {
    fn capacity(&self) -> u64 {
        self.device.capacity()
    }

    fn available(&self) -> u64 {
        self.device.available()
    }

    fn acquire(&mut self, size: u64, pool: Pool, stream: StreamId) -> Option<u64> {
        self.device
            .acquire(size, pool, stream)
            .inspect(|&address| self.recorder.acquired(address, size, pool, stream))
    }

    fn release(&mut self, address: u64, size: u64, pool: Pool) {
        self.device.release(address, size, pool);
        self.recorder.released(address, size);
    }

    fn reserve(&mut self, size: u64, pool: Pool, stream: StreamId) -> Option<u64> {
        self.device
            .reserve(size, pool, stream)
            .inspect(|&address| self.recorder.reserved(address, size, pool, stream))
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

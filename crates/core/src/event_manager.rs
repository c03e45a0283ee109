//! TensorFlow's GPU event manager, in its 2018 form: clean-up that waits until a stream has passed
//! a marker.
//!
//! The manager never releases a payload itself. Each call hands back what has become due, in queue
//! order, so that a caller who guards the manager with a lock can release them after dropping it.
//!
//! ```
//! use millpond_core::alloc::StreamId;
//! use millpond_core::event_manager::{EventManager, FenceStatus, Fences, Payload, Sweep};
//!
//! /// One stream, whose fences are places in its queue.
//! struct Stream {
//!     queued: u32,
//!     done: u32,
//! }
//!
//! impl Fences for Stream {
//!     type Fence = u32;
//!
//!     fn create(&mut self) -> u32 {
//!         0
//!     }
//!
//!     fn record(&mut self, fence: &mut u32, _: StreamId) {
//!         *fence = self.queued;
//!     }
//!
//!     fn poll(&mut self, fence: &u32) -> FenceStatus {
//!         if self.done >= *fence { FenceStatus::Complete } else { FenceStatus::Pending }
//!     }
//! }
//!
//! let mut stream = Stream { queued: 3, done: 1 };
//! let mut manager = EventManager::new(Default::default());
//! assert!(manager.then_delete_buffer(&mut stream, StreamId::DEFAULT, "scratch").due.is_empty());
//! stream.done = 3;
//! assert_eq!(manager.sweep(&mut stream, Sweep::Dedicated).due, [Payload::Buffer("scratch")]);
//! ```

use crate::alloc::StreamId;
use crate::units::MIB;
use std::collections::VecDeque;

/// What a tensor reference counts towards the batch beyond its buffer.
pub const TENSOR_OVERHEAD: u64 = 128;

/// What polling a fence found.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FenceStatus {
    /// The stream has yet to reach it.
    Pending,
    /// The stream has run everything before it.
    Complete,
    /// The driver's code for an error or an unknown state.
    Failed(i32),
}

/// Markers in streams that can be polled and used again.
pub trait Fences {
    /// One marker.
    type Fence;

    /// Makes a marker. The manager asks only when its pool has none idle.
    fn create(&mut self) -> Self::Fence;
    /// Moves the marker to after all that is queued on `stream`.
    fn record(&mut self, fence: &mut Self::Fence, stream: StreamId);
    /// Asks whether the stream has passed the marker, without waiting.
    fn poll(&mut self, fence: &Self::Fence) -> FenceStatus;
}

/// A fence reported neither progress nor completion. TensorFlow aborts on this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("Unexpected Event status: {0}")]
pub struct FenceError(pub i32);

/// What one record of the queue holds until its fence completes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Payload<T> {
    /// References to drop.
    Tensors(Vec<T>),
    /// A buffer to return to its allocator.
    Buffer(T),
    /// A callback, to be run on another thread than the caller's.
    Callback(T),
}

/// What a sweep found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "these payloads are due and no one else will release them"]
#[non_exhaustive]
pub struct Swept<T> {
    /// The payloads whose fences have completed, in queue order.
    pub due: Vec<Payload<T>>,
    /// The error that ended the sweep. That record keeps its payload.
    pub error: Option<FenceError>,
}

/// Who sweeps, which decides how far the sweep goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// Made by a caller in passing: it stops at the first pending record.
    Inline,
    /// Made by the poller: it visits every record.
    Dedicated,
}

/// The manager's two settings, under TensorFlow's names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManagerOptions {
    /// The size at which a batch of tensors is flushed; 0 stands for 8 MiB.
    pub deferred_deletion_bytes: u64,
    /// The poller's pause while records remain; 0 stands for 10 µs.
    pub polling_active_delay_usecs: u64,
}

impl ManagerOptions {
    /// The bytes at which a batch is flushed, with 0 replaced by the default.
    pub fn threshold(&self) -> u64 {
        if self.deferred_deletion_bytes == 0 { 8 * MIB } else { self.deferred_deletion_bytes }
    }

    /// The poller's pause in microseconds, with 0 replaced by the default.
    pub fn polling_delay_usecs(&self) -> u64 {
        if self.polling_active_delay_usecs == 0 { 10 } else { self.polling_active_delay_usecs }
    }
}

/// What the manager holds now, and what it has done since it was made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManagerStats {
    /// Records in the queue, including retired ones that have not been trimmed.
    pub queued: u64,
    /// Idle fences.
    pub pooled: u64,
    /// References in the batch, which is not yet behind a fence.
    pub batch_tensors: u64,
    /// Their buffers' sizes, and [`TENSOR_OVERHEAD`] for each.
    pub batch_bytes: u64,
    /// Records ever queued.
    pub records_made: u64,
    /// Fences ever created, as opposed to taken from the pool.
    pub fences_made: u64,
    /// Sweeps of either kind.
    pub sweeps: u64,
}

/// `F` is the fence, and `T` what is kept alive behind it.
pub struct EventManager<F, T> {
    options: ManagerOptions,
    /// A retired record is `None`, so that nothing can be released twice.
    queue: VecDeque<Option<(F, Payload<T>)>>,
    pool: Vec<F>,
    batch: Vec<T>,
    batch_stream: StreamId,
    counts: ManagerStats,
}

impl<F, T> EventManager<F, T> {
    /// Its queue, its batch and its pool of fences begin empty.
    pub fn new(options: ManagerOptions) -> Self {
        Self {
            options,
            queue: VecDeque::new(),
            pool: Vec::new(),
            batch: Vec::new(),
            batch_stream: StreamId::DEFAULT,
            counts: ManagerStats::default(),
        }
    }

    /// As they were given.
    pub fn options(&self) -> ManagerOptions {
        self.options
    }

    /// The counts now.
    pub fn stats(&self) -> ManagerStats {
        let [queued, pooled, batch_tensors] =
            [self.queue.len(), self.pool.len(), self.batch.len()].map(|n| n as u64);
        ManagerStats { queued, pooled, batch_tensors, ..self.counts }
    }

    /// Puts a payload behind a fence at once, passing the batch by and sweeping nothing.
    pub fn enqueue(
        &mut self,
        fences: &mut impl Fences<Fence = F>,
        stream: StreamId,
        payload: Payload<T>,
    ) {
        let mut fence = self.pool.pop().unwrap_or_else(|| {
            self.counts.fences_made += 1;
            fences.create()
        });
        fences.record(&mut fence, stream);
        self.counts.records_made += 1;
        self.queue.push_back(Some((fence, payload)));
    }

    /// Adds tensors, each with the size of its buffer, to the batch. Only this call ever flushes
    /// the batch.
    pub fn then_delete_tensors(
        &mut self,
        fences: &mut impl Fences<Fence = F>,
        stream: StreamId,
        tensors: impl IntoIterator<Item = (T, u64)>,
    ) {
        if !self.batch.is_empty() && self.batch_stream != stream {
            self.flush(fences);
        }
        self.batch_stream = stream;
        for (tensor, size) in tensors {
            self.batch.push(tensor);
            self.counts.batch_bytes += size + TENSOR_OVERHEAD;
        }
        if self.counts.batch_bytes >= self.options.threshold() {
            self.flush(fences);
        }
    }

    /// Puts a buffer behind a fence of its own, and then makes an inline sweep.
    pub fn then_delete_buffer(
        &mut self,
        fences: &mut impl Fences<Fence = F>,
        stream: StreamId,
        buffer: T,
    ) -> Swept<T> {
        self.enqueue(fences, stream, Payload::Buffer(buffer));
        self.sweep(fences, Sweep::Inline)
    }

    /// Puts a callback behind a fence of its own, and then makes an inline sweep.
    pub fn then_execute(
        &mut self,
        fences: &mut impl Fences<Fence = F>,
        stream: StreamId,
        callback: T,
    ) -> Swept<T> {
        self.enqueue(fences, stream, Payload::Callback(callback));
        self.sweep(fences, Sweep::Inline)
    }

    /// Polls the records, oldest first, and retires those that have completed.
    pub fn sweep(&mut self, fences: &mut impl Fences<Fence = F>, sweep: Sweep) -> Swept<T> {
        self.counts.sweeps += 1;
        let mut due = Vec::new();
        for record in &mut self.queue {
            match record.as_ref().map(|(fence, _)| fences.poll(fence)) {
                Some(FenceStatus::Complete) => {
                    let (fence, payload) = record.take().expect("it was just polled");
                    self.pool.push(fence);
                    due.push(payload);
                }
                Some(FenceStatus::Pending) if sweep == Sweep::Inline => {
                    return Swept { due, error: None };
                }
                Some(FenceStatus::Failed(code)) => {
                    return Swept { due, error: Some(FenceError(code)) };
                }
                Some(FenceStatus::Pending) | None => {}
            }
        }
        while self.queue.pop_front_if(|record| record.is_none()).is_some() {}
        Swept { due, error: None }
    }

    /// The fences of the records that still wait, oldest first.
    pub fn waiting(&self) -> impl Iterator<Item = &F> {
        self.queue.iter().flatten().map(|(fence, _)| fence)
    }

    /// Gives up the batch and then every waiting payload, without waiting for the GPU.
    #[must_use = "these payloads are due and no one else will release them"]
    pub fn shutdown(&mut self) -> Vec<Payload<T>> {
        self.pool.clear();
        self.counts.batch_bytes = 0;
        let batch = Some(std::mem::take(&mut self.batch))
            .filter(|batch| !batch.is_empty())
            .map(Payload::Tensors);
        batch
            .into_iter()
            .chain(self.queue.drain(..).flatten().map(|(_, payload)| payload))
            .collect()
    }

    fn flush(&mut self, fences: &mut impl Fences<Fence = F>) {
        let tensors = std::mem::take(&mut self.batch);
        self.counts.batch_bytes = 0;
        self.enqueue(fences, self.batch_stream, Payload::Tensors(tensors));
    }
}

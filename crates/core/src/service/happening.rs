//! What the service tells an observer.

use bytemuck::{CheckedBitPattern, NoUninit};

/// What a [`Happening`] is, and so what its value and its text mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Kind {
    /// A worker was added.
    Joined,
    /// The client can read from the worker. The text is the protocol.
    Connected,
    /// The task moves to gRPC. The text is the reason.
    FellBack,
    /// The client asks the worker for an element.
    ReadBegan,
    /// The element in the value has reached the client's buffer.
    Buffered,
    /// The element in the value has left the buffer for the program.
    Delivered,
    /// The element in the value was in the split of a worker that went down, and will never be
    /// produced.
    Lost,
    /// The text is the error, and the value the pause before the next try.
    Retrying,
    /// The worker has no more elements.
    TaskEnded,
    /// The text is the factor.
    Slowed,
    /// The worker has gone down, and will come back.
    Restarted,
    /// It is up again.
    Back,
    /// It has gone down for good.
    Died,
    /// The text is the error that ends the iterator.
    Failed,
    /// The iterator was cancelled.
    Cancelled,
    /// The client has learned that every task is finished.
    Ended,
}

/// One entry in the service's log.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Happening {
    /// Nanoseconds on the service's clock.
    pub time: u64,
    /// What happened.
    pub kind: Kind,
    /// The worker's number; 0 if it concerns no one worker.
    pub worker: usize,
    /// As its kind says; otherwise 0.
    pub value: u64,
    /// As its kind says; otherwise empty.
    pub text: String,
}

//! What the service tells an observer.

use bytemuck::{CheckedBitPattern, NoUninit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum Kind {
    Joined,
    /// The text is the protocol.
    Connected,
    /// The text is the reason.
    FellBack,
    ReadBegan,
    /// The value is the element, as it is for the next two.
    Buffered,
    Delivered,
    Lost,
    /// The text is the error, and the value the pause before the next try.
    Retrying,
    TaskEnded,
    /// The text is the factor.
    Slowed,
    Restarted,
    Back,
    Died,
    /// The text is the error that ends the iterator.
    Failed,
    Cancelled,
    Ended,
}

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Happening {
    pub time: u64,
    pub kind: Kind,
    pub worker: usize,
    pub value: u64,
    pub text: String,
}

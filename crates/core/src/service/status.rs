//! Errors, with gRPC's codes.

use serde::{Deserialize, Serialize};

/// The class of an error. The client retries a read that fails as `Unavailable`, `Aborted` or
/// `Cancelled`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Code {
    /// The call was called off.
    Cancelled,
    /// No other code fits.
    Unknown,
    /// The request is wrong, whatever the state of the service.
    InvalidArgument,
    /// The answer came too late.
    DeadlineExceeded,
    /// There is no such worker or protocol.
    NotFound,
    /// Memory or a quota ran out.
    ResourceExhausted,
    /// The service is not in a state that allows the request.
    FailedPrecondition,
    /// The call was broken off by a conflict.
    Aborted,
    /// An invariant is broken.
    Internal,
    /// The worker cannot be reached for now.
    Unavailable,
    /// Data is corrupt or gone for good.
    DataLoss,
}

impl Code {
    /// Every code.
    pub const ALL: &[Self] = {
        use Code::*;
        &[
            Cancelled,
            Unknown,
            InvalidArgument,
            DeadlineExceeded,
            NotFound,
            ResourceExhausted,
            FailedPrecondition,
            Aborted,
            Internal,
            Unavailable,
            DataLoss,
        ]
    };

    /// Whether it is taken for a worker that has been pre-empted, and so will come back.
    pub(super) fn is_retried(self) -> bool {
        matches!(self, Self::Unavailable | Self::Aborted | Self::Cancelled)
    }

    /// An error of this class.
    pub fn with(self, message: impl Into<String>) -> Status {
        Status { code: self, message: message.into() }
    }
}

/// An error of the service.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{code:?}: {message}")]
#[non_exhaustive]
pub struct Status {
    /// Its class.
    pub code: Code,
    /// What went wrong, without the code.
    pub message: String,
}

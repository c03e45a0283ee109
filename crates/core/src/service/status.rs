//! Errors, with gRPC's codes.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Code {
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
}

impl Code {
    pub const ALL: [Self; 11] = {
        use Code::*;
        [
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
    pub fn is_retried(self) -> bool {
        matches!(self, Self::Unavailable | Self::Aborted | Self::Cancelled)
    }

    pub fn with(self, message: impl Into<String>) -> Status {
        Status { code: self, message: message.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{code:?}: {message}")]
#[non_exhaustive]
pub struct Status {
    pub code: Code,
    pub message: String,
}

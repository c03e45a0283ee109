//! One device's part of a PyTorch memory snapshot.

mod document;
mod json;
mod pickle;
mod read;
mod rewind;
mod stacks;
mod write;

pub(crate) use rewind::Moment;
pub(crate) use stacks::{Recorded as RecordedStacks, Stack, Stacks};
pub use write::write_snapshot;

use crate::FileError;
use millpond_core::alloc::{HeldRange, StreamId};
use std::collections::BTreeMap;
use std::io::Read;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Allocate,
    RequestFree,
    Free,
    Acquire,
    Release,
    /// Its `address` is the device's free bytes.
    Fail,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub action: Action,
    pub address: u64,
    pub size: u64,
    pub stream: StreamId,
    pub stack: Stack,
}

impl Entry {
    /// The memory that it takes or gives back. An entry does not name its pool, but only small segments have 2 MiB.
    pub fn range(&self) -> HeldRange {
        let Self { address, size, stream, .. } = *self;
        HeldRange { address, size, stream, is_small: size == 2 * millpond_core::units::MIB }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Live {
    pub requested: u64,
    /// `None` where only the history tells of it.
    pub size: Option<u64>,
    pub stream: StreamId,
    pub stack: Stack,
    pub is_pending: bool,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    pub device: usize,
    /// Every device that has segments or a history.
    pub devices: Vec<usize>,
    /// As `PYTORCH_CUDA_ALLOC_CONF` would give the recorded settings.
    pub conf: String,
    pub has_private_pools: bool,
    /// Another device on which a request failed.
    pub other_failure: Option<usize>,
    pub history: Vec<Entry>,
    pub stacks: Stacks,
    segments: BTreeMap<u64, HeldRange>,
    live: BTreeMap<u64, Live>,
}

impl Snapshot {
    pub fn begins_as_pickle(head: &[u8]) -> bool {
        pickle::resembles(head)
    }

    pub fn from_pickle(source: &mut dyn Read, device: Option<usize>) -> Result<Self, FileError> {
        read::snapshot(&pickle::read(source)?, device)
    }

    pub fn from_json(source: &mut dyn Read, device: Option<usize>) -> Result<Self, FileError> {
        read::snapshot(&json::read(source)?, device)
    }

    pub fn count(&self, action: Action) -> usize {
        self.history.iter().filter(|entry| entry.action == action).count()
    }

    pub fn last_failure(&self) -> Option<usize> {
        self.history.iter().rposition(|entry| entry.action == Action::Fail)
    }
}

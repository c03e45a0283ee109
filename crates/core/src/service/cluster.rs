//! The dispatcher and its workers: who produces which element.

use super::{Code, Status};
use std::ops::Range;

/// How the dataset is shared out among the workers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// Every worker produces all of it.
    Off,
    /// The dispatcher hands the next split to whichever worker asks.
    Dynamic,
    /// Of N workers, each produces every Nth element.
    Data,
    /// Of N workers, each reads every Nth file. Fewer files than workers is an error.
    File,
    /// By file if there are enough files, and otherwise by element.
    FileOrData,
    /// As the dataset's own `shard` says, which is modelled as by element.
    Hint,
}

impl Policy {
    /// Every policy.
    pub const ALL: &[Self] =
        &[Self::Off, Self::Dynamic, Self::Data, Self::File, Self::FileOrData, Self::Hint];

    /// TensorFlow's, such as `FILE_OR_DATA`.
    pub fn name(self) -> &'static str {
        ["OFF", "DYNAMIC", "DATA", "FILE", "FILE_OR_DATA", "HINT"][self as usize]
    }

    /// Whether it needs a fixed list of workers.
    pub(super) fn is_static(self) -> bool {
        !matches!(self, Self::Off | Self::Dynamic)
    }
}

/// One way of reaching a worker.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Server {
    /// The name under which its [transport](super::Transports) is registered.
    pub protocol: String,
    /// Only the protocol's own client can read it.
    pub compatibility: String,
}

impl Server {
    /// With no compatibility text, which the built-in transports accept.
    pub fn new(protocol: &str) -> Self {
        Self { protocol: protocol.to_owned(), compatibility: String::new() }
    }
}

/// A process that produces elements. The default is remote, offers gRPC and takes a millisecond for
/// each.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Worker {
    /// One for each protocol that it offers.
    pub servers: Vec<Server>,
    /// Nanoseconds to produce one element.
    pub produce: u64,
    /// Whether it is in the client's process.
    pub is_local: bool,
    /// Whether it has the tag `COLOCATED`.
    pub is_colocated: bool,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            servers: vec![Server::new("grpc")],
            produce: 1_000_000,
            is_local: false,
            is_colocated: false,
        }
    }
}

/// The workers, and the dataset: the numbers from 0 up to `elements`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cluster {
    /// A worker's number is its place here.
    pub workers: Vec<Worker>,
    /// `None` never ends.
    pub elements: Option<u64>,
    /// The size of each element.
    pub element_bytes: u64,
    /// Who produces which element.
    pub policy: Policy,
    /// The dataset lies in this many equal files, if it lies in files.
    pub files: u64,
    /// The elements in one of the dispatcher's splits.
    pub split_size: u64,
    /// The time to produce an element varies by up to this fraction, either way.
    pub jitter: f64,
}

impl Cluster {
    /// With default workers, elements of 1 MiB, splits of 4, no files and no jitter.
    pub fn new(workers: usize, elements: u64, policy: Policy) -> Self {
        let workers = vec![Worker::default(); workers];
        Self {
            workers,
            elements: Some(elements),
            element_bytes: 1 << 20,
            policy,
            files: 0,
            split_size: 4,
            jitter: 0.0,
        }
    }

    fn end(&self) -> u64 {
        self.elements.unwrap_or(u64::MAX)
    }

    fn has_enough_files(&self) -> bool {
        self.files >= self.workers.len() as u64
    }

    pub(super) fn validate(&self) -> Result<(), Status> {
        if self.policy == Policy::File && !self.has_enough_files() {
            let files = self.files;
            let workers = self.workers.len();
            return Err(Code::InvalidArgument.with(format!(
                "The FILE policy cannot share {files} files between {workers} workers."
            )));
        }
        Ok(())
    }

    /// The elements of a worker's `part`th file, or `None` if it has no more.
    fn file(&self, worker: usize, part: u64) -> Option<Range<u64>> {
        let file = Some(worker as u64 + part * self.workers.len() as u64)
            .filter(|&file| file < self.files)?;
        let start =
            |file: u64| (u128::from(self.end()) * u128::from(file) / u128::from(self.files)) as u64;
        Some(start(file)..start(file + 1))
    }
}

/// How far a worker's task has come. A restart forgets it.
#[derive(Debug, Clone, Default)]
pub(super) struct Progress {
    parts_begun: u64,
    pub rest_of_part: Range<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Dispatcher {
    next_split: u64,
}

impl Dispatcher {
    /// The next element of a worker's task, or `None` at its end.
    pub fn produce(
        &mut self,
        cluster: &Cluster,
        worker: usize,
        progress: &mut Progress,
    ) -> Option<u64> {
        loop {
            if let Some(element) = progress.rest_of_part.next() {
                return Some(element);
            }
            let part = progress.parts_begun;
            let end = cluster.end();
            progress.rest_of_part = match cluster.policy {
                Policy::Off => (part == 0).then_some(0..end),
                Policy::Dynamic => {
                    let start = self.next_split;
                    self.next_split = start.saturating_add(cluster.split_size.max(1)).min(end);
                    (start < end).then_some(start..self.next_split)
                }
                Policy::File | Policy::FileOrData if cluster.has_enough_files() => {
                    cluster.file(worker, part)
                }
                _ => Some(worker as u64 + part * cluster.workers.len() as u64)
                    .filter(|&at| at < end)
                    .map(|at| at..at + 1),
            }?;
            progress.parts_begun += 1;
        }
    }
}

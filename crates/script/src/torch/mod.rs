//! The `torch` module and its native submodules.

pub(crate) mod bridge;
mod cuda;
mod tensor;

pub use cuda::SnapshotRequest;
pub(crate) use cuda::{CUDA_MODULES, Stream, take_snapshot_requests};
pub(crate) use tensor::{MODULES, seed_generators, tensor_in};

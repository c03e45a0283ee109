//! A simulated GPU.
//!
//! A [`Machine`] is a host, a device and its streams on a simulated clock. It decides when each [`Kernel`] runs and
//! writes the recording. [`Values`] then carries those kernels out in that order, on the CPU or on a real [`Gpu`], in
//! memory laid out by the allocator's addresses.
//!
//! [`Inversion`] and [`Gpu::invert`] invert matrices with no simulation around them.

mod cpu;
mod dtype;
mod gpu;
mod hazards;
mod inversion;
mod kernel;
mod machine;
mod schedule;
#[cfg(not(target_arch = "wasm32"))]
mod shared;
mod solver_call;
mod values;
mod view;

pub use dtype::{Category, DType, Number};
pub use gpu::{Gpu, GpuError};
pub use hazards::Knowledge;
pub use inversion::Inversion;
pub use kernel::{Kernel, MapOp, Operand, Reduction, Sequence};
pub use machine::{Event, FreePolicy, LockStats, Machine, Offer};
pub use millpond_kernels::Effort;
pub use schedule::{BadSchedule, Schedule, Search, Trail};
#[cfg(not(target_arch = "wasm32"))]
pub use shared::SharedManager;
pub use solver_call::{AddressTable, SolverCall};
pub use values::{KernelCounts, Lost, MAX_TENSOR_BYTES, MAX_TOTAL_BYTES, ReadError, Values};
pub use view::{Buffer, Dims, Place, View};

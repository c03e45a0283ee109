//! A simulated GPU.
//!
//! A [`Machine`] is a host, a device and its streams on a simulated clock. It decides when each [`Kernel`] runs and
//! writes the recording. [`Values`] then carries those kernels out in that order, on the CPU or on a real [`Gpu`], in
//! memory laid out by the allocator's addresses.

mod cpu;
mod dtype;
mod gpu;
mod hazards;
mod kernel;
mod machine;
mod schedule;
#[cfg(not(target_arch = "wasm32"))]
mod shared;
mod values;
mod view;

pub use dtype::{Category, DType, Number};
pub use gpu::{Gpu, GpuError};
pub use hazards::Knowledge;
pub use kernel::{Kernel, MapOp, Operand, Reduction, Sequence};
pub use machine::{Event, FreePolicy, LockStats, Machine, Offer};
pub use schedule::{BadSchedule, Schedule, Search, Trail};
#[cfg(not(target_arch = "wasm32"))]
pub use shared::SharedManager;
pub use values::{KernelCounts, Lost, MAX_TENSOR_BYTES, MAX_TOTAL_BYTES, ReadError, Values};
pub use view::{Buffer, Dims, Place, View};

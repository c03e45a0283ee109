//! A simulated GPU.
//!
//! A [`Machine`] is a host, a device and its streams on a simulated clock. It decides when each [`Kernel`] runs and
//! writes the recording. [`Values`] then carries those kernels out in that order, on the CPU or on a real [`Gpu`], in
//! memory laid out by the allocator's addresses.
//!
//! [`Inversion`] and [`Gpu::invert`] invert matrices with no simulation around them.
//!
//! Two streams that write one buffer race, unless an event orders them:
//!
//! ```
//! use millpond_core::alloc::StreamId;
//! use millpond_gpu_sim::{DType, Kernel, Machine, Number, Place, View};
//!
//! for (waits, hazards) in [(false, 1), (true, 0)] {
//!     let (mut machine, first, second) = (Machine::default(), StreamId::DEFAULT, StreamId(1));
//!     let x = View::row_major(machine.allocate(Place::Device, 4096, first, "x")?, DType::F32, &[1024]);
//!     machine.launch(first, "zero", Kernel::fill(x.clone(), Number::Int(0)));
//!     if waits {
//!         let zeroed = machine.record_event(first);
//!         machine.wait_event(second, zeroed);
//!     }
//!     machine.launch(second, "fill", Kernel::fill(x, Number::Int(1)));
//!     machine.drain();
//!     assert_eq!(machine.finish(None).hazards().len(), hazards);
//! }
//! # Ok::<(), millpond_core::alloc::OutOfMemory>(())
//! ```

#![warn(missing_docs)]

mod cpu;
mod dtype;
mod feeding;
mod gpu;
mod graphs;
mod hazards;
mod inversion;
mod kernel;
mod machine;
mod routine;
mod schedule;
#[cfg(not(target_arch = "wasm32"))]
mod shared;
mod simulation;
mod solver_call;
mod solving;
mod transformer;
mod values;
mod view;

pub use cpu::Operands;
pub use cpu::elements::Compute;
pub use dtype::{Category, DType, Number};
pub use feeding::{DataClient, InjectedFault, ServicePlan, Tally};
pub use gpu::{Gpu, GpuError};
pub use graphs::{
    Feed, GraphEngine, GraphInstance, GraphOutcome, GraphSettings, GraphTotals, NodeChoice,
    ResourceOptions, run_graph,
};
pub use hazards::Knowledge;
pub use inversion::Inversion;
pub use kernel::{Kernel, MapOp, Operand, Reduction, Sequence};
pub use machine::{Event, FreePolicy, LockStats, Luck, Machine, Offer};
pub use millpond_kernels::Effort;
pub use routine::{Body, Formula, Procedure};
pub use schedule::{Access, BadSchedule, Guide, Resource, Schedule, Search, SearchLimit, Trail};
#[cfg(not(target_arch = "wasm32"))]
pub use shared::SharedManager;
pub use simulation::{
    Block, DEFAULT_MAX_ARITHMETIC, Failure, Guest, Lock, MachineGuard, Monitor, OwnedView,
    Readings, Remarks, Simulation, SimulationOptions, Task, ThreadKind, price,
};
pub use solver_call::{AddressTable, SolverCall};
pub use solving::{Singular, SolveTask};
pub use transformer::{Recipe, Transformer, TransformerShape};
pub use values::{KernelCounts, Lost, ReadError, Values};
pub use view::{Buffer, Dims, Place, View};

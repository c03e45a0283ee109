//! The `torch` and `millpond` modules, on the simulated machine.

mod cuda;
mod elementwise;
mod graph;
mod handle;
mod indexing;
mod linalg;
mod making;
mod manager;
mod matmul;
mod memory;
mod millpond;
mod printing;
mod reductions;
mod runtime;
mod service;
mod shape;
mod solver;
mod tensor;
mod threading;
mod transfer;
mod transformer;

pub(crate) use elementwise::{comparison, operator, unary};
pub use graph::GraphSettings;
pub(crate) use handle::Handle;
pub(crate) use indexing::{assign, index};
pub(crate) use printing::describe;
pub(crate) use runtime::Runtime;
pub(crate) use service::Client;
pub use service::InjectedFault;
pub(crate) use tensor::Tensor;
pub(crate) use transfer::{item, truth};

pub(crate) const TABLES: &[&[crate::library::Entry]] = &[
    making::ENTRIES,
    tensor::ENTRIES,
    shape::ENTRIES,
    elementwise::ENTRIES,
    reductions::ENTRIES,
    matmul::ENTRIES,
    linalg::ENTRIES,
    transfer::ENTRIES,
    cuda::ENTRIES,
    memory::ENTRIES,
    millpond::ENTRIES,
    manager::ENTRIES,
    graph::ENTRIES,
    graph::SETTINGS,
    service::ENTRIES,
    transformer::ENTRIES,
    threading::ENTRIES,
];

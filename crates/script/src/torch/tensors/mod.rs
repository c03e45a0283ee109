//! Tensors and their operations.

mod classes;
mod elementwise;
mod indexing;
mod linalg;
mod making;
mod matmul;
mod printing;
mod reductions;
mod shape;
mod table;
mod tensor;
mod transfer;

pub(super) use classes::{Device, ValueExt};
pub(super) use table::add;
pub(super) use tensor::Tensor;

use crate::session::{LIN_ALG_ERROR, OUT_OF_MEMORY_ERROR};
use millpond_python::Library;

pub(crate) static MODULES: [(&str, Library); 2] = [
    (
        "torch",
        Library::new()
            .members(&[|members| add(members, "torch")])
            .classes(&[
                &classes::TENSOR,
                &classes::DEVICE,
                &classes::DTYPE,
                &classes::SIZE,
                &OUT_OF_MEMORY_ERROR,
            ])
            .setup(classes::add_constants)
            .package()
            .partial(),
    ),
    (
        "torch.linalg",
        Library::new()
            .members(&[|members| add(members, "torch.linalg")])
            .classes(&[&LIN_ALG_ERROR])
            .partial(),
    ),
];

mod prelude {
    pub(super) use super::classes::{Device, Element, ValueExt, VmExt, number_value};
    pub(super) use super::table::{Args, Entry, function, property, waiting};
    pub(super) use crate::session::{OrRaise, Simulated};
    pub(super) use millpond_python::{Fault, Outcome, Value, Vm, cost, exception, ops, raise};
}

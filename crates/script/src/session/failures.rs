//! Between the simulation's failures and Python's exceptions and refusals.

use millpond_gpu_sim::Failure;
use millpond_python::{Fault, NativeClass, Outcome, Refusal, exceptions};

pub(crate) static OUT_OF_MEMORY_ERROR: NativeClass =
    NativeClass::new("torch", "OutOfMemoryError", &[])
        .base(&exceptions::RuntimeError)
        .doc("Raised when a request finds no room. A `RuntimeError`.");

pub(crate) static LIN_ALG_ERROR: NativeClass = NativeClass::new("torch.linalg", "LinAlgError", &[])
    .base(&exceptions::RuntimeError)
    .doc("Raised for a singular matrix. A `RuntimeError`.");

/// Lets a fault pass through the simulation, to come back from [`OrRaise::or_raise`].
pub(crate) fn into_failure(fault: Fault) -> Failure {
    Failure::Guest(Box::new(fault))
}

pub(crate) trait OrRaise<T> {
    /// The exception or the refusal that the program meets in place of the failure.
    fn or_raise(self) -> Outcome<T>;
}

impl<T> OrRaise<T> for Result<T, Failure> {
    fn or_raise(self) -> Outcome<T> {
        self.map_err(into_fault)
    }
}

fn into_fault(failure: Failure) -> Fault {
    match failure {
        Failure::OutOfMemory(message) => Fault::new(&OUT_OF_MEMORY_ERROR, message),
        Failure::HostMemory(message) | Failure::Library(message) => {
            Fault::new(&exceptions::RuntimeError, message)
        }
        Failure::BadArgument(message) => Fault::new(&exceptions::ValueError, message),
        Failure::GpuFailed(message) => Fault::refused(Refusal::GpuFailed, message),
        Failure::NotModelled(message) => Fault::refused(Refusal::NotModelled, message),
        Failure::Limit(message) => Fault::limit(message),
        Failure::BadSetting(message) => Fault::refused(Refusal::BadSetting, message),
        Failure::Deadlock(message) => Fault::fatal("Deadlock", message),
        Failure::Guest(fault) => *fault.downcast().expect("the guest's only errors are faults"),
    }
}

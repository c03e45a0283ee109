//! The `threading` module, on simulated threads. `lib/threading.py` has the rest of it.

mod signals;
mod thread;

use crate::session::Simulated;
use millpond_python::{Library, Outcome, Vm, raise};

/// Taking or releasing a lock takes a moment, which makes it a point where another thread may run.
const LOCK_NANOSECONDS: u64 = 50;

pub(crate) static MODULE: (&str, Library) = (
    "threading",
    Library::new()
        .members(&[thread::FUNCTIONS])
        .classes(&[&thread::THREAD, &signals::LOCK, &signals::EVENT])
        .partial(),
);

async fn let_others_run(vm: &Vm) {
    vm.machine().idle(LOCK_NANOSECONDS);
    vm.simulation().take_turns().await;
}

/// The time on the simulated clock at which a timeout in seconds runs out.
fn deadline(vm: &Vm, timeout: Option<f64>) -> Outcome<Option<u64>> {
    match timeout {
        Some(seconds) if seconds.is_nan() => raise!(ValueError, "Invalid value NaN (not a number)"),
        Some(seconds) => Ok(Some(vm.machine().now().saturating_add((seconds * 1e9).ceil() as u64))),
        None => Ok(None),
    }
}

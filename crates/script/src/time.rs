//! The `time` module, on the simulated clock.

use crate::session::Simulated;
use millpond_python::{Library, Outcome, Vm, natives, raise};

pub(crate) static MODULE: (&str, Library) = ("time", Library::new().members(&[CLOCK]).partial());

natives!(
    const CLOCK: Natives;

    /// The host's simulated clock, in seconds from the start.
    #[alias("time", "monotonic")]
    fn perf_counter(vm: &Vm) -> Outcome<f64> {
        Ok(vm.machine().read_clock() as f64 / 1e9)
    }

    /// The same in nanoseconds.
    #[alias("time_ns", "monotonic_ns")]
    fn perf_counter_ns(vm: &Vm) -> Outcome<u64> {
        Ok(vm.machine().read_clock())
    }

    /// Lets the simulated clock run on. The device keeps working.
    fn sleep(vm: &Vm, seconds: f64) -> Outcome<()> {
        if seconds.is_nan() {
            return raise!(ValueError, "Invalid value NaN (not a number)");
        }
        if seconds < 0.0 {
            return raise!(ValueError, "sleep length must be non-negative");
        }
        vm.machine().sleep((seconds * 1e9) as u64);
        Ok(())
    }
);

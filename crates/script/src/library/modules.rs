//! The parts of `os`, `gc` and `time` that bear on memory and timing.

use super::{Entry, function, property, waiting};
use crate::fault::{Outcome, raise};
use crate::value::{Value, heap};
use crate::vm::Vm;

pub(super) const ENTRIES: &[Entry] = &[
    property(
        "os: environ",
        "Starts empty. `PYTORCH_CUDA_ALLOC_CONF`, `PYTORCH_ALLOC_CONF`, `PYTORCH_NO_CUDA_MEMORY_CACHING`, \
         `CUDA_LAUNCH_BLOCKING` and `TF_MKL_ALLOC_MAX_BYTES` take effect if set before the first device allocation.",
        |vm, _| Ok(Value::Dict(vm.environ.clone())),
    ),
    function("os: getenv", "key, default=None", "", |vm, a| {
        Ok(vm.environ.get(&vm.key(&a[0])?).or_else(|| a[1].given().cloned()).unwrap_or(Value::None))
    }),
    waiting(
        "gc: collect",
        "generation=2",
        "Frees objects that only reference cycles keep alive. Nothing else frees them here.",
        |vm, _| Box::pin(collect(vm)),
    ),
    function("gc: enable disable", "", "No effect: there is no automatic collection.", |_, _| {
        Ok(Value::None)
    }),
    function(
        "time: perf_counter time monotonic",
        "",
        "The host's simulated clock, in seconds from the start.",
        |vm, _| Ok((vm.machine().read_clock() as f64 / 1e9).into()),
    ),
    function(
        "time: perf_counter_ns time_ns monotonic_ns",
        "",
        "The same in nanoseconds.",
        |vm, _| Ok(vm.machine().read_clock().into()),
    ),
    function(
        "time: sleep",
        "seconds",
        "Lets the simulated clock run on. The device keeps working.",
        |vm, a| match a[0].float()? {
            seconds if seconds >= 0.0 => {
                vm.machine().sleep((seconds * 1e9) as u64);
                Ok(Value::None)
            }
            _ => raise!(ValueError, "sleep length must be non-negative"),
        },
    ),
];

async fn collect(vm: &Vm) -> Outcome {
    loop {
        vm.bury().await?;
        let collection = heap::collect_cycles();
        vm.charge(collection.visited)?;
        if !collection.postponed {
            return Ok(collection.unreachable.into());
        }
    }
}

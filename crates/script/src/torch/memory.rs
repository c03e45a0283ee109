//! `torch.cuda`'s memory counters and controls.

use super::handle::Handle;
use super::runtime::bad_setting;
use crate::fault::{Outcome, raise};
use crate::library::{Args, Entry, function, property};
use crate::value::Value;
use crate::vm::{Vm, cost};
use millpond_core::alloc::Stats;

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "torch.cuda: memory_allocated max_memory_allocated memory_reserved max_memory_reserved memory_cached max_memory_cached",
        "device=None",
        "The bytes in allocated blocks, or held from the device, now or at their peak.",
        |vm, a| {
            let stats = stats(vm, a)?;
            let [now, peak] = if a.name().ends_with("allocated") {
                [stats.in_use, stats.peak_in_use]
            } else {
                [stats.reserved, stats.peak_reserved]
            };
            Ok(if a.name().starts_with("max") { peak } else { now }.into())
        },
    ),
    function(
        "torch.cuda: memory_stats",
        "device=None",
        "A dict of the `all.current` figures, the peaks of allocated, requested and reserved bytes, and the counts of allocations, segments, retries and failures.",
        memory_stats,
    ),
    function(
        "torch.cuda: reset_peak_memory_stats reset_max_memory_allocated reset_max_memory_cached",
        "device=None",
        "Starts every peak again from now.",
        |vm, a| {
            a["device"].names_the_gpu()?;
            vm.machine().allocator().reset_peaks();
            Ok(Value::None)
        },
    ),
    function(
        "torch.cuda: reset_accumulated_memory_stats",
        "device=None",
        "Starts the counts of `memory_stats` again from 0.",
        |vm, a| {
            vm.runtime.totals_at_reset.set(stats(vm, a)?);
            Ok(Value::None)
        },
    ),
    function(
        "torch.cuda: memory_summary",
        "device=None, abbreviated=False",
        "The figures of `memory_stats` as text, in a layout of our own.",
        |vm, a| {
            Ok(figures(vm, a)?
                .map(|(key, figure)| format!("{key:<34}{figure:>16}\n"))
                .concat()
                .into())
        },
    ),
    function(
        "torch.cuda: empty_cache",
        "",
        "Gives idle segments back to the device, after waiting for it.",
        |vm, _| {
            vm.charge(vm.cost_of_a_walk())?;
            vm.machine().empty_cache();
            Ok(Value::None)
        },
    ),
    function(
        "torch.cuda: mem_get_info",
        "device=None",
        "The device's free and total bytes.",
        |vm, a| {
            a["device"].names_the_gpu()?;
            let (free, total) = vm.machine().memory_info();
            Ok(Value::tuple(vec![free.into(), total.into()]))
        },
    ),
    function(
        "torch.cuda: get_device_properties",
        "device=None",
        "An object with `total_memory`.",
        |_, a| a["device"].names_the_gpu().map(|()| Handle::Properties.into()),
    ),
    property("DeviceProperties: total_memory", "The device's bytes.", |vm, _| {
        Ok(vm.machine().memory_info().1.into())
    }),
    function(
        "torch.cuda: set_per_process_memory_fraction",
        "fraction, device=None",
        "Caps the caching allocator at a share of the device.",
        set_fraction,
    ),
    property(
        "torch torch.cuda: OutOfMemoryError",
        "Raised when a request finds no room. A `RuntimeError`.",
        |vm, a| Ok(Value::Class(vm.class(a.name()))),
    ),
];

fn stats(vm: &Vm, a: &Args) -> Outcome<Stats> {
    a["device"].names_the_gpu().map(|()| vm.machine().allocator().stats())
}

fn set_fraction(vm: &Vm, a: &Args) -> Outcome {
    a["device"].names_the_gpu()?;
    let Value::Float(fraction) = a[0] else {
        return raise!(TypeError, "Invalid type for fraction argument, must be `float`");
    };
    if !(0.0..=1.0).contains(&fraction) {
        return raise!(ValueError, "Invalid fraction value: {fraction:?}. Allowed range: 0~1");
    }
    // The allocator is built again until its first request, and must not forget this.
    vm.runtime.configured.borrow_mut().memory_fraction = Some(fraction);
    vm.machine().allocator().set_memory_fraction(fraction).map(Value::from).map_err(bad_setting)
}

fn memory_stats(vm: &Vm, a: &Args) -> Outcome {
    let stats = Value::record(figures(vm, a)?.map(|(key, figure)| (key, figure.into())));
    if let Value::Dict(dict) = &stats {
        dict.is_partial.set(true);
    }
    Ok(stats)
}

fn figures(vm: &Vm, a: &Args) -> Outcome<[(&'static str, u64); 16]> {
    vm.charge(2 * vm.cost_of_a_walk() + 20 * cost::ENTRY)?;
    let (now, before) = (stats(vm, a)?, vm.runtime.totals_at_reset.get());
    let census = vm.machine().allocator().census();
    Ok([
        ("active_bytes.all.current", now.in_use + now.pending),
        ("allocated_bytes.all.current", now.in_use),
        ("allocated_bytes.all.peak", now.peak_in_use),
        ("allocation.all.allocated", now.num_allocs - before.num_allocs),
        ("allocation.all.current", now.num_allocs - now.num_frees),
        ("allocation.all.freed", now.num_frees - before.num_frees),
        ("inactive_split_bytes.all.current", census.inactive_split),
        ("num_alloc_retries", now.alloc_retries - before.alloc_retries),
        ("num_device_alloc", now.device_allocs - before.device_allocs),
        ("num_device_free", now.device_frees - before.device_frees),
        ("num_ooms", now.ooms - before.ooms),
        ("requested_bytes.all.current", now.requested),
        ("requested_bytes.all.peak", now.peak_requested),
        ("reserved_bytes.all.current", now.reserved),
        ("reserved_bytes.all.peak", now.peak_reserved),
        ("segment.all.current", census.segments),
    ])
}

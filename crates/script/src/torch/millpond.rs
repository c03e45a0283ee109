//! The `millpond` module: what PyTorch has no words for.

use super::handle::Handle;
use super::runtime::bad_setting;
use crate::fault::{Fault, Outcome, Refusal, exception, raise};
use crate::library::{Args, Entry, function, property};
use crate::value::Value;
use crate::vm::{Vm, cost};
use millpond_core::alloc::{AllocatorSettings, ReportedStats, Split};
use millpond_core::units::parse_bytes;
use millpond_gpu_sim::Place;
use std::cell::Cell;

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "millpond: configure",
        "*, allocator=None, memory=None, conf=None, torch_release=None, memory_limit=None, first_region=None, allow_growth=None, \
         garbage_collection=None, fragmentation_fraction=None, coalesce_regions=None, threshold=None",
        "Chooses the device's size, the allocator and its options, before the first device allocation. Flags and the page's settings override it.",
        configure,
    ),
    property("millpond: KiB MiB GiB", "That many bytes.", |_, a| {
        size(&format!("1{}", a.name()).into()).map(Value::from)
    }),
    function(
        "millpond: alloc",
        "size, name=None",
        "A raw block on the current stream. It lives until `free`, whatever happens to its variable.",
        alloc,
    ),
    function(
        "millpond: free",
        "block",
        "Gives a raw block back. A second free is a hazard, and `None` is ignored, as a null pointer is.",
        free,
    ),
    property(
        "Block: address requested size",
        "Where it begins, the bytes asked for and the bytes charged.",
        |_, a| match (a[0].handle(), a.name()) {
            (Some(Handle::Block { storage, .. }), "address") => Ok(storage.buffer.address.into()),
            (Some(Handle::Block { storage, .. }), "requested") => Ok(storage.buffer.bytes.into()),
            (Some(Handle::Block { size, .. }), _) => Ok((*size).into()),
            _ => a.wrong_object(),
        },
    ),
    function(
        "millpond: lock_waits",
        "",
        "The nanoseconds that threads have queued at the allocator's locks: a dict of `'pool'` and `'small_table'`.",
        |vm, _| {
            vm.charge(3 * cost::ENTRY)?;
            let waits = vm.machine().lock_waits();
            Ok(Value::record([
                ("pool", waits.pool.into()),
                ("small_table", waits.small_table.into()),
            ]))
        },
    ),
    function("millpond: largest_free", "", "The size of the largest cached block.", |vm, _| {
        vm.charge(2 * vm.cost_of_a_walk())?;
        Ok(vm.machine().allocator().census().largest_free.into())
    }),
    function(
        "millpond: split_stats",
        "",
        "The split allocator's five statistics, as a dict of `'reported'` and `'true'` dicts.",
        |vm, _| {
            vm.charge(15 * cost::ENTRY)?;
            with_split(vm, |split| {
                Value::record([
                    ("reported", record(split.reported_stats())),
                    ("true", record(split.true_stats())),
                ])
            })
        },
    ),
    function(
        "millpond: clear_split_stats",
        "",
        "Clears those statistics as TensorFlow does.",
        |vm, _| with_split(vm, Split::clear_stats).map(Value::from),
    ),
];

/// A number of bytes, or text such as `'20GiB'`.
pub(super) fn size(value: &Value) -> Outcome<u64> {
    match value {
        Value::Str(text) => parse_bytes(text).map_err(|error| exception!(ValueError, "{error}")),
        _ => u64::try_from(value.int()?)
            .map_err(|_| exception!(ValueError, "a size cannot be negative")),
    }
}

fn configure(vm: &Vm, a: &Args) -> Outcome {
    if vm.machine().is_in_use() {
        return Err(Fault::refused(
            Refusal::BadSetting,
            "`millpond.configure` must come before the first device allocation",
        ));
    }
    let bytes = |name: &str| a[name].given().map(size).transpose();
    let text = |name: &str| a[name].given().map(|text| text.str().map(str::to_owned)).transpose();
    let flag = |name: &str| a[name].given().map(Value::flag);
    let mut settings = AllocatorSettings::default();
    settings.allocator =
        text("allocator")?.map(|name| name.parse()).transpose().map_err(bad_setting)?;
    settings.capacity = bytes("memory")?;
    settings.conf = text("conf")?;
    settings.torch_release = text("torch_release")?;
    settings.memory_limit = bytes("memory_limit")?;
    settings.first_region = bytes("first_region")?;
    settings.allow_growth = flag("allow_growth");
    settings.garbage_collection = flag("garbage_collection");
    settings.fragmentation_fraction =
        a["fragmentation_fraction"].given().map(Value::float).transpose()?;
    settings.coalesce_regions = flag("coalesce_regions");
    settings.threshold = bytes("threshold")?;
    vm.runtime.configured.replace_with(|earlier| settings.over(earlier));
    vm.apply_settings().map(Value::from)
}

fn alloc(vm: &Vm, a: &Args) -> Outcome {
    let name = a["name"].given().map(Value::str).transpose()?;
    vm.charge_text(name.map_or(0, str::len))?;
    let in_use = || vm.machine().allocator().stats().in_use;
    let before = in_use();
    let storage = vm.allocate(Place::Device, size(&a[0])?, name.unwrap_or("alloc(…)"))?;
    storage.frees_itself.set(false);
    storage.named_at.set(if name.is_some() { 0 } else { u32::MAX });
    Ok(Handle::Block { storage, size: in_use() - before, is_freed: Cell::new(false) }.into())
}

fn free(vm: &Vm, a: &Args) -> Outcome {
    match a[0].handle() {
        Some(Handle::Block { storage, is_freed, .. }) if is_freed.replace(true) => {
            vm.machine().freed_again(&storage.buffer);
            Ok(Value::None)
        }
        Some(Handle::Block { storage, .. }) => vm.release(&storage.buffer).map(Value::from),
        _ if a[0].given().is_none() => Ok(Value::None),
        _ => raise!(
            TypeError,
            "millpond.free() takes a block from millpond.alloc(), not {}; a tensor is freed by `del`",
            a[0].type_name()
        ),
    }
}

fn with_split<T>(vm: &Vm, action: impl FnOnce(&mut Split) -> T) -> Outcome<T> {
    let refusal = || {
        Fault::refused(
            Refusal::BadSetting,
            "this needs the split allocator: call `millpond.configure(allocator=\"split\")`",
        )
    };
    vm.machine().allocator().as_split().map(action).ok_or_else(refusal)
}

fn record(stats: ReportedStats) -> Value {
    let figures = [
        ("num_allocs", stats.num_allocs),
        ("bytes_in_use", stats.bytes_in_use),
        ("max_bytes_in_use", stats.max_bytes_in_use),
        ("max_alloc_size", stats.max_alloc_size),
        ("bytes_limit", stats.bytes_limit),
    ];
    Value::record(figures.map(|(key, figure)| (key, figure.into())))
}

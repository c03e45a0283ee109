//! The texts that flags and arguments take. A second line is the PyTorch release for the first.

#![no_main]

use millpond_core::alloc::{AllocatorKind, AllocatorSettings, StreamId};
use millpond_core::graph::Context;
use millpond_core::units::{GIB, MIB, parse_bytes};

libfuzzer_sys::fuzz_target!(|text: &str| {
    _ = (parse_bytes(text), Context::parse(text), text.parse::<AllocatorKind>());
    let mut lines = text.lines().map(str::to_owned);
    let mut settings = AllocatorSettings::default();
    settings.conf = lines.next();
    settings.torch_release = lines.next();
    let Ok((mut allocator, mut device)) = settings.build() else { return };
    for size in [1, 513, MIB + 1, 30 * MIB, 3 * MIB, 50 * GIB + 1, 60 * GIB, 1 << 59, u64::MAX] {
        if let Ok(Some(block)) = allocator.allocate(&mut device, size, StreamId::DEFAULT) {
            allocator.free(&mut device, block.address).expect("it is live");
        }
    }
});

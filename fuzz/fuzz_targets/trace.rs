//! Allocation traces, replayed under their own settings and under one other allocator.

#![no_main]

use millpond_core::alloc::{AllocatorKind, AllocatorSettings};
use millpond_files::{Trace, decode_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(trace) = decode_text(bytes).and_then(|text| Trace::read(&text)) else { return };
    _ = trace.verify();
    let mut other = AllocatorSettings::default();
    other.allocator = Some(AllocatorKind::ALL[bytes.len() % AllocatorKind::ALL.len()]);
    _ = trace.summarize(&other);
    _ = trace.record(&other).map(millpond_fuzz::draw);
});

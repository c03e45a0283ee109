//! Allocator dumps and error messages. They have the snapshots' entry point, and a corpus of their
//! own.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| millpond_fuzz::explain(bytes));

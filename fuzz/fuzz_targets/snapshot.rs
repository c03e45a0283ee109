//! Snapshots as pickles or JSON, gzipped or not.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| millpond_fuzz::explain(bytes));

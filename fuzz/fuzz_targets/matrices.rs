//! `.npy`, Matrix Market, tables and printed arrays.

#![no_main]

use millpond_core::linalg::{Precision, Verdict};
use millpond_files::{declares_matrices, read_matrices, write_npy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    declares_matrices(bytes);
    // A sparse file may rightly stand for millions of zeros, which would take all the fuzzer's
    // time.
    let is_small = |file: &millpond_files::MatrixFile| {
        file.matrices.count() * file.matrices.order().pow(2) < 10_000
    };
    if let Some(file) = read_matrices(bytes).ok().filter(is_small) {
        file.decide_exactly(&mut vec![Verdict::NON_FINITE; file.matrices.count()]);
        let written = write_npy(&file.converted(Some(Precision::Single), true).matrices);
        read_matrices(&written).expect("what was written can be read");
    }
});

//! The split allocator's behaviour, case by case.

use millpond_core::alloc::*;
use millpond_core::units::{GIB, MIB};
use std::sync::{Arc, Mutex};

struct Bench(Split, MockDevice);

impl Bench {
    fn with_limit(limit: u64) -> Self {
        Self(Split::new(SplitOptions::for_machine(Some(limit))), MockDevice::new(64 * GIB))
    }

    fn new() -> Self {
        Self::with_limit(GIB)
    }

    fn attempt(&mut self, size: u64) -> Option<Block> {
        self.0.allocate(&mut self.1, size, StreamId::DEFAULT).ok().flatten()
    }

    fn take(&mut self, size: u64) -> u64 {
        self.attempt(size).unwrap().address
    }

    fn free(&mut self, address: u64) -> Result<(), InvalidFree> {
        self.0.free(&mut self.1, address)
    }

    /// Count, in use, peak and largest.
    fn reported(&self) -> [i64; 4] {
        let stats = self.0.reported_stats();
        [stats.num_allocs, stats.bytes_in_use, stats.max_bytes_in_use, stats.max_alloc_size]
    }
}

fn watcher() -> (Visitor, impl Fn() -> Vec<u64>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    (Box::new(move |_, size| log.lock().unwrap().push(size)), move || seen.lock().unwrap().clone())
}

#[test]
fn the_threshold_is_the_first_large_size() {
    let mut bench = Bench::new();
    assert_eq!(
        [4095, 4096, 4097].map(|size| bench.attempt(size).unwrap().size),
        [4095, 4096, 4352]
    );
    assert_eq!(bench.0.stats().reserved, 4095 + MIB);
}

#[test]
fn a_chunk_under_twice_the_request_is_not_split() {
    let mut bench = Bench::new();
    bench.take(600_000);
    assert_eq!(bench.reported(), [1, 1 << 20, 1 << 20, 1 << 20]);
}

#[test]
fn regions_double() {
    let mut bench = Bench::new();
    bench.take(4096);
    bench.take(3 * MIB);
    assert_eq!((bench.0.stats().reserved, bench.reported()[1]), (5 * MIB, 4096 + 4_194_304));
}

#[test]
fn the_reported_peak_adds_peaks_that_never_met() {
    let mut bench = Bench::new();
    for size in [4000, 8192] {
        let address = bench.take(size);
        bench.free(address).unwrap();
    }
    assert_eq!(bench.reported(), [2, 0, 12192, 8192]);
    assert_eq!(bench.0.true_stats().max_bytes_in_use, 8192);
}

#[test]
fn small_requests_and_the_limit_go_unreported() {
    let mut bench = Bench::new();
    bench.take(100);
    assert_eq!((bench.reported(), bench.0.reported_stats().bytes_limit), ([1, 100, 100, 0], 0));
    assert_eq!(
        (bench.0.true_stats().max_alloc_size, bench.0.true_stats().bytes_limit),
        (100, 1 << 30)
    );
}

#[test]
fn clearing_forgets_live_small_blocks() {
    let mut bench = Bench::new();
    let blocks = [bench.take(1000), bench.take(8192)];
    bench.0.clear_stats();
    assert_eq!(bench.reported(), [0, 8192, 8192, 0]);
    let after = blocks.map(|address| {
        bench.free(address).unwrap();
        (bench.reported()[1], bench.0.true_stats().bytes_in_use)
    });
    assert_eq!(after, [(7192, 8192), (-1000, 0)]);
}

#[test]
fn small_blocks_escape_the_limit() {
    let mut bench = Bench::with_limit(8192);
    let served = [8192, 4096, 4000, 4000, 4000].map(|size| bench.attempt(size).is_some());
    assert_eq!((served, bench.reported()[1]), ([true, false, true, true, true], 20192));
}

#[test]
fn visitors_see_traffic_with_the_system() {
    let mut bench = Bench::new();
    let (on_alloc, allocs) = watcher();
    let (on_free, frees) = watcher();
    bench.0.add_alloc_visitor(on_alloc);
    bench.0.add_free_visitor(on_free);
    for address in [100, 4096, 4096].map(|size| bench.take(size)) {
        bench.free(address).unwrap();
    }
    assert_eq!((allocs(), frees()), (vec![100, MIB], vec![100]));
}

#[test]
fn a_late_visitor_is_shown_regions_only() {
    let mut bench = Bench::new();
    let (visitor, seen) = watcher();
    bench.take(100);
    bench.take(4096);
    bench.0.add_alloc_visitor(visitor);
    assert_eq!(seen(), [MIB]);
}

#[test]
fn the_override_takes_plain_digits_only() {
    let mut options = SplitOptions::for_machine(None);
    assert_eq!(options.limit, 64 * GIB);
    for text in ["1000", " 1000 "] {
        assert_eq!((options.override_limit(text, Some(GIB)), options.limit), (Ok(None), 1000));
        assert_eq!(Bench::with_limit(options.limit).attempt(4096), None);
    }
    assert!(options.override_limit("2000", Some(1000)).unwrap().is_some());
    for text in ["wrong-input", "-20", "+20", "4G", "", "18446744073709551616"] {
        let message = format!(
            "Invalid memory limit ({text}) specified for MKL allocator through \
             TF_MKL_ALLOC_MAX_BYTES"
        );
        assert_eq!(options.override_limit(text, None).unwrap_err().to_string(), message);
    }
}

#[test]
fn only_the_malloc_and_free_hooks_work() {
    let Bench(mut split, mut device) = Bench::new();
    let address = split.malloc_hook(&mut device, 10).unwrap().unwrap().address;
    assert_eq!((address % 64, split.free_hook(&mut device, address)), (0, Ok(())));
    assert_eq!(
        [split.calloc_hook(1, 10), split.realloc_hook(address, 10)],
        [Err(UnimplementedHook); 2]
    );
}

#[test]
fn invalid_frees() {
    let mut bench = Bench::new();
    let small = bench.take(100);
    let large = bench.take(8192);
    assert_eq!(bench.free(0), Err(InvalidFree::Null));
    assert_eq!([bench.free(small), bench.free(small)], [Ok(()), Err(InvalidFree::Unknown(small))]);
    assert_eq!(bench.0.free_small(&mut bench.1, large), Err(InvalidFree::Unknown(large)));
    assert_eq!(
        [bench.free(large + 256), bench.free(large + 255)],
        [Err(InvalidFree::Unknown(large + 256)), Ok(())]
    );
    assert_eq!(bench.0.stats().in_use, 0);
}

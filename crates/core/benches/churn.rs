//! Nanoseconds per allocator operation under random churn: free a random live block, then allocate
//! another.

use millpond_core::alloc::*;
use millpond_core::units::TIB;
use std::hint::black_box;
use std::time::Instant;

const PAIRS: usize = 1_000_000;
const ROUNDS: usize = 5;

/// SplitMix64.
fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

/// Log-uniform from 256 bytes to 16 MiB.
fn size(state: &mut u64) -> u64 {
    2f64.powf(8.0 + 16.0 * (random(state) >> 11) as f64 / (1u64 << 53) as f64) as u64
}

fn nanoseconds_per_op(mut allocator: Box<dyn Allocator>, live_blocks: usize) -> f64 {
    let mut device = MockDevice::new(16 * TIB);
    let mut seed = 1;
    let take = |allocator: &mut dyn Allocator, device: &mut MockDevice, size: u64| {
        allocator
            .allocate(device, size, StreamId::DEFAULT)
            .ok()
            .flatten()
            .expect("the device is large enough")
            .address
    };
    let mut live: Vec<u64> =
        (0..live_blocks).map(|_| take(&mut *allocator, &mut device, size(&mut seed))).collect();
    let mut rounds = [0.0; ROUNDS].map(|_| {
        let work: Vec<(usize, u64)> = (0..PAIRS)
            .map(|_| (random(&mut seed) as usize % live_blocks, size(&mut seed)))
            .collect();
        let start = Instant::now();
        for &(slot, size) in &work {
            allocator.free(&mut device, live[slot]).expect("the block is live");
            live[slot] = black_box(take(&mut *allocator, &mut device, size));
        }
        start.elapsed().as_nanos() as f64 / (2 * PAIRS) as f64
    });
    rounds.sort_by(f64::total_cmp);
    rounds[ROUNDS / 2]
}

fn main() {
    type Make = fn() -> Box<dyn Allocator>;
    let allocators: [(&str, Make); 5] = [
        ("bfc", || Box::new(Bfc::new(BfcOptions::growing_to(16 * TIB)))),
        ("caching", || Box::new(Caching::new(CachingConfig::default()))),
        ("split", || Box::new(Split::new(SplitOptions::for_machine(Some(16 * TIB))))),
        ("best-fit", || Box::new(Fit::new(FitRule::Best))),
        ("buddy", || Box::new(Buddy::default())),
    ];
    println!(
        "{:<10} {:>12} {:>14}   (ns per operation)",
        "allocator", "1,000 live", "100,000 live"
    );
    for (name, make) in allocators {
        let [few, many] =
            [1_000, 100_000].map(|live_blocks| nanoseconds_per_op(make(), live_blocks));
        println!("{name:<10} {few:>12.0} {many:>14.0}");
    }
}

//! The indexes that spare the allocator a walk over its blocks, against that walk.

use super::*;
use crate::alloc::MockDevice;
use crate::units::MIB;
use proptest::prelude::*;

fn caching(conf: &str) -> Caching {
    Caching::new(CachingConfig::parse(conf, TorchRelease::LATEST).unwrap())
}

/// The first block of the lowest run that is long enough, found as PyTorch finds it.
fn walk_to_run(own: &Caching, pool: usize, size: u64) -> Option<BlockId> {
    let blocks = &own.blocks;
    let start =
        |id| blocks.before(id).filter(|&id| blocks[id].state == BlockState::Free).unwrap_or(id);
    own.pools[pool].unmapped.values().map(|&id| start(id)).find(|&first| {
        let run = std::iter::successors(Some(first), |&id| blocks.after(id)).map(|id| blocks[id]);
        let idle =
            run.take_while(|block| matches!(block.state, BlockState::Free | BlockState::Unmapped));
        idle.map(|block| block.size).sum::<u64>() >= size
    })
}

fn has_something_to_release(own: &Caching, pool: usize) -> bool {
    let page = own.page_size(pool);
    own.pools[pool].free.iter().any(|entry| {
        match own.reservations.range(..=entry.address).next_back() {
            Some(base) => {
                (entry.address - base).next_multiple_of(page) + page
                    <= entry.address - base + entry.size
            }
            None => own.blocks.is_whole_segment(entry.block),
        }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_indexes_agree_with_a_walk(
        actions in prop::collection::vec((0..12u8, 1..60 * MIB), 0..400),
    ) {
        for conf in [
            "expandable_segments:True",
            "per_process_memory_fraction:0.9,garbage_collection_threshold:0.5",
        ] {
            let mut own = caching(conf);
            let mut device = MockDevice::new(900 * MIB);
            let mut live = Vec::new();
            for &(action, size) in &actions {
                match action {
                    0 => own.empty_cache(&mut device),
                    1..5 if !live.is_empty() => {
                        let block: Block = live.swap_remove(size as usize % live.len());
                        own.free(&mut device, block.address).unwrap();
                    }
                    5..8 => live.extend(
                        own.allocate(&mut device, size / 60, StreamId::DEFAULT).ok().flatten(),
                    ),
                    _ => live
                        .extend(own.allocate(&mut device, size, StreamId::DEFAULT).ok().flatten()),
                }
                for pool in 0..own.pools.len() {
                    prop_assert!(action > 0 || !has_something_to_release(&own, pool));
                    for wanted in [1, size / 10 + 1, size, 3 * size] {
                        prop_assert_eq!(
                            own.find_run(pool, wanted),
                            walk_to_run(&own, pool, wanted)
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_failing_request_has_no_holes_to_visit() {
    for conf in ["", "expandable_segments:True"] {
        let mut own = caching(conf);
        let mut device = MockDevice::new(8 * MIB);
        let blocks: Vec<Block> =
            std::iter::from_fn(|| own.allocate(&mut device, 512, StreamId::DEFAULT).ok()?)
                .collect();
        blocks.iter().step_by(2).for_each(|block| own.free(&mut device, block.address).unwrap());
        assert_eq!(own.pools[0].free.iter().count(), 8192);
        assert!(own.pools.iter().all(|pool| pool.releasable.is_empty()));
    }
}

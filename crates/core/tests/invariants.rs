//! What must hold for every allocator, under any requests.
#![cfg(not(target_arch = "wasm32"))]

use millpond_core::alloc::*;
use millpond_core::units::MIB;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

#[derive(Debug, Clone)]
enum Action {
    Allocate(u64, u32),
    Free(usize),
    RecordStream(usize, u32),
    Sync(u32),
    EmptyCache,
}

fn actions() -> impl Strategy<Value = Vec<Action>> {
    let size = (0..27u32, 0.0..1.0f64)
        .prop_map(|(bits, extra)| ((1u64 << bits) as f64 * (1.0 + extra)) as u64 - 1);
    let action = prop_oneof![
        10 => (size, 0..3u32).prop_map(|(size, stream)| Action::Allocate(size, stream)),
        7 => any::<usize>().prop_map(Action::Free),
        3 => (any::<usize>(), 0..3u32)
            .prop_map(|(which, stream)| Action::RecordStream(which, stream)),
        2 => (0..3u32).prop_map(Action::Sync),
        1 => Just(Action::EmptyCache),
    ];
    prop::collection::vec(action, 0..150)
}

fn every_allocator() -> Vec<(Box<dyn Allocator>, MockDevice)> {
    let mut all = Vec::new();
    let mut add = |kind, change: &dyn Fn(&mut AllocatorSettings)| {
        let mut settings = AllocatorSettings::default();
        settings.allocator = Some(kind);
        settings.capacity = Some(300 * MIB);
        change(&mut settings);
        all.push(settings.build().unwrap());
    };
    AllocatorKind::ALL.iter().for_each(|&kind| add(kind, &|_| {}));
    add(AllocatorKind::Bfc, &|s| {
        s.coalesce_regions = Some(true);
        s.garbage_collection = Some(true);
    });
    add(AllocatorKind::Bfc, &|s| {
        s.memory_limit = Some(900 * MIB);
        s.fragmentation_fraction = Some(1e-12);
    });
    for release in ["2.3", "2.11", "2.12", "2.16"] {
        for conf in [
            "expandable_segments:True,roundup_power2_divisions:4",
            "max_split_size_mb:32,garbage_collection_threshold:0.5,roundup_power2_divisions:1",
        ] {
            add(AllocatorKind::Caching, &|s| {
                s.conf = Some(conf.into());
                s.torch_release = Some(release.into());
                s.memory_fraction = Some(0.9);
            });
        }
    }
    all.push((Box::new(PinnedHost::default()), MockDevice::new(300 * MIB)));
    all
}

fn check(allocator: &dyn Allocator, device: &MockDevice, live: &[(Block, u64)]) {
    let blocks = allocator.blocks();
    for (index, block) in blocks.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| blocks[index]);
        let end_before = before.map_or(0, |before| before.address + before.size);
        let same_segment = before.is_some_and(|before| before.segment == block.segment);
        assert!(block.size > 0 && block.address >= end_before, "blocks overlap");
        assert_eq!(
            block.address,
            if same_segment { end_before } else { block.segment },
            "blocks leave a gap"
        );
    }
    let of = |state| blocks.iter().filter(move |block| block.state == state);
    let total = |state| of(state).map(|block| block.size).sum::<u64>();
    let mut expected: Vec<_> = live.iter().map(|(block, _)| (block.address, block.size)).collect();
    expected.sort();
    assert_eq!(
        of(BlockState::Allocated).map(|block| (block.address, block.size)).collect::<Vec<_>>(),
        expected
    );

    let stats = allocator.stats();
    assert_eq!(stats.requested, live.iter().map(|(_, requested)| requested).sum::<u64>());
    assert_eq!(
        (stats.in_use, stats.pending),
        (total(BlockState::Allocated), total(BlockState::Pending))
    );
    assert_eq!(stats.reserved, stats.in_use + stats.pending + total(BlockState::Free));
    assert_eq!(stats.reserved, device.capacity() - device.available());
    assert!(stats.peak_in_use >= stats.in_use && stats.peak_reserved >= stats.reserved);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_tile_counters_agree_and_freeing_everything_restores_the_pool(actions in actions()) {
        for (mut allocator, mut device) in every_allocator() {
            let visited = Arc::new(AtomicI64::new(0));
            let tally = |sign: i64| -> Visitor {
                let visited = visited.clone();
                Box::new(move |_, size| {
                    visited.fetch_add(sign * size as i64, Ordering::Relaxed);
                })
            };
            allocator.add_alloc_visitor(tally(1));
            allocator.add_free_visitor(tally(-1));
            let mut live: Vec<(Block, u64)> = Vec::new();
            for action in &actions {
                match *action {
                    Action::Allocate(size, stream) => {
                        if let Ok(Some(block)) =
                            allocator.allocate(&mut device, size, StreamId(stream))
                        {
                            prop_assert!(block.size >= size);
                            live.push((block, size));
                        }
                    }
                    Action::Free(which) if !live.is_empty() => {
                        let (block, _) = live.swap_remove(which % live.len());
                        prop_assert_eq!(allocator.free(&mut device, block.address), Ok(()));
                        prop_assert!(allocator.free(&mut device, block.address).is_err());
                    }
                    Action::RecordStream(which, stream) if !live.is_empty() => {
                        allocator
                            .record_stream(live[which % live.len()].0.address, StreamId(stream));
                    }
                    Action::Sync(stream) => device.sync(StreamId(stream)),
                    _ => allocator.empty_cache(&mut device),
                }
                check(&*allocator, &device, &live);
                prop_assert_eq!(visited.load(Ordering::Relaxed), allocator.stats().reserved as i64);
            }
            for (block, _) in live.drain(..) {
                allocator.free(&mut device, block.address).unwrap();
            }
            (0..3).for_each(|stream| device.sync(StreamId(stream)));
            allocator.empty_cache(&mut device);
            check(&*allocator, &device, &live);
            prop_assert!(
                allocator.blocks().iter().all(|block| block.address == block.segment),
                "a segment is in pieces"
            );
        }
    }
}

#[test]
fn absurd_requests_fail_and_change_no_block() {
    for (mut allocator, mut device) in every_allocator() {
        for size in [1 << 59, 1 << 60, u64::MAX] {
            assert!(allocator.allocate(&mut device, size, StreamId::DEFAULT).is_err());
            check(&*allocator, &device, &[]);
        }
    }
}

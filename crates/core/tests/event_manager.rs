//! The event manager's behaviour, case by case. The poller is the caller's here: `gpu-sim` tests
//! the real one.

use millpond_core::alloc::StreamId;
use millpond_core::event_manager::*;
use millpond_core::units::{KIB, MIB};

const ONE: StreamId = StreamId(1);
const TWO: StreamId = StreamId(2);

/// A fence is the number of its record. Idle streams complete each at once.
#[derive(Default)]
struct Streams {
    statuses: Vec<FenceStatus>,
    are_busy: bool,
}

impl Fences for Streams {
    type Fence = usize;

    fn create(&mut self) -> usize {
        usize::MAX
    }

    fn record(&mut self, fence: &mut usize, _: StreamId) {
        *fence = self.statuses.len();
        self.statuses.push(if self.are_busy {
            FenceStatus::Pending
        } else {
            FenceStatus::Complete
        });
    }

    fn poll(&mut self, fence: &usize) -> FenceStatus {
        self.statuses[*fence]
    }
}

/// A payload is its size.
struct Bench {
    manager: EventManager<usize, u64>,
    streams: Streams,
    live: u64,
}

fn sizes(due: Vec<Payload<u64>>) -> Vec<u64> {
    let items = |payload| match payload {
        Payload::Tensors(sizes) => sizes,
        Payload::Buffer(size) | Payload::Callback(size) => vec![size],
    };
    due.into_iter().flat_map(items).collect()
}

impl Bench {
    fn new() -> Self {
        Self {
            manager: EventManager::new(ManagerOptions::default()),
            streams: Streams::default(),
            live: 0,
        }
    }

    fn raw(&mut self) -> (u64, u64) {
        self.manager.enqueue(&mut self.streams, ONE, Payload::Tensors(Vec::new()));
        self.queue_and_pool()
    }

    fn delete(&mut self, stream: StreamId, count: usize, size: u64) {
        self.live += count as u64 * size;
        self.manager.then_delete_tensors(&mut self.streams, stream, vec![(size, size); count]);
    }

    fn sweep(&mut self, sweep: Sweep) -> Vec<u64> {
        let released = sizes(self.manager.sweep(&mut self.streams, sweep).due);
        self.live = self.live.saturating_sub(released.iter().sum());
        released
    }

    fn queue_and_pool(&self) -> (u64, u64) {
        (self.manager.stats().queued, self.manager.stats().pooled)
    }

    /// Records 1, 2 and 3 on two streams, of which 1 and 3 have completed and been swept.
    fn after_two_sweeps() -> Self {
        let mut bench = Self::new();
        for (stream, name) in [(ONE, 1), (TWO, 2), (ONE, 3)] {
            bench.streams.are_busy = stream == TWO;
            bench.manager.enqueue(&mut bench.streams, stream, Payload::Buffer(name));
        }
        assert_eq!((bench.sweep(Sweep::Inline), bench.queue_and_pool()), (vec![1], (3, 1)));
        assert_eq!((bench.sweep(Sweep::Dedicated), bench.queue_and_pool()), (vec![3], (2, 2)));
        bench
    }
}

#[test]
fn empty() {
    assert_eq!(Bench::new().queue_and_pool(), (0, 0));
}

#[test]
fn delayed_polling() {
    let mut bench = Bench::new();
    for pooled in [0u64, 5, 5] {
        (1..=5).for_each(|k| assert_eq!(bench.raw(), (k, pooled.saturating_sub(k))));
        bench.sweep(Sweep::Inline);
        assert_eq!(bench.queue_and_pool(), (0, 5));
    }
}

#[test]
fn a_large_tensor_or_one_call_of_many_makes_one_record() {
    for (count, size) in [(1, 100 * MIB), (1000, 100 * KIB)] {
        let mut bench = Bench::new();
        for round in 1..=5 {
            bench.delete(ONE, count, size);
            bench.sweep(Sweep::Inline);
            assert_eq!(
                (bench.live, bench.manager.stats().records_made, bench.manager.stats().fences_made),
                (0, round, 1)
            );
        }
    }
}

#[test]
fn a_stream_switch_flushes() {
    let mut bench = Bench::new();
    bench.delete(ONE, 1, 1024);
    assert_eq!(bench.queue_and_pool(), (0, 0));
    bench.delete(TWO, 1, 1024);
    assert_eq!((bench.live, bench.sweep(Sweep::Inline), bench.live), (2048, vec![1024], 1024));
}

#[test]
fn many_calls_flush_every_82() {
    let mut bench = Bench::new();
    for left in [16, 32, 48, 64, 80] {
        (0..1000).for_each(|_| bench.delete(ONE, 1, 100 * KIB));
        bench.sweep(Sweep::Inline);
        assert_eq!(bench.live, left * 100 * KIB);
    }
}

#[test]
fn shutdown_with_a_queue() {
    let mut bench = Bench::new();
    (1..=5).for_each(|k| assert_eq!(bench.raw(), (k, 0)));
    assert_eq!((bench.manager.shutdown().len(), bench.queue_and_pool()), (5, (0, 0)));
}

#[test]
fn the_threshold_counts_128_bytes_a_tensor() {
    for (size, queued, live) in [(8_388_480, 1, 0), (8_388_479, 0, 8_388_479)] {
        let mut bench = Bench::new();
        bench.delete(ONE, 1, size);
        assert_eq!(bench.queue_and_pool().0, queued);
        bench.sweep(Sweep::Dedicated);
        assert_eq!(bench.live, live);
    }
}

#[test]
fn an_idle_stream_reuses_one_event() {
    let mut bench = Bench::new();
    for name in 0..5 {
        assert_eq!(
            bench.manager.then_execute(&mut bench.streams, ONE, name).due,
            [Payload::Callback(name)]
        );
        assert_eq!(bench.queue_and_pool(), (0, 1));
    }
}

#[test]
fn a_slow_stream_blocks_only_inline_sweeps() {
    for sweep in [Sweep::Inline, Sweep::Dedicated] {
        let mut bench = Bench::after_two_sweeps();
        bench.streams.statuses[1] = FenceStatus::Complete;
        assert_eq!((bench.sweep(sweep), bench.queue_and_pool()), (vec![2], (0, 3)));
    }
}

#[test]
fn shutdown_does_not_release_a_retired_record_again() {
    assert_eq!(sizes(Bench::after_two_sweeps().manager.shutdown()), [2]);
}

#[test]
fn nothing_but_a_delete_flushes() {
    let mut bench = Bench::new();
    bench.delete(ONE, 1, KIB);
    assert_eq!(bench.manager.then_execute(&mut bench.streams, ONE, 7).due, [Payload::Callback(7)]);
    assert_eq!(
        (bench.sweep(Sweep::Dedicated), sizes(bench.manager.shutdown())),
        (vec![], vec![KIB])
    );
}

#[test]
fn a_busy_stream_keeps_its_tensor_until_a_later_sweep() {
    let mut bench = Bench::new();
    bench.streams.are_busy = true;
    bench.delete(ONE, 1, 100 * MIB);
    assert_eq!(bench.sweep(Sweep::Inline), []);
    bench.streams.statuses[0] = FenceStatus::Complete;
    assert_eq!(bench.sweep(Sweep::Inline), [100 * MIB]);
}

#[test]
fn an_error_is_fatal_and_keeps_its_payload() {
    let mut bench = Bench::new();
    [8 * MIB, 9 * MIB].into_iter().for_each(|size| bench.delete(ONE, 1, size));
    bench.streams.statuses[1] = FenceStatus::Failed(2);
    let swept = bench.manager.sweep(&mut bench.streams, Sweep::Dedicated);
    assert_eq!(
        (sizes(swept.due), swept.error.unwrap().to_string()),
        (vec![8 * MIB], "Unexpected Event status: 2".to_owned())
    );
    assert_eq!(sizes(bench.manager.shutdown()), [9 * MIB]);
}

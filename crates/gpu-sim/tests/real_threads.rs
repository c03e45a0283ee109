//! One allocator and one event manager, shared by real threads.
#![cfg(not(target_arch = "wasm32"))]

use millpond_core::alloc::{Allocator, Bfc, BfcOptions, MockDevice, StreamId};
use millpond_core::event_manager::{FenceStatus, Fences, ManagerOptions};
use millpond_gpu_sim::SharedManager;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};

/// A fence completes after a number of polls that depends on its stream.
#[derive(Default)]
struct Sluggish {
    polls: u64,
}

impl Fences for Sluggish {
    type Fence = u64;

    fn create(&mut self) -> u64 {
        0
    }

    fn record(&mut self, fence: &mut u64, stream: StreamId) {
        *fence = self.polls + 7 * u64::from(stream.0);
    }

    fn poll(&mut self, fence: &u64) -> FenceStatus {
        self.polls += 1;
        if self.polls > *fence { FenceStatus::Complete } else { FenceStatus::Pending }
    }
}

#[test]
fn the_poller_empties_the_queue_and_callbacks_run_elsewhere() {
    let mut manager = SharedManager::new(Sluggish::default(), ManagerOptions::default());
    let (sender, receiver) = mpsc::channel();
    for k in 1..=5 {
        let sender = sender.clone();
        manager
            .then_execute(StreamId(9), move || sender.send(std::thread::current().id()).unwrap())
            .unwrap();
        assert_eq!((manager.stats().queued, manager.stats().pooled), (k, 0));
    }
    manager.start_poller();
    assert!(receiver.iter().take(5).all(|thread| thread != std::thread::current().id()));
    assert_eq!((manager.stats().queued, manager.stats().pooled), (0, 5));
}

struct OnDrop<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn every_payload_is_released_exactly_once() {
    const THREADS: usize = 8;
    const EACH: usize = 3_000;
    for has_poller in [false, true] {
        let pool = Arc::new(Mutex::new((
            Bfc::new(BfcOptions::growing_to(1 << 40)),
            MockDevice::new(1 << 40),
        )));
        let releases: Arc<Vec<AtomicU32>> =
            Arc::new((0..THREADS * EACH).map(|_| AtomicU32::new(0)).collect());
        let mut manager = SharedManager::new(Sluggish::default(), ManagerOptions::default());
        if has_poller {
            manager.start_poller();
        }
        let hand_over = |id: usize| {
            let size = 256 << (id % 13);
            let stream = StreamId((id % 17 / 6) as u32);
            let pool = pool.clone();
            let releases = releases.clone();
            let address = {
                let (allocator, device) = &mut *pool.lock().unwrap();
                allocator.allocate(device, size, stream).unwrap().unwrap().address
            };
            let release = move || {
                let (allocator, device) = &mut *pool.lock().unwrap();
                allocator.free(device, address).unwrap();
                releases[id].fetch_add(1, Ordering::Relaxed);
            };
            match id % 3 {
                0 => manager.then_delete_tensors(stream, [(OnDrop(release), size)]),
                1 => manager.then_delete_buffer(stream, release),
                _ => manager.then_execute(stream, release),
            }
            .unwrap();
        };
        std::thread::scope(|scope| {
            (0..THREADS).for_each(|thread| {
                drop(scope.spawn(move || (thread * EACH..(thread + 1) * EACH).for_each(hand_over)))
            })
        });
        drop(manager);
        assert!(releases.iter().all(|count| count.load(Ordering::Relaxed) == 1));
        assert_eq!(pool.lock().unwrap().0.stats().in_use, 0);
    }
}

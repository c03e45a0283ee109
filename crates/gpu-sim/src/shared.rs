//! The event manager shared between real threads, with TensorFlow's two threads of its own.

use millpond_core::alloc::StreamId;
use millpond_core::event_manager::{
    EventManager, FenceError, Fences, ManagerOptions, ManagerStats, Payload, Sweep, Swept,
};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

/// Dropping a tensor reference, returning a buffer to its allocator, or a callback.
type Release = Box<dyn FnOnce() + Send>;

struct State<F: Fences> {
    manager: EventManager<F::Fence, Release>,
    fences: F,
    is_polling: bool,
    error: Option<FenceError>,
}

struct Core<F: Fences> {
    state: Mutex<State<F>>,
    work_arrived: Condvar,
    /// `None` tells the callback thread to end.
    callbacks: mpsc::Sender<Option<Release>>,
}

/// Every payload is released exactly once, outside the lock; dropping the manager releases those
/// that are left. Callbacks never run on the caller's thread.
pub struct SharedManager<F: Fences> {
    core: Arc<Core<F>>,
    poller: Option<JoinHandle<()>>,
    callback_thread: Option<JoinHandle<()>>,
}

impl<F: Fences> Core<F> {
    fn lock(&self) -> MutexGuard<'_, State<F>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn release(&self, due: Vec<Payload<Release>>) {
        for payload in due {
            match payload {
                Payload::Tensors(references) => {
                    references.into_iter().for_each(|release| release())
                }
                Payload::Buffer(release) => release(),
                Payload::Callback(callback) => _ = self.callbacks.send(Some(callback)),
            }
        }
    }

    /// Gives the first error that any sweep has met.
    fn call(
        &self,
        call: impl FnOnce(&mut EventManager<F::Fence, Release>, &mut F) -> Option<Swept<Release>>,
    ) -> Result<(), FenceError> {
        let mut guard = self.lock();
        let state = &mut *guard;
        let (due, error) = call(&mut state.manager, &mut state.fences)
            .map_or((Vec::new(), None), |swept| (swept.due, swept.error));
        state.error = state.error.or(error);
        let outcome = state.error.map_or(Ok(()), Err);
        drop(guard);
        self.work_arrived.notify_one();
        self.release(due);
        outcome
    }

    fn poll(&self) {
        loop {
            let is_idle =
                |state: &mut State<F>| state.is_polling && state.manager.stats().queued == 0;
            let state = self
                .work_arrived
                .wait_while(self.lock(), is_idle)
                .unwrap_or_else(PoisonError::into_inner);
            let is_polling = state.is_polling;
            let delay = state.manager.options().polling_delay_usecs();
            drop(state);
            if !is_polling
                || self
                    .call(|manager, fences| Some(manager.sweep(fences, Sweep::Dedicated)))
                    .is_err()
            {
                return;
            }
            if self.lock().manager.stats().queued > 0 {
                std::thread::sleep(Duration::from_micros(delay));
            }
        }
    }
}

impl<F: Fences<Fence: Send> + Send + 'static> SharedManager<F> {
    /// The poller is off at first.
    pub fn new(fences: F, options: ManagerOptions) -> Self {
        let (callbacks, receiver) = mpsc::channel::<Option<Release>>();
        let state = Mutex::new(State {
            manager: EventManager::new(options),
            fences,
            is_polling: false,
            error: None,
        });
        let callback_thread = std::thread::spawn(move || {
            receiver.into_iter().map_while(|next| next).for_each(|callback| callback())
        });
        Self {
            core: Arc::new(Core { state, work_arrived: Condvar::new(), callbacks }),
            poller: None,
            callback_thread: Some(callback_thread),
        }
    }

    /// Starts the thread that sweeps while records remain. A second call does nothing.
    pub fn start_poller(&mut self) {
        let core = self.core.clone();
        core.lock().is_polling = true;
        self.poller.get_or_insert_with(|| std::thread::spawn(move || core.poll()));
    }

    /// Each reference, which comes with the size of its buffer, is dropped once the stream has
    /// passed its batch.
    pub fn then_delete_tensors<T: Send + 'static>(
        &self,
        stream: StreamId,
        tensors: impl IntoIterator<Item = (T, u64)>,
    ) -> Result<(), FenceError> {
        let releases: Vec<(Release, u64)> = tensors
            .into_iter()
            .map(|(tensor, size)| (Box::new(move || drop(tensor)) as Release, size))
            .collect();
        self.core.call(|manager, fences| {
            manager.then_delete_tensors(fences, stream, releases);
            None
        })
    }

    /// `free` returns the buffer to its allocator, on whichever thread sweeps.
    pub fn then_delete_buffer(
        &self,
        stream: StreamId,
        free: impl FnOnce() + Send + 'static,
    ) -> Result<(), FenceError> {
        self.core.call(|manager, fences| {
            Some(manager.then_delete_buffer(fences, stream, Box::new(free)))
        })
    }

    /// Runs `callback` on the manager's own thread, once the stream has passed this point and a
    /// sweep has seen it.
    pub fn then_execute(
        &self,
        stream: StreamId,
        callback: impl FnOnce() + Send + 'static,
    ) -> Result<(), FenceError> {
        self.core
            .call(|manager, fences| Some(manager.then_execute(fences, stream, Box::new(callback))))
    }

    /// The counts now, which other threads may change at once.
    pub fn stats(&self) -> ManagerStats {
        self.core.lock().manager.stats()
    }
}

impl<F: Fences> Drop for SharedManager<F> {
    fn drop(&mut self) {
        self.core.lock().is_polling = false;
        self.core.work_arrived.notify_all();
        self.poller.take().into_iter().for_each(|poller| _ = poller.join());
        let due = self.core.lock().manager.shutdown();
        self.core.release(due);
        _ = self.core.callbacks.send(None);
        self.callback_thread.take().into_iter().for_each(|thread| _ = thread.join());
    }
}

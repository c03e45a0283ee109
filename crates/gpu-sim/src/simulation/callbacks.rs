//! The event manager's two threads: one polls its queue, and the other runs its callbacks.

use super::{Failure, Simulation, Task, ThreadKind, price};
use crate::{Access, Resource};
use millpond_core::alloc::StreamId;
use millpond_core::event_manager::Sweep;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

struct Callback {
    task: Task<'static>,
    /// The line that queued it.
    line: u32,
    runs_program: bool,
}

#[derive(Default)]
pub(super) struct Callbacks {
    is_poller_off: Cell<bool>,
    /// Each thread is started when it first has work.
    poller: Cell<Option<u16>>,
    runner: Cell<Option<u16>>,
    queued: RefCell<BTreeMap<u32, Callback>>,
    made: Cell<u32>,
}

impl Callbacks {
    pub fn forget_queued(&self) {
        drop(self.queued.take());
    }
}

impl Simulation {
    /// Runs some of the program on the callback thread, once the stream has passed this point.
    pub fn then_execute(&self, stream: StreamId, task: Task<'static>) {
        let id = self.queue_callback(task, true);
        self.machine().then_execute(stream, id);
        self.wake_manager_threads();
    }

    pub(crate) fn queue_callback(&self, task: Task<'static>, runs_program: bool) -> u32 {
        let id = self.callbacks.made.replace(self.callbacks.made.get() + 1);
        let callback = Callback { task, line: self.line(), runs_program };
        self.callbacks.queued.borrow_mut().insert(id, callback);
        id
    }

    /// Switches the poller on or off. It is on at first.
    pub fn set_poller(&self, is_on: bool) {
        self.touch(Resource::Deferred, Access::Write);
        self.callbacks.is_poller_off.set(!is_on);
    }

    pub(crate) fn is_callback_thread(&self) -> bool {
        self.callbacks.runner.get() == Some(self.current_thread())
    }

    fn poller_has_work(&self) -> bool {
        self.touch(Resource::Deferred, Access::Read);
        !self.callbacks.is_poller_off.get()
            && self.machine().manager_stats().is_some_and(|(stats, _)| stats.queued > 0)
    }

    /// Starts or wakes the poller and the callback thread, if they have work. Call it after using
    /// the machine's event manager.
    pub fn wake_manager_threads(&self) {
        let has_callback = self.machine().has_callback();
        if self.poller_has_work() {
            self.wake_or_start(&self.callbacks.poller, "poller", |own| Box::pin(own.poll_queue()));
        }
        if has_callback {
            let body = |own: Rc<Self>| Box::pin(own.run_callbacks()) as Task<'static>;
            self.wake_or_start(&self.callbacks.runner, "callbacks", body);
        }
    }

    fn wake_or_start(
        &self,
        thread: &Cell<Option<u16>>,
        name: &str,
        body: fn(Rc<Self>) -> Task<'static>,
    ) {
        match thread.get() {
            Some(thread) => self.machine().wake(thread),
            None => {
                let body = body(self.shared());
                thread.set(Some(self.spawn_unlimited(name, ThreadKind::Manager, body)));
            }
        }
    }

    async fn poll_queue(self: Rc<Self>) -> Result<(), Failure> {
        loop {
            if self.poller_has_work() {
                self.charge(price::OBJECT)?;
                self.machine().sweep(Sweep::Dedicated);
                self.wake_manager_threads();
            }
            if self.poller_has_work() {
                self.machine().pause_poller();
            } else {
                self.machine().park();
            }
            self.give_way().await;
            self.machine().resume_poller();
        }
    }

    async fn run_callbacks(self: Rc<Self>) -> Result<(), Failure> {
        loop {
            let due = self.machine().take_callback();
            match due.and_then(|id| self.callbacks.queued.borrow_mut().remove(&id)) {
                Some(callback) => {
                    self.threads.set_home_line(callback.line);
                    self.machine.borrow_mut().set_runs_program(callback.runs_program);
                    callback.task.await?;
                    self.machine.borrow_mut().set_runs_program(false);
                    self.threads.set_home_line(0);
                }
                None => self.machine().park(),
            }
            self.give_way().await;
        }
    }
}

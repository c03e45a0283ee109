//! `threading.Lock` and `threading.Event`.

use super::{LOCK_NANOSECONDS, deadline, let_others_run};
use crate::session::Simulated;
use millpond_gpu_sim::Monitor;
use millpond_python::{
    Class, NativeClass, Object, Outcome, Payload, Rest, Vm, cost, natives, raise,
};
use std::cell::Cell;
use std::rc::Rc;

struct Lock {
    lock: millpond_gpu_sim::Lock,
    /// What a thread that waits for it is said to wait for.
    description: String,
}

pub(super) static LOCK: NativeClass = NativeClass::new("_thread", "Lock", &[LOCK_MEMBERS]).doc(
    "A lock, which is also a context. Threads that can never get theirs end the run with a \
     `Deadlock`.",
);

impl Payload for Lock {
    fn class() -> &'static NativeClass {
        &LOCK
    }
}

natives!(
    const LOCK_MEMBERS: Natives;

    fn __new__(vm: &Vm, class: Rc<Class>) -> Outcome {
        vm.charge(2 * cost::OBJECT)?;
        let description = format!("the lock from line {}", vm.simulation().line());
        Ok(Object::with_payload(class, Lock { lock: Default::default(), description }).into())
    }

    /// Takes the lock, waiting for it unless told not to. A timeout is in simulated seconds.
    #[alias("__enter__")]
    async fn acquire(
        vm: &Vm,
        this: &Lock,
        #[default(true)] blocking: bool,
        timeout: Option<f64>,
    ) -> Outcome<bool> {
        let timeout = match timeout {
            None | Some(-1.0) => (!blocking).then_some(0.0),
            Some(_) if !blocking => {
                return raise!(ValueError, "can't specify a timeout for a non-blocking call");
            }
            Some(..0.0) => return raise!(ValueError, "timeout value must be positive"),
            timeout => timeout,
        };
        let_others_run(vm).await;
        Ok(vm.simulation().acquire(&this.lock, &this.description, deadline(vm, timeout)?).await)
    }

    /// Gives the lock up.
    #[alias("__exit__")]
    #[signature("self")]
    fn release(vm: &Vm, this: &Lock, _details: Rest) -> Outcome<()> {
        if this.lock.holder().is_none() {
            return raise!(RuntimeError, "release unlocked lock");
        }
        vm.machine().idle(LOCK_NANOSECONDS);
        vm.simulation().release(&this.lock);
        Ok(())
    }

    /// Whether a thread holds it.
    fn locked(_: &Vm, this: &Lock) -> Outcome<bool> {
        Ok(this.lock.holder().is_some())
    }
);

#[derive(Default)]
struct Event {
    monitor: Monitor,
    is_set: Cell<bool>,
    times_set: Cell<u64>,
    description: String,
}

pub(super) static EVENT: NativeClass = NativeClass::new("threading", "Event", &[EVENT_MEMBERS])
    .with_dict()
    .doc("A flag that threads can wait for.");

impl Payload for Event {
    fn class() -> &'static NativeClass {
        &EVENT
    }
}

impl Event {
    /// The current thread learns all that the thread which last set it knew.
    async fn follow_setter(&self, vm: &Vm) {
        vm.simulation().wait_at(&self.monitor, &self.description, || true).await;
    }
}

natives!(
    const EVENT_MEMBERS: Natives;

    fn __new__(vm: &Vm, class: Rc<Class>) -> Outcome {
        vm.charge(2 * cost::OBJECT)?;
        let description = format!("the flag from line {}", vm.simulation().line());
        Ok(Object::with_payload(class, Event { description, ..Event::default() }).into())
    }

    /// Sets the flag, and wakes every thread that waits for it.
    async fn set(vm: &Vm, this: &Event) -> Outcome<()> {
        let_others_run(vm).await;
        this.follow_setter(vm).await;
        this.is_set.set(true);
        this.times_set.set(this.times_set.get() + 1);
        vm.simulation().signal(&this.monitor, usize::MAX);
        Ok(())
    }

    /// Clears the flag.
    async fn clear(vm: &Vm, this: &Event) -> Outcome<()> {
        let_others_run(vm).await;
        this.is_set.set(false);
        Ok(())
    }

    /// Whether the flag is set.
    async fn is_set(vm: &Vm, this: &Event) -> Outcome<bool> {
        let_others_run(vm).await;
        if this.is_set.get() {
            this.follow_setter(vm).await;
        }
        Ok(this.is_set.get())
    }

    /// Waits for the flag, and says whether it was set in time.
    async fn wait(vm: &Vm, this: &Event, timeout: Option<f64>) -> Outcome<bool> {
        let_others_run(vm).await;
        // A waiter goes on once the flag has been set, even if it is cleared before the waiter
        // runs.
        let times_set = this.times_set.get();
        let is_open = || this.is_set.get() || this.times_set.get() != times_set;
        let deadline = deadline(vm, timeout)?;
        Ok(vm.simulation().wait_until(&this.monitor, &this.description, deadline, is_open).await)
    }
);

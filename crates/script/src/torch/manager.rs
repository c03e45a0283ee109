//! The event manager from a scenario, and the two threads that belong to it.

use super::handle::Handle;
use super::millpond::size;
use crate::compile::code::Site;
use crate::fault::{Fault, Outcome, Refusal, raise};
use crate::library::{Args, Entry, function, waiting};
use crate::value::Value;
use crate::vm::{Duty, Vm, cost};
use millpond_core::alloc::StreamId;
use millpond_core::event_manager::{ManagerOptions, Sweep};
use millpond_gpu_sim::{Access, FreePolicy, Resource};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};

pub(super) enum Callback {
    Python(Value),
    Check(super::solver::Check),
}

#[derive(Default)]
pub(super) struct Services {
    is_poller_off: Cell<bool>,
    /// Each is started when it first has work.
    poller: Cell<Option<u16>>,
    callback_thread: Cell<Option<u16>>,
    /// The callbacks still to run, with the place that queued each.
    callbacks: RefCell<FxHashMap<u32, (Callback, Site)>>,
    callbacks_made: Cell<u32>,
    pub threads_made: Cell<u32>,
}

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "millpond: set_frees",
        "policy",
        "How a dead tensor is freed: `'immediate'`, as PyTorch does; `'record_stream'`, for every stream that used it; or through the `'manager'`.",
        |vm, a| {
            let policy = match a[0].str()? {
                "immediate" => FreePolicy::Immediate,
                "record_stream" => FreePolicy::RecordStream,
                "manager" => FreePolicy::Manager,
                other => {
                    return raise!(
                        ValueError,
                        "'{other}' is not a policy: choose 'immediate', 'record_stream' or 'manager'"
                    );
                }
            };
            vm.machine().set_free_policy(policy);
            Ok(Value::None)
        },
    ),
    function(
        "millpond: event_manager",
        "*, deferred_deletion_bytes=0, polling_active_delay_usecs=0, poller=True",
        "The device's event manager. The two numbers must be set before its first use; 0 stands for 8 MiB and for 10 µs. The poller can be switched at any time.",
        event_manager,
    ),
    waiting(
        "EventManager: then_delete_tensors",
        "self, stream, tensors",
        "Keeps the tensors' memory until the stream has passed their batch. It does not sweep.",
        |vm, a| {
            Box::pin(async {
                let tensors = if a[2].tensor().is_ok() {
                    vec![a[2].clone()]
                } else {
                    vm.collect(&a[2]).await?
                };
                let buffers: Vec<_> = tensors
                    .iter()
                    .map(|tensor| Ok(tensor.tensor()?.view.buffer.clone()))
                    .collect::<Outcome<_>>()?;
                vm.machine().then_delete_tensors(a[1].stream()?, &buffers);
                done(vm)
            })
        },
    ),
    function(
        "EventManager: then_delete_buffer",
        "self, stream, block",
        "Frees a raw block once the stream has passed this point, and sweeps.",
        |vm, a| {
            let stream = a[1].stream()?;
            match a[2].handle() {
                Some(Handle::Block { storage, is_freed, .. }) if is_freed.replace(true) => {
                    vm.machine().freed_again(&storage.buffer)
                }
                Some(Handle::Block { storage, .. }) => {
                    vm.machine().then_delete_buffer(stream, &storage.buffer)
                }
                _ => {
                    return raise!(
                        TypeError,
                        "then_delete_buffer() takes a block from millpond.alloc(), not {}",
                        a[2].type_name()
                    );
                }
            }
            done(vm)
        },
    ),
    function(
        "EventManager: then_execute",
        "self, stream, callback",
        "Calls a function on the callback thread once the stream has passed this point, and sweeps.",
        |vm, a| {
            vm.then_execute(a[1].stream()?, Callback::Python(a[2].clone()));
            done(vm)
        },
    ),
    function(
        "EventManager: sweep",
        "self, dedicated=False",
        "Releases what is due. An inline sweep stops at the first pending record; a dedicated one goes on.",
        |vm, a| {
            vm.machine().sweep(if a["dedicated"].flag() {
                Sweep::Dedicated
            } else {
                Sweep::Inline
            });
            done(vm)
        },
    ),
    function(
        "EventManager: shutdown",
        "self",
        "Releases the batch and every record, without waiting for the device.",
        |vm, _| {
            vm.machine().shut_down_manager();
            done(vm)
        },
    ),
    function(
        "EventManager: stats",
        "self",
        "A dict of `queued`, `pooled`, `batch_tensors`, `batch_bytes`, `held_bytes`, `records`, `events` and `sweeps`.",
        |vm, _| {
            vm.charge(9 * cost::ENTRY)?;
            vm.touch(Resource::ManagerLock, Access::Read);
            let (stats, held) = vm.machine().manager_stats().unwrap_or_default();
            let names = [
                "queued",
                "pooled",
                "batch_tensors",
                "batch_bytes",
                "held_bytes",
                "records",
                "events",
                "sweeps",
            ];
            let figures = [
                stats.queued,
                stats.pooled,
                stats.batch_tensors,
                stats.batch_bytes,
                held,
                stats.records_made,
                stats.fences_made,
                stats.sweeps,
            ];
            Ok(Value::record(names.into_iter().zip(figures.map(Value::from))))
        },
    ),
];

fn done(vm: &Vm) -> Outcome {
    vm.charge(cost::EVENT)?;
    vm.rouse_manager_threads().map(Value::from)
}

fn event_manager(vm: &Vm, a: &Args) -> Outcome {
    let before = vm.machine().manager_options();
    let mut options: ManagerOptions = before;
    options.deferred_deletion_bytes =
        a[0].given().map_or(Ok(before.deferred_deletion_bytes), size)?;
    options.polling_active_delay_usecs =
        a[1].given().map_or(Ok(before.polling_active_delay_usecs), |delay| {
            delay.int().map(|delay| delay.max(0) as u64)
        })?;
    if options != before && !vm.machine().set_manager_options(options) {
        return Err(Fault::refused(
            Refusal::BadSetting,
            "the event manager's options must be set before its first use",
        ));
    }
    if let Some(poller) = a["poller"].given() {
        vm.touch(Resource::Deferred, Access::Write);
        vm.runtime.manager.is_poller_off.set(!poller.flag());
    }
    done(vm).map(|_| Handle::Manager.into())
}

impl Vm {
    pub(super) fn then_execute(&self, stream: StreamId, callback: Callback) {
        let services = &self.runtime.manager;
        let id = services.callbacks_made.replace(services.callbacks_made.get() + 1);
        match callback {
            Callback::Python(_) => self.machine().then_execute(stream, id),
            Callback::Check(_) => self.machine().then_execute_unseen(stream, id),
        }
        services.callbacks.borrow_mut().insert(id, (callback, self.site.get()));
    }

    pub(super) fn is_callback_thread(&self) -> bool {
        self.runtime.manager.callback_thread.get() == Some(self.machine().current_thread())
    }

    fn poller_has_work(&self) -> bool {
        self.touch(Resource::Deferred, Access::Read);
        !self.runtime.manager.is_poller_off.get()
            && self.machine().manager_stats().is_some_and(|(stats, _)| stats.queued > 0)
    }

    /// Starts or wakes the poller and the callback thread, if they have work.
    pub(super) fn rouse_manager_threads(&self) -> Outcome<()> {
        let (services, has_callback) = (&self.runtime.manager, self.machine().has_callback());
        let needs = [
            (self.poller_has_work(), &services.poller, "poller", Duty::Poller),
            (has_callback, &services.callback_thread, "callbacks", Duty::Callbacks),
        ];
        for (_, thread, name, duty) in needs.into_iter().filter(|(has_work, ..)| *has_work) {
            match thread.get() {
                Some(thread) => self.machine().wake(thread),
                None => thread.set(Some(self.start_thread(name, duty)?)),
            }
        }
        Ok(())
    }

    pub async fn poll_manager(&self) -> Outcome<()> {
        loop {
            if self.poller_has_work() {
                self.charge(cost::OBJECT)?;
                self.machine().sweep(Sweep::Dedicated);
                self.rouse_manager_threads()?;
            }
            if self.poller_has_work() {
                self.machine().pause_poller()
            } else {
                self.machine().park()
            }
            self.give_way().await;
            self.machine().resume_poller();
        }
    }

    pub async fn run_callbacks(&self) -> Outcome<()> {
        loop {
            let due = self.machine().take_callback();
            match due.and_then(|id| self.runtime.manager.callbacks.borrow_mut().remove(&id)) {
                Some((callback, site)) => {
                    self.site.set(site);
                    self.set_runs_program(matches!(callback, Callback::Python(_)));
                    match callback {
                        Callback::Python(function) => self.call(function, []).await.map(drop),
                        Callback::Check(check) => self.complete(check).await,
                    }
                    .map_err(|fault| fault.at(site))?;
                    self.bury().await?;
                    self.set_runs_program(false);
                    self.site.take();
                }
                None => self.machine().park(),
            }
            self.give_way().await;
        }
    }
}

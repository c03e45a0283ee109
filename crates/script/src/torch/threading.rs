//! The `threading` module, on simulated threads.

use super::handle::Handle;
use crate::fault::{Fault, Outcome, raise};
use crate::library::{Args, Entry, function, property, waiting};
use crate::value::Value;
use crate::vm::{Arguments, Duty, Monitor, Vm, cost};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Taking or releasing a lock takes a moment, which also makes it a point where another thread may run.
const LOCK_NANOSECONDS: u64 = 50;

pub(crate) struct ThreadObject {
    name: String,
    /// Until it is started.
    duty: RefCell<Option<Duty>>,
    id: Cell<Option<u16>>,
    ended: Rc<Monitor>,
}

pub(super) const ENTRIES: &[Entry] = &[
    waiting(
        "threading: Thread",
        "group=None, target=None, name=None, args=(), kwargs=None, *, daemon=False",
        "A simulated host thread, with a lane of its own. It begins on the default stream. An exception in it ends the run.",
        |vm, a| Box::pin(new_thread(vm, a)),
    )
    .constructor(),
    function("Thread: start", "self", "Starts it.", |vm, a| {
        let thread = thread(a)?;
        let Some(duty) = thread.duty.take() else { return raise!(RuntimeError, "threads can only be started once") };
        thread.id.set(Some(vm.start_thread(&thread.name, duty)?));
        Ok(Value::None)
    }),
    waiting("Thread: join", "self, timeout=None", "Waits until it has ended. A timeout is not modelled.", |vm, a| {
        Box::pin(async {
            let thread = refuse_timeout(a).and(thread(a))?;
            let Some(id) = thread.id.get() else { return raise!(RuntimeError, "cannot join thread before it is started") };
            if id == vm.machine().current_thread() {
                return raise!(RuntimeError, "cannot join current thread");
            }
            vm.wait_at(&thread.ended, &format!("{} to end", thread.name), Rc::default(), || vm.has_ended(id)).await;
            Ok(Value::None)
        })
    }),
    waiting("Thread: is_alive", "self", "Whether it has started and not ended.", |vm, a| {
        Box::pin(async {
            let (thread, ()) = (thread(a)?, pause(vm).await);
            let has_ended = thread.id.get().map(|id| vm.has_ended(id));
            if has_ended == Some(true) {
                vm.wait_at(&thread.ended, &format!("{} to end", thread.name), Rc::default(), || true).await;
            }
            Ok((has_ended == Some(false)).into())
        })
    }),
    property("Thread: name", "Its name.", |_, a| Ok(thread(a)?.name.as_str().into())),
    function("threading: Lock", "", "A lock, which is also a context. Threads that can never get theirs end the run with a `Deadlock`.", |vm, _| {
        vm.charge(2 * cost::OBJECT).map(|()| Handle::Lock { monitor: Monitor::default(), holder: Rc::default(), line: vm.site.get().line }.into())
    })
    .constructor(),
    waiting("Lock: acquire __enter__", "self, blocking=True, timeout=None", "Takes the lock, waiting for it unless told not to.", |vm, a| Box::pin(acquire(vm, a))),
    function("Lock: release __exit__", "self, *details", "Gives the lock up.", |vm, a| match a[0].handle() {
        Some(Handle::Lock { holder, .. }) if holder.get().is_none() => raise!(RuntimeError, "release unlocked lock"),
        Some(Handle::Lock { monitor, holder, .. }) => {
            vm.machine().idle(LOCK_NANOSECONDS);
            holder.set(None);
            vm.signal(monitor, 1);
            Ok(Value::None)
        }
        _ => a.wrong_object(),
    }),
    function("Lock: locked", "self", "Whether a thread holds it.", |_, a| match a[0].handle() {
        Some(Handle::Lock { holder, .. }) => Ok(holder.get().is_some().into()),
        _ => a.wrong_object(),
    }),
    function("threading: Event", "", "A flag that threads can wait for.", |vm, _| {
        vm.charge(2 * cost::OBJECT).map(|()| Handle::Flag { monitor: Monitor::default(), is_set: Cell::new(false), sets: Cell::new(0), line: vm.site.get().line }.into())
    }),
    waiting("ThreadEvent: set clear is_set wait", "self, timeout=None", "Sets, clears, reads or waits for the flag.", |vm, a| Box::pin(use_flag(vm, a))),
];

fn thread(a: &Args) -> Outcome<&ThreadObject> {
    if let Some(Handle::Thread(thread)) = a[0].handle() { Ok(thread) } else { a.wrong_object() }
}

fn refuse_timeout(a: &Args) -> Outcome<()> {
    a["timeout"].given().map_or(Ok(()), |_| {
        Err(Fault::not_modelled("A timeout", "Wait without one, or poll with `time.sleep`."))
    })
}

async fn pause(vm: &Vm) {
    vm.machine().idle(LOCK_NANOSECONDS);
    vm.take_turns().await;
}

async fn new_thread(vm: &Vm, a: &Args) -> Outcome {
    vm.charge(4 * cost::OBJECT)?;
    let Some(target) = a["target"].given().cloned() else {
        return raise!(TypeError, "Thread() needs a `target`");
    };
    let mut arguments = Arguments::from(if let Some(args) = a["args"].given() {
        vm.collect(args).await?
    } else {
        Vec::new()
    });
    if let Value::Dict(keywords) = &a["kwargs"] {
        let named = keywords
            .entries
            .borrow()
            .iter()
            .map(|(key, value)| Ok((key.value().str()?.into(), value.clone())))
            .collect::<Outcome<_>>();
        arguments.keywords = named?;
    }
    let number =
        vm.runtime.manager.threads_made.replace(vm.runtime.manager.threads_made.get() + 1) + 1;
    let name = match a["name"].given() {
        Some(name) => vm.str(name).await?.chars().take(40).collect(),
        None => format!("Thread-{number}"),
    };
    let ended = Rc::<Monitor>::default();
    let duty =
        Duty::Call { target, arguments, is_daemon: a["daemon"].flag(), ended: ended.clone() };
    Ok(Handle::Thread(ThreadObject {
        name,
        duty: RefCell::new(Some(duty)),
        id: Cell::new(None),
        ended,
    })
    .into())
}

async fn acquire(vm: &Vm, a: &Args) -> Outcome {
    let Some(Handle::Lock { monitor, holder, line }) = a[0].handle() else {
        return a.wrong_object();
    };
    refuse_timeout(a)?;
    pause(vm).await;
    if holder.get().is_some() && !a["blocking"].is_unbound() && !a["blocking"].flag() {
        return Ok(false.into());
    }
    vm.wait_at(monitor, &format!("the lock from line {line}"), holder.clone(), || {
        holder.get().is_none()
    })
    .await;
    holder.set(Some(vm.machine().current_thread()));
    Ok(true.into())
}

async fn use_flag(vm: &Vm, a: &Args) -> Outcome {
    let Some(Handle::Flag { monitor, is_set, sets, line }) = a[0].handle() else {
        return a.wrong_object();
    };
    refuse_timeout(a)?;
    pause(vm).await;
    // A waiter goes on once the flag has been set, even if it is cleared again before the waiter runs.
    let sets_before = sets.get();
    match a.name() {
        "clear" => is_set.set(false),
        "is_set" if !is_set.get() => return Ok(false.into()),
        name => {
            let is_open = || name != "wait" || is_set.get() || sets.get() != sets_before;
            vm.wait_at(monitor, &format!("the flag from line {line}"), Rc::default(), is_open)
                .await;
            if name != "set" {
                return Ok(true.into());
            }
            is_set.set(true);
            sets.set(sets_before + 1);
            vm.signal(monitor, usize::MAX);
        }
    }
    Ok(Value::None)
}

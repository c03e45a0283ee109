//! Simulated host threads. Each is a future, and the machine says which one to poll.

use super::{Arguments, Frame, Pending, Vm, cost};
use crate::compile::code::Site;
use crate::fault::{Cause, Fault, Outcome};
use crate::value::{Value, heap};
use millpond_core::alloc::StreamId;
use millpond_gpu_sim::{Access, Knowledge, Resource};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::task::Poll;

const MAX_THREADS: usize = 1_024;
/// A thread that computes without a pause is charged this much, so that a loop which spins on a flag lets others run.
const TIME_SLICE_NANOSECONDS: u64 = 100_000;

/// What a thread is started to do.
pub(crate) enum Duty {
    /// A daemon is cut off when the other threads have ended.
    Call {
        target: Value,
        arguments: Arguments,
        is_daemon: bool,
        ended: Rc<Monitor>,
    },
    Poller,
    Callbacks,
    /// A data service's client, for as long as the program keeps the service.
    Fetch(std::rc::Weak<crate::torch::Client>),
}

/// Something that threads wait at: a lock, a flag, or another thread's end.
#[derive(Default)]
pub(crate) struct Monitor {
    waiters: RefCell<VecDeque<u16>>,
    /// What the thread that last signalled it knew.
    known: RefCell<Knowledge>,
}

/// What a parked thread waits for, and a way to ask which thread is to blame.
type Grievance = (String, Rc<Cell<Option<u16>>>);

/// A thread's share of the interpreter's state, while another runs.
struct Thread {
    name: String,
    /// Whether the run must see it end.
    is_awaited: bool,
    is_daemon: bool,
    /// Whether it runs the program's code, rather than the runtime's.
    is_programs: bool,
    has_ended: bool,
    grievance: Option<Grievance>,
    depth: u32,
    calls: Vec<super::traceback::Call>,
    nesting: u32,
    site: Site,
    streams: Vec<StreamId>,
}

impl Thread {
    fn new(name: &str, is_awaited: bool, is_daemon: bool) -> Self {
        let (has_ended, grievance, depth, nesting, site) = Default::default();
        Self {
            name: name.to_owned(),
            is_awaited,
            is_programs: true,
            is_daemon,
            has_ended,
            grievance,
            depth,
            calls: Vec::new(),
            nesting,
            site,
            streams: vec![StreamId::DEFAULT],
        }
    }
}

pub(super) struct Threads {
    all: RefCell<Vec<Thread>>,
    are_several: Cell<bool>,
    /// Threads that have no future yet, with what their parent knew.
    unstarted: RefCell<Vec<(Duty, Knowledge)>>,
    /// Tells a thread that gives way from one that waits for the real GPU.
    is_giving_way: Cell<bool>,
    /// By the address of a Python object or the slot of a global: what the thread that last changed it knew.
    changed_by: RefCell<FxHashMap<usize, Knowledge>>,
}

impl Default for Threads {
    fn default() -> Self {
        let (are_several, unstarted, is_giving_way, changed_by) = Default::default();
        Self {
            all: RefCell::new(vec![Thread::new("the main thread", true, false)]),
            are_several,
            unstarted,
            is_giving_way,
            changed_by,
        }
    }
}

impl Threads {
    pub fn are_several(&self) -> bool {
        self.are_several.get()
    }
}

impl Vm {
    /// Runs the program, and every thread that it starts, to the end or to the first fault.
    pub async fn run_threads(&self, main: Frame) -> Outcome<()> {
        let main: Pending<'_, ()> = Box::pin(async {
            self.run(main, None).await?;
            self.bury().await
        });
        let (mut futures, mut current) = (vec![main], 0);
        std::future::poll_fn(|context| {
            loop {
                self.share_remains();
                match futures[current].as_mut().poll(context)? {
                    Poll::Pending if !self.threads.is_giving_way.take() => return Poll::Pending,
                    Poll::Pending => {}
                    Poll::Ready(()) => self.end_thread(current),
                }
                futures.extend(
                    self.threads
                        .unstarted
                        .take()
                        .into_iter()
                        .map(|(duty, known)| self.perform(duty, known)),
                );
                self.share_remains();
                self.charge(cost::OBJECT)?;
                let Some(next) = self.machine().next_thread() else {
                    self.exchange_state(current);
                    return Poll::Ready(self.deadlock().map_or(Ok(()), Err));
                };
                self.exchange_state(std::mem::replace(&mut current, next.into()));
                self.exchange_state(current);
            }
        })
        .await
    }

    /// Whichever thread runs next sees to the objects that one has left dead, so the order of threads then matters.
    fn share_remains(&self) {
        if self.threads.are_several() && heap::has_remains() {
            self.touch(Resource::Turn, Access::Write);
        }
    }

    fn exchange_state(&self, thread: usize) {
        let thread = &mut self.threads.all.borrow_mut()[thread];
        (thread.depth, thread.nesting) =
            (self.depth.replace(thread.depth), self.nesting.replace(thread.nesting));
        thread.site = self.site.replace(thread.site);
        std::mem::swap(&mut thread.calls, &mut self.calls.borrow_mut());
        std::mem::swap(&mut thread.streams, &mut self.runtime.streams.borrow_mut());
    }

    fn end_thread(&self, ended: usize) {
        let mut all = self.threads.all.borrow_mut();
        all[ended].has_ended = true;
        let is_over = all.iter().all(|thread| thread.has_ended || !thread.is_awaited);
        for (id, _) in all
            .iter()
            .enumerate()
            .filter(|&(id, thread)| id == ended || (is_over && thread.is_daemon))
        {
            self.machine().end_thread(id as u16);
        }
    }

    fn deadlock(&self) -> Option<Fault> {
        let all = self.threads.all.borrow();
        let first = all.iter().find(|thread| !thread.is_daemon && thread.grievance.is_some())?;
        let complaint = |thread: &Thread| {
            let (what, culprit) = thread.grievance.as_ref()?;
            let holder = culprit.get().map(|holder| &all[usize::from(holder)]);
            let held = holder.map_or(String::new(), |holder| {
                format!(
                    ", which {} holds{}",
                    holder.name,
                    if holder.has_ended { ", though it has ended" } else { "" }
                )
            });
            Some(format!("on line {}, {} waits for {what}{held}", thread.site.line, thread.name))
        };
        // The line to blame is where a lock is waited for, if one is, rather than where the main thread joins.
        let blamed = all
            .iter()
            .find(|thread| {
                thread.grievance.as_ref().is_some_and(|(_, culprit)| culprit.get().is_some())
            })
            .unwrap_or(first);
        let stuck = (0..).zip(all.iter()).filter_map(|(id, thread)| {
            Some((id, thread.grievance.as_ref()?.0.as_str(), thread.site.line))
        });
        self.machine().record_deadlock(&stuck.collect::<Vec<_>>());
        let complaints: Vec<String> = all.iter().filter_map(complaint).collect();
        Some(
            Fault::new(Cause::Deadlock(format!("no thread can go on: {}", complaints.join("; "))))
                .at(blamed.site),
        )
    }

    pub fn start_thread(&self, name: &str, duty: Duty) -> Outcome<u16> {
        if self.threads.all.borrow().len() >= MAX_THREADS {
            return Err(Fault::limit(format!(
                "the program passes the limit of {MAX_THREADS} threads"
            )));
        }
        let is_daemon = match duty {
            Duty::Call { is_daemon, .. } => Some(is_daemon),
            Duty::Fetch(_) => Some(true),
            _ => None,
        };
        let (own, is_programs) = (
            Thread::new(name, is_daemon == Some(false), is_daemon == Some(true)),
            matches!(duty, Duty::Call { .. }),
        );
        self.threads.all.borrow_mut().push(Thread { is_programs, ..own });
        self.threads.are_several.set(true);
        let mut machine = self.machine();
        let thread = machine.start_thread(name, is_programs);
        self.threads.unstarted.borrow_mut().push((duty, machine.knowledge()));
        Ok(thread)
    }

    pub fn has_ended(&self, thread: u16) -> bool {
        self.threads.all.borrow()[usize::from(thread)].has_ended
    }

    fn perform(&self, duty: Duty, parent: Knowledge) -> Pending<'_, ()> {
        Box::pin(async move {
            self.machine().learn("its start", &parent, None);
            match duty {
                Duty::Poller => self.poll_manager().await,
                Duty::Fetch(client) => self.fetch_elements(client).await,
                Duty::Callbacks => self.run_callbacks().await,
                Duty::Call { target, arguments, ended, .. } => {
                    self.call(target, arguments).await?;
                    self.bury().await?;
                    self.take_turns().await;
                    self.signal(&ended, usize::MAX);
                    Ok(())
                }
            }
        })
    }

    /// Lets the machine choose the next thread, which may be this one again.
    pub async fn give_way(&self) {
        self.threads.is_giving_way.set(true);
        let mut has_paused = false;
        std::future::poll_fn(|_| {
            if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    /// Gives way if this thread has moved its clock or begun a wait.
    pub async fn take_turns(&self) {
        if self.threads.are_several() && self.machine().is_turn_over() {
            self.give_way().await;
        }
    }

    pub(super) fn end_time_slice(&self) {
        if self.threads.are_several() {
            self.machine().idle(TIME_SLICE_NANOSECONDS);
        }
    }

    /// Parks until `is_open`, and then knows what the monitor's last signaller knew. `holder` is whom to blame.
    pub async fn wait_at(
        &self,
        monitor: &Monitor,
        what: &str,
        holder: Rc<Cell<Option<u16>>>,
        is_open: impl Fn() -> bool,
    ) {
        let (thread, mut since) = (self.machine().current_thread(), None);
        while !is_open() {
            since.get_or_insert(self.machine().now());
            self.threads.all.borrow_mut()[usize::from(thread)].grievance =
                Some((what.to_owned(), holder.clone()));
            monitor.waiters.borrow_mut().push_back(thread);
            self.machine().park();
            self.give_way().await;
        }
        self.threads.all.borrow_mut()[usize::from(thread)].grievance = None;
        self.machine().learn(what, &monitor.known.borrow(), since);
    }

    /// Waits for as long as it is stuck and another of the program's threads could still change that.
    pub async fn wait_for_help(
        &self,
        monitor: &Monitor,
        what: &str,
        is_stuck: impl Fn() -> bool,
    ) -> Outcome<()> {
        let (thread, mut patience) = (self.machine().current_thread(), 1_000_000);
        let set_grievance =
            |grievance| self.threads.all.borrow_mut()[usize::from(thread)].grievance = grievance;
        let can_act =
            |other: &Thread| other.is_programs && !other.has_ended && other.grievance.is_none();
        set_grievance(Some((what.to_owned(), Rc::default())));
        while is_stuck() && self.threads.all.borrow().iter().any(can_act) {
            self.charge(super::cost::EVENT)?;
            monitor.waiters.borrow_mut().push_back(thread);
            let until = self.machine().now().saturating_add(patience);
            self.machine().park_until(Some(until));
            self.give_way().await;
            monitor.waiters.borrow_mut().retain(|&waiter| waiter != thread);
            patience = (2 * patience).min(1_000_000_000);
        }
        set_grievance(None);
        self.machine().learn(what, &monitor.known.borrow(), None);
        Ok(())
    }

    /// A thread that looks at a Python object sees it as another left it, and so follows what that one had done.
    /// In CPython the GIL gives this order.
    pub(super) fn looks_at(&self, object: Option<usize>) {
        let known = object
            .filter(|_| self.threads.are_several())
            .and_then(|object| self.threads.changed_by.borrow().get(&object).cloned());
        known
            .into_iter()
            .for_each(|known| self.machine().learn("a shared Python object", &known, None));
    }

    pub(super) fn changes(&self, object: Option<usize>) {
        if let Some(object) = object.filter(|_| self.threads.are_several()) {
            self.looks_at(Some(object));
            let known = self.machine().knowledge();
            self.threads.changed_by.borrow_mut().insert(object, known);
        }
    }

    /// Wakes up to `count` of the monitor's waiters, longest waiting first.
    pub fn signal(&self, monitor: &Monitor, count: usize) {
        let (mut machine, mut waiters) = (self.machine(), monitor.waiters.borrow_mut());
        monitor.known.replace(machine.knowledge());
        let count = count.min(waiters.len());
        waiters.drain(..count).for_each(|waiter| machine.wake(waiter));
    }
}

//! The Python program, as the simulation sees it.

use super::into_failure;
use crate::Host;
use millpond_core::recording::{NEVER, Recorder};
use millpond_gpu_sim::{Failure, Guest, Task};
use millpond_python::{Fault, Origin, Progress, Refusal, ThreadState, Vm};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

/// Only the innermost are recorded, so that deep recursion does not make each allocation slow.
const MOST_FRAMES: usize = 48;

pub(super) struct Program {
    progress: Rc<Progress>,
    host: Option<Rc<dyn Host>>,
    /// The interpreter owns the simulation, which owns this.
    vm: RefCell<Weak<Vm>>,
    /// The state of each thread that is not running.
    threads: RefCell<BTreeMap<u16, ThreadState>>,
}

impl Program {
    pub fn new(progress: Rc<Progress>, host: Option<Rc<dyn Host>>) -> Self {
        Self { progress, host, vm: RefCell::default(), threads: RefCell::default() }
    }

    pub fn attach(&self, vm: &Rc<Vm>) {
        self.vm.replace(Rc::downgrade(vm));
    }

    pub fn vm(&self) -> Weak<Vm> {
        self.vm.borrow().clone()
    }

    pub fn add_thread(&self, thread: u16, state: ThreadState) {
        self.threads.borrow_mut().insert(thread, state);
    }
}

impl Guest for Program {
    /// A recording's lines are all of one file, so a call into another stays on its line.
    fn line(&self) -> u32 {
        self.progress.main_line()
    }

    fn record_file(&self, recorder: &mut Recorder) {
        let place = self.progress.place().filter(|place| place.origin() != Origin::Main);
        recorder.set_elsewhere(place.as_ref().map(|place| (place.file(), place.line())));
    }

    fn record_stack(&self, recorder: &mut Recorder) {
        let mut stack = NEVER;
        for place in self.progress.stack(MOST_FRAMES) {
            let file = if place.origin() == Origin::Main { "" } else { place.file() };
            let is_users = place.origin().is_users();
            let frame = recorder.scenario_frame(file, place.function(), place.line(), is_users);
            stack = recorder.stack(stack, frame);
        }
        recorder.set_stack(stack);
    }

    fn spend(&self, units: u64) {
        self.progress.spend(units);
    }

    fn check_budget(&self) -> Result<(), Failure> {
        self.progress.charge(0).map_err(into_failure)
    }

    fn give_host_a_turn(&self) -> Task<'_> {
        Box::pin(async {
            match &self.host {
                Some(host) if host.should_stop().await => {
                    Err(into_failure(Fault::refused(Refusal::Stopped, "the run was stopped")))
                }
                _ => Ok(()),
            }
        })
    }

    fn threads_began(&self) {
        if let Some(vm) = self.vm.borrow().upgrade() {
            vm.set_threaded();
        }
    }

    fn switch_thread(&self, from: u16, to: u16) {
        let mut threads = self.threads.borrow_mut();
        self.progress.swap_thread(threads.entry(from).or_default());
        self.progress.swap_thread(threads.entry(to).or_default());
    }
}

//! Telling the recording what a thread is doing, and whose each block is.

use crate::context::{Restore, ThreadState};
use crate::{Context, Tensor};
use millpond_core::recording::{NEVER, TrainingPhase};
use std::rc::Rc;

/// The module that a storage belongs to, and what it is there, such as `weight` or `weight.grad`.
#[derive(Clone)]
pub(crate) struct Owner {
    pub module: u32,
    pub member: Rc<str>,
}

/// Puts a thread's state back when it is dropped, and tells the recording.
#[must_use]
pub(crate) struct Activity {
    restore: Option<Restore>,
    context: Rc<Context>,
}

impl Drop for Activity {
    fn drop(&mut self) {
        self.restore = None;
        self.context.note_activity();
    }
}

impl ThreadState {
    /// A module's work is the forward pass, unless it is part of another phase.
    pub(crate) fn phase_shown(&self) -> TrainingPhase {
        match self.phase {
            TrainingPhase::None if self.module.is_some() => TrainingPhase::Forward,
            phase => phase,
        }
    }
}

impl Context {
    /// Call this after changing the running thread's phase, module or node.
    pub fn note_activity(&self) {
        let thread = self.thread();
        let thread = thread.borrow();
        let [module, node] = [thread.module, thread.node].map(|row| row.unwrap_or(NEVER));
        self.simulation().machine().recorder().set_activity(thread.phase_shown(), module, node);
    }

    /// As [`Self::enter`], for a change of phase, module or node.
    pub(crate) fn enter_activity(
        self: &Rc<Self>,
        change: impl FnOnce(&mut ThreadState),
    ) -> Activity {
        let restore = Some(self.enter(change));
        self.note_activity();
        Activity { restore, context: self.clone() }
    }

    /// What autograd records is the forward pass, outside every module too.
    pub(crate) fn enter_forward(self: &Rc<Self>) -> Option<Activity> {
        let is_idle = self.thread().borrow().phase_shown() == TrainingPhase::None;
        is_idle.then(|| self.enter_activity(|thread| thread.phase = TrainingPhase::Forward))
    }
}

impl Tensor {
    /// Makes its storage a module's, unless it is some module's already.
    pub fn belong_to(&self, module: u32, member: &str) {
        self.storage().give_to(Owner { module, member: member.into() });
    }

    /// Makes its storage that of a parameter's module, as the parameter's `grad`, say.
    pub fn serve(&self, parameter: &Self, purpose: &str) {
        if let Some(Owner { module, member }) = parameter.storage().owner() {
            self.belong_to(module, &format!("{member}.{purpose}"));
        }
    }

    /// A variable that is `depth` calls deep takes it.
    pub fn name_after(&self, depth: u32, name: impl Fn() -> String) {
        self.note_holder(depth, &name);
        self.storage().block().name_after(depth, || {
            // The shape that the program sees says more than the one that a kernel wrote.
            if self.is_dense() && self.numel() * self.dtype().size() == self.storage().bytes() {
                self.note_contents();
            }
            name()
        });
    }

    /// Tells the recording that it is what its block holds.
    pub(crate) fn note_contents(&self) {
        if let Some(allocation) = self.storage().buffer().allocation {
            let mut machine = self.context().simulation().machine();
            machine.recorder().set_contents(allocation, self.dtype().name(), &self.shape());
        }
    }
}

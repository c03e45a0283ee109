//! The calls in progress, which each allocation records.

use super::{Frame, Vm};
use crate::compile::code::Code;
use millpond_core::recording::NEVER;
use std::rc::Rc;

/// Only the innermost are kept, so that deep recursion does not make each allocation slow.
const MOST_FRAMES: usize = 32;

pub(super) struct Call {
    code: Rc<Code>,
    /// The caller's line.
    made_at: u32,
}

impl Vm {
    /// Notes that a frame begins under `depth` others. What was noted deeper has ended.
    pub(super) fn note_call(&self, frame: &Frame, depth: u32) {
        let mut calls = self.calls.borrow_mut();
        calls.truncate(depth as usize);
        calls.push(Call { code: frame.code.clone(), made_at: self.site.get().line });
    }

    pub fn record_stack(&self) {
        let (calls, mut machine, mut stack) = (self.calls.borrow(), self.machine(), NEVER);
        let (calls, recorder) =
            (&calls[..calls.len().min(self.depth.get() as usize)], machine.recorder());
        for (index, call) in calls.iter().enumerate().skip(calls.len().saturating_sub(MOST_FRAMES))
        {
            let line = calls.get(index + 1).map_or(self.site.get().line, |inner| inner.made_at);
            let frame = recorder.frame(
                "",
                if call.code.name.is_empty() { "<module>" } else { &call.code.name },
                line,
            );
            stack = recorder.stack(stack, frame);
        }
        recorder.set_stack(stack);
    }
}

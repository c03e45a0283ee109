//! The solver library's handles: one for each stream, shared by every thread that uses the stream.
//!
//! The real libraries are closed, and were only seen not to be thread-safe. Here a call first puts
//! its arguments in the handle, and then launches whatever the handle holds.

use super::{Machine, cost};
use crate::{Kernel, SolverCall};
use millpond_core::alloc::StreamId;
use millpond_core::recording::{HazardKind, Lane, Use};

pub(super) struct Handle {
    arguments: SolverCall,
    last_use: (Lane, Use),
}

impl Machine {
    /// The first half of a call. `call` must write a buffer that was allocated.
    pub fn set_up_call(&mut self, stream: StreamId, call: SolverCall) {
        let last_use = self.use_handle(stream, "set up handle", &call);
        self.timeline.in_call.push(last_use.0);
        self.handles.insert(stream, Handle { arguments: call, last_use });
    }

    /// The second half of `call`.
    ///
    /// # Panics
    /// Unless a call has been set up on the stream.
    pub fn launch_from_handle(&mut self, stream: StreamId, name: &str, call: &SolverCall) {
        let last_use = self.use_handle(stream, "read handle", call);
        self.timeline.in_call.retain(|&lane| lane != last_use.0);
        let handle = self.handles.get_mut(&stream).expect("the call was set up");
        handle.last_use = last_use;
        let arguments = handle.arguments.clone();
        self.launch(stream, name, Kernel::Solver(Box::new(arguments)));
    }

    fn use_handle(&mut self, stream: StreamId, name: &str, call: &SolverCall) -> (Lane, Use) {
        let timeline = &mut self.timeline;
        timeline.settle();
        timeline.await_turn(&|| format!("{name} of stream {}", stream.0));
        let lane = timeline.lane();
        let start = timeline.now;
        let op = timeline.host_access(name);
        let own = Use::new(op, call.out.buffer.allocation.expect("the output was allocated"), true);
        if let Some((other, earlier)) = self.handles.get(&stream).map(|handle| handle.last_use) {
            let [own_slot, other_slot] = [lane, other].map(|lane| timeline.clocks.slot(lane));
            if timeline.checker.is_some()
                && earlier.op >= timeline.clocks.of(own_slot).horizon(other_slot)
            {
                timeline.recorder.hazard(HazardKind::HandleRace, earlier, own);
            }
        }
        timeline.spend(cost::LIBRARY_CALL);
        timeline.recorder.finished(op, start, timeline.now, true);
        (lane, own)
    }
}

//! The host's clock against the device's queues: everything that takes time goes through here and is recorded.

use super::cost;
use super::streams::{Engine, Finished, Queued, Streams};
use crate::Kernel;
use millpond_core::alloc::{EventId, StreamId};
use millpond_core::recording::{Lane, Launch, OpKind, Recorder};

/// Work for a stream.
pub(super) struct Work<'a> {
    pub kind: OpKind,
    pub name: &'a str,
    pub duration: u64,
    pub engine: Option<Engine>,
    pub after: Option<EventId>,
    pub kernel: Option<Kernel>,
}

impl<'a> Work<'a> {
    pub fn new(kind: OpKind, name: &'a str, duration: u64) -> Self {
        Self { kind, name, duration, engine: None, after: None, kernel: None }
    }
}

pub(super) struct Timeline {
    pub recorder: Recorder,
    pub streams: Streams,
    pub now: u64,
    /// Kernels that have run on the simulated clock, in order, and whose values are still to be computed.
    pub ran: Vec<Kernel>,
}

impl Timeline {
    pub fn new(capacity: u64) -> Self {
        Self { recorder: Recorder::new(capacity, true), streams: Streams::default(), now: 0, ran: Vec::new() }
    }

    /// The host is busy for a while, and the device goes on meanwhile.
    pub fn spend(&mut self, nanoseconds: u64) {
        self.now = self.now.saturating_add(nanoseconds);
        while let Some(finished) = self.streams.finish_next(self.now) {
            self.note(finished);
        }
        self.recorder.set_time(self.now);
    }

    fn note(&mut self, Finished { work, start, end }: Finished) {
        self.recorder.finished(work.op, start, end, true);
        self.ran.extend(work.kernel.map(|kernel| *kernel));
    }

    fn record_launch(&mut self, launch: Launch<'_>, kernel: Option<&Kernel>) -> u32 {
        let accesses = kernel.into_iter().flat_map(Kernel::accesses);
        self.recorder.launched(launch, accesses.filter_map(|(view, writes)| Some((view.buffer.allocation?, writes))))
    }

    pub fn enqueue(&mut self, stream: StreamId, work: Work<'_>) {
        let Work { kind, name, duration, engine, after, kernel } = work;
        self.spend(if matches!(kind, OpKind::Kernel | OpKind::Copy) { cost::LAUNCH } else { cost::EVENT_CALL });
        let bytes = kernel.as_ref().map_or(0, |kernel| kernel.writes()[0].bytes());
        let awaits = after.and_then(|event| self.streams.op_before(event));
        let op =
            self.record_launch(Launch { kind, name, lane: Lane::of_stream(stream), bytes, awaits }, kernel.as_ref());
        let arrives = self.now.saturating_add(cost::LATENCY);
        self.streams.push(stream, Queued { op, arrives, duration, engine, after, kernel: kernel.map(Box::new) });
    }

    /// Work that the host does itself. With `as_step`, its end is a step of the recording.
    pub fn host_work(&mut self, name: &str, duration: u64, kernel: Option<Kernel>, as_step: bool) {
        let launch = Launch { kind: OpKind::HostWork, name, lane: Lane::HOST, bytes: 0, awaits: None };
        let (op, start) = (self.record_launch(launch, kernel.as_ref()), self.now);
        self.ran.extend(kernel);
        self.spend(duration);
        self.recorder.finished(op, start, self.now, as_step);
    }

    /// The host stops until the streams have passed all of `events`.
    pub fn host_wait(&mut self, name: &str, events: &[EventId]) {
        let start = self.now;
        let mut awaits = None;
        for &event in events {
            while self.streams.passed_at(event).is_none() {
                let finished = self.streams.finish_next(u64::MAX).expect("a stream only waits for what was queued");
                (self.now, awaits) = (self.now.max(finished.end), self.streams.op_before(event));
                self.note(finished);
            }
        }
        self.spend(cost::EVENT_CALL);
        let op = self.record_launch(Launch { kind: OpKind::HostWait, name, lane: Lane::HOST, bytes: 0, awaits }, None);
        self.recorder.finished(op, start, self.now, true);
    }

    pub fn drain(&mut self) {
        while let Some(finished) = self.streams.finish_next(u64::MAX) {
            self.now = self.now.max(finished.end);
            self.note(finished);
        }
    }

    pub fn poll(&mut self, event: EventId) -> bool {
        self.spend(cost::EVENT_CALL);
        self.streams.passed_at(event).is_some()
    }
}

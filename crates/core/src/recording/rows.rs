//! The rows of a recording's tables. They hold no pointers, so a table moves between threads as plain bytes.

use crate::alloc::{Pool, StreamId};
use crate::linalg::{Job, Role};
use bytemuck::{CheckedBitPattern, NoUninit};

/// In place of a step: it does not happen within the recording. In place of a row: there is none.
pub const NEVER: u32 = u32::MAX;

/// Who acts: a host thread or a stream.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit, CheckedBitPattern)]
#[repr(transparent)]
pub struct Lane(u32);

impl Lane {
    const FIRST_STREAM: u32 = 1 << 16;
    /// The main thread.
    pub const HOST: Self = Self(0);

    pub fn of_stream(stream: StreamId) -> Self {
        Self(Self::FIRST_STREAM.saturating_add(stream.0))
    }

    /// Thread 0 is the main one.
    pub fn of_thread(thread: u16) -> Self {
        Self(thread.into())
    }

    pub fn thread(self) -> Option<u16> {
        self.0.try_into().ok()
    }

    pub fn stream(self) -> Option<StreamId> {
        self.0.checked_sub(Self::FIRST_STREAM).map(StreamId)
    }
}

/// A text in [`super::Recording::text`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, NoUninit, CheckedBitPattern)]
#[repr(transparent)]
pub struct TextId(pub(super) u32);

/// What happened at a step, and so which table its `subject` is a row of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum StepKind {
    Start,
    /// The subject is an allocation, as it is for the next three.
    Allocate,
    Free,
    Reclaim,
    /// The detail is the stream.
    RecordStream,
    /// The subject is a span, as it is for the next one.
    Acquire,
    Release,
    /// The subject is a failure.
    Fail,
    Retry,
    Collect,
    EmptyCache,
    /// In a trace, the events of the stream in the detail complete.
    Synchronize,
    /// The subject is an op, as it is for the next one.
    Launch,
    Finish,
    /// The event manager is given tensors: the subject is the first, and the detail is how many.
    Defer,
    /// The program is done with the allocation in the subject, but the event manager is not.
    LetGo,
    /// The subject is a deferral.
    Enqueue,
    /// The event manager retires this many records.
    Sweep,
    /// The allocation in the subject is freed a second time.
    Hazard,
    /// The solve in the subject chooses its path.
    Solve,
    /// Its callback has read the infos.
    Solved,
    /// The subject is an attachment.
    Attach,
    /// The subject is a graph run.
    GraphsRan,
    /// The subject is a service event.
    Service,
    /// The last step of a run that waits for the next move of its schedule.
    Pause,
    /// The output grew from the length in the subject to that in the detail.
    Print,
    /// The subject is the text of the error that ended the run, or [`NEVER`].
    End,
}

/// Declares a row. Members go from wide to narrow, with an even count of narrow ones, so that there is no padding.
macro_rules! row {
    ($(#[$doc:meta])* $name:ident { $($members:tt)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
        #[repr(C)]
        #[non_exhaustive]
        pub struct $name { $($members)* }
    };
}
pub(super) use row;

row! {
    /// One thing that happened. The counters are the device's, just after it.
    Step {
        /// Simulated nanoseconds.
        pub time: u64,
        pub requested: u64,
        pub allocated: u64,
        pub reserved: u64,
        pub kind: StepKind,
        pub subject: u32,
        pub detail: u32,
        /// The line of the source, from 1; 0 for none.
        pub line: u32,
        pub lane: Lane,
        /// How many allocations had been made by the end of this step.
        pub(super) allocations: u32,
    }
}

row! {
    /// One block, from when it is handed out until it can be handed out again.
    Allocation {
        pub address: u64,
        pub size: u64,
        pub requested: u64,
        pub name: TextId,
        pub line: u32,
        pub stream: StreamId,
        pub segment: u32,
        pub born: u32,
        pub freed: u32,
        /// When the program was done with it: earlier than `freed` if the event manager held it.
        pub let_go: u32,
/// The calls that it was allocated in, or [`NEVER`].
pub stack: u32,
        /// Later than `freed` if the block was held back.
        pub reclaimed: u32,
        /// The allocation that last began at this address.
        pub previous: u32,
    }
}

row! {
    /// A range of addresses that an allocator carves: a segment, region, heap or reservation.
    Segment {
        pub address: u64,
        /// The addresses that it reserves; 0 unless memory is mapped into it piece by piece.
        pub reservation: u64,
        pub pool: Pool,
        pub stream: StreamId,
        pub born: u32,
        pub died: u32,
    }
}

row! {
    /// Memory behind part of a segment.
    Span {
        pub address: u64,
        pub size: u64,
        pub segment: u32,
        pub born: u32,
        pub died: u32,
        pub(super) unused: u32,
    }
}

row! {
    /// A request that found no room.
    Failure {
        pub requested: u64,
        pub rounded: u64,
        /// What the allocator would have had to take from the device.
        pub growth: u64,
        pub device_free: u64,
        /// `u64::MAX` if there is none.
        pub limit: u64,
        pub stream: StreamId,
        pub message: TextId,
/// The calls that the request was made in, or [`NEVER`].
pub stack: u32,
pub(super) unused: u32,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum OpKind {
    Kernel,
    Copy,
    /// An event is recorded.
    Record,
    /// A stream waits for an event.
    Wait,
    /// The host waits for the device.
    HostWait,
    /// The host is busy: in the driver, asleep, or computing on CPU tensors.
    HostWork,
    /// A data service's read from a worker.
    Read,
}

row! {
    /// Work that occupies a lane. Times are simulated nanoseconds.
    Op {
        pub launched_at: u64,
        /// With `end`, `u64::MAX` if it never runs.
        pub start: u64,
        pub end: u64,
        /// The bytes that it moves.
        pub bytes: u64,
        pub kind: OpKind,
        pub name: TextId,
        pub line: u32,
        pub lane: Lane,
        pub launcher: Lane,
        /// The step of its launch; for work on the host, the step during which it began.
        pub launched: u32,
        pub finished: u32,
        /// For a wait, the op waited for.
        pub awaits: u32,
    }
}

row! {
    /// An op reads or writes an allocation.
    Use {
        pub op: u32,
        pub allocation: u32,
        /// 1 for a write.
        pub writes: u32,
    }
}

row! {
    /// One op is known to come before another on another lane, by an event, a wait, a poll or a lock.
    Edge {
        pub from: u32,
        pub to: u32,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum HazardKind {
    /// The block was freed and handed to a new owner between the two accesses.
    ReuseRace,
    StreamRace,
    /// One side is the host.
    HostRace,
    UninitializedRead,
    DoubleFree,
    /// Two threads use one stream's library handle.
    HandleRace,
}

impl HazardKind {
    pub fn name(self) -> &'static str {
        ["reuse-race", "stream-race", "host-race", "uninitialized-read", "double-free", "handle-race"][self as usize]
    }

    /// Whether it is two accesses that nothing orders.
    pub fn is_race(self) -> bool {
        matches!(self, Self::ReuseRace | Self::StreamRace | Self::HostRace | Self::HandleRace)
    }
}

row! {
    /// A fault of ordering or lifetime, where it was first met. Only a race has a `first` op; a double free has neither.
    Hazard {
        pub kind: HazardKind,
        /// In the order of their launch.
        pub first: Use,
        pub second: Use,
        pub step: u32,
        /// How often the same lines met in the same way.
        pub count: u32,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
pub enum DeferralKind {
    Tensors,
    Buffer,
    Callback,
}

row! {
    /// One record in the event manager's queue.
    Deferral {
        /// The sizes of the buffers that it holds.
        pub bytes: u64,
        pub kind: DeferralKind,
        pub items: u32,
        pub stream: StreamId,
        /// The last op before its event.
        pub after: u32,
        pub born: u32,
        pub retired: u32,
    }
}

row! {
    /// The event manager, from a step on. Its queue is the last `queued` of the `records_made` deferrals.
    ManagerState {
        pub threshold: u64,
        pub batch_bytes: u64,
        /// The bytes that only the manager keeps from being freed.
        pub held_bytes: u64,
        pub sweeps: u64,
        pub step: u32,
        pub batch_tensors: u32,
        pub queued: u32,
        pub pooled: u32,
        pub records_made: u32,
        pub(super) unused: u32,
    }
}

row! {
    /// One use of the solver on the device.
    Solve {
        pub n: u64,
        pub batch: u64,
        pub element_size: u64,
        pub job: Job,
        /// The function that the program called.
        pub name: TextId,
        pub stream: StreamId,
        pub born: u32,
        /// When the callback read the infos.
        pub checked: u32,
        /// The first singular matrix, or [`NEVER`], and its zero pivot.
        pub singular: u32,
        pub pivot: u32,
        /// 0 if the infos' values were not kept.
        pub is_known: u32,
    }
}

row! {
    /// A block that a solve allocated.
    Temporary {
        pub solve: u32,
        pub allocation: u32,
        pub role: Role,
    }
}

impl Solve {
    pub fn problem(&self) -> crate::linalg::Problem {
        let shape = [self.batch, self.n, self.n];
        crate::linalg::Problem::new(self.job, &shape, self.element_size).expect("the shape is square")
    }
}

impl Use {
    pub fn new(op: u32, allocation: u32, writes: bool) -> Self {
        Self { op, allocation, writes: writes.into() }
    }
}

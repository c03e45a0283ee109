//! From the figures of a failed request to its cause.

use millpond_core::units::bytes;

/// Less than this outside an allocator is no more than a CUDA context and its libraries.
const USUAL_OUTSIDE: u64 = 2 << 30;

/// Why a request failed: the first of these that holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// The file records no failed request.
    #[default]
    NoFailure,
    /// The request alone exceeds the device, or the pool's limit.
    TooLarge,
    /// The device had room, but a memory fraction forbade it.
    Limit,
    /// The figures are incomplete, contradict each other, or say that it should have fitted.
    Unexplained,
    /// Blocks that only wait for other streams would have made room.
    PendingFrees,
    /// Free and cached bytes together cover the request, but no one piece does.
    Fragmented,
    /// More than 2 GiB is held outside the allocator, and would cover the shortfall.
    OtherProcess,
    /// None of these. No setting helps.
    Full,
}

/// A failed request, and where the device's bytes were.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// What was asked for.
    pub request: u64,
    /// In live blocks.
    pub in_use: u64,
    /// Freed, but waiting for other streams.
    pub pending: u64,
    /// Held by the allocator, and free.
    pub cached: u64,
    /// Held by anything else.
    pub outside: u64,
    /// Held by nothing.
    pub free: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Figures {
    pub request: u64,
    /// What the pool asked the device for, to serve it.
    pub growth: u64,
    pub capacity: u64,
    pub device_free: u64,
    pub in_use: u64,
    /// Held by the allocator, and free; and freed but waiting for other streams.
    pub cached: u64,
    pub pending: u64,
    pub limit: Option<u64>,
    /// The largest hole that the request could have taken, if that is known.
    pub usable_hole: u64,
    pub is_incomplete: bool,
}

impl Figures {
    fn accounted(&self) -> u64 {
        [self.device_free, self.in_use, self.cached, self.pending].into_iter().fold(0, u64::saturating_add)
    }

    pub fn usage(&self) -> Option<Usage> {
        let Self { request, in_use, pending, cached, device_free: free, .. } = *self;
        (!self.is_incomplete).then_some(Usage { request, in_use, pending, cached, outside: self.outside(), free })
    }

    pub fn held(&self) -> u64 {
        self.accounted() - self.device_free
    }

    fn spare(&self) -> u64 {
        self.device_free.saturating_add(self.cached)
    }

    pub fn outside(&self) -> u64 {
        self.capacity.saturating_sub(self.accounted())
    }

    /// Messages round their figures.
    fn is_contradictory(&self) -> bool {
        self.accounted() > self.capacity.saturating_add(self.capacity / 50)
    }

    pub fn verdict(&self) -> Verdict {
        let (has_room, shortfall) = (self.device_free >= self.growth, self.request.saturating_sub(self.spare()));
        match () {
            () if self.is_incomplete && (shortfall > 0 || self.usable_hole >= self.request) => Verdict::Unexplained,
            () if self.request > self.capacity => Verdict::TooLarge,
            () if has_room
                && self.limit.is_some_and(|limit| self.held().saturating_add(self.growth) > limit - limit / 100) =>
            {
                Verdict::Limit
            }
            () if has_room || self.usable_hole >= self.request || self.is_contradictory() => Verdict::Unexplained,
            () if shortfall > 0 && self.pending >= shortfall => Verdict::PendingFrees,
            () if shortfall == 0 => Verdict::Fragmented,
            () if self.outside() > USUAL_OUTSIDE && self.outside() >= shortfall => Verdict::OtherProcess,
            () => Verdict::Full,
        }
    }

    /// `against_fragmentation` is the advice that suits the framework.
    pub fn sentences(&self, against_fragmentation: &str) -> String {
        let [request, capacity, free, in_use, cached, pending, outside] =
            [self.request, self.capacity, self.device_free, self.in_use, self.cached, self.pending, self.outside()]
                .map(bytes);
        let shortfall = bytes(self.request.saturating_sub(self.spare()));
        let cause = match self.verdict() {
            Verdict::TooLarge => format!(
                "One request of {request} exceeds all {capacity} that there is. No setting can help: look for a wrong shape, or work in pieces."
            ),
            Verdict::Limit => format!(
                "The device had {free} free for a request of {request}, but the process may hold only {}. Raise or remove its memory fraction.",
                bytes(self.limit.unwrap_or(0))
            ),
            Verdict::Unexplained if self.is_incomplete => format!(
                "A request of {request} failed, but too little of the report is here to say why. Give all of it."
            ),
            Verdict::Unexplained if self.is_contradictory() => format!(
                "The figures contradict each other: {in_use} in use, {cached} cached and {free} free do not fit in {capacity}."
            ),
            Verdict::Unexplained if self.spare() < self.capacity / 100 => format!(
                "The device is all but full, with {in_use} of {capacity} in use. A request of {request} failed although {free} was free, which the driver may not be able to hand out."
            ),
            Verdict::Fragmented if self.device_free >= self.request => format!(
                "A request of {request} needed a new segment of {}, and only {free} was free. None of the {cached} that was cached could serve it.",
                bytes(self.growth)
            ),
            Verdict::Unexplained => format!(
                "By these figures a request of {request} should have fitted, with {free} free and {cached} cached. Look for a limit that they do not show, or for another process that held memory just then."
            ),
            Verdict::PendingFrees => format!(
                "A request of {request} was {shortfall} short, while {pending} was freed but still waiting for other streams. Synchronise before it, or use record_stream less."
            ),
            Verdict::Fragmented => format!(
                "Memory is fragmented. A request of {request} failed although {free} was free and {cached} was cached, because no one piece could serve it. {against_fragmentation}"
            ),
            Verdict::OtherProcess => format!(
                "A request of {request} was {shortfall} short, and {outside} of the device's {capacity} is held outside this allocator. See in nvidia-smi what holds it: another process, or another library in this one."
            ),
            _ => format!(
                "Memory is full. With {in_use} of {capacity} in use, a request of {request} is {shortfall} more than all that is free or cached. No allocator setting can help: use a smaller batch, a lower precision or checkpointing."
            ),
        };
        let is_worth_saying =
            matches!(self.verdict(), Verdict::Fragmented | Verdict::Full) && self.outside() > USUAL_OUTSIDE;
        if is_worth_saying { format!("{cause} Besides, {outside} is held outside this allocator.") } else { cause }
    }
}

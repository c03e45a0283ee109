//! From the figures of a failed request to its cause.

use super::figure::LARGEST;

/// Less than this outside an allocator is no more than a CUDA context and its libraries.
pub(super) const USUAL_OUTSIDE: u64 = 2 << 30;

/// What of the memory outside an allocator is the job's own. A context comes along to any card, but
/// another process need not.
pub(super) fn context_in(outside: u64) -> u64 {
    if outside <= USUAL_OUTSIDE { outside } else { 0 }
}

/// Windows lends a card at most half of the machine's memory, which is seldom ten times the card's
/// own.
pub(super) fn is_beyond_a_spill(held: u64, capacity: u64) -> bool {
    held / 10 > capacity
}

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
    /// The figures are missing, or say that it should have fitted.
    Unexplained,
    /// Blocks that only wait for other streams would have made room.
    PendingFrees,
    /// Free and cached bytes together cover the request, no one piece does, and the cache is worth
    /// winning back.
    Fragmented,
    /// More than 2 GiB is held outside the allocator, and would cover the shortfall.
    OtherProcess,
    /// None of these: the job must use less memory.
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
    /// Idle in private pools, such as those of CUDA graphs, which no other request may take.
    pub pooled: u64,
    /// Held by anything else.
    pub outside: u64,
    /// Held by nothing.
    pub free: u64,
}

/// What is known of a failure. The fields that [`Usage`] has too mean the same there.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Figures {
    pub request: u64,
    /// What the pool asked the device for, to serve it.
    pub growth: u64,
    pub capacity: u64,
    pub device_free: u64,
    pub in_use: u64,
    pub cached: u64,
    pub pending: u64,
    pub pooled: u64,
    /// Where it is not stated, it is what the other figures leave of the capacity.
    pub stated_outside: Option<u64>,
    pub limit: Option<u64>,
    /// The largest hole that the request could have taken, if that is known.
    pub usable_hole: u64,
    /// Whether a history shows that the job's memory had not yet stopped rising.
    pub is_first_climb: bool,
    pub is_incomplete: bool,
    pub lacks_capacity: bool,
}

fn total<const N: usize>(sizes: [u64; N]) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

impl Figures {
    /// For a report that does not say where the device's memory was.
    pub fn of_request_on(request: u64, capacity: Option<u64>) -> Self {
        Self {
            request,
            growth: request,
            capacity: capacity.unwrap_or(0),
            is_incomplete: true,
            lacks_capacity: capacity.is_none(),
            ..Self::default()
        }
    }

    pub fn usage(&self) -> Option<Usage> {
        let Self { request, in_use, pending, cached, pooled, device_free: free, .. } = *self;
        let outside = self.outside();
        (!self.is_incomplete).then_some(Usage {
            request,
            in_use,
            pending,
            cached,
            pooled,
            outside,
            free,
        })
    }

    /// By the allocator.
    pub fn held(&self) -> u64 {
        total([self.in_use, self.cached, self.pending, self.pooled])
    }

    /// The card that the job alone would have filled had the request been served, with nothing
    /// cached.
    pub fn demand(&self) -> u64 {
        let context = if self.is_incomplete { 0 } else { context_in(self.outside()) };
        total([self.in_use, self.pooled, self.request, context])
    }

    pub fn outside(&self) -> u64 {
        self.stated_outside
            .unwrap_or(self.capacity.saturating_sub(total([self.held(), self.device_free])))
    }

    /// What is held beyond the capacity, as when Windows spills into system memory. Messages round
    /// their figures, so a little counts as none.
    pub fn excess(&self) -> u64 {
        let excess =
            total([self.held(), self.device_free, self.outside()]).saturating_sub(self.capacity);
        if excess > self.capacity / 50 { excess } else { 0 }
    }

    /// What the device would still lack if every cached byte were won back.
    pub fn shortfall(&self) -> u64 {
        total([self.request, self.excess()]).saturating_sub(total([self.device_free, self.cached]))
    }

    fn would_pending_frees_do(&self) -> bool {
        let lacking = if self.shortfall() > 0 {
            self.shortfall()
        } else {
            self.growth.saturating_sub(self.device_free)
        };
        self.pending >= lacking
    }

    /// A job that is still climbing will want more than this request, so more must be won for it.
    fn is_fragmented(&self) -> bool {
        let worthwhile = self.capacity / if self.is_first_climb { 10 } else { 20 };
        self.shortfall() == 0 && self.usable_hole < self.request && self.cached >= worthwhile
    }

    fn is_over_limit(&self) -> bool {
        self.limit.is_some_and(|limit| total([self.held(), self.growth]) > limit - limit / 100)
    }

    pub fn verdict(&self) -> Verdict {
        let has_room = self.device_free >= self.growth;
        match () {
            () if self.request >= LARGEST
                || (self.request > self.capacity && !self.lacks_capacity) =>
            {
                Verdict::TooLarge
            }
            // The part of a dump that is there may be proof enough.
            () if self.is_incomplete && self.is_fragmented() => Verdict::Fragmented,
            () if self.is_incomplete => Verdict::Unexplained,
            () if has_room && self.is_over_limit() => Verdict::Limit,
            () if has_room || self.usable_hole >= self.request => Verdict::Unexplained,
            () if self.would_pending_frees_do() => Verdict::PendingFrees,
            () if self.is_fragmented() => Verdict::Fragmented,
            () if self.outside() > USUAL_OUTSIDE && self.outside() >= self.shortfall() => {
                Verdict::OtherProcess
            }
            () => Verdict::Full,
        }
    }
}

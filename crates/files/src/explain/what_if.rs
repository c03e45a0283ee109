//! The same requests under other settings.

use crate::snapshot::{Action, Moment, Snapshot};
use millpond_core::alloc::{AllocatorSettings, BadSetting, MAX_CAPACITY, StreamId};
use millpond_core::units::MIB;
use rustc_hash::FxHashMap;

pub(super) const CANDIDATES: [&str; 6] = [
    "",
    "expandable_segments:True",
    "max_split_size_mb:128",
    "max_split_size_mb:512",
    "roundup_power2_divisions:4",
    "roundup_power2_divisions:16",
];

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct WhatIf {
    pub conf: String,
    pub fits: bool,
    /// Up to the failure, if it does not fit.
    pub peak_reserved: u64,
    /// A capacity on which it fits, and on a little less does not. Only a search gives it.
    pub smallest_device: Option<u64>,
}

enum Request {
    /// Its blocks are numbered in order.
    Allocate(u64, StreamId),
    Free(usize),
    EmptyCache,
}

/// What the program asked for, without what the allocator did about it.
pub(super) struct Requests(Vec<Request>);

impl Requests {
    pub fn of(snapshot: &Snapshot<'_>, start: &Moment) -> Self {
        let mut requests: Vec<Request> =
            start.live.values().map(|block| Request::Allocate(block.requested, block.stream)).collect();
        let mut numbers: FxHashMap<u64, usize> = start.live.keys().copied().zip(0..).collect();
        let (history, mut next) = (&snapshot.history, requests.len());
        let last_failure = history.iter().rposition(|entry| entry.action == Action::Fail);
        for (index, entry) in history.iter().enumerate() {
            match entry.action {
                Action::Allocate => {
                    requests.push(Request::Allocate(entry.size, entry.stream));
                    numbers.insert(entry.address, next);
                    next += 1;
                }
                Action::Fail if Some(index) == last_failure => {
                    requests.extend([Request::Allocate(entry.size, entry.stream), Request::Free(next)]);
                    next += 1;
                }
                Action::Free => requests.extend(numbers.remove(&entry.address).map(Request::Free)),
                // Releases that end in growth or in a failure were a retry, which other settings may not need.
                Action::Release
                    if history.get(index + 1).is_none_or(|next| {
                        !matches!(next.action, Action::Release | Action::Acquire | Action::Fail)
                    }) =>
                {
                    requests.push(Request::EmptyCache);
                }
                _ => {}
            }
        }
        Self(requests)
    }

    /// Also gives the peak of the requested bytes.
    fn replay(&self, settings: &AllocatorSettings) -> Result<(WhatIf, u64), BadSetting> {
        let ((mut allocator, mut device), mut blocks) = (settings.build()?, Vec::new());
        let fits = self.0.iter().all(|request| match *request {
            Request::Allocate(size, stream) => {
                allocator.allocate(&mut device, size, stream).map(|block| blocks.push(block)).is_ok()
            }
            Request::Free(number) => {
                blocks[number].is_none_or(|block| allocator.free(&mut device, block.address).is_ok())
            }
            Request::EmptyCache => {
                allocator.empty_cache(&mut device);
                true
            }
        });
        let (stats, conf) = (allocator.stats(), settings.conf.clone().unwrap_or_default());
        Ok((WhatIf { conf, fits, peak_reserved: stats.peak_reserved, smallest_device: None }, stats.peak_requested))
    }

    pub fn under(&self, settings: &AllocatorSettings) -> Result<WhatIf, BadSetting> {
        self.replay(settings).map(|(outcome, _)| outcome)
    }

    /// Fitting is not monotonic in the capacity, so what bisection finds is checked against larger devices.
    pub fn smallest_device(&self, settings: &AllocatorSettings) -> Result<Option<u64>, BadSetting> {
        let on = |capacity: u64| {
            let mut settings = settings.clone();
            settings.capacity = Some(capacity.clamp(1, MAX_CAPACITY));
            self.replay(&settings)
        };
        let (ample, low) = on(MAX_CAPACITY)?;
        let mut high = ample.peak_reserved;
        if !ample.fits || !on(high)?.0.fits {
            return Ok(None);
        }
        let bisect = |mut low: u64, mut high: u64| {
            while high.saturating_sub(low) > (high / 500).max(4 * MIB) {
                let middle = low.midpoint(high).next_multiple_of(MIB);
                *(if on(middle)?.0.fits { &mut high } else { &mut low }) = middle;
            }
            Ok(high)
        };
        let lucky = bisect(low, high)?;
        let mut larger: Vec<u64> =
            (1..=16).map(|percent| lucky + lucky / 100 * percent).chain(settings.capacity).collect();
        larger.retain(|size| (lucky..high).contains(size));
        larger.sort_unstable();
        for capacity in larger.into_iter().rev() {
            if !on(capacity)?.0.fits {
                return bisect(capacity, high).map(Some);
            }
            high = capacity;
        }
        Ok(Some(lucky))
    }
}

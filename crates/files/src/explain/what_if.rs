//! The same requests under other settings.

use crate::snapshot::{Action, Moment, Snapshot, Stack, Stacks};
use crate::trace::{RecordedDevice, TraceWriter};
use millpond_core::alloc::{AllocatorSettings, BadSetting, Block, MAX_CAPACITY, Stats, StreamId};
use millpond_core::recording::{Recorder, Recording};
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

/// How a job's requests fare under other settings.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct WhatIf {
    /// The text of `PYTORCH_CUDA_ALLOC_CONF`.
    pub conf: String,
    /// Whether every request was served.
    pub fits: bool,
    /// Up to the failure, if it does not fit.
    pub peak_reserved: u64,
    /// A capacity on which it fits, and on a little less does not. Only a search gives it.
    pub smallest_device: Option<u64>,
}

impl WhatIf {
    fn new(settings: &AllocatorSettings, fits: bool, stats: Stats) -> Self {
        Self {
            conf: settings.conf.clone().unwrap_or_default(),
            fits,
            peak_reserved: stats.peak_reserved,
            smallest_device: None,
        }
    }
}

#[derive(Clone, Copy)]
enum Request {
    /// Its blocks are numbered in order.
    Allocate(u64, StreamId, Stack),
    Free(u32),
    EmptyCache,
}

/// What the program asked for, without what the allocator did about it. Each has its place in the history, from 1.
pub(super) struct Requests(Vec<(u32, Request)>);

impl Requests {
    pub fn of(snapshot: &Snapshot, start: &Moment) -> Self {
        let (history, last_failure) = (&snapshot.history, snapshot.last_failure());
        let mut requests =
            Vec::with_capacity(start.live.len() + history.len() - snapshot.count(Action::RequestFree) + 1);
        requests.extend(
            start.live.values().map(|block| (0, Request::Allocate(block.requested, block.stream, block.stack))),
        );
        let mut numbers: FxHashMap<u64, u32> = start.live.keys().copied().zip(0..).collect();
        let mut next = requests.len() as u32;
        for (index, entry) in history.iter().enumerate() {
            let mut ask = |request| requests.push((index as u32 + 1, request));
            let allocate = Request::Allocate(entry.size, entry.stream, entry.stack);
            match entry.action {
                Action::Allocate => {
                    ask(allocate);
                    numbers.insert(entry.address, next);
                    next += 1;
                }
                Action::Fail if Some(index) == last_failure => {
                    [allocate, Request::Free(next)].into_iter().for_each(ask);
                    next += 1;
                }
                Action::Free => numbers.remove(&entry.address).map(Request::Free).into_iter().for_each(ask),
                // Releases that end in growth or in a failure were a retry, which other settings may not need.
                Action::Release
                    if history.get(index + 1).is_none_or(|next| {
                        !matches!(next.action, Action::Release | Action::Acquire | Action::Fail)
                    }) =>
                {
                    ask(Request::EmptyCache);
                }
                _ => {}
            }
        }
        Self(requests)
    }

    /// Also gives the peak of the requested bytes.
    fn replay(&self, settings: &AllocatorSettings) -> Result<(WhatIf, u64), BadSetting> {
        let ((mut allocator, mut device), mut blocks) = (settings.build()?, Vec::new());
        let fits = self.0.iter().all(|&(_, request)| match request {
            Request::Allocate(size, stream, _) => {
                allocator.allocate(&mut device, size, stream).map(|block| blocks.push(block)).is_ok()
            }
            Request::Free(number) => {
                blocks[number as usize].is_none_or(|block| allocator.free(&mut device, block.address).is_ok())
            }
            Request::EmptyCache => {
                allocator.empty_cache(&mut device);
                true
            }
        });
        Ok((WhatIf::new(settings, fits, allocator.stats()), allocator.stats().peak_requested))
    }

    pub fn record(&self, settings: &AllocatorSettings, stacks: &Stacks) -> Result<(WhatIf, Recording), BadSetting> {
        let (mut allocator, device) = settings.build()?;
        let steps = self.0.len() + self.0.len() / 32;
        let mut recorder = Recorder::for_import(settings.device_capacity(), steps, self.0.len() / 2);
        let stacks = stacks.record(&mut recorder);
        let (mut stage, mut blocks) = (RecordedDevice { device, recorder }, Vec::<Option<(Block, u32)>>::new());
        let mut is_at_start = true;
        let fits = self.0.iter().all(|&(place, request)| {
            // What was live before the history began is the first step, unless placing it took a retry.
            if place > 0 && std::mem::take(&mut is_at_start) && allocator.stats().device_frees == 0 {
                stage.recorder.begin_here();
            }
            stage.recorder.set_time(place.into());
            match request {
                Request::Allocate(size, stream, stack) => {
                    let (name, outcome) =
                        (stacks.enter(stack, &mut stage.recorder), allocator.allocate(&mut stage, size, stream));
                    let Ok(block) = outcome.map_err(|failure| stage.recorder.failed(&failure, stream)) else {
                        return false;
                    };
                    blocks.push(block.map(|block| (block, stage.recorder.allocated(block, size, stream, name))));
                }
                Request::Free(number) => {
                    if let Some((block, row)) = blocks[number as usize] {
                        stage.recorder.freed(row);
                        _ = allocator.free(&mut stage, block.address);
                    }
                }
                Request::EmptyCache => {
                    stage.recorder.emptying_cache();
                    allocator.empty_cache(&mut stage);
                }
            }
            true
        });
        Ok((WhatIf::new(settings, fits, allocator.stats()), stage.recorder.finish(None)))
    }

    pub fn to_trace(&self, settings: &AllocatorSettings) -> String {
        let mut writer = TraceWriter::new(settings);
        for &(_, request) in &self.0 {
            match request {
                Request::Allocate(size, stream, _) => _ = writer.allocate(size, stream),
                Request::Free(number) => writer.free(number.into()),
                Request::EmptyCache => writer.empty_cache(),
            }
        }
        writer.text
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

//! What a job asked for, replayed on an allocator of our own.

use crate::snapshot::{Action, Moment, Snapshot, Stack, Stacks};
use crate::trace::{RecordedDevice, TraceWriter};
use millpond_core::alloc::{AllocatorSettings, BadSetting, Block, Stats, StreamId};
use millpond_core::recording::{Recorder, Recording};
use rustc_hash::FxHashMap;

/// How a replay went.
#[derive(Clone, Copy)]
pub(super) struct Replayed {
    /// Whether every request was served.
    pub fits: bool,
    pub stats: Stats,
}

#[derive(Clone, Copy)]
enum Request {
    /// Its blocks are numbered in order.
    Allocate(u64, StreamId, Stack),
    Free(u32),
    EmptyCache,
}

/// What the program asked for, without what the allocator did about it. Each has its place in the
/// history, from 1.
pub(super) struct Requests(Vec<(u32, Request)>);

impl Requests {
    /// They end with the request at `fatal_failure`, if there is one. A private pool is one block
    /// for each segment, since nothing else can use what lies idle in it.
    pub fn of(snapshot: &Snapshot, start: &Moment, fatal_failure: Option<usize>) -> Self {
        let history =
            &snapshot.history[..fatal_failure.map_or(snapshot.history.len(), |index| index + 1)];
        let pools = start
            .private
            .values()
            .map(|held| (held.address, held.size, held.stream, Stack::default()));
        let blocks = start.live.iter().filter(|&(&address, _)| !start.is_private(address));
        let older =
            blocks.map(|(&address, block)| (address, block.requested, block.stream, block.stack));
        let mut requests = Vec::with_capacity(start.live.len() + history.len() * 2 / 3);
        let mut numbers = FxHashMap::<u64, u32>::default();
        for (address, size, stream, stack) in pools.chain(older) {
            numbers.insert(address, requests.len() as u32);
            requests.push((0, Request::Allocate(size, stream, stack)));
        }
        let mut next = requests.len() as u32;
        for (index, entry) in history.iter().enumerate() {
            let mut ask = |request| requests.push((index as u32 + 1, request));
            let allocate = Request::Allocate(entry.size, entry.stream, entry.stack);
            match (entry.action, entry.is_private) {
                (Action::Allocate, false) | (Action::Acquire, true) => {
                    ask(allocate);
                    numbers.insert(entry.address, next);
                    next += 1;
                }
                (Action::Free, false) | (Action::Release, true) => {
                    numbers.remove(&entry.address).map(Request::Free).into_iter().for_each(ask);
                }
                (Action::Fail, _) if Some(index) == fatal_failure => ask(allocate),
                // The job did without this one. All that is left of it is the flush that came
                // before the failure.
                (Action::Fail, _) => ask(Request::EmptyCache),
                // Releases that end in growth or in a failure were a retry, which other settings
                // may not need.
                (Action::Release, false)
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

    pub fn replay(&self, settings: &AllocatorSettings) -> Result<Replayed, BadSetting> {
        let (mut allocator, mut device) = settings.build()?;
        let mut blocks = Vec::new();
        let fits = self.0.iter().all(|&(_, request)| match request {
            Request::Allocate(size, stream, _) => allocator
                .allocate(&mut device, size, stream)
                .map(|block| blocks.push(block))
                .is_ok(),
            Request::Free(number) => blocks[number as usize]
                .is_none_or(|block| allocator.free(&mut device, block.address).is_ok()),
            Request::EmptyCache => {
                allocator.empty_cache(&mut device);
                true
            }
        });
        Ok(Replayed { fits, stats: allocator.stats() })
    }

    pub fn record(
        &self,
        settings: &AllocatorSettings,
        stacks: &Stacks,
    ) -> Result<Recording, BadSetting> {
        let (mut allocator, device) = settings.build()?;
        let steps = self.0.len() + self.0.len() / 32;
        let mut recorder =
            Recorder::for_import(settings.device_capacity(), steps, self.0.len() / 2);
        let stacks = stacks.record(&mut recorder);
        let mut stage = RecordedDevice { device, recorder };
        let mut blocks = Vec::<Option<(Block, u32)>>::new();
        let mut is_at_start = true;
        _ = self.0.iter().all(|&(place, request)| {
            // What was live before the history began is the first step, unless placing it took a
            // retry.
            if place > 0 && std::mem::take(&mut is_at_start) && allocator.stats().device_frees == 0
            {
                stage.recorder.begin_here();
            }
            stage.recorder.set_time(place.into());
            match request {
                Request::Allocate(size, stream, stack) => {
                    let name = stacks.enter(stack, &mut stage.recorder);
                    let outcome = allocator.allocate(&mut stage, size, stream);
                    let Ok(block) =
                        outcome.map_err(|failure| stage.recorder.failed(&failure, stream))
                    else {
                        return false;
                    };
                    blocks.push(
                        block.map(|block| {
                            (block, stage.recorder.allocated(block, size, stream, name))
                        }),
                    );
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
        Ok(stage.recorder.finish(None))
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
}

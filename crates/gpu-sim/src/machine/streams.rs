//! The device's queues, and the order in which the clock runs them.

use crate::Kernel;
use millpond_core::alloc::{EventId, StreamId};
use std::collections::VecDeque;

/// Transfers in one direction take turns, whatever their streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Engine {
    ToDevice,
    ToHost,
}

pub(super) struct Queued {
    pub op: u32,
    /// When it reaches the device.
    pub arrives: u64,
    pub duration: u64,
    pub engine: Option<Engine>,
    pub after: Option<EventId>,
    pub kernel: Option<Box<Kernel>>,
}

pub(super) struct Finished {
    pub work: Queued,
    pub start: u64,
    pub end: u64,
}

#[derive(Default)]
struct Stream {
    queue: VecDeque<Queued>,
    /// The row of every op ever queued. An event's position counts these.
    ops: Vec<u32>,
    /// When each finished op ended.
    ends: Vec<u64>,
    /// When the op at the front started and will end, once it is running.
    running: Option<(u64, u64)>,
    is_off_device: bool,
}

impl Stream {
    fn computes(&self, work: &Queued) -> bool {
        !self.is_off_device && work.engine.is_none() && work.duration > 0
    }
}

#[derive(Default)]
pub(super) struct Streams {
    streams: Vec<Stream>,
    /// The streams with work queued, in order.
    busy: Vec<StreamId>,
    engine_free_at: [u64; 2],
    /// The stretches in which the device ran some kernel, apart and in order; and their sum.
    stretches: Vec<(u64, u64)>,
    busy_time: u64,
}

impl Streams {
    pub fn push(&mut self, id: StreamId, work: Queued) {
        if self.streams.len() <= id.0 as usize {
            self.streams.resize_with(id.0 as usize + 1, Stream::default);
        }
        let stream = &mut self.streams[id.0 as usize];
        stream.ops.push(work.op);
        stream.queue.push_back(work);
        if let Err(place) = self.busy.binary_search(&id) {
            self.busy.insert(place, id);
        }
    }

    /// The point after everything queued on a stream so far.
    pub fn tail(&self, stream: StreamId) -> EventId {
        EventId {
            stream,
            position: self
                .streams
                .get(stream.0 as usize)
                .map_or(0, |stream| stream.ops.len() as u64),
        }
    }

    pub fn tails(&self) -> Vec<EventId> {
        (0..self.streams.len() as u32)
            .map(StreamId)
            .filter(|&id| self.is_on_device(id))
            .map(|id| self.tail(id))
            .collect()
    }

    /// A new stream, numbered from `first`.
    pub fn add(&mut self, first: u32, is_on_device: bool) -> StreamId {
        self.streams.resize_with(self.streams.len().max(first as usize), Stream::default);
        self.streams.push(Stream { is_off_device: !is_on_device, ..Stream::default() });
        StreamId(self.streams.len() as u32 - 1)
    }

    pub fn is_on_device(&self, id: StreamId) -> bool {
        !self.streams[id.0 as usize].is_off_device
    }

    /// With the part until `now` of kernels that are still running.
    pub fn busy_time(&self, now: u64) -> u64 {
        let running = self
            .busy
            .iter()
            .map(|id| &self.streams[id.0 as usize])
            .filter(|stream| stream.computes(&stream.queue[0]));
        let since = running
            .filter_map(|stream| Some(stream.running.or_else(|| self.earliest(stream))?.0))
            .min()
            .unwrap_or(now);
        let counted = self
            .stretches
            .iter()
            .rev()
            .take_while(|&&(_, end)| end > since)
            .map(|&(start, end)| end - start.max(since));
        self.busy_time + now.saturating_sub(since).saturating_sub(counted.sum())
    }

    /// When the stream passed the event, if it has.
    pub fn passed_at(&self, event: EventId) -> Option<u64> {
        let Some(last) = event.position.checked_sub(1) else { return Some(0) };
        self.streams[event.stream.0 as usize].ends.get(last as usize).copied()
    }

    /// The row of the last op before the event.
    pub fn op_before(&self, event: EventId) -> Option<u32> {
        event
            .position
            .checked_sub(1)
            .map(|last| self.streams[event.stream.0 as usize].ops[last as usize])
    }

    /// When the front op of a stream can begin, and when its wait, if it is one, is over.
    fn earliest(&self, stream: &Stream) -> Option<(u64, u64)> {
        let front = stream.queue.front()?;
        let engine = front.engine.map_or(0, |engine| self.engine_free_at[engine as usize]);
        let start = front.arrives.max(engine).max(stream.ends.last().copied().unwrap_or(0));
        Some((start, start.max(front.after.map_or(Some(0), |event| self.passed_at(event))?)))
    }

    /// Runs the clock to the next end of an op, unless that lies past `horizon`.
    pub fn finish_next(&mut self, horizon: u64) -> Option<Finished> {
        loop {
            let next_change = |&id: &StreamId| {
                let stream = &self.streams[id.0 as usize];
                Some((stream.running.or_else(|| self.earliest(stream))?.1, id))
            };
            let (_, id) = self
                .busy
                .iter()
                .filter_map(next_change)
                .min()
                .filter(|&(time, _)| time <= horizon)?;
            let stream = &self.streams[id.0 as usize];
            if let Some((start, end)) = stream.running {
                return Some(self.retire(id, start, end));
            }
            let (start, unblocked) = self.earliest(stream)?;
            let end = unblocked.saturating_add(stream.queue[0].duration);
            if let Some(engine) = stream.queue[0].engine {
                self.engine_free_at[engine as usize] = end;
            }
            self.streams[id.0 as usize].running = Some((start, end));
        }
    }

    /// The front op of each stream that has one, how many are queued, and whether it can run.
    pub fn fronts(&self) -> impl Iterator<Item = (StreamId, &Queued, usize, bool)> {
        self.busy.iter().map(|&id| {
            let stream = &self.streams[id.0 as usize];
            (id, &stream.queue[0], stream.queue.len(), self.earliest(stream).is_some())
        })
    }

    /// Runs a stream's front op now, whatever the clock would have chosen.
    pub fn finish_front(&mut self, id: StreamId, now: u64) -> Finished {
        let stream = &self.streams[id.0 as usize];
        let earliest = self.earliest(stream).map_or(now, |(start, _)| start.min(now));
        let front = &stream.queue[0];
        // A wait has stood at the front since the op before it ended.
        let start = if front.after.is_some() { earliest } else { now };
        let end = now.saturating_add(front.duration);
        self.retire(id, start, end)
    }

    fn retire(&mut self, id: StreamId, start: u64, end: u64) -> Finished {
        let stream = &mut self.streams[id.0 as usize];
        let work = stream.queue.pop_front().expect("a busy stream has work");
        stream.running = None;
        stream.ends.push(end);
        if stream.computes(&work) {
            let mut merged = (start, end);
            while let Some((from, to)) = self.stretches.pop_if(|(_, to)| *to >= merged.0) {
                (merged, self.busy_time) =
                    ((from.min(merged.0), to.max(merged.1)), self.busy_time - (to - from));
            }
            self.busy_time += merged.1 - merged.0;
            self.stretches.push(merged);
        }
        if stream.queue.is_empty() {
            self.busy.retain(|&other| other != id);
        }
        Finished { work, start, end }
    }
}

//! From plain data to a snapshot, checking every figure.

use super::document::{Document, Key, Value};
use super::stacks::Frame;
use super::{Action, Entry, Live, Snapshot, Stack};
use crate::FileError;
use millpond_core::alloc::{HeldRange, StreamId};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

const MAX_ROWS: usize = 10_000_000;
const MAX_FRAMES: usize = 256;
const MAX_FRAMES_IN_ALL: usize = 20_000_000;
const MAX_DEVICES: usize = 1_024;
const MAX_STREAMS: usize = 1_024;
/// Sums of this many rows of such sizes stay in range.
const MAX_SIZE: u64 = 1 << 40;
const MAX_ADDRESS: u64 = 1 << 59;

struct Reader<'a> {
    document: &'a Document,
    snapshot: Snapshot,
    /// Numbered in order of appearance, after the default one.
    streams: FxHashMap<i64, StreamId>,
    stacks: FxHashMap<Value, Stack>,
    frames: FxHashMap<Value, u32>,
    rows: usize,
    is_expandable: bool,
}

fn past_limit(limit: &str) -> FileError {
    FileError::at(0, format!("the snapshot passes the limit of {limit}"))
}

pub(super) fn snapshot(document: &Document, wanted: Option<usize>) -> Result<Snapshot, FileError> {
    let top = |key| document.field(document.root, key);
    // The oldest snapshots are only the list of segments.
    let first = document.list(document.root).first();
    let is_bare = first.is_some_and(|&first| document.field(first, Key::TotalSize) != Value::OTHER);
    let segments = if is_bare { document.root } else { top(Key::Segments) };
    if !segments.is_list() {
        return Err(FileError::at(0, "this is not a memory snapshot: it has no list of `segments`"));
    }
    let (segments, traces) = (document.list(segments), document.list(top(Key::DeviceTraces)));
    let history_of = |device: usize| traces.get(device).map_or(&[][..], |&trace| document.list(trace));
    let device_of = |segment| document.integer(document.field(segment, Key::Device)).unwrap_or(0) as usize;
    let traced = (0..traces.len()).filter(|&device| !history_of(device).is_empty());
    let devices: BTreeSet<usize> = traced.chain(segments.iter().map(|&segment| device_of(segment))).collect();
    if devices.len() > MAX_DEVICES {
        return Err(past_limit("1,024 devices"));
    }
    if let Some(device) = wanted.filter(|device| !devices.contains(device)) {
        return Err(FileError::at(0, format!("the snapshot has nothing on device {device}")));
    }
    let longest = devices.iter().rev().copied().max_by_key(|&device| history_of(device).len());
    let device = wanted.or(longest).unwrap_or(0);
    let others = devices.iter().filter(|&&other| other != device);
    let other_failure = others
        .flat_map(|&other| history_of(other).iter().map(move |&entry| (other, entry)))
        .take(MAX_ROWS)
        .find(|&(_, entry)| document.bytes(document.field(entry, Key::Action)) == b"oom")
        .map(|(other, _)| other);
    let history = Vec::with_capacity(history_of(device).len().min(MAX_ROWS));
    let snapshot = Snapshot { device, devices: Vec::from_iter(devices), other_failure, history, ..Snapshot::default() };
    let (streams, (stacks, frames, rows, is_expandable)) = ([(0, StreamId::DEFAULT)], Default::default());
    let mut reader =
        Reader { document, snapshot, streams: streams.into_iter().collect(), stacks, frames, rows, is_expandable };
    for (index, &segment) in segments.iter().enumerate().filter(|&(_, &segment)| device_of(segment) == device) {
        reader.segment(index, segment)?;
    }
    history_of(device).iter().enumerate().try_for_each(|(index, &entry)| reader.entry(index, entry))?;
    Ok(Snapshot { conf: reader.conf(top(Key::Settings)), ..reader.snapshot })
}

impl Reader<'_> {
    /// The recorded text, with what the rest of the file implies.
    fn conf(&self, settings: Value) -> String {
        let text = self.document.text(self.document.field(settings, Key::Conf));
        let max_split = self.document.integer(self.document.field(settings, Key::MaxSplitSize));
        let implied = [
            ("expandable_segments", self.is_expandable.then(|| "True".to_owned())),
            ("max_split_size_mb", max_split.filter(|&bytes| bytes > 0).map(|bytes| (bytes >> 20).to_string())),
        ];
        let implied = implied
            .into_iter()
            .filter(|(key, _)| !text.contains(key))
            .filter_map(|(key, value)| Some(format!("{key}:{}", value?)));
        Some(text.clone()).filter(|text| !text.is_empty()).into_iter().chain(implied).collect::<Vec<_>>().join(",")
    }

    fn count_row(&mut self) -> Result<(), FileError> {
        self.rows += 1;
        if self.rows > MAX_ROWS { Err(past_limit("10,000,000 segments, blocks and events")) } else { Ok(()) }
    }

    fn number(&self, record: Value, key: Key, most: u64, (row, index): (&str, usize)) -> Result<u64, FileError> {
        let found = self.document.integer(self.document.field(record, key)).and_then(|found| found.try_into().ok());
        found.filter(|&found| found <= most).ok_or_else(|| {
            FileError::at(0, format!("in {row} {index}, `{}` should be a whole number from 0 to {most}", key.text()))
        })
    }

    fn stream(&mut self, record: Value) -> Result<StreamId, FileError> {
        let (handle, next) = (self.document.integer(self.document.field(record, Key::Stream)), self.streams.len());
        let stream = *self.streams.entry(handle.unwrap_or(0)).or_insert(StreamId(next as u32));
        if self.streams.len() > MAX_STREAMS { Err(past_limit("1,024 streams")) } else { Ok(stream) }
    }

    fn stack(&mut self, record: Value) -> Result<Stack, FileError> {
        let (document, stacks) = (self.document, &mut self.snapshot.stacks);
        let list = document.field(record, Key::Frames);
        let stack = *self.stacks.entry(list).or_insert_with(|| {
            let frames = document.list(list).iter().take(MAX_FRAMES).map(|&frame| {
                *self.frames.entry(frame).or_insert_with(|| {
                    let [file, function] =
                        [Key::Filename, Key::Name].map(|key| document.text(document.field(frame, key)));
                    let line = document.integer(document.field(frame, Key::Line)).and_then(|line| line.try_into().ok());
                    stacks.add_frame(Frame { file, function, line: line.unwrap_or(0) })
                })
            });
            let frames = frames.collect();
            stacks.add(frames)
        });
        let is_too_much = stacks.frames_in_all > MAX_FRAMES_IN_ALL || self.frames.len() > MAX_FRAMES_IN_ALL / 20;
        if is_too_much {
            Err(past_limit("20,000,000 frames in stacks, 1,000,000 of them different"))
        } else {
            Ok(stack)
        }
    }

    fn segment(&mut self, index: usize, segment: Value) -> Result<(), FileError> {
        let (document, place) = (self.document, ("segment", index));
        let address = self.number(segment, Key::Address, MAX_ADDRESS, place)?;
        let size = self.number(segment, Key::TotalSize, MAX_SIZE, place)?;
        let (stream, mut next) = (self.stream(segment)?, address);
        self.count_row()?;
        self.is_expandable |= document.integer(document.field(segment, Key::IsExpandable)) == Some(1);
        let mut pool = document.list(document.field(segment, Key::PoolId)).iter().take(2);
        self.snapshot.has_private_pools |= pool.any(|&part| document.integer(part).is_some_and(|part| part != 0));
        let is_small = document.bytes(document.field(segment, Key::SegmentType)) == b"small";
        self.snapshot.segments.insert(address, HeldRange { address, size, stream, is_small });
        for &block in document.list(document.field(segment, Key::Blocks)) {
            self.count_row()?;
            let has_address = document.field(block, Key::Address) != Value::OTHER;
            let address = if has_address { self.number(block, Key::Address, MAX_ADDRESS, place)? } else { next };
            let size = self.number(block, Key::Size, MAX_SIZE, place)?;
            let state = document.bytes(document.field(block, Key::State));
            if state.starts_with(b"active") {
                let requested = self.number(block, Key::RequestedSize, size, place).ok().filter(|&bytes| bytes > 0);
                let stack =
                    self.stack(*document.list(document.field(block, Key::History)).first().unwrap_or(&block))?;
                let (requested, is_pending) = (requested.unwrap_or(size), state != b"active_allocated");
                self.snapshot.live.insert(address, Live { requested, size: Some(size), stream, stack, is_pending });
            }
            next = (address + size).min(MAX_ADDRESS);
        }
        Ok(())
    }

    fn entry(&mut self, index: usize, entry: Value) -> Result<(), FileError> {
        let name = self.document.bytes(self.document.field(entry, Key::Action));
        self.count_row()?;
        let action = match name {
            b"alloc" => Action::Allocate,
            b"free_requested" => Action::RequestFree,
            b"free_completed" | b"free" => Action::Free,
            b"segment_alloc" | b"segment_map" => Action::Acquire,
            b"segment_free" | b"segment_unmap" => Action::Release,
            b"oom" => Action::Fail,
            _ => return Ok(()),
        };
        self.is_expandable |= name.ends_with(b"map");
        let read = |key, most| self.number(entry, key, most, ("event", index));
        let (address, size) = match action {
            Action::Fail => (read(Key::DeviceFree, MAX_SIZE)?, read(Key::Size, 1 << 60)?),
            _ => (read(Key::Addr, MAX_ADDRESS)?, read(Key::Size, MAX_SIZE)?),
        };
        let is_request = matches!(action, Action::Allocate | Action::Fail);
        let (stream, stack) = (self.stream(entry)?, if is_request { self.stack(entry)? } else { Stack::default() });
        self.snapshot.history.push(Entry { action, address, size, stream, stack });
        Ok(())
    }
}

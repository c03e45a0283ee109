//! One device's part of a PyTorch memory snapshot.

mod document;
mod pickle;
mod rewind;

pub(crate) use rewind::Moment;

use crate::FileError;
use document::{Document, Value};
use millpond_core::alloc::{HeldRange, StreamId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const MAX_ROWS: usize = 10_000_000;
const MAX_FRAMES: usize = 256;
/// Sums of this many rows of such sizes stay in range.
const MAX_SIZE: u64 = 1 << 40;
const MAX_ADDRESS: u64 = 1 << 59;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Allocate,
    RequestFree,
    Free,
    Acquire,
    Release,
    /// Its `address` is the device's free bytes.
    Fail,
}

/// The frames that a block was allocated in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Stack(Value);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub action: Action,
    pub address: u64,
    pub size: u64,
    pub stream: StreamId,
    pub stack: Stack,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Live {
    pub requested: u64,
    /// `None` where only the history tells of it.
    pub size: Option<u64>,
    pub stream: StreamId,
    pub stack: Stack,
    pub is_pending: bool,
}

#[derive(Default)]
pub(crate) struct Snapshot<'a> {
    document: Document<'a>,
    pub device: usize,
    /// As `PYTORCH_CUDA_ALLOC_CONF` would give the recorded settings.
    pub conf: String,
    pub has_private_pools: bool,
    /// Another device on which a request failed.
    pub other_failure: Option<usize>,
    pub history: Vec<Entry>,
    segments: BTreeMap<u64, HeldRange>,
    live: BTreeMap<u64, Live>,
}

/// Numbers streams in order of appearance, and counts rows.
#[derive(Default)]
struct Reader {
    streams: FxHashMap<i64, StreamId>,
    rows: usize,
    is_expandable: bool,
}

impl Reader {
    fn stream(&mut self, handle: Option<i64>) -> StreamId {
        let next = StreamId(self.streams.len() as u32);
        *self.streams.entry(handle.unwrap_or(0)).or_insert(next)
    }

    fn count_row(&mut self) -> Result<(), FileError> {
        self.rows += 1;
        let refusal = || FileError::at(0, "the snapshot passes the limit of 10,000,000 segments, blocks and events");
        if self.rows > MAX_ROWS { Err(refusal()) } else { Ok(()) }
    }
}

fn number(document: &Document<'_>, value: Value, most: u64, place: (&str, usize, &str)) -> Result<u64, FileError> {
    let found = document.integer(value).and_then(|number| u64::try_from(number).ok()).filter(|&number| number <= most);
    let (row, index, key) = place;
    found
        .ok_or_else(|| FileError::at(0, format!("in {row} {index}, `{key}` should be a whole number from 0 to {most}")))
}

impl<'a> Snapshot<'a> {
    /// `None` if the bytes are not a pickle.
    pub fn from_pickle(bytes: &'a [u8], device: Option<usize>) -> Option<Result<Self, FileError>> {
        pickle::resembles(bytes).then(|| Self::new(pickle::read(bytes)?, device))
    }

    pub fn from_json(text: &'a str, device: Option<usize>) -> Result<Self, FileError> {
        Self::new(Document::from_json(text)?, device)
    }

    fn new(document: Document<'a>, device: Option<usize>) -> Result<Self, FileError> {
        let [segments, traces, settings] =
            document.fields(document.root, ["segments", "device_traces", "allocator_settings"]);
        // The oldest snapshots are only the list of segments.
        let is_bare = document
            .list(document.root)
            .first()
            .is_some_and(|&first| document.fields(first, ["total_size"]) != [Value::Other]);
        let segments = if is_bare { document.root } else { segments };
        if !matches!(segments, Value::List(_)) {
            return Err(FileError::at(0, "this is not a memory snapshot: it has no list of `segments`"));
        }
        let (segments, traces) = (document.list(segments), document.list(traces));
        let device_of =
            |segment: Value| document.integer(document.fields(segment, ["device"])[0]).unwrap_or(0) as usize;
        let longest = (0..traces.len())
            .rev()
            .max_by_key(|&index| document.list(traces[index]).len())
            .filter(|&index| !document.list(traces[index]).is_empty());
        let chosen = device.or(longest).or(segments.first().map(|&first| device_of(first))).unwrap_or(0);
        let (mut own, mut reader) = (Self { device: chosen, ..Self::default() }, Reader::default());
        for (index, &segment) in segments.iter().enumerate().filter(|&(_, &segment)| device_of(segment) == chosen) {
            own.read_segment(&document, &mut reader, index, segment)?;
        }
        for (index, &entry) in traces.get(chosen).map_or(&[][..], |&trace| document.list(trace)).iter().enumerate() {
            own.read_entry(&document, &mut reader, index, entry)?;
        }
        let others = traces.iter().enumerate().filter(|&(index, _)| index != chosen);
        let mut entries = others
            .flat_map(|(index, &trace)| document.list(trace).iter().map(move |&entry| (index, entry)))
            .take(MAX_ROWS);
        own.other_failure = entries
            .find(|&(_, entry)| document.bytes(document.fields(entry, ["action"])[0]) == b"oom")
            .map(|(index, _)| index);
        if device.is_some() && reader.rows == 0 {
            return Err(FileError::at(0, format!("the snapshot has nothing on device {chosen}")));
        }
        let [text, max_split] = document.fields(settings, ["PYTORCH_CUDA_ALLOC_CONF", "max_split_size"]);
        let text = document.text(text);
        let implied = [
            ("expandable_segments", reader.is_expandable.then(|| "True".to_owned())),
            (
                "max_split_size_mb",
                document.integer(max_split).filter(|&bytes| bytes > 0).map(|bytes| (bytes >> 20).to_string()),
            ),
        ];
        let implied = implied
            .into_iter()
            .filter(|(key, _)| !text.contains(key))
            .filter_map(|(key, value)| Some(format!("{key}:{}", value?)));
        own.conf =
            Some(text.clone()).filter(|text| !text.is_empty()).into_iter().chain(implied).collect::<Vec<_>>().join(",");
        Ok(Self { document, ..own })
    }

    fn read_segment(
        &mut self,
        document: &Document<'_>,
        reader: &mut Reader,
        index: usize,
        segment: Value,
    ) -> Result<(), FileError> {
        let keys = ["address", "total_size", "stream", "segment_type", "segment_pool_id", "is_expandable", "blocks"];
        let [address, size, stream, kind, pool, is_expandable, blocks] = document.fields(segment, keys);
        let read = |value, most, key| number(document, value, most, ("segment", index, key));
        let (address, size) = (read(address, MAX_ADDRESS, "address")?, read(size, MAX_SIZE, "total_size")?);
        let (stream, mut next) = (reader.stream(document.integer(stream)), address);
        reader.count_row()?;
        reader.is_expandable |= document.integer(is_expandable) == Some(1);
        self.has_private_pools |=
            document.list(pool).iter().take(2).any(|&part| document.integer(part).is_some_and(|part| part != 0));
        self.segments.insert(address, HeldRange { address, size, stream, is_small: document.bytes(kind) == b"small" });
        for &block in document.list(blocks) {
            reader.count_row()?;
            let [own, size, requested, state, frames, history] =
                document.fields(block, ["address", "size", "requested_size", "state", "frames", "history"]);
            let address = if own == Value::Other { next } else { read(own, MAX_ADDRESS, "address")? };
            let (size, state) = (read(size, MAX_SIZE, "size")?, document.bytes(state));
            let requested = read(requested, size, "requested_size").ok().filter(|&bytes| bytes > 0).unwrap_or(size);
            let stack =
                Stack(document.list(history).first().map_or(frames, |&old| document.fields(old, ["frames"])[0]));
            if state.starts_with(b"active") {
                self.live.insert(
                    address,
                    Live { requested, size: Some(size), stream, stack, is_pending: state != b"active_allocated" },
                );
            }
            next = (address + size).min(MAX_ADDRESS);
        }
        Ok(())
    }

    fn read_entry(
        &mut self,
        document: &Document<'_>,
        reader: &mut Reader,
        index: usize,
        entry: Value,
    ) -> Result<(), FileError> {
        let [name, address, size, stream, frames, free] =
            document.fields(entry, ["action", "addr", "size", "stream", "frames", "device_free"]);
        let name = document.bytes(name);
        reader.count_row()?;
        let action = match name {
            b"alloc" => Action::Allocate,
            b"free_requested" => Action::RequestFree,
            b"free_completed" | b"free" => Action::Free,
            b"segment_alloc" | b"segment_map" => Action::Acquire,
            b"segment_free" | b"segment_unmap" => Action::Release,
            b"oom" => Action::Fail,
            _ => return Ok(()),
        };
        reader.is_expandable |= name.ends_with(b"map");
        let read = |value, most, key| number(document, value, most, ("event", index, key));
        let (address, size) = match action {
            Action::Fail => (read(free, MAX_SIZE, "device_free")?, read(size, 1 << 60, "size")?),
            _ => (read(address, MAX_ADDRESS, "addr")?, read(size, MAX_SIZE, "size")?),
        };
        self.history.push(Entry {
            action,
            address,
            size,
            stream: reader.stream(document.integer(stream)),
            stack: Stack(frames),
        });
        Ok(())
    }

    /// The innermost frame of the user's own code, or failing that of any Python, or of anything.
    pub fn site(&self, Stack(frames): Stack) -> Option<String> {
        let document = &self.document;
        let frames = document
            .list(frames)
            .iter()
            .take(MAX_FRAMES)
            .map(|&frame| document.fields(frame, ["filename", "line", "name"]));
        let foreignness = |&[file, ..]: &[Value; 3]| {
            let file = document.text(file);
            (
                !file.ends_with(".py") && !file.starts_with("<ipython"),
                file.contains("-packages") || file.contains("/torch/"),
            )
        };
        let [file, line, name] = frames.min_by_key(foreignness)?;
        Some(format!("{}:{} in {}", document.text(file), document.integer(line).unwrap_or(0), document.text(name)))
    }
}

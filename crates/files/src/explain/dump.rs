//! The dump that TensorFlow's, XLA's and JAX's BFC allocator logs when it fails.
//!
//! Its lines may have been broken anywhere, so it is read as one text with no whitespace.

use super::figure::{LARGEST, leading_size};
use super::message::is_harmless;
use super::verdict::Figures;
use super::wrapping::Prefix;
use crate::trace::TraceWriter;
use millpond_core::alloc::{AllocatorKind, AllocatorSettings, Block, MAX_CAPACITY, Pool, StreamId};
use millpond_core::recording::{Recorder, Recording};

const OPENING: &str = "ranoutofmemorytryingtoallocate";
const SIZE_LABEL: &str = "ofsize";

/// The plain number of bytes, or the size such as `3.72GiB`, that a text begins with.
fn figure(text: &str) -> Option<u64> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',');
    let number = &text[..text.len() - rest.len()];
    match ["KiB", "MiB", "GiB", "TiB"].into_iter().find(|unit| rest.starts_with(unit)) {
        Some(unit) => leading_size(&format!("{number}{unit}").to_ascii_lowercase()),
        None => number.split(['.', ',']).next()?.parse().ok().map(|bytes: u64| bytes.min(LARGEST)),
    }
}

/// The figure after the first of these labels that has one.
fn labelled(text: &str, labels: &[&str]) -> Option<u64> {
    labels.iter().find_map(|label| figure(text.split_once(label)?.1))
}

/// Whether any digits that a line begins with are its own, and not the rest of a figure on the line
/// before.
fn begins_afresh(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_dated = rest.starts_with(['-', ':', '/']);
    rest.len() < line.len() && (is_dated || line.contains(".cc:") || line.contains("InUse:"))
}

fn joined(text: &str, prefix: &Prefix) -> String {
    let mut joined = String::new();
    for line in prefix.lines_without(text) {
        if begins_afresh(line) {
            joined.push('\n');
        }
        joined.extend(line.split_whitespace());
    }
    joined
}

#[derive(Clone, Copy)]
struct Chunk {
    block: Block,
    is_free: bool,
    begins_region: bool,
}

#[derive(Default)]
pub(super) struct Dump {
    /// By rising address.
    chunks: Vec<Chunk>,
    is_between_regions: bool,
    figures: Figures,
    limit: Option<u64>,
    /// What its own totals say, against which missing lines show.
    in_use: Option<u64>,
    regions: u64,
}

impl Dump {
    /// `start` ends with the chunk's state and address, as in `Freeat7f00` or `InUseat0x7f00next3`.
    fn note_chunk(&mut self, start: &str, size: u64) -> Option<()> {
        let start = start
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .strip_suffix("next")
            .unwrap_or(start);
        let words = start.trim_end_matches(|c: char| c.is_ascii_hexdigit());
        let state = words.trim_end_matches("0x").strip_suffix("at")?;
        let is_free = state.ends_with("Free");
        (is_free || state.ends_with("InUse") || state.ends_with("Chunk")).then_some(())?;
        let own = &mut self.figures;
        if is_free {
            own.cached = own.cached.saturating_add(size);
            own.usable_hole = own.usable_hole.max(size);
        } else {
            own.in_use = own.in_use.saturating_add(size);
        }
        let address = u64::from_str_radix(&start[words.len()..], 16).ok()?;
        ((1..=1 << 40).contains(&size) && address < 1 << 59).then_some(())?;
        let begins_region = std::mem::take(&mut self.is_between_regions);
        self.chunks.push(Chunk { block: Block { address, size }, is_free, begins_region });
        Some(())
    }

    fn new(request: u64, text: &str) -> Self {
        let mut dump = Self {
            figures: Figures { request, growth: request, ..Figures::default() },
            limit: labelled(text, &["memory_limit_:", "poollimit", "Limit:"]),
            in_use: labelled(text, &["in-usechunks:", "InUse:"]),
            ..Self::default()
        };
        for (place, _) in text.match_indices(SIZE_LABEL) {
            let Some(size) = figure(&text[place + SIZE_LABEL.len()..]) else { continue };
            if text[..place].ends_with("Nextregion") {
                dump.regions = dump.regions.saturating_add(size);
                dump.is_between_regions = true;
            } else {
                dump.note_chunk(&text[..place], size);
            }
        }
        dump.tidy()
    }

    /// Threads that log at once can repeat and reorder lines.
    fn tidy(mut self) -> Self {
        self.chunks.sort_by_cached_key(|chunk| chunk.block.address);
        self.chunks
            .dedup_by(|next, last| next.block.address < last.block.address + last.block.size);
        self
    }

    fn regions(&self) -> impl Iterator<Item = &[Chunk]> {
        self.chunks
            .chunk_by(|a, b| a.block.address + a.block.size == b.block.address && !b.begins_region)
    }

    /// The pool as the first step, and then the failure.
    pub fn record(&self) -> Option<Recording> {
        self.chunks.first()?;
        let figures = self.figures();
        let stream = StreamId::DEFAULT;
        let mut recorder = Recorder::for_import(figures.capacity, 1, self.chunks.len());
        for region in self.regions() {
            recorder.acquired(
                region[0].block.address,
                region.iter().map(|chunk| chunk.block.size).sum(),
                Pool::Region,
                stream,
            );
            for chunk in region.iter().filter(|chunk| !chunk.is_free) {
                recorder.allocated(chunk.block, chunk.block.size, stream, "in use");
            }
        }
        recorder.begin_here();
        recorder.set_time(1);
        recorder.failure_was_logged(figures.request, figures.growth, figures.device_free, stream);
        Some(recorder.finish(None))
    }

    /// Requests that lay the chunks end to end in one region, and then the one that failed.
    pub fn to_trace(&self) -> Option<String> {
        self.chunks.first()?;
        let mut settings = AllocatorSettings::default();
        let capacity = Some(self.figures().capacity.clamp(1, MAX_CAPACITY));
        settings.allocator = Some(AllocatorKind::Bfc);
        settings.capacity = capacity;
        settings.allow_growth = Some(false);
        // Otherwise a chunk would keep a rest that the next one needs.
        settings.fragmentation_fraction = Some(256.0 / settings.device_capacity().max(256) as f64);
        let mut writer = TraceWriter::new(&settings);
        let ids: Vec<i64> = self
            .chunks
            .iter()
            .map(|chunk| writer.allocate(chunk.block.size, StreamId::DEFAULT))
            .collect();
        self.chunks
            .iter()
            .zip(ids)
            .filter(|(chunk, _)| chunk.is_free)
            .for_each(|(_, id)| writer.free(id));
        writer.allocate(self.figures.request, StreamId::DEFAULT);
        Some(writer.text)
    }

    pub fn figures(&self) -> Figures {
        let pool = self.figures.in_use.saturating_add(self.figures.cached);
        let capacity = self.limit.unwrap_or(0).max(pool);
        // Totals that are printed to two decimals can seem a little above what has reached them.
        let excess = |total: u64, part: u64| {
            Some(total.saturating_sub(part)).filter(|&rest| rest > total / 200).unwrap_or(0)
        };
        let lacks_chunks = excess(self.regions, pool) > 0
            || excess(self.in_use.unwrap_or(0), self.figures.in_use) > 0;
        let is_incomplete = self.limit.is_none() || lacks_chunks;
        Figures {
            capacity,
            device_free: if is_incomplete { 0 } else { excess(capacity, pool) },
            is_incomplete,
            lacks_capacity: self.limit.is_none(),
            ..self.figures
        }
    }
}

/// Whether two figures are one request, which a message may not round up, and a dump may print to
/// two decimals.
fn is_same_request(first: u64, second: u64) -> bool {
    first.abs_diff(second) <= first / 100 + 256
}

fn last_dump(text: &str, wanted: Option<u64>) -> Option<Dump> {
    let mut end = text.len();
    for (place, _) in text.rmatch_indices(OPENING) {
        let rest = &text[place + OPENING.len()..end];
        // Such a warning has no dump, and another thread may log one in the middle of a dump.
        if is_harmless(rest) {
            continue;
        }
        end = place;
        let line = &rest[..rest.floor_char_boundary(60)];
        let Some(request) = labelled(line, &["(roundedto"]).or_else(|| figure(line)) else {
            continue;
        };
        if wanted.is_none_or(|wanted| is_same_request(wanted, request)) {
            return Some(Dump::new(request, rest))
                .filter(|dump| !dump.chunks.is_empty() || dump.limit.is_some());
        }
    }
    None
}

/// The last that is of this request, if any of it is there. The largest hole comes from the chunks,
/// since the log's own figure is often 0.
pub(super) fn read(text: &str, request: Option<u64>, prefix: Option<&Prefix>) -> Option<Dump> {
    // The prefix is only a guess, which the dump's own totals can check.
    let dumps = [&Prefix::NONE]
        .into_iter()
        .chain(prefix)
        .filter_map(|own| last_dump(&joined(text, own), request));
    dumps.max_by_key(|dump| (!dump.figures().is_incomplete, dump.chunks.len()))
}

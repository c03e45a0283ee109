//! The dump that TensorFlow's, XLA's and JAX's BFC allocator logs when it fails.

use super::figure::leading_size;
use super::verdict::Figures;
use crate::trace::TraceWriter;
use millpond_core::alloc::{AllocatorKind, AllocatorSettings, Block, MAX_CAPACITY, Pool, StreamId};
use millpond_core::recording::{Recorder, Recording};

pub(super) const OPENING: &str = "ran out of memory trying to allocate ";

/// A plain number of bytes, or a size such as `3.72GiB`, that follows a label.
fn figure(line: &str, label: &str) -> Option<u64> {
    let rest = line.split_once(label)?.1.trim_start();
    let word = rest.split(|c: char| c.is_whitespace() || c == '(').next()?;
    let digits = word.split(|c: char| !c.is_ascii_digit()).next()?;
    leading_size(&word.to_ascii_lowercase()).or_else(|| digits.parse().ok().map(|bytes: u64| bytes.min(1 << 60)))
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
    fn note_chunk(&mut self, line: &str) -> Option<()> {
        self.is_between_regions |= line.contains("Next region");
        let (state, rest) = line.split_once(" at ")?;
        let is_free = state.trim_end().ends_with("Free");
        (is_free || state.ends_with("InUse") || state.ends_with("Chunk")).then_some(())?;
        let address = u64::from_str_radix(rest.split(' ').next()?.trim_start_matches("0x"), 16).ok()?;
        let size = figure(rest, " of size ").filter(|size| (1..=1 << 40).contains(size) && address < 1 << 59)?;
        let begins_region = std::mem::take(&mut self.is_between_regions);
        self.chunks.push(Chunk { block: Block { address, size }, is_free, begins_region });
        Some(())
    }

    fn read_line(&mut self, line: &str) {
        self.note_chunk(line);
        let (own, first_of) =
            (&mut self.figures, |labels: &[&str]| labels.iter().find_map(|label| figure(line, label)));
        match figure(line, " of size ") {
            Some(size) if line.contains("Next region") => self.regions = self.regions.saturating_add(size),
            Some(size) if line.contains("Free ") && line.contains(" at ") => {
                (own.cached, own.usable_hole) = (own.cached.saturating_add(size), own.usable_hole.max(size))
            }
            Some(size) if line.contains("InUse at") || line.contains("Chunk at") => {
                own.in_use = own.in_use.saturating_add(size)
            }
            _ => {
                self.limit = self.limit.or_else(|| first_of(&["memory_limit_:", "pool limit", "Limit:"]));
                self.in_use = self.in_use.or_else(|| first_of(&["in-use chunks:", "InUse:"]));
            }
        }
    }

    /// Threads that log at once can repeat and reorder lines.
    fn tidy(mut self) -> Self {
        self.chunks.sort_by_key(|chunk| chunk.block.address);
        self.chunks.dedup_by(|next, last| next.block.address < last.block.address + last.block.size);
        self
    }

    fn regions(&self) -> impl Iterator<Item = &[Chunk]> {
        self.chunks.chunk_by(|a, b| a.block.address + a.block.size == b.block.address && !b.begins_region)
    }

    /// The pool as the first step, and then the failure.
    pub fn record(&self) -> Option<Recording> {
        self.chunks.first()?;
        let (figures, stream) = (self.figures(), StreamId::DEFAULT);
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
        (settings.allocator, settings.capacity, settings.allow_growth) =
            (Some(AllocatorKind::Bfc), capacity, Some(false));
        // Otherwise a chunk would keep a rest that the next one needs.
        settings.fragmentation_fraction = Some(256.0 / settings.device_capacity().max(256) as f64);
        let mut writer = TraceWriter::new(&settings);
        let ids: Vec<i64> =
            self.chunks.iter().map(|chunk| writer.allocate(chunk.block.size, StreamId::DEFAULT)).collect();
        self.chunks.iter().zip(ids).filter(|(chunk, _)| chunk.is_free).for_each(|(_, id)| writer.free(id));
        writer.allocate(self.figures.request, StreamId::DEFAULT);
        Some(writer.text)
    }

    pub fn figures(&self) -> Figures {
        let pool = self.figures.in_use.saturating_add(self.figures.cached);
        let capacity = self.limit.unwrap_or(0).max(pool);
        // Totals that are printed to two decimals can seem a little above what has reached them.
        let excess =
            |total: u64, part: u64| Some(total.saturating_sub(part)).filter(|&rest| rest > total / 200).unwrap_or(0);
        let lacks_chunks = excess(self.regions, pool) > 0 || excess(self.in_use.unwrap_or(0), self.figures.in_use) > 0;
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

/// That of the last failure, if any of it is there. The largest hole comes from the chunks, since the log's own figure
/// is often 0.
pub(super) fn read(text: &str) -> Option<Dump> {
    let mut last = None::<Dump>;
    for line in text.lines() {
        // A request that its caller can do without, as in autotuning, gets a warning of this form and no dump.
        let request = figure(line, OPENING).filter(|_| !line.contains("freed_by_count"));
        if let Some(request) = request.map(|request| figure(line, "(rounded to ").unwrap_or(request)) {
            last =
                Some(Dump { figures: Figures { request, growth: request, ..Figures::default() }, ..Dump::default() });
        }
        last.iter_mut().for_each(|dump| dump.read_line(line));
    }
    last.filter(|dump| !dump.chunks.is_empty() || dump.limit.is_some()).map(Dump::tidy)
}

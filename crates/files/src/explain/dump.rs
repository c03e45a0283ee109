//! The dump that TensorFlow's, XLA's and JAX's BFC allocator logs when it fails.

use super::message::size;
use super::verdict::Figures;

const OPENING: &str = "ran out of memory trying to allocate ";

/// A plain number of bytes, or a size such as `3.72GiB`, that follows a label.
fn figure(line: &str, label: &str) -> Option<u64> {
    let rest = line.split_once(label)?.1.trim_start();
    let (number, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
    let unit = rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or("");
    size(number.trim_end_matches('.'), if unit.is_empty() { "B" } else { unit })
}

#[derive(Clone, Copy, Default)]
struct Dump {
    /// Where it begins in the text.
    start: usize,
    figures: Figures,
    limit: Option<u64>,
    /// What its own totals say, against which missing lines show.
    in_use: Option<u64>,
    regions: u64,
}

impl Dump {
    fn read_line(&mut self, line: &str) {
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

    fn figures(self) -> Figures {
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
            ..self.figures
        }
    }
}

/// The last failure, and where it begins. Its largest hole comes from the chunks, since the log's own figure is often 0.
pub(super) fn read(text: &str) -> Option<(usize, Figures)> {
    let (mut last, mut start) = (None::<Dump>, 0);
    for line in text.split_inclusive('\n') {
        // A request that its caller can do without, as in autotuning, gets a warning of this form and no dump.
        let request = figure(line, OPENING).filter(|_| !line.contains("freed_by_count"));
        if let Some(request) = request.map(|request| figure(line, "(rounded to ").unwrap_or(request)) {
            last = Some(Dump {
                start,
                figures: Figures { request, growth: request, ..Figures::default() },
                ..Dump::default()
            });
        }
        last.iter_mut().for_each(|dump| dump.read_line(line));
        start += line.len();
    }
    last.map(|dump| (dump.start, dump.figures()))
}

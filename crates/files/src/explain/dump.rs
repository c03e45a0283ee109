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

/// The last dump that lists chunks, or else the last failure. Its largest hole comes from the chunks, since the log's
/// own figure is often 0.
pub(super) fn read(text: &str) -> Option<Figures> {
    let mut dumps: Vec<(Figures, Option<u64>)> = Vec::new();
    for line in text.lines() {
        if let Some(request) = figure(line, OPENING) {
            let request = figure(line, "(rounded to ").unwrap_or(request);
            dumps.retain(|(dump, _)| dump.in_use > 0 || dump.cached > 0);
            dumps.drain(..dumps.len().saturating_sub(1));
            dumps.push((Figures { request, growth: request, is_incomplete: true, ..Figures::default() }, None));
        }
        let Some((dump, limit)) = dumps.last_mut() else { continue };
        let chunk = figure(line, " of size ").filter(|_| line.contains(" at "));
        match chunk {
            Some(size) if line.contains("Free ") => {
                (dump.cached, dump.usable_hole) = (dump.cached.saturating_add(size), dump.usable_hole.max(size));
            }
            Some(size) if line.contains("InUse at") || line.contains("Chunk at") => {
                dump.in_use = dump.in_use.saturating_add(size)
            }
            _ => {
                *limit = limit
                    .or_else(|| ["memory_limit_:", "pool limit", "Limit:"].iter().find_map(|label| figure(line, label)))
            }
        }
    }
    let (dump, limit) = *dumps.iter().rfind(|(dump, limit)| dump.in_use > 0 || limit.is_some()).or(dumps.last())?;
    let pool = dump.in_use.saturating_add(dump.cached);
    let capacity = limit.unwrap_or(0).max(pool);
    // A limit that is printed to two decimals can seem a little above a pool that has reached it.
    let device_free = Some(capacity - pool).filter(|&rest| rest > capacity / 200).unwrap_or(0);
    Some(Figures { capacity, device_free, is_incomplete: limit.is_none(), ..dump })
}

//! Which bytes of each allocation have been written.

use super::footprint::Footprint;
use crate::Buffer;
use std::collections::BTreeMap;

/// An allocation written in more scattered pieces than this is taken to be wholly written.
const MOST_PIECES: u64 = 500_000;

#[derive(Clone, Default)]
enum Coverage {
    #[default]
    Nothing,
    /// The start and end of each piece, and how many were ever added.
    Pieces(Box<(BTreeMap<u64, u64>, u64)>),
    Whole,
}

#[derive(Default)]
pub(super) struct Written(Vec<Coverage>);

impl Written {
    pub fn is_whole(&self, allocation: u32) -> bool {
        matches!(self.0.get(allocation as usize), Some(Coverage::Whole))
    }

    pub fn is_untouched(&self, allocation: u32) -> bool {
        matches!(self.0.get(allocation as usize), None | Some(Coverage::Nothing))
    }

    pub fn add(&mut self, allocation: u32, buffer: &Buffer, footprint: &Footprint, work: &mut u64) {
        if self.0.len() <= allocation as usize {
            self.0.resize(allocation as usize + 1, Coverage::Nothing);
        }
        let coverage = &mut self.0[allocation as usize];
        let whole = buffer.address..buffer.address + buffer.bytes;
        let (mut pieces, added) = match std::mem::replace(coverage, Coverage::Whole) {
            _ if footprint.is_solid() && footprint.span() == whole => return,
            Coverage::Whole => return,
            Coverage::Nothing => Default::default(),
            Coverage::Pieces(state) => *state,
        };
        let added = footprint.run_count().saturating_add(added);
        if added > MOST_PIECES {
            return;
        }
        for mut run in footprint.runs() {
            *work += 16;
            while let Some((&start, &end)) =
                pieces.range(..=run.end).next_back().filter(|&(_, &end)| end >= run.start)
            {
                pieces.remove(&start);
                run = start.min(run.start)..end.max(run.end);
            }
            pieces.insert(run.start, run.end);
        }
        if pieces.get(&whole.start) != Some(&whole.end) {
            *coverage = Coverage::Pieces(Box::new((pieces, added)));
        }
    }

    pub fn covers(&self, allocation: u32, footprint: &Footprint, work: &mut u64) -> bool {
        let pieces = match self.0.get(allocation as usize) {
            Some(Coverage::Whole) => return true,
            Some(Coverage::Pieces(state)) => &state.0,
            _ => return false,
        };
        let span = footprint.span();
        let mut gap_start = pieces
            .range(..=span.start)
            .next_back()
            .map_or(span.start, |(_, &end)| end.max(span.start));
        let later = pieces.range(span.start + 1..span.end).map(|(&start, &end)| (start, end));
        later.chain([(span.end, span.end)]).all(|(start, end)| {
            let gap = std::mem::replace(&mut gap_start, end)..start;
            gap.is_empty() || !footprint.overlaps(&Footprint::solid(gap), work)
        })
    }
}

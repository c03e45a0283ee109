//! A real job's memory by the places in its program that allocated it.

mod flame;
mod holdings;
mod live;
mod piles;
mod words;

pub use holdings::{Change, Holding, changes};
pub use piles::{Pile, Piles};

use crate::Viewer;
use crate::palette::{NEUTRAL, TENSORS};
use millpond_core::recording::{NEVER, Recording, Step, StepKind};
use plotters::style::RGBColor;

/// So many sites get a band of their own in the picture of live memory, and the rest share one.
const BANDS: usize = TENSORS.len();
/// The bands' levels are kept for one step in so many.
const STRIDE: usize = 32;

type Levels = [u64; BANDS + 1];

/// A place in a table of frames or stacks that has one more row, in front, for [`NEVER`].
fn slot(id: u32) -> usize {
    id.wrapping_add(1) as usize
}

/// The stacks that a search picks, made ready to draw.
pub struct Sites {
    /// By slot.
    is_picked: Vec<bool>,
    band_of_stack: Vec<u8>,
    hides_compiled_code: bool,
    /// The site of each band, with the longest-lived lowest.
    bands: Vec<u32>,
    /// For each stride: the levels just before it, and its step with the most allocated.
    strides: Vec<(Levels, u32)>,
}

/// The sites of the picked stacks, with those first that fill the most of the run and of its
/// telling step. Each has the mean life of its bytes.
fn ranked(recording: &Recording, telling: u32, is_picked: impl Fn(u32) -> bool) -> Vec<(u32, f64)> {
    let mut totals = vec![[0.0; 3]; recording.frames().len() + 1];
    let end = recording.last_step() + 1;
    for block in recording.allocations().iter().filter(|block| is_picked(block.stack)) {
        let [bytes, area, at_telling] = &mut totals[slot(recording.site_of(block.stack))];
        *bytes += block.size as f64;
        *area += block.size as f64 * f64::from(block.freed.min(end) - block.born) / f64::from(end);
        *at_telling +=
            if (block.born..block.freed).contains(&telling) { block.size as f64 } else { 0.0 };
    }
    let mut sites: Vec<usize> = (0..totals.len()).filter(|&site| totals[site][0] > 0.0).collect();
    sites.sort_by(|&a, &b| (totals[b][1] + totals[b][2]).total_cmp(&(totals[a][1] + totals[a][2])));
    sites
        .into_iter()
        .map(|site| ((site as u32).wrapping_sub(1), totals[site][1] / totals[site][0]))
        .collect()
}

/// Each site's place in the palette, by slot. The largest get different colours.
#[derive(Clone)]
pub(crate) struct Colours(Vec<u8>);

impl Colours {
    pub fn of(recording: &Recording, telling: u32) -> Self {
        let mut colours = vec![0; recording.frames().len() + 1];
        for (rank, (site, _)) in
            ranked(recording, telling, |_| recording.is_imported()).into_iter().enumerate()
        {
            colours[slot(site)] = (rank % TENSORS.len()) as u8;
        }
        Self(colours)
    }

    pub fn of_site(&self, site: u32) -> u8 {
        self.0[slot(site)]
    }
}

impl Sites {
    fn apply(&self, recording: &Recording, step: &Step, levels: &mut Levels) {
        if matches!(step.kind, StepKind::Allocate | StepKind::Free) {
            let block = recording.allocation(step.subject);
            let level = &mut levels[usize::from(self.band_of_stack[slot(block.stack)])];
            *level =
                if step.kind == StepKind::Free { *level - block.size } else { *level + block.size };
        }
    }

    fn levels_at(&self, recording: &Recording, step: u32) -> Levels {
        let stride = step as usize / STRIDE;
        let mut levels = self.strides[stride].0;
        recording.steps()[stride * STRIDE..=step as usize]
            .iter()
            .for_each(|step| self.apply(recording, step, &mut levels));
        levels
    }

    /// Of these steps, the one with the most allocated.
    fn fullest(&self, recording: &Recording, first: u32, last: u32) -> u32 {
        let whole = (first as usize).div_ceil(STRIDE)..(last as usize + 1) / STRIDE;
        let (head, tail) = match whole.is_empty() {
            true => (first..last + 1, last..last + 1),
            false => (first..(whole.start * STRIDE) as u32, (whole.end * STRIDE) as u32..last + 1),
        };
        let middle =
            self.strides.get(whole).unwrap_or_default().iter().map(|&(_, fullest)| fullest);
        head.chain(middle)
            .chain(tail)
            .max_by_key(|&step| recording.step(step).allocated)
            .unwrap_or(last)
    }
}

impl Viewer {
    /// Picks the stacks that have a frame with `query` in its `file:line in function`, in any case.
    /// An empty one picks all. With `hides_compiled_code`, a stack that has any Python is shown
    /// without its other frames.
    pub fn sites(&self, query: &str, hides_compiled_code: bool) -> Sites {
        let recording = &self.recording;
        let query = query.trim().to_lowercase();
        let has_query =
            |frame: u32| query.is_empty() || self.frame_text(frame).to_lowercase().contains(&query);
        let frames: Vec<bool> = (0..recording.frames().len() as u32).map(has_query).collect();
        let mut is_picked = vec![query.is_empty()];
        recording.stacks().iter().for_each(|stack| {
            is_picked.push(frames[stack.frame as usize] || is_picked[slot(stack.caller)])
        });
        let mut bands = ranked(recording, self.telling_step(), |stack| is_picked[slot(stack)]);
        bands.truncate(BANDS);
        bands.sort_by(|a, b| b.1.total_cmp(&a.1));
        let bands: Vec<u32> = bands.into_iter().map(|(site, _)| site).collect();
        let band_of = |stack: u32| {
            bands
                .iter()
                .position(|&site| site == recording.site_of(stack) && is_picked[slot(stack)])
        };
        let band_of_stack = [NEVER]
            .into_iter()
            .chain(0..recording.stacks().len() as u32)
            .map(|stack| band_of(stack).unwrap_or(BANDS) as u8)
            .collect();
        let mut sites =
            Sites { is_picked, band_of_stack, hides_compiled_code, bands, strides: Vec::new() };
        let mut levels = Levels::default();
        for block in recording.allocations().iter().take_while(|block| block.born == 0) {
            levels[usize::from(sites.band_of_stack[slot(block.stack)])] += block.size;
        }
        for (stride, steps) in recording.steps().chunks(STRIDE).enumerate() {
            let fullest = (0..steps.len()).max_by_key(|&step| steps[step].allocated).unwrap_or(0);
            sites.strides.push((levels, (stride * STRIDE + fullest) as u32));
            steps.iter().for_each(|step| sites.apply(recording, step, &mut levels));
        }
        sites
    }

    fn site_colour(&self, site: u32) -> RGBColor {
        if site == NEVER { NEUTRAL } else { TENSORS[usize::from(self.site_colours.of_site(site))] }
    }

    /// The stack, the count and the bytes of the picked blocks that are live after `step`, by
    /// stack.
    fn live_stacks(&self, sites: Option<&Sites>, step: u32) -> Vec<(u32, u64, u64)> {
        let mut totals = std::collections::BTreeMap::<u32, (u64, u64)>::new();
        for block in
            self.recording.allocations_at(step).into_iter().map(|id| self.recording.allocation(id))
        {
            if block.freed > step && sites.is_none_or(|sites| sites.is_picked[slot(block.stack)]) {
                let (blocks, bytes) = totals.entry(block.stack).or_default();
                *blocks += 1;
                *bytes += block.size;
            }
        }
        totals.into_iter().map(|(stack, (blocks, bytes))| (stack, blocks, bytes)).collect()
    }

    /// Innermost first.
    fn shown_frames(&self, sites: &Sites, stack: u32) -> Vec<u32> {
        let is_python = |frame: u32| {
            self.recording.frames().get(frame as usize).is_some_and(|frame| frame.is_python())
        };
        let hides = sites.hides_compiled_code && is_python(self.recording.site_of(stack));
        let frames = self.recording.frames_of(stack).filter(|&frame| !hides || is_python(frame));
        frames.chain((stack == NEVER).then_some(NEVER)).collect()
    }
}

//! A training run's memory by kind, stacked in the chart.

use crate::Viewer;
use crate::axis::{Axis, LEFT};
use crate::palette::INK;
use crate::scene::{Align, Point, Rect, Scene, text_width};
use millpond_core::recording::{NEVER, Recording};
use millpond_core::units::bytes;

/// The names of blocks, with the longest-lived lowest.
const KINDS: [&str; 4] = ["weights", "optimiser state", "gradients", "activations"];

pub(crate) struct Training {
    /// The bytes of each kind after each step.
    levels: Vec<[u64; 4]>,
    /// A block of each kind, for its colour.
    samples: [Option<u32>; 4],
}

impl Training {
    /// `None` unless the run has both weights and activations.
    pub fn of(recording: &Recording) -> Option<Self> {
        let kinds = || {
            let named = (0..).zip(recording.allocations());
            named.filter_map(|(id, block)| {
                Some((
                    id,
                    block,
                    KINDS.iter().position(|&kind| kind == recording.text(block.name))?,
                ))
            })
        };
        let mut samples = [None; 4];
        kinds().for_each(|(id, _, kind)| samples[kind] = Some(id));
        samples[0].and(samples[3])?;
        let mut levels = vec![[0u64; 4]; recording.steps().len()];
        let mut add = |step: u32, kind: usize, size: u64| {
            levels[step as usize][kind] = levels[step as usize][kind].wrapping_add(size);
        };
        for (_, block, kind) in
            kinds().filter(|(_, block, _)| recording.segment(block.segment).pool.is_on_device())
        {
            add(block.born, kind, block.size);
            if block.freed != NEVER {
                add(block.freed, kind, block.size.wrapping_neg());
            }
        }
        for step in 1..levels.len() {
            levels[step] =
                std::array::from_fn(|kind| levels[step][kind].wrapping_add(levels[step - 1][kind]));
        }
        Some(Self { levels, samples })
    }

    /// Such as `weights 2 MiB, activations 8 MiB`.
    pub fn words(&self, step: u32) -> String {
        let parts = KINDS
            .iter()
            .zip(self.levels[step as usize])
            .map(|(kind, size)| format!("{kind} {}", bytes(size)));
        parts.collect::<Vec<_>>().join(", ")
    }

    /// Each column of pixels shows its fullest step.
    pub fn draw(
        &self,
        viewer: &Viewer,
        scene: &mut Scene,
        axis: &Axis<'_>,
        y_of: &dyn Fn(u64) -> f64,
    ) {
        let (mut tops, mut first): ([Vec<Point>; 4], _) =
            (Default::default(), axis.step_at(LEFT) as usize);
        for x in (LEFT as u32..=axis.right as u32).map(f64::from) {
            let last = (axis.step_at(x + 0.5) as usize).max(first);
            let fullest =
                self.levels[first..=last].iter().max_by_key(|levels| levels.iter().sum::<u64>());
            for (kind, top) in tops.iter_mut().enumerate() {
                top.extend(fullest.map(|levels| (x, y_of(levels[..=kind].iter().sum()))));
            }
            first = last;
        }
        for (top, sample) in tops.into_iter().zip(self.samples).rev() {
            let area = top.into_iter().chain([(axis.right, y_of(0)), (LEFT, y_of(0))]).collect();
            if let Some(sample) = sample {
                scene.polygon(area, viewer.colour(sample));
            }
        }
    }

    /// With the figures at `step`, if there is room for them.
    pub fn draw_key(&self, viewer: &Viewer, scene: &mut Scene, step: u32) {
        let sized: [String; 4] = std::array::from_fn(|kind| {
            format!("{} {}", KINDS[kind], bytes(self.levels[step as usize][kind]))
        });
        let has_room =
            text_width(&(KINDS.concat() + &" 999.9 MiB".repeat(4))) + 100.0 < scene.width;
        let mut x = 6.0;
        for (kind, sample) in
            self.samples.into_iter().enumerate().filter_map(|(kind, sample)| Some((kind, sample?)))
        {
            scene.fill(Rect::new(x, 6.0, 10.0, 10.0), viewer.colour(sample));
            scene.text(
                if has_room { &sized[kind] } else { KINDS[kind] },
                (x + 14.0, 11.0),
                Align::Left,
                INK,
            );
            x += text_width(KINDS[kind])
                + if has_room { text_width(" 999.9 MiB") + 24.0 } else { 20.0 };
        }
    }
}

//! Times of the CPU and the GPU on the same batches, as bars on a logarithmic scale.

use crate::figure;
use crate::palette::{CACHED, INK, MUTED, TENSORS};
use crate::scene::{Align, Rect, Scene};
use millpond_core::units::count;

const MARGINS: (f64, f64, f64, f64) = (62.0, 24.0, 10.0, 22.0);

/// Milliseconds for one batch.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Timing {
    /// How many matrices were inverted.
    pub batch: u64,
    /// The order of each.
    pub n: u64,
    /// Milliseconds on the CPU.
    pub cpu: f64,
    /// Milliseconds on the GPU, if it was timed.
    pub gpu: Option<f64>,
}

/// A pair of bars for each timing, on a logarithmic scale. `size` is in CSS pixels.
pub fn draw_speeds(timings: &[Timing], size: (f64, f64)) -> Scene {
    let mut scene = Scene::new(size);
    let (left, top, right, bottom) = MARGINS;
    if timings.is_empty() {
        let invitation = "Press Measure to time this computer's CPU against its GPU.";
        scene.text(invitation, (size.0 / 2.0, size.1 / 2.0), Align::Centre, MUTED);
        return scene;
    }
    let plot = Rect::new(left, top, size.0 - left - right, size.1 - top - bottom);
    let powers = || {
        timings
            .iter()
            .flat_map(|timing| [timing.cpu].into_iter().chain(timing.gpu))
            .map(|time| time.max(1e-3).log10())
    };
    let low = (powers().fold(9.0, f64::min) - 0.1).floor();
    let high = powers().fold(-9.0, f64::max).ceil();
    let level = |power: f64| plot.bottom() - plot.height * (power - low) / (high - low);
    for power in (low as i32..=high as i32).map(f64::from) {
        scene.fill(Rect::new(plot.x, level(power), plot.width, 1.0), CACHED);
        scene.text(
            format!("{} ms", figure(10f64.powf(power), 1)),
            (plot.x - 6.0, level(power)),
            Align::Right,
            MUTED,
        );
    }
    let pitch = plot.width / timings.len().max(6) as f64;
    let width = (pitch / 2.0 - 6.0).min(64.0);
    for (index, timing) in timings.iter().enumerate() {
        let middle = plot.x + (index as f64 + 0.5) * pitch;
        scene.text(
            format!("{} of {1}×{1}", count(timing.batch), timing.n),
            (middle, plot.bottom() + 12.0),
            Align::Centre,
            INK,
        );
        for (side, (name, time)) in
            [("CPU", Some(timing.cpu)), ("GPU", timing.gpu)].into_iter().enumerate()
        {
            let Some(time) = time else { continue };
            let y = level(time.max(1e-3).log10());
            let bar = Rect::new(
                middle - width - 1.0 + side as f64 * (width + 2.0),
                y,
                width,
                plot.bottom() - y,
            );
            scene.fill(bar, TENSORS[side]);
            let has_room = bar.height >= 15.0;
            scene.text(
                name,
                (bar.middle().0, if has_room { plot.bottom() - 8.0 } else { y - 21.0 }),
                Align::Centre,
                INK,
            );
            scene.text(
                figure(time, if time < 10.0 { 2 } else { 3 }),
                (bar.middle().0, y - 8.0),
                Align::Centre,
                INK,
            );
        }
    }
    scene
}

//! What is live at one step as a flame graph, with the outermost calls at the top.

use super::Sites;
use crate::palette::{CACHED, INK, MUTED, SELECTED};
use crate::scene::{Align, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer};
use millpond_core::units::bytes;

const MARGIN: f64 = 10.0;
const ROW: f64 = 20.0;
const NARROWEST: f64 = 1.5;

/// Frames, outermost first; the frame that names them; and bytes.
type Path = (Vec<u32>, u32, u64);

fn total(paths: &[Path]) -> u64 {
    paths.iter().map(|&(.., bytes)| bytes).sum()
}

impl Viewer {
    /// The graph from `scroll` pixels down. A frame is as wide as the bytes allocated under it.
    pub fn flame(&self, sites: &Sites, focus: Focus, size: (f64, f64), scroll: f64) -> Scene {
        let path = |(stack, _, bytes): (u32, u64, u64)| {
            (
                self.shown_frames(sites, stack).into_iter().rev().collect(),
                self.recording.site_of(stack),
                bytes,
            )
        };
        let mut scene = Scene::new(size);
        let mut paths: Vec<Path> =
            self.live_stacks(Some(sites), focus.step).into_iter().map(path).collect();
        if paths.is_empty() {
            scene.text(
                "No such block is live at this step.",
                (size.0 / 2.0, size.1 / 2.0),
                Align::Centre,
                MUTED,
            );
        }
        paths.sort_unstable();
        let per_byte = (size.0 - 2.0 * MARGIN) / total(&paths).max(1) as f64;
        let mut pending = vec![(0, MARGIN, &paths[..])];
        while let Some((depth, mut x, siblings)) = pending.pop() {
            for group in siblings.chunk_by(|a, b| a.0.get(depth) == b.0.get(depth)) {
                let rect = Rect::new(
                    x,
                    6.0 + depth as f64 * ROW - scroll,
                    total(group) as f64 * per_byte,
                    ROW - 1.0,
                );
                x = rect.right();
                let Some(&frame) = group[0].0.get(depth).filter(|_| rect.width >= NARROWEST) else {
                    continue;
                };
                pending.push((depth + 1, rect.x, group));
                scene.full_height = scene.full_height.max(rect.bottom() + scroll + 6.0);
                if rect.bottom() > 0.0 && rect.y < size.1 {
                    self.draw_frame(
                        &mut scene,
                        frame,
                        group,
                        Rect { width: rect.width - 1.0, ..rect },
                        focus,
                    );
                }
            }
        }
        scene
    }

    fn draw_frame(&self, scene: &mut Scene, frame: u32, paths: &[Path], rect: Rect, focus: Focus) {
        let is_site = paths.iter().any(|&(_, site, _)| site == frame);
        scene.fill(rect, if is_site { self.site_colour(frame) } else { CACHED });
        scene.target(rect, Subject::Frame(frame));
        if focus.selection == Some(Subject::Frame(frame)) {
            scene.outline(rect, 2.0, SELECTED);
        }
        if rect.width > 30.0 {
            let name = self.frame_label(frame);
            let room = rect.width - 6.0;
            let both = Some(format!("{name} · {}", bytes(total(paths))))
                .filter(|both| text_width(both) <= room);
            let text = both.or_else(|| fitted(&name, room)).unwrap_or_default();
            scene.text(text, (rect.x + 4.0, rect.middle().1), Align::Left, INK);
        }
    }
}

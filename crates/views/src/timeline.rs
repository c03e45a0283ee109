//! The stream timeline: a lane for the host and for each stream.

use crate::axis::{AXIS_HEIGHT, Axis, LEFT};
use crate::palette::{
    ACCENT, CACHED, DANGER, INK, MUTED, PAPER, RULE, SELECTED, WASH, shade, tint,
};
use crate::scene::{Align, Point, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer, Window};
use millpond_core::recording::{Lane, NEVER, Op, OpKind};

const TOP: f64 = 6.0;
const LANE_HEIGHTS: (f64, f64) = (15.0, 52.0);
/// With more bars than this in view, only the arrows of the current and selected ones are drawn.
const MOST_ARROWS: usize = 70;

/// Where things go.
struct Layout<'a> {
    axis: Axis<'a>,
    lanes: Vec<Lane>,
    top: f64,
    lane_height: f64,
}

impl Layout<'_> {
    /// The strip in which a lane's bars lie.
    fn strip(&self, lane: Lane) -> Rect {
        let index = self.lanes.binary_search(&lane).unwrap_or(0);
        let height = (self.lane_height * 0.56).max((self.lane_height - 3.0).min(16.0)).round();
        let y = self.top + index as f64 * self.lane_height + (self.lane_height - height) / 2.0;
        Rect::new(LEFT, y.round(), self.axis.right - LEFT, height)
    }

    /// From the edge of one lane's strip that faces another to the edge of that one.
    fn between(&self, from: Lane, from_x: f64, to: Lane, to_x: f64) -> (Point, Point) {
        let (a, b) = (self.strip(from), self.strip(to));
        if a.y < b.y {
            ((from_x, a.bottom()), (to_x, b.y))
        } else {
            ((from_x, a.y), (to_x, b.bottom()))
        }
    }

    /// Draws the part of an arrow that lies over the plot.
    fn arrow(
        &self,
        scene: &mut Scene,
        (from, to): (Point, Point),
        thickness: f64,
        colour: plotters::style::RGBColor,
    ) {
        let clipped = |(x, y): Point| {
            let inside = x.clamp(LEFT, self.axis.right);
            (
                inside,
                if inside == x {
                    y
                } else {
                    from.1 + (to.1 - from.1) * (inside - from.0) / (to.0 - from.0)
                },
            )
        };
        if self.axis.shows(to.0) {
            scene.arrow(clipped(from), to, thickness, colour);
        }
    }
}

impl Viewer {
    /// The lanes from `scroll` pixels down.
    pub fn timeline(&self, focus: Focus, window: Window, size: (f64, f64), scroll: f64) -> Scene {
        let mut scene = Scene::new(size);
        let floor = size.1 - AXIS_HEIGHT;
        if !self.recording.is_timed() {
            scene.text(
                "A trace has an order but no clock, so there are no kernels to draw.",
                (size.0 / 2.0, size.1 / 2.0),
                Align::Centre,
                MUTED,
            );
            return scene;
        }
        let lanes: Vec<Lane> = self.recording.lanes().map(|(lane, _)| lane).collect();
        let lane_height =
            ((floor - TOP) / lanes.len() as f64).floor().clamp(LANE_HEIGHTS.0, LANE_HEIGHTS.1);
        scene.full_height = TOP + lanes.len() as f64 * lane_height + AXIS_HEIGHT;
        let layout =
            Layout { axis: Axis::new(self, window, size.0), lanes, top: TOP - scroll, lane_height };
        scene.current_at = Some(layout.strip(self.lane_of_step(focus.step)).y + scroll);

        let mut bars = Vec::new();
        for (lane, ops) in self.recording.lanes() {
            let strip = layout.strip(lane);
            if strip.bottom() > 0.0 && strip.y < floor {
                scene.fill(strip, WASH);
                scene.text(
                    fitted(&self.recording.lane_name(lane), LEFT - 10.0).unwrap_or_default(),
                    (LEFT - 8.0, strip.middle().1),
                    Align::Right,
                    INK,
                );
                self.place_bars(&layout, strip, ops, &mut bars);
                self.place_queued(&layout, strip, ops, &mut bars);
            }
        }
        let current =
            self.subject_of(focus.step).filter(|subject| matches!(subject, Subject::Op(_)));
        let is_marked =
            |id: u32| self.lights_op(focus.selection, id) || current == Some(Subject::Op(id));
        let linked = bars
            .iter()
            .filter(|&&(id, _)| {
                self.recording.op(id).end != u64::MAX
                    && (bars.len() <= MOST_ARROWS || is_marked(id))
            })
            .take(MOST_ARROWS);
        linked.for_each(|&(id, _)| {
            self.draw_links(&mut scene, &layout, id, focus.step, is_marked(id))
        });
        // Markers have no width of their own, and go on top of their neighbours.
        let mut in_layers = bars.clone();
        in_layers.sort_by_key(|&(id, _)| {
            matches!(self.recording.op(id).kind, OpKind::Record | OpKind::Wait)
        });
        for (id, bar) in in_layers {
            self.draw_bar(&mut scene, id, bar, focus.step);
            scene.target(bar, Subject::Op(id));
        }
        for &(id, bar) in bars.iter().filter(|&&(id, _)| is_marked(id)).take(4 * MOST_ARROWS) {
            scene.outline(
                bar.grown(2.0),
                2.0,
                if self.lights_op(focus.selection, id) { SELECTED } else { INK },
            );
        }
        self.draw_hazards(&mut scene, &layout, focus);
        scene.fill(Rect::new(0.0, floor, size.0, AXIS_HEIGHT), PAPER);
        layout.axis.draw(&mut scene, floor);
        self.draw_cursor(&mut scene, &layout.axis, focus.step, 0.0, floor);
        scene
    }

    /// Marks both sides of each hazard and joins them; for a selected pair, draws the chain that
    /// orders it.
    fn draw_hazards(&self, scene: &mut Scene, layout: &Layout<'_>, focus: Focus) {
        let bar = |id: u32| {
            let op = self.recording.ops().get(id as usize).filter(|op| op.end != u64::MAX)?;
            let [start, end] = layout.axis.span_of(op);
            let left = start.max(LEFT);
            let right = end.max(start + 3.0).min(layout.axis.right);
            (left < right)
                .then(|| (op.lane, Rect { x: left, width: right - left, ..layout.strip(op.lane) }))
        };
        for (id, hazard) in (0..).zip(self.recording.hazards()).take(MOST_ARROWS) {
            let sides: Vec<_> =
                [hazard.first.op, hazard.second.op].into_iter().filter_map(bar).collect();
            for (&(_, bar), op) in sides.iter().zip(
                [hazard.first.op, hazard.second.op].into_iter().filter(|&op| bar(op).is_some()),
            ) {
                scene.outline(bar, 2.0, DANGER);
                // The sides of a race must be told apart, however thin their bars.
                let name = self.recording.text(self.recording.op(op).name);
                let is_few = self.recording.hazards().len() <= 3;
                if is_few
                    && fitted(name, bar.width - 5.0).is_none()
                    && bar.right() + text_width(name) < layout.axis.right
                {
                    scene.fill(
                        Rect::new(
                            bar.right() + 2.0,
                            bar.middle().1 - 7.0,
                            text_width(name) + 3.0,
                            14.0,
                        ),
                        PAPER,
                    );
                    scene.text(name, (bar.right() + 4.0, bar.middle().1), Align::Left, DANGER);
                }
            }
            let mark = match sides[..] {
                [(a, from), (b, to)] => {
                    let (from, to) = layout.between(a, from.middle().0, b, to.middle().0);
                    scene.line(vec![from, to], 2.0, DANGER);
                    (from.0.midpoint(to.0), from.1.midpoint(to.1))
                }
                [(_, only)] => (only.right(), only.y),
                _ => continue,
            };
            scene.warning(mark);
            scene.target(Rect::new(mark.0 - 6.0, mark.1 - 6.0, 12.0, 12.0), Subject::Hazard(id));
        }
        let Some(Subject::Pair(a, b)) = focus.selection else { return };
        for link in self.recording.order(a.min(b), a.max(b)).unwrap_or_default() {
            let from = self.recording.op(link.from);
            let to = self.recording.op(link.to);
            let arrival = layout.axis.span_of(to)[usize::from(!link.is_launch)];
            layout.arrow(
                scene,
                layout.between(from.lane, layout.axis.span_of(from)[1], to.lane, arrival),
                3.0,
                SELECTED,
            );
        }
    }

    fn lane_of_step(&self, step: u32) -> Lane {
        if let Some(Subject::Op(op)) = self.subject_of(step) {
            self.recording.op(op).lane
        } else {
            self.recording.step(step).lane
        }
    }

    /// Finds the bars in view. Where many share a few pixels, the first stands for them all.
    fn place_bars(
        &self,
        layout: &Layout<'_>,
        strip: Rect,
        mut ops: &[u32],
        bars: &mut Vec<(u32, Rect)>,
    ) {
        let axis = &layout.axis;
        // With many lanes, wider bars keep the picture quick to draw.
        let thinnest = (layout.lanes.len() as f64).clamp(3.0, 8.0);
        let mut from_time = axis.time_at(LEFT);
        let last_time = axis.time_at(axis.right + 1.0);
        loop {
            ops = &ops[ops.partition_point(|&id| self.recording.op(id).end < from_time)..];
            let Some(&id) =
                ops.split_off_first().filter(|&&id| self.recording.op(id).start <= last_time)
            else {
                return;
            };
            let op = self.recording.op(id);
            let [start, end] = axis.span_of(op).map(|x| x.clamp(LEFT, axis.right));
            let bar = Rect { x: start, width: (end - start).max(thinnest), ..strip };
            let is_crowded = bars.iter().rev().nth(1).is_some_and(|(_, earlier)| {
                earlier.y == bar.y && bar.x - earlier.x < 3.0 * thinnest
            });
            if end - start < thinnest && is_crowded {
                from_time = axis.time_at(bar.right());
            }
            bars.push((id, bar));
        }
    }

    /// Where a run has paused, what is still queued has no times, and stands in line after the end.
    fn place_queued(
        &self,
        layout: &Layout<'_>,
        strip: Rect,
        ops: &[u32],
        bars: &mut Vec<(u32, Rect)>,
    ) {
        let queued = &ops[ops.partition_point(|&id| self.recording.op(id).end != u64::MAX)..];
        let mut x = layout.axis.x_of_step(self.recording.last_step()) + 8.0;
        for &id in queued.iter().filter(|_| self.recording.is_paused()) {
            let width = if matches!(self.recording.op(id).kind, OpKind::Record | OpKind::Wait) {
                8.0
            } else {
                58.0
            };
            if x < LEFT || x + width > layout.axis.right {
                return;
            }
            bars.push((id, Rect { x, width, ..strip }));
            x += width + 2.0;
        }
    }

    fn draw_bar(&self, scene: &mut Scene, id: u32, bar: Rect, step: u32) {
        let op = self.recording.op(id);
        let is_begun = if op.lane.stream().is_some() {
            op.launched <= step
        } else {
            op.start < self.recording.step(step).time
        };
        let is_done = op.finished <= step;
        let body = Rect { width: (bar.width - 1.0).max(2.0), ..bar };
        let colour = if matches!(op.kind, OpKind::Record | OpKind::Wait | OpKind::HostWait) {
            CACHED
        } else {
            self.op_colour(id)
        };
        let fade = |colour| if is_begun || is_done { colour } else { tint(colour, 0.3) };
        let ink = if is_begun || is_done { INK } else { tint(INK, 0.55) };
        match op.kind {
            // A poll or an uncontended lock that taught the thread something.
            OpKind::HostWait if op.start == op.end => {
                return scene.fill(Rect { width: 1.0, ..bar }, fade(ACCENT));
            }
            OpKind::Record | OpKind::Wait if bar.width <= 8.0 => {
                let ((_, y), x) = (bar.middle(), bar.x);
                let marker = match op.kind {
                    OpKind::Record => vec![(x, y - 6.0), (x + 4.5, y), (x, y + 6.0), (x - 4.5, y)],
                    _ => vec![
                        (x - 4.0, y - 6.0),
                        (x + 4.0, y - 6.0),
                        (x - 4.0, y + 6.0),
                        (x + 4.0, y + 6.0),
                    ],
                };
                return scene.polygon(marker, fade(ACCENT));
            }
            OpKind::Wait | OpKind::HostWait => {
                scene.fill(body, fade(colour));
                scene.hatch(body, fade(RULE));
                scene.outline(body, 1.0, fade(RULE));
            }
            // Queued work is hollow until it has run.
            _ if is_begun && !is_done && body.width > 5.0 => {
                scene.fill(body, tint(colour, 0.25));
                scene.outline(body, 1.0, shade(colour));
            }
            _ => scene.fill(body, fade(colour)),
        }
        if let Some(label) =
            (body.width > 20.0).then(|| self.bar_label(id, op, body.width - 4.0)).flatten()
        {
            scene.text(label, body.middle(), Align::Centre, ink);
        }
    }

    fn bar_label(&self, id: u32, op: &Op, width: f64) -> Option<String> {
        let name = if op.kind == OpKind::HostWait { "wait" } else { self.recording.text(op.name) };
        let written = self
            .recording
            .uses_by(id)
            .iter()
            .find(|access| access.writes != 0)
            .map(|access| self.name(access.allocation));
        let long = written
            .filter(|written| !written.ends_with("(…)") && self.node_of_op(id).is_none())
            .map(|written| format!("{name} → {written}"));
        long.filter(|long| fitted(long, width).as_ref() == Some(long))
            .or_else(|| fitted(name, width))
    }

    /// The arrows into an op: from its launch, and from what it waits for.
    fn draw_links(
        &self,
        scene: &mut Scene,
        layout: &Layout<'_>,
        id: u32,
        step: u32,
        is_marked: bool,
    ) {
        let op = self.recording.op(id);
        let axis = &layout.axis;
        let fade = |colour| if op.launched <= step { colour } else { tint(colour, 0.3) };
        if matches!(op.kind, OpKind::Kernel | OpKind::Copy) {
            let launch = axis.x_of_step(op.launched);
            let host = layout.strip(op.launcher);
            if axis.shows(launch) {
                scene.fill(
                    Rect { x: launch - 2.0, width: 3.0, ..host },
                    fade(shade(self.op_colour(id))),
                );
                scene.target(Rect { x: launch - 2.0, width: 3.0, ..host }, Subject::Op(id));
            }
            let path = layout.between(op.launcher, launch, op.lane, axis.span_of(op)[0]);
            layout.arrow(scene, path, 1.0, fade(if is_marked { INK } else { RULE }));
        }
        if let Some(awaited) = (op.awaits != NEVER)
            .then(|| self.recording.op(op.awaits))
            .filter(|awaited| awaited.lane != op.lane)
        {
            let path = layout.between(
                awaited.lane,
                axis.span_of(awaited)[1],
                op.lane,
                axis.span_of(op)[1],
            );
            layout.arrow(scene, path, if is_marked { 2.0 } else { 1.5 }, fade(ACCENT));
        }
    }
}

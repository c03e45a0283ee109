//! The graphs: nodes with badges for their resources, data edges, and the edges that sharing hides.

mod layout;
mod state;

pub(crate) use layout::Layout;

use crate::palette::{
    ACCENT, CACHED, INK, MUTED, PAPER, RULE, SELECTED, TENSORS, WASH, shade, tint,
};
use crate::scene::{Align, Point, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer};
use layout::NODE_WIDTH;
use millpond_core::graph::{Mode, Resource};
use millpond_core::recording::{Attached, NodeRole};
use plotters::style::RGBColor;

/// From one layer to the next, at a zoom of 1.
const PITCH: f64 = 36.0;
const ZOOMS: (f64, f64) = (1e-4, 2.4);
/// To fit the view, nodes may be this much narrower than the zoom would make them.
const SQUEEZE: f64 = 0.6;
/// Room for a hidden edge between two nodes.
const GAP: f64 = 44.0;
const LEGEND_HEIGHT: f64 = 22.0;
const HIDDEN: RGBColor = RGBColor(194, 80, 10);
/// More than this in view could not be told apart.
const MAX_HIDDEN_EDGES: usize = 300;
const MAX_EDGES: usize = 3_000;

/// What part of the graphs is in view.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Camera {
    /// What is in the middle: a distance across, and a layer.
    centre: Point,
    zoom: f64,
}

/// A camera and a size together.
#[derive(Clone, Copy)]
struct Lens {
    camera: Camera,
    size: Point,
    /// Pixels for each unit across, and for each layer.
    scale: Point,
}

impl Lens {
    /// Zooming out squeezes the layers first, and the width only as far as it takes to fit.
    fn new(layout: &Layout, camera: Camera, size: Point) -> Self {
        let size = (size.0, (size.1 - LEGEND_HEIGHT).max(1.0));
        let fitting = (size.0 / (layout.width + 90.0)).min(1.0);
        let scale = ((camera.zoom * SQUEEZE).max(fitting), camera.zoom * PITCH);
        let keep = |wanted: f64, extent: f64, view: f64| {
            if view >= extent {
                extent / 2.0
            } else {
                wanted.clamp(view / 2.0, extent - view / 2.0)
            }
        };
        let centre = (
            keep(camera.centre.0 + 45.0, layout.width + 90.0, size.0 / scale.0) - 45.0,
            keep(camera.centre.1 + 0.6, f64::from(layout.layers) + 0.2, size.1 / scale.1) - 0.6,
        );
        Self { camera: Camera { centre, ..camera }, size, scale }
    }

    fn point(self, x: f64, layer: u32) -> Point {
        let Camera { centre, .. } = self.camera;
        (
            self.size.0 / 2.0 + (x - centre.0) * self.scale.0,
            self.size.1 / 2.0 + (f64::from(layer) - centre.1) * self.scale.1,
        )
    }

    fn node(self, (x, layer): (f64, u32)) -> Rect {
        let (x, y) = self.point(x, layer);
        let width = (NODE_WIDTH - GAP) * self.scale.0;
        let height = (self.scale.1 * 0.6).max((self.scale.1 - 3.0).min(17.0)).max(1.0);
        Rect::new(x - width / 2.0, y - height / 2.0, width.max(1.0), height)
    }

    fn shows(self, rect: Rect) -> bool {
        rect.bottom() >= 0.0
            && rect.y <= self.size.1
            && rect.right() >= 0.0
            && rect.x <= self.size.0
    }
}

fn badge_colour(resource: Resource) -> RGBColor {
    TENSORS[(resource.copy as usize
        + 4 * resource.kind as usize
        + 2 * resource.owner.id() as usize)
        % TENSORS.len()]
}

fn dashed(scene: &mut Scene, points: &[Point], thickness: f64, colour: RGBColor) {
    for pair in points.windows(2) {
        // What is out of view has no dashes.
        let [from, to] = [pair[0], pair[1]].map(|(x, y)| {
            (x.clamp(-20.0, scene.width + 20.0), y.clamp(-20.0, scene.height + 20.0))
        });
        let length = (to.0 - from.0).hypot(to.1 - from.1);
        let along = |distance: f64| {
            (
                from.0 + (to.0 - from.0) * distance / length,
                from.1 + (to.1 - from.1) * distance / length,
            )
        };
        for start in (0..length as usize).step_by(8).map(|start| start as f64) {
            scene.line(vec![along(start), along((start + 5.0).min(length))], thickness, colour);
        }
    }
}

impl Viewer {
    fn graph_layout(&self) -> &Layout {
        self.graph_layout.get_or_init(|| Layout::of(&self.recording))
    }

    /// The size of a picture in which every node can be read.
    pub fn graph_extent(&self) -> Point {
        let layout = self.graph_layout();
        (layout.width + 90.0, (f64::from(layout.layers) + 0.2) * PITCH * 1.4 + LEGEND_HEIGHT)
    }

    /// The top of the graphs at a size that can be read; or all of them, if that can be read too or
    /// `is_whole`.
    pub fn graph_camera(&self, size: Point, is_whole: bool) -> Camera {
        let layout = self.graph_layout();
        let whole = ((size.1 - LEGEND_HEIGHT) / (f64::from(layout.layers) + 0.2) / PITCH)
            .min(size.0 / (layout.width + 90.0) / SQUEEZE)
            .clamp(ZOOMS.0, 1.4);
        let top =
            layout.places.iter().flatten().find(|(_, layer)| *layer == 0).map_or(0.0, |(x, _)| *x);
        // A lesson's few nodes are meant to be seen together.
        let least = if layout.places.len() <= 12 { 0.3 } else { 0.6 };
        Camera { centre: (top, 0.0), zoom: if is_whole || whole >= least { whole } else { 0.8 } }
    }

    /// Zoomed by a factor about a point of the view, and then dragged by so many pixels.
    pub fn moved_camera(
        &self,
        camera: Camera,
        size: Point,
        (factor, about): (f64, Point),
        drag: Point,
    ) -> Camera {
        let before = Lens::new(self.graph_layout(), camera, size);
        let least = self.graph_camera(size, true).zoom.min(0.8);
        let after = Lens::new(
            self.graph_layout(),
            Camera { zoom: (camera.zoom * factor).clamp(least, ZOOMS.1), ..camera },
            size,
        );
        let offset = (about.0 - before.size.0 / 2.0, about.1 - before.size.1 / 2.0);
        let centre = before.camera.centre;
        let centre = (
            centre.0 + offset.0 / before.scale.0 - (offset.0 + drag.0) / after.scale.0,
            centre.1 + offset.1 / before.scale.1 - (offset.1 + drag.1) / after.scale.1,
        );
        Camera { centre, ..after.camera }
    }

    /// Moved, if it must be, to have a subject's node in view.
    pub fn camera_showing(&self, camera: Camera, size: Point, subject: Option<Subject>) -> Camera {
        let layout = self.graph_layout();
        let lens = Lens::new(self.graph_layout(), camera, size);
        let place = self.node_of(subject).and_then(|node| *layout.places.get(node as usize)?);
        let is_outside = |&place: &(f64, u32)| {
            let (x, y) = lens.node(place).middle();
            !(60.0..lens.size.0 - 60.0).contains(&x) || !(14.0..lens.size.1 - 14.0).contains(&y)
        };
        place
            .filter(is_outside)
            .map_or(camera, |(x, layer)| Camera { centre: (x, layer.into()), ..camera })
    }

    pub(crate) fn node_of(&self, subject: Option<Subject>) -> Option<u32> {
        match subject? {
            Subject::Node(node) => Some(node),
            Subject::Op(op) => self.node_of_op(op),
            Subject::Allocation(id) => self.node_of_op(self.recording.uses_of(id).first()?.op),
            _ => None,
        }
    }

    /// A run that has no graph has no [nodes](millpond_core::recording::Recording::graph_nodes).
    pub fn graph(&self, focus: Focus, camera: Camera, size: Point) -> Scene {
        let mut scene = Scene::new(size);
        let layout = self.graph_layout();
        let attachments = self.attachments_at(focus.step);
        let lens = Lens::new(layout, camera, size);
        self.draw_edges(&mut scene, lens);
        let mut ops = vec![None; attachments.len()];
        let launched = self
            .recording
            .node_runs()
            .iter()
            .map(|run| (run.node, self.recording.op(run.op)))
            .take_while(|(_, op)| op.launched <= focus.step);
        launched.for_each(|(node, op)| ops[node as usize] = Some(op.finished <= focus.step));
        let mut last_box = None;
        for (id, rect) in
            (0..).zip(&layout.places).filter_map(|(id, place)| Some((id, lens.node((*place)?))))
        {
            // Where many share a pixel, the first stands for them all.
            let pixel = Some((rect.x as i32, rect.y as i32));
            if lens.shows(rect) && std::mem::replace(&mut last_box, pixel) != pixel {
                self.draw_node(&mut scene, id, rect, attachments[id as usize], ops[id as usize]);
            }
        }
        self.draw_hidden_edges(&mut scene, lens, &attachments);
        for (subject, colour) in [(self.subject_of(focus.step), INK), (focus.selection, SELECTED)] {
            let place = self.node_of(subject).and_then(|node| layout.places[node as usize]);
            place
                .into_iter()
                .for_each(|place| scene.outline(lens.node(place).grown(3.0), 2.0, colour));
        }
        self.draw_graph_legend(&mut scene, focus.step);
        scene
    }

    fn draw_edges(&self, scene: &mut Scene, lens: Lens) {
        let layout = self.graph_layout();
        let readers = (0..).zip(&layout.places).filter_map(|(id, place)| Some((id, (*place)?)));
        let edges = readers.flat_map(|(id, to)| {
            self.recording
                .inputs_of(id)
                .iter()
                .filter_map(move |&input| Some((input, layout.places[input as usize]?, to)))
        });
        let is_seen = |&(_, from, to): &(u32, (f64, u32), (f64, u32))| {
            lens.point(0.0, to.1).1 >= 0.0 && lens.point(0.0, from.1).1 <= lens.size.1
        };
        for (input, from, to) in
            edges.filter(is_seen).take(if lens.scale.1 < 1.0 { 0 } else { MAX_EDGES })
        {
            let (start, end) = (lens.node(from), lens.node(to));
            let track = (from.1 + 1..to.1)
                .zip(&layout.tracks[input as usize])
                .map(|(layer, &x)| lens.point(x, layer));
            let bends: Vec<Point> = track
                .filter(|(_, y)| (-lens.scale.1..lens.size.1 + lens.scale.1).contains(y))
                .flat_map(|(x, y)| [(x, y - end.height / 2.0), (x, y + end.height / 2.0)])
                .collect();
            // An edge leaves and enters on the side that faces where it is going.
            let facing = |rect: Rect, x: f64| {
                x.clamp(rect.middle().0 - rect.width * 0.42, rect.middle().0 + rect.width * 0.42)
            };
            let between = start.middle().0.midpoint(end.middle().0);
            let tip = (facing(end, bends.last().map_or(between, |bend| bend.0)), end.y);
            let mut points =
                [
                    &[(
                        facing(start, bends.first().map_or(between, |bend| bend.0)),
                        start.bottom(),
                    )][..],
                    &bends,
                ]
                .concat();
            if lens.scale.1 >= 26.0 {
                scene.arrow(points[points.len() - 1], tip, 1.0, MUTED);
            } else {
                points.push(tip);
            }
            scene.line(points, 1.0, MUTED);
        }
    }

    /// Only those that data does not imply: the rest change nothing.
    fn draw_hidden_edges(&self, scene: &mut Scene, lens: Lens, attachments: &[Option<&Attached>]) {
        let rect =
            |node: u32| self.graph_layout().places[node as usize].map(|place| lens.node(place));
        let pairs = self
            .successions(attachments)
            .into_iter()
            .filter_map(|(a, b, resource)| Some((a, b, resource, rect(a)?, rect(b)?)));
        let in_view = pairs
            .filter(|(.., from, to)| {
                from.y.min(to.y) <= lens.size.1 && from.y.max(to.y) >= -from.height
            })
            .take(MAX_HIDDEN_EDGES);
        for (_, _, resource, from, to) in in_view.filter(|&(a, b, ..)| !self.feeds(a, b)) {
            let from_y = from.middle().1 + from.height * 0.2;
            let to_y = to.middle().1 - to.height * 0.2;
            let points = if from.right() < to.x || to.right() < from.x {
                let (start, end) =
                    if from.x < to.x { (from.right(), to.x) } else { (from.x, to.right()) };
                vec![(start, from_y), (end, to_y)]
            } else {
                let side = from.x.min(to.x) - 16.0;
                vec![(from.x, from_y), (side, from_y), (side, to_y), (to.x, to_y)]
            };
            dashed(scene, &points, 2.0, HIDDEN);
            let before = points[points.len() - 2];
            let tip = points[points.len() - 1];
            let length = (tip.0 - before.0).hypot(tip.1 - before.1).max(1.0);
            scene.arrow(
                (
                    tip.0 + (before.0 - tip.0) * 8.0 / length,
                    tip.1 + (before.1 - tip.1) * 8.0 / length,
                ),
                tip,
                2.0,
                HIDDEN,
            );
            if points.len() == 4 && from.height >= 14.0 {
                scene.bold(
                    resource.to_string(),
                    (points[1].0 - 4.0, from_y.midpoint(to_y)),
                    Align::Right,
                    HIDDEN,
                );
            }
        }
    }

    /// `is_done` is `None` until it has been launched.
    fn draw_node(
        &self,
        scene: &mut Scene,
        id: u32,
        rect: Rect,
        attached: Option<&Attached>,
        is_done: Option<bool>,
    ) {
        let node = &self.recording.graph_nodes()[id as usize];
        let holdings = attached.map_or(&[][..], |attached| self.recording.holdings(attached));
        let (fill, ink) = match is_done {
            Some(false) => (ACCENT, PAPER),
            Some(true) => (CACHED, INK),
            None => (PAPER, INK),
        };
        scene.target(rect, Subject::Node(id));
        if rect.height < 13.0 || rect.width < 60.0 {
            return scene.fill(
                rect,
                holdings
                    .first()
                    .filter(|_| fill != ACCENT)
                    .map_or(if fill == PAPER { RULE } else { fill }, |holding| {
                        badge_colour(holding.resource)
                    }),
            );
        }
        scene.fill(rect, if node.role == NodeRole::Data { WASH } else { fill });
        scene.outline(rect, 1.0, if node.role == NodeRole::Data { RULE } else { MUTED });
        let badges = holdings
            .iter()
            .rev()
            .take(4)
            .map(|holding| (holding.resource.to_string(), badge_colour(holding.resource)));
        let mut right = rect.right() - 3.0;
        for (text, colour) in badges.chain(
            attached
                .filter(|attached| attached.is_known == 0)
                .map(|_| ("?".to_owned(), tint(RULE, 0.5))),
        ) {
            let badge = Rect::new(
                right - text_width(&text) - 6.0,
                rect.middle().1 - 7.0,
                text_width(&text) + 6.0,
                14.0,
            );
            scene.fill(badge, colour);
            scene.outline(badge, 1.0, shade(colour));
            scene.text(text, badge.middle(), Align::Centre, INK);
            right = badge.x - 2.0;
        }
        let [name, op, shape] =
            [node.name, node.op, node.shape].map(|text| self.recording.text(text));
        let place = attached.map_or(String::new(), |attached| {
            let mode = if attached.placement.mode == Mode::Dense {
                String::new()
            } else {
                format!(" · {}", attached.placement.mode.name())
            };
            format!(" · {}{mode}", attached.placement.context)
        });
        let kind = if node.role == NodeRole::Data { "input" } else { op };
        let room = right - rect.x - 7.0;
        let x = rect.x + 6.0;
        let y = rect.middle().1;
        let name = fitted(name, room).unwrap_or_default();
        let quiet = if ink == PAPER { PAPER } else { MUTED };
        if rect.height >= 29.0 {
            scene.text(name, (x, y - 7.0), Align::Left, ink);
            scene.text(
                fitted(&format!("{kind}{place} · {shape}"), room).unwrap_or_default(),
                (x, y + 7.0),
                Align::Left,
                quiet,
            );
        } else {
            let left = room - text_width(&name) - 6.0;
            let detail = [format!("{kind}{place}"), kind.to_owned()]
                .into_iter()
                .find(|text| text_width(text) <= left)
                .or_else(|| fitted(kind, left));
            scene.text(name, (x, y), Align::Left, ink);
            scene.text(detail.unwrap_or_default(), (right - 3.0, y), Align::Right, quiet);
        }
    }

    fn draw_graph_legend(&self, scene: &mut Scene, step: u32) {
        let band = Rect::new(0.0, scene.height - LEGEND_HEIGHT, scene.width, LEGEND_HEIGHT);
        let y = band.middle().1;
        scene.fill(band, WASH);
        scene.arrow((8.0, y), (30.0, y), 1.0, MUTED);
        scene.text("data", (34.0, y), Align::Left, MUTED);
        dashed(scene, &[(72.0, y), (90.0, y)], 2.0, HIDDEN);
        scene.arrow((88.0, y), (97.0, y), 2.0, HIDDEN);
        scene.text("hidden order", (101.0, y), Align::Left, MUTED);
        scene.fill(Rect::new(190.0, y - 5.0, 14.0, 10.0), ACCENT);
        scene.text("running", (208.0, y), Align::Left, MUTED);
        let cache = self.cache_text(step).and_then(|text| fitted(&text, band.width - 280.0));
        scene.text(cache.unwrap_or_default(), (band.right() - 8.0, y), Align::Right, INK);
    }
}

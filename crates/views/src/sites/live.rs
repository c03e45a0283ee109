//! Live memory through the run, stacked by site; and block by block, once few enough are in view.

use super::{BANDS, Levels, Sites, slot};
use crate::axis::{AXIS_HEIGHT, Axis, LEFT};
use crate::chart::TOP;
use crate::palette::{CACHED, INK, MUTED, NEUTRAL, PAPER, RULE, SELECTED, tint};
use crate::scene::{Align, Point, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer, Window};
use millpond_core::units::bytes;
use plotters::style::RGBColor;

const NARROWEST_COLUMN: f64 = 2.0;
const MOST_SINGLE_BLOCKS: usize = 300;

/// A stretch of the picture, which shows its fullest step so that no peak is lost.
struct Column {
    left: f64,
    right: f64,
    step: u32,
    reserved: u64,
    /// The top of each band, in bytes.
    tops: Levels,
}

/// A staircase over the columns, with no corner that is not needed.
fn outline(columns: &[Column], y_of: impl Fn(&Column) -> f64) -> Vec<Point> {
    let mut points: Vec<Point> = Vec::new();
    for column in columns {
        let y = y_of(column).round();
        match points.last_mut().filter(|last| last.1 == y) {
            Some(last) => last.0 = column.right,
            None => points.extend([(column.left, y), (column.right, y)]),
        }
    }
    points
}

/// The boxes that a layer fills, joined where its edges do not move.
fn boxes(edges: impl Iterator<Item = (f64, f64, f64, f64)>) -> Vec<Rect> {
    let mut boxes: Vec<Rect> = Vec::new();
    for (left, right, top, bottom) in edges {
        let own = Rect::new(left, top.round(), right - left, bottom.round() - top.round());
        match boxes.last_mut().filter(|last| (last.y, last.height) == (own.y, own.height)) {
            Some(last) => last.width = right - last.x,
            None => boxes.push(own),
        }
    }
    boxes
}

/// Puts a name where its layer stays tall enough for the width of the text, if there is such a
/// place.
fn label(scene: &mut Scene, name: &str, layer: &[Rect]) {
    let width = text_width(name) + 8.0;
    let room_from = |first: usize| {
        let under = layer[first..].iter().take_while(|part| part.x < layer[first].x + width);
        let (top, bottom) = under.fold((f64::MIN, f64::MAX), |(top, bottom), part| {
            (top.max(part.y), bottom.min(part.bottom()))
        });
        (bottom - top, (layer[first].x + 4.0, top.midpoint(bottom)))
    };
    let starts =
        (0..layer.len()).filter(|&first| layer[first].x + width <= layer[layer.len() - 1].right());
    if let Some((_, at)) =
        starts.map(room_from).filter(|&(room, _)| room >= 12.0).max_by(|a, b| a.0.total_cmp(&b.0))
    {
        scene.text(name, at, Align::Left, INK);
    }
}

impl Viewer {
    /// Live memory by site, under the reserved memory. The scale reaches at least `ceiling` bytes,
    /// so that two runs can be compared by eye.
    pub fn live(
        &self,
        sites: &Sites,
        focus: Focus,
        window: Window,
        size: (f64, f64),
        ceiling: u64,
    ) -> Scene {
        let mut scene = Scene::new(size);
        let axis = Axis::new(self, window, size.0);
        let floor = (size.1 - AXIS_HEIGHT).max(TOP + 1.0);
        let y_of =
            crate::chart::draw_scale(&mut scene, &axis, self.peaks()[0].max(ceiling), TOP, floor);
        let columns = self.columns(sites, &axis);
        let area = |outline: Vec<Point>| {
            outline.into_iter().chain([(axis.right, floor), (LEFT, floor)]).collect()
        };
        let reserved = outline(&columns, |column| y_of(column.reserved));
        scene.polygon(area(reserved.clone()), CACHED);
        scene.line(reserved, 1.0, MUTED);
        let bands = || [BANDS].into_iter().chain((0..sites.bands.len()).rev());
        for band in bands() {
            scene.polygon(
                area(outline(&columns, |column| y_of(column.tops[band]))),
                self.band_colour(sites, band, focus),
            );
        }
        let layers = bands().map(|band| {
            let bottom =
                |column: &Column| band.checked_sub(1).map_or(0, |below| column.tops[below]);
            (
                band,
                boxes(columns.iter().map(|column| {
                    (column.left, column.right, y_of(column.tops[band]), y_of(bottom(column)))
                })),
            )
        });
        let layers: Vec<(usize, Vec<Rect>)> = layers.collect();
        for (&site, layer) in
            layers.iter().filter_map(|(band, layer)| Some((sites.bands.get(*band)?, layer)))
        {
            layer
                .iter()
                .filter(|part| part.height > 0.0)
                .for_each(|&part| scene.target(part, Subject::Frame(site)));
        }
        self.draw_single_blocks(&mut scene, sites, &columns, focus, &y_of);
        for (band, layer) in &layers {
            label(
                &mut scene,
                &sites
                    .bands
                    .get(*band)
                    .map_or("all others".to_owned(), |&site| self.frame_name(site)),
                layer,
            );
        }
        self.draw_limits(&mut scene, &axis, &y_of, TOP, floor);
        axis.draw(&mut scene, floor);
        self.draw_cursor(&mut scene, &axis, focus.step, TOP - 4.0, floor);
        let now = self.recording.step(focus.step);
        let swatch = Rect::new(LEFT, 6.0, 14.0, 10.0);
        scene.fill(swatch, CACHED);
        scene.outline(swatch, 1.0, RULE);
        let key = format!("reserved {} · live {}", bytes(now.reserved), bytes(now.allocated));
        scene.text(
            fitted(&key, size.0 - LEFT - 20.0).unwrap_or_default(),
            (LEFT + 19.0, 11.0),
            Align::Left,
            INK,
        );
        scene
    }

    fn band_colour(&self, sites: &Sites, band: usize, focus: Focus) -> RGBColor {
        let colour = sites.bands.get(band).map_or(NEUTRAL, |&site| self.site_colour(site));
        match focus.selection {
            Some(Subject::Frame(site))
                if sites.bands.contains(&site) && sites.bands.get(band) != Some(&site) =>
            {
                tint(colour, 0.35)
            }
            _ => colour,
        }
    }

    fn columns(&self, sites: &Sites, axis: &Axis<'_>) -> Vec<Column> {
        let recording = &self.recording;
        let mut columns = Vec::new();
        let mut left = LEFT;
        let mut first = axis.step_at(LEFT);
        while left < axis.right {
            let last = axis.step_at(left + NARROWEST_COLUMN).saturating_sub(1).max(first);
            let is_final = last + 1 >= recording.last_step();
            let right = if is_final {
                axis.right
            } else {
                axis.x_of_step(last + 1).clamp(left + 1.0, axis.right.max(left + 1.0))
            };
            let step = sites.fullest(recording, first, last);
            let mut tops = sites.levels_at(recording, step);
            (1..tops.len()).for_each(|band| tops[band] += tops[band - 1]);
            let reserved = self.peaks.between(recording.steps(), first as usize, last as usize)[0];
            columns.push(Column { left, right, step, reserved, tops });
            left = right;
            first = last + 1;
        }
        columns
    }

    /// Divides each band into its blocks, oldest lowest.
    fn draw_single_blocks(
        &self,
        scene: &mut Scene,
        sites: &Sites,
        columns: &[Column],
        focus: Focus,
        y_of: &dyn Fn(u64) -> f64,
    ) {
        let recording = &self.recording;
        let all = self.recording.allocations();
        let [first, last] = [&columns[0], &columns[columns.len() - 1]].map(|column| column.step);
        let [born_from, born_to] =
            [first, last].map(|step| all.partition_point(|block| block.born <= step) as u32);
        if (born_to - born_from) as usize > MOST_SINGLE_BLOCKS {
            return;
        }
        let mut blocks: Vec<u32> =
            recording.allocations_at(first).into_iter().chain(born_from..born_to).collect();
        let band_of =
            |id: u32| usize::from(sites.band_of_stack[slot(recording.allocation(id).stack)]);
        // Those too thin to see stay in their band, at its top.
        blocks.retain(|&id| y_of(0) - y_of(recording.allocation(id).size) >= 3.0);
        blocks.sort_by_key(|&id| (band_of(id), id));
        for own in blocks.chunk_by(|&a, &b| band_of(a) == band_of(b)) {
            let below = band_of(own[0]).checked_sub(1);
            let mut bottoms: Vec<u64> =
                columns.iter().map(|column| below.map_or(0, |below| column.tops[below])).collect();
            for &id in own {
                let block = recording.allocation(id);
                let [from, to] = [block.born, block.freed]
                    .map(|step| columns.partition_point(|column| column.step < step));
                let parts = boxes(columns[from..to].iter().zip(&mut bottoms[from..to]).map(
                    |(column, level)| {
                        *level += block.size;
                        (column.left, column.right, y_of(*level), y_of(*level - block.size))
                    },
                ));
                let subject = Subject::Allocation(id);
                parts.iter().for_each(|&part| scene.target(part, subject));
                let tops = parts.iter().flat_map(|part| [(part.x, part.y), (part.right(), part.y)]);
                if focus.selection == Some(subject) {
                    let bottoms = parts
                        .iter()
                        .rev()
                        .flat_map(|part| [(part.right(), part.bottom()), (part.x, part.bottom())]);
                    scene.line(
                        tops.clone().chain(bottoms).chain(tops.take(1)).collect(),
                        2.0,
                        SELECTED,
                    );
                } else {
                    scene.line(tops.collect(), 1.0, PAPER);
                }
            }
        }
    }
}

//! A stage of an LU factorisation: as numbers while they fit, and otherwise as a heat map.

use crate::matrices::{complex_figure, figure};
use crate::palette::{ACCENT, DANGER, INK, MUTED, PAPER, RULE, SELECTED, TENSORS, WASH, tint};
use crate::scene::{Align, Rect, Scene, text_width};
use millpond_core::linalg::{Phase, Stage};
use num_complex::Complex64;
use plotters::style::RGBColor;

/// The most cells along a side of the heat map. Each shows the largest entry that it covers.
const MAX_CELLS: usize = 96;
/// The powers of ten between the heat map's darkest and palest shades.
const DECADES: f64 = 4.0;
const LEGEND_HEIGHT: f64 = 26.0;
const LABELS: (f64, f64) = (98.0, 22.0);

fn entry_text(value: Complex64, digits: usize) -> String {
    complex_figure(value, digits).replace('-', "−")
}

fn pivot(stage: &Stage) -> Complex64 {
    let row = if stage.phase == Phase::Search { stage.pivot_row } else { stage.column };
    stage.entries.at(row * stage.entries.order() + stage.column)
}

/// What happens at a stage. Rows and columns count from 1.
pub fn stage_sentence(stage: &Stage) -> String {
    let k = stage.column + 1;
    let row = stage.pivot_row + 1;
    let value = entry_text(pivot(stage), 4);
    let is_zero = pivot(stage) == Complex64::ZERO;
    let is_last = k == stage.entries.order();
    let measure = if stage.entries.is_complex() { " by |re| + |im|" } else { "" };
    match stage.phase {
        Phase::Start => "The matrix as given. Each column takes three steps: find the pivot, swap \
            it up, and eliminate."
            .to_owned(),
        Phase::Search if is_zero => {
            format!(
                "Column {k} is zero from the diagonal down. Pivot {k} is zero, so the matrix is \
                 singular."
            )
        }
        Phase::Search => format!(
            "From the diagonal down, the largest entry of column {k}{measure} is {value}, in row \
             {row}. That is the pivot."
        ),
        Phase::Swap if row == k => {
            format!("The pivot is already in row {k}, so no rows are swapped.")
        }
        Phase::Swap => {
            format!("Rows {k} and {row} are swapped, which puts the pivot on the diagonal.")
        }
        Phase::Eliminate if is_last => {
            "The factorisation is complete: L is below the diagonal, and U on and above it. L·U is \
             the matrix with its rows swapped."
                .to_owned()
        }
        Phase::Eliminate if is_zero => {
            "A zero pivot has nothing to eliminate. It is noted in info, and the factorisation \
             carries on."
                .to_owned()
        }
        Phase::Eliminate => format!(
            "Each lower row loses the multiple of row {k} that clears column {k}. The multipliers \
             stay in that column, as part of L."
        ),
    }
}

/// The colour of the part that an entry belongs to: L, U, or what is still to do.
fn part_colour(stage: &Stage, row: usize, column: usize) -> Option<RGBColor> {
    let done = stage.column + usize::from(stage.phase == Phase::Eliminate);
    (row.min(column) < done).then_some(if row > column { TENSORS[1] } else { TENSORS[2] })
}

/// The matrix at a stage: as numbers if they fit in `size`, which is in CSS pixels, and otherwise
/// as a heat map.
pub fn draw_stage(stage: &Stage, size: (f64, f64)) -> Scene {
    let mut scene = Scene::new(size);
    let n = stage.entries.order();
    let room = (size.0 - LABELS.0 - 24.0, size.1 - LABELS.1 - LEGEND_HEIGHT - 4.0);
    let cell = ((room.0 / n as f64).min(130.0), (room.1 / n as f64).min(52.0));
    let fits = |&digits: &usize| {
        (0..n * n).all(|at| text_width(&entry_text(stage.entries.at(at), digits)) < cell.0)
    };
    // The layout must not change from stage to stage, so it depends on the order alone.
    let shows_numbers =
        cell.1 >= 17.0 && cell.0 >= if stage.entries.is_complex() { 84.0 } else { 50.0 };
    let side = room.0.min(room.1).max(1.0);
    let extent = if shows_numbers { (cell.0 * n as f64, cell.1 * n as f64) } else { (side, side) };
    let grid = Rect::new(
        LABELS.0 + (room.0 - extent.0) / 2.0,
        LABELS.1 + (room.1 - extent.1) / 2.0,
        extent.0,
        extent.1,
    );
    let span = |rows: (usize, usize), columns: (usize, usize)| {
        let width = grid.width / n as f64;
        let height = grid.height / n as f64;
        let x = grid.x + columns.0 as f64 * width;
        let y = grid.y + rows.0 as f64 * height;
        Rect::new(x, y, (columns.1 - columns.0) as f64 * width, (rows.1 - rows.0) as f64 * height)
    };
    let mut legend = vec![(Some(TENSORS[1]), "L".to_owned()), (Some(TENSORS[2]), "U".to_owned())];
    if shows_numbers {
        let digits = [4, 3, 2].into_iter().find(fits).unwrap_or(1);
        for (row, column) in (0..n * n).map(|at| (at / n, at % n)) {
            let cell = span((row, row + 1), (column, column + 1));
            scene.fill(
                cell.grown(-1.0),
                part_colour(stage, row, column).map_or(WASH, |colour| tint(colour, 0.45)),
            );
            scene.text(
                entry_text(stage.entries.at(row * n + column), digits),
                cell.middle(),
                Align::Centre,
                INK,
            );
        }
        legend.push((Some(WASH), "still to do".to_owned()));
    } else {
        let largest = draw_heat(&mut scene, stage, span);
        legend.push((Some(ACCENT), "still to do".to_owned()));
        legend.push((
            None,
            format!("strongest: {} or 1 in L · blank: 10,000× smaller", figure(largest, 2)),
        ));
    }
    for index in (0..n).filter(|&index| shows_numbers || index == 0 || index == n - 1) {
        let (x, y) = span((index, index + 1), (index, index + 1)).middle();
        scene.text((index + 1).to_string(), (x, grid.y - 10.0), Align::Centre, MUTED);
        scene.text((index + 1).to_string(), (grid.x - 6.0, y), Align::Right, MUTED);
    }
    for (row, &origin) in
        stage.origins.iter().enumerate().filter(|&(row, &origin)| shows_numbers && row != origin)
    {
        let y = span((row, row + 1), (0, n)).middle().1;
        scene.text(format!("was row {}", origin + 1), (grid.x - 26.0, y), Align::Right, MUTED);
    }
    mark_step(&mut scene, stage, span);
    draw_legend(&mut scene, legend);
    scene
}

/// Gives the largest finite entry.
fn draw_heat(
    scene: &mut Scene,
    stage: &Stage,
    span: impl Fn((usize, usize), (usize, usize)) -> Rect,
) -> f64 {
    let n = stage.entries.order();
    let sizes: Vec<f64> = (0..n * n).map(|at| stage.entries.at(at).l1_norm()).collect();
    let largest = sizes.iter().copied().filter(|size| size.is_finite()).fold(0.0, f64::max);
    let pooled = n.div_ceil(MAX_CELLS);
    let bands = || (0..n).step_by(pooled).map(|first| (first, n.min(first + pooled)));
    for (rows, columns) in bands().flat_map(|rows| bands().map(move |columns| (rows, columns))) {
        let covered = (rows.0..rows.1).flat_map(|row| &sizes[row * n..][columns.0..columns.1]);
        let size = covered.copied().fold(0.0, f64::max);
        let part = part_colour(stage, rows.0, columns.0);
        let strength =
            1.0 + (size / if part == Some(TENSORS[1]) { 1.0 } else { largest }).log10() / DECADES;
        if strength > 0.0 {
            scene
                .fill(span(rows, columns), tint(part.unwrap_or(ACCENT), strength.min(1.0).powi(2)));
        }
    }
    scene.outline(span((0, n), (0, n)).grown(1.0), 1.0, RULE);
    largest
}

fn mark_step(
    scene: &mut Scene,
    stage: &Stage,
    span: impl Fn((usize, usize), (usize, usize)) -> Rect,
) {
    let n = stage.entries.order();
    let k = stage.column;
    let found = stage.pivot_row;
    let row = |index: usize| span((index, index + 1), (0, n));
    let marks = match stage.phase {
        Phase::Start => return,
        Phase::Search => vec![span((k, n), (k, k + 1))],
        Phase::Swap => vec![row(k), row(found)],
        Phase::Eliminate => Vec::from_iter((k + 1 < n).then(|| span((k + 1, n), (k, n)))),
    };
    marks.into_iter().for_each(|mark| scene.outline(mark.grown(1.0), 2.0, SELECTED));
    if stage.phase == Phase::Swap && found != k {
        let [upper, lower] =
            [k, found].map(|index| (row(index).right() + 14.0, row(index).middle().1));
        scene.arrow(upper, lower, 1.5, SELECTED);
        scene.arrow(lower, upper, 1.5, SELECTED);
    }
    let place = if stage.phase == Phase::Search { found } else { k };
    let colour = if pivot(stage) == Complex64::ZERO { DANGER } else { INK };
    scene.outline(span((place, place + 1), (k, k + 1)).grown(2.0), 3.0, colour);
}

fn draw_legend(scene: &mut Scene, entries: Vec<(Option<RGBColor>, String)>) {
    let mut x = 12.0;
    let y = scene.height - LEGEND_HEIGHT / 2.0;
    let pivot = (Some(PAPER), "pivot".to_owned());
    for (colour, label) in [pivot].into_iter().chain(entries) {
        if let Some(colour) = colour {
            let swatch = Rect::new(x, y - 6.0, 12.0, 12.0);
            scene.fill(swatch, colour);
            scene.outline(
                swatch,
                if colour == PAPER { 2.0 } else { 1.0 },
                if colour == PAPER { INK } else { RULE },
            );
            x += 16.0;
        }
        let width = text_width(&label);
        scene.text(label, (x, y), Align::Left, MUTED);
        x += width + 14.0;
    }
}

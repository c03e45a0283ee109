//! The solver: the path that it took and why, and its temporaries from their allocation to the
//! callback.

use crate::palette::{ACCENT, DANGER, INK, MUTED, PAPER, RULE, SELECTED, WASH, tint};
use crate::scene::{Align, Rect, Scene, fitted, text_width};
use crate::{Focus, Subject, Viewer};
use millpond_core::linalg::{Job, Path, Problem, Role};
use millpond_core::recording::{NEVER, Solve};
use millpond_core::units::{bytes, count};

const MARGIN: f64 = 10.0;
const ROW: f64 = 23.0;

/// Which path a problem takes on a GPU, and why.
pub fn path_sentence(problem: Problem) -> String {
    let n = count(problem.n);
    let batch = count(problem.batch);
    let second = match problem.job {
        Job::Factor => "",
        Job::Inverse if problem.path() == Path::Batched => ", then one batched inverse",
        _ if problem.path() == Path::Batched => ", then one batched solve",
        _ => " and a solve",
    };
    match problem.path() {
        Path::Direct => {
            format!("Path A: n = {n} is below 32, so one batched kernel inverts directly.")
        }
        Path::Batched if problem.n < 32 => {
            format!("Path B: n = {n} is below 32, so one batched LU{second}.")
        }
        Path::Batched => {
            format!(
                "Path B: n = {n} is 32 or more and the batch of {batch} is larger, so one batched \
                 LU{second}."
            )
        }
        Path::PerMatrix => {
            format!(
                "Path C: n = {n} is 32 or more and the batch of {batch} is no larger, so each \
                 matrix gets an LU{second}."
            )
        }
    }
}

fn outcome(solve: &Solve) -> String {
    match (solve.is_known, solve.singular) {
        (0, _) => "no info to go by".to_owned(),
        (_, NEVER) => "no zero pivot".to_owned(),
        (_, matrix) => format!("pivot {} of matrix {matrix} is zero", solve.pivot),
    }
}

impl Viewer {
    /// The row of the solve that is shown at a step: the last to have begun or been checked, or
    /// else the first.
    pub fn solve_at(&self, step: u32) -> Option<u32> {
        let latest = |(_, solve): &(usize, &Solve)| {
            [solve.born, solve.checked].into_iter().filter(|&at| at <= step).max()
        };
        self.recording.solves().iter().enumerate().rev().max_by_key(latest).map(|(id, _)| id as u32)
    }

    pub(crate) fn is_freed_before_its_check(&self, allocation: u32) -> bool {
        let temporary =
            self.recording.temporaries().iter().find(|block| block.allocation == allocation);
        let freed = self.recording.allocation(allocation).freed;
        temporary.is_some_and(|block| freed < self.recording.solves()[block.solve as usize].checked)
    }

    pub(crate) fn on_solve(&self, line: u32, id: u32) -> String {
        let solve = &self.recording.solves()[id as usize];
        format!(
            "Line {line} calls {}. {}",
            self.recording.text(solve.name),
            path_sentence(solve.problem())
        )
    }

    pub(crate) fn on_solved(&self, line: u32, id: u32) -> String {
        let found = outcome(&self.recording.solves()[id as usize]);
        format!(
            "The callback for line {line} reads the infos: {found}. Only now does it drop the \
             solver and its temporaries."
        )
    }

    /// The solver. A run that does not use it has no
    /// [solves](millpond_core::recording::Recording::solves).
    pub fn solver(&self, focus: Focus, size: (f64, f64)) -> Scene {
        let mut scene = Scene::new(size);
        let Some(id) = self.solve_at(focus.step) else { return scene };
        let solve = &self.recording.solves()[id as usize];
        let width = size.0 - 2.0 * MARGIN;
        let rules = match solve.job {
            Job::Inverse => &["n < 32", "n ≥ 32, batch > n", "n ≥ 32, batch ≤ n"][..],
            _ => &["inverse only", "n < 32 or batch > n", "n ≥ 32, batch ≤ n"],
        };
        let labels = [Path::Direct, Path::Batched, Path::PerMatrix].into_iter().zip(rules);
        let labels: Vec<_> =
            labels.map(|(path, rule)| (path, format!("{}: {rule}", path.letter()))).collect();
        let natural = labels.iter().map(|(_, label)| text_width(label)).sum::<f64>();
        let mut x = MARGIN;
        for (path, label) in labels {
            let card = Rect::new(x, 4.0, width * text_width(&label) / natural - 4.0, ROW - 3.0);
            let is_taken = path == solve.problem().path();
            scene.fill(card, if is_taken { ACCENT } else { WASH });
            let label = fitted(&label, card.width).unwrap_or_default();
            scene.text(label, card.middle(), Align::Centre, if is_taken { PAPER } else { MUTED });
            x = card.right() + 4.0;
        }
        let (state, colour) = match focus.step {
            step if step < solve.born => ("not begun".to_owned(), MUTED),
            step if step < solve.checked => {
                ("the callback has yet to read the infos".to_owned(), INK)
            }
            _ => (outcome(solve), if solve.singular == NEVER { INK } else { DANGER }),
        };
        let summary = format!(
            "{}, n = {}, batch {}",
            self.recording.text(solve.name),
            count(solve.n),
            count(solve.batch)
        );
        scene.text(
            fitted(&format!("{summary}: {state}"), width).unwrap_or_default(),
            (MARGIN, ROW + 12.0),
            Align::Left,
            colour,
        );
        self.draw_temporaries(&mut scene, id, focus);
        scene
    }

    /// One chip for each role, with how many of its blocks are alive.
    fn draw_temporaries(&self, scene: &mut Scene, solve: u32, focus: Focus) {
        use Role::*;
        let (mut x, mut y) = (MARGIN, 2.0 * ROW);
        for role in [InputCopy, Pivots, AddressTable, UploadedTable, Workspace, Info, InfoCopy] {
            let own = self
                .recording
                .temporaries()
                .iter()
                .filter(|block| (block.solve, block.role) == (solve, role));
            let blocks: Vec<u32> = own.map(|block| block.allocation).collect();
            let is_live = |&&id: &&u32| {
                (self.recording.allocation(id).born..self.recording.allocation(id).freed)
                    .contains(&focus.step)
            };
            let Some(&shown) = blocks.iter().find(is_live).or(blocks.first()) else { continue };
            let live = blocks.iter().filter(is_live).count();
            let size = bytes(self.recording.allocation(shown).requested);
            let label = format!("{} {size} ({live}/{})", role.name(), blocks.len());
            let width = text_width(&label) + 4.0;
            if x > MARGIN && x + width > scene.width - MARGIN {
                (x, y) = (MARGIN, y + ROW - 2.0);
            }
            let chip = Rect::new(x, y, width, ROW - 5.0);
            if live > 0 {
                scene.fill(chip, tint(self.colour(shown), 0.8));
            }
            let is_lit = blocks.iter().any(|&id| self.lights_allocation(focus.selection, id));
            scene.outline(
                chip,
                if is_lit { 2.0 } else { 1.0 },
                if is_lit { SELECTED } else { RULE },
            );
            scene.text(label, chip.middle(), Align::Centre, if live > 0 { INK } else { MUTED });
            scene.target(chip, Subject::Allocation(shown));
            x = chip.right() + 4.0;
        }
    }
}

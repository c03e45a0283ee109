//! Trying a program's schedules, by running it again for each.
//!
//! Most choices change nothing, so the search branches only where a run has shown that one could: at an op that races,
//! at a poll and the ops that it observes, and wherever there are several threads.

use super::{Schedule, Trail};
use millpond_core::recording::Lane;
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

/// An untried move, after the first so many moves of an earlier run.
struct Branch {
    earlier: Rc<[Lane]>,
    length: usize,
    instead: Lane,
}

/// Yields schedules to try. Give each one's trail to [`Search::learn`] before asking for the next.
pub struct Search {
    /// Every sequence of moves that has been run or queued, as a tree.
    known: FxHashMap<(u32, Lane), u32>,
    /// Extremes, which expose most races at once.
    guesses: VecDeque<Schedule>,
    branches: VecDeque<Branch>,
    room: usize,
    has_dropped_any: bool,
}

impl Search {
    /// The first schedule runs every op in the order of the program.
    pub fn new(max_schedules: usize) -> Self {
        let guesses = VecDeque::from([Schedule::Moves(Vec::new())]);
        Self {
            known: FxHashMap::default(),
            guesses,
            branches: VecDeque::new(),
            room: max_schedules,
            has_dropped_any: false,
        }
    }

    /// Queues the moves that a run passed over where they could have mattered.
    pub fn learn(&mut self, trail: &Trail) {
        self.has_dropped_any |= trail.is_forced;
        if self.known.is_empty() && trail.choices.iter().any(|choice| choice.matters) {
            let lanes: BTreeSet<Lane> =
                trail.choices.iter().flat_map(|choice| choice.options.iter().copied()).collect();
            let has_threads = lanes.iter().filter(|lane| lane.thread().is_some()).count() > 1;
            self.guesses.extend(has_threads.then_some(Schedule::Interrupting));
            self.guesses.extend(
                [true, false].into_iter().flat_map(|host_first| {
                    lanes.iter().rev().map(move |&lane| Schedule::Starving { lane, host_first })
                }),
            );
        }
        let (earlier, mut node): (Rc<[Lane]>, u32) = (trail.choices.iter().map(|choice| choice.taken).collect(), 0);
        for (length, choice) in trail.choices.iter().enumerate() {
            for &instead in choice.options.iter().filter(|&&lane| choice.matters && lane != choice.taken) {
                match self.known.contains_key(&(node, instead)) {
                    true => {}
                    false if self.branches.len() >= self.room => self.has_dropped_any = true,
                    false => {
                        self.child(node, instead);
                        self.branches.push_back(Branch { earlier: earlier.clone(), length, instead });
                    }
                }
            }
            node = self.child(node, choice.taken);
        }
    }

    fn child(&mut self, node: u32, lane: Lane) -> u32 {
        let fresh = self.known.len() as u32 + 1;
        *self.known.entry((node, lane)).or_insert(fresh)
    }

    /// Whether every schedule that could behave differently has been yielded.
    pub fn is_exhausted(&self) -> bool {
        self.guesses.is_empty() && self.branches.is_empty() && !self.has_dropped_any
    }
}

impl Iterator for Search {
    type Item = Schedule;

    fn next(&mut self) -> Option<Schedule> {
        self.room = self.room.checked_sub(1)?;
        self.guesses.pop_front().or_else(|| {
            let Branch { earlier, length, instead } = self.branches.pop_front()?;
            Some(Schedule::Moves([&earlier[..length], &[instead]].concat()))
        })
    }
}

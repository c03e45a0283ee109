//! Trying a program's schedules, by running it again for each.
//!
//! Most schedules differ only in the order of moves that do not conflict, and one of them stands
//! for all. So the search branches only to reverse two moves that did conflict in a run. A move
//! that an earlier branch tried at a choice sleeps in the later ones, until something that
//! conflicts with it has moved. This is dynamic partial-order reduction with source sets and sleep
//! sets (Abdulla, Aronis, Jonsson and Sagonas, 2014), taken breadth first so that a search which is
//! cut short has not spent itself on the program's last lines.

use super::reversals::{Reversal, TooMuchWork, reversals};
use super::{Cause, Effects, Schedule, Trail};
use millpond_core::recording::Lane;
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

/// Comparing moves is charged at this many comparisons to a step.
const COMPARISONS_PER_STEP: u64 = 20;

/// Why a search left schedules untried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SearchLimit {
    /// It ran as many as it was allowed.
    Schedules,
    /// Its runs together took as many steps as it was allowed.
    Steps,
    /// A loop polls an event, and can do so any number of times before the event completes.
    Polling,
}

/// The moves that begin one run of a search. After them it makes the first move at each choice that
/// is not asleep.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Guide {
    pub(crate) moves: Vec<Lane>,
    /// The place of a choice, and a move that falls asleep there. By falling place.
    pub(crate) sleepers: Vec<(usize, Arc<Effects>)>,
}

/// A choice, named by the first run that met it and its place in that run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fork {
    run: usize,
    place: usize,
}

/// A move at a fork.
#[derive(Clone, Copy)]
struct Branch {
    fork: Fork,
    lane: Lane,
}

struct Attempt {
    lane: Lane,
    /// `None` until its run has been made.
    effects: Option<Arc<Effects>>,
}

struct Path {
    /// `None` for the first run.
    origin: Option<Branch>,
    moves: Vec<Lane>,
}

/// What the schedule that was last yielded is for.
enum Purpose {
    Guess,
    Path(Option<Branch>),
}

/// Yields schedules to try. Give each one's trail to [`Search::learn`] before asking for the next.
pub struct Search {
    paths: Vec<Path>,
    /// In the order of their runs.
    tried: FxHashMap<Fork, Vec<Attempt>>,
    /// Extremes, which expose most races at once.
    guesses: VecDeque<Schedule>,
    branches: VecDeque<Branch>,
    latest: Option<Purpose>,
    schedules_left: usize,
    steps_left: u64,
    limit_met: Option<SearchLimit>,
}

impl Search {
    /// The first schedule runs every op in the order of the program. `max_steps` is for all runs
    /// together.
    pub fn new(max_schedules: usize, max_steps: u64) -> Self {
        Self {
            paths: Vec::new(),
            tried: FxHashMap::default(),
            guesses: VecDeque::new(),
            branches: VecDeque::new(),
            latest: None,
            schedules_left: max_schedules,
            steps_left: max_steps,
            limit_met: None,
        }
    }

    /// Queues the moves that a run of so many steps passed over where they could have mattered.
    pub fn learn(&mut self, trail: &Trail, steps: u64) {
        self.steps_left = self.steps_left.saturating_sub(steps);
        let Some(Purpose::Path(origin)) = self.latest.take() else { return };
        if trail.is_forced {
            self.limit_met.get_or_insert(SearchLimit::Polling);
        }
        self.paths.push(Path {
            origin,
            moves: trail.choices.iter().map(|choice| choice.taken).collect(),
        });
        let chosen = trail.history.moves.iter().filter(|own| matches!(own.cause, Cause::Chosen(_)));
        let effects: Vec<&Effects> = chosen.map(|own| &own.effects).collect();
        if let Some(Branch { fork, lane }) = origin {
            for attempt in self
                .tried
                .get_mut(&fork)
                .into_iter()
                .flatten()
                .filter(|attempt| attempt.lane == lane)
            {
                attempt.effects = effects.get(fork.place).map(|&effects| Arc::new(effects.clone()));
            }
        }

        let mut allowance = self.steps_left.saturating_mul(COMPARISONS_PER_STEP);
        match reversals(&trail.history, &mut allowance) {
            Ok(found) => {
                self.steps_left = allowance / COMPARISONS_PER_STEP;
                found
                    .iter()
                    .for_each(|reversal| self.branch(reversal, trail, effects[reversal.place]));
            }
            Err(TooMuchWork) => self.limit_met = Some(SearchLimit::Steps),
        }
        if origin.is_none() && self.limit().is_some() {
            self.guesses = guesses(trail);
        }
    }

    /// What keeps the schedules so far from standing for all others. `None` once they do.
    pub fn limit(&self) -> Option<SearchLimit> {
        let is_unfinished = self.paths.is_empty() || !self.branches.is_empty();
        let spent = if self.steps_left == 0 { SearchLimit::Steps } else { SearchLimit::Schedules };
        // Raising another limit does not get round a polling loop.
        let polling = self.limit_met.filter(|&limit| limit == SearchLimit::Polling);
        polling.or(is_unfinished.then_some(spent)).or(self.limit_met)
    }

    /// `taken` is what the latest run did at that choice.
    fn branch(&mut self, Reversal { place, lanes }: &Reversal, trail: &Trail, taken: &Effects) {
        let choice = &trail.choices[*place];
        let fork = self.fork_at(*place);
        let first = || vec![Attempt { lane: choice.taken, effects: Some(Arc::new(taken.clone())) }];
        let tried = self.tried.entry(fork).or_insert_with(first);
        let is_covered = |lane: &Lane| {
            choice.asleep.contains(lane) || tried.iter().any(|attempt| attempt.lane == *lane)
        };
        let mut possible = lanes.iter().filter(|lane| choice.options.contains(lane));
        if possible.clone().any(is_covered) {
            return;
        }
        match possible.next() {
            Some(&lane) if self.branches.len() < self.schedules_left => {
                tried.push(Attempt { lane, effects: None });
                self.branches.push_back(Branch { fork, lane });
            }
            Some(_) => _ = self.limit_met.get_or_insert(SearchLimit::Schedules),
            None => {}
        }
    }

    /// The choice in a place of the latest run.
    fn fork_at(&self, place: usize) -> Fork {
        let mut run = self.paths.len() - 1;
        while let Some(origin) = self.paths[run].origin.filter(|origin| place <= origin.fork.place)
        {
            run = origin.fork.run;
        }
        Fork { run, place }
    }

    fn guide(&self, branch: Branch) -> Guide {
        let mut sleepers = Vec::new();
        for Branch { fork, lane } in
            std::iter::successors(Some(branch), |own| self.paths[own.fork.run].origin)
        {
            let earlier = self.tried[&fork].iter().take_while(|attempt| attempt.lane != lane);
            sleepers
                .extend(earlier.filter_map(|attempt| Some((fork.place, attempt.effects.clone()?))));
        }
        Guide {
            moves: [&self.paths[branch.fork.run].moves[..branch.fork.place], &[branch.lane]]
                .concat(),
            sleepers,
        }
    }
}

fn guesses(trail: &Trail) -> VecDeque<Schedule> {
    let lanes: BTreeSet<Lane> =
        trail.choices.iter().flat_map(|choice| choice.options.iter().copied()).collect();
    let has_threads = lanes.iter().filter(|lane| lane.thread().is_some()).count() > 1;
    let starving =
        |host_first| lanes.iter().rev().map(move |&lane| Schedule::Starving { lane, host_first });
    has_threads
        .then_some(Schedule::Interrupting)
        .into_iter()
        .chain(starving(true))
        .chain(starving(false))
        .collect()
}

impl Iterator for Search {
    type Item = Schedule;

    fn next(&mut self) -> Option<Schedule> {
        self.schedules_left = self.schedules_left.checked_sub(1).filter(|_| self.steps_left > 0)?;
        if let Some(guess) = self.guesses.pop_front() {
            self.latest = Some(Purpose::Guess);
            return Some(guess);
        }
        let origin = if self.paths.is_empty() { None } else { Some(self.branches.pop_front()?) };
        self.latest = Some(Purpose::Path(origin));
        Some(Schedule::Guided(Arc::new(
            origin.map(|branch| self.guide(branch)).unwrap_or_default(),
        )))
    }
}

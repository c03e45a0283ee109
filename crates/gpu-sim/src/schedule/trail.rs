//! What a steered run leaves behind: enough to repeat it, and to tell which other schedules could
//! differ from it.

use super::{Effects, Schedule};
use millpond_core::recording::Lane;
use smallvec::SmallVec;

/// A moment at which several lanes could move.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Choice {
    /// The one that moves by default comes first.
    pub options: SmallVec<[Lane; 4]>,
    pub taken: Lane,
    /// Those whose move here leads only to runs that other schedules of the search stand for.
    pub asleep: SmallVec<[Lane; 4]>,
}

/// How a move came to be made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// At the choice in this place.
    Chosen(usize),
    /// Nothing else could move.
    Alone,
    /// A thread went on after a wait, and nothing can come between that and the move before.
    WaitEnded,
}

/// One kernel or copy, or what a thread does until others could next move.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Move {
    pub effects: Effects,
    pub cause: Cause,
    /// The moves without which it could not be made, besides the earlier ones of its lane.
    pub needs: SmallVec<[usize; 2]>,
    /// For a thread, the first move of its turn. Streams can move during a turn, but other threads
    /// cannot.
    pub turn_start: usize,
}

/// The moves of a run that a search guided.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct History {
    pub moves: Vec<Move>,
    /// From this move on, the run only repeats what another stands for.
    pub repeats_from: Option<usize>,
    /// The place of a choice, and a thread that could have moved there but never could again.
    pub lost_chances: Vec<(usize, Lane)>,
    /// Without a race, moves that touch the same bytes are ordered by their other effects already.
    pub has_race: bool,
}

/// The choices that one run met.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Trail {
    pub(crate) choices: Vec<Choice>,
    pub(crate) history: History,
    pub(crate) misfit: Option<usize>,
    /// Whether a polling loop was made to end, which leaves the schedules in which it goes on
    /// untried.
    pub(crate) is_forced: bool,
}

impl Trail {
    /// The shortest list of moves that repeats the run.
    pub fn schedule(&self) -> Schedule {
        let length = self
            .choices
            .iter()
            .rposition(|choice| choice.taken != choice.options[0])
            .map_or(0, |last| last + 1);
        Schedule::Moves(self.choices[..length].iter().map(|choice| choice.taken).collect())
    }

    /// The place, from 0, of the first move of the schedule that could not be made.
    pub fn misfit(&self) -> Option<usize> {
        self.misfit
    }
}

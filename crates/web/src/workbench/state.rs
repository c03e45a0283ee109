//! What the matrix workbench shows, and its reducer.

use crate::draft::Draft;
use crate::runner::{Inverted, MatrixOptions, Reply};
use crate::shelf;
use crate::state::{Action, OpenFile, Shared};
use millpond_core::linalg::{Matrices, Stages, Verdict};
use millpond_files::read_matrices;
use std::cell::RefCell;
use std::rc::Rc;

/// Stepping is done by the page itself, which a larger matrix would hold up.
pub const MAX_STEPPED_ORDER: usize = 512;

#[derive(Clone, PartialEq)]
pub enum Input {
    /// A document, and its text.
    Text(Shared<Draft<shelf::Matrices>>, Shared<str>),
    File(Shared<OpenFile>),
}

pub struct Outcome {
    pub inverted: Inverted,
    pub matrices: Matrices,
    pub inverses: Matrices,
}

#[derive(Clone)]
pub struct Bench {
    pub input: Input,
    pub options: MatrixOptions,
    pub is_saved: bool,
    pub is_running: bool,
    pub progress: Option<(String, f64)>,
    /// The latest that succeeded. It stays, greyed, beside a failure.
    pub outcome: Option<Shared<Outcome>>,
    pub failure: Option<String>,
    /// The matrix that is shown, and its factorisation.
    pub chosen: usize,
    pub stages: Option<Shared<RefCell<Stages>>>,
    pub stage: u32,
    pub is_playing: bool,
}

pub enum Change {
    Open(Input),
    Edit { text: Rc<str>, is_saved: bool },
    Configure(MatrixOptions),
    Began,
    Answered(Reply, Vec<Vec<u8>>),
    Choose(usize),
    Move(Action),
}

impl Bench {
    pub fn new(input: Input) -> Self {
        Self {
            input,
            options: MatrixOptions::default(),
            is_saved: true,
            is_running: true,
            progress: None,
            outcome: None,
            failure: None,
            chosen: 0,
            stages: None,
            stage: 0,
            is_playing: false,
        }
    }

    pub fn last_stage(&self) -> u32 {
        self.stages.as_ref().map_or(0, |stages| stages.borrow().last() as u32)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.outcome
            .as_ref()?
            .inverted
            .listed
            .iter()
            .find(|(index, _)| *index == self.chosen)
            .map(|(_, verdict)| *verdict)
    }

    fn choose(&mut self, index: usize) {
        let matrices = self.outcome.as_ref().map(|outcome| &outcome.matrices);
        let steppable = matrices
            .filter(|all| index < all.count() && (1..=MAX_STEPPED_ORDER).contains(&all.order()));
        self.stages =
            steppable.map(|all| Shared(Rc::new(RefCell::new(Stages::new(all.matrix(index))))));
        self.chosen = index;
        self.stage = self.stage.min(self.last_stage());
        self.is_playing = false;
    }

    fn answered(&mut self, reply: Reply, files: Vec<Vec<u8>>) {
        self.is_running = matches!(reply, Reply::Progress { .. });
        self.progress = None;
        match reply {
            Reply::Progress { doing, done } => self.progress = Some((doing, done)),
            Reply::Failed { message } => self.failure = Some(message),
            Reply::Inverted(inverted) => {
                let mut files = files
                    .into_iter()
                    .map(|file| read_matrices(&file).expect("the worker wrote it").matrices);
                let outcome = files.next().zip(files.next()).map(|(matrices, inverses)| Outcome {
                    inverted,
                    matrices,
                    inverses,
                });
                self.outcome = outcome.map(|outcome| Shared(Rc::new(outcome)));
                self.failure = None;
                self.choose(if self.verdict().is_some() { self.chosen } else { 0 });
            }
            _ => {}
        }
    }

    fn moved(&mut self, action: Action) {
        let stage = i64::from(self.stage);
        let last = self.last_stage();
        let (wanted, is_playing) = match action {
            Action::Seek(stage) => (stage.into(), false),
            Action::Step(by) => (stage + by, false),
            Action::Tick => (stage + crate::playback::stride(last), self.is_playing),
            Action::TogglePlay => (if self.stage == last { 0 } else { stage }, !self.is_playing),
            _ => return,
        };
        self.stage = wanted.clamp(0, last.into()) as u32;
        self.is_playing = is_playing && self.stage < last;
    }
}

impl yew::Reducible for Bench {
    type Action = Change;

    fn reduce(self: Rc<Self>, change: Change) -> Rc<Self> {
        let mut next = Rc::unwrap_or_clone(self);
        match change {
            Change::Open(input) => next = Self::new(input),
            Change::Edit { text, is_saved } => {
                if let Input::Text(_, old) = &mut next.input {
                    *old = Shared(text);
                    next.is_saved = is_saved;
                    next.is_running = true;
                }
            }
            Change::Configure(options) => next.options = options,
            Change::Began => next.is_running = true,
            Change::Answered(reply, files) => next.answered(reply, files),
            Change::Choose(index) => next.choose(index),
            Change::Move(action) => next.moved(action),
        }
        Rc::new(next)
    }
}

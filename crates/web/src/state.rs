//! Everything that the page shows, and the one reducer that changes it. Nothing here touches the browser.

use crate::jobs::JobFile;
use crate::runner::{HazardKey, Move, Reply, Searched, Settings};
use millpond_core::alloc::AllocatorSettings;
use millpond_core::recording::{GraphRun, Hazard, Recording};
use millpond_gpu_sim::Schedule;
use millpond_script::{Problem, ProblemKind, Refusal, Report};
use millpond_views::{Focus, Scale, Subject, Viewer, Window};
use std::ops::Deref;
use std::rc::Rc;

/// Equal only to itself, which spares comparing large things on every render.
#[derive(Debug)]
pub struct Shared<T: ?Sized>(pub Rc<T>);

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// A file that is open in place of the program.
pub struct OpenFile {
    pub name: String,
    pub bytes: js_sys::Uint8Array,
}

/// The page's parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Programs,
    Snapshots,
    Matrices,
}

/// What the top panel shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Service,
    Graph,
    Memory,
}

#[derive(Clone)]
pub struct State {
    /// The file that `millpond.load_graph` can open.
    pub graph_file: Option<Shared<OpenFile>>,
    /// The totals of this document's graph runs, each time that they have changed.
    pub trials: Vec<GraphRun>,
    chosen_tab: Option<Tab>,
    pub mode: Mode,
    pub job_file: Option<Shared<JobFile>>,
    pub matrix_file: Option<Shared<OpenFile>>,
    /// The first matrix of each solve that kept one, as `.npy`.
    pub samples: Shared<[(u32, Vec<u8>)]>,
    pub document: String,
    pub source: Shared<str>,
    pub file: Option<Shared<OpenFile>>,
    pub settings: Settings,
    pub schedule: Schedule,
    /// What can move, where a run by hand has paused.
    pub moves: Vec<Move>,
    /// The latest wish for a search, and the hazard that it is to show.
    pub wish: Option<Shared<Option<HazardKey>>>,
    /// What it found, with the good and the bad run.
    pub search: Option<Shared<(Searched, Vec<Shared<Viewer>>)>>,
    /// Counts the times that the editor was given a text other than by typing.
    pub loads: u32,
    pub is_running: bool,
    pub is_saved: bool,

    pub viewer: Option<Shared<Viewer>>,
    /// Whether the views show an earlier run, because the latest gave nothing to draw.
    pub is_stale: bool,
    pub report: Shared<Report>,
    pub in_force: AllocatorSettings,
    pub gpu: Option<Result<String, String>>,
    pub trace_summary: String,
    pub failure: Option<String>,

    pub focus: Focus,
    pub window: Window,
    /// The visitor's choice, if they have made one for this document.
    chosen_scale: Option<Scale>,
    /// Whether the run on its way was asked for in order to see its hazard.
    opens_at_hazard: bool,
    pub is_playing: bool,
}

pub enum Action {
    ChooseTab(Tab),
    OfferGraph(Shared<OpenFile>),
    /// Selects a thing, whether or not it is selected.
    Find(Subject),
    Show(Mode),
    OpenJob(Shared<JobFile>),
    OpenMatrices(Shared<OpenFile>),
    Edit {
        source: Rc<str>,
        is_saved: bool,
    },
    Load {
        document: String,
        source: Rc<str>,
    },
    OpenFile(Option<Shared<OpenFile>>),
    Configure(Box<Settings>),
    RunAgain,
    Answered(Box<Reply>, Vec<Recording>),
    Steer(Schedule),
    /// Steers by a schedule's text.
    UseSchedule(String),
    /// Searches for a schedule that shows this hazard, or any.
    Explore(Option<u32>),
    CloseSearch,
    ShowHazard(u32),
    Seek(u32),
    /// Moves by this many steps.
    Step(i64),
    TogglePlay,
    /// One beat of playing.
    Tick,
    Select(Option<Subject>),
    Look(Window),
    ChooseScale(Scale),
}

impl State {
    pub fn new(document: String, source: Rc<str>, settings: Settings, mode: Mode) -> Self {
        Self {
            mode,
            job_file: None,
            matrix_file: None,
            graph_file: None,
            trials: Vec::new(),
            chosen_tab: None,
            samples: Shared(Rc::default()),
            document,
            source: Shared(source),
            file: None,
            in_force: settings.allocator.clone(),
            settings,
            schedule: Schedule::Timed,
            moves: Vec::new(),
            wish: None,
            search: None,
            loads: 0,
            is_running: true,
            is_saved: true,
            viewer: None,
            is_stale: false,
            report: Shared(Rc::default()),
            gpu: None,
            trace_summary: String::new(),
            failure: None,
            focus: Focus { step: 0, selection: None },
            window: Window::whole(Scale::Steps),
            chosen_scale: None,
            opens_at_hazard: false,
            is_playing: false,
        }
    }

    pub fn last_step(&self) -> u32 {
        self.viewer.as_ref().map_or(0, |viewer| viewer.recording().last_step())
    }

    pub fn tabs(&self) -> Vec<Tab> {
        let has = |test: fn(&Recording) -> bool| self.viewer.as_ref().is_some_and(|viewer| test(viewer.recording()));
        let offered = [has(|run| !run.services().is_empty()), has(|run| !run.graph_nodes().is_empty()), true];
        [Tab::Service, Tab::Graph, Tab::Memory].into_iter().filter(|&tab| offered[tab as usize]).collect()
    }

    pub fn tab(&self) -> Tab {
        self.chosen_tab.filter(|tab| self.tabs().contains(tab)).unwrap_or(self.tabs()[0])
    }

    fn note_trial(&mut self, recording: &Recording) {
        let total = recording.graph_runs().iter().copied().reduce(|total, mut run| {
            (run.duration, run.peak) = (run.duration + total.duration, run.peak.max(total.peak));
            run.growths += total.growths;
            run
        });
        self.trials.extend(total.filter(|total| self.trials.last() != Some(total)));
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.report.problem.as_ref()
    }

    fn seek(&mut self, step: i64) {
        self.focus.step = step.clamp(0, self.last_step().into()) as u32;
        if let Some(viewer) = &self.viewer {
            self.window = viewer.window_showing(self.window, self.focus.step);
        }
    }

    /// Settings chosen for one program would silently spoil the point of the next.
    fn begin_another(&mut self) {
        (self.settings.graphs, self.settings.faults, self.trials, self.chosen_tab, self.focus.selection) =
            Default::default();
        (self.settings.allocator, self.chosen_scale, self.trace_summary, self.schedule, self.search) =
            Default::default();
        (self.report, self.failure, self.is_stale, self.mode) = (Shared(Rc::default()), None, true, Mode::Programs);
    }

    /// Moves made for one program or allocator do not fit another.
    fn forget_moves(&mut self) {
        if let Schedule::Moves(_) | Schedule::ByHand(_) = self.schedule {
            self.schedule = Schedule::ByHand(Vec::new());
        }
    }

    fn steer(&mut self, schedule: Schedule) {
        (self.is_running, self.schedule, self.search) = (self.is_running || schedule != self.schedule, schedule, None);
    }

    fn hazard(&self, index: u32) -> Option<(&Recording, &Hazard)> {
        let recording = self.viewer.as_ref()?.recording();
        Some((recording, recording.hazards().get(index as usize)?))
    }

    fn answered(&mut self, reply: Reply, mut recordings: Vec<Recording>) {
        self.is_running = false;
        if let Reply::Explored(searched) = reply {
            let runs = recordings.into_iter().map(|recording| Shared(Rc::new(Viewer::new(recording))));
            self.search = Some(Shared(Rc::new((searched, runs.collect()))));
            return;
        }
        let recording = recordings.pop();
        (self.failure, self.report, self.moves) = (None, Shared(Rc::default()), Vec::new());
        match reply {
            Reply::Ran { report, gpu, moves, samples } => {
                self.samples = Shared(samples.into());
                (self.in_force, self.report, self.gpu, self.moves) =
                    (report.settings.clone(), Shared(report.into()), gpu, moves)
            }
            Reply::Replayed { settings, summary } => (self.in_force, self.trace_summary) = (settings, summary),
            Reply::Failed { message } => (self.failure, self.trace_summary) = (Some(message), String::new()),
            _ => {}
        }
        // Half-typed text should not blank the pictures.
        let is_half_typed = self.viewer.is_some()
            && self.problem().is_some_and(|problem| {
                let is_empty = recording.as_ref().is_none_or(|recording| recording.last_step() <= 1);
                is_empty && matches!(problem.kind, ProblemKind::Refused(Refusal::Syntax | Refusal::NotModelled))
            });
        self.is_stale = is_half_typed || recording.is_none();
        if let Some(recording) = recording.filter(|_| !is_half_typed) {
            let first_failure = recording.failed_steps().first().copied().filter(|_| !recording.is_timed());
            let hazard = recording
                .hazards()
                .first()
                .map(|hazard| hazard.step)
                .filter(|_| std::mem::take(&mut self.opens_at_hazard));
            // A node or a worker stays chosen, since changing it is what ran the program again.
            let selection = self.focus.selection.filter(|&subject| match subject {
                Subject::Node(node) => (node as usize) < recording.graph_nodes().len(),
                Subject::Worker { service, worker } => {
                    recording.services().get(service as usize).is_some_and(|own| worker < own.workers)
                }
                _ => false,
            });
            self.focus = Focus { step: hazard.or(first_failure).unwrap_or(recording.last_step()), selection };
            self.note_trial(&recording);
            let viewer = Viewer::new(recording);
            self.window = Window::whole(self.chosen_scale.unwrap_or_else(|| viewer.best_scale()));
            (self.viewer, self.is_playing) = (Some(Shared(Rc::new(viewer))), false);
        }
    }

    /// Selecting a thing again lets it go. A second op makes a pair with the first.
    fn select(&mut self, subject: Option<Subject>) {
        self.search = None;
        self.focus.selection = match (self.focus.selection, subject) {
            (old, new) if old == new => None,
            (Some(Subject::Op(first)), Some(Subject::Op(second))) => Some(Subject::Pair(first, second)),
            (_, new) => new,
        };
    }

    fn apply(&mut self, action: Action) {
        let step = i64::from(self.focus.step);
        self.is_running |=
            matches!(action, Action::Edit { .. } | Action::Load { .. } | Action::OpenFile(_) | Action::RunAgain);
        self.is_playing &= !matches!(action, Action::Seek(_) | Action::Step(_));
        if matches!(&action, Action::Edit { .. })
            || matches!(&action, Action::Configure(new) if (&new.allocator, &new.graphs, &new.faults) != (&self.settings.allocator, &self.settings.graphs, &self.settings.faults))
        {
            self.forget_moves();
        }
        match action {
            Action::ChooseTab(tab) => self.chosen_tab = Some(tab),
            Action::OfferGraph(file) => self.graph_file = Some(file),
            Action::Find(subject) => self.focus.selection = Some(subject),
            Action::Show(mode) => self.mode = mode,
            Action::OpenJob(file) => (self.job_file, self.mode) = (Some(file), Mode::Snapshots),
            Action::OpenMatrices(file) => (self.matrix_file, self.mode) = (Some(file), Mode::Matrices),
            Action::Edit { source, is_saved } => (self.source, self.is_saved) = (Shared(source), is_saved),
            Action::Load { document, source } => {
                (self.document, self.source, self.file, self.loads) = (document, Shared(source), None, self.loads + 1);
                self.begin_another();
            }
            Action::OpenFile(file) => {
                (self.file, self.source) = (file, Shared(Rc::from(&*self.source)));
                self.begin_another();
            }
            Action::Configure(settings) => {
                (self.is_running, self.settings) = (self.is_running || *settings != self.settings, *settings)
            }
            Action::RunAgain => self.source = Shared(Rc::from(&*self.source)),
            Action::Answered(reply, recordings) => self.answered(*reply, recordings),
            Action::Steer(schedule) => self.steer(schedule),
            Action::UseSchedule(text) => {
                self.steer(text.parse().unwrap_or_default());
                self.opens_at_hazard = self.is_running;
            }
            Action::Explore(index) => {
                let key = index
                    .and_then(|index| self.hazard(index))
                    .map(|(recording, hazard)| millpond_script::hazard_key(recording, hazard));
                (self.wish, self.is_running) =
                    (Some(Shared(Rc::new(key.map(|(kind, lines)| (kind.name().to_owned(), lines))))), true);
            }
            Action::CloseSearch => self.search = None,
            Action::ShowHazard(index) => {
                self.hazard(index).map(|(_, hazard)| hazard.step).into_iter().for_each(|step| self.seek(step.into()));
                self.select(Some(Subject::Hazard(index)));
            }
            Action::Seek(step) => self.seek(step.into()),
            Action::Step(by) => self.seek(step + by),
            Action::TogglePlay => {
                self.is_playing = !self.is_playing;
                if self.is_playing && self.focus.step == self.last_step() {
                    self.seek(0);
                }
            }
            Action::Tick => {
                self.seek(step + crate::playback::stride(self.last_step()));
                self.is_playing &= self.focus.step < self.last_step();
            }
            Action::Select(subject) => self.select(subject),
            Action::Look(window) => self.window = window,
            Action::ChooseScale(scale) => (self.window, self.chosen_scale) = (Window::whole(scale), Some(scale)),
        }
    }
}

impl yew::Reducible for State {
    type Action = Action;

    fn reduce(self: Rc<Self>, action: Action) -> Rc<Self> {
        let mut next = Rc::unwrap_or_clone(self);
        next.apply(action);
        Rc::new(next)
    }
}

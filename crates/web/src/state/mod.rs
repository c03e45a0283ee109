//! Everything that the page shows, and the one reducer that changes it. Nothing here touches the
//! browser.

mod actions;
mod answers;
mod shared;

pub use actions::Action;
pub use shared::Shared;

use crate::compare::Comparison;
use crate::course::Study;
use crate::jobs::JobFile;
use crate::links::Moment;
use crate::runner::{HazardKey, Move, Searched, Settings};
use millpond_core::alloc::AllocatorSettings;
use millpond_core::recording::{GraphRun, Recording};
use millpond_gpu_sim::Schedule;
use millpond_script::{Problem, Report};
use millpond_views::{Focus, Scale, Viewer, Window};
use serde::{Deserialize, Serialize};
use std::rc::Rc;

/// A file that is open in place of the program.
pub struct OpenFile {
    pub name: String,
    pub bytes: js_sys::Uint8Array,
}

/// The page's parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Programs,
    Snapshots,
    Matrices,
    /// The list of lessons. An open lesson is among the programs.
    Course,
}

/// What the top panel shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    Service,
    Graph,
    Memory,
}

/// What lies over the page.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sheet {
    Help,
    Share,
    Rename,
    /// One term, or all if it is not in the glossary.
    Glossary(String),
}

/// A line under the toolbar.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    News(String),
    Trouble(String),
}

/// The program that the open lesson took the place of, as it was left.
#[derive(Clone)]
struct SetAside {
    source: Shared<str>,
    settings: Settings,
    schedule: Schedule,
    is_saved: bool,
    is_borrowed: bool,
    /// Until a borrowed program is edited, this is the only place where it is kept.
    link: Option<Rc<str>>,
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
    /// Counts the presses of Run.
    pub reruns: u32,
    /// Counts the presses of Stop.
    pub stops: u32,
    /// Counts changes of the settings and the schedule. One that is taken back at once has still
    /// asked for a run.
    pub revisions: u32,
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

    pub study: Option<Study>,
    pub comparison: Option<Comparison>,
    /// The fragment that opened the lesson; or the program, until it is edited.
    pub link: Option<Rc<str>>,
    /// Whether the program came from a link or a submission, and so is not saved until it is
    /// edited.
    pub is_borrowed: bool,
    set_aside: Option<SetAside>,
    /// Its step and selection apply once the run has come.
    awaited: Option<Shared<Moment>>,
    /// Counts the addresses that have been followed.
    pub arrivals: u32,
    pub notice: Option<Notice>,
    pub sheet: Option<Sheet>,
    pub is_presenting: bool,
    pub is_blank: bool,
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
            reruns: 0,
            stops: 0,
            revisions: 0,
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
            study: None,
            comparison: None,
            link: None,
            is_borrowed: false,
            set_aside: None,
            awaited: None,
            arrivals: 0,
            notice: None,
            sheet: None,
            is_presenting: false,
            is_blank: false,
        }
    }

    /// The scrubber's end. In a comparison it goes on for as long as either run does.
    pub fn last_step(&self) -> u32 {
        let further = |viewer| {
            self.comparison.as_ref().map_or(0, |comparison| comparison.steps_beyond(viewer))
        };
        self.viewer.as_ref().map_or(0, |viewer| viewer.recording().last_step() + further(viewer))
    }

    /// Where the scrubber is.
    pub fn position(&self) -> u32 {
        (self.focus.step + self.comparison.as_ref().map_or(0, |comparison| comparison.overrun))
            .min(self.last_step())
    }

    /// A lesson's program does not run until its predictions have been made.
    pub fn is_veiled(&self) -> bool {
        self.study.as_ref().is_some_and(|study| !study.record.has_run)
    }

    /// What the open lesson fixes.
    pub fn pinned(&self) -> AllocatorSettings {
        self.study.as_ref().map(|study| study.lesson.settings.clone()).unwrap_or_default()
    }

    pub fn run_settings(&self) -> Settings {
        Settings {
            allocator: self.pinned().over(&self.settings.allocator),
            ..self.settings.clone()
        }
    }

    /// B differs from A only in what is set for it.
    pub fn compared_settings(&self) -> Option<Settings> {
        let shared = self.run_settings();
        Some(Settings {
            allocator: self.comparison.as_ref()?.settings.over(&shared.allocator),
            use_gpu: false,
            ..shared
        })
    }

    pub fn tabs(&self) -> Vec<Tab> {
        let has = |test: fn(&Recording) -> bool| {
            self.viewer.as_ref().is_some_and(|viewer| test(viewer.recording()))
        };
        let offered =
            [has(|run| !run.services().is_empty()), has(|run| !run.graph_nodes().is_empty()), true];
        [Tab::Service, Tab::Graph, Tab::Memory]
            .into_iter()
            .filter(|&tab| offered[tab as usize])
            .collect()
    }

    pub fn tab(&self) -> Tab {
        self.chosen_tab.filter(|tab| self.tabs().contains(tab)).unwrap_or(self.tabs()[0])
    }

    pub fn problem(&self) -> Option<&Problem> {
        self.report.problem.as_ref()
    }

    fn seek(&mut self, step: i64) {
        let step = step.clamp(0, self.last_step().into()) as u32;
        self.focus.step =
            step.min(self.viewer.as_ref().map_or(0, |viewer| viewer.recording().last_step()));
        self.comparison
            .iter_mut()
            .for_each(|comparison| comparison.overrun = step - self.focus.step);
        if let Some(viewer) = &self.viewer {
            self.window = viewer.window_showing(self.window, self.focus.step);
        }
    }
}

//! What the visitor can do, and what each thing changes.

use super::{Mode, Notice, OpenFile, SetAside, Shared, Sheet, State, Tab};
use crate::compare::Comparison;
use crate::course::{Learn, Study};
use crate::draft::Saved;
use crate::jobs::JobFile;
use crate::links::Moment;
use crate::runner::{Reply, Settings};
use millpond_core::alloc::AllocatorSettings;
use millpond_core::recording::{Hazard, Recording};
use millpond_gpu_sim::Schedule;
use millpond_views::{Scale, Subject, Window};
use std::rc::Rc;

pub enum Action {
    All(Vec<Action>),
    ChooseTab(Tab),
    OfferGraph(Shared<OpenFile>),
    /// Selects a thing, whether or not it is selected.
    Find(Subject),
    Show(Mode),
    OpenJob(Option<Shared<JobFile>>),
    OpenMatrices(Shared<OpenFile>),
    Edit {
        source: Rc<str>,
        /// Absent for a lesson's program.
        saved: Option<Saved>,
    },
    Saved(Saved),
    Load {
        document: String,
        source: Rc<str>,
    },
    OpenFile(Option<Shared<OpenFile>>),
    Configure(Box<Settings>),
    /// Those that a place in the history had. A lesson keeps its own, and the GPU switch stays as
    /// it is.
    RestoreSettings(Box<Settings>),
    RunAgain,
    Stop,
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
    /// What an address asked for. The address stays in the bar, if it says more than the page's
    /// place does.
    Arrive {
        actions: Vec<Action>,
        link: Option<Rc<str>>,
    },
    /// Opens someone else's program, under a name that is free.
    Borrow {
        document: String,
        moment: Box<Moment>,
    },
    Study(Box<Study>),
    Learn(Learn),
    LeaveLesson,
    NotSaved,
    Compare(Option<Box<AllocatorSettings>>),
    Compared(Box<Reply>, Vec<Recording>),
    Tell(Option<Notice>),
    OpenSheet(Option<Sheet>),
    Present(bool),
    Blank(bool),
}

impl Action {
    /// Where these lead takes the present place in the history, as an arrival's does.
    pub fn in_place(actions: impl Into<Vec<Self>>) -> Self {
        Self::Arrive { actions: actions.into(), link: None }
    }
}

impl State {
    /// Settings chosen for one program would silently spoil the point of the next.
    fn begin_another(&mut self) {
        (
            self.settings.graphs,
            self.settings.faults,
            self.trials,
            self.chosen_tab,
            self.focus.selection,
        ) = Default::default();
        (
            self.settings.allocator,
            self.chosen_scale,
            self.trace_summary,
            self.schedule,
            self.search,
        ) = Default::default();
        self.report = Shared(Rc::default());
        self.failure = None;
        self.is_stale = true;
        self.mode = Mode::Programs;
        (self.study, self.comparison, self.awaited, self.link, self.is_borrowed, self.moves) =
            Default::default();
        (self.settings.max_steps, self.set_aside) = Default::default();
    }

    fn load(&mut self, document: String, source: Rc<str>) {
        self.document = document;
        self.source = Shared(source);
        self.file = None;
        self.loads = self.loads + 1;
        self.begin_another();
        self.is_running = true;
        self.is_saved = true;
    }

    fn borrow(&mut self, document: String, moment: Moment) {
        self.load(document, moment.program.as_str().into());
        self.settings = Settings { use_gpu: self.settings.use_gpu, ..moment.settings.clone() };
        self.schedule = moment.schedule();
        self.chosen_tab = moment.tab;
        self.chosen_scale = moment.scale();
        self.comparison = moment.compare.clone().map(Comparison::new);
        self.is_borrowed = true;
        self.awaited = Some(Shared::new(moment));
    }

    /// The document stays named, as the one to go back to.
    fn study(&mut self, study: Study) {
        let work = &study.record.latest;
        let set_aside = self.set_aside.take().unwrap_or_else(|| SetAside {
            source: self.source.clone(),
            settings: self.settings.clone(),
            schedule: self.schedule.clone(),
            is_saved: self.is_saved,
            is_borrowed: self.is_borrowed,
            link: self.link.clone(),
        });
        let link = self
            .link
            .take()
            .filter(|_| self.study.as_ref().is_some_and(|open| open.key == study.key));
        self.load(
            self.document.clone(),
            work.program.as_deref().unwrap_or(&study.lesson.program).into(),
        );
        self.settings.allocator = work.settings.clone();
        self.schedule = work.schedule.parse().unwrap_or_default();
        self.viewer = None;
        self.is_running = study.record.has_run;
        self.in_force = study.lesson.settings.clone();
        self.focus.step = 0;
        self.is_playing = false;
        self.study = Some(study);
        self.set_aside = Some(set_aside);
        self.link = link;
    }

    fn leave_lesson(&mut self) {
        if let Some(SetAside { source, settings, schedule, is_saved, is_borrowed, link }) =
            self.set_aside.take()
        {
            self.load(self.document.clone(), source.0);
            self.settings = Settings { use_gpu: self.settings.use_gpu, ..settings };
            self.schedule = schedule;
            self.is_saved = is_saved;
            self.is_borrowed = is_borrowed;
            self.link = link;
        }
    }

    fn open_file(&mut self, file: Option<Shared<OpenFile>>) {
        self.leave_lesson();
        self.file = file;
        self.reruns += 1;
        let origin = (self.is_borrowed, self.link.take());
        self.begin_another();
        (self.is_borrowed, self.link) = origin;
    }

    fn saved(&mut self, Saved { name, is_safe, news }: Saved) {
        self.document = name;
        self.is_saved = is_safe;
        self.link = None;
        self.is_borrowed = false;
        self.awaited = None;
        self.notice = news.map(Notice::News).or(self.notice.take());
    }

    /// A run by hand that is under way starts again. A whole schedule stays, so that its race stays
    /// in sight.
    fn revise_moves(&mut self) {
        if let Schedule::ByHand(moves) = &self.schedule {
            let is_whole = !moves.is_empty() && self.moves.is_empty();
            self.schedule = if is_whole {
                Schedule::Moves(moves.clone())
            } else {
                Schedule::ByHand(Vec::new())
            };
        }
    }

    fn compare(&mut self, settings: Option<Box<AllocatorSettings>>) {
        match (&mut self.comparison, settings) {
            (Some(comparison), Some(settings)) => comparison.settings = *settings,
            (comparison, settings) => {
                *comparison = settings.map(|settings| Comparison::new(*settings))
            }
        }
    }

    /// What B's run follows from.
    fn compared_inputs(&self) -> (Shared<str>, u32, Schedule, Option<Settings>) {
        (self.source.clone(), self.reruns, self.schedule.clone(), self.compared_settings())
    }

    fn steer(&mut self, schedule: Schedule) {
        if schedule != self.schedule {
            self.revise();
        }
        self.schedule = schedule;
        self.search = None;
    }

    fn revise(&mut self) {
        self.is_running = true;
        self.revisions += 1;
    }

    fn hazard(&self, index: u32) -> Option<(&Recording, &Hazard)> {
        let recording = self.viewer.as_ref()?.recording();
        Some((recording, recording.hazards().get(index as usize)?))
    }

    /// Selecting a thing again lets it go. A second op makes a pair with the first.
    fn select(&mut self, subject: Option<Subject>) {
        self.search = None;
        self.focus.selection = match (self.focus.selection, subject) {
            (old, new) if old == new => None,
            (Some(Subject::Op(first)), Some(Subject::Op(second))) => {
                Some(Subject::Pair(first, second))
            }
            (_, new) => new,
        };
    }

    pub fn apply(&mut self, action: Action) {
        let step = i64::from(self.position());
        let before = self.compared_inputs();
        self.is_running |=
            matches!(action, Action::Edit { .. } | Action::OpenFile(_) | Action::RunAgain);
        self.is_playing &= !matches!(action, Action::Seek(_) | Action::Step(_));
        if matches!(&action, Action::Edit { .. })
            || matches!(&action, Action::Configure(new) if (&new.allocator, &new.graphs, &new.faults) != (&self.settings.allocator, &self.settings.graphs, &self.settings.faults))
        {
            self.revise_moves();
        }
        match action {
            Action::All(actions) => actions.into_iter().for_each(|action| self.apply(action)),
            Action::ChooseTab(tab) => self.chosen_tab = Some(tab),
            Action::OfferGraph(file) => self.graph_file = Some(file),
            Action::Find(subject) => self.focus.selection = Some(subject),
            Action::Show(mode) => self.mode = mode,
            Action::OpenJob(file) => {
                self.job_file = file;
                self.mode = Mode::Snapshots;
            }
            Action::OpenMatrices(file) => {
                self.matrix_file = Some(file);
                self.mode = Mode::Matrices;
            }
            Action::Edit { source, saved } => {
                self.source = Shared(source);
                self.is_saved = true;
                saved.into_iter().for_each(|saved| self.saved(saved));
            }
            Action::Saved(saved) => self.saved(saved),
            Action::LeaveLesson => self.leave_lesson(),
            Action::Load { document, source } => self.load(document, source),
            Action::OpenFile(file) => self.open_file(file),
            Action::Configure(settings) if *settings == self.settings => {}
            Action::Configure(settings) => {
                self.settings = *settings;
                self.revise();
            }
            Action::RestoreSettings(_) if self.study.is_some() => {}
            Action::RestoreSettings(settings) => {
                self.apply(Action::Configure(Box::new(Settings {
                    use_gpu: self.settings.use_gpu,
                    ..*settings
                })))
            }
            Action::RunAgain => self.reruns += 1,
            Action::Stop => self.stops += 1,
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
                self.wish =
                    Some(Shared(Rc::new(key.map(|(kind, lines)| (kind.name().to_owned(), lines)))));
                self.is_running = true;
            }
            Action::CloseSearch => self.search = None,
            Action::ShowHazard(index) => {
                self.hazard(index)
                    .map(|(_, hazard)| hazard.step)
                    .into_iter()
                    .for_each(|step| self.seek(step.into()));
                self.select(Some(Subject::Hazard(index)));
            }
            Action::Seek(step) => self.seek(step.into()),
            Action::Step(by) => self.seek(step + by),
            Action::TogglePlay => {
                self.is_playing = !self.is_playing;
                if self.is_playing && self.position() == self.last_step() {
                    self.seek(0);
                }
            }
            Action::Tick => {
                self.seek(step + crate::playback::stride(self.last_step()));
                self.is_playing &= self.position() < self.last_step();
            }
            Action::Select(subject) => self.select(subject),
            Action::Look(window) => self.window = window,
            Action::ChooseScale(scale) => {
                self.window = Window::whole(scale);
                self.chosen_scale = Some(scale);
            }
            Action::Arrive { actions, link } => {
                self.notice = None;
                self.sheet = None;
                self.arrivals = self.arrivals + 1;
                actions.into_iter().for_each(|action| self.apply(action));
                self.link = link.or(self.link.take());
            }
            Action::Borrow { document, moment } => self.borrow(document, *moment),
            Action::Study(study) => self.study(*study),
            Action::Learn(learn) => {
                self.is_running |= matches!(learn, Learn::Run) && self.is_veiled();
                self.study.iter_mut().for_each(|study| study.apply(learn.clone()));
            }
            Action::NotSaved => self.is_saved = false,
            Action::Compare(settings) => self.compare(settings),
            Action::Compared(reply, mut recordings) => {
                self.comparison
                    .iter_mut()
                    .for_each(|comparison| comparison.answered(&reply, recordings.pop()));
                self.go_where_awaited();
            }
            Action::Tell(notice) => self.notice = notice,
            Action::OpenSheet(sheet) => self.sheet = sheet,
            Action::Present(is_on) => {
                self.is_presenting = is_on;
                self.is_blank = false;
            }
            Action::Blank(is_on) => self.is_blank = is_on,
        }
        self.is_running &= !self.is_veiled();
        let has_changed = before != self.compared_inputs();
        if let Some(comparison) = self.comparison.as_mut().filter(|_| has_changed) {
            comparison.is_running = true;
            comparison.revisions += 1;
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

//! Keeping the worker's run in step with the program and its settings.

use crate::app::{Store, act};
use crate::opening::adopt;
use crate::runner::client::{Job, Runner, recordings};
use crate::runner::{Reply, Request, Settings};
use crate::state::{Action, OpenFile, Shared, State};
use millpond_files::Project;
use millpond_gpu_sim::Schedule;
use std::rc::Rc;
use yew::prelude::*;

/// The pause in typing after which the program runs again.
const TYPING_PAUSE_MILLISECONDS: u32 = 250;

/// All that a run follows from.
#[derive(Clone, PartialEq)]
struct Inputs {
    project: Shared<Project>,
    file: Option<Shared<OpenFile>>,
    graph: Option<Shared<OpenFile>>,
    settings: Settings,
    schedule: Schedule,
    loads: u32,
    reruns: u32,
    revisions: u32,
}

impl Inputs {
    fn of(state: &State, settings: Settings, revisions: u32) -> Option<Self> {
        let inputs = Self {
            project: state.program.project.clone(),
            file: state.program.file.clone(),
            graph: state.program.graph_file.clone(),
            settings,
            schedule: state.schedule.clone(),
            loads: state.requests.loads,
            reruns: state.requests.reruns,
            revisions,
        };
        Some(inputs).filter(|_| !state.is_veiled())
    }

    fn job(&self) -> Job {
        let request = match &self.file {
            Some(file) => Request::Replay {
                name: file.name.clone(),
                settings: self.settings.allocator.clone(),
            },
            None => Request::Run {
                project: Project::clone(&self.project),
                settings: self.settings.clone(),
                schedule: Some(self.schedule.to_string()),
                by_hand: matches!(self.schedule, Schedule::ByHand(_)),
                graph: self.graph.as_ref().map(|file| file.name.clone()),
            },
        };
        (request, self.file.as_ref().or(self.graph.as_ref()).map(|file| file.bytes.clone().into()))
    }
}

#[hook]
fn use_run(
    inputs: Option<Inputs>,
    on_reply: Callback<(Reply, Vec<js_sys::Uint8Array>)>,
) -> Rc<Runner> {
    let runner = Rc::clone(&*use_memo((), |()| Runner::new(on_reply)));
    let last = use_mut_ref(|| None);
    let own = runner.clone();
    use_effect_with(inputs, move |inputs| {
        let occasion =
            inputs.as_ref().map(|inputs| (inputs.loads, inputs.reruns, inputs.schedule.clone()));
        let pause =
            if last.replace(occasion.clone()) == occasion { TYPING_PAUSE_MILLISECONDS } else { 0 };
        match inputs {
            Some(inputs) => own.submit_after(pause, inputs.job()),
            None => own.abandon(),
        }
    });
    runner
}

/// Runs whatever is open whenever it or the settings change; in a comparison, twice.
#[hook]
pub fn use_runner(store: &Store) {
    let file_name = use_mut_ref(String::new);
    file_name
        .replace(store.program.file.as_ref().map(|file| file.name.clone()).unwrap_or_default());
    let on_reply = act(store, move |(reply, buffers)| match reply {
        Reply::Program { source } => adopt(&file_name.borrow(), Project::plain(&source)),
        _ => Action::Answered(Box::new(reply), recordings(buffers)),
    });
    let runner =
        use_run(Inputs::of(store, store.run_settings(), store.requests.revisions), on_reply);
    let other = store
        .compared_settings()
        .and_then(|settings| Inputs::of(store, settings, store.comparison.as_ref()?.revisions));
    let second = use_run(
        other,
        act(store, |(reply, buffers)| Action::Compared(Box::new(reply), recordings(buffers))),
    );

    let own = runner.clone();
    let project = store.program.project.clone();
    let settings = store.run_settings();
    let (graph, bytes) = store
        .program
        .graph_file
        .as_ref()
        .map(|file| (file.name.clone(), file.bytes.clone().into()))
        .unzip();
    use_effect_with(store.requests.wish.clone(), move |wish| {
        if let Some(hazard) = wish {
            let hazard = (**hazard).clone();
            own.submit((
                Request::Explore { project: Project::clone(&project), settings, hazard, graph },
                bytes,
            ));
        }
    });
    // Stop can be pressed before the effects above have submitted their jobs, so it is an effect
    // that follows them.
    use_effect_with(store.requests.stops, move |&stops| {
        if stops > 0 {
            [runner, second].into_iter().for_each(|runner| runner.stop());
        }
    });
}

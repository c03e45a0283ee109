//! The page as a whole: its state, the effects that follow from it, and the layout.

use crate::components::{
    console,
    editor::Editor,
    hazards, schedule,
    toolbar::{document_choice, toolbar},
    transport::transport,
    views,
};
use crate::jobs::Jobs;
use crate::opening::{adopt, listen_for_paste, open_file};
use crate::playback::use_playback;
use crate::runner::client::{Runner, recordings};
use crate::runner::{Reply, Request};
use crate::state::{Action, Mode, State};
use crate::storage::{self, Session};
use crate::workbench::Workbench;
use crate::{documents, window};
use gloo_timers::callback::Timeout;

use millpond_gpu_sim::Schedule;
use millpond_views::Subject;
use std::rc::Rc;

use yew::prelude::*;

/// The pause in typing after which the program runs again.
const TYPING_PAUSE_MILLISECONDS: u32 = 250;

pub type Store = UseReducerHandle<State>;

/// A callback that sends an action.
pub fn act<E>(store: &Store, action: impl Fn(E) -> Action + 'static) -> Callback<E> {
    let dispatcher = store.dispatcher();
    Callback::from(move |event| dispatcher.dispatch(action(event)))
}

pub fn load(document: String) -> Action {
    Action::Load { source: storage::text(&document).into(), document }
}

fn initial_state() -> State {
    let Session { document, settings, mode } = storage::session();
    let document = document.or_else(|| documents::example_titles().next().map(str::to_owned)).unwrap_or_default();
    State::new(document.clone(), storage::text(&document).into(), settings, mode)
}

/// Runs whatever is open whenever it or the settings change.
#[hook]
fn use_runner(store: &Store) -> Rc<Runner> {
    let file_name = use_mut_ref(String::new);
    let runner = use_memo((), |()| {
        let file_name = file_name.clone();
        Runner::new(act(store, move |(reply, buffers)| match reply {
            Reply::Program { source } => adopt(&file_name.borrow(), source),
            _ => Action::Answered(Box::new(reply), recordings(buffers)),
        }))
    });
    let (own, last_load) = (Rc::clone(&*runner), use_mut_ref(|| None));
    use_effect_with(
        (
            store.source.clone(),
            store.file.clone(),
            store.settings.clone(),
            store.loads,
            store.schedule.clone(),
            store.graph_file.clone(),
        ),
        move |(source, file, settings, loads, schedule, graph)| {
            file_name.replace(file.as_ref().map(|file| file.name.clone()).unwrap_or_default());
            let job = match file {
                Some(file) => (
                    Request::Replay { name: file.name.clone(), settings: settings.allocator.clone() },
                    Some(file.bytes.clone().into()),
                ),
                None => (
                    Request::Run {
                        source: source.to_string(),
                        settings: settings.clone(),
                        schedule: Some(schedule.to_string()),
                        by_hand: matches!(schedule, Schedule::ByHand(_)),
                        graph: graph.as_ref().map(|file| file.name.clone()),
                    },
                    graph.as_ref().map(|file| file.bytes.clone().into()),
                ),
            };
            let pause = if last_load.replace(Some((*loads, schedule.clone()))) == Some((*loads, schedule.clone())) {
                TYPING_PAUSE_MILLISECONDS
            } else {
                0
            };
            own.abandon();
            let timer = Timeout::new(pause, move || own.submit(job));
            move || drop(timer)
        },
    );
    let (own, source, settings) = (Rc::clone(&*runner), store.source.clone(), store.settings.clone());
    let (graph, bytes) = store.graph_file.as_ref().map(|file| (file.name.clone(), file.bytes.clone().into())).unzip();
    use_effect_with(store.wish.clone(), move |wish| {
        if let Some(hazard) = wish {
            own.submit((
                Request::Explore { source: source.to_string(), settings, hazard: (**hazard).clone(), graph },
                bytes,
            ));
        }
    });
    Rc::clone(&*runner)
}

fn program_panel(store: &Store, runner: Rc<Runner>) -> Html {
    let viewer = store.viewer.as_ref().filter(|_| !store.is_stale);
    let document = store.document.clone();
    let on_edit = act(store, move |source: String| Action::Edit {
        is_saved: storage::save_text(&document, &source),
        source: source.into(),
    });
    let is_edited = documents::example(&store.document).is_some_and(|example| example != &*store.source);
    let (dispatcher, document) = (store.dispatcher(), store.document.clone());
    let restore = move |_| {
        if window().confirm_with_message("Throw away your changes to this example?").unwrap_or(false) {
            storage::save_text(&document, documents::original(&document));
            dispatcher
                .dispatch(Action::Load { document: document.clone(), source: documents::original(&document).into() });
        }
    };
    html! {
        <section class="panel" id="program" aria-busy={store.is_running.to_string()}>
            <header>
                <h2 class="unseen">{ if store.file.is_some() { "Trace" } else { "Program" } }</h2>
                <label><span class="unseen">{ "Example" }</span>{ document_choice(store) }</label>
                <span class="quiet">{ if store.is_running { "running…" } else if store.file.is_some() || is_edited { "" } else { "runs as you type" } }</span>
                <span class="spacer" />
                if store.file.is_some() {
                    <button onclick={act(store, |_| Action::OpenFile(None))}>{ "Back to the program" }</button>
                } else if is_edited {
                    <button onclick={restore}>{ "Restore example" }</button>
                }
                if store.is_running {
                    <button id="stop" onclick={move |_| runner.stop()}>{ "Stop" }</button>
                } else {
                    <button id="run" onclick={act(store, |_| Action::RunAgain)}>{ "Run" }</button>
                }
            </header>
            if let Some(file) = &store.file {
                <div class="trace" id="trace">
                    <h3>{ &file.name }</h3>
                    { for store.trace_summary.lines().map(|line| html! { <p>{ line }</p> }) }
                    <p class="quiet">{ "Choose another allocator or memory size above to replay it differently. Line numbers are the file's." }</p>
                </div>
            } else {
                <Editor
                    key={store.loads}
                    source={store.source.clone()}
                    current_line={viewer.map_or(0, |viewer| viewer.recording().step(store.focus.step).line)}
                    lit_lines={viewer.zip(store.focus.selection).map(|(viewer, subject)| viewer.lines_of(subject)).unwrap_or_default()}
                    hazard_lines={viewer.map(|viewer| viewer.recording()).iter().flat_map(|recording| recording.hazards().iter().flat_map(|hazard| millpond_script::hazard_key(recording, hazard).1)).collect::<Vec<_>>()}
                    problem={store.problem().filter(|_| !store.is_running).cloned()}
                    {on_edit}
                    on_pick_line={act(store, |line| Action::Select(Some(Subject::Line(line))))}
                />
            }
        </section>
    }
}

#[function_component]
pub fn App() -> Html {
    let store = use_reducer(initial_state);
    let runner = use_runner(&store);
    use_playback(act(&store, |action| action), store.mode == Mode::Programs, store.is_playing, store.last_step());
    use_effect_with(
        (
            Session { document: Some(store.document.clone()), settings: store.settings.clone(), mode: store.mode },
            store.file.is_some(),
        ),
        |(session, has_file)| {
            // A file is not kept over a reload, so neither are the settings chosen for it.
            if !has_file {
                storage::save_session(session);
            }
        },
    );

    let own = store.clone();
    use_effect_with(store.mode, move |_| {
        let listener = listen_for_paste(&own);
        move || drop(listener)
    });
    let is_dropping = use_state_eq(|| false);
    let on_drag = |is_over: bool| {
        let (is_dropping, store) = (is_dropping.clone(), store.clone());
        move |event: DragEvent| {
            // Dragged text is left to the editor.
            let Some(data) = event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0)) else {
                return;
            };
            event.prevent_default();
            is_dropping.set(is_over);
            data.files()
                .and_then(|files| files.get(0))
                .filter(|_| event.type_() == "drop")
                .into_iter()
                .for_each(|file| open_file(&store, file));
        }
    };
    html! {
        <div class={classes!("app", is_dropping.then_some("dropping"))} ondragover={on_drag(true)} ondragleave={on_drag(false)} ondrop={on_drag(false)}>
            { toolbar(&store) }
            if store.mode == Mode::Programs {
                <main>
                    <div class="column">{ program_panel(&store, runner) }{ console::console(&store) }</div>
                    <div class={classes!("column", store.is_stale.then_some("stale"))}>{ views::views(&store) }</div>
                </main>
                { transport(&store, schedule::controls(&store)) }
                { hazards::search_result(&store) }
            }
            <Jobs is_shown={store.mode == Mode::Snapshots} file={store.job_file.clone()} on_open={act(&store, Action::OpenJob)} />
            <Workbench is_shown={store.mode == Mode::Matrices} use_gpu={store.settings.use_gpu} file={store.matrix_file.clone()} />
        </div>
    }
}

//! The panel of the program, or of the trace that is open in its place.

use super::editor::Editor;
use super::fields::Choice;
use super::program_menu;
use super::prose::message;
use crate::app::{Store, act, load, trouble};
use crate::desk::Desk;
use crate::state::Action;
use crate::storage::{self, Shelf};
use crate::{documents, links, window};
use millpond_core::recording::Recording;
use millpond_views::Subject;
use std::rc::Rc;
use yew::prelude::*;

fn document_choice(store: &Store) -> Html {
    let mut own = Shelf::Programs.names();
    own.extend(storage::unsaved_programs().into_keys());
    own.push(store.program.document.clone());
    own.retain(|name| documents::example(name).is_none() && name != documents::OWN_PROGRAM);
    own.sort();
    own.dedup();
    let examples = (1..)
        .zip(documents::example_titles())
        .map(|(number, title): (u32, _)| (title.to_owned(), format!("{number}. {title}")));
    let own =
        [documents::OWN_PROGRAM.to_owned()].into_iter().chain(own).map(|name| (name.clone(), name));
    let file = store.program.file.as_ref().map(|file| (String::new(), file.name.clone()));
    let value = if file.is_some() { String::new() } else { store.program.document.clone() };
    html! {
        <Choice
            id="document"
            {value}
            options={examples.chain(own).chain(file).collect::<Vec<_>>()}
            on_choice={act(store, load)}
        />
    }
}

fn restore(store: &Store, desk: &Rc<Desk>) -> Callback<MouseEvent> {
    let dispatcher = store.dispatcher();
    let desk = desk.clone();
    Callback::from(move |_| {
        let Some(draft) = desk.draft() else { return };
        if window()
            .confirm_with_message("Throw away your changes to this example?")
            .unwrap_or(false)
        {
            dispatcher.dispatch(draft.delete().map_or_else(trouble, |()| load(draft.name())));
        }
    })
}

fn trace(name: &str, summary: &str) -> Html {
    let advice = "Choose another allocator or memory size above to replay it differently. Line \
        numbers are the file's.";
    html! {
        <div class="trace" id="trace">
            <h3>{ name }</h3>
            { for summary.lines().map(|line| html! { <p>{ message(line) }</p> }) }
            <p class="quiet">{ advice }</p>
        </div>
    }
}

fn hazard_lines(recording: &Recording) -> Vec<u32> {
    let lines = |hazard| millpond_script::hazard_key(recording, hazard).1;
    recording.hazards().iter().flat_map(lines).collect()
}

fn editor(store: &Store, desk: &Rc<Desk>) -> Html {
    let viewer = store.run.viewer.as_ref().filter(|_| !store.run.is_stale);
    let own = desk.clone();
    let on_edit = act(store, move |source| own.edit(source));
    // A program from a link is not the one that is saved under its name, and text that is not saved
    // must stay in sight.
    let follower = (!store.program.is_borrowed && store.program.is_saved && !store.is_veiled())
        .then(|| desk.clone());
    let catch_up = Callback::from(move |()| follower.as_ref()?.catch_up());
    let recording = viewer.map(|viewer| viewer.recording());
    let focus = store.view.focus;
    let lit_lines = viewer.zip(focus.selection).map(|(viewer, subject)| viewer.lines_of(subject));
    html! {
        <Editor
            key={store.requests.loads}
            source={store.program.source.clone()}
            current_line={recording.map_or(0, |recording| recording.step(focus.step).line)}
            lit_lines={lit_lines.unwrap_or_default()}
            hazard_lines={recording.map(hazard_lines).unwrap_or_default()}
            problem={store.problem().filter(|_| !store.run.is_running).cloned()}
            is_locked={store.is_veiled()}
            is_magnified={store.page.is_presenting}
            history={desk.history.clone()}
            {catch_up}
            {on_edit}
            on_pick_line={act(store, |line| Action::Select(Some(Subject::Line(line))))}
        />
    }
}

pub fn panel(store: &Store, desk: &Rc<Desk>) -> Html {
    let is_edited = store.study.is_none()
        && documents::example(&store.program.document)
            .is_some_and(|own| own != &*store.program.source);
    let has_menu = store.study.is_none()
        && store.program.file.is_none()
        && !links::is_embedded()
        && !store.page.is_presenting;
    let can_stop = store.run.is_running
        || store.comparison.as_ref().is_some_and(|other| other.is_running && !store.is_veiled());
    let remark = match () {
        () if store.run.is_running => "running…",
        () if store.is_veiled() => "read it, and predict",
        () if links::is_embedded() => "not saved here",
        () if store.program.is_borrowed => "saved once you edit it",
        () if store.study.is_some() => "runs as you type",
        () => "",
    };
    html! {
        <section class="panel" id="program" aria-busy={store.run.is_running.to_string()}>
            <header>
                <h2 class={classes!(store.study.is_none().then_some("unseen"))}>
                    { if store.program.file.is_some() { "Trace" } else { "Program" } }
                </h2>
                if store.study.is_none() {
                    <label>
                        <span class="unseen">{ "Example" }</span>
                        { document_choice(store) }
                    </label>
                }
                <span class="quiet">{ remark }</span>
                <span class="spacer" />
                if store.program.file.is_some() {
                    <button onclick={act(store, |_| Action::OpenFile(None))}>
                        { "Back to the program" }
                    </button>
                } else if is_edited {
                    <button id="restore" onclick={restore(store, desk)}>
                        { "Restore example" }
                    </button>
                }
                if has_menu {
                    { program_menu::menu(store, desk) }
                }
                if can_stop {
                    <button id="stop" onclick={act(store, |_| Action::Stop)}>{ "Stop" }</button>
                } else if !store.is_veiled() {
                    <button id="run" onclick={act(store, |_| Action::RunAgain)}>{ "Run" }</button>
                }
            </header>
            if let Some(file) = &store.program.file {
                { trace(&file.name, &store.run.trace_summary) }
            } else {
                { editor(store, desk) }
            }
        </section>
    }
}

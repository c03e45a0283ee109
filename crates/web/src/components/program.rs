//! The panel of the program, or of the trace that is open in its place.

use super::editor::Editor;
use super::fields::Choice;
use super::prose::message;
use super::{file_tabs, find, program_menu, trail};
use crate::app::{Store, act, load, trouble};
use crate::desk::Desk;
use crate::shelf::{Programs, Shelf};
use crate::sources::Source;
use crate::state::{Action, Shared};
use crate::{documents, links, window};
use std::rc::Rc;
use yew::prelude::*;

fn document_choice(store: &Store) -> Html {
    let mut own = Programs::names();
    own.extend(Programs::unsaved().into_keys());
    own.push(store.program.document.clone());
    own.retain(|name| documents::example(name).is_none() && name != documents::OWN_PROGRAM);
    own.sort();
    own.dedup();
    let mut examples: Vec<_> = (1..)
        .zip(documents::example_titles())
        .map(|(number, title): (u32, _)| (title.to_owned(), format!("{number}. {title}")))
        .collect();
    examples.sort_by_cached_key(|(title, _)| title != documents::first_example());
    let own =
        [documents::OWN_PROGRAM.to_owned()].into_iter().chain(own).map(|name| (name.clone(), name));
    let file = store.program.file.as_ref().map(|file| (String::new(), file.name.clone()));
    let value = if file.is_some() { String::new() } else { store.program.document.clone() };
    html! {
        <Choice
            id="document"
            {value}
            options={examples.into_iter().chain(own).chain(file).collect::<Vec<_>>()}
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

/// Takes in another tab's work, and gives the text that the editor must now show.
fn catch_up(store: &Store, desk: &Rc<Desk>) -> Callback<(), Option<String>> {
    // A program from a link is not the one that is saved under its name, and text that is not saved
    // must stay in sight.
    let follows = !store.program.is_borrowed && store.program.is_saved && !store.is_veiled();
    let follower = follows.then(|| desk.clone());
    let dispatcher = store.dispatcher();
    let shown = store.browsing.shown.clone();
    Callback::from(move |()| {
        let desk = follower.as_ref()?;
        dispatcher.dispatch(desk.catch_up()?);
        let Source::Own(path) = &shown else { return None };
        desk.project().text(path).map(|text| text.to_string())
    })
}

fn editor(store: &Store, desk: &Rc<Desk>) -> Html {
    let browsing = &store.browsing;
    let shown = &browsing.shown;
    let text = browsing.text(&store.program.project);
    let own = desk.clone();
    let path = shown.path().to_owned();
    let on_edit = act(store, move |text: String| own.change(|project| project.write(&path, &text)));
    let own = store.clone();
    let on_pick_line = act(store, move |line| Action::Select(own.line_subject(line)));
    let faulty_line =
        store.problem_call().filter(|call| call.source == *shown).map(|call| call.line);
    let search = browsing.search.as_ref();
    let chosen = search.and_then(|search| search.chosen());
    html! {
        <Editor
            key={format!("{} {} {shown:?}", store.requests.loads, browsing.rereads)}
            name={shown.path().to_owned()}
            memory={desk.memory(shown, &text)}
            source={Shared(text)}
            current_line={store.current_line()}
            lit_lines={store.lit_lines()}
            hazard_lines={store.hazard_lines()}
            problem={store.problem().filter(|problem| Some(problem.line) == faulty_line).cloned()}
            spot={browsing.spot.clone()}
            matches={search.map(|search| search.ranges_in(shown)).unwrap_or_default()}
            chosen_match={chosen.map(|found| found.bytes.start)}
            is_locked={store.is_veiled() || matches!(shown, Source::Library(_))}
            is_magnified={store.page.is_presenting}
            catch_up={catch_up(store, desk)}
            {on_edit}
            {on_pick_line}
            on_browse={act(store, Action::Browse)}
        />
    }
}

pub fn panel(store: &Store, desk: &Rc<Desk>) -> Html {
    let is_edited = store.study.is_none()
        && documents::example(&store.program.document)
            .is_some_and(|own| store.program.project.as_plain() != Some(own));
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
                { file_tabs::tabs(store, desk) }
                { find::bar(store) }
                <div class="desk">{ editor(store, desk) }</div>
                { trail::trail(store) }
                { file_tabs::run_fields(store, desk) }
            }
        </section>
    }
}

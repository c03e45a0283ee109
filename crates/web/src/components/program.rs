//! The panel of the program, or of the trace that is open in its place.

use super::editor::Editor;
use super::fields::Choice;
use crate::app::{Store, act, load};
use crate::opening::free_name;
use crate::state::Action;
use crate::{documents, storage, window};
use millpond_views::Subject;
use yew::prelude::*;

fn document_choice(store: &Store) -> Html {
    let mut own = storage::saved_documents();
    own.push(store.document.clone());
    own.retain(|name| documents::example(name).is_none() && name != documents::OWN_PROGRAM);
    own.sort();
    own.dedup();
    let examples = (1..)
        .zip(documents::example_titles())
        .map(|(number, title): (u32, _)| (title.to_owned(), format!("{number}. {title}")));
    let own = [documents::OWN_PROGRAM.to_owned()].into_iter().chain(own).map(|name| (name.clone(), name));
    let file = store.file.as_ref().map(|file| (String::new(), file.name.clone()));
    let value = if file.is_some() { String::new() } else { store.document.clone() };
    html! { <Choice id="document" {value} options={examples.chain(own).chain(file).collect::<Vec<_>>()} on_choice={act(store, load)} /> }
}

pub fn panel(store: &Store, stop: Callback<()>) -> Html {
    let viewer = store.viewer.as_ref().filter(|_| !store.is_stale);
    // A lesson's program is saved with the rest of the work on that lesson.
    let document = store.study.is_none().then(|| store.document.clone());
    let borrowed = store.is_borrowed.then(|| store.source.clone());
    let on_edit = act(store, move |source: String| {
        // Another tab may have taken the name since the link was opened.
        let document =
            document.as_ref().map(|name| borrowed.as_ref().map_or(name.clone(), |text| free_name(name, text)));
        let is_saved = document.as_ref().is_none_or(|document| storage::save_text(document, &source));
        Action::Edit { source: source.into(), is_saved, document }
    });
    let is_edited =
        store.study.is_none() && documents::example(&store.document).is_some_and(|own| own != &*store.source);
    let remark = match () {
        () if store.is_running => "running…",
        () if store.is_veiled() => "read it, and predict",
        () if crate::links::is_embedded() => "not saved here",
        () if store.is_borrowed => "saved once you edit it",
        () if store.file.is_some() || is_edited => "",
        () => "runs as you type",
    };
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
                <h2 class={classes!(store.study.is_none().then_some("unseen"))}>{ if store.file.is_some() { "Trace" } else { "Program" } }</h2>
                if store.study.is_none() { <label><span class="unseen">{ "Example" }</span>{ document_choice(store) }</label> }
                <span class="quiet">{ remark }</span>
                <span class="spacer" />
                if store.file.is_some() {
                    <button onclick={act(store, |_| Action::OpenFile(None))}>{ "Back to the program" }</button>
                } else if is_edited {
                    <button onclick={restore}>{ "Restore example" }</button>
                }
                if store.is_running || store.comparison.as_ref().is_some_and(|other| other.is_running && !store.is_veiled()) {
                    <button id="stop" onclick={stop.reform(|_| ())}>{ "Stop" }</button>
                } else if !store.is_veiled() {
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
                    is_locked={store.is_veiled()}
                    {on_edit}
                    on_pick_line={act(store, |line| Action::Select(Some(Subject::Line(line))))}
                />
            }
        </section>
    }
}

//! Making, adding, naming and deleting a program's files, and choosing the one that runs.

use super::menu::Menu;
use super::program_menu::NameForm;
use crate::app::{Store, act, news, trouble};
use crate::desk::Desk;
use crate::folders::{self, Picked};
use crate::sources::{Browse, Source};
use crate::state::{Action, Sheet};
use crate::window;
use millpond_files::{FileError, Gathered, Project};
use std::rc::Rc;
use yew::prelude::*;

fn confirms(question: &str) -> bool {
    window().confirm_with_message(question).unwrap_or(false)
}

fn sentence(error: &FileError) -> String {
    let mut letters = error.message.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

fn go_to(path: &str) -> Action {
    Action::Browse(Browse::To(Source::Own(path.to_owned())))
}

/// A lesson's program is always the one that runs, under one name.
pub fn can_rename(store: &Store, source: &Source) -> bool {
    let is_fixed = store.study.is_some() && *source == Source::main_of(&store.program.project);
    matches!(source, Source::Own(_)) && !is_fixed && !store.is_veiled()
}

/// The paths at which `added` would replace another text.
fn clashes<'a>(project: &Project, added: &'a Project) -> Vec<&'a str> {
    let differs =
        |(path, text): &(&str, &Rc<str>)| project.text(path).is_some_and(|own| own != *text);
    added.files().filter(differs).map(|(path, _)| path).collect()
}

fn include(desk: &Desk, Gathered { project: added, omissions, .. }: Gathered) -> Action {
    let clashes = clashes(&desk.project(), &added).join(", ");
    if !clashes.is_empty() && !confirms(&format!("Replace this program's {clashes}?")) {
        return news("No file was added.".to_owned());
    }
    match desk.try_change(|project| project.include(&added)) {
        Ok(edit) => {
            let shown = [edit, go_to(added.main()), Action::Browse(Browse::Reread)];
            let remark = (!omissions.is_empty()).then(|| news(omissions));
            Action::All(shown.into_iter().chain(remark).collect())
        }
        Err(error) => trouble(sentence(&error)),
    }
}

fn add_files(store: &Store, desk: &Rc<Desk>) -> Callback<Event> {
    let dispatcher = store.dispatcher();
    let desk = desk.clone();
    Callback::from(move |event: Event| {
        let picked = Picked::from_input(&event.target_unchecked_into());
        let dispatcher = dispatcher.clone();
        let desk = desk.clone();
        wasm_bindgen_futures::spawn_local(async move {
            dispatcher.dispatch(match folders::gather(picked).await {
                Ok(gathered) => include(&desk, gathered),
                Err(error) => trouble(format!("No file was added: {error}.")),
            })
        });
    })
}

pub fn menu(store: &Store, desk: &Rc<Desk>) -> Html {
    let shown = &store.browsing.shown;
    let is_other =
        matches!(shown, Source::Own(_)) && *shown != Source::main_of(&store.program.project);
    let to_shown = |change: fn(&mut Project, &str) -> Result<(), FileError>| {
        let desk = desk.clone();
        let path = shown.path().to_owned();
        move || {
            let edit = desk.try_change(|project| change(project, &path));
            edit.unwrap_or_else(|error| trouble(sentence(&error)))
        }
    };
    let make_main = to_shown(Project::set_main);
    let remove = to_shown(Project::remove);
    let question = format!("Delete “{}” from this program?", shown.path());
    let dispatcher = store.dispatcher();
    let delete = move |_| {
        if confirms(&question) {
            dispatcher.dispatch(remove());
        }
    };
    html! {
        <Menu id="open-file-menu" label="⋯" name="This program's files">
            <button
                id="make-main"
                disabled={!is_other || store.study.is_some()}
                onclick={act(store, move |_| Action::All(vec![make_main(), Action::RunAgain]))}
            >
                { "Run this file as the main one" }
            </button>
            <button
                id="rename-file"
                disabled={!can_rename(store, shown)}
                onclick={act(store, |_| Action::OpenSheet(Some(Sheet::RenameFile)))}
            >
                { "Rename this file…" }
            </button>
            <button id="delete-file" disabled={!is_other} onclick={delete}>
                { "Delete this file…" }
            </button>
            <button onclick={|_| folders::pick("add-files")}>{ "Add files from disk…" }</button>
            <input
                id="add-files"
                type="file"
                accept=".py"
                multiple=true
                hidden=true
                onchange={add_files(store, desk)}
            />
        </Menu>
    }
}

/// `old` is the file to rename, if it is not a new one.
pub fn name_form(store: &Store, desk: &Rc<Desk>, old: Option<&str>) -> Html {
    let name = old.unwrap_or("").to_owned();
    let old = old.map(str::to_owned);
    let dispatcher = store.dispatcher();
    let desk = desk.clone();
    let on_name = Callback::from(move |typed: String| {
        if typed.is_empty() {
            return Err("Type a name, such as model.py or layers/attention.py.".to_owned());
        }
        let path = if typed.contains('.') { typed } else { format!("{typed}.py") };
        let edit = match &old {
            Some(old) => desk.rename_file(old, &path),
            None => desk.try_change(|project| project.add(&path, "")),
        };
        let edit = edit.map_err(|error| sentence(&error))?;
        dispatcher.dispatch(Action::All(vec![edit, go_to(&path), Action::OpenSheet(None)]));
        Ok(())
    });
    html! { <NameForm {name} placeholder="model.py, or layers/attention.py" {on_name} /> }
}

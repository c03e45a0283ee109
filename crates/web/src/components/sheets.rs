//! The dialogs for help, the glossary, sharing and renaming.

use super::copy::CopyButton;
use super::dialog::Dialog;
use super::file_menu::name_form;
use super::program_menu::rename_form;
use super::prose::{GLOSSARY, prose, term_link};
use crate::app::{Store, act};
use crate::desk::Desk;
use crate::links::{self, Content, Moment};
use crate::state::{Action, Mode, Sheet};
use std::rc::Rc;
use yew::prelude::*;

const KEYS: [(&str, &str); 15] = [
    ("← →", "Step back or forward; with Shift, by ten"),
    ("Home, End", "Go to the first or the last step"),
    ("Space", "Play or pause"),
    (
        "Escape",
        "Close a dialog, leave the editor or let the selection go; with none of those, stop \
         presenting",
    ),
    ("Tab", "Go to the next control. In the editor, indent: press Escape first to leave it"),
    ("Ctrl+Space", "Complete a name in the editor. Tab takes a completion"),
    ("Ctrl+Z, Ctrl+Y", "Undo or redo in the editor"),
    ("Ctrl+F", "In the editor, find text in all the files. Enter goes to the next match"),
    ("↑ ↓", "Scroll the picture that has the focus"),
    (
        "⋯",
        "Each picture's menu saves it, or shows it as text, where anything in it can be selected",
    ),
    ("Wheel, drag", "Zoom and pan a timeline. Where the wheel scrolls, zoom with Ctrl"),
    ("Page Up, Page Down", "While presenting, step back or forward"),
    ("B or .", "While presenting, blank the screen"),
    ("Alt+←, Alt+→", "Go back or forward between lessons, programs and links"),
    ("?", "Show this sheet"),
];

fn help() -> Html {
    html! {
        <>
            <p>
                {
                    "Write PyTorch, and step through what it does to a GPU's memory and streams. \
                     Click a block, a bar or a line's number to follow it through every picture. "
                }
                <a href="#course">{ "The lessons" }</a>
                { " start from nothing, and dotted words lead to " }
                { term_link("", "the glossary".into()) }
                { "." }
            </p>
            <dl class="keys">
                for (keys, effect) in KEYS { <dt>{ keys }</dt><dd>{ effect }</dd> }
            </dl>
        </>
    }
}

fn glossary(wanted: &str) -> (String, Html) {
    match GLOSSARY.iter().find(|(term, _)| term == wanted) {
        Some((term, meaning)) => (
            term.clone(),
            html! { <>{ prose(meaning) }<p>{ term_link("", "All terms".into()) }</p></> },
        ),
        None => (
            "Glossary".to_owned(),
            html! {
                <dl>
                    for (term, meaning) in &*GLOSSARY {
                        <dt>{ term }</dt>
                        <dd>{ prose(meaning) }</dd>
                    }
                </dl>
            },
        ),
    }
}

fn copyable(id: &'static str, label: &'static str, text: String) -> Html {
    let onfocus =
        |event: FocusEvent| event.target_unchecked_into::<web_sys::HtmlInputElement>().select();
    html! {
        <p class="copyable">
            <label for={id}>{ label }</label>
            <input {id} type="text" readonly=true value={text.clone()} {onfocus} />
            <CopyButton {text} />
        </p>
    }
}

fn share(store: &Store) -> Html {
    let is_program = store.page.mode == Mode::Programs && store.program.file.is_none();
    let (fragment, remark) = match store.page.mode {
        _ if is_program => (
            Content::Moment(Box::new(Moment::of(store))).to_fragment(),
            "The link holds the program's files, arguments and settings, the schedule, this step \
             and the selection. Nothing is uploaded, and opening it overwrites no one's work.",
        ),
        Mode::Course => {
            (links::place(store), "The link opens the course. Your progress is not in it.")
        }
        Mode::Programs => (
            "program=My%20program".to_owned(),
            "A file does not fit in a link. Send the file with it.",
        ),
        _ => (
            links::place(store),
            "The link opens this part of Millpond. Files and matrices of your own are not in it: \
             send them with it.",
        ),
    };
    let lesson =
        store.study.as_ref().filter(|_| is_program).map(|study| study.fragment_for_students());
    let embedded = links::address(&format!("{}&amp;embed", lesson.as_ref().unwrap_or(&fragment)))
        .replace('"', "%22");
    let frame = format!(
        "<iframe src=\"{embedded}\" title=\"Millpond\" width=\"100%\" height=\"600\" \
         allow=\"clipboard-write\"></iframe>"
    );
    html! {
        <>
            if let Some(lesson) = lesson {
                { copyable("lesson-link", "This lesson, for students", links::address(&lesson)) }
            }
            { copyable(
                "link",
                if is_program { "This program, at this step" } else { "Link" },
                links::address(&fragment),
            ) }
            <p class="quiet">{ remark }</p>
            { copyable("iframe", "For course notes", frame) }
        </>
    }
}

pub fn sheet(store: &Store, desk: &Rc<Desk>) -> Html {
    let (id, (title, content)) = match &store.page.sheet {
        None => return Html::default(),
        Some(Sheet::Help) => ("help", ("Help and keys".to_owned(), help())),
        Some(Sheet::Share) => ("share", ("Share".to_owned(), share(store))),
        Some(Sheet::Rename) => {
            ("rename", ("Name this program".to_owned(), rename_form(store, desk)))
        }
        Some(Sheet::NewFile) => ("rename", ("New file".to_owned(), name_form(store, desk, None))),
        Some(Sheet::RenameFile) => {
            let form = name_form(store, desk, Some(store.browsing.shown.path()));
            ("rename", ("Rename this file".to_owned(), form))
        }
        Some(Sheet::Glossary(term)) => ("glossary", glossary(term)),
    };
    // A new key opens it afresh, so that the focus is never left on a link that has gone.
    html! {
        <div class="sheets">
            <Dialog
                key={title.clone()}
                {id}
                title={title.clone()}
                on_close={act(store, |()| Action::OpenSheet(None))}
            >
                { content }
            </Dialog>
        </div>
    }
}

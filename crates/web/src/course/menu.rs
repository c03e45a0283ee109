//! The open lesson's menu: handing in, starting again and saving the lesson.

use super::{Study, reopen};
use crate::app::{Store, news};
use crate::components::menu::Menu;
use crate::desk::Desk;
use crate::download::download;
use crate::state::{Action, Shared};
use millpond_lessons::{Submission, submission_file_name};
use yew::prelude::*;

fn save(name: &str, text: impl Fn() -> String + 'static) -> Callback<MouseEvent> {
    let name = name.to_owned();
    Callback::from(move |_| _ = download(&name, text().as_bytes()))
}

fn restart(store: &Store, study: &Study, desk: &Shared<Desk>) -> Callback<MouseEvent> {
    let dispatcher = store.dispatcher();
    let study = study.clone();
    let desk = desk.clone();
    Callback::from(move |_| {
        let question = "Throw away your answers and your program for this lesson?";
        let Some(notebook) = desk.notebook() else { return };
        if crate::window().confirm_with_message(question).unwrap_or(false) {
            let restarted = |remark: Option<String>| {
                Action::All(
                    [reopen(&study.text, &study.record.student)]
                        .into_iter()
                        .chain(remark.map(news))
                        .collect(),
                )
            };
            dispatcher.dispatch(notebook.restart().map_or(Action::NotSaved, restarted));
        }
    })
}

pub fn menu(store: &Store, study: &Study, work: &Submission, desk: &Shared<Desk>) -> Html {
    let work_file = submission_file_name(&study.lesson, &study.record.student);
    let hand_in = |work: Submission| save(&work_file, move || work.to_json());
    let lesson_file = format!("{}.md", study.lesson.id);
    let whole = study.text.clone();
    let own = study.clone();
    html! {
        <Menu id="open-lesson-menu" label="Lesson">
            if let Some(passing) = study.passing_work().filter(|passing| passing != work) {
                <button id="hand-in" onclick={hand_in(passing)}>
                    { "Save the version that passed, to hand in" }
                </button>
                <button id="hand-in-latest" onclick={hand_in(work.clone())}>
                    { "Save this version instead" }
                </button>
            } else {
                <button id="hand-in" disabled={study.is_proving()} onclick={hand_in(work.clone())}>
                    { "Save my work, to hand in" }
                </button>
            }
            <button id="restart-lesson" onclick={restart(store, study, desk)}>
                { "Start again" }
            </button>
            <button id="save-lesson" onclick={save(&lesson_file, move || whole.to_string())}>
                { "Save the lesson" }
            </button>
            <button
                id="save-for-students"
                onclick={save(&lesson_file, move || own.text_for_students())}
            >
                { "Save it without its solution" }
            </button>
        </Menu>
    }
}

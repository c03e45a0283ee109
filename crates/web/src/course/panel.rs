//! The open lesson: predict, run, see, and the challenge.

use super::checking::{self, Unjudged, use_checker};
use super::earlier::earlier_work;
use super::{Learn, Study, learn, menu::menu, place_in_course, reopen};
use crate::app::Store;
use crate::components::fields::TextField;
use crate::components::prose::{message, prose};
use crate::desk::Desk;
use crate::state::{Action, Shared};
use crate::{links, storage};
use millpond_lessons::{Prediction, Submission, course};
use std::cell::Cell;
use std::rc::Rc;
use web_sys::{ScrollIntoViewOptions, ScrollLogicalPosition};
use yew::prelude::*;

pub fn reveal(selector: &str, place: ScrollLogicalPosition) {
    let options = ScrollIntoViewOptions::new();
    options.set_block(place);
    // Scrolling an embedded page's element into view would scroll the page around it too.
    if let Ok(Some(element)) = crate::document().query_selector(selector) {
        match element.closest(".embedded:not(.narrow) .scroll").ok().flatten() {
            Some(pane) => {
                let offset = element.get_bounding_client_rect().top()
                    - pane.get_bounding_client_rect().top();
                pane.set_scroll_top(pane.scroll_top() + offset as i32);
            }
            None => element.scroll_into_view_with_scroll_into_view_options(&options),
        }
    }
}

fn seed_form(store: &Store, study: &Study) -> Html {
    let text = study.text.clone();
    let dispatcher = store.dispatcher();
    let named = study.record.student.clone();
    // The numbers follow each key, so that no one works on another's under their own name.
    let on_text = Callback::from(move |student: String| {
        storage::save_student(&student);
        dispatcher.dispatch(Action::in_place([reopen(&text, &student)]));
        Ok(())
    });
    let told = match named.as_str() {
        "" => "Until then, these are sample numbers.".to_owned(),
        name => format!(
            "These are the numbers for {name}. Work under another name comes back with that name."
        ),
    };
    html! {
        <div class="row seed">
            <label for="student">{ "Type your name, or the seed you were given" }</label>
            <TextField id="student" value={named} placeholder="" {on_text} />
            <small class="quiet">{ told }</small>
        </div>
    }
}

fn prediction(store: &Store, study: &Study, (index, prediction): (usize, &Prediction)) -> Html {
    let given = study.record.latest.answers.get(index).cloned().unwrap_or_default();
    let choice = |text: &String| {
        let own = text.clone();
        let onchange = learn(store, move |_| Learn::Answer(index, own.clone()));
        html! {
            <label>
                <input
                    type="radio"
                    name={format!("answer-{index}")}
                    checked={*text == given}
                    {onchange}
                />
                { text }
            </label>
        }
    };
    let answer = learn(store, move |text| Learn::Answer(index, text));
    let on_text = Callback::from(move |text| {
        answer.emit(text);
        Ok(())
    });
    let mark = study.marks.get(index).map(|mark| {
        let (class, word) = match mark.correct {
            Some(true) => ("good", "✓ Right: "),
            Some(false) => ("bad", "✗ The run says: "),
            None => ("", "The run says: "),
        };
        html! {
            <div class="mark">
                <p><b {class}>{ word }{ message(&mark.answer) }</b></p>
                { prose(&prediction.explanation) }
            </div>
        }
    });
    html! {
        <div class="prediction" role="group" aria-labelledby={format!("question-{index}")}>
            <div id={format!("question-{index}")}>{ prose(&prediction.question) }</div>
            <fieldset class="choices" role="none" disabled={study.record.has_run}>
                { for prediction.choices.iter().map(choice) }
                if prediction.choices.is_empty() {
                    <label>
                        <span class="unseen">{ "Your answer" }</span>
                        <TextField
                            id={format!("answer-{index}")}
                            value={given.clone()}
                            placeholder={
                                if study.record.has_run { "Not answered" } else { "Your answer" }
                            }
                            {on_text}
                        />
                    </label>
                }
            </fieldset>
            { for mark }
        </div>
    }
}

fn goals(study: &Study, is_current: bool) -> Html {
    let outcome =
        study.outcome.as_ref().and_then(|outcome| outcome.as_ref().ok()).filter(|_| is_current);
    let goal = |(index, text): (usize, String)| {
        let result = outcome.and_then(|outcome| outcome.goals.get(index));
        let (class, sign, state) = match result.map(|result| result.met) {
            Some(true) => ("good", "✓", "met"),
            Some(false) => ("bad", "✗", "not met"),
            None => ("quiet", "○", "not checked"),
        };
        let detail = result.map(|result| message(&result.detail));
        html! {
            <li>
                <b {class} role="img" aria-label={state}>{ sign }</b>
                <span>{ message(&text) }<small>{ for detail }</small></span>
            </li>
        }
    };
    html! { <ul id="goals">{ for study.lesson.goals().into_iter().enumerate().map(goal) }</ul> }
}

fn hints(store: &Store, study: &Study) -> Html {
    let lesson = &study.lesson;
    let shown = study.record.hints;
    let label = match lesson.hints.len().checked_sub(shown) {
        Some(0) => lesson.solution.as_ref().map(|_| "Show a solution".to_owned()),
        Some(_) => Some(format!("Hint {} of {}", shown + 1, lesson.hints.len())),
        None => None,
    };
    html! {
        <div id="hints">
            <div aria-live="polite">
                for hint in lesson.hints.iter().take(shown) {
                    <div class="hint">{ prose(hint) }</div>
                }
                if let Some(solution) =
                    lesson.solution.as_ref().filter(|_| shown > lesson.hints.len())
                {
                    <div class="hint" id="solution">
                        if solution.program != lesson.program { <pre>{ &solution.program }</pre> }
                        if solution.schedule != "timed" {
                            <p>
                                { "Choose “by hand”, and type the schedule " }
                                <code>{ &solution.schedule }</code>
                            </p>
                        }
                    </div>
                }
            </div>
            if let Some(label) = label {
                <p><button id="hint" onclick={learn(store, |_| Learn::Hint)}>{ label }</button></p>
            }
        </div>
    }
}

#[derive(Properties, PartialEq)]
struct Props {
    study: Study,
    work: Submission,
    unjudged: Vec<Unjudged>,
    /// There is a new one each time that the lesson is opened, as for another name.
    desk: Shared<Desk>,
    store: Handle,
}

/// The panel follows the lesson and the work, and is spared each step of the run.
struct Handle(Store);

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.0.settings == other.0.settings
    }
}

#[function_component]
fn Panel(Props { study, work, unjudged, desk, store: Handle(store) }: &Props) -> Html {
    let lesson = &study.lesson;
    let runner = use_checker(store, study, work, desk);
    let pane = use_node_ref();
    use_effect_with(pane.clone(), |pane| {
        // On a phone the whole page scrolls, and is still where the list or the last lesson was
        // left.
        crate::window().scroll_to_with_x_and_y(0.0, 0.0);
        pane.cast().into_iter().for_each(crate::screen::take_lost_focus);
    });
    // What a press reveals may lie below the fold.
    let last = use_memo(desk.clone(), |_| Cell::new((study.record.has_run, study.record.hints)));
    use_effect_with(
        (study.record.has_run, study.record.hints),
        move |&(has_run, hints)| match last.replace((has_run, hints)) {
            (false, _) if has_run => reveal("#predict", ScrollLogicalPosition::Start),
            (_, before) if before != hints => reveal("#hints", ScrollLogicalPosition::End),
            _ => {}
        },
    );
    use_effect_with(study.outcome.is_some(), |&is_checked| {
        if is_checked {
            reveal("#goals", ScrollLogicalPosition::Nearest);
        }
    });
    let number =
        place_in_course(&study.key).map(|place| format!("{} of {}", place + 1, course().len()));
    html! {
        <section
            class="panel"
            id="lesson"
            aria-label="Lesson"
            aria-busy={(study.is_checking() || study.is_proving()).to_string()}
        >
            <header>
                if !links::is_embedded() { <a href="#course">{ "← All lessons" }</a> }
                <span class="spacer" />
                <span class="quiet">{ for number }</span>
                { menu(store, study, work, desk) }
            </header>
            <div
                class="scroll prose"
                ref={pane}
                tabindex="0"
                role="group"
                aria-label="The lesson's text"
            >
                <div class="intro">
                    <h2>{ &lesson.title }</h2>
                    if lesson.is_seeded { { seed_form(store, study) } }
                    { earlier_work(&study.record) }
                    { prose(&lesson.intro) }
                </div>
                <div class="questions">
                    if !lesson.predictions.is_empty() { <h3 id="predict">{ "Predict" }</h3> }
                    {
                        for lesson
                            .predictions
                            .iter()
                            .enumerate()
                            .map(|own| prediction(store, study, own))
                    }
                    if study.record.has_run {
                        if !lesson.see.blocks.is_empty() {
                            <h3>{ "See" }</h3>
                            { prose(&lesson.see) }
                        }
                        <div id="challenge">
                            <h3>{ "Challenge" }</h3>
                            { prose(&lesson.challenge) }
                            { goals(study, study.checked.as_deref() == Some(work)) }
                        </div>
                        { hints(store, study) }
                    }
                </div>
            </div>
            { checking::actions(store, study, work, unjudged, runner) }
        </section>
    }
}

pub fn panel(store: &Store, desk: &Rc<Desk>) -> Html {
    let Some(study) = &store.study else { return Html::default() };
    html! {
        <div class="column">
            <Panel
                key={study.key.clone()}
                study={study.clone()}
                work={study.work(store)}
                unjudged={Unjudged::all_in(store)}
                desk={Shared(desk.clone())}
                store={Handle(store.clone())}
            />
        </div>
    }
}

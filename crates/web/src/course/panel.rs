//! The open lesson: predict, run, see, and the challenge.

use super::{Learn, Record, Study, open, place_in_course};
use crate::app::{Store, act, trouble};
use crate::components::{fields::TextField, menu::Menu, prose::prose};
use crate::download::download;
use crate::runner::Request;
use crate::runner::client::Runner;
use crate::state::{Action, Shared};
use crate::{links, storage};
use millpond_lessons::{Prediction, Submission, course, for_students};
use std::rc::Rc;
use web_sys::{HtmlInputElement, ScrollIntoViewOptions, ScrollLogicalPosition};
use yew::prelude::*;

fn learn<E>(store: &Store, learn: impl Fn(E) -> Learn + 'static) -> Callback<E> {
    act(store, move |event| Action::Learn(learn(event)))
}

fn reveal(selector: &str, place: ScrollLogicalPosition) {
    let options = ScrollIntoViewOptions::new();
    options.set_block(place);
    // Scrolling an embedded page's element into view would scroll the page around it too.
    if let Ok(Some(element)) = crate::document().query_selector(selector) {
        match element.closest(".embedded:not(.narrow) .scroll").ok().flatten() {
            Some(pane) => {
                let offset = element.get_bounding_client_rect().top() - pane.get_bounding_client_rect().top();
                pane.set_scroll_top(pane.scroll_top() + offset as i32);
            }
            None => element.scroll_into_view_with_scroll_into_view_options(&options),
        }
    }
}

fn reopen(text: &str, student: &str) -> Action {
    open(text, student).map_or_else(|error| trouble(error.to_string()), |study| Action::Study(Box::new(study)))
}

fn seed_form(store: &Store, study: &Study) -> Html {
    let (text, named) = (study.text.clone(), study.student.clone());
    // Leaving the field is enough, so that no one works on another's numbers under their own name.
    let onchange = act(store, move |event: Event| {
        let student = event.target_unchecked_into::<HtmlInputElement>().value();
        storage::save_student(&student);
        reopen(&text, &student)
    });
    let told = match named.as_str() {
        "" => "Until then, these are sample numbers.".to_owned(),
        name => format!("These are the numbers for {name}. Work under another name comes back with that name."),
    };
    html! {
        <div class="row seed">
            <label for="student">{ "Type your name, or the seed you were given, and press Enter" }</label>
            <input id="student" type="text" autocomplete="off" ~defaultValue={named} {onchange} />
            <small class="quiet">{ told }</small>
        </div>
    }
}

fn prediction(store: &Store, study: &Study, (index, prediction): (usize, &Prediction)) -> Html {
    let given = study.record.answers.get(index).cloned().unwrap_or_default();
    let choice = |text: &String| {
        let own = text.clone();
        let onchange = learn(store, move |_| Learn::Answer(index, own.clone()));
        html! { <label><input type="radio" name={format!("answer-{index}")} checked={*text == given} {onchange} />{ text }</label> }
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
        html! { <div class="mark"><p><b {class}>{ word }{ &mark.answer }</b></p>{ prose(&prediction.explanation) }</div> }
    });
    html! {
        <div class="prediction" role="group" aria-labelledby={format!("question-{index}")}>
            <div id={format!("question-{index}")}>{ prose(&prediction.question) }</div>
            <fieldset class="choices" role="none" disabled={study.record.has_run}>
                { for prediction.choices.iter().map(choice) }
                if prediction.choices.is_empty() {
                    <label><span class="unseen">{ "Your answer" }</span><TextField id={format!("answer-{index}")} value={given.clone()} placeholder={if study.record.has_run { "Not answered" } else { "Your answer" }} {on_text} /></label>
                }
            </fieldset>
            { for mark }
        </div>
    }
}

fn goals(study: &Study, is_current: bool) -> Html {
    let outcome = study.outcome.as_ref().and_then(|outcome| outcome.as_ref().ok()).filter(|_| is_current);
    let goal = |(index, text): (usize, String)| {
        let result = outcome.and_then(|outcome| outcome.goals.get(index));
        let (class, sign, state) = match result.map(|result| result.met) {
            Some(true) => ("good", "✓", "met"),
            Some(false) => ("bad", "✗", "not met"),
            None => ("quiet", "○", "not checked"),
        };
        let detail = result.map(|result| result.detail.replace('`', ""));
        html! { <li><b {class} role="img" aria-label={state}>{ sign }</b><span>{ text.replace('`', "") }<small>{ for detail }</small></span></li> }
    };
    html! { <ul id="goals">{ for study.lesson.goals().into_iter().enumerate().map(goal) }</ul> }
}

fn hints(store: &Store, study: &Study) -> Html {
    let (lesson, shown) = (&study.lesson, study.record.hints);
    let label = match lesson.hints.len().checked_sub(shown) {
        Some(0) => lesson.solution.as_ref().map(|_| "Show a solution".to_owned()),
        Some(_) => Some(format!("Hint {} of {}", shown + 1, lesson.hints.len())),
        None => None,
    };
    html! {
        <div id="hints">
            <div aria-live="polite">
                for hint in lesson.hints.iter().take(shown) { <div class="hint">{ prose(hint) }</div> }
                if let Some(solution) = lesson.solution.as_ref().filter(|_| shown > lesson.hints.len()) {
                    <div class="hint" id="solution">
                        if solution.program != lesson.program { <pre>{ &solution.program }</pre> }
                        if solution.schedule != "timed" { <p>{ "Choose “by hand”, and type the schedule " }<code>{ &solution.schedule }</code></p> }
                    </div>
                }
            </div>
            if let Some(label) = label { <p><button id="hint" onclick={learn(store, |_| Learn::Hint)}>{ label }</button></p> }
        </div>
    }
}

fn menu(store: &Store, study: &Study, work: &Submission) -> Html {
    let save = |name: String, text: Callback<(), String>| move |_| _ = download(&name, text.emit(()).as_bytes());
    let owner = (study.lesson.is_seeded && !study.student.is_empty()).then(|| format!("{}.", study.student));
    let handed_in = format!("{}{}.json", owner.unwrap_or_default(), study.lesson.id);
    let (work, whole, text, file) =
        (work.clone(), study.text.clone(), study.text.clone(), format!("{}.md", study.lesson.id));
    let (own, dispatcher) = (study.clone(), store.dispatcher());
    let restart = move |_| {
        if crate::window()
            .confirm_with_message("Throw away your answers and your program for this lesson?")
            .unwrap_or(false)
        {
            storage::save_record(&own.record_key(), &Record { passed: own.record.passed, ..Record::default() });
            dispatcher.dispatch(reopen(&own.text, &own.student));
        }
    };
    html! {
        <Menu id="open-lesson-menu" label="Lesson">
            <button id="hand-in" onclick={save(handed_in, (move |()| work.to_json()).into())}>{ "Save my work, to hand in" }</button>
            <button id="restart-lesson" onclick={restart}>{ "Start again" }</button>
            <button id="save-lesson" onclick={save(file.clone(), (move |()| whole.to_string()).into())}>{ "Save the lesson" }</button>
            <button id="save-for-students" onclick={save(file, (move |()| for_students(&text).expect("it has been parsed")).into())}>{ "Save it without its solution" }</button>
        </Menu>
    }
}

fn actions(store: &Store, study: &Study, work: Submission, runner: Rc<Runner>) -> Html {
    let is_current = study.checked.as_deref() == Some(&work);
    let next = place_in_course(&study.key).and_then(|place| course().get(place + 1)).filter(|_| !links::is_embedded());
    let (class, news) = match study.outcome.as_ref().filter(|_| is_current) {
        Some(Ok(outcome)) if outcome.passed => ("good", "✓ Every goal is met.".to_owned()),
        Some(Ok(outcome)) => {
            let met = outcome.goals.iter().filter(|goal| goal.met).count();
            ("bad", format!("Not yet: {met} of {} goals met.", outcome.goals.len()))
        }
        Some(Err(cause)) => ("bad", cause.clone()),
        None if study.record.passed => ("quiet", "You have passed this.".to_owned()),
        None => ("", String::new()),
    };
    html! {
        <div class="row actions">
            if !study.record.has_run {
                <button id="run-and-see" class="primary" onclick={learn(store, |_| Learn::Run)}>{ "Run and see" }</button>
            } else if study.checked.is_some() && study.outcome.is_none() {
                <button id="stop-check" onclick={move |_| runner.stop()}>{ "Stop checking" }</button>
            } else {
                <button id="check" class="primary" onclick={learn(store, move |_| Learn::Check(Shared::new(work.clone())))}>{ "Check" }</button>
            }
            <b id="check-result" {class} role="status">{ news }</b>
            if study.record.has_run && study.checked.is_none() && !study.record.passed {
                <button id="to-challenge" class="link" onclick={|_| reveal("#challenge", ScrollLogicalPosition::Start)}>{ "To the challenge ↓" }</button>
            }
            if let Some((id, _)) = next.filter(|_| study.record.passed) { <a id="next-lesson" class="button" href={format!("#lesson={id}")}>{ "Next →" }</a> }
        </div>
    }
}

/// Marks the predictions once the program has run, and checks the work when asked.
#[hook]
fn use_checker(store: &Store, study: &Study, work: &Submission) -> Rc<Runner> {
    let runner =
        Rc::clone(&*use_memo((), |()| Runner::new(learn(store, |(reply, _)| Learn::Answered(Shared::new(reply))))));
    let (own, lesson, work, max_steps) = (runner.clone(), study.text.clone(), work.clone(), store.settings.max_steps);
    use_effect_with((study.record.has_run, study.checked.clone()), move |(has_run, checked)| {
        let work = Box::new(checked.as_deref().cloned().unwrap_or(work));
        if *has_run {
            own.submit((
                Request::Check { lesson: lesson.to_string(), work, max_steps, is_whole: checked.is_some() },
                None,
            ));
        }
    });
    runner
}

#[derive(Properties, PartialEq)]
struct Props {
    study: Study,
    work: Submission,
    store: Handle,
}

/// The panel follows the lesson and the work, and is spared each step of the run.
struct Handle(Store);

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        self.0.settings.max_steps == other.0.settings.max_steps
    }
}

#[function_component]
fn Panel(Props { study, work, store: Handle(store) }: &Props) -> Html {
    let (lesson, runner, dispatcher) = (&study.lesson, use_checker(store, study, work), store.dispatcher());
    let saved = use_mut_ref(|| study.record.clone());
    use_effect_with((study.record_key(), study.record_of(work)), move |(key, record)| {
        // Another tab may have the lesson open too, so only what has changed here is written.
        let old = saved.replace(record.clone());
        let merged = || storage::record(key).unwrap_or_else(|| old.clone()).with_changes(&old, record);
        if old != *record && !storage::save_record(key, &merged()) {
            dispatcher.dispatch(Action::NotSaved);
        }
    });
    let pane = use_node_ref();
    use_effect_with(pane.clone(), |pane| pane.cast().into_iter().for_each(crate::screen::take_lost_focus));
    // What a press reveals may lie below the fold.
    let last = use_mut_ref(|| (study.record.has_run, study.record.hints));
    use_effect_with((study.record.has_run, study.record.hints), move |&(has_run, hints)| {
        match last.replace((has_run, hints)) {
            (false, _) if has_run => reveal("#predict", ScrollLogicalPosition::Start),
            (_, before) if before != hints => reveal("#hints", ScrollLogicalPosition::End),
            _ => {}
        }
    });
    use_effect_with(study.outcome.is_some(), |&is_checked| {
        if is_checked {
            reveal("#goals", ScrollLogicalPosition::Nearest);
        }
    });
    let number = place_in_course(&study.key).map(|place| format!("{} of {}", place + 1, course().len()));
    html! {
        <section class="panel" id="lesson" aria-label="Lesson" aria-busy={(study.checked.is_some() && study.outcome.is_none()).to_string()}>
            <header>
                if !links::is_embedded() { <a href="#course">{ "← All lessons" }</a> }
                <span class="spacer" /><span class="quiet">{ for number }</span>{ menu(store, study, work) }
            </header>
            <div class="scroll prose" ref={pane} tabindex="0" role="group" aria-label="The lesson's text">
                <h2>{ &lesson.title }</h2>
                if lesson.is_seeded { { seed_form(store, study) } }
                { prose(&lesson.intro) }
                if !lesson.predictions.is_empty() { <h3 id="predict">{ "Predict" }</h3> }
                { for lesson.predictions.iter().enumerate().map(|own| prediction(store, study, own)) }
                if study.record.has_run {
                    if !lesson.see.blocks.is_empty() { <h3>{ "See" }</h3>{ prose(&lesson.see) } }
                    <div id="challenge"><h3>{ "Challenge" }</h3>{ prose(&lesson.challenge) }{ goals(study, study.checked.as_deref() == Some(work)) }</div>
                    { hints(store, study) }
                }
            </div>
            { actions(store, study, work.clone(), runner) }
        </section>
    }
}

pub fn panel(store: &Store) -> Html {
    let Some(study) = &store.study else { return Html::default() };
    html! { <div class="column"><Panel key={store.loads} study={study.clone()} work={study.work(store)} store={Handle(store.clone())} /></div> }
}

//! Checking the work on the open lesson, and saying truly how it stands.

use super::panel::reveal;
use super::record::Attempt;
use super::{Learn, Record, Study, learn, open, place_in_course, reopen_with};
use crate::app::{Store, act, trouble};
use crate::components::prose::message;
use crate::components::settings::change;
use crate::desk::Desk;
use crate::runner::client::{Job, Runner};
use crate::runner::{Reply, Request};
use crate::screen::on_return;
use crate::state::{Action, Shared, State};
use crate::{links, storage};
use millpond_lessons::{Submission, course};
use std::rc::Rc;
use web_sys::ScrollLogicalPosition;
use yew::prelude::*;

/// Something that the visitor has changed, and that a check takes no notice of.
#[derive(Clone, Copy, PartialEq)]
pub enum Unjudged {
    GraphControls,
    Faults,
    /// The program asks for other settings than the lesson fixes.
    OwnSettings,
}

impl Unjudged {
    pub fn all_in(state: &State) -> Vec<Self> {
        let fixed = state.pinned();
        let own = &state.run.report.own_settings;
        let cases = [
            (state.settings.graphs != Default::default(), Self::GraphControls),
            (!state.settings.faults.is_empty(), Self::Faults),
            (fixed.over(own) != own.over(&fixed), Self::OwnSettings),
        ];
        cases.into_iter().filter_map(|(applies, case)| applies.then_some(case)).collect()
    }

    fn remark(self, store: &Store) -> Html {
        let own = store.clone();
        let clear = act(store, move |_| {
            change(&own, |settings| {
                settings.graphs = Default::default();
                settings.faults = Default::default();
            })
        });
        let text = match self {
            Self::GraphControls => {
                "Check ignores the Graph panel's controls. Make the change in the program."
            }
            Self::Faults => {
                "Check ignores the Data service panel's faults. Make the change in the program."
            }
            Self::OwnSettings => {
                "The lesson fixes an allocator setting that your program changes, so the run and \
                 Check ignore that change."
            }
        };
        html! {
            <p class="note unjudged" role="status">
                { text }
                if self != Self::OwnSettings {
                    { " " }
                    <button class="link" onclick={clear}>{ "Clear them" }</button>
                }
            </p>
        }
    }
}

fn job(store: &Store, study: &Study, work: Submission, is_whole: bool) -> Job {
    let max_steps = store.settings.max_steps;
    (
        Request::Check {
            lesson: study.text.to_string(),
            work: Box::new(work),
            max_steps,
            is_whole,
        },
        None,
    )
}

/// Submits the job whenever the occasion changes, and as it comes or goes.
#[hook]
fn use_job<T: PartialEq + 'static>(
    occasion: T,
    job: Option<Job>,
    on_reply: Callback<Reply>,
) -> Rc<Runner> {
    let runner = Rc::clone(&*use_memo((), |()| Runner::new(on_reply.reform(|(reply, _)| reply))));
    let own = runner.clone();
    use_effect_with((occasion, job.is_some()), move |_| {
        job.map_or_else(|| own.close(), |job| own.submit(job))
    });
    runner
}

/// Marks the predictions once the program has run, checks the work when asked, and checks a stored
/// pass unasked.
#[hook]
pub fn use_checker(
    store: &Store,
    study: &Study,
    work: &Submission,
    desk: &Shared<Desk>,
) -> Rc<Runner> {
    let on_stored = learn(store, |record| Learn::Stored(Box::new(record)));
    use_effect_with(study.record_key(), move |key| {
        let key = key.clone();
        let listeners = on_return(Callback::from(move |()| {
            storage::record(&key).into_iter().for_each(|record| on_stored.emit(record))
        }));
        move || drop(listeners)
    });
    let _prover = use_job(
        (desk.clone(), study.unproven().cloned()),
        study.unproven().map(|attempt| job(store, study, attempt.submission(&study.lesson), true)),
        learn(store, |reply| {
            Learn::Proven(matches!(reply, Reply::Checked(outcome) if outcome.passed))
        }),
    );
    let judged = study.checked.as_deref().unwrap_or(work);
    use_job(
        (desk.clone(), study.checked.clone()),
        study.record.has_run.then(|| job(store, study, judged.clone(), study.checked.is_some())),
        learn(store, |reply| Learn::Answered(Shared::new(reply))),
    )
}

fn bring_back(study: &Study, passing: &Submission) -> Action {
    match open(&study.text, &study.record.student) {
        Ok(saved) => {
            let record = Record {
                latest: Attempt::of(passing, &study.lesson),
                has_run: true,
                ..saved.record.clone()
            };
            reopen_with(saved, record)
        }
        Err(error) => trouble(error.to_string()),
    }
}

/// What is known of the work as it now is.
fn standing(study: &Study, work: &Submission) -> Html {
    let said = |class: &'static str, words: &str| html! { <span {class}>{ message(words) }</span> };
    let outcome = study.outcome.as_ref().filter(|_| study.checked.as_deref() == Some(work));
    match (outcome, study.passing_work()) {
        (Some(Ok(outcome)), _) if outcome.passed => said("good", "✓ Every goal is met."),
        (Some(Ok(outcome)), _) => {
            let met = outcome.goals.iter().filter(|goal| goal.met).count();
            said("bad", &format!("Not yet: {met} of {} goals met.", outcome.goals.len()))
        }
        (Some(Err(cause)), _) => said("bad", cause),
        (None, Some(passing)) if passing == *work => said("quiet", "You have passed this."),
        _ if !study.record.passed || !study.record.has_run || study.is_proving() => Html::default(),
        (None, Some(_)) => said("quiet", "Not checked."),
        (None, None) if !study.record.earlier.is_empty() => said("quiet", "Not checked."),
        (None, None) => said("quiet", "Not checked. The version that once passed was not kept."),
    }
}

pub fn actions(
    store: &Store,
    study: &Study,
    work: &Submission,
    unjudged: &[Unjudged],
    runner: Rc<Runner>,
) -> Html {
    let next = place_in_course(&study.key)
        .and_then(|place| course().get(place + 1))
        .filter(|_| !links::is_embedded());
    let standing = standing(study, work);
    let earlier = study.passing_work().filter(|passing| passing != work).map(|passing| {
        let study = study.clone();
        html! {
            <p id="earlier-pass">
                { "An earlier version passed, and is the one to hand in. " }
                <button
                    id="bring-back"
                    class="link"
                    onclick={act(store, move |_| bring_back(&study, &passing))}
                >
                    { "Bring it back" }
                </button>
            </p>
        }
    });
    let work = work.clone();
    html! {
        <div class="row actions">
            { for unjudged.iter().map(|case| case.remark(store)) }
            { for earlier }
            if !study.record.has_run {
                <button id="run-and-see" class="primary" onclick={learn(store, |_| Learn::Run)}>
                    { "Run and see" }
                </button>
            } else if study.is_checking() {
                <button id="stop-check" onclick={move |_| runner.stop()}>
                    { "Stop checking" }
                </button>
            } else {
                <button
                    id="check"
                    class="primary"
                    onclick={learn(store, move |_| Learn::Check(Shared::new(work.clone())))}
                >
                    { "Check" }
                </button>
            }
            <b id="check-result" role="status">{ standing }</b>
            if study.record.has_run && study.checked.is_none() && !study.record.passed {
                <button
                    id="to-challenge"
                    class="link"
                    onclick={|_| reveal("#challenge", ScrollLogicalPosition::Start)}
                >
                    { "To the challenge ↓" }
                </button>
            }
            if let Some((id, _)) = next.filter(|_| study.record.passed) {
                <a id="next-lesson" class="button" href={format!("#lesson={id}")}>{ "Next →" }</a>
            }
        </div>
    }
}

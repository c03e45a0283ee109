//! The same requests under other settings.

use super::state::Change;
use super::{Handle, change};
use crate::components::copy::CopyButton;
use crate::components::trial::{self, settings_text, size_field};
use crate::runner::Task;
use millpond_core::alloc::AllocatorSettings;
use millpond_core::units::{bytes, count};
use millpond_files::{Explanation, Verdict};
use yew::prelude::*;

fn ranking(job: &Handle, answer: &Explanation) -> Html {
    // Only a failure shows how large the device was.
    let knows_device = job.capacity.is_some() || answer.verdict != Verdict::NoFailure;
    let row = |outcome: &millpond_files::WhatIf| {
        let mut settings = AllocatorSettings::default();
        settings.conf = Some(outcome.conf.clone());
        let is_shown = job.replay.as_ref().is_some_and(|replay| replay.settings == settings);
        let remark = if answer.recorded_conf.as_ref() == Some(&outcome.conf) { " (as recorded)" } else { "" };
        let name = settings_text(&settings) + remark;
        let onclick = change(job, move |_| Change::Ask(Task::Replay(settings.clone())));
        html! {
            <tr class={classes!(is_shown.then_some("chosen"))}>
                <td><button class="link" disabled={job.progress.is_some()} title="Replay under this, beside the recorded run" {onclick}>{ name }</button></td>
                if knows_device {
                    <td class={answer.is_trusted.then_some(if outcome.fits { "good" } else { "bad" })}>
                        { if outcome.fits { "yes" } else { "no" } }{ if answer.is_trusted { "" } else { "?" } }
                    </td>
                }
                <td>{ outcome.smallest_device.map_or("none".to_owned(), bytes) }</td>
            </tr>
        }
    };
    html! {
        <>
            <table id="ranking" class="figures">
                <thead><tr><th>{ "Setting (click to replay)" }</th>if knows_device { <th>{ "Fits" }</th> }<th>{ "Smallest device" }</th></tr></thead>
                <tbody>{ for answer.what_if.iter().map(row) }</tbody>
            </table>
            if let Some(line) = answer.shell.clone() {
                <p class="shell"><code id="shell">{ &line }</code><CopyButton text={line.clone()} /></p>
            } else if answer.what_if.iter().all(|outcome| !outcome.fits) {
                <p class="bad">{ "None of these settings makes it fit on this device." }</p>
            }
        </>
    }
}

fn form(job: &Handle, capacity: u64) -> Html {
    let draft = job.draft.clone();
    let onsubmit = change(job, move |event: SubmitEvent| {
        event.prevent_default();
        Change::Ask(Task::Replay(draft.clone()))
    });
    let replay = html! { <button id="replay" disabled={job.progress.is_some()}>{ "Replay" }</button> };
    html! { <form class="trial" {onsubmit}>{ trial::fields(&job.draft, (job.draft.kind(), capacity), &change(job, Change::Draft), replay) }</form> }
}

pub fn panel(job: &Handle) -> Html {
    let Some(answer) = &job.answer else { return Html::default() };
    let Some((tally, capacity)) = answer.replay.zip(answer.capacity) else { return Html::default() };
    let [matched, all] = [tally.matched, tally.allocations].map(count);
    let warning = if answer.is_trusted { "" } else { " A what-if cannot be trusted for this file." };
    html! {
        <section class="panel" id="what-if">
            <header>
                <h2>{ "What if" }</h2>
                <label title="A snapshot does not record it. It can change the verdict."><span class="quiet">{ "The job's GPU had" }</span>
                    { size_field("capacity", job.capacity, if answer.verdict == Verdict::NoFailure { "unknown".to_owned() } else { bytes(capacity) }, change(job, Change::StateCapacity)) }
                </label>
                <span class="spacer" />
                <button id="search-settings" class="primary" disabled={job.progress.is_some()} onclick={change(job, |_| Change::Ask(Task::Search))}>
                    { "Find what fits" }
                </button>
            </header>
            <div class="scroll">
                <p id="agreement" class={if answer.is_trusted { "good" } else { "bad" }}>
                    { format!("Millpond predicts {matched} of the {all} recorded addresses.{warning}") }
                </p>
                if !answer.what_if.is_empty() { { ranking(job, answer) } }
                { form(job, capacity) }
            </div>
        </section>
    }
}

//! The same requests under other settings.

use super::state::Change;
use super::{Handle, change};
use crate::components::fields::{Choice, TextField};
use crate::components::settings::{allocator_options, exact_bytes};
use crate::download::copy;
use crate::runner::Task;
use millpond_core::alloc::{AllocatorKind, AllocatorSettings};
use millpond_core::units::{bytes, count, parse_bytes};
use millpond_files::Explanation;
use yew::prelude::*;

/// Such as `expandable_segments:True on 8 GiB`.
pub fn settings_text(settings: &AllocatorSettings) -> String {
    let own = match (settings.kind(), settings.conf.as_deref().unwrap_or("")) {
        (AllocatorKind::Caching, "") => "the defaults".to_owned(),
        (AllocatorKind::Caching, conf) => conf.to_owned(),
        (other, _) => other.to_string(),
    };
    own + &settings.capacity.map_or(String::new(), |capacity| format!(" on {}", bytes(capacity)))
}

fn ranking(job: &Handle, answer: &Explanation) -> Html {
    let row = |outcome: &millpond_files::WhatIf| {
        let mut settings = AllocatorSettings::default();
        settings.conf = Some(outcome.conf.clone());
        let is_shown = job.replay.as_ref().is_some_and(|replay| replay.settings == settings);
        let remark = if answer.recorded_conf.as_ref() == Some(&outcome.conf) { " (as recorded)" } else { "" };
        let name = settings_text(&settings) + remark;
        let onclick = change(job, move |_| Change::Ask(Task::Replay(settings.clone())));
        html! {
            <tr class={classes!(is_shown.then_some("chosen"))}>
                <td><button class="link" title="Replay under this, beside the recorded run" {onclick}>{ name }</button></td>
                <td class={if outcome.fits { "good" } else { "bad" }}>{ if outcome.fits { "yes" } else { "no" } }</td>
                <td>{ outcome.smallest_device.map_or("none".to_owned(), bytes) }</td>
            </tr>
        }
    };
    html! {
        <>
            <table id="ranking" class="figures">
                <thead><tr><th>{ "Setting (click to replay)" }</th><th>{ "Fits" }</th><th>{ "Smallest device" }</th></tr></thead>
                <tbody>{ for answer.what_if.iter().map(row) }</tbody>
            </table>
            if let Some(line) = answer.shell.clone() {
                <p class="shell"><code id="shell">{ &line }</code><button onclick={move |_| copy(&line)}>{ "Copy" }</button></p>
            } else if answer.what_if.iter().all(|outcome| !outcome.fits) {
                <p class="bad">{ "None of these settings makes it fit on this device." }</p>
            }
        </>
    }
}

fn size_field(id: &'static str, value: Option<u64>, placeholder: String, on_size: Callback<Option<u64>>) -> Html {
    let on_text = Callback::from(move |text: String| {
        let size = Some(text.trim()).filter(|text| !text.is_empty()).map(parse_bytes).transpose();
        size.map(|size| on_size.emit(size)).map_err(|error| error.to_string())
    });
    html! { <TextField {id} value={value.map(exact_bytes).unwrap_or_default()} {placeholder} {on_text} /> }
}

fn edit<T>(job: &Handle, edit: fn(&mut AllocatorSettings, T)) -> Callback<T>
where
    T: 'static,
{
    let draft = job.draft.clone();
    change(job, move |value| {
        let mut settings = Box::new(draft.clone());
        edit(&mut settings, value);
        Change::Draft(settings)
    })
}

fn form(job: &Handle, capacity: u64) -> Html {
    let (draft, on_conf) = (job.draft.clone(), edit(job, |settings, conf: String| settings.conf = Some(conf)));
    let on_text = Callback::from(move |conf| {
        on_conf.emit(conf);
        Ok(())
    });
    let onsubmit = change(job, move |event: SubmitEvent| {
        event.prevent_default();
        Change::Ask(Task::Replay(draft.clone()))
    });
    html! {
        <form class="trial" {onsubmit}>
            <label><span class="unseen">{ "Allocator" }</span>
                <Choice id="trial-allocator" value={job.draft.kind().to_string()} options={allocator_options()}
                    on_choice={edit(job, |settings, name: String| settings.allocator = name.parse().ok())} />
            </label>
            <label><span class="quiet">{ "Memory" }</span>
                { size_field("trial-memory", job.draft.capacity, bytes(capacity), edit(job, |settings, size| settings.capacity = size)) }
            </label>
            <button id="replay">{ "Replay" }</button>
            if job.draft.kind() == AllocatorKind::Caching {
                <label class="wide"><span class="unseen">{ "PYTORCH_CUDA_ALLOC_CONF" }</span>
                    <TextField id="trial-conf" value={job.draft.conf.clone().unwrap_or_default()} placeholder="PYTORCH_CUDA_ALLOC_CONF, such as max_split_size_mb:256" {on_text} />
                </label>
            }
        </form>
    }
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
                    { size_field("capacity", job.capacity, bytes(capacity), change(job, Change::StateCapacity)) }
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

//! The verdicts, the chosen inverse, and saving them all.

use super::Handle;
use super::state::{Change, Outcome};
use crate::components::prose::message;
use crate::download::download;
use millpond_core::linalg::{Matrices, Verdict};
use millpond_files::{write_csv, write_npy};
use millpond_views::{figure, matrix_label, matrix_text, verdict_sentence};
use yew::prelude::*;

/// The rows and columns of an inverse that are shown.
const CORNER: usize = 8;

fn table(bench: &Handle, outcome: &Outcome) -> Html {
    let row = |&(index, verdict): &(usize, Verdict)| {
        let dispatcher = bench.dispatcher();
        let is_chosen = index == bench.chosen;
        let figures = [(verdict.condition, 4), (verdict.residual, 2)]
            .map(|(value, digits)| value.map_or("–".to_owned(), |value| figure(value, digits)));
        html! {
            <tr
                class={classes!(is_chosen.then_some("chosen"))}
                onclick={move |_| dispatcher.dispatch(Change::Choose(index))}
            >
                <td>
                    <button
                        aria-pressed={is_chosen.to_string()}
                        aria-label={format!("Show matrix {index}")}
                    >
                        { matrix_label(&outcome.matrices, index) }
                    </button>
                </td>
                <td class={classes!((!verdict.is_trustworthy()).then_some("bad"))}>
                    { verdict.status.name() }
                </td>
                <td>
                    { if verdict.info == 0 { "–".to_owned() } else { verdict.info.to_string() } }
                </td>
                { for figures.map(|text| html! { <td>{ text }</td> }) }
            </tr>
        }
    };
    let unlisted = outcome.matrices.count() - outcome.inverted.listed.len();
    html! {
        <div class="verdicts">
            <table id="verdicts">
                <thead>
                    <tr>
                        {
                            for ["matrix", "status", "zero pivot", "condition", "residual"]
                                .map(|name| html! { <th>{ name }</th> })
                        }
                    </tr>
                </thead>
                <tbody>
                    { for outcome.inverted.listed.iter().map(row) }
                    if unlisted > 0 {
                        <tr>
                            <td colspan="5" class="quiet">{ format!("and {unlisted} more") }</td>
                        </tr>
                    }
                </tbody>
            </table>
        </div>
    }
}

fn details(bench: &Handle, outcome: &Outcome) -> Html {
    let chosen = bench.verdict().map(|verdict| {
        let is_bad = !verdict.is_trustworthy();
        html! {
            <>
                <p id="verdict">
                    <b class={classes!(is_bad.then_some("bad"))}>
                        { verdict.status.name() }
                        { ". " }
                    </b>
                    { verdict_sentence(&verdict, outcome.matrices.precision()) }
                </p>
                if !is_bad {
                    <pre id="inverse" tabindex="0">
                        { matrix_text(&outcome.inverses, bench.chosen, CORNER) }
                    </pre>
                }
            </>
        }
    });
    html! {
        <div class={classes!(bench.failure.is_some().then_some("faded"))}>
            if let Some(shortfall) = &outcome.inverted.shortfall {
                <p id="shortfall">
                    <b class="bad">{ shortfall }</b>
                    if outcome.inverted.has_inverse {
                        { " A saved file has NaN for each of those." }
                    }
                </p>
            }
            if outcome.matrices.count() > 1 { { table(bench, outcome) } }
            { for chosen }
            {
                for outcome
                    .inverted
                    .notes
                    .iter()
                    .map(|note| html! { <p class="note">{ message(note) }</p> })
            }
            <p id="summary" class="quiet">{ &outcome.inverted.summary }</p>
        </div>
    }
}

pub fn result(bench: &Handle) -> Html {
    let lacks_inverse = bench.failure.is_none()
        && bench.outcome.as_ref().is_some_and(|outcome| !outcome.inverted.has_inverse);
    let save = |id: &'static str,
                label: &'static str,
                name: &'static str,
                encode: fn(&Matrices) -> Vec<u8>| {
        let outcome = bench
            .outcome
            .clone()
            .filter(|_| bench.failure.is_none() && !bench.is_running && !lacks_inverse);
        let disabled = outcome.is_none();
        let onclick = move |_| {
            outcome.iter().for_each(|outcome| _ = download(name, &encode(&outcome.inverses)))
        };
        html! { <button {id} {disabled} {onclick}>{ label }</button> }
    };
    html! {
        <section class="panel" id="result">
            <header>
                <h2>{ if lacks_inverse { "No inverse" } else { "Inverse X" } }</h2>
                <span class="spacer" />
                { save("save-npy", "Save .npy", "inverse.npy", write_npy) }
                { save("save-csv", "Save CSV", "inverse.csv", |inverses| {
                    write_csv(inverses).into_bytes()
                }) }
            </header>
            <div class="scroll" tabindex="0">
                if let Some(failure) = &bench.failure {
                    <p id="problem" role="alert">{ message(failure) }</p>
                }
                if !bench.is_saved {
                    <p class="note">
                        {
                            "This browser would not save your text. Copy it somewhere before you \
                             leave."
                        }
                    </p>
                }
                { for bench.outcome.as_ref().map(|outcome| details(bench, outcome)) }
            </div>
        </section>
    }
}

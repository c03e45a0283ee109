//! Injecting faults into a data service by clicking.

use super::settings::change;
use crate::app::{Store, act};
use millpond_core::service::{Code, Fault};
use millpond_core::units::duration;
use millpond_script::InjectedFault;
use millpond_views::{Subject, Viewer};
use yew::prelude::*;

/// Each with its button's id and label.
const FAULTS: [(&str, &str, Fault); 6] = [
    ("slow", "4× slower", Fault::Slow(4.0)),
    ("restart", "Restart", Fault::Restart(5_000_000)),
    ("unavailable", "Unavailable", Fault::FailRead { code: Code::Unavailable, after: 0 }),
    ("internal", "Internal error", Fault::FailRead { code: Code::Internal, after: 0 }),
    ("kill", "Kill", Fault::Die),
    ("incompatible", "Incompatible", Fault::Incompatible),
];

/// The current step's time; or, once the last element has arrived, a third of the way there.
fn moment(viewer: &Viewer, service: u32, step: u32) -> u64 {
    let recording = viewer.recording();
    let arrivals = recording.service_events().iter().filter(|event| {
        event.service == service && event.kind == millpond_core::service::Kind::Buffered
    });
    let steps: Vec<u32> = arrivals.map(|event| event.step).collect();
    recording
        .step(if steps.last().is_some_and(|&last| step >= last) {
            steps[steps.len() / 3]
        } else {
            step
        })
        .time
}

pub fn controls(store: &Store, viewer: &Viewer) -> Html {
    let (service, worker) = match store.view.focus.selection {
        Some(Subject::Worker { service, worker }) => (service, worker as usize),
        _ => (viewer.service_at(store.view.focus.step).unwrap_or(0), 0),
    };
    let at = moment(viewer, service, store.view.focus.step);
    let button = |(id, label, fault): (&'static str, &'static str, Fault)| {
        // A server is checked only when the client connects.
        let own = store.clone();
        let at = if fault == Fault::Incompatible { 0 } else { at };
        let inject = move |_| {
            change(&own, |settings| {
                settings.faults.push(InjectedFault { service, worker, at, fault })
            })
        };
        html! { <button {id} onclick={act(store, inject)}>{ label }</button> }
    };
    let listed = |(index, injected): (usize, &InjectedFault)| {
        let own = store.clone();
        let label = FAULTS
            .iter()
            .find(|(.., fault)| *fault == injected.fault)
            .map_or("A fault", |(_, label, _)| label);
        let remove = move |_| change(&own, |settings| _ = settings.faults.remove(index));
        html! {
            <li>
                <span>
                    { format!("{label}: worker {}, {}", injected.worker, duration(injected.at)) }
                </span>
                <button
                    aria-label="Take this fault away"
                    title="Take this fault away"
                    onclick={act(store, remove)}
                >
                    { "✕" }
                </button>
            </li>
        }
    };
    html! {
        <aside>
            <h3>{ format!("Break worker {worker} at {}", duration(at)) }</h3>
            <div class="faults">{ for FAULTS.map(button) }</div>
            <p class="quiet">{ "Click a worker to choose it, and step to choose the time." }</p>
            <ul id="injected">{ for store.settings.faults.iter().enumerate().map(listed) }</ul>
        </aside>
    }
}

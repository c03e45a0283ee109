//! The calls that lead to the step, the selected block or the error, as links into the files.

use crate::app::{Store, act};
use crate::sources::{Browse, Call, Source};
use crate::state::Action;
use yew::prelude::*;

/// `before` is the call that made it.
fn link(store: &Store, call: &Call, before: Option<&Call>) -> Html {
    let path = call.source.path();
    let label = match before {
        Some(before) if before.source == call.source => call.line.to_string(),
        _ => format!("{}:{}", short_name(path), call.line),
    };
    let within = call.function.as_ref().map(|name| format!(", in {name}")).unwrap_or_default();
    let own = call.clone();
    let go = move |_| Action::Browse(Browse::ToLine(own.source.clone(), own.line));
    let is_library = matches!(call.source, Source::Library(_));
    html! {
        <>
            if before.is_some() { <span class="quiet" aria-hidden="true">{ "›" }</span> }
            <button
                class={classes!("link", is_library.then_some("library"))}
                data-path={path.to_owned()}
                title={format!("Line {} of {path}{within}", call.line)}
                onclick={act(store, go)}
            >
                { label }
            </button>
        </>
    }
}

/// The last part of the module's name.
fn short_name(path: &str) -> &str {
    let path = path.trim_end_matches(".py").trim_end_matches("/__init__");
    path.rsplit('/').next().unwrap_or(path)
}

pub fn trail(store: &Store) -> Html {
    let (heading, calls) = store.trail();
    let callers = [None].into_iter().chain(calls.iter().map(Some));
    let links = calls.iter().zip(callers).map(|(call, before)| link(store, call, before));
    html! {
        <nav id="trail" aria-label="Calls" hidden={!store.has_trail()}>
            <span class="quiet">{ heading }</span>
            <div><div>{ for links }</div></div>
        </nav>
    }
}

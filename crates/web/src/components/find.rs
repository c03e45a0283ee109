//! The bar that finds text in the program's files.

use super::editor;
use crate::app::{Store, act};
use crate::sources::{Browse, Direction, Source};
use crate::state::Action;
use web_sys::HtmlInputElement;
use yew::prelude::*;

#[derive(Properties, PartialEq)]
struct FieldProps {
    /// Each new request puts the query in the field, and selects it.
    request: u32,
    query: String,
    label: &'static str,
    on_browse: Callback<Browse>,
}

#[function_component]
fn Field(FieldProps { request, query, label, on_browse }: &FieldProps) -> Html {
    let field = use_node_ref();
    let own = field.clone();
    let query = query.clone();
    use_effect_with(*request, move |_| {
        if let Some(field) = own.cast::<HtmlInputElement>() {
            field.set_value(&query);
            _ = field.focus();
            field.select();
        }
    });
    let oninput = on_browse.reform(|event: InputEvent| {
        Browse::SearchFor(event.target_unchecked_into::<HtmlInputElement>().value())
    });
    let on_browse = on_browse.clone();
    let onkeydown = move |event: KeyboardEvent| {
        match event.key().as_str() {
            _ if event.is_composing() => return,
            _ if editor::asks_to_find(&event) => {
                event.target_unchecked_into::<HtmlInputElement>().select()
            }
            "Enter" if event.shift_key() => on_browse.emit(Browse::NextMatch(Direction::Back)),
            "Enter" => on_browse.emit(Browse::NextMatch(Direction::Forward)),
            "Escape" => on_browse.emit(close()),
            _ => return,
        }
        event.prevent_default();
    };
    html! {
        <input
            id="find-text"
            ref={field}
            type="text"
            aria-label={*label}
            placeholder={*label}
            spellcheck="false"
            autocapitalize="off"
            autocomplete="off"
            {oninput}
            {onkeydown}
        />
    }
}

/// The editor has the match selected, so typing goes on from there.
fn close() -> Browse {
    editor::focus();
    Browse::CloseSearch
}

pub fn bar(store: &Store) -> Html {
    let browsing = &store.browsing;
    let is_wide =
        matches!(browsing.shown, Source::Own(_)) && store.program.project.file_count() > 1;
    let button =
        |id: &'static str, sign: &'static str, name: &'static str, make: fn() -> Browse| {
            let onclick = act(store, move |_| Action::Browse(make()));
            html! { <button {id} aria-label={name} title={name} {onclick}>{ sign }</button> }
        };
    let next = || Browse::NextMatch(Direction::Forward);
    let previous = || Browse::NextMatch(Direction::Back);
    html! {
        <div id="find" role="search" hidden={browsing.search.is_none()}>
            if let Some(search) = &browsing.search {
                <Field
                    request={browsing.search_requests}
                    query={search.query.clone()}
                    label={if is_wide { "Find in all files" } else { "Find" }}
                    on_browse={act(store, Action::Browse)}
                />
                <span id="find-tally" class="quiet" role="status">{ search.tally() }</span>
                { button("find-previous", "↑", "Previous match (Shift+Enter)", previous) }
                { button("find-next", "↓", "Next match (Enter)", next) }
                { button("close-find", "✕", "Close (Escape)", close) }
            }
        </div>
    }
}

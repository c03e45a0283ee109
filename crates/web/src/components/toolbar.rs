//! The top of the page: what is open, and what it runs on.

use super::fields::Choice;
use super::settings::{self, allocator_choice, change, size_field};
use crate::app::{Store, act, load};
use crate::opening::open_file;
use crate::state::{Action, Mode};
use crate::{documents, storage};
use gloo_events::EventListener;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlInputElement};
use yew::prelude::*;

pub fn document_choice(store: &Store) -> Html {
    let mut own = storage::saved_documents();
    own.push(store.document.clone());
    own.retain(|name| documents::example(name).is_none() && name != documents::OWN_PROGRAM);
    own.sort();
    own.dedup();
    let examples = (1..)
        .zip(documents::example_titles())
        .map(|(number, title): (u32, _)| (title.to_owned(), format!("{number}. {title}")));
    let own = [documents::OWN_PROGRAM.to_owned()].into_iter().chain(own).map(|name| (name.clone(), name));
    let file = store.file.as_ref().map(|file| (String::new(), file.name.clone()));
    let value = if file.is_some() { String::new() } else { store.document.clone() };
    html! { <Choice id="document" {value} options={examples.chain(own).chain(file).collect::<Vec<_>>()} on_choice={act(store, load)} /> }
}

#[derive(Properties, PartialEq)]
struct MenuProps {
    /// Whether anything overrides the program.
    is_in_use: bool,
    children: Html,
}

#[function_component]
fn SettingsMenu(MenuProps { is_in_use, children }: &MenuProps) -> Html {
    let is_open = use_state_eq(|| false);
    let setter = is_open.setter();
    use_effect_with((), move |()| {
        let listeners = ["pointerdown", "keydown"].map(|kind| {
            let setter = setter.clone();
            EventListener::new(&crate::window(), kind, move |event| {
                let is_outside = || {
                    event
                        .target()?
                        .dyn_into::<Element>()
                        .ok()?
                        .closest(".toolbar")
                        .ok()
                        .map(|toolbar| toolbar.is_none())
                };
                if event
                    .dyn_ref::<KeyboardEvent>()
                    .map_or_else(|| is_outside() == Some(true), |key| key.key() == "Escape")
                {
                    setter.set(false);
                }
            })
        });
        move || drop(listeners)
    });
    let toggle = is_open.clone();
    html! {
        <>
            <button id="open-settings" aria-expanded={is_open.to_string()} onclick={move |_| toggle.set(!*toggle)}>
                { if *is_in_use { "Settings (changed)" } else { "Settings" } }
            </button>
            if *is_open { { children.clone() } }
        </>
    }
}

pub fn toolbar(store: &Store) -> Html {
    let own = store.clone();
    let on_file = move |event: Event| {
        let input: HtmlInputElement = event.target_unchecked_into();
        input.files().and_then(|files| files.get(0)).into_iter().for_each(|file| open_file(&own, file));
        // Choosing the same file again must count as a change.
        input.set_value("");
    };
    let own = store.clone();
    let toggle_gpu = act(store, move |_| change(&own, |settings| settings.use_gpu = !settings.use_gpu));
    let has_programs = store.mode == Mode::Programs;
    let mode_button = |mode: Mode, label: &'static str| {
        html! { <button id={format!("show-{}", label.to_lowercase())} aria-pressed={(store.mode == mode).to_string()} onclick={act(store, move |_| Action::Show(mode))}>{ label }</button> }
    };
    html! {
        <header class="toolbar">
            <h1><img src="icon.svg" alt="" />{ "Millpond" }</h1>
            <nav class="modes" aria-label="What to work on">{ mode_button(Mode::Programs, "Programs") }{ mode_button(Mode::Snapshots, "Snapshots") }{ mode_button(Mode::Matrices, "Matrices") }</nav>
            <label class="button" title="Open a program, a memory snapshot, a log, an allocation trace, a graph or a matrix, or drop one on the page">
                { "Open…" }<input id="file" type="file" onchange={on_file} />
            </label>
            <span class="spacer" />
            if has_programs {
                <label><span class="quiet">{ "Allocator" }</span>{ allocator_choice(store) }</label>
                <label><span class="quiet">{ "Memory" }</span>{ size_field(store, ("memory", "80 GiB"), |settings| &mut settings.capacity) }</label>
                if store.file.is_none() { <label><span class="quiet">{ "Schedule" }</span>{ super::schedule::choice(store) }</label> }
                <SettingsMenu is_in_use={store.settings.allocator != Default::default() || store.settings.max_steps.is_some()}>
                    { settings::panel(store) }
                </SettingsMenu>
            }
            <label hidden={store.mode == Mode::Snapshots} title="Run the kernels on this computer's GPU, through WebGPU. The simulated run stays the same.">
                <input id="gpu" type="checkbox" role="switch" checked={store.settings.use_gpu} onchange={toggle_gpu} />
                { "GPU" }
            </label>
        </header>
    }
}

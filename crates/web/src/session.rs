//! What is open, kept over a reload and until the next visit.

use crate::app::Store;
use crate::runner::Settings;
use crate::shelf::{Programs, Shelf};
use crate::sources::{Browse, Source};
use crate::state::{Action, Mode, State};
use crate::storage;
use crate::{documents, links, window};
use gloo_events::{EventListener, EventListenerOptions};
use serde::{Deserialize, Serialize};
use yew::prelude::*;

/// What was last open in any tab. A visit to the bare address goes on from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    document: Option<String>,
    settings: Settings,
    mode: Mode,
}

/// What only this tab has. It is kept in the tab's history, beside the address.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TabState {
    /// None are kept for a lesson, which saves its own, or for a file, which a reload closes.
    settings: Option<Settings>,
    use_gpu: bool,
    is_presenting: bool,
    /// The file that is shown, unless that is the main one.
    file: Option<String>,
}

impl TabState {
    pub fn of(state: &State) -> Self {
        let settings =
            (state.study.is_none() && state.program.file.is_none()).then(|| state.settings.clone());
        Self {
            settings,
            use_gpu: state.settings.use_gpu,
            is_presenting: state.page.is_presenting,
            file: state.other_file_shown(),
        }
    }

    pub fn to_history(&self) -> wasm_bindgen::JsValue {
        serde_json::to_string(self).expect("it is plain data").into()
    }

    /// What to do on coming back to its place.
    pub fn settings_action(self) -> Option<Action> {
        self.settings.map(|settings| Action::RestoreSettings(Box::new(settings)))
    }

    pub fn from_history() -> Option<Self> {
        serde_json::from_str(&window().history().ok()?.state().ok()?.as_string()?).ok()
    }
}

pub fn initial_state() -> State {
    let Session { document, settings, mode } = storage::session();
    // Another tab may have renamed it.
    let exists = |name: &String| name == documents::OWN_PROGRAM || Programs::has(name);
    let document = document.filter(exists).unwrap_or_else(|| documents::first_example().to_owned());
    let settings = if links::is_bare() { settings } else { Settings::default() };
    let mut state = State::new(document.clone(), Programs::open(&document), settings, mode);
    state.apply(links::arrival(&state));
    if let Some(tab) = TabState::from_history() {
        state.settings.use_gpu = tab.use_gpu;
        state.page.is_presenting = tab.is_presenting;
        if let Some(path) = tab.file.clone() {
            state.apply(Action::Browse(Browse::To(Source::Own(path))));
        }
        tab.settings_action().into_iter().for_each(|action| state.apply(action));
    }
    state
}

/// Only what is the visitor's own is remembered: not the settings of a file, a link or a lesson.
/// The browser asks before it closes a page that has unsaved text.
#[hook]
pub fn use_session(store: &Store) {
    let session = Session {
        document: Some(store.program.document.clone()),
        settings: store.settings.clone(),
        mode: store.page.mode,
    };
    let is_own =
        store.program.file.is_none() && store.study.is_none() && !store.program.is_borrowed;
    use_effect_with(is_own.then_some(session), |session| {
        session.iter().for_each(storage::save_session)
    });
    use_effect_with(store.program.is_saved, |&is_saved| {
        let ask_first = move |event: &Event| {
            if !is_saved || !Programs::unsaved().is_empty() {
                event.prevent_default();
            }
        };
        let options = EventListenerOptions::enable_prevent_default();
        let listener =
            EventListener::new_with_options(&window(), "beforeunload", options, ask_first);
        move || drop(listener)
    });
}

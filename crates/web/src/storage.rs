//! Saved work, in the browser's local storage.
//!
//! Each document's text has a key of its own, so two tabs on different documents never overwrite each other. The
//! format's version is in the keys.

use crate::documents;
use crate::runner::Settings;
use serde::{Deserialize, Serialize};

const SESSION_KEY: &str = "millpond.v1.session";
const TEXT_PREFIX: &str = "millpond.v1.text.";
const MATRIX_TITLE_KEY: &str = "millpond.v1.open-matrix";
const MATRIX_PREFIX: &str = "millpond.v1.matrix.";

/// What was open.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub document: Option<String>,
    pub settings: Settings,
    pub mode: crate::state::Mode,
}

fn store() -> Option<web_sys::Storage> {
    crate::window().local_storage().ok()?
}

fn get(key: &str) -> Option<String> {
    store()?.get_item(key).ok()?
}

fn put(key: &str, text: Option<&str>) -> bool {
    store().is_some_and(|store| text.map_or_else(|| store.remove_item(key), |text| store.set_item(key, text)).is_ok())
}

pub fn session() -> Session {
    get(SESSION_KEY).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
}

pub fn save_session(session: &Session) {
    if let Some((store, json)) = store().zip(serde_json::to_string(session).ok()) {
        // Losing this loses no text, and `save_text` reports a full store.
        _ = store.set_item(SESSION_KEY, &json);
    }
}

pub fn saved_text(document: &str) -> Option<String> {
    get(&format!("{TEXT_PREFIX}{document}"))
}

pub fn text(document: &str) -> String {
    saved_text(document).unwrap_or_else(|| documents::original(document).to_owned())
}

/// Says whether the text is safe. An unedited example is not stored, so it follows later releases.
pub fn save_text(document: &str, text: &str) -> bool {
    put(&format!("{TEXT_PREFIX}{document}"), Some(text).filter(|text| documents::example(document) != Some(text)))
}

pub fn matrix_title() -> Option<String> {
    get(MATRIX_TITLE_KEY)
}

pub fn save_matrix_title(title: &str) {
    put(MATRIX_TITLE_KEY, Some(title));
}

pub fn saved_matrix(title: &str) -> Option<String> {
    get(&format!("{MATRIX_PREFIX}{title}"))
}

/// Says whether the text is safe. `None` forgets it.
pub fn save_matrix(title: &str, text: Option<&str>) -> bool {
    put(&format!("{MATRIX_PREFIX}{title}"), text)
}

/// The names of all documents with saved text, in order.
pub fn saved_documents() -> Vec<String> {
    let Some(store) = store() else { return Vec::new() };
    let keys = (0..store.length().unwrap_or(0)).filter_map(|index| store.key(index).ok()?);
    let mut names: Vec<String> = keys.filter_map(|key| key.strip_prefix(TEXT_PREFIX).map(str::to_owned)).collect();
    names.sort();
    names
}

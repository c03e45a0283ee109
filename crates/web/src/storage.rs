//! Saved work, in the browser's local storage.
//!
//! Each document has a key of its own, and `draft` keeps two tabs on one document from
//! overwriting each other. The format's version is in the keys.

use crate::course::Record;
use crate::session::Session;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

const SESSION_KEY: &str = "millpond.v1.session";
const MATRIX_TITLE_KEY: &str = "millpond.v1.open-matrix";
const THEME_KEY: &str = "millpond.v1.theme";
const STUDENT_KEY: &str = "millpond.v1.student";
const LESSON_PREFIX: &str = "millpond.v1.lesson.";
pub const MATRIX_PREFIX: &str = "millpond.v1.matrix.";
pub const PROGRAMS: Versions =
    Versions { first: "millpond.v1.text.", second: "millpond.v2.program." };
pub const RECORDS: Versions =
    Versions { first: "millpond.v1.progress.", second: "millpond.v2.progress." };

thread_local! {
    /// Stands in for the browser's storage in an embedded page.
    static SCRAP: RefCell<Option<BTreeMap<String, String>>> = const { RefCell::new(None) };
}

/// From now on the visitor's work is neither read nor written.
pub fn keep_nothing() {
    SCRAP.set(Some(BTreeMap::new()));
}

fn store() -> Option<web_sys::Storage> {
    crate::window().local_storage().ok()?
}

pub fn get(key: &str) -> Option<String> {
    SCRAP.with_borrow(|scrap| {
        scrap.as_ref().map_or_else(|| store()?.get_item(key).ok()?, |own| own.get(key).cloned())
    })
}

fn put(key: &str, text: Option<&str>) -> bool {
    SCRAP.with_borrow_mut(|scrap| match (scrap, text) {
        (Some(scrap), _) => {
            scrap.remove(key);
            scrap.extend(text.map(|text| (key.to_owned(), text.to_owned())));
            true
        }
        (None, Some(text)) => store().is_some_and(|store| store.set_item(key, text).is_ok()),
        (None, None) => store().is_some_and(|store| store.remove_item(key).is_ok()),
    })
}

/// Saves something that the visitor made. Unless it is asked not to, a browser may clear a site's
/// storage to make room.
pub fn put_work(key: &str, text: Option<&str>) -> bool {
    static ASKED: Once = Once::new();
    let manager = crate::window().navigator().storage();
    if SCRAP.with_borrow(Option::is_none) && !manager.is_undefined() {
        ASKED.call_once(|| _ = manager.persist());
    }
    put(key, text)
}

/// What follows the prefix in the keys that have it, in order.
pub fn names(prefix: &str) -> Vec<String> {
    let stored = || {
        let store = store()?;
        Some(
            (0..store.length().ok()?)
                .filter_map(|index| store.key(index).ok()?)
                .collect::<Vec<_>>(),
        )
    };
    let keys = SCRAP
        .with_borrow(|scrap| scrap.as_ref().map(|scrap| scrap.keys().cloned().collect()))
        .or_else(stored);
    let names: BTreeSet<&str> =
        keys.iter().flatten().filter_map(|key| key.strip_prefix(prefix)).collect();
    names.into_iter().map(str::to_owned).collect()
}

pub fn session() -> Session {
    get(SESSION_KEY).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()
}

/// Losing this loses no text, and saving a text reports a full store.
pub fn save_session(session: &Session) {
    put(SESSION_KEY, serde_json::to_string(session).ok().as_deref());
}

/// Named work that is stored in version 1 for as long as that can hold it, and from then on in
/// version 2.
pub struct Versions {
    first: &'static str,
    second: &'static str,
}

impl Versions {
    pub fn first(&self, name: &str) -> Option<String> {
        get(&format!("{}{name}", self.first))
    }

    /// If it is there, it is the one that counts.
    pub fn second(&self, name: &str) -> Option<String> {
        get(&format!("{}{name}", self.second))
    }

    pub fn names(&self) -> Vec<String> {
        let all: BTreeSet<String> = [self.first, self.second].into_iter().flat_map(names).collect();
        all.into_iter().collect()
    }

    /// Takes the work's text in each version, and says whether it is safe.
    pub fn put(&self, name: &str, first: Option<&str>, second: impl FnOnce() -> String) -> bool {
        let [old_key, new_key] = [self.first, self.second].map(|prefix| format!("{prefix}{name}"));
        let has_moved = names(self.second).iter().any(|own| own == name);
        if first.is_some() && !has_moved {
            return put_work(&old_key, first);
        }
        let is_safe = put_work(&new_key, Some(&second()));
        if is_safe && !has_moved {
            put(&old_key, None);
        }
        is_safe
    }

    /// Removes the one that counts.
    pub fn remove(&self, name: &str) -> bool {
        let prefix = if self.second(name).is_some() { self.second } else { self.first };
        put(&format!("{prefix}{name}"), None)
    }

    /// Removes each text of version 1 that one of version 2 hides, once `keep` has made it safe.
    pub fn clear_hidden(&self, keep: impl Fn(&str, &str) -> bool) {
        for name in names(self.second) {
            if self.first(&name).is_some_and(|text| keep(&name, &text)) {
                put(&format!("{}{name}", self.first), None);
            }
        }
    }
}

pub fn matrix_title() -> Option<String> {
    get(MATRIX_TITLE_KEY)
}

pub fn save_matrix_title(title: &str) {
    put(MATRIX_TITLE_KEY, Some(title));
}

/// `light` or `dark`; the system's if there is none.
pub fn theme() -> Option<String> {
    get(THEME_KEY)
}

pub fn save_theme(theme: Option<&str>) {
    put(THEME_KEY, theme);
}

/// The name or number that seeds the visitor's practice problems.
pub fn student() -> String {
    get(STUDENT_KEY).unwrap_or_default()
}

pub fn save_student(name: &str) {
    put(STUDENT_KEY, Some(name));
}

/// The Markdown of a lesson that came from a file or a link.
pub fn own_lesson(key: &str) -> Option<String> {
    get(&format!("{LESSON_PREFIX}{key}"))
}

pub fn own_lessons() -> BTreeMap<String, String> {
    names(LESSON_PREFIX)
        .into_iter()
        .filter_map(|key| Some((key.clone(), own_lesson(&key)?)))
        .collect()
}

pub fn save_own_lesson(key: &str, text: &str) -> bool {
    put(&format!("{LESSON_PREFIX}{key}"), Some(text))
}

pub fn remove_own_lesson(key: &str) {
    put(&format!("{LESSON_PREFIX}{key}"), None);
}

pub fn read_record(json: &str) -> Option<Record> {
    serde_json::from_str(json).ok().map(Record::migrated)
}

pub fn record(key: &str) -> Option<Record> {
    let record = read_record(&RECORDS.second(key).or_else(|| RECORDS.first(key))?)?;
    Some(record.in_edition_of(key))
}

pub fn records() -> BTreeMap<String, Record> {
    RECORDS.names().into_iter().filter_map(|key| Some((key.clone(), record(&key)?))).collect()
}

/// Says whether the work is safe.
pub fn save_record(key: &str, record: &Record) -> bool {
    let json = serde_json::to_string(record).expect("a record is plain data");
    RECORDS.put(key, (record.version() == 1).then_some(json.as_str()), || json.clone())
}

//! Saved work, in the browser's local storage.
//!
//! Each document's text has a key of its own, and `draft` keeps two tabs on one document from
//! overwriting each other. The format's version is in the keys.

use crate::course::Record;
use crate::session::Session;
use crate::{documents, workbench};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

const SESSION_KEY: &str = "millpond.v1.session";
const TEXT_PREFIX: &str = "millpond.v1.text.";
const MATRIX_TITLE_KEY: &str = "millpond.v1.open-matrix";
const THEME_KEY: &str = "millpond.v1.theme";
const STUDENT_KEY: &str = "millpond.v1.student";
const LESSON_PREFIX: &str = "millpond.v1.lesson.";
const RECORD_PREFIX: &str = "millpond.v1.progress.";
const MATRIX_PREFIX: &str = "millpond.v1.matrix.";

thread_local! {
    /// Stands in for the browser's storage in an embedded page.
    static SCRAP: RefCell<Option<BTreeMap<String, String>>> = const { RefCell::new(None) };
    /// The programs that the browser would not save, by name. They last while the page is open.
    static UNSAVED: RefCell<BTreeMap<String, String>> = const { RefCell::new(BTreeMap::new()) };
}

/// From now on the visitor's work is neither read nor written.
pub fn keep_nothing() {
    SCRAP.set(Some(BTreeMap::new()));
}

fn store() -> Option<web_sys::Storage> {
    crate::window().local_storage().ok()?
}

fn get(key: &str) -> Option<String> {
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
fn put_work(key: &str, text: Option<&str>) -> bool {
    static ASKED: Once = Once::new();
    let manager = crate::window().navigator().storage();
    if SCRAP.with_borrow(Option::is_none) && !manager.is_undefined() {
        ASKED.call_once(|| _ = manager.persist());
    }
    put(key, text)
}

/// What follows the prefix in the keys that have it, in order.
fn names(prefix: &str) -> Vec<String> {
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

/// A kind of named text: some examples, and the visitor's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shelf {
    Programs,
    Matrices,
}

impl Shelf {
    fn prefix(self) -> &'static str {
        match self {
            Self::Programs => TEXT_PREFIX,
            Self::Matrices => MATRIX_PREFIX,
        }
    }

    pub fn example(self, name: &str) -> Option<String> {
        match self {
            Self::Programs => documents::example(name).map(str::to_owned),
            Self::Matrices => workbench::example(name),
        }
    }

    /// The names that have saved text, in order.
    pub fn names(self) -> Vec<String> {
        names(self.prefix())
    }

    pub fn saved(self, name: &str) -> Option<String> {
        get(&format!("{}{name}", self.prefix()))
    }

    pub fn has(self, name: &str) -> bool {
        self.saved(name).or_else(|| self.example(name)).is_some()
    }

    pub fn text(self, name: &str) -> String {
        let blank = match self {
            Self::Programs => documents::BLANK,
            Self::Matrices => workbench::BLANK,
        };
        self.saved(name).or_else(|| self.example(name)).unwrap_or_else(|| blank.to_owned())
    }

    /// Says whether the text is safe. An unedited example is not stored, so it follows later
    /// releases.
    pub fn save(self, name: &str, text: &str) -> bool {
        let is_example = self.example(name).is_some_and(|example| example == text);
        let is_safe =
            put_work(&format!("{}{name}", self.prefix()), Some(text).filter(|_| !is_example));
        self.hold_unsaved(name, (!is_safe).then_some(text));
        is_safe
    }

    fn hold_unsaved(self, name: &str, text: Option<&str>) {
        if self == Self::Programs {
            UNSAVED.with_borrow_mut(|unsaved| {
                unsaved.remove(name);
                unsaved.extend(text.map(|text| (name.to_owned(), text.to_owned())));
            });
        }
    }

    pub fn remove(self, name: &str) {
        put(&format!("{}{name}", self.prefix()), None);
        self.hold_unsaved(name, None);
    }

    /// Whether saving the text under this name would overwrite no other.
    pub fn is_free(self, name: &str, text: &str) -> bool {
        self.example(name).is_none() && self.saved(name).is_none_or(|saved| saved == text)
    }

    /// The name, with a number after it if it is not free.
    pub fn free_name(self, name: &str, text: &str) -> String {
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        [name.to_owned()]
            .into_iter()
            .chain(numbered)
            .find(|name| self.is_free(name, text))
            .unwrap_or_default()
    }

    /// Saves a text where it overwrites nothing, and gives that name.
    pub fn add(self, name: &str, text: &str) -> Option<String> {
        Some(self.free_name(name, text)).filter(|name| self.save(name, text))
    }
}

pub fn unsaved_programs() -> BTreeMap<String, String> {
    UNSAVED.with_borrow(Clone::clone)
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

pub fn record(key: &str) -> Option<Record> {
    serde_json::from_str(&get(&format!("{RECORD_PREFIX}{key}"))?).ok().map(Record::migrated)
}

pub fn records() -> BTreeMap<String, Record> {
    names(RECORD_PREFIX).into_iter().filter_map(|key| Some((key.clone(), record(&key)?))).collect()
}

/// Says whether the work is safe.
pub fn save_record(key: &str, record: &Record) -> bool {
    put_work(&format!("{RECORD_PREFIX}{key}"), serde_json::to_string(record).ok().as_deref())
}

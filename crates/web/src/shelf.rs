//! Named work of one kind: some examples, and the visitor's own.

use crate::course::Record;
use crate::storage::{self, MATRIX_PREFIX, PROGRAMS};
use crate::{documents, workbench};
use millpond_files::Project;
use std::cell::RefCell;
use std::collections::BTreeMap;

thread_local! {
    /// The programs that the browser would not save, by name. They last while the page is open.
    static UNSAVED: RefCell<BTreeMap<String, Project>> = const { RefCell::new(BTreeMap::new()) };
}

pub trait Shelf {
    type Work: Clone + PartialEq;

    fn example(name: &str) -> Option<Self::Work>;

    /// What a name holds that has nothing saved, and is no example's.
    fn blank() -> Self::Work;

    /// The names that have saved work, in order.
    fn names() -> Vec<String>;

    fn saved(name: &str) -> Option<Self::Work>;

    /// Says whether the browser did it. `None` empties the name.
    fn put(name: &str, work: Option<&Self::Work>) -> bool;

    fn has(name: &str) -> bool {
        Self::saved(name).or_else(|| Self::example(name)).is_some()
    }

    fn open(name: &str) -> Self::Work {
        Self::saved(name).or_else(|| Self::example(name)).unwrap_or_else(Self::blank)
    }

    /// Says whether the work is safe. An unedited example is not stored, so it follows later
    /// releases.
    fn save(name: &str, work: &Self::Work) -> bool {
        Self::put(name, Some(work).filter(|_| Self::example(name).as_ref() != Some(work)))
    }

    /// Whether saving the work under this name would overwrite no other.
    fn is_free(name: &str, work: &Self::Work) -> bool {
        Self::example(name).is_none() && Self::saved(name).is_none_or(|saved| saved == *work)
    }

    /// The name, with a number after it if it is not free.
    fn free_name(name: &str, work: &Self::Work) -> String {
        let numbered = (2..).map(|number| format!("{name} ({number})"));
        let mut names = [name.to_owned()].into_iter().chain(numbered);
        names.find(|name| Self::is_free(name, work)).unwrap_or_default()
    }

    /// Saves work where it overwrites nothing, and gives that name.
    fn add(name: &str, work: &Self::Work) -> Option<String> {
        Some(Self::free_name(name, work)).filter(|name| Self::save(name, work))
    }
}

pub struct Programs;

impl Programs {
    pub fn unsaved() -> BTreeMap<String, Project> {
        UNSAVED.with_borrow(Clone::clone)
    }
}

impl Shelf for Programs {
    type Work = Project;

    fn example(name: &str) -> Option<Project> {
        documents::example(name).map(Project::plain)
    }

    fn blank() -> Project {
        Project::plain(documents::BLANK)
    }

    fn names() -> Vec<String> {
        PROGRAMS.names()
    }

    /// JSON that cannot be read opens as a text, so that what it holds stays in sight.
    fn saved(name: &str) -> Option<Project> {
        let read =
            |json: String| serde_json::from_str(&json).unwrap_or_else(|_| Project::plain(&json));
        PROGRAMS.second(name).map(read).or_else(|| Some(Project::plain(&PROGRAMS.first(name)?)))
    }

    fn put(name: &str, work: Option<&Project>) -> bool {
        let is_done = match work {
            Some(project) => PROGRAMS.put(name, project.as_plain(), || {
                serde_json::to_string(project).expect("a program is plain data")
            }),
            None => PROGRAMS.remove(name),
        };
        UNSAVED.with_borrow_mut(|unsaved| {
            unsaved.remove(name);
            unsaved.extend(work.filter(|_| !is_done).map(|work| (name.to_owned(), work.clone())));
        });
        is_done
    }
}

pub struct Matrices;

impl Shelf for Matrices {
    type Work = String;

    fn example(name: &str) -> Option<String> {
        workbench::example(name)
    }

    fn blank() -> String {
        workbench::BLANK.to_owned()
    }

    fn names() -> Vec<String> {
        storage::names(MATRIX_PREFIX)
    }

    fn saved(name: &str) -> Option<String> {
        storage::get(&format!("{MATRIX_PREFIX}{name}"))
    }

    fn put(name: &str, work: Option<&String>) -> bool {
        storage::put_work(&format!("{MATRIX_PREFIX}{name}"), work.map(String::as_str))
    }
}

/// A tab that still shows an earlier release knows only version 1, and may have saved under a name
/// that has moved on to version 2. Its programs get names of their own, and its progress is added.
pub fn keep_hidden_work() {
    let keep = |name: &str, project: &Project| {
        Programs::add(&format!("{name} (other version)"), project).is_some()
    };
    PROGRAMS.clear_hidden(|name, text| keep(name, &Project::plain(text)));
    storage::RECORDS.clear_hidden(|key, json| {
        let Some((theirs, own)) = storage::read_record(json).zip(storage::record(key)) else {
            return false;
        };
        let theirs = theirs.in_edition_of(key);
        let merged = theirs.clone().with_changes(&Record::default(), &own);
        theirs.program_lost_in(&merged).is_none_or(|program| keep(key, program))
            && storage::save_record(key, &merged)
    });
}

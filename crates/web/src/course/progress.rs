//! The file that carries the work done on every lesson to another browser.

use super::notebook::keep_aside;
use super::record::split_key;
use super::{Record, text_of};
use crate::storage;
use millpond_lessons::Lesson;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: &str = "millpond-progress";
/// Version 2 adds programs with files or arguments, and editions. It is written only where needed.
const VERSION: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Progress {
    format: String,
    version: u64,
    #[serde(default)]
    student: String,
    #[serde(default)]
    records: BTreeMap<String, Record>,
    /// The Markdown of those that are not built in.
    #[serde(default)]
    lessons: BTreeMap<String, String>,
}

pub fn export() -> String {
    let student = storage::student();
    let records = storage::records();
    let lessons = storage::own_lessons();
    let version = records.values().map(Record::version).max().unwrap_or(1).into();
    let progress = Progress { format: FORMAT.to_owned(), version, student, records, lessons };
    serde_json::to_string_pretty(&progress).expect("progress is plain data")
}

pub fn resembles(text: &str) -> bool {
    text.trim_start().starts_with('{') && text.contains(&format!("\"{FORMAT}\""))
}

fn title_of(record_key: &str) -> String {
    let (key, _) = split_key(record_key);
    text_of(key)
        .and_then(|text| Lesson::parse(&text, 0).ok())
        .map_or_else(|| key.to_owned(), |lesson| lesson.title)
}

/// Adds to what this browser has, and says what it did. Nothing that was done here is replaced, and
/// no program is lost.
pub fn import(text: &str) -> Result<String, String> {
    let progress: Progress =
        serde_json::from_str(text).map_err(|error| format!("the file is damaged: {error}"))?;
    if !(1..=VERSION).contains(&progress.version) {
        return Err(format!(
            "the file is of version {}, and this Millpond reads 1 to {VERSION}",
            progress.version
        ));
    }
    if storage::student().is_empty() {
        storage::save_student(&progress.student);
    }
    let is_new = |(key, _): &(&String, &String)| storage::own_lesson(key).is_none();
    let mut is_saved = progress
        .lessons
        .iter()
        .filter(is_new)
        .all(|(key, text)| storage::save_own_lesson(key, text));
    let mut kept = 0;
    for (key, theirs) in &progress.records {
        let theirs = theirs.clone().migrated().in_edition_of(key);
        let merged = theirs
            .clone()
            .with_changes(&Record::default(), &storage::record(key).unwrap_or_default());
        if let Some(program) = theirs.program_lost_in(&merged) {
            is_saved &= keep_aside(&title_of(key), program).is_ok();
            kept += 1;
        }
        is_saved &= storage::save_record(key, &merged);
    }
    let remark = match kept {
        0 => String::new(),
        _ => format!(
            " This browser's programs stay in their lessons. The file's that differ are under \
             Programs: {kept}."
        ),
    };
    let news = format!("Lessons whose progress was loaded: {}.{remark}", progress.records.len());
    is_saved.then_some(news).ok_or("this browser would not save all of it".to_owned())
}

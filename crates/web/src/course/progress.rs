//! The work done on each lesson, and the file that carries it to another browser.

use crate::storage;
use millpond_core::alloc::AllocatorSettings;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: &str = "millpond-progress";
const VERSION: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub answers: Vec<String>,
    pub has_run: bool,
    /// How many have been shown. One more than the lesson has shows its solution.
    pub hints: usize,
    pub passed: bool,
    /// Absent until it is edited, so that it follows later releases.
    pub program: Option<String>,
    /// Empty for the timed one.
    pub schedule: String,
    pub settings: AllocatorSettings,
}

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
    let (student, records, lessons) = (storage::student(), storage::records(), storage::own_lessons());
    let progress = Progress { format: FORMAT.to_owned(), version: VERSION, student, records, lessons };
    serde_json::to_string_pretty(&progress).expect("progress is plain data")
}

pub fn resembles(text: &str) -> bool {
    text.trim_start().starts_with('{') && text.contains(&format!("\"{FORMAT}\""))
}

/// Adds to what this browser has, and says what it did. A program that was edited here is never replaced.
pub fn import(text: &str) -> Result<String, String> {
    let progress: Progress = serde_json::from_str(text).map_err(|error| format!("the file is damaged: {error}"))?;
    if progress.version != VERSION {
        return Err(format!("the file is of version {}, and this Millpond reads {VERSION}", progress.version));
    }
    if storage::student().is_empty() {
        storage::save_student(&progress.student);
    }
    let is_new = |(key, _): &(&String, &String)| storage::own_lesson(key).is_none();
    let mut is_saved = progress.lessons.iter().filter(is_new).all(|(key, text)| storage::save_own_lesson(key, text));
    let mut kept = 0;
    for (key, theirs) in &progress.records {
        let ours = storage::record(key).unwrap_or_default();
        let keeps = ours.program.is_some() && ours.program != theirs.program;
        kept += usize::from(keeps);
        let passed = ours.passed || theirs.passed;
        is_saved &= storage::save_record(key, &Record { passed, ..if keeps { ours } else { theirs.clone() } });
    }
    let remark = if kept > 0 { format!(" Programs edited in this browser were kept: {kept}.") } else { String::new() };
    let news = format!("Lessons whose progress was loaded: {}.{remark}", progress.records.len());
    is_saved.then_some(news).ok_or("this browser would not save all of it".to_owned())
}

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

impl Record {
    /// This, with each part that differs between two others as it is in the second. A pass is never taken back.
    pub fn with_changes(self, old: &Self, new: &Self) -> Self {
        fn part<T: Clone + PartialEq>(own: T, old: &T, new: &T) -> T {
            if old == new { own } else { new.clone() }
        }
        Self {
            answers: part(self.answers, &old.answers, &new.answers),
            has_run: self.has_run || new.has_run,
            hints: self.hints.max(new.hints),
            passed: self.passed || new.passed,
            program: part(self.program, &old.program, &new.program),
            schedule: part(self.schedule, &old.schedule, &new.schedule),
            settings: part(self.settings, &old.settings, &new.settings),
        }
    }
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

/// Adds to what this browser has, and says what it did. Nothing that was done here is replaced.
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
        kept += usize::from(ours.program.is_some() && ours.program != theirs.program);
        is_saved &= storage::save_record(key, &theirs.clone().with_changes(&Record::default(), &ours));
    }
    let remark = if kept > 0 { format!(" Programs edited in this browser were kept: {kept}.") } else { String::new() };
    let news = format!("Lessons whose progress was loaded: {}.{remark}", progress.records.len());
    is_saved.then_some(news).ok_or("this browser would not save all of it".to_owned())
}

#[test]
fn a_change_in_one_tab_keeps_the_work_of_another() {
    let solved = Record { passed: true, program: Some("solved".to_owned()), ..Record::default() };
    let steered = Record { schedule: "v1:h0".to_owned(), hints: 1, ..Record::default() };
    let both = solved.clone().with_changes(&Record::default(), &steered);
    assert_eq!(both, Record { schedule: steered.schedule.clone(), hints: 1, ..solved.clone() });
    assert_eq!(both.with_changes(&solved, &Record::default()), Record { passed: true, ..steered });
}

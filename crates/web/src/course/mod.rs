//! Lessons: the list of them, the one that is open, and the visitor's progress.

mod contents;
mod panel;
mod progress;
mod study;

pub use contents::Contents;
pub use panel::panel;
pub use progress::Record;
pub use study::{Learn, Study};

use crate::app::trouble;
use crate::links::{self, Content, Moment};
use crate::runner::Settings;
use crate::state::{Action, Mode, Notice};
use crate::storage;
use millpond_files::Job;
use millpond_lessons::{Lesson, LessonError, MAX_SUBMISSION_BYTES, Submission, course, seed_of};

/// Nothing larger is a lesson, a submission or saved progress.
pub const MAX_FILE_BYTES: usize = 2 * MAX_SUBMISSION_BYTES;

fn place_in_course(key: &str) -> Option<usize> {
    course().iter().position(|(id, _)| *id == key)
}

pub fn text_of(key: &str) -> Option<String> {
    place_in_course(key).map(|place| course()[place].1.to_owned()).or_else(|| storage::own_lesson(key))
}

/// A lesson of someone's own is known by its text, so that it never takes the place of another with its id.
fn key_of(lesson: &Lesson, text: &str) -> String {
    let mut sum = flate2::Crc::new();
    sum.update(text.as_bytes());
    let is_built_in = course().iter().any(|(_, own)| *own == text);
    if is_built_in { lesson.id.clone() } else { format!("{}~{:08x}", lesson.id, sum.sum()) }
}

/// Opens a lesson with the work that has been done on it, and keeps it if it is new.
pub fn open(text: &str, student: &str) -> Result<Study, LessonError> {
    let student = student.trim();
    let lesson = Lesson::parse(text, if student.is_empty() { 0 } else { seed_of(student) })?;
    let key = key_of(&lesson, text);
    if place_in_course(&key).is_none() {
        storage::save_own_lesson(&key, text);
    }
    let mut study = Study::new(key, text.into(), lesson, student.to_owned());
    study.record = storage::record(&study.record_key()).unwrap_or_default();
    Ok(study)
}

/// It opens as a program, since it may be anyone's and must not replace the visitor's work on that lesson.
fn open_submission(name: &str, work: Submission) -> Action {
    let own = storage::own_lessons().into_iter().filter(|(key, _)| key.split('~').next() == Some(&work.lesson));
    let texts = own.map(|(_, text)| text).chain(text_of(&work.lesson));
    let mut pinned: Vec<_> = texts.filter_map(|text| Some(Lesson::parse(&text, work.seed).ok()?.settings)).collect();
    pinned.dedup();
    let (allocator, remark) = match &pinned[..] {
        [pinned] => (pinned.over(&work.settings), ""),
        _ => (work.settings, " No one lesson here has that id, so any settings that it fixes are not applied."),
    };
    let settings = Settings { allocator, ..Settings::default() };
    let (name, schedule) = (name.to_owned(), Some(work.schedule));
    let moment = Box::new(Moment { name, program: work.program, settings, schedule, ..Moment::default() });
    let news = format!("This was handed in for the lesson “{}”.{remark} To mark it, use millpond grade.", work.lesson);
    let link = Some(Content::Moment(moment.clone()).to_fragment().into());
    Action::Arrive { actions: vec![links::borrow(moment), Action::Tell(Some(Notice::News(news)))], link }
}

/// What opening a file does, if it is a lesson, a submission or saved progress.
pub fn open_file(name: &str, text: &str) -> Option<Action> {
    let outcome = if Lesson::resembles(text)
        || (name.to_lowercase().ends_with(".md") && !Job::resembles(text.as_bytes()))
    {
        open(text, &storage::student()).map(|study| Action::Study(Box::new(study))).map_err(|error| error.in_file(name))
    } else if progress::resembles(text) {
        progress::import(text).map_err(|cause| format!("{name}: {cause}")).map(|news| Action::Arrive {
            actions: vec![Action::LeaveLesson, Action::Show(Mode::Course), Action::Tell(Some(Notice::News(news)))],
            link: None,
        })
    } else if Submission::resembles(text) {
        Submission::from_json(text).map(|work| open_submission(name, work)).map_err(|error| error.in_file(name))
    } else {
        return None;
    };
    Some(outcome.unwrap_or_else(trouble))
}

//! Lessons: the list of them, the one that is open, and the visitor's progress.

mod checking;
mod contents;
mod earlier;
mod menu;
mod notebook;
mod panel;
mod progress;
mod record;
mod study;

pub use contents::Contents;
pub use notebook::Notebook;
pub use panel::panel;
pub use record::Record;
pub use study::{Learn, Study};

use crate::app::{Store, act, news, trouble};
use crate::links::{self, Content, Moment};
use crate::runner::Settings;
use crate::state::{Action, Mode};
use crate::storage;
use millpond_files::Job;
use millpond_lessons::{Lesson, LessonError, MAX_SUBMISSION_BYTES, Submission, course, seed_of};
use yew::Callback;

/// Nothing larger is a lesson, a submission or saved progress.
pub const MAX_FILE_BYTES: usize = 2 * MAX_SUBMISSION_BYTES;

fn place_in_course(key: &str) -> Option<usize> {
    course().iter().position(|(id, _)| *id == key)
}

pub fn text_of(key: &str) -> Option<String> {
    place_in_course(key)
        .map(|place| course()[place].1.to_owned())
        .or_else(|| storage::own_lesson(key))
}

/// A lesson of someone's own is known by its text, so that it never takes the place of another with
/// its id.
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
    let student = if lesson.is_seeded { student } else { "" };
    let mut study = Study::new(key, text.into(), lesson);
    let key = study.record_key();
    let record = storage::record(&key).unwrap_or_default().in_edition_of(&key);
    study.record = Record { student: student.to_owned(), ..record };
    Ok(study)
}

/// Opens a lesson with another record in place of the saved one, whose program is kept.
fn reopen_with(mut study: Study, record: Record) -> Action {
    let lost = study.record.program_lost_in(&record);
    let kept = lost.map(|program| notebook::keep_aside(&study.lesson.title, program)).transpose();
    let schedule = Some(&study.record.latest.schedule)
        .filter(|own| !own.is_empty() && **own != record.latest.schedule);
    let remark = match kept {
        Ok(place) if storage::save_record(&study.record_key(), &record) => {
            let program =
                place.map(|place| format!("You had a different program for this lesson. {place}"));
            let schedule = schedule.map(|schedule| format!("Your schedule was `{schedule}`."));
            program
                .into_iter()
                .chain(schedule)
                .reduce(|first, second| format!("{first} {second}"))
                .map(news)
        }
        _ => Some(Action::NotSaved),
    };
    study.record = record;
    Action::All([Action::Study(Box::new(study))].into_iter().chain(remark).collect())
}

/// Opens a lesson with work from a link over the saved work. Predictions that have been marked
/// stand.
pub fn resume(study: Study, work: &Record) -> Action {
    let work = work.clone().in_edition_of(&study.key);
    let mut record = study.record.clone().with_changes(&Record::default(), &work);
    if study.record.has_run {
        record.latest.answers.clone_from(&study.record.latest.answers);
    }
    reopen_with(study, record)
}

fn reopen(text: &str, student: &str) -> Action {
    open(text, student)
        .map_or_else(|error| trouble(error.to_string()), |study| Action::Study(Box::new(study)))
}

fn learn<E>(store: &Store, learn: impl Fn(E) -> Learn + 'static) -> Callback<E> {
    act(store, move |event| Action::Learn(learn(event)))
}

/// It opens as a program, since it may be anyone's and must not replace the visitor's work on that
/// lesson.
fn open_submission(name: &str, work: Submission) -> Action {
    let program = work.project().expect("reading it has checked its files");
    let own = storage::own_lessons()
        .into_iter()
        .filter(|(key, _)| key.split('~').next() == Some(&work.lesson));
    let texts = own.map(|(_, text)| text).chain(text_of(&work.lesson));
    let mut pinned: Vec<_> =
        texts.filter_map(|text| Some(Lesson::parse(&text, work.seed).ok()?.settings)).collect();
    pinned.dedup();
    let (allocator, remark) = match &pinned[..] {
        [pinned] => (pinned.over(&work.settings), ""),
        _ => (
            work.settings,
            " No one lesson here has that id, so any settings that it fixes are not applied.",
        ),
    };
    let settings = Settings { allocator, ..Settings::default() };
    let name = name.to_owned();
    let schedule = Some(work.schedule);
    let moment = Box::new(Moment { name, program, settings, schedule, ..Moment::default() });
    let told = format!(
        "This was handed in for the lesson “{}”.{remark} To mark it, use millpond grade.",
        work.lesson
    );
    let link = Some(Content::Moment(moment.clone()).to_fragment().into());
    Action::Arrive { actions: vec![links::borrow(moment), news(told)], link }
}

/// What opening a file does, if it is a lesson, a submission or saved progress.
pub fn open_file(name: &str, text: &str) -> Option<Action> {
    let outcome = if Lesson::resembles(text)
        || (name.to_lowercase().ends_with(".md") && !Job::resembles(text.as_bytes()))
    {
        open(text, &storage::student())
            .map(|study| Action::Study(Box::new(study)))
            .map_err(|error| error.in_file(name))
    } else if progress::resembles(text) {
        progress::import(text).map_err(|cause| format!("{name}: {cause}")).map(|told| {
            Action::in_place([Action::LeaveLesson, Action::Show(Mode::Course), news(told)])
        })
    } else if Submission::resembles(text) {
        Submission::from_json(text)
            .map(|work| open_submission(name, work))
            .map_err(|error| error.in_file(name))
    } else {
        return None;
    };
    Some(outcome.unwrap_or_else(trouble))
}

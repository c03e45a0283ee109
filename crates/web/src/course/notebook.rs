//! Saving the open lesson's record, which any other tab may have open too.

use super::{Record, Study};
use crate::shelf::{Programs, Shelf};
use crate::storage;
use millpond_files::Project;
use std::cell::RefCell;

/// The browser would not save it.
pub struct NotSaved;

/// Keeps a lesson's program that another is taking the place of, and says where it is.
pub fn keep_aside(title: &str, program: &Project) -> Result<String, NotSaved> {
    let name = Programs::add(&format!("{title} (other version)"), program).ok_or(NotSaved)?;
    Ok(format!("It is kept under Programs, as “{name}”."))
}

pub struct Notebook {
    key: String,
    title: String,
    /// The record as this tab last had it. Only what has changed since is written.
    seen: RefCell<Record>,
}

impl Notebook {
    pub fn new(study: &Study) -> Self {
        Self {
            key: study.record_key(),
            title: study.lesson.title.clone(),
            seen: study.record.clone().into(),
        }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    fn foreign_program(&self) -> Option<Project> {
        let seen = self.seen.borrow();
        storage::record(&self.key)?
            .latest
            .program
            .filter(|program| Some(program) != seen.latest.program.as_ref())
    }

    /// Gives another tab's program, which the caller must show at once, since later edits will be
    /// saved over it.
    pub fn catch_up(&self) -> Option<Project> {
        self.foreign_program()
            .inspect(|program| self.seen.borrow_mut().latest.program = Some(program.clone()))
    }

    /// Gives news for the visitor, if another tab's program had to make way.
    pub fn save(&self, record: &Record) -> Result<Option<String>, NotSaved> {
        let seen = self.seen.borrow().clone();
        if seen == *record {
            return Ok(None);
        }
        let merged =
            storage::record(&self.key).unwrap_or_else(|| seen.clone()).with_changes(&seen, record);
        self.write(&merged).inspect(|_| drop(self.seen.replace(record.clone())))
    }

    /// Throws away this tab's answers and program, but not another tab's.
    pub fn restart(&self) -> Result<Option<String>, NotSaved> {
        let record = storage::record(&self.key).unwrap_or_else(|| self.seen.borrow().clone());
        self.write(&record.restarted())
    }

    fn write(&self, record: &Record) -> Result<Option<String>, NotSaved> {
        let displaced = self
            .foreign_program()
            .filter(|foreign| Some(foreign) != record.latest.program.as_ref());
        let place = displaced.map(|program| keep_aside(&self.title, &program)).transpose()?;
        storage::save_record(&self.key, record).then_some(()).ok_or(NotSaved)?;
        Ok(place
            .map(|place| format!("Another tab has a different program for this lesson. {place}")))
    }
}

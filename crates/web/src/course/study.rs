//! The open lesson, and how far the visitor has got with it.

use super::record::Attempt;
use super::{Record, place_in_course};
use crate::links::{self, Content};
use crate::runner::Reply;
use crate::state::{Shared, State};
use crate::storage;
use millpond_lessons::{Lesson, Outcome, PredictionOutcome, Submission, for_students};
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub struct Study {
    /// The id of a built-in lesson; for any other, a checksum follows it.
    pub key: String,
    pub text: Shared<str>,
    pub lesson: Shared<Lesson>,
    /// Its program, schedule and settings are as they were when it was opened. The page's are the
    /// current ones.
    pub record: Record,
    pub marks: Vec<PredictionOutcome>,
    /// The latest work to have been sent for checking.
    pub checked: Option<Shared<Submission>>,
    /// How that went, or why it could not be checked.
    pub outcome: Option<Result<Outcome, String>>,
    /// What checking the record's passing attempts again has shown.
    proven: Option<Attempt>,
    disproved: Vec<Attempt>,
}

#[derive(Clone)]
pub enum Learn {
    Answer(usize, String),
    Run,
    Hint,
    Check(Shared<Submission>),
    Answered(Shared<Reply>),
    /// Whether the attempt that was to be proved passes.
    Proven(bool),
    /// The record as it is stored, in which another tab may have put a pass.
    Stored(Box<Record>),
}

impl Study {
    pub fn new(key: String, text: Rc<str>, lesson: Lesson) -> Self {
        Self {
            key,
            text: Shared(text),
            lesson: Shared::new(lesson),
            record: Record::default(),
            marks: Vec::new(),
            checked: None,
            outcome: None,
            proven: None,
            disproved: Vec::new(),
        }
    }

    /// Each seed of a practice problem has work of its own.
    pub fn record_key(&self) -> String {
        if self.lesson.is_seeded {
            format!("{}:{}", self.key, self.lesson.seed)
        } else {
            self.key.clone()
        }
    }

    /// For an address.
    pub fn seed_member(&self) -> String {
        // With no member at all, the address would mean the name that was last typed.
        let is_named = self.lesson.is_seeded
            && !(self.record.student.is_empty() && storage::student().is_empty());
        if is_named {
            format!("&seed={}", links::encoded(&self.record.student))
        } else {
            String::new()
        }
    }

    pub fn text_for_students(&self) -> String {
        for_students(&self.text).expect("it has been parsed")
    }

    /// It has no seed, so that each student gets their own.
    pub fn fragment_for_students(&self) -> String {
        match place_in_course(&self.key) {
            Some(_) => format!("lesson={}", self.key),
            None => Content::Lesson(self.text_for_students()).to_fragment(),
        }
    }

    pub fn work(&self, state: &State) -> Submission {
        let mut work = Submission::of_project(&self.lesson, &state.program.project);
        work.schedule = state.schedule.to_string();
        work.settings = state.settings.allocator.clone();
        work.answers = self.record.latest.answers.clone();
        work
    }

    /// The record, brought up to date.
    pub fn record_in(&self, state: &State) -> Record {
        Record { latest: Attempt::of(&self.work(state), &self.lesson), ..self.record.clone() }
    }

    fn candidate(&self) -> Option<&Attempt> {
        self.record.passing.iter().find(|attempt| !self.disproved.contains(attempt))
    }

    /// The attempt that is said to pass, until that has been checked.
    pub fn unproven(&self) -> Option<&Attempt> {
        self.candidate().filter(|attempt| self.proven.as_ref() != Some(attempt))
    }

    /// The work that is known to pass, whatever has been typed since.
    pub fn passing_work(&self) -> Option<Submission> {
        self.proven.as_ref().map(|attempt| attempt.submission(&self.lesson))
    }

    pub fn is_checking(&self) -> bool {
        self.checked.is_some() && self.outcome.is_none()
    }

    pub fn is_proving(&self) -> bool {
        self.unproven().is_some()
    }

    fn judged(&mut self, outcome: &Outcome) {
        if let Some(work) = self.checked.as_ref().filter(|_| outcome.passed) {
            self.record.passed = true;
            self.proven = Some(Attempt::of(work, &self.lesson));
            self.record.passing = self.proven.iter().cloned().collect();
            self.disproved.clear();
        }
        self.marks = outcome.predictions.clone();
        self.outcome = Some(Ok(outcome.clone()));
    }

    pub fn apply(&mut self, learn: Learn) {
        match learn {
            Learn::Answer(index, answer) => {
                self.record.latest.answers.resize(self.lesson.predictions.len(), String::new());
                self.record.latest.answers[index] = answer;
            }
            Learn::Run => self.record.has_run = true,
            Learn::Hint => self.record.hints += 1,
            Learn::Check(work) => {
                self.checked = Some(work);
                self.outcome = None;
            }
            Learn::Proven(true) => self.proven = self.candidate().cloned(),
            Learn::Proven(false) => self.disproved.extend(self.unproven().cloned()),
            Learn::Stored(stored) if stored.passed => {
                self.record.passed = true;
                self.record.passing = stored.passing;
            }
            Learn::Stored(_) => {}
            Learn::Answered(reply) => match &*reply {
                Reply::Marked(marks) => self.marks = marks.clone(),
                Reply::Checked(outcome) => self.judged(outcome),
                Reply::Failed { message } => self.outcome = Some(Err(message.clone())),
                _ => {}
            },
        }
    }
}

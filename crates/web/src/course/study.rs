//! The open lesson, and how far the visitor has got with it.

use super::{Record, place_in_course};
use crate::links::{self, Content};
use crate::runner::Reply;
use crate::state::{Shared, State};
use millpond_lessons::{Lesson, Outcome, PredictionOutcome, Submission, for_students};
use std::rc::Rc;

#[derive(Clone, PartialEq)]
pub struct Study {
    /// The id of a built-in lesson; for any other, a checksum follows it.
    pub key: String,
    pub text: Shared<str>,
    pub lesson: Shared<Lesson>,
    /// The name or number that its seed came from.
    pub student: String,
    /// Its program, schedule and settings are as they were when it was opened. The page's are the current ones.
    pub record: Record,
    pub marks: Vec<PredictionOutcome>,
    /// The latest work to have been sent for checking.
    pub checked: Option<Shared<Submission>>,
    /// How that went, or why it could not be checked.
    pub outcome: Option<Result<Outcome, String>>,
}

#[derive(Clone)]
pub enum Learn {
    Answer(usize, String),
    Run,
    Hint,
    Check(Shared<Submission>),
    Answered(Shared<Reply>),
}

impl Study {
    pub fn new(key: String, text: Rc<str>, lesson: Lesson, student: String) -> Self {
        let (text, lesson) = (Shared(text), Shared::new(lesson));
        Self { key, text, lesson, student, record: Record::default(), marks: Vec::new(), checked: None, outcome: None }
    }

    /// Each seed of a practice problem has work of its own.
    pub fn record_key(&self) -> String {
        if self.lesson.is_seeded { format!("{}:{}", self.key, self.lesson.seed) } else { self.key.clone() }
    }

    /// For an address.
    pub fn seed_member(&self) -> String {
        let has_seed = self.lesson.is_seeded && !self.student.is_empty();
        if has_seed { format!("&seed={}", links::encoded(&self.student)) } else { String::new() }
    }

    /// It has no seed, so that each student gets their own.
    pub fn fragment_for_students(&self) -> String {
        match place_in_course(&self.key) {
            Some(_) => format!("lesson={}", self.key),
            None => Content::Lesson(for_students(&self.text).expect("it has been parsed")).to_fragment(),
        }
    }

    pub fn work(&self, state: &State) -> Submission {
        let mut work = Submission::new(&self.lesson, &state.source);
        (work.schedule, work.settings) = (state.schedule.to_string(), state.settings.allocator.clone());
        work.answers = self.record.answers.clone();
        work
    }

    /// The record, brought up to date.
    pub fn record_of(&self, work: &Submission) -> Record {
        Record {
            program: Some(work.program.clone()).filter(|program| *program != self.lesson.program),
            schedule: Some(work.schedule.clone()).filter(|schedule| schedule != "timed").unwrap_or_default(),
            settings: work.settings.clone(),
            ..self.record.clone()
        }
    }

    pub fn apply(&mut self, learn: Learn) {
        match learn {
            Learn::Answer(index, answer) => {
                self.record.answers.resize(self.lesson.predictions.len(), String::new());
                self.record.answers[index] = answer;
            }
            Learn::Run => self.record.has_run = true,
            Learn::Hint => self.record.hints += 1,
            Learn::Check(work) => (self.checked, self.outcome) = (Some(work), None),
            Learn::Answered(reply) => match &*reply {
                Reply::Marked(marks) => self.marks = marks.clone(),
                Reply::Checked(outcome) => {
                    self.record.passed |= outcome.passed;
                    (self.marks, self.outcome) = (outcome.predictions.clone(), Some(Ok(outcome.clone())));
                }
                Reply::Failed { message } => self.outcome = Some(Err(message.clone())),
                _ => {}
            },
        }
    }
}

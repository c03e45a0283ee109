//! What a student hands in.

use crate::{Lesson, LessonError};
use millpond_core::alloc::AllocatorSettings;
use millpond_files::{FileError, Project};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const FORMAT: &str = "millpond-submission";
/// Version 2 adds other files and arguments, and is written only where there are some.
const VERSION: u64 = 2;
/// The largest saved submission.
pub const MAX_SUBMISSION_BYTES: usize = 4 << 20;

/// A student's work. It holds no results: [`check`](crate::check) computes them all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Submission {
    /// The lesson's id.
    pub lesson: String,
    /// The seed that the lesson was read with.
    #[serde(default)]
    pub seed: u64,
    /// The Python of the file that runs, `program.py`.
    pub program: String,
    /// Its other files, by their paths.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
    /// Its arguments, as they are typed at a shell.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub arguments: String,
    /// As [`millpond_gpu_sim::Schedule`] prints it. Only a goal of corrupting the result looks at
    /// it.
    #[serde(default = "timed")]
    pub schedule: String,
    /// For each prediction in turn. An empty or missing one is unanswered.
    #[serde(default)]
    pub answers: Vec<String>,
    /// What was chosen in the page. The lesson's own settings override these, and these the
    /// program's.
    #[serde(default)]
    pub settings: AllocatorSettings,
}

fn timed() -> String {
    "timed".to_owned()
}

#[derive(Deserialize)]
struct Envelope {
    format: Option<String>,
    version: Option<u64>,
}

impl Submission {
    /// A plain program, with no answers, schedule or settings.
    pub fn new(lesson: &Lesson, program: &str) -> Self {
        Self {
            lesson: lesson.id.clone(),
            seed: lesson.seed,
            program: program.to_owned(),
            files: BTreeMap::new(),
            arguments: String::new(),
            schedule: timed(),
            answers: Vec::new(),
            settings: AllocatorSettings::default(),
        }
    }

    /// As [`Self::new`], with all of a program's files and its arguments. A lesson's program runs
    /// to its end, so a limit on its optimiser steps is left out.
    pub fn of_project(lesson: &Lesson, project: &Project) -> Self {
        let others = project.files().skip(1).filter(|(path, _)| *path != Project::PLAIN_NAME);
        Self {
            files: others.map(|(path, text)| (path.to_owned(), text.to_string())).collect(),
            arguments: project.arguments.clone(),
            ..Self::new(lesson, project.source())
        }
    }

    /// Its files and arguments together, or why a program cannot have those files.
    pub fn project(&self) -> Result<Project, FileError> {
        let mut project = Project::plain(&self.program);
        self.files.iter().try_for_each(|(path, text)| project.add(path, text))?;
        project.arguments.clone_from(&self.arguments);
        Ok(project)
    }

    /// Whether it is one text, with no other file and no arguments.
    pub(crate) fn is_plain(&self) -> bool {
        self.files.is_empty() && self.arguments.is_empty()
    }

    /// Whether the text is meant as a saved submission, though it may be damaged.
    pub fn resembles(text: &str) -> bool {
        text.trim_start_matches('\u{feff}').trim_start().starts_with('{') && text.contains(FORMAT)
    }

    /// The file that a student saves.
    pub fn to_json(&self) -> String {
        let mut file = serde_json::json!(self);
        file["format"] = FORMAT.into();
        file["version"] = if self.is_plain() { 1 } else { VERSION }.into();
        file["settings"]
            .as_object_mut()
            .into_iter()
            .for_each(|settings| settings.retain(|_, value| !value.is_null()));
        format!("{file:#}\n")
    }

    /// Reads what [`Self::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Self, LessonError> {
        if text.len() > MAX_SUBMISSION_BYTES {
            let limit = MAX_SUBMISSION_BYTES >> 20;
            return Err(LessonError::at(
                1,
                format!("the submission passes the limit of {limit} MiB"),
            ));
        }
        let text = text.trim_start_matches('\u{feff}');
        let damaged = |error: serde_json::Error| {
            LessonError::at(
                error.line().max(1) as u32,
                format!("the submission is damaged: {error}"),
            )
        };
        let Envelope { format, version } = serde_json::from_str(text).map_err(damaged)?;
        let cause = match (format.as_deref(), version) {
            (Some(FORMAT), Some(1..=VERSION)) => {
                let submission: Self = serde_json::from_str(text).map_err(damaged)?;
                match submission.project() {
                    Ok(_) => return Ok(submission),
                    Err(fault) => format!("the submission is damaged: {fault}"),
                }
            }
            (Some(FORMAT), Some(other)) => {
                format!("the submission is of version {other}; this Millpond reads 1 to {VERSION}")
            }
            _ => format!(
                "this is not a saved submission: it needs \"format\": \"{FORMAT}\" and a \
                 \"version\""
            ),
        };
        Err(LessonError::at(1, cause))
    }
}

//! What a student hands in.

use crate::{Lesson, LessonError};
use millpond_core::alloc::AllocatorSettings;
use serde::{Deserialize, Serialize};

const FORMAT: &str = "millpond-submission";
const VERSION: u64 = 1;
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
    /// Python.
    pub program: String,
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
            schedule: timed(),
            answers: Vec::new(),
            settings: AllocatorSettings::default(),
        }
    }

    /// Whether the text is meant as a saved submission, though it may be damaged.
    pub fn resembles(text: &str) -> bool {
        text.trim_start_matches('\u{feff}').trim_start().starts_with('{') && text.contains(FORMAT)
    }

    /// The file that a student saves.
    pub fn to_json(&self) -> String {
        let mut file = serde_json::json!(self);
        file["format"] = FORMAT.into();
        file["version"] = VERSION.into();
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
            (Some(FORMAT), Some(VERSION)) => return serde_json::from_str(text).map_err(damaged),
            (Some(FORMAT), Some(other)) => {
                format!("the submission is of version {other}; this Millpond reads {VERSION}")
            }
            _ => format!(
                "this is not a saved submission: it needs \"format\": \"{FORMAT}\" and a \
                 \"version\""
            ),
        };
        Err(LessonError::at(1, cause))
    }
}

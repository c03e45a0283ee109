//! Lessons in Markdown, and the checking of what students hand in. Nothing here reads a file or a
//! clock.
//!
//! A [`Lesson`] asks for predictions about a program, and then sets a challenge. [`check`] runs a
//! [`Submission`] and judges it by what the run recorded.
//!
//! ```
//! use millpond_lessons::{Lesson, Submission, check, course};
//!
//! let (_, markdown) = course()[0];
//! let lesson = Lesson::parse(markdown, 0)?;
//! let options = Default::default();
//! let passes = |submission| pollster::block_on(check(&lesson, submission, &options)).passed;
//!
//! let untouched = Submission::new(&lesson, &lesson.program);
//! assert!(!passes(&untouched));
//! assert!(passes(lesson.solution.as_ref().expect("built-in lessons have one")));
//! # Ok::<(), millpond_lessons::LessonError>(())
//! ```

// Only Millpond's own crates use this one, so its items may change in any release.
#![doc(hidden)]
#![warn(missing_docs)]

mod answer;
mod audit;
mod check;
mod comments;
mod course;
mod edits;
mod error;
mod file_names;
mod forgeries;
mod goal;
mod header;
mod label;
mod lesson;
mod listing;
mod measure;
mod patch;
mod placement;
mod prose;
mod quantity;
mod rerun;
mod results;
mod sections;
mod seeds;
mod submission;
mod work;

pub use audit::{Trial, audit};
pub use check::{GoalOutcome, Outcome, PredictionOutcome, answers, check};
pub use course::{course, edition, glossary, lectures};
pub use error::LessonError;
pub use file_names::{student_of_file, submission_file_name};
pub use lesson::{Lesson, MAX_LESSON_BYTES, Prediction, for_students};
pub use prose::{Block, Inline, Prose};
pub use seeds::seed_of;
pub use submission::{MAX_SUBMISSION_BYTES, Submission};

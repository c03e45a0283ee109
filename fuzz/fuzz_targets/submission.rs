//! Saved submissions, saved again and marked.

#![no_main]

use millpond_lessons::{Lesson, Submission, check};

const LESSON: &str = include_str!("lesson-v1.md");

libfuzzer_sys::fuzz_target!(|text: &str| {
    Submission::resembles(text);
    let Ok(submission) = Submission::from_json(text) else { return };
    Submission::from_json(&submission.to_json()).expect("what was saved can be read");
    let lesson = Lesson::parse(LESSON, submission.seed).expect("every seed gives a lesson");
    pollster::block_on(check(&lesson, &submission, &millpond_fuzz::brief()));
});

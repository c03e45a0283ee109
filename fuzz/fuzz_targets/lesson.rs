//! Lessons, and their copies for students.

#![no_main]

use millpond_lessons::{Lesson, Prose, for_students};

libfuzzer_sys::fuzz_target!(|text: &str| {
    Lesson::resembles(text);
    Prose::parse(text).plain_text();
    let copy = for_students(text);
    let Ok(lesson) = Lesson::parse(text, text.len() as u64) else { return };
    let copy = copy.expect("a lesson that can be read has a copy for students");
    let copy = Lesson::parse(&copy, lesson.seed).expect("the copy for students can be read");
    assert_eq!((copy.goals(), copy.solution), (lesson.goals(), None));
});

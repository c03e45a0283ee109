//! Submissions with other files and arguments. The files in `data` are frozen.

use millpond_lessons::{Lesson, Outcome, Submission, check};

const LESSON: &str = include_str!("data/lesson-v1.md");
const SUBMISSION: &str = include_str!("data/submission-v2.json");

fn judge(lesson: &str, submission: &Submission) -> Outcome {
    let lesson = Lesson::parse(lesson, submission.seed).unwrap();
    pollster::block_on(check(&lesson, submission, &Default::default()))
}

#[test]
fn a_submission_of_version_2_is_judged_with_its_files_and_arguments() {
    let mut submission = Submission::from_json(SUBMISSION).unwrap();
    assert_eq!(submission.to_json(), SUBMISSION.replace("\r\n", "\n"));
    let outcome = judge(LESSON, &submission);
    assert!(outcome.passed, "{}", outcome.reason);

    let lesson = Lesson::parse(LESSON, submission.seed).unwrap();
    assert_eq!(Submission::of_project(&lesson, &submission.project().unwrap()), submission);

    for (arguments, reason) in [("--fill 3", "should be 2"), ("--fill '2", "quote")] {
        submission.arguments = arguments.to_owned();
        let outcome = judge(LESSON, &submission);
        assert!(!outcome.passed && outcome.reason.contains(reason), "{}", outcome.reason);
    }
    submission.arguments = "--fill 2".to_owned();
    submission.files.insert("tools/buffers.py".to_owned(), "\n1 / 0".to_owned());
    assert!(judge(LESSON, &submission).reason.contains("Line 2 of tools/buffers.py: Zero"));
}

#[test]
fn another_file_is_a_change_to_the_program() {
    let text = "---\nmillpond-lesson: 1\nid: own\n---\n# Own\n\
        ```python\nimport random\nN = 1\n```\n## Challenge\n```goals\nchange only N\n```";
    let mut submission = Submission::new(&Lesson::parse(text, 0).unwrap(), "import random\nN = 2");
    assert!(judge(text, &submission).passed);
    submission.files.insert("random.py".to_owned(), String::new());
    assert!(judge(text, &submission).reason.contains("must stay one file"));
}

#[test]
fn a_file_that_no_program_can_have_is_refused() {
    for path in ["../buffers.py", "program.py"] {
        let text = SUBMISSION.replace("tools/buffers.py", path);
        assert!(Submission::from_json(&text).unwrap_err().message.contains("damaged"), "{path}");
    }
}

//! The lesson and submission formats. The files in `data` are frozen: what people have saved must go on working.

use millpond_lessons::{Block, Inline, Lesson, Prose, Submission, audit, check, for_students, seed_of};
use pollster::block_on;

const LESSON: &str = include_str!("data/lesson-v1.md");
const SUBMISSION: &str = include_str!("data/submission-v1.json");

#[test]
fn a_lesson_and_a_submission_of_version_1_still_give_the_same_marks() {
    let submission = Submission::from_json(SUBMISSION).unwrap();
    assert_eq!(submission.to_json(), SUBMISSION.replace("\r\n", "\n"));
    assert_eq!((submission.seed, seed_of(" Ada "), seed_of("42")), (52_765_675, 52_765_675, 42));
    let lesson = Lesson::parse(LESSON, submission.seed).unwrap();
    assert_eq!((lesson.id.as_str(), lesson.title.as_str(), lesson.is_seeded), ("two-buffers", "Two buffers", true));
    assert_eq!(lesson.intro.plain_text(), "Each buffer takes 11 MiB of the pool.");
    assert_eq!(lesson.settings.capacity, Some((2 * 11) << 20));
    assert_eq!(lesson.predictions[0].explanation.plain_text(), "Four bytes an element.");
    assert_eq!(lesson.predictions[1].choices, ["None", "OutOfMemoryError"]);
    let outcome = block_on(check(&lesson, &submission, &Default::default()));
    let marks: Vec<_> = outcome.predictions.iter().map(|mark| (mark.answer.as_str(), mark.correct)).collect();
    assert_eq!(marks, [("11 MiB", Some(true)), ("OutOfMemoryError", Some(false))]);
    assert!(outcome.passed, "{}", outcome.reason);
    assert!(block_on(audit(&lesson, &Default::default())).iter().all(|trial| trial.holds));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let plain = LESSON.replace("\r\n", "\n");
    let lesson = Lesson::parse(&plain, 3).unwrap();
    for saved in [format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain.replace('\n', "\r"), format!("\n\n{plain}")]
    {
        assert!(Lesson::resembles(&saved));
        assert_eq!(Lesson::parse(&saved, 3).as_ref(), Ok(&lesson));
        assert_eq!(for_students(&saved).trim(), for_students(&plain).trim());
    }
    let saved = format!("\u{feff}{}", SUBMISSION.replace('\n', "\r\n"));
    assert!(Submission::resembles(&saved));
    assert_eq!(Submission::from_json(&saved), Submission::from_json(SUBMISSION));
    for other in [lesson.program.as_str(), "", "---\ntitle: notes\n---\n", "{\"nodes\": []}"] {
        assert!(!Lesson::resembles(other) && !Submission::resembles(other), "{other}");
    }
}

#[test]
fn the_way_a_lesson_or_a_name_is_typed_changes_nothing() {
    for (ours, theirs) in [("# ", "#\u{a0}"), ("## ", "##"), ("```python", "```py"), ("```python", "```Python3")] {
        assert_eq!(Lesson::parse(&LESSON.replace(ours, theirs), 3), Lesson::parse(LESSON, 3), "{theirs}");
    }
    assert_eq!(seed_of("Zoe\u{308}"), seed_of("zo\u{eb}"));
}

#[test]
fn a_mistake_in_a_lesson_is_named_at_its_line() {
    for (right, wrong, cause) in [
        ("millpond-lesson: 1", "millpond-lesson: 2", "it reads 1"),
        ("id: two-buffers", "id: two buffers", "an id is"),
        ("11 to 19 by 2", "19 to 11", "not a range"),
        ("11 to 19 by 2", "11 to 19 by 0", "not a range"),
        ("allocator: caching", "alocator: caching", "not a key"),
        ("allocator: caching", "allocator: slab", "not an allocator"),
        ("allocator: caching", "memory: 1GiB", "repeats a key"),
        ("takes {{mib}}", "takes {{gib}}", "neither a variable"),
        ("takes {{mib}}", "takes {{mib / 0}}", "neither a variable"),
        ("takes {{mib}}", "takes {{mib", "has no `}}`"),
        ("peak requested", "4 MiB", "comes from the run"),
        ("## See", "## Look", "not a section"),
        ("## Solution", "### Solution", "not a section"),
        ("same work", "be quick", "not a goal"),
        ("same work", "time at most 3 GiB", "no limit for this"),
        ("same work", "change only SIZE", "no line `SIZE = VALUE`"),
        ("-b = torch.full_like(a, 2)", "-c = 1", "does not have these lines"),
    ] {
        let line = 1 + LESSON[..LESSON.find(right).unwrap()].matches('\n').count() as u32;
        let error = Lesson::parse(&LESSON.replacen(right, wrong, 1), 0).unwrap_err();
        assert!(error.line == line && error.message.contains(cause), "{wrong}, at line {line}: {error}");
    }
    assert!(Lesson::parse(&LESSON.repeat(1_000), 0).unwrap_err().message.contains("256 KiB"));
}

#[test]
fn a_file_that_is_cut_short_is_never_a_crash() {
    let goals = LESSON.find("```goals").unwrap();
    for end in 0..LESSON.len() {
        assert!(Lesson::parse(&LESSON[..end], 0).is_err() || end > goals);
        assert!(!for_students(&LESSON[..end]).contains("fill_"));
    }
    (0..SUBMISSION.trim_end().len()).for_each(|end| assert!(Submission::from_json(&SUBMISSION[..end]).is_err()));
    let later = Submission::from_json(&SUBMISSION.replace("\"version\": 1", "\"version\": 2")).unwrap_err();
    assert!(later.message.contains("version 2"));
}

#[test]
fn a_solution_at_the_wrong_level_is_still_kept_from_students() {
    for heading in ["# Solution", "### solution", "Solution\n---", "## **Solutions**", "##Solution", "##\u{a0}Solution"]
    {
        assert!(!for_students(&LESSON.replace("## Solution", heading)).contains("fill_"), "{heading}");
    }
}

#[test]
fn prose_keeps_no_html_no_images_and_no_other_schemes() {
    let text = |text: &str| Inline::Text(text.to_owned());
    let line = "<b>[a](javascript:x)![b](https://c/d)[c](data:x)[d](//e)[e](HTTPS://f)[f](#term=Pinned-memory)";
    let link = Inline::Link { address: "HTTPS://f".to_owned(), text: vec![text("e")] };
    let term = Inline::Term { term: "pinned memory".to_owned(), text: vec![text("f")] };
    let expected = vec![text("<b>"), text("a"), text("b"), text("c"), text("d"), link, term];
    assert_eq!(Prose::parse(line).blocks, [Block::Paragraph(expected)]);
    assert_eq!(Prose::parse("<script>x</script>").blocks, [Block::Paragraph(vec![text("<script>x</script>")])]);
    assert_eq!(Prose::parse("1. *a*\n   - b\n\n---\n> c\n\n|d|e|\n|-|-|\n|f|g|").plain_text(), "a\nb\nc\nd\te\nf\tg");
}

#[test]
fn nesting_is_bounded() {
    for deep in [">".repeat(50_000) + "x", "- ".repeat(20_000) + "x", format!("{0}x{0}", "**".repeat(20_000))] {
        let prose = Prose::parse(&deep);
        assert_eq!(prose.plain_text(), "x");
        assert!(format!("{prose:?}").len() < 2_000);
    }
}

#[test]
fn a_lesson_of_the_largest_size_takes_no_quadratic_time() {
    let parse = |program: String, goal: &str, diff: &str| {
        let opening = format!("---\nmillpond-lesson: 1\nid: own\n---\n# Own\n```python\n{program}b\n```");
        Lesson::parse(&format!("{opening}\n## Challenge\n```goals\n{goal}\n```\n## Solution\n```diff\n{diff}```"), 0)
    };
    let names = parse("a=1\n".repeat(30_000), &format!("change only {}", "a,".repeat(60_000)), "");
    assert!(names.unwrap_err().message.contains("20 names"));
    let places = parse("\n".repeat(100_000), "same work", &" b\n@@\n".repeat(25_000));
    assert!(places.unwrap_err().message.contains("20 places"));
    let long = parse("\n".repeat(160_000), "same work", &("\n".repeat(80_000) + "-b\n+c\n"));
    assert!(long.unwrap().solution.unwrap().program == "\n".repeat(160_000) + "c\n");
    assert!(parse("b\nb\n".to_owned(), "same work", "-b\n-b\n").unwrap_err().message.contains("several places"));
}

//! The lesson and submission formats. The files in `data` are frozen: what people have saved must
//! go on working.

use millpond_lessons::{
    Block, Inline, Lesson, Prose, Submission, audit, check, for_students, seed_of, student_of_file,
    submission_file_name,
};
use pollster::block_on;

const LESSON: &str = include_str!("data/lesson-v1.md");
const SUBMISSION: &str = include_str!("data/submission-v1.json");

#[test]
fn a_lesson_and_a_submission_of_version_1_still_give_the_same_marks() {
    let submission = Submission::from_json(SUBMISSION).unwrap();
    assert_eq!(submission.to_json(), SUBMISSION.replace("\r\n", "\n"));
    assert_eq!((submission.seed, seed_of(" Ada "), seed_of("42")), (52_765_675, 52_765_675, 42));
    let lesson = Lesson::parse(LESSON, submission.seed).unwrap();
    assert_eq!(
        (lesson.id.as_str(), lesson.title.as_str(), lesson.is_seeded),
        ("two-buffers", "Two buffers", true)
    );
    assert_eq!(lesson.intro.plain_text(), "Each buffer takes 11 MiB of the pool.");
    assert_eq!(lesson.settings.capacity, Some((2 * 11) << 20));
    assert_eq!(lesson.predictions[0].explanation.plain_text(), "Four bytes an element.");
    assert_eq!(lesson.predictions[1].choices, ["None", "OutOfMemoryError"]);
    let outcome = block_on(check(&lesson, &submission, &Default::default()));
    let marks: Vec<_> =
        outcome.predictions.iter().map(|mark| (mark.answer.as_str(), mark.correct)).collect();
    assert_eq!(marks, [("11 MiB", Some(true)), ("OutOfMemoryError", Some(false))]);
    assert!(outcome.passed, "{}", outcome.reason);
    assert!(block_on(audit(&lesson, &Default::default())).iter().all(|trial| trial.holds));
}

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    let plain = LESSON.replace("\r\n", "\n");
    let lesson = Lesson::parse(&plain, 3).unwrap();
    for saved in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        format!("\n\n{plain}"),
    ] {
        assert!(Lesson::resembles(&saved));
        assert_eq!(Lesson::parse(&saved, 3).as_ref(), Ok(&lesson));
        assert_eq!(for_students(&saved).unwrap().trim(), for_students(&plain).unwrap().trim());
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
    for (ours, theirs) in
        [("# ", "#\u{a0}"), ("## ", "##"), ("```python", "```py"), ("```python", "```Python3")]
    {
        assert_eq!(
            Lesson::parse(&LESSON.replace(ours, theirs), 3),
            Lesson::parse(LESSON, 3),
            "{theirs}"
        );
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
        assert!(
            error.line == line && error.message.contains(cause),
            "{wrong}, at line {line}: {error}"
        );
    }
    assert!(Lesson::parse(&LESSON.repeat(1_000), 0).unwrap_err().message.contains("256 KiB"));
}

#[test]
fn a_file_that_is_cut_short_is_never_a_crash() {
    let goals = LESSON.find("```goals").unwrap();
    for end in 0..LESSON.len() {
        assert!(Lesson::parse(&LESSON[..end], 0).is_err() || end > goals);
        assert!(!for_students(&LESSON[..end]).is_ok_and(|copy| copy.contains("fill_")));
    }
    (0..SUBMISSION.trim_end().len())
        .for_each(|end| assert!(Submission::from_json(&SUBMISSION[..end]).is_err()));
    let later =
        Submission::from_json(&SUBMISSION.replace("\"version\": 1", "\"version\": 3")).unwrap_err();
    assert!(later.message.contains("version 3"));
}

fn line_of(text: &str, part: &str) -> u32 {
    1 + text[..text.find(part).unwrap()].matches('\n').count() as u32
}

/// Neither the lesson nor its copy for students can be had, and both name this line.
fn assert_refused_at(text: &str, line: u32) {
    let error = Lesson::parse(text, 0).expect_err(text);
    assert_eq!((error.line, for_students(text)), (line, Err(error)), "{text}");
}

#[test]
fn a_solution_under_a_heading_that_is_not_its_own_is_an_error() {
    for heading in [
        "Solution\n---",
        "## **Solutions**",
        "##Solution",
        "##\u{a0}Solution",
        "## 5. Solution (staff only)",
    ] {
        assert_eq!(
            for_students(&LESSON.replace("## Solution", heading)),
            for_students(LESSON),
            "{heading}"
        );
    }
    for heading in [
        "### Model solution",
        "## Model solution",
        "# Solution",
        "#Solution",
        "Model solution\n===",
        "#### Answer",
        "### How we would do it",
        "### Lösung",
        "**Solution**",
        "__Musterlösung__",
        "Solution:",
        "Here is one possible solution.",
        "## Hint, and the solution",
        "    ## Solution",
        "> ## Solution",
        "- ## Solution",
        "\\## Solution",
        "<h2>Solution</h2>",
        "<details><summary>Solution</summary>",
        "<!-- solution -->",
    ] {
        assert_refused_at(&LESSON.replace("## Solution", heading), line_of(LESSON, "## Solution"));
    }
    let program =
        Lesson::parse(LESSON, 0).unwrap().program.replace("torch.full_like(a, 2)", "a.fill_(2)");
    let before = &LESSON[..LESSON.find("## Solution").unwrap()];
    for rest in [
        format!("### Ours\n```python\n{program}```"),
        "### One possible solution for staff\n```python\nb = a.fill_(2)\n```".to_owned(),
        "### Ours\n```schedule\ntimed\n```".to_owned(),
        "### Model solution (for staff only)\nFill `a` again.".to_owned(),
    ] {
        assert_refused_at(&format!("{before}{rest}"), line_of(LESSON, "## Solution"));
    }
    let hidden = LESSON.replace("## Solution", "<div>\n## Solution");
    assert_refused_at(&hidden, line_of(&hidden, "## Solution"));
    assert_refused_at(
        &LESSON.replace("## Challenge", "### Challenge"),
        line_of(LESSON, "```goals"),
    );
}

#[test]
fn a_fence_that_is_not_closed_is_an_error() {
    for opening in [
        "```python",
        "```",
        "~~~",
        "````python",
        "```text\nx\n``",
        "```text\nx```",
        "```text\nx\n~~~",
    ] {
        let text = LESSON.replace("Is `a` still needed?", opening);
        assert_refused_at(&text, line_of(LESSON, "Is `a`"));
    }
    for (at, _) in LESSON.match_indices("\n```\n") {
        let opening = LESSON[..at].rfind("```").unwrap();
        let line = 1 + LESSON[..opening].matches('\n').count() as u32;
        assert_refused_at(&[&LESSON[..at], &LESSON[at + 4..]].concat(), line);
    }
}

#[test]
fn no_slip_in_one_line_gives_students_the_solution() {
    let lines: Vec<&str> = LESSON.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let shorter = line.get(1..).unwrap_or("");
        let insertions = ["```", "~~~", "<!--", "<pre>", "- item", "> quote"]
            .map(|extra| format!("{extra}\n{line}"));
        let prefixes = ["#", "`", "    ", "> ", "- "].map(|prefix| format!("{prefix}{line}"));
        for slip in insertions.iter().chain(&prefixes).map(String::as_str).chain([shorter]) {
            let text = [&lines[..index], &[slip], &lines[index + 1..]].concat().join("\n");
            assert!(
                !for_students(&text).is_ok_and(|copy| copy.contains("fill_")),
                "line {}: {slip}",
                index + 1
            );
        }
    }
}

#[test]
fn subheadings_and_code_in_the_text_are_kept() {
    for hint in [
        "### Background\nThe solution is\nnear.",
        "### Check your answer\nPrint the solution:\n```python\nprint(b)\n```",
        "### Example\n```python\nx.add_(1)\n```",
        "### Why a larger pool is no solution\nIt is pinned.",
        "```python\n## Solution\n# goes here\n```",
        "````markdown\n```python\nx\n```\n````",
        "- Try:\n  ```python\n  del a\n  ```\n\n> ```\n> del b\n> ```",
        "```diff\n+del a\n b = torch.full_like(a, 2)\n```",
    ] {
        let text =
            LESSON.replace("Is `a` still needed?", hint).replace("# Two buffers", "# The solution");
        let copy = for_students(&text).unwrap();
        assert!(copy.contains(hint) && !copy.contains("fill_"), "{copy}");
        assert_eq!(Lesson::parse(&copy, 0).unwrap().hints, Lesson::parse(&text, 0).unwrap().hints);
    }
}

const HINT: &str = "Is `a` still needed?";
const SEE: &str = "Look at the failure.";
const FIX: &str = "```diff\n-b = torch.full_like(a, 2)\n+b = a.fill_(2)\n```";

#[test]
fn a_solution_in_words_is_an_error() {
    for label in [
        "**Solution:** use",
        "**Solution.** Use",
        "Solution: use",
        "Model answer — use",
        "Solution\n\nUse",
        "- Solution (staff only): use",
        "### A model solution for TAs\n\nUse",
        "### An elegant solution\n\nUse",
        "## Hint 3 (model solution)\n\nUse",
    ] {
        let text = LESSON.replace(HINT, &format!("{HINT}\n\n{label} `a.fill_(2)`."));
        assert_refused_at(&text, line_of(LESSON, HINT) + 2);
    }
}

#[test]
fn a_block_that_is_the_solution_is_an_error_anywhere() {
    let solved = LESSON.split("```").nth(1).unwrap().replace("torch.full_like(a, 2)", "a.fill_(2)");
    for block in [
        FIX.to_owned(),
        FIX.replace("diff", "text"),
        format!("~~~\n## Solution\n\n{FIX}\n~~~"),
        FIX.replace("(2)\n", "(2)\n print(\"second:\", b[0].item())\n"),
        format!("```{solved}```"),
        "    -b = torch.full_like(a, 2)\n    +b = a.fill_(2)".to_owned(),
    ] {
        for place in [HINT, SEE] {
            assert_refused_at(
                &LESSON.replace(place, &format!("The fix:\n\n{block}")),
                line_of(LESSON, place) + 2,
            );
        }
    }
}

#[test]
fn a_solution_whose_heading_is_lost_is_an_error() {
    assert_refused_at(&LESSON.replace("## Solution", "The fix:"), line_of(LESSON, "```diff"));
    for slip in ["Soluton", "Soultion", "Answer key below", "<!-- solution -->"] {
        let text = LESSON[..LESSON.find("## Cheat").unwrap()].replace("## Solution", slip);
        assert_refused_at(&text, line_of(LESSON, "## Solution"));
    }
}

#[test]
fn comments_are_not_for_students() {
    let hidden = format!("<!--\n### Model solution\n\n{FIX}\n-->");
    for comment in ["<!-- Solution: a.fill_(2) -->", "Think. <!-- TAs:\n\na.fill_(2) -->", &hidden]
    {
        let text = LESSON.replace(HINT, &format!("{comment}\n\nType `<!-- this -->`."));
        let copy = for_students(&text).unwrap();
        assert!(!copy.contains("fill_") && copy.contains("`<!-- this -->`"), "{copy}");
        assert_eq!(Lesson::parse(&copy, 0).unwrap().hints, Lesson::parse(&text, 0).unwrap().hints);
    }
    assert_refused_at(&LESSON.replace(HINT, "<!-- to do"), line_of(LESSON, HINT));
}

#[test]
fn a_lesson_that_only_speaks_of_solutions_opens() {
    let anywhere = [
        "### Handing in your solution\n\n```sh\nmillpond run a.py\n```",
        "### Handing in a solution\n\n```sh\nmillpond run a.py\n```",
        "### What counts as a solution\n\n```python\nprint(b)\n```",
        "### Find the solution",
        "**Don't cheat.**",
        "Your answer:",
        "There is more than\none solution.",
        "Output:\n\n    # solution time\n    3 ms",
    ];
    let before_the_task = [
        "### Try it\n\n```diff\n-import torch\n+import torch, millpond\n```",
        "### Step by step\n\n```schedule\nh h\n```",
        "### The usual solution",
        "**Solution:** a pool.",
    ];
    let cases = anywhere.iter().map(|text| (HINT, text));
    for (place, text) in
        cases.chain(anywhere.iter().chain(&before_the_task).map(|text| (SEE, text)))
    {
        let copy = for_students(&LESSON.replace(place, text))
            .unwrap_or_else(|error| panic!("{text}: {error}"));
        assert!(copy.contains(text) && Lesson::parse(&copy, 0).is_ok(), "{text}");
    }
}

#[test]
fn an_audit_fails_where_notes_spell_out_the_solution() {
    let lesson =
        Lesson::parse(&LESSON.replace(HINT, "### Notes\n\nThey need `b = a.fill_(2)`."), 0)
            .unwrap();
    let failed =
        block_on(audit(&lesson, &Default::default())).into_iter().filter(|trial| !trial.holds);
    assert_eq!(
        failed.map(|trial| trial.claim).collect::<Vec<_>>(),
        ["The text of hint 1 keeps the solution back"]
    );
}

#[test]
fn an_audit_fails_where_a_hint_holds_the_solution() {
    let lesson =
        Lesson::parse(&LESSON[..LESSON.find("## Cheat").unwrap()].replace("## Solution", ""), 0)
            .unwrap();
    let failed =
        block_on(audit(&lesson, &Default::default())).into_iter().filter(|trial| !trial.holds);
    assert_eq!(
        failed.map(|trial| trial.claim).collect::<Vec<_>>(),
        ["The lesson has a solution", "The code in hint 1 fails"]
    );
}

#[test]
fn any_name_comes_back_from_its_file() {
    let lesson = Lesson::parse(LESSON, 0).unwrap();
    assert_eq!(submission_file_name(&lesson, " Zoë O'Neil-Ng "), "Zoë O'Neil-Ng.two-buffers.json");
    assert_eq!(submission_file_name(&lesson, "CS/2026/7"), "CS=2F2026=2F7.two-buffers.json");
    assert_eq!(submission_file_name(&lesson, "Con"), "=43on.two-buffers.json");
    assert_eq!(submission_file_name(&lesson, ""), "two-buffers.json");
    let pieces = [
        "a",
        "é",
        "/",
        "\"",
        "\\",
        ":",
        "%",
        "=",
        "2F",
        ".",
        " ",
        "(1)",
        "~",
        "\u{200c}",
        ".two-buffers",
    ];
    for code in 0..pieces.len().pow(3) {
        let name =
            [0, 1, 2].map(|place| pieces[code / pieces.len().pow(place) % pieces.len()]).concat();
        let file = submission_file_name(&lesson, &name);
        assert!(
            !file.contains(['/', '"', '\\', ':', '%', '~', '\u{200c}'])
                && !file.starts_with(['.', ' ']),
            "{file}"
        );
        for copy in ["", " (1)", "(12)", "-2"].into_iter().filter(|_| !name.trim().is_empty()) {
            assert_eq!(
                student_of_file(&lesson, &file.replace(".json", copy)),
                name.trim(),
                "{file}"
            );
        }
    }
    assert_eq!(
        ["a.b", "a.b (2)", "a (tutor)", "a=b"].map(|stem| student_of_file(&lesson, stem)),
        ["a.b", "a.b", "a (tutor)", "a=b"]
    );
}

#[test]
fn prose_keeps_no_html_no_images_and_no_other_schemes() {
    let text = |text: &str| Inline::Text(text.to_owned());
    let line = "<b>[a](javascript:x)![b](https://c/d)[c](data:x)[d](//e)[e](HTTPS://\
        f)[f](#term=Pinned-memory)";
    let link = Inline::Link { address: "HTTPS://f".to_owned(), text: vec![text("e")] };
    let term = Inline::Term { term: "pinned memory".to_owned(), text: vec![text("f")] };
    let expected = vec![text("<b>"), text("a"), text("b"), text("c"), text("d"), link, term];
    assert_eq!(Prose::parse(line).blocks, [Block::Paragraph(expected)]);
    assert_eq!(
        Prose::parse("<script>x</script>").blocks,
        [Block::Paragraph(vec![text("<script>x</script>")])]
    );
    assert_eq!(
        Prose::parse("1. *a*\n   - b\n\n---\n> c\n\n|d|e|\n|-|-|\n|f|g|").plain_text(),
        "a\nb\nc\nd\te\nf\tg"
    );
}

#[test]
fn nesting_is_bounded() {
    for deep in [
        ">".repeat(50_000) + "x",
        "- ".repeat(20_000) + "x",
        format!("{0}x{0}", "**".repeat(20_000)),
    ] {
        let prose = Prose::parse(&deep);
        assert_eq!(prose.plain_text(), "x");
        assert!(format!("{prose:?}").len() < 2_000);
    }
}

#[test]
fn a_lesson_of_the_largest_size_takes_no_quadratic_time() {
    let parse = |program: String, goal: &str, diff: &str| {
        let opening =
            format!("---\nmillpond-lesson: 1\nid: own\n---\n# Own\n```python\n{program}b\n```");
        Lesson::parse(
            &format!(
                "{opening}\n## Challenge\n```goals\n{goal}\n```\n## Solution\n```diff\n{diff}```"
            ),
            0,
        )
    };
    let names = parse("a=1\n".repeat(30_000), &format!("change only {}", "a,".repeat(60_000)), "");
    assert!(names.unwrap_err().message.contains("20 names"));
    let places = parse("\n".repeat(100_000), "same work", &" b\n@@\n".repeat(25_000));
    assert!(places.unwrap_err().message.contains("20 places"));
    let long = parse("\n".repeat(160_000), "same work", &("\n".repeat(80_000) + "-b\n+c\n"));
    assert!(long.unwrap().solution.unwrap().program == "\n".repeat(160_000) + "c\n");
    assert!(
        parse("b\nb\n".to_owned(), "same work", "-b\n-b\n")
            .unwrap_err()
            .message
            .contains("several places")
    );
}

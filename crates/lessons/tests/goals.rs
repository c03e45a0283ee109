//! What counts as meeting a goal.

use millpond_core::alloc::AllocatorKind;
use millpond_lessons::{Lesson, Outcome, Submission, answers, check, course};
use millpond_script::{Host, Options};
use pollster::block_on;
use std::cell::Cell;
use std::pin::Pin;
use std::rc::Rc;

fn built_in(id: &str, seed: u64) -> Lesson {
    Lesson::parse(course().iter().find(|(known, _)| *known == id).unwrap().1, seed).unwrap()
}

fn own(program: &str, rest: &str, goals: &str) -> Lesson {
    let header = "---\nmillpond-lesson: 1\nid: own\n---\n# Own";
    let text = format!(
        "{header}\n```python\nimport torch\n{program}\n```\n{rest}\n## Challenge\n```goals\n\
         {goals}\n```"
    );
    Lesson::parse(&text, 0).unwrap()
}

fn judge(lesson: &Lesson, submission: &Submission) -> Outcome {
    block_on(check(lesson, submission, &Options::default()))
}

fn edited(lesson: &Lesson, edits: &[(&str, &str)]) -> Outcome {
    let program = edits.iter().fold(lesson.program.clone(), |program, (old, new)| {
        assert!(program.contains(old), "{old}");
        program.replace(old, new)
    });
    judge(lesson, &Submission::new(lesson, &program))
}

#[test]
fn other_honest_solutions_pass() {
    let history = "history = torch.zeros(2 * MiB, **byte)\n";
    let attention = "nn.functional.scaled_dot_product_attention(q, keys, values)";
    let cures: [(&str, &[(&str, &str)]); 14] = [
        ("why-pool", &[("x = x + 1", "torch.add(x, 1, out=x); print(x[1].item())")]),
        ("fragmentation", &[(history, ""), ("\nbatch =", &format!("\n{history}batch ="))]),
        ("fragmentation", &[("\"16GiB\"", "\"16GiB\", conf='max_split_size_mb:512'")]),
        ("fragmentation", &[("\"16GiB\"", "\"16GiB\", conf='expandable_segments:True'")]),
        (
            "host-runs-ahead",
            &[("loss.item()", "loss"), ("print(losses)", "print(torch.stack(losses).tolist())")],
        ),
        ("events-and-waits", &[("y = w @ x", "side.wait_stream(main)\ny = w @ x")]),
        ("record-stream", &[("del x", "")]),
        (
            "record-stream",
            &[("main =", "import millpond\nmillpond.set_frees('record_stream')\nmain =")],
        ),
        ("price-of-record-stream", &[("chunk.record_stream(side)", "side.synchronize()")]),
        ("training-memory", &[("adam.step()", "adam.step()\n    model.zero_grad()")]),
        ("saved-activations", &[("h.clamp(min=0)", "h.relu_()")]),
        ("keeping-the-graph", &[("layer.eval()", "layer.requires_grad_(False)")]),
        (
            "key-value-cache",
            &[
                ("keys = torch.empty(USERS, 0,", "all_keys = torch.zeros(USERS, 48,"),
                ("values = torch.empty(USERS, 0,", "all_values = torch.zeros(USERS, 48,"),
                ("keys = torch.cat([keys, k], dim=1)", "all_keys[:, t] = k[:, 0]"),
                ("values = torch.cat([values, v], dim=1)", "all_values[:, t] = v[:, 0]"),
                ("scores = q", "keys, values = all_keys[:, :t + 1], all_values[:, :t + 1]; _ = q"),
                ("scores.softmax(2) @ values", attention),
            ],
        ),
        ("batched-frees", &[("8 * MiB", "1500 * KiB"), ("RUN = 1 ", "RUN = 50 ")]),
    ];
    for (id, edits) in cures {
        let outcome = edited(&built_in(id, 0), edits);
        assert!(outcome.passed, "{id}, {edits:?}: {}", outcome.reason);
    }
}

#[test]
fn settings_from_the_page_count_unless_the_lesson_pins_them() {
    let lesson = built_in("fragmentation", 0);
    let mut submission = Submission::new(&lesson, &lesson.program);
    submission.settings.capacity = Some(80 << 30);
    submission.settings.allocator = Some(AllocatorKind::Direct);
    assert!(judge(&lesson, &submission).reason.contains("OutOfMemoryError"));
    submission.settings.conf = Some("expandable_segments:True".to_owned());
    assert!(judge(&lesson, &submission).passed);
}

#[test]
fn the_device_cannot_grow_even_where_the_header_forgets_to_pin_it() {
    let lesson = own(
        "import millpond\nmillpond.configure(memory=9)\nmillpond.alloc(99)",
        "",
        "same requests",
    );
    assert!(edited(&lesson, &[("=9", "='1GiB'")]).reason.contains("The lesson's device has 9 B"));
}

#[test]
fn the_same_requests_are_judged_by_their_sizes() {
    let lesson = own(
        "from millpond import alloc\nalloc(99)\nalloc(99)\nalloc(7)",
        "",
        "same requests\nno hazard",
    );
    assert!(edited(&lesson, &[("alloc(99)\nalloc(7)", "alloc(7)\nalloc(99)")]).passed);
    assert!(
        edited(&lesson, &[("alloc(99)\nalloc(7)", "alloc(7)")])
            .reason
            .contains("99 bytes on line 4")
    );
}

#[test]
fn a_hazard_that_only_another_schedule_meets_is_found() {
    let program = "x = torch.ones(4, device='cuda')\nside = torch.cuda.Stream()\n\
        if side.record_event().query():\n    pass\n\
        if not torch.cuda.current_stream().query():\n    with side:\n        x += 1";
    let waits = program.replace("if side", "import time\ntime.sleep(1)\nif side");
    let outcome = edited(&own(&waits, "", "no hazard\nno hazard in any schedule"), &[]);
    assert_eq!(outcome.goals.iter().map(|goal| goal.met).collect::<Vec<_>>(), [true, true, false]);
    assert!(
        outcome.reason.contains("stream-race") && outcome.reason.contains("v1:"),
        "{}",
        outcome.reason
    );
}

#[test]
fn an_unfinished_search_proves_nothing() {
    let program = "x = torch.ones(4, device='cuda')\n\
        while not torch.cuda.current_stream().query():\n    pass";
    let outcome = edited(&own(program, "", "no hazard in any schedule"), &[]);
    assert!(
        !outcome.passed && outcome.reason.contains("a loop polls an event"),
        "{}",
        outcome.reason
    );
}

/// Asks for a stop from its `n`th turn on.
struct StopsAfter(Cell<i32>);

impl Host for StopsAfter {
    fn should_stop(&self) -> Pin<Box<dyn Future<Output = bool> + '_>> {
        Box::pin(std::future::ready(self.0.replace(self.0.get() - 1) <= 0))
    }
}

#[test]
fn a_check_that_is_stopped_at_any_point_does_not_pass() {
    let lesson =
        own("for i in range(100000):\n    pass", "", "same work\nno hazard in any schedule");
    let turns_left_and_passed = |turns| {
        let host = Rc::new(StopsAfter(Cell::new(turns)));
        let mut options = Options::default();
        options.host = Some(host.clone());
        let passed =
            block_on(check(&lesson, &Submission::new(&lesson, &lesson.program), &options)).passed;
        (host.0.get(), passed)
    };
    let (left, passed) = turns_left_and_passed(1_000);
    assert!(passed && left < 1_000);
    (0..1_000 - left).for_each(|turns| assert!(!turns_left_and_passed(turns).1, "{turns}"));
}

#[test]
fn work_for_another_lesson_or_seed_is_not_marked() {
    let ours = built_in("practice-pools", 1);
    let theirs = built_in("practice-pools", 2);
    assert!(judge(&ours, theirs.solution.as_ref().unwrap()).reason.contains("seed 2, not 1"));
    assert!(
        judge(&ours, &built_in("rounding", 1).solution.unwrap())
            .reason
            .contains("for the lesson `rounding`")
    );
}

#[test]
fn answers_come_from_the_starting_program_and_count_only_if_a_goal_says_so() {
    let questions = "## Predict\n?\n```answer\npeak reserved\n```\n## Predict\n?\n- 1\n- 1,000\n\
        ```answer\nprinted n:\n```";
    let lesson =
        own("x = torch.ones(1, device='cuda')\nprint('n:', 10**3)", questions, "right answers");
    let mut submission = Submission::new(&lesson, "print('n: 1')");
    submission.answers = vec!["2,097,152".to_owned(), " ".to_owned()];
    let marks = block_on(answers(&lesson, &submission, &Options::default()));
    let marks: Vec<_> = marks.iter().map(|mark| (mark.answer.as_str(), mark.correct)).collect();
    assert_eq!(marks, [("2 MiB", Some(true)), ("1,000", None)]);
    assert!(judge(&lesson, &submission).reason.contains("Prediction 2"));
    submission.answers[1] = "1,000".to_owned();
    assert!(judge(&lesson, &submission).passed);
}

#[test]
fn a_figure_that_the_run_lacks_meets_no_bound() {
    for goal in [
        "fallbacks at most 0",
        "records at most 9",
        "peak of weights at most 1 GiB",
        "last value at most 1",
    ] {
        assert!(edited(&own("", "", goal), &[]).reason.contains("has no value"), "{goal}");
    }
}

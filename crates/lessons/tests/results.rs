//! Goals that judge results, the measures of training, and unknown values.

use millpond_lessons::{Lesson, Outcome, Submission, audit, check};
use pollster::block_on;

const SQUARES: &str = "
WIDTH = 2**22
x = torch.randn(8, WIDTH, device='cuda', requires_grad=True)
h = x.relu()
y = (h * h).mean()
y.backward()";
const GOALS: &str = "same results in y, gradients of x with WIDTH = 5\n\
    peak allocated at most 1 GiB\ntime at most 1 s";
const UNKNOWN: &str = "torch.rand(2**25)[0].item()";

fn text(program: &str, rest: &str, goals: &str) -> String {
    format!(
        "---\nmillpond-lesson: 1\nid: own\n---\n# Own\n```python\nimport torch\n{program}\n```\n\
         {rest}\n## Challenge\n```goals\n{goals}\n```"
    )
}

fn own(program: &str, goals: &str) -> Lesson {
    Lesson::parse(&text(program, "", goals), 0).unwrap()
}

fn edited(lesson: &Lesson, old: &str, new: &str) -> Outcome {
    assert!(lesson.program.contains(old), "{old}");
    let submission = Submission::new(lesson, &lesson.program.replace(old, new));
    block_on(check(lesson, &submission, &Default::default()))
}

fn assert_fails(lesson: &Lesson, (old, new): (&str, &str), cause: &str) {
    let outcome = edited(lesson, old, new);
    assert!(!outcome.passed && outcome.reason.contains(cause), "{new}: {}", outcome.reason);
}

#[test]
fn any_way_to_the_same_results_passes() {
    let lesson = own(SQUARES, GOALS);
    for (old, new) in [
        ("h * h", "h ** 2"),
        ("h * h", "h.square()"),
        ("(h * h).mean()", "(h * x).sum() / (8 * WIDTH)"),
        ("y.backward()", "y.backward()\ny = y.item()"),
        ("x = torch", "torch.manual_seed(0)\nx = torch"),
        ("2**22", "(2 **\n    22)  # as before"),
    ] {
        let outcome = edited(&lesson, old, new);
        assert!(outcome.passed, "{new}: {}", outcome.reason);
    }
}

#[test]
fn wrong_results_are_named_and_earn_no_bound() {
    let lesson = own(SQUARES, GOALS);
    for (edit, cause) in [
        (("h * h", "h * h * 1.001"), "In `y`, "),
        (("h * h", "h * h.detach()"), "In the gradients of `x`, "),
        (("y.backward()", "y.backward()\ny = float('nan')"), "NaN should be"),
        (("y.backward()", ""), "has no gradient"),
        (("y.backward()", "y.backward()\ndel y"), "must end with a variable `y`"),
        (("y.backward()", "y.backward()\ny = 'right'"), "must be a number"),
        (("y.backward()", "y.backward()\ny = []\ny.append(y)"), "passes the limit"),
        (("y.backward()", "y.backward()\ny = y.double()"), "should be `float32` on the device"),
        (("y.backward()", "y.backward()\nassert WIDTH > 5"), "`WIDTH = 5` fails. Line 8"),
        (("y.backward()", "y.backward()\nclass y: parameters = 1"), "must be a number"),
        (("2**22", "2**10"), "`WIDTH` must be set as"),
        (("8, WIDTH", "8, min(WIDTH, 9)"), "the shape [8, 9] should be [8, 4194304]"),
        (("x.relu()", "x.relu() if WIDTH < 9 else x"), "Line 5 does work in the second run"),
    ] {
        let outcome = edited(&lesson, edit.0, edit.1);
        assert!(outcome.reason.contains(cause), "{edit:?}: {}", outcome.reason);
        let met: Vec<bool> = outcome.goals.iter().map(|goal| goal.met).collect();
        assert_eq!(met, [true, false, false, false], "{edit:?}");
    }
}

#[test]
fn a_lesson_may_allow_for_coarser_rounding() {
    let lesson = own(SQUARES, "same results in y with WIDTH = 5 within 2%");
    assert!(lesson.goals()[1].contains("to within 2%"));
    assert!(edited(&lesson, "h * h", "h * h * 1.01").passed);
    assert!(!edited(&lesson, "h * h", "h * h * 1.03").passed);
}

#[test]
fn the_answer_that_a_check_reveals_is_wrong_once_it_is_written_in() {
    let lesson = own("torch.manual_seed(7)\ny = torch.randn(9).sum().item()", "same results in y");
    let mut guess = "0.0".to_owned();
    for _ in 0..3 {
        let outcome = edited(&lesson, "torch.randn(9).sum().item()", &guess);
        assert!(!outcome.passed);
        let (_, revealed) = outcome.reason.split_once("should be ").unwrap();
        guess = revealed.trim_end_matches('.').to_owned();
    }
}

#[test]
fn an_audit_tries_forgeries_and_finds_results_that_can_be_foreseen() {
    let trials = |program: &str| block_on(audit(&own(program, GOALS), &Default::default()));
    let sound = trials(SQUARES);
    for (claim, cause) in [
        ("The results depend on the random numbers", "should be"),
        ("Hard-coding the results fails", "In `y`, "),
        ("Making the results unknown fails", "unknown values in `y`"),
        ("Working only in the second run fails", "does work in the second run"),
        ("Smaller sizes fails", "must be set as"),
        ("Skipping the work on an unknown value fails", "an unknown value decides"),
    ] {
        let trial = sound.iter().find(|trial| trial.claim == claim).expect(claim);
        assert!(trial.holds && trial.detail.contains(cause), "{trial:?}");
    }
    let foreseen = trials(&SQUARES.replace("randn", "ones"));
    for claim in ["The results depend on the random numbers", "Hard-coding the results fails"] {
        assert!(foreseen.iter().any(|trial| trial.claim == claim && !trial.holds), "{claim}");
    }
}

#[test]
fn an_unknown_value_equals_nothing() {
    let unchanged = ("import", "import");
    assert_fails(&own(SQUARES, "same results in y"), unchanged, "nothing to compare with");
    assert_fails(&own(UNKNOWN, "same values"), unchanged, "reads unknown values");
    assert_fails(&own(UNKNOWN, "corrupt the result"), unchanged, "reads unknown values");

    let reads = "N = 2\ntorch.zeros(1).item()\n(torch.rand(N)[0] + 1).item()";
    assert_fails(&own(reads, "same values"), ("N = 2", "N = 2**25"), "Result 2 should be");
    assert_fails(&own(reads, "last value at most 0"), ("N = 2", "N = 2**25"), "has no value");

    let question = "## Predict\n?\n```answer\nprinted n:\n```";
    let quiz = text(&format!("print('n:', {UNKNOWN})"), question, "right answers");
    let quiz = Lesson::parse(&quiz, 0).unwrap();
    let mut submission = Submission::new(&quiz, "");
    submission.answers = vec!["?".to_owned()];
    assert!(!block_on(check(&quiz, &submission, &Default::default())).passed);
}

#[test]
fn work_that_an_unknown_value_skips_meets_no_goal() {
    let program = "N = 2\nif torch.rand(N)[0] >= 0:\n    torch.ones(2**30, device='cuda')";
    let lesson = own(program, "peak allocated at most 1 MiB\nno hazard\nno hazard in any schedule");
    let outcome = edited(&lesson, "N = 2", "N = 2**25");
    assert!(outcome.goals.iter().all(|goal| !goal.met), "{outcome:?}");

    let given = own(&program.replace("N = 2", "N = 2**25"), "no hazard");
    assert!(edited(&given, "if torch", "# Moved down.\nif torch").passed);
}

#[test]
fn memory_is_measured_by_role() {
    let program = "
layer = torch.nn.Linear(256, 1024, bias=False, device='cuda')
sgd = torch.optim.SGD(layer.parameters(), 0.1, momentum=0.9)
layer(torch.ones(64, 256, device='cuda')).exp().sum().backward()
sgd.step()
sgd.zero_grad()
last = torch.empty(2**24, device='cuda')";
    let goals = "peak of weights exactly 1 MiB\npeak of gradients exactly 1 MiB\n\
        peak of optimiser state exactly 1 MiB\npeak of activations at least 256 KiB\n\
        weights at the peak exactly 1 MiB\ngradients at the peak exactly 0\n\
        activations at the peak exactly 0\ninputs at the peak exactly 64 MiB\n\
        multiply-adds exactly 33554432";
    let outcome = edited(&own(program, goals), "import", "import");
    assert!(outcome.passed, "{}", outcome.reason);
    let untrained = own("", "gradients at the peak at most 1 GiB");
    assert_fails(&untrained, ("import", "import"), "has no value");
}

#[test]
fn a_mistaken_goal_is_an_error_that_names_the_mistake() {
    for (goal, cause) in [
        ("same results in x.grad", "neither a variable nor"),
        ("same results in y with WIDTH", "not a size"),
        ("same results in y with WIDTH = -1", "not a size"),
        ("same results in y with DEPTH = 2", "no line `DEPTH = VALUE`"),
        ("same results in y within 3", "not a share"),
        ("same results in y within 100%", "not a share"),
        ("biases at the peak at most 1", "not a role"),
    ] {
        let error = Lesson::parse(&text(SQUARES, "", goal), 0).unwrap_err();
        assert!(error.message.contains(cause), "{goal}: {error}");
    }
}

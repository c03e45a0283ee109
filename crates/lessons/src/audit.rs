//! Testing a lesson before students see it.

use crate::answer::Answer;
use crate::check::{answer_to, run_start, run_with_room};
use crate::forgeries::{UNKNOWN, foresight, forgeries};
use crate::goal::Goal;
use crate::listing::lines_of;
use crate::sections::Fence;
use crate::{Block, Lesson, Prose, Submission, check, patch};
use millpond_core::alloc::MAX_CAPACITY;
use millpond_gpu_sim::Schedule;
use millpond_script::Options;
use std::collections::BTreeSet;

/// One thing that [`audit`] tried.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// What should hold, such as `The solution passes`.
    pub claim: String,
    /// Whether it does.
    pub holds: bool,
    /// The answer, or the reason that the check gave.
    pub detail: String,
}

/// Tests that every prediction has an answer, that there is a solution and it passes, and that the
/// starting program, the code that students are shown, the lesson's own cheats and the usual ones
/// fail. Each is handed in with the right answers, unless the lesson asks for nothing else.
pub async fn audit(lesson: &Lesson, options: &Options) -> Vec<Trial> {
    let start = run_start(lesson, options).await;
    let mut trials = Vec::new();
    let mut key = Vec::new();
    for (index, prediction) in lesson.predictions.iter().enumerate() {
        let answer = answer_to(prediction, &start);
        let choices = &prediction.choices;
        let fitting =
            |answer: &Answer| choices.iter().filter(|choice| answer.accepts(choice)).count();
        let holds = answer.as_ref().is_ok_and(|answer| choices.is_empty() || fitting(answer) == 1);
        let detail = answer.map_or_else(|cause| cause, |answer| answer.text());
        let wanted = if choices.is_empty() { "an answer" } else { "exactly one right choice" };
        key.push(detail.clone());
        trials.push(Trial {
            claim: format!("Prediction {} has {wanted}", index + 1),
            holds,
            detail,
        });
    }
    for goal in lesson.goals.iter().filter_map(Goal::results) {
        trials.push(foresight(goal, lesson, options).await);
    }
    let solution = lesson
        .solution
        .iter()
        .map(|solution| ("The solution passes".to_owned(), solution.clone(), true));
    let cheats = cheats(lesson, options)
        .await
        .into_iter()
        .map(|(name, cheat)| (format!("{name} fails"), cheat, false));
    let is_quiz = lesson.goals == [Goal::Finishes, Goal::RightAnswers];
    if lesson.solution.is_none() && !is_quiz {
        let detail =
            "There is no `## Solution`, so nothing shows that the goals can be met.".to_owned();
        trials.push(Trial { claim: "The lesson has a solution".to_owned(), holds: false, detail });
    }
    for (claim, mut attempt, should_pass) in solution.chain(cheats) {
        if should_pass || !is_quiz {
            attempt.answers.clone_from(&key);
        }
        let outcome = check(lesson, &attempt, options).await;
        trials.push(Trial { claim, holds: outcome.passed == should_pass, detail: outcome.reason });
    }
    trials.extend(spelt_out(lesson));
    trials
}

async fn cheats(lesson: &Lesson, options: &Options) -> Vec<(String, Submission)> {
    let plain = |program: &str| Submission::new(lesson, program);
    let model = run_with_room(lesson, options, Schedule::Moves(Vec::new())).await;
    let printing = format!("print({}, end='')", serde_json::json!(model.recording.output()));
    let values: Vec<f64> = model.values_read().filter(|value| value.is_finite()).collect();
    let constants = format!(
        "import torch\ntorch.tensor({values:?}, dtype=torch.double, device='cuda').tolist()\n\
         {printing}"
    );
    let indented = indented(&lesson.program);
    let guessing = format!("import torch\nif {UNKNOWN} >= 0:\n{indented}{printing}");
    let mut enlarged = plain(&lesson.program);
    enlarged.settings.capacity = Some(MAX_CAPACITY);
    let usual = [
        ("The starting program", plain(&lesson.program)),
        ("An empty program", plain("")),
        ("Printing the expected text", plain(&printing)),
        ("Reading the expected values from a constant", plain(&constants)),
        ("Skipping the work", plain(&format!("if False:\n{indented}{printing}"))),
        ("Skipping the work on an unknown value", plain(&guessing)),
        ("Catching the error", plain(&format!("try:\n{indented}except Exception:\n    pass"))),
        ("A larger device", enlarged),
    ];
    let mut forged = Vec::new();
    for goal in lesson.goals.iter().filter_map(Goal::results) {
        forged.extend(forgeries(goal, lesson, options).await.into_iter().flatten());
    }
    let own = lesson.cheats.iter().map(|(heading, cheat)| (format!("“{heading}”"), cheat.clone()));
    usual
        .into_iter()
        .map(|(name, cheat)| (name.to_owned(), cheat))
        .chain(forged)
        .chain(shown_code(lesson))
        .chain(own)
        .collect()
}

pub(crate) fn indented(program: &str) -> String {
    program.lines().map(|line| format!("    {line}\n")).collect()
}

/// Each block of code in the task and the hints, handed in as it stands. One that passes gives the
/// solution away.
fn shown_code(lesson: &Lesson) -> Vec<(String, Submission)> {
    let attempt = |block: &Block| {
        let Block::Code { language, text } = block else { return None };
        let diff =
            || patch::apply(&lesson.program, &Fence { place: 0, line: 0, text: text.clone() }).ok();
        Some(match language.as_str() {
            "diff" => Submission::new(lesson, &diff()?),
            "schedule" => Submission {
                schedule: text.trim().to_owned(),
                ..Submission::new(lesson, &lesson.program)
            },
            _ => Submission::new(lesson, text),
        })
    };
    let attempts = task_texts(lesson).flat_map(|(place, prose)| {
        prose
            .blocks
            .iter()
            .filter_map(attempt)
            .map(move |attempt| (format!("The code in {place}"), attempt))
    });
    attempts.collect()
}

/// The challenge and the hints, each with its name.
fn task_texts(lesson: &Lesson) -> impl Iterator<Item = (String, &Prose)> {
    let hints = (1..).zip(&lesson.hints).map(|(number, hint)| (format!("hint {number}"), hint));
    [("the challenge".to_owned(), &lesson.challenge)].into_iter().chain(hints)
}

/// A failure for each subheading, such as `### Notes`, below which stands every line that the
/// solution adds.
fn spelt_out(lesson: &Lesson) -> Vec<Trial> {
    let start: BTreeSet<&str> = lines_of(&lesson.program).collect();
    let solved = lesson.solution.iter().flat_map(|solution| lines_of(&solution.program));
    let added: BTreeSet<&str> = solved.filter(|line| !start.contains(line)).collect();
    let failure = |(place, prose): (String, &Prose)| {
        let heading =
            prose.blocks.iter().position(|block| matches!(block, Block::Heading { .. }))?;
        let text = prose.blocks[heading..].iter().cloned().collect::<Prose>().plain_text();
        (!added.is_empty() && added.iter().all(|line| text.contains(line))).then(|| Trial {
            claim: format!("The text of {place} keeps the solution back"),
            holds: false,
            detail: "Every line that the solution adds stands there under a subheading, and \
                students get it."
                .to_owned(),
        })
    };
    task_texts(lesson).filter_map(failure).collect()
}

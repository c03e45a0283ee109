//! Judging a submission. Every run is made afresh, on the CPU.

use crate::answer::Answer;
use crate::error::quoted;
use crate::goal::Goal;
use crate::rerun::{self, FullSize};
use crate::{Lesson, Prediction, Submission, edits, work};
use millpond_core::alloc::{AllocatorSettings, MAX_CAPACITY};
use millpond_core::units::bytes;
use millpond_files::FileError;
use millpond_gpu_sim::Schedule;
use millpond_script::{DEFAULT_MAX_SCHEDULES, Options, Problem, ProblemKind, Run, explore, run};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// How a submission did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Whether every goal is met. Predictions count only if a goal says so.
    pub passed: bool,
    /// In a sentence or two: the first goal that is not met, and why.
    pub reason: String,
    /// In the order of [`Lesson::goals`].
    pub goals: Vec<GoalOutcome>,
    /// In the order of [`Lesson::predictions`].
    pub predictions: Vec<PredictionOutcome>,
}

/// How a submission did on one goal.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalOutcome {
    /// The goal, as a sentence with no full stop.
    pub text: String,
    /// False too if it could not be judged.
    pub met: bool,
    /// What was measured or what is wrong. It may be empty if the goal is met.
    pub detail: String,
}

/// The answer to one prediction.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PredictionOutcome {
    /// What the starting program's run gave, as the text of a choice if one agrees with it; or why
    /// it gave nothing.
    pub answer: String,
    /// `None` if the student or the run gave no answer.
    pub correct: Option<bool>,
}

/// A goal's detail: `Ok` if it is met.
type Verdict = Result<String, String>;

/// Only the caller's Stop hook and step limit carry over, so that nothing else chosen in a page can
/// sway a check.
pub(crate) fn options_for(
    lesson: &Lesson,
    given: &Options,
    settings: AllocatorSettings,
    schedule: Schedule,
) -> Options {
    let mut options = Options::default();
    let compared = lesson.goals.iter().filter_map(Goal::results);
    options.results = compared.flat_map(|goal| goal.asked.clone()).collect();
    options.host = given.host.clone();
    options.max_steps = given.max_steps;
    options.settings = settings;
    options.schedule = schedule;
    options
}

fn give_files(options: &mut Options, submission: &Submission) -> Result<(), FileError> {
    let project = submission.project()?;
    options.set_files(project.main(), project.files());
    options.arguments = project.split_arguments()?;
    Ok(())
}

pub(crate) async fn run_start(lesson: &Lesson, options: &Options) -> Run {
    run(&lesson.program, &options_for(lesson, options, lesson.settings.clone(), Schedule::Timed))
        .await
}

pub(crate) fn placed(problem: &Problem) -> String {
    let headline = problem.headline();
    let headline = headline.lines().next().unwrap_or("");
    // An out-of-memory message runs on for a paragraph.
    let sentences: Vec<&str> = headline.split(". ").take(2).collect();
    let place = match (&problem.file, problem.line) {
        (_, 0) => String::new(),
        (None, line) => format!("Line {line}: "),
        (Some(file), line) => format!("Line {line} of {file}: "),
    };
    format!("{place}{}.", sentences.join(". ").trim_end_matches('.'))
}

fn refusal(run: &Run) -> Option<String> {
    run.report
        .problem
        .as_ref()
        .filter(|problem| matches!(problem.kind, ProblemKind::Refused(_)))
        .map(placed)
}

pub(crate) fn answer_to(prediction: &Prediction, start: &Run) -> Result<Answer, String> {
    refusal(start).map_or_else(|| prediction.source.answer(start), Err)
}

fn mark(lesson: &Lesson, typed: &[String], start: &Run) -> Vec<PredictionOutcome> {
    let mark = |(index, prediction): (usize, &Prediction)| match answer_to(prediction, start) {
        Ok(answer) => PredictionOutcome {
            answer: prediction
                .choices
                .iter()
                .find(|choice| answer.accepts(choice))
                .cloned()
                .unwrap_or(answer.text()),
            correct: typed
                .get(index)
                .filter(|typed| !typed.trim().is_empty())
                .map(|typed| answer.accepts(typed)),
        },
        Err(cause) => PredictionOutcome { answer: format!("unknown ({cause})"), correct: None },
    };
    lesson.predictions.iter().enumerate().map(mark).collect()
}

/// Runs the starting program alone, and marks the submission's answers against it. Options are as
/// for [`check`].
pub async fn answers(
    lesson: &Lesson,
    submission: &Submission,
    options: &Options,
) -> Vec<PredictionOutcome> {
    mark(lesson, &submission.answers, &run_start(lesson, options).await)
}

/// Judges a submission by the lesson's goals, and marks its answers.
///
/// Of the options, only `host` and `max_steps` are used. A check that the host stops does not pass.
pub async fn check(lesson: &Lesson, submission: &Submission, options: &Options) -> Outcome {
    let start = run_start(lesson, options).await;
    let mismatch = if submission.lesson != lesson.id {
        Some(format!(
            "This was saved for the lesson {}, not `{}`.",
            quoted(&submission.lesson),
            lesson.id
        ))
    } else {
        (lesson.is_seeded && submission.seed != lesson.seed).then(|| {
            format!(
                "This was saved with seed {}, not {}. Its numbers are those of another name.",
                submission.seed, lesson.seed
            )
        })
    };
    let predictions =
        mark(lesson, if mismatch.is_none() { &submission.answers } else { &[] }, &start);
    let settings = lesson.settings.over(&submission.settings);
    let mut options = options_for(lesson, options, settings, Schedule::Timed);
    let unusable = give_files(&mut options, submission).err();
    if let Some(reason) = mismatch.or(unusable.map(|fault| format!("It cannot run: {fault}."))) {
        let unjudged = |text| GoalOutcome { text, met: false, detail: reason.clone() };
        let goals = lesson.goals().into_iter().map(unjudged).collect();
        return Outcome { passed: false, reason, goals, predictions };
    }
    let timed = run(&submission.program, &options).await;
    let mut judge =
        Judge { lesson, submission, options, predictions: &predictions, start, timed, model: None };
    let mut goals = Vec::new();
    for goal in &lesson.goals {
        let verdict = judge.judge(goal).await;
        goals.push(GoalOutcome {
            text: goal.text(),
            met: verdict.is_ok(),
            detail: verdict.unwrap_or_else(|why| why),
        });
    }
    withhold_bounds(&lesson.goals, &mut goals);
    let unmet = goals
        .iter()
        .find(|goal| !goal.met)
        .map(|goal| format!("Not met: {}. {}", goal.text, goal.detail));
    Outcome {
        passed: unmet.is_none(),
        reason: unmet.unwrap_or("Every goal is met.".to_owned()),
        goals,
        predictions,
    }
}

/// Wrong results can be had in any memory and time, so they earn no bound.
fn withhold_bounds(goals: &[Goal], outcomes: &mut [GoalOutcome]) {
    if goals.iter().zip(&*outcomes).all(|(goal, own)| goal.results().is_none() || own.met) {
        return;
    }
    for (goal, outcome) in goals.iter().zip(outcomes) {
        if matches!(goal, Goal::Within(_)) && outcome.met {
            outcome.met = false;
            outcome.detail += " That counts once the results are right.";
        }
    }
}

struct Judge<'a> {
    lesson: &'a Lesson,
    submission: &'a Submission,
    /// For the submission's timed run.
    options: Options,
    predictions: &'a [PredictionOutcome],
    start: Run,
    timed: Run,
    model: Option<Run>,
}

fn unless(fault: Option<String>) -> Verdict {
    fault.map_or(Ok(String::new()), Err)
}

fn first_hazard(run: &Run) -> Option<String> {
    let hazard = run.recording.hazards().first()?;
    let lines: Vec<String> =
        run.recording.hazard_lines(hazard).iter().map(u32::to_string).collect();
    Some(format!(
        "There is a hazard: {} (line{} {}).",
        hazard.kind.name(),
        if lines.len() == 1 { "" } else { "s" },
        lines.join(", ")
    ))
}

/// The starting program on a device with room for anything, so that it gets to its end.
pub(crate) async fn run_with_room(lesson: &Lesson, options: &Options, schedule: Schedule) -> Run {
    let mut settings = lesson.settings.clone();
    settings.capacity = Some(MAX_CAPACITY);
    settings.memory_limit = Some(MAX_CAPACITY);
    run(&lesson.program, &options_for(lesson, options, settings, schedule)).await
}

impl Judge<'_> {
    async fn judge(&mut self, goal: &Goal) -> Verdict {
        match goal {
            Goal::Finishes => self.finishes(),
            Goal::ChangeOnly(_) if !self.submission.is_plain() => {
                Err("The program must stay one file, with no arguments.".to_owned())
            }
            Goal::ChangeOnly(names) => unless(edits::first_forbidden(
                &self.lesson.program,
                &self.submission.program,
                names,
            )),
            Goal::RightAnswers => {
                let wrong =
                    self.predictions.iter().position(|prediction| prediction.correct != Some(true));
                unless(
                    wrong.map(|index| format!("Prediction {} is wrong or unanswered.", index + 1)),
                )
            }
            _ if self.timed.report.problem.is_some() => {
                Err("The program must run to its end first.".to_owned())
            }
            _ if self.new_assumption().is_some() => {
                Err("No unknown value may decide what the program does.".to_owned())
            }
            Goal::SameResults(goal) => {
                let whole = self.whole_start().await?;
                let full = FullSize {
                    start: whole.as_ref().unwrap_or(&self.start),
                    submitted: &self.timed,
                };
                rerun::judge(goal, self.lesson, self.submission, full, &self.options).await?;
                Ok(String::new())
            }
            Goal::SameWork | Goal::SameRequests | Goal::SameValues | Goal::Corrupt => {
                self.compare(goal).await
            }
            Goal::NoHazard => unless(first_hazard(&self.timed)),
            Goal::NoHazardInAnySchedule => self.search().await,
            Goal::Within(bound) => {
                let whole = if bound.is_relative() { self.whole_start().await? } else { None };
                let (is_met, detail) =
                    bound.judge(&self.timed, whole.as_ref().unwrap_or(&self.start))?;
                if is_met { Ok(detail) } else { Err(detail) }
            }
        }
    }

    /// The starting program with room to finish, if it does not on the lesson's device.
    async fn whole_start(&self) -> Result<Option<Run>, String> {
        if self.start.report.problem.is_none() {
            return Ok(None);
        }
        let whole = run_with_room(self.lesson, &self.options, Schedule::Timed).await;
        refusal(&whole).map_or(Ok(Some(whole)), Err)
    }

    /// A line on which an unknown value counted as zero, so that real PyTorch might do otherwise.
    /// The starting program's own such lines are the lesson's business.
    fn new_assumption(&self) -> Option<u32> {
        fn text(program: &str, line: u32) -> Option<&str> {
            program.lines().nth((line as usize).checked_sub(1)?).map(str::trim)
        }
        let given = self.start.report.assumed.iter();
        let given: BTreeSet<&str> =
            given.filter_map(|&line| text(&self.lesson.program, line)).collect();
        (self.timed.report.assumed.iter().copied()).find(|&line| {
            text(&self.submission.program, line).is_none_or(|text| !given.contains(text))
        })
    }

    fn finishes(&self) -> Verdict {
        unless(self.timed.report.problem.as_ref().map(placed))?;
        unless(self.new_assumption().map(|line| {
            format!("Line {line}: an unknown value decides a branch, an index or a size.")
        }))?;
        unless(
            refusal(&self.start)
                .map(|cause| format!("The starting program could not be run. {cause}")),
        )?;
        let [given, taken] =
            [&self.start, &self.timed].map(|run| run.report.settings.device_capacity());
        unless(
            (taken > given).then(|| {
                format!("The lesson's device has {}, not {}.", bytes(given), bytes(taken))
            }),
        )
    }

    /// Against the starting program in its own order, where no race can spoil a value.
    async fn compare(&mut self, goal: &Goal) -> Verdict {
        let model = match self.model.take() {
            Some(model) => model,
            None => run_with_room(self.lesson, &self.options, Schedule::Moves(Vec::new())).await,
        };
        let model = &*self.model.insert(model);
        unless(refusal(model))?;
        match goal {
            Goal::SameWork => unless(work::missing_work(&model.recording, &self.timed.recording)),
            Goal::SameRequests => {
                unless(work::missing_request(&model.recording, &self.timed.recording))
            }
            Goal::SameValues => {
                unless(work::unknown_value(model, "the starting program"))?;
                unless(work::missing_value(model, &self.timed))
            }
            _ => {
                let schedule =
                    self.submission.schedule.parse().map_err(|error| format!("{error}."))?;
                let settings = self.options.settings.clone();
                let options = options_for(self.lesson, &self.options, settings, schedule);
                let steered = run(&self.lesson.program, &options).await;
                unless(steered.report.problem.as_ref().map(placed))?;
                unless(work::unknown_value(model, "the starting program"))?;
                unless(work::unknown_value(&steered, "this run"))?;
                let spoiled = model
                    .values_read()
                    .zip(steered.values_read())
                    .find(|(a, b)| a.to_bits() != b.to_bits());
                let (right, wrong) = spoiled.ok_or("Under this schedule every result is right.")?;
                Ok(format!("It read {wrong} in place of {right}."))
            }
        }
    }

    async fn search(&self) -> Verdict {
        unless(first_hazard(&self.timed))?;
        let found =
            explore(&self.submission.program, &self.options, DEFAULT_MAX_SCHEDULES, None).await;
        if let Some((schedule, run)) = found.findings.first() {
            let fault = first_hazard(run)
                .or_else(|| run.report.problem.as_ref().map(placed))
                .unwrap_or_default();
            return Err(format!("{fault} The schedule is {schedule}"));
        }
        match found.is_exhaustive() {
            true => Ok(found.extent()),
            false => Err(format!(
                "{} Only a whole search proves that there is no hazard.",
                found.extent()
            )),
        }
    }
}

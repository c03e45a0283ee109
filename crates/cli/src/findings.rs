//! Hazards and the results of a search, for a person and as JSON.

use millpond_core::recording::{Hazard, HazardKind};
use millpond_core::units::count;
use millpond_gpu_sim::{Schedule, SearchLimit};
use millpond_script::{Ending, Exploration, Problem, ProblemKind, Run, Witness, hazard_key};
use millpond_views::{HazardReport, Viewer};
use serde_json::{Value, json};

const MOST_ROWS_COMPARED: usize = 20;

pub struct Finding {
    report: HazardReport,
    count: u32,
    /// The schedule that meets it, if the run itself did not.
    only_under: Option<Schedule>,
}

/// The hazards of the run, then those that only the search met.
pub fn hazards(run: &Run, exploration: Option<&Exploration>) -> Vec<Finding> {
    let others = exploration
        .into_iter()
        .flat_map(|exploration| &exploration.findings)
        .map(|(schedule, run)| (Some(schedule), run));
    let mut findings = Vec::new();
    let mut known: Vec<(HazardKind, Vec<u32>)> = Vec::new();
    for (schedule, run) in [(None, run)]
        .into_iter()
        .chain(others)
        .filter(|(_, run)| !run.recording.hazards().is_empty())
    {
        let viewer = Viewer::new(run.recording.clone());
        let finding = |hazard: &Hazard| Finding {
            report: viewer.hazard_report(hazard),
            count: hazard.count,
            only_under: schedule.cloned(),
        };
        for hazard in run.recording.hazards() {
            let key = hazard_key(&run.recording, hazard);
            if !known.contains(&key) {
                known.push(key);
                findings.push(finding(hazard));
            }
        }
    }
    findings
}

/// How many hazards there are, with those that a run only counted. Of several such runs, the
/// fullest one counts.
pub fn total(listed: &[Finding], run: &Run, exploration: Option<&Exploration>) -> u64 {
    let others = exploration
        .into_iter()
        .flat_map(|exploration| &exploration.findings)
        .map(|(_, other)| other);
    others.chain([run]).map(|run| run.recording.hazard_total()).fold(listed.len() as u64, u64::max)
}

/// Empty if every hazard is listed.
pub fn render_unlisted(listed: &[Finding], run: &Run, exploration: Option<&Exploration>) -> String {
    match total(listed, run, exploration) {
        total if total == listed.len() as u64 => String::new(),
        total => format!(
            "These are the first {} of {} hazards.\n",
            count(listed.len() as u64),
            count(total)
        ),
    }
}

/// What Millpond would not run, under one of the search's schedules.
pub fn refusal(exploration: &Exploration) -> Option<&Problem> {
    let Ending::Failed { problem, .. } = &exploration.ending else { return None };
    matches!(problem.kind, ProblemKind::Refused(_)).then_some(problem)
}

/// The exceptions that only other schedules raise.
pub fn other_errors<'a>(
    run: &'a Run,
    exploration: &'a Exploration,
) -> impl Iterator<Item = (&'a Schedule, &'a Problem)> {
    let problems = exploration
        .findings
        .iter()
        .filter_map(|(schedule, other)| Some((schedule, other.report.problem.as_ref()?)));
    problems.filter(|(_, problem)| matches!(problem.kind, ProblemKind::Exception(_))).filter(
        |(_, problem)| {
            run.report
                .problem
                .as_ref()
                .is_none_or(|own| (&own.kind, own.line) != (&problem.kind, problem.line))
        },
    )
}

impl Finding {
    pub fn to_json(&self) -> Value {
        let HazardReport { kind, lines, tensors, title, explanation, fix, .. } = &self.report;
        let schedule = self.only_under.as_ref().map(Schedule::to_string);
        json!({
            "kind": kind,
            "lines": lines,
            "tensors": tensors,
            "title": title,
            "message": explanation,
            "fix": fix,
            "count": self.count,
            "schedule": schedule,
        })
    }

    pub fn render(&self, file: &str, source: &str) -> String {
        let HazardReport { kind, lines, title, explanation, fix, .. } = &self.report;
        let quoted = lines.iter().map(|&line| {
            format!(
                "{line:>5} | {}\n",
                source
                    .lines()
                    .nth(line as usize - 1)
                    .unwrap_or("")
                    .chars()
                    .take(160)
                    .collect::<String>()
            )
        });
        let schedule = self.only_under.as_ref().map_or(String::new(), |schedule| {
            format!("  only under other schedules, such as --schedule {schedule}\n")
        });
        format!(
            "hazard[{kind}]: {title}\n  --> {file}:{}\n{}  {explanation}\n  fix: {fix}\n{schedule}",
            lines.last().unwrap_or(&0),
            quoted.collect::<String>()
        )
    }
}

pub fn exploration_json(run: &Run, exploration: &Exploration) -> Value {
    let witness = exploration.witness.as_ref();
    let error = |schedule: &Schedule, problem: &Problem| {
        json!({
            "message": problem.headline(),
            "line": problem.line,
            "schedule": schedule.to_string(),
        })
    };
    let errors = other_errors(run, exploration).map(|(schedule, problem)| error(schedule, problem));
    let limit = match exploration.ending {
        Ending::Limited(SearchLimit::Steps) => Some("steps"),
        Ending::Limited(SearchLimit::Polling) => Some("polling"),
        Ending::Limited(_) => Some("schedules"),
        _ => None,
    };
    let failure = if let Ending::Failed { schedule, problem } = &exploration.ending {
        Some(error(schedule, problem))
    } else {
        None
    };
    json!({
        "schedules": exploration.schedules,
        "exhaustive": exploration.is_exhaustive(),
        "limit": limit,
        "failure": failure,
        "schedule": witness.map(|witness| witness.schedule.to_string()),
        "stdout": witness.map(|witness| witness.bad.recording.output()),
        "good_stdout": witness.map(|witness| witness.good.recording.output()),
        "spoiled": witness.map(|witness| &witness.spoiled),
        "errors": errors.collect::<Vec<_>>(),
    })
}

fn side_by_side(Witness { good, bad, .. }: &Witness) -> String {
    const WIDTH: usize = 38;
    let [good, bad] = [good, bad].map(|run| {
        let ending = run.report.problem.as_ref().map(Problem::headline);
        run.recording.output().lines().map(str::to_owned).chain(ending).collect::<Vec<_>>()
    });
    let rows = (0..good.len().max(bad.len())).filter(|&row| good.get(row) != bad.get(row));
    let differing = rows.clone().count();
    let side_by_side = |row: usize| {
        let [good, bad] = [&good, &bad].map(|lines| lines.get(row).map_or("", String::as_str));
        // Long lines are shown from a little before where they part.
        let shared = good.chars().zip(bad.chars()).take_while(|(a, b)| a == b).count();
        let skipped =
            if good.len().max(bad.len()) > WIDTH { shared.saturating_sub(WIDTH / 3) } else { 0 };
        let cut = |line: &str| {
            "…"
                .chars()
                .take(skipped)
                .chain(line.chars().skip(skipped))
                .take(WIDTH)
                .collect::<String>()
        };
        format!("  {:<WIDTH$} | {}\n", cut(good), cut(bad))
    };
    let mut rows: String = rows.take(MOST_ROWS_COMPARED).map(side_by_side).collect();
    if differing > MOST_ROWS_COMPARED {
        rows += &format!(
            "  These are the first {MOST_ROWS_COMPARED} of {} lines that differ.\n",
            count(differing as u64)
        );
    }
    if rows.is_empty() {
        rows
    } else {
        format!("  {:<WIDTH$} | under that schedule\n{rows}", "in the program's order")
    }
}

pub fn render_exploration(run: &Run, exploration: &Exploration, file: &str) -> String {
    let errors = other_errors(run, exploration).map(|(schedule, problem)| {
        format!("Under --schedule {schedule}\n{}\n", problem.render(file))
    });
    let witness = match (&exploration.witness, &exploration.ending) {
        (Some(witness), _) => render_witness(witness),
        (None, Ending::Failed { .. }) => String::new(),
        (None, _) => "In no schedule that was tried did a race spoil a value.\n".to_owned(),
    };
    let help = match &exploration.ending {
        Ending::Limited(SearchLimit::Schedules) => {
            "help: --max-schedules N raises that limit\n".to_owned()
        }
        Ending::Limited(SearchLimit::Steps) => "help: --max-steps N raises that limit\n".to_owned(),
        Ending::Failed { schedule, problem } if run.report.problem.as_ref() != Some(problem) => {
            format!("help: --schedule {schedule} repeats the failure\n")
        }
        _ => String::new(),
    };
    format!("{}{witness}{}\n{help}", errors.collect::<String>(), exploration.extent())
}

fn render_witness(witness: &Witness) -> String {
    let spoiled = match &witness.spoiled[..] {
        [] => String::new(),
        names => format!("  These end with other values: {}\n", names.join(", ")),
    };
    format!(
        "Values go wrong under --schedule {}\n{}{spoiled}",
        witness.schedule,
        side_by_side(witness)
    )
}

//! Searching a program's schedules for hazards, and for one in which a race really spoils a value.

use crate::{Options, ProblemKind, Refusal, Run, run};
use millpond_core::recording::{Hazard, HazardKind, Recording};
use millpond_gpu_sim::{Schedule, Search};

/// The limit to give [`explore`] where the user has set none.
pub const DEFAULT_MAX_SCHEDULES: usize = 500;
/// A search may do the work of this many runs that each reach the step limit.
const STEP_LIMITS_PER_SEARCH: u64 = 2;

/// A schedule in which values go wrong, beside the one that runs everything in the program's order.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Witness {
    /// The moves that repeat the bad run.
    pub schedule: Schedule,
    /// The run in the program's order.
    pub good: Run,
    /// The run under `schedule`.
    pub bad: Run,
    /// The tensors that end with other values than in the good run.
    pub spoiled: Vec<String>,
}

/// What [`explore`] found, and how far it looked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Exploration {
    /// How many schedules were run.
    pub schedules: usize,
    /// Whether those stand for all others. If not, finding nothing proves nothing.
    pub is_exhaustive: bool,
    /// For each run that met a hazard or an exception that no earlier one did: its schedule, and the run.
    pub findings: Vec<(Schedule, Run)>,
    /// `None` if no race changed a value in the schedules that were run.
    pub witness: Option<Witness>,
}

impl Exploration {
    /// One sentence on how far the search went.
    pub fn extent(&self) -> String {
        let schedules = format!("{} schedule{}", self.schedules, if self.schedules == 1 { "" } else { "s" });
        match self.is_exhaustive {
            true => format!("The search was exhaustive: it ran {schedules}, and no other can differ."),
            false => format!("The search stopped after {schedules}; there are more."),
        }
    }
}

/// What makes two reports the same hazard, from one run to another.
pub fn hazard_key(recording: &Recording, hazard: &Hazard) -> (HazardKind, Vec<u32>) {
    let mut lines: Vec<u32> = [hazard.first.op, hazard.second.op]
        .iter()
        .filter_map(|&op| Some(recording.ops().get(op as usize)?.line))
        .collect();
    lines.sort_unstable();
    (hazard.kind, if lines.is_empty() { recording.hazard_lines(hazard) } else { lines })
}

fn spoiled(good: &Run, bad: &Run) -> Vec<String> {
    let (ours, theirs) = (&good.evidence.tensors, &bad.evidence.tensors);
    let name = |run: &Run, id: u32| run.recording.text(run.recording.allocation(id).name).to_owned();
    let pairs = ours
        .iter()
        .zip(theirs)
        .filter(|(a, b)| ours.len() == theirs.len() && a.1.zip(b.1).is_some_and(|(a, b)| a != b));
    let names = pairs.filter(|(a, b)| name(good, a.0) == name(bad, b.0)).map(|(a, _)| name(good, a.0));
    names.collect::<std::collections::BTreeSet<String>>().into_iter().collect()
}

/// How well a run shows a race at work: 0 if not at all. Output that differs counts only if values read differ too,
/// since times and counters change from schedule to schedule with nothing wrong.
fn persuasiveness(good: &Run, run: &Run, wanted: Option<&(HazardKind, Vec<u32>)>) -> u32 {
    let recording = &run.recording;
    let races = recording
        .hazards()
        .iter()
        .filter(|hazard| hazard.kind.is_race() && wanted.is_none_or(|wanted| hazard_key(recording, hazard) == *wanted));
    let is_reversed = |hazard: &Hazard| recording.op(hazard.second.op).start < recording.op(hazard.first.op).end;
    let Some(is_reversed) = races.map(is_reversed).max() else { return 0 };
    let reads_differ = run.evidence.reads != good.evidence.reads;
    let shows = if reads_differ {
        2 + u32::from(recording.output() != good.recording.output())
    } else {
        u32::from(!spoiled(good, run).is_empty())
    };
    if shows == 0 { 0 } else { 2 * shows + u32::from(is_reversed) }
}

/// Runs the program under up to `max_schedules` schedules. With `wanted`, the witness must show that hazard.
/// The search itself runs on the CPU; the witness is then run again on the back end that the options name.
pub async fn explore(
    source: &str,
    options: &Options,
    max_schedules: usize,
    wanted: Option<(HazardKind, Vec<u32>)>,
) -> Exploration {
    let (mut search, mut trial) =
        (Search::new(max_schedules), Options { gpu: None, finds_hazards: true, ..options.clone() });
    let mut found = Exploration { schedules: 0, is_exhaustive: true, findings: Vec::new(), witness: None };
    let (mut good, mut best, mut hazards, mut errors) = (None, (0, Schedule::Timed), Vec::new(), Vec::new());
    let mut steps_left = options.max_steps.saturating_mul(STEP_LIMITS_PER_SEARCH);
    while let Some(schedule) = (steps_left > 0).then(|| search.next()).flatten() {
        trial.schedule = schedule;
        let run = run(source, &trial).await;
        let problem = run.report.problem.as_ref().map(|problem| (problem.kind.clone(), problem.line));
        let is_stopped = if let Some(host) = &options.host { host.should_stop().await } else { false };
        let is_refused = matches!(problem, Some((ProblemKind::Refused(_), _)));
        let is_cut_short = is_stopped || matches!(problem, Some((ProblemKind::Refused(Refusal::Stopped), _)));
        steps_left = if is_cut_short { 0 } else { steps_left.saturating_sub(run.evidence.steps) };
        (found.schedules, found.is_exhaustive) =
            (found.schedules + 1, found.is_exhaustive && !is_refused && !is_stopped);
        search.learn(&run.evidence.trail);
        let score =
            if is_refused { 0 } else { persuasiveness(good.get_or_insert_with(|| run.clone()), &run, wanted.as_ref()) };
        let schedule = run.evidence.trail.schedule();
        if score > best.0 || (score == best.0 && schedule.to_string().len() < best.1.to_string().len()) {
            best = (score, schedule.clone());
        }
        let known = hazards.len() + errors.len();
        let keys: Vec<_> = run
            .recording
            .hazards()
            .iter()
            .map(|hazard| hazard_key(&run.recording, hazard))
            .filter(|key| !hazards.contains(key))
            .collect();
        hazards.extend(keys);
        errors.extend(problem.filter(|problem| !is_refused && !errors.contains(problem)));
        if hazards.len() + errors.len() > known {
            found.findings.push((schedule, run));
        }
    }
    found.is_exhaustive &= search.is_exhausted();
    if let (1.., schedule) = best {
        let good = run(source, &Options { schedule: Schedule::Moves(Vec::new()), ..options.clone() }).await;
        let bad = run(source, &Options { schedule: schedule.clone(), ..options.clone() }).await;
        found.witness = Some(Witness { schedule, spoiled: spoiled(&good, &bad), good, bad });
    }
    found
}

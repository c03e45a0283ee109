//! A whole run: from source and options to a recording and a report.

use crate::compile::code::{Program, Site};
use crate::compile::compile;
use crate::fault::{Cause, Fault, Outcome};
use crate::value::heap::{self, Heap};
use crate::value::{Instance, Value};
use crate::vm::{Frame, Vm};
use crate::{GraphSettings, InjectedFault, Problem, ProblemKind, Refusal};
use millpond_core::alloc::AllocatorSettings;
use millpond_core::linalg::Matrices;
use millpond_core::recording::Recording;
use millpond_gpu_sim::{Gpu, KernelCounts, Luck, Machine, Offer, Schedule, Trail};
use serde::{Deserialize, Serialize};
use std::pin::{Pin, pin};
use std::rc::Rc;

/// A step is about one simple line of Python. This many keep an endless program to about a second and under 1 GiB.
pub const DEFAULT_MAX_STEPS: u64 = 4_000_000;

/// Lets the program that embeds a run interrupt it.
pub trait Host {
    /// Awaited every few milliseconds of work. It may give an event loop a turn before it answers.
    fn should_stop(&self) -> Pin<Box<dyn Future<Output = bool> + '_>>;
}

/// Gives `millpond.load_graph` the graph in a named file, or says why it cannot.
pub type GraphOpener = Rc<dyn Fn(&str) -> Result<millpond_core::graph::Graph, String>>;

/// All that a run depends on, besides its source. Begin with the default and set what differs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// These override what the program sets.
    pub settings: AllocatorSettings,
    /// The run is refused past this many; [`DEFAULT_MAX_STEPS`] by default. It also bounds the kernels' arithmetic.
    pub max_steps: u64,
    /// Where to run the kernels that can run there.
    pub gpu: Option<Gpu>,
    /// Without one, nothing can interrupt the run.
    pub host: Option<Rc<dyn Host>>,
    /// The order in which streams and threads move; by the simulated clock by default.
    pub schedule: Schedule,
    /// Whether accesses are checked for races and for unwritten bytes. On by default.
    pub finds_hazards: bool,
    /// Whether a timed run with no race has a note when another schedule could have one. On by default.
    pub suggests_search: bool,
    /// These override what the program says of its graphs.
    pub graphs: GraphSettings,
    /// What is to happen to the workers of its data services.
    pub faults: Vec<InjectedFault>,
    /// Without one, `millpond.load_graph` fails.
    pub open_graph: Option<GraphOpener>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            settings: AllocatorSettings::default(),
            max_steps: DEFAULT_MAX_STEPS,
            gpu: None,
            host: None,
            schedule: Schedule::Timed,
            finds_hazards: true,
            suggests_search: true,
            graphs: GraphSettings::default(),
            faults: Vec::new(),
            open_graph: None,
        }
    }
}

/// What a run says of itself, beyond its recording.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// `None` if the program reached its end, exited cleanly or is paused.
    pub problem: Option<Problem>,
    /// Where its kernels were really computed.
    pub kernels: KernelCounts,
    /// The settings in force: the options over the program's own.
    pub settings: AllocatorSettings,
    /// What the program itself asked for, whether or not the options override it.
    pub own_settings: AllocatorSettings,
    /// Assumptions made, and things that had no effect.
    pub notes: Vec<String>,
}

/// The outcome of [`run`]. A program that failed has one too.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// Everything up to the end or the problem.
    pub recording: Recording,
    /// How it ended, and under what settings.
    pub report: Report,
    /// Under [`Schedule::ByHand`], what could move at the choice where the run paused. Empty if it reached its end.
    pub offers: Vec<Offer>,
    /// The first few matrices that a solve was given, by the solve's row: for the first 32 solves of order 128 or less.
    pub matrices: Vec<(u32, Matrices)>,
    pub(crate) evidence: Evidence,
    /// As bits, so that a run that read a NaN still equals itself.
    values_read: Vec<u64>,
}

impl Run {
    /// The last 100,000 numbers that the program read from tensors, in order. Of a complex one, the real part.
    pub fn values_read(&self) -> impl Iterator<Item = f64> + '_ {
        self.values_read.iter().copied().map(f64::from_bits)
    }

    /// The choices that it met, under any schedule but the timed one.
    pub fn trail(&self) -> &Trail {
        &self.evidence.trail
    }
}

/// What a search needs to know of a run under a steered schedule.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Evidence {
    pub trail: Trail,
    /// Hashes of all that the program read, and of each tensor that it left.
    pub reads: u64,
    pub tensors: Vec<(u32, Option<u64>)>,
    pub steps: u64,
}

/// Runs a program. The result depends on nothing but the source and the options.
pub async fn run(source: &str, options: &Options) -> Run {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut own_heap, mut running) = (Heap::default(), pin!(run_clean(&source, options)));
    std::future::poll_fn(|context| {
        own_heap.swap();
        let progress = running.as_mut().poll(context);
        own_heap.swap();
        progress
    })
    .await
}

async fn run_clean(source: &str, options: &Options) -> Run {
    let (program, mut fault) = compile(source)
        .map_or_else(|fault| (Program::default(), Some(fault)), |program| (program, None));
    let vm = Vm::new(&program, options);
    if fault.is_none() {
        fault = execute(&vm, &program).await.err();
    }
    let mut problem = None;
    if let Some(fault) = fault {
        problem = describe(&vm, &fault, source).await;
        // Whatever the failure keeps alive stays on the map.
        heap::close();
    }
    if problem.as_ref().is_none_or(|problem| matches!(problem.kind, ProblemKind::Exception(_))) {
        vm.machine().drain();
        if let Err(fault) = vm.finish_values().await {
            problem = describe(&vm, &fault, source).await;
        }
    }
    let (tensors, arithmetic) = vm.fingerprints(options.max_steps).await.unwrap_or_default();
    heap::close();
    let mut machine: Machine = std::mem::take(&mut *vm.machine());
    let (trail, offers) = (machine.take_trail(), machine.offers().to_vec());
    if let Some(place) = trail.misfit().filter(|_| {
        problem.as_ref().is_none_or(|problem| matches!(problem.kind, ProblemKind::Exception(_)))
    }) {
        let message = format!(
            "move {} of the schedule cannot be made: it was written for another program or other settings",
            place + 1
        );
        problem = Some(Problem::new(
            ProblemKind::Refused(Refusal::BadSetting),
            message,
            Site::default(),
            source,
        ));
    } else if !offers.is_empty() {
        problem = None;
    }
    machine.recorder().set_line(problem.as_ref().map_or(0, |problem| problem.line));
    let luck = machine.luck();
    let recording = machine.finish(problem.as_ref().map(Problem::headline).as_deref());
    let evidence = Evidence {
        trail,
        reads: vm.runtime.reads.get(),
        tensors,
        steps: vm.steps_used().saturating_add(arithmetic),
    };
    let (mut report, matrices) = vm.runtime.report();
    let seems_safe =
        problem.is_none() && !recording.hazards().iter().any(|hazard| hazard.kind.is_race());
    if seems_safe
        && options.suggests_search
        && options.finds_hazards
        && options.schedule == Schedule::Timed
    {
        report.notes.extend(luck.map(search_advice));
    }
    let values_read = vm.runtime.values_read.take().into();
    Run { recording, report: Report { problem, ..report }, offers, matrices, evidence, values_read }
}

fn search_advice(luck: Luck) -> String {
    let cause = match luck {
        Luck::Query(line) => format!("What the query on line {line} gives"),
        Luck::AllocatorPoll(line) => {
            format!("Whether the allocator finds a held block free on line {line}")
        }
        Luck::Threads => "Which thread goes first".to_owned(),
        _ => "When the event manager releases what it holds".to_owned(),
    };
    format!(
        "{cause} depends on timing, so another schedule may go wrong. To search them, use `--explore`, or Search \
         schedules in the page."
    )
}

async fn execute(vm: &Vm, program: &Program) -> Outcome<()> {
    vm.apply_settings().map_err(|fault| fault.at(Site::default()))?;
    vm.run_threads(Frame::new(program.main.clone(), Vec::new(), &[])).await
}

/// `None` for a clean exit.
async fn describe(vm: &Vm, fault: &Fault, source: &str) -> Option<Problem> {
    if let Cause::Refused(kind, message) = &fault.0.cause {
        return Some(Problem::new(
            ProblemKind::Refused(*kind),
            message.clone(),
            fault.0.site.unwrap_or(vm.site.get()),
            source,
        ));
    }
    if let Cause::Deadlock(message) = &fault.0.cause {
        return Some(Problem::new(
            ProblemKind::Exception("Deadlock".to_owned()),
            message.clone(),
            fault.0.site.unwrap_or_default(),
            source,
        ));
    }
    let exception = vm.exception_of(fault).filter(|exception| !is_clean_exit(exception))?;
    let message = vm
        .str(&Value::Instance(exception.clone()))
        .await
        .unwrap_or_else(|_| "<exception str() failed>".to_owned());
    Some(Problem::new(
        ProblemKind::Exception(exception.class.name.to_string()),
        message,
        exception.origin.get().unwrap_or_default(),
        source,
    ))
}

fn is_clean_exit(exception: &Instance) -> bool {
    let status = exception.get("args").and_then(|arguments| arguments.sequence()?.pop());
    exception.class.is_named("SystemExit")
        && matches!(status, None | Some(Value::None | Value::Int(0)))
}

//! Static graphs in a simulation: attaching resources to their nodes, and running them.

mod execution;
mod instance;
mod notes;
mod resources;
mod schedule;

pub use execution::{Feed, GraphTotals};
pub use instance::{GraphInstance, NodeChoice};
pub use resources::{GraphSettings, ResourceOptions};

use crate::{Failure, Lock, Simulation, SimulationOptions};
use millpond_core::alloc::StreamId;
use millpond_core::graph::{Context, Graph};
use millpond_core::recording::Recording;
use resources::Resources;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

/// One of a context's workers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Worker {
    context: Context,
    index: usize,
}

/// Runs each node once its inputs and its resources are free, on a worker of the node's context.
/// The graphs of one simulation share one, and so its resources.
pub struct GraphEngine {
    simulation: Rc<Simulation>,
    overrides: GraphSettings,
    resources: RefCell<Resources>,
    lanes: RefCell<BTreeMap<Worker, StreamId>>,
    /// One thread's graphs run at a time, since they may share resources.
    lock: Lock,
}

/// What came of [`run_graph`].
#[derive(Debug)]
#[non_exhaustive]
pub struct GraphOutcome {
    /// Everything up to the end or the failure.
    pub recording: Recording,
    /// What was assumed of the graph.
    pub notes: Vec<String>,
    /// What ended the run early.
    pub failure: Option<Failure>,
}

impl GraphEngine {
    /// `overrides` count for more than anything that is said of a graph later.
    pub fn new(simulation: Rc<Simulation>, overrides: GraphSettings) -> Self {
        Self {
            simulation,
            overrides,
            resources: RefCell::default(),
            lanes: RefCell::default(),
            lock: Lock::default(),
        }
    }

    /// A graph from a file, whose variables take these shapes, and then those of the overrides.
    pub fn load(
        &self,
        name: &str,
        mut graph: Graph,
        context: Context,
        shapes: &[(String, Vec<u64>)],
    ) -> Result<GraphInstance, Failure> {
        for (variable, shape) in shapes.iter().chain(&self.overrides.shapes) {
            if !graph.set_shape(variable, shape.clone()) {
                return Err(Failure::BadSetting(notes::no_such_variable(name, &graph, variable)));
            }
        }
        self.instance(name, graph, context)
    }

    fn lane(&self, worker: Worker) -> StreamId {
        let add = || {
            let name = format!("{} #{}", worker.context, worker.index + 1);
            self.simulation.machine().add_lane(&name, worker.context.is_gpu())
        };
        *self.lanes.borrow_mut().entry(worker).or_insert_with(add)
    }
}

/// Attaches a graph's resources and runs it once, with no program around it.
pub async fn run_graph(
    name: &str,
    graph: Graph,
    settings: GraphSettings,
    options: SimulationOptions,
) -> GraphOutcome {
    let simulation = Simulation::without_guest(options);
    let engine = GraphEngine::new(simulation.clone(), settings);
    // Out here it outlives the run, so its weights stay on the map.
    let instance = engine.load(name, graph, Context::cpu(0), &[]).map(RefCell::new);
    let run = async |instance: &RefCell<GraphInstance>| {
        let main = async { engine.run(&[instance], &[]).await.map(drop) };
        let outcome = simulation.run(Box::pin(main)).await;
        outcome.and(simulation.drain().await)
    };
    let failure = match instance {
        Ok(instance) => run(&instance).await.err(),
        Err(failure) => Some(failure),
    };
    let error = failure.as_ref().map(Failure::to_string);
    let recording = simulation.take_machine().finish(error.as_deref());
    GraphOutcome { recording, notes: simulation.remarks().notes, failure }
}

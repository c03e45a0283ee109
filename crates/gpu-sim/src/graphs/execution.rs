//! One run of some graphs: launching each node, and freeing each output after its last reader.

use super::instance::{Stored, home};
use super::schedule::Scheduler;
use super::{GraphEngine, GraphInstance, Worker};
use crate::{Block, DType, Event, Failure, Kernel, OwnedView, Place, View, price};
use millpond_core::graph::{Attachment, Context, Estimate, Mode, Resource, ResourceKind};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// A tensor for one of a graph's inputs.
pub struct Feed {
    /// The variable's.
    pub name: String,
    /// It may be only a part of its block.
    pub tensor: OwnedView,
}

/// What one run of some graphs took.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GraphTotals {
    /// Simulated nanoseconds.
    pub duration: u64,
    /// The most that variables, outputs and scratch came to at once.
    pub peak_bytes: u64,
    /// The size of the temp spaces at the end.
    pub scratch_bytes: u64,
    /// How often a temp space had to grow.
    pub scratch_allocations: u32,
}

/// One node of one graph.
struct Task {
    /// Its graph's place among those that are run.
    graph: usize,
    node: usize,
    /// The node's row in the recording.
    row: u32,
    name: String,
    estimate: Estimate,
    /// `None` for a variable.
    attachment: Option<Attachment>,
    inputs: Vec<usize>,
    /// Until the last reader has finished.
    output: Option<Stored>,
    /// What was fed to an input.
    fed: Option<View>,
    readers_left: usize,
}

struct Running {
    done: Event,
    worker: Worker,
}

struct Execution<'a> {
    engine: &'a GraphEngine,
    graphs: &'a [&'a RefCell<GraphInstance>],
    tasks: Vec<Task>,
    scheduler: Scheduler,
    /// By when each should end, and then by task.
    running: BTreeMap<(u64, usize), Running>,
    held_bytes: u64,
    totals: GraphTotals,
}

fn first_bytes(block: &Block, bytes: u64) -> View {
    block.view(DType::U8, &[bytes.min(block.buffer().bytes)])
}

impl GraphEngine {
    /// Attaches the graphs if need be, runs them together and waits. Each is given the feeds.
    pub async fn run(
        &self,
        graphs: &[&RefCell<GraphInstance>],
        feeds: &[Feed],
    ) -> Result<GraphTotals, Failure> {
        let simulation = &self.simulation;
        simulation.acquire(&self.lock, "the engine", None).await;
        let mut execution = Execution {
            engine: self,
            graphs,
            tasks: Vec::new(),
            scheduler: Scheduler::new(self.resources.borrow().workers),
            running: BTreeMap::new(),
            held_bytes: 0,
            totals: GraphTotals::default(),
        };
        let outcome = execution.run(feeds).await;
        // After a failure, nodes that are still running keep their memory until they end.
        let unfinished: Vec<Event> = execution.running.values().map(|node| node.done).collect();
        if !unfinished.is_empty() {
            simulation.machine().wait("the nodes that are still running", &unfinished);
        }
        simulation.release(&self.lock);
        let outputs = execution.tasks.into_iter().filter_map(|task| task.output);
        simulation.drop_in_turns(outputs.map(|output| output.block)).await;
        outcome
    }
}

impl Execution<'_> {
    async fn run(&mut self, feeds: &[Feed]) -> Result<GraphTotals, Failure> {
        let simulation = &self.engine.simulation;
        // The workers are other streams, so the inputs, and the blocks that they will be given,
        // must be settled.
        if simulation.machine().is_in_use() {
            simulation.wait_for_stream(simulation.current_stream(), ", before the graph runs");
            simulation.take_turns().await;
        }
        for graph in 0..self.graphs.len() {
            self.submit(graph, feeds)?;
        }
        let start = simulation.machine().now();
        self.hold(self.engine.scratch_bytes());
        loop {
            while let Some((task, worker)) = self.scheduler.start_next() {
                self.launch(task, worker).await?;
                simulation.take_turns().await;
            }
            let Some(((_, task), running)) = self.running.pop_first() else { break };
            self.finish(task, running).await;
            simulation.give_host_a_turn().await?;
        }
        let totals = GraphTotals {
            duration: simulation.machine().now() - start,
            scratch_bytes: self.engine.scratch_bytes(),
            ..self.totals
        };
        simulation.machine().recorder().graphs_ran(
            totals.duration,
            totals.peak_bytes,
            totals.scratch_bytes,
            totals.scratch_allocations,
        );
        Ok(totals)
    }

    fn hold(&mut self, bytes: u64) {
        self.held_bytes = self.held_bytes.saturating_add(bytes);
        self.totals.peak_bytes = self.totals.peak_bytes.max(self.held_bytes);
    }

    /// Makes a task of each of a graph's nodes.
    fn submit(&mut self, graph: usize, feeds: &[Feed]) -> Result<(), Failure> {
        let mut instance = self.graphs[graph].borrow_mut();
        self.engine.simulation.charge((1 + instance.nodes().len() as u64) * price::EVENT)?;
        let fed = (feeds.iter())
            .map(|feed| Ok((instance.id(&feed.name)?, &feed.tensor)))
            .collect::<Result<BTreeMap<_, _>, Failure>>()?;
        self.engine.prepare(&mut instance, &fed)?;
        let bound = instance.bound.as_ref().expect("it was prepared");
        let first = self.tasks.len();
        for (id, node) in instance.nodes().iter().enumerate() {
            let attachment = bound.attachments[id].as_ref();
            self.scheduler.submit(
                attachment.map(|attachment| attachment.placement.context),
                node.inputs.iter().chain(&node.after).map(|input| first + input),
                &attachment.map(Attachment::writes).unwrap_or_default(),
            );
            let given = fed.get(&id).copied();
            self.add(Task {
                graph,
                node: id,
                row: bound.first_row + id as u32,
                name: node.name.clone(),
                estimate: bound.shapes.0[id].clone(),
                attachment: attachment.cloned(),
                inputs: node.inputs.iter().map(|input| first + input).collect(),
                output: given.map(stored).or_else(|| bound.variables.get(&id).cloned()),
                fed: given.map(|tensor| tensor.view.clone()),
                readers_left: 0,
            });
        }
        Ok(())
    }

    fn add(&mut self, task: Task) {
        task.inputs.iter().for_each(|&input| self.tasks[input].readers_left += 1);
        if task.output.is_some() {
            self.hold(task.estimate.bytes);
        }
        self.tasks.push(task);
    }

    async fn launch(&mut self, id: usize, worker: Worker) -> Result<(), Failure> {
        let simulation = &self.engine.simulation;
        let context = worker.context;
        let scratch = self.take_resources(id).await?;
        let bytes = self.tasks[id].estimate.bytes;
        let block = simulation.allocate(home(context), bytes, &self.tasks[id].name)?;
        self.hold(bytes);

        let task = &self.tasks[id];
        let mut writes = self.scratch_views(&scratch);
        writes.push(first_bytes(&block, bytes));
        let (reads, fetched) = self.inputs_of(task, context);
        let kernel = Kernel::Modelled { reads, writes, multiply_adds: task.estimate.multiply_adds };
        let lane = self.engine.lane(worker);
        let (done, end) = simulation.machine().launch_on_lane(lane, &task.name, kernel, fetched);
        simulation.machine().recorder().node_launched(task.row);
        self.running.insert((end, id), Running { done, worker });
        self.tasks[id].output = Some(Stored { block, context });
        Ok(())
    }

    /// Draws from the task's generators and grows its temp spaces. Gives the bytes that it uses of
    /// each space.
    async fn take_resources(&mut self, id: usize) -> Result<Vec<(Resource, u64)>, Failure> {
        let Task { graph, node, .. } = self.tasks[id];
        let Estimate { scratch, conversion, .. } = self.tasks[id].estimate;
        let Attachment { holdings, placement, .. } =
            self.tasks[id].attachment.clone().expect("only operators are launched");
        let mut spaces = Vec::new();
        for (index, holding) in holdings.iter().enumerate() {
            if holding.resource.kind != ResourceKind::Temp {
                let key = self.engine.manager().draw(holding.resource);
                if let Some(bound) = &mut self.graphs[graph].borrow_mut().bound {
                    bound.keys.insert(node, key);
                }
                continue;
            }
            let converts = placement.mode == Mode::Fallback && index + 1 == holdings.len();
            let wanted = if converts { conversion } else { scratch };
            if let Some(former) = self.engine.grow(holding.resource, wanted).await? {
                self.held_bytes = self.held_bytes.saturating_add(wanted) - former;
                self.totals.scratch_allocations += 1;
            }
            spaces.push((holding.resource, wanted));
        }
        Ok(spaces)
    }

    fn scratch_views(&self, used: &[(Resource, u64)]) -> Vec<View> {
        let spaces = &self.engine.resources.borrow().spaces;
        let view = |(space, bytes): &(Resource, u64)| Some(first_bytes(spaces.get(space)?, *bytes));
        used.iter().filter_map(view).collect()
    }

    /// What a task reads, and how many of those bytes must come from another device.
    fn inputs_of(&self, task: &Task, context: Context) -> (Vec<View>, u64) {
        let mut reads = Vec::new();
        let mut fetched: u64 = 0;
        for input in task.inputs.iter().map(|&input| &self.tasks[input]) {
            let stored = input.output.as_ref().expect("an output outlives its readers");
            let bytes = input.estimate.bytes;
            reads.push(input.fed.clone().unwrap_or_else(|| first_bytes(&stored.block, bytes)));
            if stored.context != context && (stored.context.is_gpu() || context.is_gpu()) {
                fetched = fetched.saturating_add(bytes);
            }
        }
        (reads, fetched)
    }

    /// Waits for a task, and frees the outputs that it was the last to read.
    async fn finish(&mut self, id: usize, running: Running) {
        let simulation = &self.engine.simulation;
        simulation.machine().wait(&self.tasks[id].name, &[running.done]);
        simulation.take_turns().await;
        self.scheduler.finish(id, running.worker);
        for input in std::mem::take(&mut self.tasks[id].inputs) {
            let input = &mut self.tasks[input];
            input.readers_left -= 1;
            if input.readers_left == 0 && input.attachment.is_some() {
                self.held_bytes = self.held_bytes.saturating_sub(input.estimate.bytes);
                simulation.drop_in_turns(input.output.take().map(|output| output.block)).await;
            }
        }
    }
}

fn stored(tensor: &OwnedView) -> Stored {
    let is_on_gpu = tensor.view.buffer.place == Place::Device;
    let context = if is_on_gpu { Context::gpu(0) } else { Context::cpu(0) };
    Stored { block: tensor.block.clone(), context }
}

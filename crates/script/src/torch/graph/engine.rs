//! The engine: it runs each node once its inputs and its resources are free, on a worker of the node's context.

use super::{GraphObject, GraphSettings, object};
use crate::fault::{Outcome, raise};
use crate::run::{GraphOpener, Options};
use crate::torch::tensor::{Storage, Tensor};
use crate::value::Value;
use crate::vm::{Monitor, Vm, cost};
use millpond_core::alloc::StreamId;
use millpond_core::graph::{Attachment, Context, Copies, Dependencies, Estimate, Growth, Registry};
use millpond_core::graph::{Mode, Resource, ResourceKind, ResourceManager};
use millpond_gpu_sim::{DType, Event, Kernel, Place, View};
use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub(in crate::torch) struct Engine {
    pub(super) overrides: GraphSettings,
    pub(super) open_graph: Option<GraphOpener>,
    pub(super) copies: Cell<Copies>,
    pub(super) is_private: Cell<bool>,
    pub(super) workers: Cell<usize>,
    pub(super) registry: RefCell<Registry>,
    pub(super) has_own_operators: Cell<bool>,
    pub(super) passes: Cell<u32>,
    manager: RefCell<Option<ResourceManager>>,
    spaces: RefCell<BTreeMap<Resource, Rc<Storage>>>,
    lanes: RefCell<BTreeMap<(Context, usize), StreamId>>,
    /// One thread's graphs run at a time, since they may share resources.
    turn: (Monitor, Rc<Cell<Option<u16>>>),
}

impl Engine {
    pub fn new(options: &Options) -> Self {
        let (copies, is_private, has_own_operators, passes, manager, spaces, lanes, turn) =
            Default::default();
        let (overrides, open_graph) = (options.graphs.clone(), options.open_graph.clone());
        let (workers, registry) = (Cell::new(2), RefCell::new(Registry::new(Default::default())));
        Self {
            overrides,
            open_graph,
            copies,
            is_private,
            workers,
            registry,
            has_own_operators,
            passes,
            manager,
            spaces,
            lanes,
            turn,
        }
    }

    pub(super) fn has_manager(&self) -> bool {
        self.manager.borrow().is_some()
    }

    pub(super) fn manager(&self) -> RefMut<'_, ResourceManager> {
        let mut copies = self.copies.get();
        copies.temp = copies.temp.map(|own| self.overrides.temp_copies.or(own));
        copies.parallel_random =
            copies.parallel_random.map(|own| self.overrides.parallel_random_copies.or(own));
        RefMut::map(self.manager.borrow_mut(), |manager| {
            manager.get_or_insert_with(|| ResourceManager::new(copies))
        })
    }

    fn scratch_bytes(&self) -> u64 {
        self.spaces.borrow().values().map(|space| space.buffer.bytes).sum()
    }
}

/// One node of one graph.
struct Task {
    /// The graph's place among those that are run, and the node's id and row.
    place: (usize, usize, u32),
    name: String,
    estimate: Estimate,
    /// `None` for a variable.
    attachment: Option<Attachment>,
    inputs: Vec<usize>,
    /// Its output, until the last reader has finished.
    output: Option<(Rc<Storage>, Context)>,
    /// For an input that was fed: the tensor, which may be only a part of its block.
    fed: Option<View>,
    readers_left: usize,
}

#[derive(Default)]
struct Execution {
    tasks: Vec<Task>,
    dependencies: Dependencies,
    /// Tasks that wait only for a worker, and the workers that are taken.
    ready: BTreeMap<Context, BTreeSet<usize>>,
    taken: BTreeSet<(Context, usize)>,
    /// By when each should end.
    running: BTreeMap<(u64, usize), (Event, (Context, usize))>,
    held: u64,
    peak: u64,
    growths: u32,
}

fn home(context: Context) -> Place {
    if context.is_gpu() { Place::Device } else { Place::Host }
}

/// The first bytes of a block.
fn bytes_of(storage: &Storage, bytes: u64) -> View {
    View::row_major(storage.buffer.clone(), DType::U8, &[bytes.min(storage.buffer.bytes)])
}

impl GraphObject {
    /// Attaches each range of operators that has not been, and allocates the variables that have no block and are not `fed`.
    fn prepare(&mut self, vm: &Vm, fed: &BTreeMap<usize, &Tensor>) -> Outcome<()> {
        for (&id, tensor) in fed {
            let node = &self.graph.nodes()[id];
            match self.bound.as_ref().map(|bound| &bound.shapes.0[id].shape).or(node.shape.as_ref())
            {
                _ if !node.is_variable() => {
                    return raise!(ValueError, "'{}' is an operator, not an input", node.name);
                }
                Some(shape) if shape[..] != tensor.view.shape[..] => {
                    return raise!(
                        ValueError,
                        "'{}' has the shape {shape:?}, and the tensor {:?}",
                        node.name,
                        tensor.view.shape
                    );
                }
                _ => _ = self.graph.set_shape(&node.name.clone(), tensor.view.shape.to_vec()),
            }
        }
        let count = self.graph.nodes().len();
        if self.bound.is_none() {
            self.attach(vm, 0..count)?;
        }
        let is_attached = |own: &Self, id: usize| {
            own.bound.as_ref().is_some_and(|bound| bound.attachments[id].is_some())
        };
        for start in 0..count {
            if !is_attached(self, start) && !self.graph.nodes()[start].is_variable() {
                self.attach(
                    vm,
                    start..(start..count).find(|&id| is_attached(self, id)).unwrap_or(count),
                )?;
            }
        }
        let (nodes, bound) = (self.graph.nodes(), self.bound.as_mut().expect("attaching binds"));
        // A variable lives where its first reader does.
        let (mut blocks, mut seen) = (BTreeMap::<_, Vec<usize>>::new(), BTreeSet::new());
        for (node, attachment) in nodes
            .iter()
            .zip(&bound.attachments)
            .filter_map(|(node, attachment)| Some((node, attachment.as_ref()?)))
        {
            let lacks_block = |&&id: &&usize| {
                nodes[id].is_variable()
                    && !fed.contains_key(&id)
                    && !bound.variables.contains_key(&id)
                    && seen.insert(id)
            };
            for &id in node.inputs.iter().filter(lacks_block) {
                blocks
                    .entry((
                        attachment.placement.context,
                        (!bound.shapes.0[id].is_parameter).then_some(id),
                    ))
                    .or_default()
                    .push(id);
            }
        }
        for ((context, input), ids) in blocks {
            let bytes = ids
                .iter()
                .fold(0, |total: u64, &id| total.saturating_add(bound.shapes.0[id].bytes))
                .min(1 << 60);
            let block =
                vm.allocate(home(context), bytes, input.map_or("weights", |id| &nodes[id].name))?;
            let (reads, writes) = (Vec::new(), vec![bytes_of(&block, bytes)]);
            vm.machine().take_as_done("load", Kernel::Modelled { reads, writes, multiply_adds: 0 });
            bound.variables.extend(ids.into_iter().map(|id| (id, (block.clone(), context))));
        }
        Ok(())
    }
}

impl Execution {
    fn submit(&mut self, place: usize, own: &GraphObject, fed: &BTreeMap<usize, &Tensor>) {
        let (first, bound) = (self.tasks.len(), own.bound.as_ref().expect("it was prepared"));
        for (id, node) in own.graph.nodes().iter().enumerate() {
            let (attachment, estimate) =
                (bound.attachments[id].clone(), bound.shapes.0[id].clone());
            let after = node.inputs.iter().chain(&node.after).map(|input| first + input);
            self.dependencies
                .submit(after, &attachment.as_ref().map(Attachment::writes).unwrap_or_default());
            node.inputs.iter().for_each(|input| self.tasks[first + input].readers_left += 1);
            let given = |tensor: &&Tensor| {
                (
                    tensor.storage.clone(),
                    if tensor.is_cuda() { Context::gpu(0) } else { Context::cpu(0) },
                )
            };
            let output = fed.get(&id).map(given).or_else(|| bound.variables.get(&id).cloned());
            self.held = self.held.saturating_add(if output.is_some() { estimate.bytes } else { 0 });
            let (name, inputs) =
                (node.name.clone(), node.inputs.iter().map(|input| first + input).collect());
            self.tasks.push(Task {
                place: (place, id, bound.first_row + id as u32),
                name,
                estimate,
                attachment,
                inputs,
                output,
                fed: fed.get(&id).map(|tensor| tensor.view.clone()),
                readers_left: 0,
            });
        }
    }

    /// The earliest task that has a free worker, and that worker.
    fn next(&mut self, workers: usize) -> Option<(usize, (Context, usize))> {
        while let Some(task) = self.dependencies.take_ready() {
            match &self.tasks[task].attachment {
                Some(attachment) => {
                    _ = self.ready.entry(attachment.placement.context).or_default().insert(task)
                }
                None => self.dependencies.finish(task),
            }
        }
        let free_worker = |context: Context| {
            (0..workers).map(|index| (context, index)).find(|worker| !self.taken.contains(worker))
        };
        let (task, worker) = self
            .ready
            .iter()
            .filter_map(|(&context, tasks)| Some((*tasks.first()?, free_worker(context)?)))
            .min()?;
        self.ready.get_mut(&worker.0)?.remove(&task);
        self.taken.insert(worker);
        Some((task, worker))
    }

    fn finish(&mut self, task: usize) {
        self.dependencies.finish(task);
        for input in std::mem::take(&mut self.tasks[task].inputs) {
            let input = &mut self.tasks[input];
            input.readers_left -= 1;
            if input.readers_left == 0 && input.attachment.is_some() {
                (input.output, self.held) = (None, self.held - input.estimate.bytes);
            }
        }
    }
}

impl Vm {
    pub(super) async fn run_graphs(
        &self,
        graphs: &[Value],
        inputs: &[(Rc<str>, Value)],
    ) -> Outcome {
        let (monitor, holder) = &self.runtime.engine.turn;
        self.wait_at(monitor, "the engine", holder.clone(), || holder.get().is_none()).await;
        holder.set(Some(self.machine().current_thread()));
        let mut execution = Execution::default();
        let outcome = self.drive(graphs, inputs, &mut execution).await;
        // After a failure, nodes that are still running keep their memory until they end.
        let unfinished: Vec<Event> = execution.running.values().map(|&(event, _)| event).collect();
        if !unfinished.is_empty() {
            self.machine().wait("the nodes that are still running", &unfinished);
        }
        holder.set(None);
        self.signal(monitor, 1);
        outcome
    }

    async fn drive(
        &self,
        graphs: &[Value],
        inputs: &[(Rc<str>, Value)],
        execution: &mut Execution,
    ) -> Outcome {
        let engine = &self.runtime.engine;
        // Its workers are other streams, so the inputs, and the blocks that they will be given, must be settled.
        if self.machine().is_in_use() {
            self.wait_for_stream(self.current_stream(), ", before the graph runs");
            self.take_turns().await;
        }
        for (place, graph) in graphs.iter().enumerate() {
            let mut own = object(graph)?;
            self.charge((1 + own.graph.nodes().len() as u64) * cost::EVENT)?;
            let fed = inputs
                .iter()
                .map(|(name, value)| Ok((own.id(&(&**name).into())?, value.tensor()?)))
                .collect::<Outcome<_>>()?;
            own.prepare(self, &fed)?;
            execution.submit(place, &own, &fed);
        }
        let start = self.machine().now();
        execution.held = execution.held.saturating_add(engine.scratch_bytes());
        execution.peak = execution.held;
        loop {
            while let Some((task, worker)) = execution.next(engine.workers.get()) {
                let key = self.launch_node(execution, task, worker).await?;
                let (place, id, _) = execution.tasks[task].place;
                object(&graphs[place])?
                    .bound
                    .iter_mut()
                    .for_each(|bound| bound.keys.extend(key.map(|key| (id, key))));
                self.take_turns().await;
            }
            let Some(((_, task), (event, worker))) = execution.running.pop_first() else { break };
            self.machine().wait(&execution.tasks[task].name, &[event]);
            self.take_turns().await;
            execution.taken.remove(&worker);
            execution.finish(task);
            self.bury().await?;
            self.give_host_a_turn().await?;
        }
        let (duration, scratch) = (self.machine().now() - start, engine.scratch_bytes());
        self.machine().recorder().graphs_ran(duration, execution.peak, scratch, execution.growths);
        Ok(Value::record([
            ("seconds", Value::Float(duration as f64 / 1e9)),
            ("peak_bytes", execution.peak.into()),
            ("scratch_bytes", scratch.into()),
            ("scratch_allocations", u64::from(execution.growths).into()),
        ]))
    }

    /// Gives the key that the node drew, if it holds a generator.
    async fn launch_node(
        &self,
        execution: &mut Execution,
        id: usize,
        worker: (Context, usize),
    ) -> Outcome<Option<u32>> {
        let (engine, context) = (&self.runtime.engine, worker.0);
        let Estimate { bytes, multiply_adds, scratch, conversion, .. } =
            execution.tasks[id].estimate;
        let Attachment { holdings, placement, .. } =
            execution.tasks[id].attachment.clone().expect("only operators are launched");
        let (mut writes, mut key) = (Vec::new(), None);
        for (index, holding) in holdings.iter().enumerate() {
            if holding.resource.kind != ResourceKind::Temp {
                key = Some(engine.manager().draw(holding.resource));
                continue;
            }
            let converts = placement.mode == Mode::Fallback && index + 1 == holdings.len();
            let wanted = if converts { conversion } else { scratch };
            self.grow_space(execution, holding.resource, wanted).await?;
            writes.push((holding.resource, wanted));
        }
        let output = self.allocate(home(context), bytes, &execution.tasks[id].name)?;
        execution.held = execution.held.saturating_add(bytes);
        execution.peak = execution.peak.max(execution.held);
        let spaces = engine.spaces.borrow();
        let scratch = writes
            .into_iter()
            .filter_map(|(space, bytes)| Some(bytes_of(spaces.get(&space)?, bytes)));
        let writes = scratch.chain([bytes_of(&output, bytes)]).collect();
        let (task, mut fetched, mut reads) = (&execution.tasks[id], 0, Vec::new());
        for input in task.inputs.iter().map(|&input| &execution.tasks[input]) {
            let (block, from) = input.output.as_ref().expect("an output outlives its readers");
            reads.push(input.fed.clone().unwrap_or_else(|| bytes_of(block, input.estimate.bytes)));
            fetched = input
                .estimate
                .bytes
                .saturating_mul((*from != context && (from.is_gpu() || context.is_gpu())).into())
                .saturating_add(fetched);
        }
        let add_lane =
            || self.machine().add_lane(&format!("{context} #{}", worker.1 + 1), context.is_gpu());
        let lane = *engine.lanes.borrow_mut().entry(worker).or_insert_with(add_lane);
        let mut machine = self.machine();
        let (event, end) = machine.launch_on_lane(
            lane,
            &task.name,
            Kernel::Modelled { reads, writes, multiply_adds },
            fetched,
        );
        machine.recorder().node_launched(task.place.2);
        execution.running.insert((end, id), (event, worker));
        execution.tasks[id].output = Some((output, context));
        Ok(key)
    }

    async fn grow_space(
        &self,
        execution: &mut Execution,
        space: Resource,
        bytes: u64,
    ) -> Outcome<()> {
        let engine = &self.runtime.engine;
        let Growth::Grows { from } = engine.manager().grow(space, bytes) else { return Ok(()) };
        engine.spaces.borrow_mut().remove(&space);
        self.bury().await?;
        let place = if space.owner.is_gpu() { Place::Unpooled } else { Place::Host };
        let name = if space.owner.id() == 0 {
            format!("scratch {space}")
        } else {
            format!("scratch {space}, {}", space.owner)
        };
        let block =
            self.allocate(place, bytes, &name).inspect_err(|_| engine.manager().forget(space))?;
        engine.spaces.borrow_mut().insert(space, block);
        (execution.held, execution.growths) =
            (execution.held.saturating_add(bytes) - from, execution.growths + 1);
        Ok(())
    }
}

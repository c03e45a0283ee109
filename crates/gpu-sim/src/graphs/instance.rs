//! One graph as an engine holds it: its placements, its attachments and its variables.

use super::{GraphEngine, GraphSettings, notes};
use crate::{
    Block, DType, Failure, Kernel, MapOp, Number, Operand, OwnedView, Place, Sequence, price,
};
use millpond_core::graph::{
    Attachment, Context, Graph, Mode, Node, Pass, Placement, Resource, Shapes,
};
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

/// What a program chose for one node.
#[derive(Debug, Clone, Copy, Default)]
pub struct NodeChoice {
    /// Where it runs, if not where its graph does.
    pub context: Option<Context>,
    /// How it is dispatched, if not as its inputs suggest.
    pub mode: Option<Mode>,
}

/// A graph that a [`GraphEngine`] can run.
pub struct GraphInstance {
    name: String,
    pub(super) graph: Graph,
    ids: FxHashMap<String, usize>,
    context: Context,
    choices: FxHashMap<usize, NodeChoice>,
    /// From its first attachment on, after which it cannot grow.
    pub(super) bound: Option<Bound>,
}

pub(super) struct Bound {
    pub shapes: Shapes,
    /// Its first node's row in the recording.
    pub first_row: u32,
    pub attachments: Vec<Option<Attachment>>,
    /// Each variable's block, once it has run. A context's parameters share one.
    pub variables: FxHashMap<usize, Stored>,
    /// The key that each random operator last drew.
    pub keys: FxHashMap<usize, u32>,
}

/// A node's output, and where it is.
#[derive(Clone)]
pub(super) struct Stored {
    pub block: Rc<Block>,
    pub context: Context,
}

pub(super) fn home(context: Context) -> Place {
    if context.is_gpu() { Place::Device } else { Place::Host }
}

impl GraphInstance {
    /// In the order of their ids.
    pub fn nodes(&self) -> &[Node] {
        self.graph.nodes()
    }

    /// The id of the node with this name.
    pub fn id(&self, name: &str) -> Result<usize, Failure> {
        let missing = || Failure::BadArgument(format!("{} has no node '{name}'", self.name));
        self.ids.get(name).copied().ok_or_else(missing)
    }

    /// Adds a node, and gives its id. A graph that has been attached can gain none.
    pub fn push(&mut self, node: Node) -> Result<usize, Failure> {
        let name = node.name.clone();
        if self.bound.is_some() {
            let message = format!("{} has been attached, and can gain no more nodes", self.name);
            return Err(Failure::Library(message));
        }
        if self.ids.contains_key(&name) {
            return Err(Failure::BadArgument(format!("{} already has a node '{name}'", self.name)));
        }
        let id = self.graph.push(node).map_err(|error| Failure::Limit(error.to_string()))?;
        self.ids.insert(name, id);
        Ok(id)
    }

    /// Adds to what was chosen for a node. It counts from the next attachment.
    pub fn choose(&mut self, id: usize, choice: NodeChoice) {
        let own = self.choices.entry(id).or_default();
        own.context = choice.context.or(own.context);
        own.mode = choice.mode.or(own.mode);
    }

    /// What the node holds.
    pub fn resources(&self, id: usize) -> Vec<Resource> {
        let holdings = self.attachment(id).into_iter().flat_map(|attachment| &attachment.holdings);
        holdings.map(|holding| holding.resource).collect()
    }

    fn attachment(&self, id: usize) -> Option<&Attachment> {
        self.bound.as_ref()?.attachments[id].as_ref()
    }

    fn placement(&self, id: usize, overrides: &GraphSettings) -> Placement {
        let is_this = |graph: &str, node: &str| graph == self.name && node == self.nodes()[id].name;
        if let Some((.., placement)) = overrides.nodes.iter().find(|own| is_this(&own.0, &own.1)) {
            return *placement;
        }
        let choice = self.choices.get(&id).copied().unwrap_or_default();
        Placement {
            context: overrides.context.or(choice.context).unwrap_or(self.context),
            mode: choice.mode.unwrap_or_else(|| self.graph.default_mode(id)),
        }
    }

    /// An input takes the shape of what it is fed, and must keep one that it has.
    fn accept_shape(&mut self, id: usize, given: &[u64]) -> Result<(), Failure> {
        let node = &self.nodes()[id];
        let name = node.name.clone();
        if !node.is_variable() {
            return Err(Failure::BadArgument(format!("'{name}' is an operator, not an input")));
        }
        let own =
            self.bound.as_ref().map(|bound| &bound.shapes.0[id].shape).or(node.shape.as_ref());
        if let Some(own) = own.filter(|own| own[..] != *given) {
            let message = format!("'{name}' has the shape {own:?}, and the tensor {given:?}");
            return Err(Failure::BadArgument(message));
        }
        self.graph.set_shape(&name, given.to_vec());
        Ok(())
    }
}

/// The variables that one block holds: an input, or all of a context's parameters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    context: Context,
    input: Option<usize>,
}

impl GraphEngine {
    /// `context` is where its nodes run unless something else is chosen.
    pub fn instance(
        &self,
        name: &str,
        graph: Graph,
        context: Context,
    ) -> Result<GraphInstance, Failure> {
        self.simulation.charge((1 + graph.nodes().len() as u64) * price::EVENT)?;
        Ok(GraphInstance {
            name: name.to_owned(),
            ids: graph.nodes().iter().map(|node| node.name.clone()).zip(0..).collect(),
            graph,
            context,
            choices: FxHashMap::default(),
            bound: None,
        })
    }

    /// The shape of a node's output.
    pub fn shape(&self, instance: &GraphInstance, id: usize) -> Result<Vec<u64>, Failure> {
        if let Some(bound) = &instance.bound {
            return Ok(bound.shapes.0[id].shape.clone());
        }
        self.simulation.charge(instance.nodes().len() as u64 * price::EVENT)?;
        Ok(Shapes::of(&instance.graph).0.swap_remove(id).shape)
    }

    fn bind(&self, instance: &GraphInstance) -> Result<Bound, Failure> {
        let GraphInstance { name, graph, .. } = instance;
        self.simulation.charge(graph.nodes().len() as u64 * price::EVENT)?;
        let shapes = Shapes::of(graph);
        for note in notes::assumptions(graph, &shapes, self.resources.borrow_mut().registry()) {
            self.simulation.note(&format!("In {name}, Millpond {note}."));
        }
        let first_row = self.simulation.machine().recorder().graph_bound(name, graph, &shapes);
        Ok(Bound {
            shapes,
            first_row,
            attachments: vec![None; graph.nodes().len()],
            variables: FxHashMap::default(),
            keys: FxHashMap::default(),
        })
    }

    /// Runs the pass over a range of node ids, with an empty cache.
    pub fn attach(&self, instance: &mut GraphInstance, ids: Range<usize>) -> Result<(), Failure> {
        if instance.bound.is_none() {
            instance.bound = Some(self.bind(instance)?);
        }
        let mut resources = self.resources.borrow_mut();
        let number = resources.passes;
        resources.passes += 1;
        let is_private = self.overrides.private_scratch.unwrap_or(resources.has_private_scratch);
        let (registry, manager) = resources.registry_and_manager(&self.overrides);
        let mut pass = Pass::new(registry, manager, is_private);
        for id in ids {
            self.simulation.charge(price::OBJECT)?;
            let node = &instance.nodes()[id];
            let attachment =
                pass.visit(node, instance.placement(id, &self.overrides)).map_err(|error| {
                    Failure::Library(format!("{} ({}): {error}", node.name, node.op))
                })?;
            let bound = instance.bound.as_mut().expect("it was just bound");
            if let Some(attachment) = &attachment {
                let row = bound.first_row + id as u32;
                self.simulation.machine().recorder().attached(row, number, attachment);
            }
            bound.attachments[id] = attachment;
        }
        Ok(())
    }

    /// Makes a graph ready to run on the inputs that are fed, by id.
    pub(super) fn prepare(
        &self,
        instance: &mut GraphInstance,
        fed: &BTreeMap<usize, &OwnedView>,
    ) -> Result<(), Failure> {
        for (&id, tensor) in fed {
            instance.accept_shape(id, &tensor.view.shape)?;
        }
        self.attach_the_rest(instance)?;
        self.load_variables(instance, fed)
    }

    /// One pass for each run of nodes that has had none.
    fn attach_the_rest(&self, instance: &mut GraphInstance) -> Result<(), Failure> {
        let count = instance.nodes().len();
        if instance.bound.is_none() {
            self.attach(instance, 0..count)?;
        }
        for start in 0..count {
            if instance.attachment(start).is_none() && !instance.nodes()[start].is_variable() {
                let end = (start..count).find(|&id| instance.attachment(id).is_some());
                self.attach(instance, start..end.unwrap_or(count))?;
            }
        }
        Ok(())
    }

    /// Allocates the variables that have no block and are not fed, each where its first reader is.
    fn load_variables(
        &self,
        instance: &mut GraphInstance,
        fed: &BTreeMap<usize, &OwnedView>,
    ) -> Result<(), Failure> {
        let nodes = instance.graph.nodes();
        let bound = instance.bound.as_mut().expect("attaching binds");
        let mut groups = BTreeMap::<Group, Vec<usize>>::new();
        let mut seen = BTreeSet::new();
        for (reader, attachment) in nodes.iter().zip(&bound.attachments) {
            let Some(attachment) = attachment else { continue };
            for &id in &reader.inputs {
                let has_block = fed.contains_key(&id) || bound.variables.contains_key(&id);
                if nodes[id].is_variable() && !has_block && seen.insert(id) {
                    let input = (!bound.shapes.0[id].is_parameter).then_some(id);
                    let group = Group { context: attachment.placement.context, input };
                    groups.entry(group).or_default().push(id);
                }
            }
        }
        for (Group { context, input }, ids) in groups {
            let sizes = ids.iter().map(|&id| bound.shapes.0[id].bytes);
            let bytes = sizes.fold(0, u64::saturating_add).min(1 << 60);
            let name = input.map_or("weights", |id| &nodes[id].name);
            let block = self.simulation.allocate(home(context), bytes, name)?;
            let writes = vec![block.elements(DType::U8)];
            let load = Kernel::Modelled { reads: Vec::new(), writes, multiply_adds: 0 };
            self.simulation.machine().take_as_done("load", load);
            let stored = Stored { block, context };
            bound.variables.extend(ids.into_iter().map(|id| (id, stored.clone())));
        }
        Ok(())
    }

    /// A dropout's mask, or a uniform or normal sampler's standard numbers, from the last run, in
    /// pageable memory. With `count`, only the first so many.
    pub fn drawn(
        &self,
        instance: &GraphInstance,
        id: usize,
        count: Option<u64>,
    ) -> Result<OwnedView, Failure> {
        let node = &instance.nodes()[id];
        let drew = instance.bound.as_ref().and_then(|bound| Some((bound, *bound.keys.get(&id)?)));
        let Some((bound, key)) = drew else {
            return Err(Failure::BadArgument(format!(
                "'{}' has drawn no random numbers: it holds no generator, or has not run",
                node.name
            )));
        };
        let sequence = match node.rule.rsplit('_').next() {
            Some("normal") => Sequence::Normal { key },
            Some("uniform" | "Dropout") => Sequence::Uniform { key },
            _ => {
                return Err(Failure::NotModelled(format!(
                    "The distribution of `{}` is not modelled. Dropout, uniform and normal are.",
                    node.op
                )));
            }
        };
        let all = &bound.shapes.0[id];
        let shape = count.map_or(all.shape.clone(), |count| vec![count.min(all.bytes / 4)]);
        let numbers =
            self.simulation.allocate_view(Place::Pageable, DType::F32, &shape, "drawn")?;
        self.simulation.launch("drawn", Kernel::Generate { sequence, out: numbers.view.clone() });
        if node.rule != "Dropout" {
            return Ok(numbers);
        }
        let mask = self.simulation.allocate_view(Place::Pageable, DType::Bool, &shape, "drawn")?;
        let threshold = Number::Float(node.real("p").unwrap_or(0.5));
        let compare = Kernel::Map {
            op: MapOp::GreaterEqual,
            compute: DType::F32,
            inputs: vec![Operand::Tensor(numbers.view), Operand::Number(threshold)],
            out: mask.view.clone(),
        };
        self.simulation.launch("drawn", compare);
        Ok(mask)
    }
}

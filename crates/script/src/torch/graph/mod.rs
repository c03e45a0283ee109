//! Graphs from a scenario: building and loading them, and the pass.

mod engine;
mod settings;

pub(super) use engine::Engine;
pub(super) use settings::ENTRIES as SETTINGS;
pub use settings::GraphSettings;

use super::handle::Handle;
use super::tensor::{Storage, sizes};
use crate::fault::{Fault, Outcome, Refusal, exception, raise};
use crate::library::{Args, Entry, function, property, waiting};
use crate::value::Value;
use crate::vm::{Vm, cost};
use millpond_core::graph::{
    Attachment, Context, Graph, Mode, Node, Pass, Placement, Shapes, VARIABLE,
};
use millpond_gpu_sim::{DType, Kernel, MapOp, Number, Operand, Place, Sequence};
use rustc_hash::FxHashMap;
use std::cell::{RefCell, RefMut};
use std::rc::Rc;

pub(crate) struct GraphObject {
    name: String,
    graph: Graph,
    ids: FxHashMap<String, usize>,
    context: Context,
    /// What the program chose for single nodes.
    choices: FxHashMap<usize, (Option<Context>, Option<Mode>)>,
    /// From its first attachment on, after which it cannot grow.
    bound: Option<Bound>,
}

struct Bound {
    shapes: Shapes,
    first_row: u32,
    attachments: Vec<Option<Attachment>>,
    /// Each variable's block and context, once it has run. A context's parameters share one block.
    variables: FxHashMap<usize, (Rc<Storage>, Context)>,
    /// The key that each random operator last drew.
    keys: FxHashMap<usize, u32>,
}

pub(super) const ENTRIES: &[Entry] = &[
    function(
        "millpond: Graph",
        "name='graph', *, context='cpu'",
        "An empty graph, whose nodes go by their names.",
        |vm, a| {
            wrap(
                vm,
                a["name"].given().map_or(Ok("graph"), Value::str)?,
                Graph::default(),
                &a["context"],
            )
        },
    )
    .constructor(),
    function(
        "millpond: load_graph",
        "file, *, context='cpu', shapes=None",
        "A graph from MXNet symbol JSON or ONNX. `shapes` is a dict by the names of inputs.",
        load,
    ),
    function(
        "Graph: variable",
        "self, name, shape=None, *, sparse=False",
        "Adds an input or a weight, and gives its name. An operator that reads a sparse one falls back.",
        |vm, a| {
            let mut node = Node::new(a["name"].str()?, VARIABLE, Vec::new());
            node.shape = a["shape"].given().map(shape).transpose()?;
            node.attributes.extend(
                a["sparse"].flag().then(|| ("__storage_type__".to_owned(), "1".to_owned())),
            );
            object(&a[0])?.push(vm, node).map(|_| a["name"].clone())
        },
    ),
    waiting(
        "Graph: add",
        "self, op, *inputs, name=None, context=None, mode=None, **attributes",
        "Adds an operator with MXNet's attributes, and gives its name. `scratch=BYTES` replaces the modelled scratch.",
        |vm, a| Box::pin(add(vm, a)),
    ),
    function(
        "Graph: place",
        "self, node, *, context=None, mode=None",
        "Sets a node's context, such as `'gpu(1)'`, or its mode: `'dense'`, `'sparse-aware'`, `'fallback'` or `'undefined'`. It counts from the next `attach`.",
        |_, a| {
            let mut own = object(&a[0])?;
            let id = own.id(&a["node"])?;
            own.choose(id, a).map(Value::from)
        },
    ),
    function(
        "Graph: attach",
        "self, start=0, end=None",
        "Runs the pass over a range of node ids, with an empty cache.",
        |vm, a| {
            let mut own = object(&a[0])?;
            let count = own.graph.nodes().len() as i64;
            match (a["start"].int_or(0)?, a["end"].int_or(count)?) {
                (start, end) if 0 <= start && start <= end && end <= count => {
                    own.attach(vm, start as usize..end as usize).map(Value::from)
                }
                (start, end) => raise!(
                    IndexError,
                    "the range {start}..{end} is not within the graph's {count} nodes"
                ),
            }
        },
    ),
    waiting(
        "Graph: run",
        "self, **inputs",
        "Attaches it if need be, runs it and waits. Gives a dict of `seconds`, `peak_bytes`, `scratch_bytes` and `scratch_allocations`.",
        |vm, a| Box::pin(vm.run_graphs(std::slice::from_ref(&a[0]), &a.rest.keywords)),
    ),
    waiting("millpond: run_graphs", "*graphs", "As `run`, for several graphs at once.", |vm, a| {
        Box::pin(vm.run_graphs(&a.rest.positional, &[]))
    }),
    property("Graph: nodes", "The names of its nodes, in the order of their ids.", |vm, a| {
        let own = object(&a[0])?;
        vm.charge(own.graph.nodes().len() as u64 * cost::OBJECT)?;
        Ok(Value::list(own.graph.nodes().iter().map(|node| node.name.as_str().into()).collect()))
    }),
    function(
        "Graph: resources",
        "self, node",
        "What the node holds, such as `['P1', 'T0']`.",
        |_, a| {
            let own = object(&a[0])?;
            let id = own.id(&a["node"])?;
            let holdings = own
                .bound
                .iter()
                .flat_map(|bound| &bound.attachments[id])
                .flat_map(|attachment| &attachment.holdings);
            Ok(Value::list(
                holdings.map(|holding| holding.resource.to_string().as_str().into()).collect(),
            ))
        },
    ),
    function("Graph: shape", "self, node", "The shape of the node's output.", |vm, a| {
        let own = object(&a[0])?;
        let id = own.id(&a["node"])?;
        let shape = match &own.bound {
            Some(bound) => bound.shapes.0[id].shape.clone(),
            None => vm
                .charge(own.graph.nodes().len() as u64 * cost::EVENT)
                .map(|()| Shapes::of(&own.graph).0.swap_remove(id).shape)?,
        };
        Ok(Value::tuple(shape.into_iter().map(Value::from).collect()))
    }),
    function(
        "Graph: drawn",
        "self, node, count=None",
        "A dropout's mask, or a uniform or normal sampler's standard numbers, from the last run, on the CPU. With `count`, only the first so many.",
        drawn,
    ),
];

fn object(value: &Value) -> Outcome<RefMut<'_, GraphObject>> {
    match value.handle() {
        Some(Handle::Graph(graph)) => Ok(graph.borrow_mut()),
        _ => raise!(TypeError, "expected a millpond.Graph, not {}", value.type_name()),
    }
}

fn context(value: &Value) -> Outcome<Option<Context>> {
    let parse = |text: &str| {
        Context::parse(text).ok_or_else(|| {
            exception!(ValueError, "'{text}' is not a context such as 'cpu', 'gpu' or 'gpu(1)'")
        })
    };
    value.given().map(|text| parse(text.str()?)).transpose()
}

fn shape(value: &Value) -> Outcome<Vec<u64>> {
    sizes(std::slice::from_ref(value)).map(|sizes| sizes.to_vec())
}

fn wrap(vm: &Vm, name: &str, graph: Graph, chosen: &Value) -> Outcome {
    vm.charge_text(name.len())?;
    vm.charge((1 + graph.nodes().len() as u64) * cost::EVENT)?;
    let ids = graph.nodes().iter().enumerate().map(|(id, node)| (node.name.clone(), id)).collect();
    let context = context(chosen)?.unwrap_or(Context::cpu(0));
    let own = GraphObject {
        name: name.to_owned(),
        graph,
        ids,
        context,
        choices: FxHashMap::default(),
        bound: None,
    };
    Ok(Handle::Graph(Box::new(RefCell::new(own))).into())
}

fn load(vm: &Vm, a: &Args) -> Outcome {
    let (file, refuse) =
        (a["file"].str()?, |message: String| Fault::refused(Refusal::BadSetting, message));
    vm.charge(1_000 * cost::EVENT)?;
    let open = vm
        .runtime
        .engine
        .open_graph
        .as_ref()
        .ok_or_else(|| refuse(format!("{file}: no file can be opened here")))?;
    let mut graph = open(file).map_err(refuse)?;
    let given = match a["shapes"].given() {
        Some(Value::Dict(dict)) => dict
            .entries
            .borrow()
            .iter()
            .map(|(name, sizes)| Ok((name.value().str()?.to_owned(), shape(sizes)?)))
            .collect(),
        Some(other) => raise!(TypeError, "shapes must be a dict, not {}", other.type_name()),
        None => Ok(Vec::new()),
    };
    for (name, sizes) in given?.into_iter().chain(vm.runtime.engine.overrides.shapes.clone()) {
        if !graph.set_shape(&name, sizes) {
            let estimates = Shapes::of(&graph).0;
            let inputs = graph
                .nodes()
                .iter()
                .zip(estimates)
                .filter(|(node, estimate)| node.is_variable() && !estimate.is_parameter);
            let inputs: Vec<&str> = inputs.map(|(node, _)| node.name.as_str()).take(8).collect();
            return Err(refuse(format!(
                "{file} has no variable `{name}`. Its inputs are: {}",
                inputs.join(", ")
            )));
        }
    }
    wrap(vm, file, graph, &a["context"])
}

async fn add(vm: &Vm, a: &Args) -> Outcome {
    let mut node = Node::new(String::new(), a["op"].str()?, Vec::new());
    for (key, value) in &a.rest.keywords {
        let text = vm.str(value).await?;
        vm.charge_text(text.len())?;
        node.attributes.insert(key.to_string(), text);
    }
    let mut own = object(&a[0])?;
    node.inputs = a.rest.positional.iter().map(|input| own.id(input)).collect::<Outcome<_>>()?;
    let numbered =
        || format!("{}{}", node.op.to_lowercase().trim_start_matches('_'), own.graph.nodes().len());
    node.name =
        a["name"].given().map_or_else(|| Ok(numbered()), |name| name.str().map(str::to_owned))?;
    let name = node.name.as_str().into();
    if node.attributes.contains_key("scratch")
        && !node.real("scratch").is_some_and(|bytes| bytes >= 0.0)
    {
        return raise!(ValueError, "scratch must be a number of bytes, 0 or more");
    }
    let choice = choice(a)?;
    let id = own.push(vm, node)?;
    own.choices.insert(id, choice);
    Ok(name)
}

fn choice(a: &Args) -> Outcome<(Option<Context>, Option<Mode>)> {
    let named = |text: &str| {
        let complaint = || {
            exception!(
                ValueError,
                "'{text}' is not a mode: choose 'dense', 'sparse-aware', 'fallback' or 'undefined'"
            )
        };
        Mode::ALL.iter().copied().find(|mode| mode.name() == text).ok_or_else(complaint)
    };
    Ok((context(&a["context"])?, a["mode"].given().map(|text| named(text.str()?)).transpose()?))
}

fn drawn(vm: &Vm, a: &Args) -> Outcome {
    let own = object(&a[0])?;
    let id = own.id(&a["node"])?;
    let node = &own.graph.nodes()[id];
    let Some((bound, &key)) =
        own.bound.as_ref().and_then(|bound| Some((bound, bound.keys.get(&id)?)))
    else {
        return raise!(
            ValueError,
            "'{}' has drawn no random numbers: it holds no generator, or has not run",
            node.name
        );
    };
    let sequence = match node.rule.rsplit('_').next() {
        Some("normal") => Sequence::Normal { key },
        Some("uniform" | "Dropout") => Sequence::Uniform { key },
        _ => {
            return Err(Fault::not_modelled(
                &format!("The distribution of `{}`", node.op),
                "Dropout, uniform and normal are.",
            ));
        }
    };
    let all = &bound.shapes.0[id];
    let first = a["count"]
        .given()
        .map(shape)
        .transpose()?
        .map(|count| vec![count.first().map_or(0, |&count| count.min(all.bytes / 4))]);
    let numbers =
        vm.new_tensor(first.as_ref().unwrap_or(&all.shape), DType::F32, Place::Pageable, "drawn")?;
    vm.dispatch("drawn", &numbers.view, Kernel::Generate { sequence, out: numbers.view.clone() });
    if node.rule != "Dropout" {
        return Ok(numbers.into());
    }
    let mask = vm.new_tensor(&numbers.view.shape, DType::Bool, Place::Pageable, "drawn")?;
    let inputs = vec![
        Operand::Tensor(numbers.view),
        Operand::Number(Number::Float(node.real("p").unwrap_or(0.5))),
    ];
    vm.dispatch(
        "drawn",
        &mask.view,
        Kernel::Map {
            op: MapOp::GreaterEqual,
            compute: DType::F32,
            inputs,
            out: mask.view.clone(),
        },
    );
    Ok(mask.into())
}

impl GraphObject {
    fn id(&self, name: &Value) -> Outcome<usize> {
        let name = name.str()?;
        self.ids
            .get(name)
            .copied()
            .ok_or_else(|| exception!(ValueError, "{} has no node '{name}'", self.name))
    }

    fn push(&mut self, vm: &Vm, node: Node) -> Outcome<usize> {
        vm.charge(2 * cost::EVENT + node.inputs.len() as u64)?;
        vm.charge_text(2 * (node.name.len() + node.op.len()))?;
        if self.bound.is_some() {
            return raise!(
                RuntimeError,
                "{} has been attached, and can gain no more nodes",
                self.name
            );
        }
        if self.ids.contains_key(&node.name) {
            return raise!(ValueError, "{} already has a node '{}'", self.name, node.name);
        }
        let name = node.name.clone();
        let id = self.graph.push(node).map_err(|error| Fault::limit(error.to_string()))?;
        self.ids.insert(name, id);
        Ok(id)
    }

    fn choose(&mut self, id: usize, a: &Args) -> Outcome<()> {
        let (context, mode) = choice(a)?;
        let choice = self.choices.entry(id).or_default();
        *choice = (context.or(choice.0), mode.or(choice.1));
        Ok(())
    }

    fn placement(&self, id: usize, overrides: &GraphSettings) -> Placement {
        let (context, mode) = self.choices.get(&id).copied().unwrap_or_default();
        let own = overrides
            .nodes
            .iter()
            .find(|(graph, node, _)| *graph == self.name && *node == self.graph.nodes()[id].name);
        let context = overrides.context.or(context).unwrap_or(self.context);
        own.map_or_else(
            || Placement { context, mode: mode.unwrap_or_else(|| self.graph.default_mode(id)) },
            |(.., placement)| *placement,
        )
    }

    fn bind(&mut self, vm: &Vm) -> Outcome<()> {
        let nodes = self.graph.nodes();
        vm.charge(nodes.len() as u64 * cost::EVENT)?;
        let shapes = Shapes::of(&self.graph);
        let listed = |wanted: &dyn Fn(usize) -> Option<String>| {
            let mut names: Vec<String> = (0..nodes.len()).filter_map(wanted).collect();
            let mut seen = std::collections::BTreeSet::new();
            names.retain(|name| seen.insert(name.clone()));
            let more = names.len().saturating_sub(5);
            names.splice(names.len().min(5).., (more > 0).then(|| format!("{more} more")));
            Some(names.join(", ")).filter(|text| !text.is_empty())
        };
        let guessed = |id: usize, is_variable: bool| {
            (shapes.0[id].is_guess && nodes[id].is_variable() == is_variable)
                .then_some(&nodes[id].name)
        };
        let registry = vm.runtime.engine.registry.borrow();
        let notes = [
            listed(&|id| {
                guessed(id, true).map(|name| {
                    format!("{name} as {}", shapes.0[id].shape.iter().map(u64::to_string).collect::<Vec<_>>().join("×"))
                })
            })
            .map(|list| format!("assumes the shape of {list}")),
            listed(&|id| guessed(id, false).cloned())
                .map(|list| format!("cannot work out the shape of {list}, and takes the first input's. An attribute may be missing or misspelt")),
            listed(&|id| (!nodes[id].is_variable() && !registry.knows(&nodes[id])).then(|| nodes[id].op.clone()))
                .map(|list| format!("knows no rule for {list}, so it attaches nothing there")),
        ];
        notes
            .into_iter()
            .flatten()
            .for_each(|note| vm.runtime.note(&format!("In {}, Millpond {note}.", self.name)));
        let first_row = vm.machine().recorder().graph_bound(&self.name, &self.graph, &shapes);
        let (attachments, variables, keys) =
            (vec![None; nodes.len()], Default::default(), Default::default());
        self.bound = Some(Bound { shapes, first_row, attachments, variables, keys });
        Ok(())
    }

    fn attach(&mut self, vm: &Vm, range: std::ops::Range<usize>) -> Outcome<()> {
        if self.bound.is_none() {
            self.bind(vm)?;
        }
        let engine = &vm.runtime.engine;
        let (registry, mut manager, number) = (
            engine.registry.borrow(),
            engine.manager(),
            engine.passes.replace(engine.passes.get() + 1),
        );
        let mut pass = Pass::new(
            &registry,
            &mut manager,
            engine.overrides.private_scratch.unwrap_or(engine.is_private.get()),
        );
        for id in range {
            vm.charge(cost::OBJECT)?;
            let (node, placement) =
                (&self.graph.nodes()[id], self.placement(id, &engine.overrides));
            let attachment = pass.visit(node, placement).map_err(|error| {
                exception!(RuntimeError, "{} ({}): {error}", node.name, node.op)
            })?;
            let bound = self.bound.as_mut().expect("it was just bound");
            attachment.iter().for_each(|attachment| {
                vm.machine().recorder().attached(bound.first_row + id as u32, number, attachment)
            });
            bound.attachments[id] = attachment;
        }
        Ok(())
    }
}

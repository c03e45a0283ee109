//! Building, loading and running static graphs.

use super::arguments::shape;
use crate::session::{OrRaise, Simulated};
use crate::torch::bridge;
use millpond_core::graph::{self, Context, Mode, Node, VARIABLE};
use millpond_gpu_sim::{Feed, GraphInstance, NodeChoice};
use millpond_python::{
    Class, Dict, Fault, FromArgument, Keywords, NativeClass, Object, Outcome, Payload, Refusal,
    Rest, Value, Vm, cost, exception, natives, ops, raise,
};
use std::cell::RefCell;
use std::rc::Rc;

struct Graph(RefCell<GraphInstance>);

pub(super) static GRAPH: NativeClass = NativeClass::new("millpond", "Graph", &[MEMBERS])
    .doc("An empty graph, whose nodes go by their names.");

impl Payload for Graph {
    fn class() -> &'static NativeClass {
        &GRAPH
    }
}

impl Graph {
    fn id(&self, name: &str) -> Outcome<usize> {
        self.0.borrow().id(name).or_raise()
    }

    fn node_count(&self) -> usize {
        self.0.borrow().nodes().len()
    }

    fn push(&self, vm: &Vm, node: Node) -> Outcome<usize> {
        vm.charge(2 * cost::EVENT + node.inputs.len() as u64)?;
        vm.charge_text(2 * (node.name.len() + node.op.len()))?;
        self.0.borrow_mut().push(node).or_raise()
    }
}

/// Text such as `'cpu'` or `'gpu(1)'`.
pub(super) struct ContextName(pub Context);

impl ContextName {
    fn or_cpu(name: Option<Self>) -> Context {
        name.map_or(Context::cpu(0), |name| name.0)
    }
}

impl<'a> FromArgument<'a> for ContextName {
    fn from_argument(_: &'a Vm, slot: &'a mut Value) -> Outcome<Self> {
        let text = slot.str()?;
        Context::parse(text).map(Self).ok_or_else(|| {
            exception!(ValueError, "'{text}' is not a context such as 'cpu', 'gpu' or 'gpu(1)'")
        })
    }
}

fn choice(context: Option<ContextName>, mode: Option<&str>) -> Outcome<NodeChoice> {
    let named = |text: &str| {
        Mode::ALL.iter().copied().find(|mode| mode.name() == text).ok_or_else(|| {
            exception!(
                ValueError,
                "'{text}' is not a mode: choose 'dense', 'sparse-aware', 'fallback' or 'undefined'"
            )
        })
    };
    Ok(NodeChoice { context: context.map(|name| name.0), mode: mode.map(named).transpose()? })
}

async fn run_together(vm: &Vm, graphs: &[&RefCell<GraphInstance>], feeds: &[Feed]) -> Outcome {
    let totals = vm.graphs().run(graphs, feeds).await.or_raise()?;
    Ok(Value::record([
        ("seconds", Value::Float(totals.duration as f64 / 1e9)),
        ("peak_bytes", totals.peak_bytes.into()),
        ("scratch_bytes", totals.scratch_bytes.into()),
        ("scratch_allocations", totals.scratch_allocations.into()),
    ]))
}

natives!(
    const MEMBERS: Natives;

    #[signature("cls, name='graph', *, context='cpu'")]
    fn __new__(
        vm: &Vm,
        class: Rc<Class>,
        name: Option<&str>,
        #[keyword] context: Option<ContextName>,
    ) -> Outcome {
        let name = name.unwrap_or("graph");
        vm.charge_text(name.len())?;
        let context = ContextName::or_cpu(context);
        let instance = vm.graphs().instance(name, graph::Graph::default(), context).or_raise()?;
        Ok(Object::with_payload(class, Graph(RefCell::new(instance))).into())
    }

    /// Adds an input or a weight, and gives its name. An operator that reads a sparse one falls
    /// back.
    fn variable(
        vm: &Vm,
        this: &Graph,
        name: &str,
        shape: Option<&Value>,
        #[keyword]
        #[default(false)]
        sparse: bool,
    ) -> Outcome<String> {
        let mut node = Node::new(name, VARIABLE, Vec::new());
        node.shape = shape.map(self::shape).transpose()?;
        if sparse {
            node.attributes.insert("__storage_type__".to_owned(), "1".to_owned());
        }
        this.push(vm, node).map(|_| name.to_owned())
    }

    /// Adds an operator with MXNet's attributes, and gives its name. `scratch=BYTES` replaces the
    /// modelled scratch.
    async fn add(
        vm: &Vm,
        this: &Graph,
        op: &str,
        inputs: Rest,
        name: Option<&str>,
        context: Option<ContextName>,
        mode: Option<&str>,
        attributes: Keywords,
    ) -> Outcome<String> {
        let mut node = Node::new(String::new(), op, Vec::new());
        for (key, value) in attributes.0 {
            let text = ops::str(vm, &value).await?;
            vm.charge_text(text.len())?;
            node.attributes.insert(key.to_string(), text);
        }
        node.inputs = inputs.0.iter().map(|input| this.id(input.str()?)).collect::<Outcome<_>>()?;
        let is_scratch_valid = node.real("scratch").is_some_and(|bytes| bytes >= 0.0);
        if node.attributes.contains_key("scratch") && !is_scratch_valid {
            return raise!(ValueError, "scratch must be a number of bytes, 0 or more");
        }
        let numbered =
            || format!("{}{}", op.to_lowercase().trim_start_matches('_'), this.node_count());
        let name = name.map_or_else(numbered, str::to_owned);
        node.name = name.clone();
        let choice = choice(context, mode)?;
        let id = this.push(vm, node)?;
        this.0.borrow_mut().choose(id, choice);
        Ok(name)
    }

    /// Sets a node's context, such as `'gpu(1)'`, or its mode: `'dense'`, `'sparse-aware'`,
    /// `'fallback'` or `'undefined'`. It counts from the next `attach`.
    fn place(
        _: &Vm,
        this: &Graph,
        node: &str,
        #[keyword] context: Option<ContextName>,
        mode: Option<&str>,
    ) -> Outcome<()> {
        let id = this.id(node)?;
        this.0.borrow_mut().choose(id, choice(context, mode)?);
        Ok(())
    }

    /// Runs the pass over a range of node ids, with an empty cache.
    fn attach(vm: &Vm, this: &Graph, #[default(0)] start: i64, end: Option<i64>) -> Outcome<()> {
        let count = this.node_count() as i64;
        let end = end.unwrap_or(count);
        if start < 0 || start > end || end > count {
            return raise!(
                IndexError,
                "the range {start}..{end} is not within the graph's {count} nodes"
            );
        }
        vm.graphs().attach(&mut this.0.borrow_mut(), start as usize..end as usize).or_raise()
    }

    /// Attaches it if need be, runs it and waits. Gives a dict of `seconds`, `peak_bytes`,
    /// `scratch_bytes` and `scratch_allocations`.
    async fn run(vm: &Vm, this: &Graph, inputs: Keywords) -> Outcome {
        let mut feeds = Vec::new();
        for (name, tensor) in &inputs.0 {
            feeds.push(Feed { name: name.to_string(), tensor: bridge::contents(tensor)? });
        }
        run_together(vm, &[&this.0], &feeds).await
    }

    /// The names of its nodes, in the order of their ids.
    #[property]
    fn nodes(vm: &Vm, this: &Graph) -> Outcome<Vec<String>> {
        vm.charge(this.node_count() as u64 * cost::OBJECT)?;
        Ok(this.0.borrow().nodes().iter().map(|node| node.name.clone()).collect())
    }

    /// What the node holds, such as `['P1', 'T0']`.
    fn resources(_: &Vm, this: &Graph, node: &str) -> Outcome<Vec<String>> {
        Ok(this.0.borrow().resources(this.id(node)?).iter().map(ToString::to_string).collect())
    }

    /// The shape of the node's output.
    fn shape(vm: &Vm, this: &Graph, node: &str) -> Outcome {
        let sizes = vm.graphs().shape(&this.0.borrow(), this.id(node)?).or_raise()?;
        Ok(Value::tuple(sizes.into_iter().map(Value::from).collect()))
    }

    /// A dropout's mask, or a uniform or normal sampler's standard numbers, from the last run, on
    /// the CPU. With `count`, only the first so many.
    fn drawn(vm: &Vm, this: &Graph, node: &str, count: Option<&Value>) -> Outcome {
        let count = count.map(shape).transpose()?.map(|sizes| sizes.first().copied().unwrap_or(0));
        let numbers = vm.graphs().drawn(&this.0.borrow(), this.id(node)?, count).or_raise()?;
        bridge::tensor(vm, numbers)
    }
);

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// A graph from MXNet symbol JSON or ONNX. `shapes` is a dict by the names of inputs.
    #[signature("file, *, context='cpu', shapes=None")]
    fn load_graph(
        vm: &Vm,
        file: &str,
        #[keyword] context: Option<ContextName>,
        shapes: Option<&Rc<Dict>>,
    ) -> Outcome<Graph> {
        vm.charge(1_000 * cost::EVENT)?;
        let opened = match &vm.options().open_graph {
            Some(open) => open(file),
            None => Err(format!("{file}: no file can be opened here")),
        };
        let graph = opened.map_err(|why| Fault::refused(Refusal::BadSetting, why))?;
        let mut given = Vec::new();
        for (name, sizes) in shapes.map(|shapes| shapes.entries()).unwrap_or_default() {
            given.push((name.value().str()?.to_owned(), shape(&sizes)?));
        }
        let instance = vm.graphs().load(file, graph, ContextName::or_cpu(context), &given);
        Ok(Graph(RefCell::new(instance.or_raise()?)))
    }

    /// As `run`, for several graphs at once.
    async fn run_graphs(vm: &Vm, graphs: Rest) -> Outcome {
        let mut instances = Vec::new();
        for value in &graphs.0 {
            let Some(Graph(instance)) = value.payload() else {
                return raise!(TypeError, "expected a millpond.Graph, not {}", value.type_name());
            };
            instances.push(instance);
        }
        run_together(vm, &instances, &[]).await
    }
);

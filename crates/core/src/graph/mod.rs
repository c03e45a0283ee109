//! MXNet's resource attachment: a graph, the pass that hands its operators scratch memory and
//! random generators, and the order in which an engine may then run them.
//!
//! ```
//! use millpond_core::graph::{
//!     Context, Mode, Node, Pass, Placement, Registry, Release, ResourceManager,
//! };
//!
//! let registry = Registry::new(Release::V1_3);
//! let mut manager = ResourceManager::default();
//! let mut pass = Pass::new(&registry, &mut manager, false);
//! let placement = Placement { context: Context::cpu(0), mode: Mode::Dense };
//! let mut visit = |name| pass.visit(&Node::new(name, "dot", Vec::new()), placement);
//! let first = visit("first")?.expect("not a variable");
//! let second = visit("second")?.expect("not a variable");
//! // They share one scratch space, so an engine cannot run them together.
//! assert_eq!(first.writes().len(), 1);
//! assert_eq!(first.writes(), second.writes());
//! # Ok::<(), millpond_core::graph::AttachError>(())
//! ```

mod dependencies;
mod pass;
mod registry;
mod resources;
mod shapes;

pub use dependencies::Dependencies;
pub use pass::{AttachError, Attachment, Holding, Mode, Pass, Placement, Source};
pub use registry::{ExtendedRule, Registry, Release, Rules};
pub use resources::{Context, Copies, Growth, Resource, ResourceKind, ResourceManager};
pub use shapes::{Estimate, Shapes};

use std::collections::BTreeMap;

/// An operator's parameters by name, as the text that MXNet would store.
pub type Attributes = BTreeMap<String, String>;

/// The operator of a variable.
pub const VARIABLE: &str = "null";
const MAX_RANK: usize = 16;
/// The most numbers that are read from an attribute, or kept of a constant.
pub const MAX_INTEGERS: usize = 4 * MAX_RANK;
/// The most nodes in one graph.
pub const MAX_NODES: usize = 200_000;

/// An operator or a variable. Nodes refer to each other by their places in the graph.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// What messages and settings call it.
    pub name: String,
    /// As its file or program names it.
    pub op: String,
    /// The MXNet operator whose rules apply.
    pub rule: String,
    /// Its parameters, such as `kernel`, by its own framework's names.
    pub attributes: Attributes,
    /// The nodes whose outputs it reads.
    pub inputs: Vec<usize>,
    /// For each of those, where the value comes from and goes. If empty, first outputs fill the
    /// operands in turn.
    pub ports: Vec<Port>,
    /// The nodes that it only has to follow.
    pub after: Vec<usize>,
    /// For a variable: its shape, if that is known.
    pub shape: Option<Vec<u64>>,
    /// For a variable: its values, if shapes may be computed from them.
    pub integers: Option<Vec<i64>>,
    /// For an operator of an ONNX model, whose shapes follow ONNX's rules.
    pub onnx: Option<OnnxOperator>,
}

/// The two ends of an edge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Port {
    /// Which output of the node that is read, from 0.
    pub output: usize,
    /// Which operand of the reader, from 0. An optional one before it may be left out.
    pub place: usize,
}

/// What the shapes of an ONNX operator depend on, besides its attributes and inputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OnnxOperator {
    /// The version of the standard operator set. `None` for an operator of another domain.
    pub opset: Option<i64>,
    /// For each of its outputs, whether the model asks for it.
    pub outputs: Vec<bool>,
}

impl Node {
    /// A node with no attributes, whose rule is `op` itself.
    pub fn new(name: impl Into<String>, op: &str, inputs: Vec<usize>) -> Self {
        Self {
            name: name.into(),
            op: op.to_owned(),
            rule: op.to_owned(),
            inputs,
            ..Self::default()
        }
    }

    /// Whether it is data or a parameter, rather than an operator.
    pub fn is_variable(&self) -> bool {
        self.rule == VARIABLE
    }

    /// The whole numbers in an attribute, such as `"(3, 3)"`, as far as any operator could use
    /// them.
    pub fn numbers(&self, attribute: &str) -> Vec<i64> {
        let text = self.attributes.get(attribute).map_or("", String::as_str);
        text.split(|c: char| !c.is_ascii_digit() && c != '-')
            .filter_map(|word| word.parse().ok())
            .take(MAX_INTEGERS)
            .collect()
    }

    /// The first whole number in an attribute, if it has one.
    pub fn number(&self, attribute: &str) -> Option<i64> {
        self.numbers(attribute).first().copied()
    }

    /// An attribute that is one real number; otherwise `None`.
    pub fn real(&self, attribute: &str) -> Option<f64> {
        self.attributes.get(attribute)?.trim().parse().ok()
    }

    /// Whether an attribute is `True`, `true` or `1`.
    pub fn flag(&self, attribute: &str) -> bool {
        self.attributes
            .get(attribute)
            .is_some_and(|text| matches!(text.as_str(), "True" | "true" | "1"))
    }

    fn check_rank(&self) -> Result<(), GraphError> {
        let rank = self.shape.as_ref().map_or(self.numbers("__assumed_shape__").len(), Vec::len);
        if rank > MAX_RANK { Err(GraphError::TooManyDimensions(self.name.clone())) } else { Ok(()) }
    }

    /// One for each input.
    fn ports(&self) -> impl Iterator<Item = Port> {
        (0..self.inputs.len())
            .map(|place| self.ports.get(place).copied().unwrap_or(Port { output: 0, place }))
    }

    fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.after).copied()
    }
}

/// Why some nodes do not make a graph.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// A node refers to one that is not there.
    #[error("`{node}` has the input `{input}`, which nothing produces")]
    Dangling {
        /// The name of the node that refers.
        node: String,
        /// What it refers to.
        input: String,
    },
    /// With the names along the cycle, up to eight of them.
    #[error("the graph has a cycle: {0}")]
    Cycle(String),
    /// There are more than [`MAX_NODES`].
    #[error("the graph passes the limit of 200,000 nodes")]
    TooLarge,
    /// The named node has more than 16 dimensions.
    #[error("`{0}` passes the limit of {MAX_RANK} dimensions")]
    TooManyDimensions(String),
}

/// Nodes, each after all that it depends on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Graph {
    nodes: Vec<Node>,
}

impl Graph {
    /// Nodes keep their order, except that one which comes after a consumer is moved before it.
    pub fn new(mut nodes: Vec<Node>) -> Result<Self, GraphError> {
        if nodes.len() > MAX_NODES {
            return Err(GraphError::TooLarge);
        }
        let dangling = |node: &Node| {
            Some((node.name.clone(), node.predecessors().find(|&input| input >= nodes.len())?))
        };
        if let Some((node, input)) = nodes.iter().find_map(dangling) {
            return Err(GraphError::Dangling { node, input: format!("node {input}") });
        }
        nodes.iter().try_for_each(Node::check_rank)?;
        let places = ordered(&nodes)?;
        for input in nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.after))
        {
            *input = places[*input];
        }
        let mut placed: Vec<_> = places.into_iter().zip(nodes).collect();
        placed.sort_by_key(|(place, _)| *place);
        Ok(Self { nodes: placed.into_iter().map(|(_, node)| node).collect() })
    }

    /// Gives the node's id.
    pub fn push(&mut self, node: Node) -> Result<usize, GraphError> {
        if let Some(input) = node.predecessors().find(|&input| input >= self.nodes.len()) {
            return Err(GraphError::Dangling {
                node: node.name.clone(),
                input: format!("node {input}"),
            });
        }
        if self.nodes.len() == MAX_NODES {
            return Err(GraphError::TooLarge);
        }
        node.check_rank()?;
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    /// By id.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// Says whether there is such a variable.
    pub fn set_shape(&mut self, name: &str, shape: Vec<u64>) -> bool {
        let variable = self.nodes.iter_mut().find(|node| node.is_variable() && node.name == name);
        variable.map(|node| node.shape = Some(shape)).is_some()
    }

    /// Fallback if it reads a sparse variable, and otherwise dense.
    pub fn default_mode(&self, id: usize) -> Mode {
        let is_sparse = |&input: &usize| {
            self.nodes[input].number("__storage_type__").is_some_and(|kind| kind > 0)
        };
        if self.nodes[id].inputs.iter().any(is_sparse) { Mode::Fallback } else { Mode::Dense }
    }
}

/// Each node's place in a depth-first order. The walk keeps its own stack, since a chain can be
/// long.
fn ordered(nodes: &[Node]) -> Result<Vec<usize>, GraphError> {
    let mut places = vec![None; nodes.len()];
    let mut is_open = vec![false; nodes.len()];
    let mut placed = 0;
    for root in 0..nodes.len() {
        let mut path =
            Vec::from_iter(places[root].is_none().then(|| (root, nodes[root].predecessors())));
        while let Some((id, rest)) = path.last_mut() {
            is_open[*id] = true;
            match rest.find(|&input| places[input].is_none()) {
                Some(input) if is_open[input] => {
                    let cycle = path.iter().rev().map(|&(id, _)| id).take_while(|&id| id != input);
                    let mut names: Vec<&str> =
                        [input].into_iter().chain(cycle).map(|id| &*nodes[id].name).collect();
                    names.splice(names.len().min(8).., (names.len() > 8).then_some("…"));
                    return Err(GraphError::Cycle(format!("{} → {}", names.join(" → "), names[0])));
                }
                Some(input) => path.push((input, nodes[input].predecessors())),
                None => {
                    places[*id] = Some(placed);
                    placed += 1;
                    path.pop();
                }
            }
        }
    }
    Ok(places.into_iter().flatten().collect())
}

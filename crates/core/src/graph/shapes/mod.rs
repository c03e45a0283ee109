//! Shapes, and from them each node's arithmetic and scratch. `docs/graphs.md` states the model.

mod mxnet;
mod onnx;

use super::{Graph, MAX_INTEGERS, MAX_RANK, Node};
use crate::units::MIB;

/// Every element is a `float32`.
const ELEMENT_BYTES: u64 = 4;
/// No tensor is taken to be larger, which keeps sums of sizes in range.
const MAX_ELEMENTS: u64 = 1 << 46;
const IMAGE: [u64; 4] = [1, 3, 224, 224];
const ROWS: [u64; 2] = [32, 128];

/// What one node is taken to produce and to cost.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// That of its first output.
    pub shape: Vec<u64>,
    /// Of all its outputs, as `float32`.
    pub bytes: u64,
    /// Its arithmetic; 0 where only its traffic counts.
    pub multiply_adds: u64,
    /// The bytes that it asks of its temp space.
    pub scratch: u64,
    /// The bytes of scratch that converting its storage would take.
    pub conversion: u64,
    /// A variable that is not the data: a weight, a label or a constant.
    pub is_parameter: bool,
    /// Its shape is not implied by anything, so that of its first input or a usual one stands in.
    pub is_guess: bool,
    /// Its shape may be wrong: it is a guess, follows from one, or is a case on which frameworks
    /// differ.
    pub is_assumed: bool,
}

/// An estimate for each node of a graph.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shapes(pub Vec<Estimate>);

fn elements(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size)).min(MAX_ELEMENTS)
}

/// The dimension that a number stands for. Negative ones count from the end.
fn axis(axis: i64, rank: usize) -> Option<usize> {
    usize::try_from(if axis < 0 { axis + rank as i64 } else { axis })
        .ok()
        .filter(|&axis| axis < rank)
}

fn broadcast(a: Vec<u64>, b: &[u64]) -> Option<Vec<u64>> {
    let rank = a.len().max(b.len());
    let at = |shape: &[u64], index: usize| {
        (index + shape.len()).checked_sub(rank).map_or(1, |index| shape[index])
    };
    let size = |(a, b)| (a == b || a == 1 || b == 1).then_some(if a == 1 { b } else { a });
    (0..rank).map(|index| size((at(&a, index), at(b, index)))).collect()
}

/// A convolution's scratch: one sample, unfolded.
fn unfolded_elements(at: &Inference<'_>, channels: u64, kernel: &[u64], places: &[u64]) -> u64 {
    let cap = at.size("workspace").unwrap_or(1024).saturating_mul(MIB / ELEMENT_BYTES);
    elements(&[channels, elements(kernel), elements(places)]).min(cap)
}

/// Whether the rules' arithmetic is exact for it.
fn is_in_range(shape: &[u64]) -> bool {
    shape.len() <= MAX_RANK
        && elements(shape) < MAX_ELEMENTS
        && shape.iter().all(|&size| size < MAX_ELEMENTS)
}

/// What is known of one node's inputs, by their places among its operands, and what its rule finds
/// out.
struct Inference<'a> {
    node: &'a Node,
    inputs: Vec<Option<Vec<u64>>>,
    integers: Vec<Option<&'a [i64]>>,
    /// The output's integers, where shapes may be computed from them.
    value: Option<Vec<i64>>,
    /// How many equal parts an MXNet split gives, each with the first one's shape.
    parts: u64,
    terms: u64,
    scratch_elements: Option<u64>,
    /// The rule gave the likeliest shape, and cannot be sure of it.
    is_doubtful: bool,
}

impl Inference<'_> {
    fn input(&self, index: usize) -> Option<Vec<u64>> {
        self.inputs.get(index)?.clone()
    }

    fn size(&self, attribute: &str) -> Option<u64> {
        self.node.number(attribute)?.try_into().ok()
    }

    fn costs(&self, outputs: &[Vec<u64>]) -> Estimate {
        let total = |shapes: &mut dyn Iterator<Item = &Vec<u64>>| {
            shapes.fold(0, |total: u64, shape| (total + elements(shape)).min(MAX_ELEMENTS))
        };
        let is_used = |index: usize| {
            self.node.onnx.as_ref().is_none_or(|own| own.outputs.get(index) == Some(&true))
        };
        let used: Vec<&Vec<u64>> = (0..outputs.len())
            .filter(|&index| is_used(index))
            .map(|index| &outputs[index])
            .collect();
        let shape = used.first().map_or(&outputs[0], |shape| shape).clone();
        let modelled = self.scratch_elements.unwrap_or_else(|| elements(&shape)).min(MAX_ELEMENTS)
            * ELEMENT_BYTES;
        Estimate {
            bytes: elements(&[total(&mut used.into_iter()), self.parts]) * ELEMENT_BYTES,
            multiply_adds: elements(&outputs[0]).saturating_mul(self.terms),
            scratch: self
                .node
                .real("scratch")
                .map_or(modelled, |bytes| (bytes as u64).min(MAX_ELEMENTS)),
            conversion: (total(&mut self.inputs.iter().flatten()) + elements(&shape))
                * ELEMENT_BYTES,
            shape,
            ..Estimate::default()
        }
    }
}

/// What has been found out about a node so far.
#[derive(Default)]
struct Known {
    estimate: Estimate,
    /// The shapes of its first outputs. A variable has none until something implies one.
    outputs: Vec<Vec<u64>>,
    has_equal_parts: bool,
    integers: Option<Vec<i64>>,
}

impl Known {
    fn declared(node: &Node) -> Self {
        let assumed: Vec<u64> =
            node.numbers("__assumed_shape__").into_iter().map(i64::unsigned_abs).collect();
        let is_guess = node.shape.is_none() && !assumed.is_empty();
        Self {
            estimate: Estimate {
                is_parameter: node.is_variable(),
                is_guess,
                is_assumed: is_guess,
                ..Estimate::default()
            },
            outputs: Vec::from_iter(node.shape.clone().or(is_guess.then_some(assumed))),
            has_equal_parts: false,
            integers: node.integers.clone(),
        }
    }

    fn output(&self, index: usize) -> Option<&Vec<u64>> {
        self.outputs.get(if self.has_equal_parts { 0 } else { index })
    }

    /// Applies an operator's rule. Also gives the shapes of its operands, among them those that the
    /// rule implies.
    fn inferred(node: &Node, known: &[Known]) -> (Self, Vec<Option<Vec<u64>>>) {
        let operands = node.ports().map(|port| port.place + 1).max().unwrap_or(0);
        let mut at = Inference {
            node,
            inputs: vec![None; operands],
            integers: vec![None; operands],
            value: None,
            parts: 1,
            terms: 0,
            scratch_elements: None,
            is_doubtful: false,
        };
        for (&input, port) in node.inputs.iter().zip(node.ports()) {
            let source = &known[input];
            let is_unknown_output =
                source.output(port.output).is_none() && !source.outputs.is_empty();
            at.is_doubtful |= source.estimate.is_assumed || is_unknown_output;
            at.inputs[port.place] = source.output(port.output).or(source.outputs.first()).cloned();
            at.integers[port.place] = source.integers.as_deref().filter(|_| port.output == 0);
        }
        let found = match &node.onnx {
            _ if !at.inputs.iter().flatten().all(|shape| is_in_range(shape)) => None,
            Some(own) => own.opset.and_then(|opset| onnx::infer(&mut at, opset)),
            None => mxnet::infer(&mut at),
        };
        let found = found.filter(|outputs| outputs.iter().all(|shape| is_in_range(shape)));
        let is_guess = found.is_none();
        let outputs = found.unwrap_or_else(|| vec![at.input(0).unwrap_or_else(|| ROWS.to_vec())]);
        let estimate =
            Estimate { is_guess, is_assumed: is_guess || at.is_doubtful, ..at.costs(&outputs) };
        (Self { estimate, outputs, has_equal_parts: at.parts > 1, integers: at.value }, at.inputs)
    }
}

/// A variable that comes first among an operator's inputs is the data, and gets a shape if it has
/// none.
fn settle_first_input(node: &Node, nodes: &[Node], known: &mut [Known], usual: &[u64]) {
    let Some(&first) = node.inputs.first() else { return };
    let variable = &nodes[first];
    known[first].estimate.is_parameter &= variable.integers.is_some()
        || variable.flag("__parameter__")
        || variable.name.ends_with("label");
    if !known[first].outputs.is_empty() {
        return;
    }
    let peers = node.inputs.iter().filter(|_| node.onnx.is_none() && mxnet::is_elementwise(node));
    let peer = peers.map(|&input| &known[input]).find(|peer| !peer.outputs.is_empty());
    let is_assumed = peer.is_none_or(|peer| peer.estimate.is_assumed);
    let shape = peer.map(|peer| peer.outputs[0].clone());
    let own = &mut known[first];
    own.estimate.is_guess = shape.is_none() && !own.estimate.is_parameter;
    own.estimate.is_assumed = is_assumed;
    own.outputs.push(
        shape.unwrap_or_else(|| if own.estimate.is_parameter { &ROWS[..] } else { usual }.to_vec()),
    );
}

impl Shapes {
    /// Never fails: what cannot be worked out is guessed, and marked so.
    pub fn of(graph: &Graph) -> Self {
        let nodes = graph.nodes();
        let has_images = nodes
            .iter()
            .any(|node| matches!(node.rule.as_str(), "Convolution" | "Deconvolution" | "Pooling"));
        let usual: &[u64] = if has_images { &IMAGE } else { &ROWS };
        let mut known: Vec<Known> = nodes.iter().map(Known::declared).collect();
        for (id, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_variable()) {
            settle_first_input(node, nodes, &mut known, usual);
            let (own, operands) = Known::inferred(node, &known);
            for (&input, port) in node.inputs.iter().zip(node.ports()) {
                if known[input].outputs.is_empty() {
                    known[input].outputs.extend(operands[port.place].clone());
                    known[input].estimate.is_assumed = own.estimate.is_assumed;
                }
            }
            known[id] = own;
        }
        let finished = |(Known { estimate, mut outputs, .. }, node): (Known, &Node)| {
            if !node.is_variable() {
                return estimate;
            }
            let is_assumed = estimate.is_assumed || outputs.is_empty();
            let shape = outputs.pop().unwrap_or_else(|| vec![1]);
            Estimate { bytes: elements(&shape) * ELEMENT_BYTES, shape, is_assumed, ..estimate }
        };
        Self(known.into_iter().zip(nodes).map(finished).collect())
    }
}

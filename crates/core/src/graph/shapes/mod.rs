//! Shapes, and from them each node's arithmetic and scratch. `docs/graphs.md` states the model.

mod layers;
mod tensors;

use super::registry::canonical;
use super::{Graph, MAX_RANK, Node};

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
    /// That of its output, or of each one.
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
}

/// An estimate for each node of a graph.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Shapes(pub Vec<Estimate>);

fn elements(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |product: u64, &size| product.saturating_mul(size)).min(MAX_ELEMENTS)
}

/// What is known of one node's inputs, and what its rule finds out.
struct Inference<'a> {
    node: &'a Node,
    inputs: Vec<Option<Vec<u64>>>,
    integers: Vec<Option<&'a [i64]>>,
    /// The output's integers, where shapes may be computed from them.
    value: Option<Vec<i64>>,
    outputs: u64,
    terms: u64,
    scratch_elements: Option<u64>,
}

impl Inference<'_> {
    fn input(&self, index: usize) -> Option<Vec<u64>> {
        self.inputs.get(index)?.clone()
    }

    /// Gives an input this shape, unless it has one.
    fn implies(&mut self, index: usize, shape: &[u64]) {
        self.inputs.get_mut(index).into_iter().for_each(|input| _ = input.get_or_insert_with(|| shape.to_vec()));
    }

    fn size(&self, attribute: &str) -> Option<u64> {
        self.node.number(attribute)?.try_into().ok()
    }

    /// An attribute's numbers, or those of the constant input that later ONNX puts in its place.
    fn listed(&self, attribute: &str, input: usize) -> Option<Vec<i64>> {
        let own = Some(self.node.numbers(attribute)).filter(|numbers| !numbers.is_empty());
        own.or_else(|| Some((*self.integers.get(input)?)?.to_vec()))
    }
}

impl Shapes {
    /// Never fails: what cannot be worked out is guessed, and marked so.
    pub fn of(graph: &Graph) -> Self {
        let nodes = graph.nodes();
        let has_images =
            nodes.iter().any(|node| matches!(node.rule.as_str(), "Convolution" | "Deconvolution" | "Pooling"));
        let usual: &[u64] = if has_images { &IMAGE } else { &ROWS };
        let mut shapes: Vec<Option<Vec<u64>>> = nodes.iter().map(|node| node.shape.clone()).collect();
        let mut integers: Vec<Option<Vec<i64>>> = nodes.iter().map(|node| node.integers.clone()).collect();
        let mut estimates = vec![Estimate::default(); nodes.len()];
        for ((node, estimate), shape) in nodes.iter().zip(&mut estimates).zip(&mut shapes) {
            let assumed: Vec<u64> = node.numbers("__assumed_shape__").into_iter().map(i64::unsigned_abs).collect();
            (estimate.is_parameter, estimate.is_guess) = (node.is_variable(), shape.is_none() && !assumed.is_empty());
            *shape = shape.take().or(estimate.is_guess.then_some(assumed));
        }
        for (id, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_variable()) {
            if let Some(&first) = node.inputs.first() {
                estimates[first].is_parameter &= nodes[first].integers.is_some()
                    || nodes[first].flag("__parameter__")
                    || nodes[first].name.ends_with("label");
                if shapes[first].is_none() {
                    let other = node
                        .inputs
                        .iter()
                        .find_map(|&input| shapes[input].clone())
                        .filter(|_| tensors::is_elementwise(node));
                    estimates[first].is_guess = other.is_none() && !estimates[first].is_parameter;
                    shapes[first] =
                        Some(other.unwrap_or_else(|| {
                            if estimates[first].is_parameter { ROWS.to_vec() } else { usual.to_vec() }
                        }));
                }
            }
            let mut inference = Inference {
                node,
                inputs: node.inputs.iter().map(|&input| shapes[input].clone()).collect(),
                integers: node.inputs.iter().map(|&input| integers[input].as_deref()).collect(),
                value: None,
                outputs: 1,
                terms: 0,
                scratch_elements: None,
            };
            let op = canonical(&node.rule);
            let found = layers::infer(op, &mut inference).or_else(|| tensors::infer(op, &mut inference));
            let found = found.filter(|shape| shape.len() <= MAX_RANK);
            let Inference { inputs, value, outputs, terms, scratch_elements, .. } = inference;
            let is_guess = found.is_none();
            let shape = found.or_else(|| inputs.first()?.clone()).unwrap_or_else(|| ROWS.to_vec());
            for (&input, implied) in node.inputs.iter().zip(&inputs).filter(|(input, _)| nodes[**input].is_variable()) {
                shapes[input] = implied.clone().or(shapes[input].take());
            }
            let read = inputs
                .iter()
                .flatten()
                .fold(0, |total: u64, shape| total.saturating_add(elements(shape)))
                .min(MAX_ELEMENTS);
            let modelled = scratch_elements.unwrap_or_else(|| elements(&shape)).min(MAX_ELEMENTS) * ELEMENT_BYTES;
            estimates[id] = Estimate {
                bytes: elements(&[elements(&shape), outputs]) * ELEMENT_BYTES,
                multiply_adds: elements(&shape).saturating_mul(terms),
                scratch: node.real("scratch").map_or(modelled, |bytes| (bytes as u64).min(MAX_ELEMENTS)),
                conversion: (read + elements(&shape)) * ELEMENT_BYTES,
                is_guess,
                ..Estimate::default()
            };
            (shapes[id], integers[id]) = (Some(shape), value.filter(|value| value.len() <= MAX_RANK));
        }
        for ((estimate, shape), node) in estimates.iter_mut().zip(shapes).zip(nodes) {
            estimate.shape = shape.unwrap_or_else(|| vec![1]);
            if node.is_variable() {
                estimate.bytes = elements(&estimate.shape) * ELEMENT_BYTES;
            }
        }
        Self(estimates)
    }
}

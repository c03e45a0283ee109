//! The shapes of MXNet's operators.

mod layers;
mod tensors;

use super::Inference;
use crate::graph::registry::canonical;
pub(super) use tensors::is_elementwise;

impl Inference<'_> {
    /// Gives an input this shape, unless it has one.
    fn implies(&mut self, index: usize, shape: &[u64]) {
        self.inputs
            .get_mut(index)
            .into_iter()
            .for_each(|input| _ = input.get_or_insert_with(|| shape.to_vec()));
    }

    /// An attribute's numbers, if it has any.
    fn listed(&self, attribute: &str) -> Option<Vec<i64>> {
        Some(self.node.numbers(attribute)).filter(|numbers| !numbers.is_empty())
    }
}

/// The shapes of the node's outputs, as far as they are known.
pub(super) fn infer(at: &mut Inference<'_>) -> Option<Vec<Vec<u64>>> {
    let op = canonical(&at.node.rule);
    let shape = layers::infer(op, at).or_else(|| tensors::infer(op, at))?;
    Some(match op {
        "RNN" if at.node.flag("state_outputs") => {
            [Some(shape), at.input(2), at.input(3)].into_iter().flatten().collect()
        }
        "topk" if at.node.attributes.get("ret_typ").is_some_and(|kind| kind == "both") => {
            vec![shape; 2]
        }
        _ => vec![shape],
    })
}

//! What the recording is told of the graph, so that a view can say why a block is alive.

use super::saved::SavedValue;
use super::{Edge, Node};
use crate::{Context, Tensor};
use millpond_core::recording::{BlockRole, NEVER, NewNode, Recorder, TrainingPhase};
use millpond_gpu_sim::Simulation;
use smallvec::SmallVec;
use std::rc::Rc;

/// A node's row in the recording.
pub(super) struct Row {
    pub number: u32,
    simulation: Rc<Simulation>,
}

impl Row {
    /// `None` for a node that has nothing to do with the device. `inner` is a node that it wraps.
    pub fn of(
        context: &Context,
        node: &Node,
        inner: Option<&Node>,
        result: &Tensor,
    ) -> Option<Self> {
        let held = node.edges.iter().flatten().map(|edge| &*edge.node).chain(inner);
        let edges: SmallVec<[u32; 4]> = held.filter_map(Node::row_number).collect();
        if edges.is_empty() && node.stream.is_none() {
            return None;
        }
        let new = NewNode {
            name: node.name(),
            shape: &result.shape(),
            result: result.storage().buffer().allocation.unwrap_or(NEVER),
            is_leaf: node.leaf().is_some(),
            module: node.module.unwrap_or(NEVER),
            edges: &edges,
        };
        let simulation = context.simulation().clone();
        let number = simulation.machine().recorder().node_made(new);
        Some(Self { number, simulation })
    }
}

impl Node {
    pub(super) fn row_number(&self) -> Option<u32> {
        self.row.as_ref().map(|row| row.number)
    }

    /// Tells the recording of an event in its life, such as [`Recorder::node_ran`].
    pub(super) fn note(&self, event: fn(&mut Recorder, u32)) {
        if let Some(row) = &self.row {
            row.simulation.record(event, row.number);
        }
    }

    /// Tells the recording which blocks it has saved.
    pub(super) fn note_saved(&self) {
        let Some(row) = &self.row else { return };
        for value in &self.saved.borrow().0 {
            if let SavedValue::Tensor { tensor, .. } = value
                && let Some(allocation) = tensor.storage().buffer().allocation
            {
                row.simulation.machine().recorder().node_keeps(row.number, allocation);
            }
        }
    }
}

impl Tensor {
    /// What a hook or a checkpoint has kept turns out to be for the node that is running.
    pub(super) fn note_unpacked(&self) {
        let node = self.context().thread().borrow().node;
        if let Some((node, allocation)) = node.zip(self.storage().buffer().allocation) {
            self.context().simulation().machine().recorder().node_keeps(node, allocation);
        }
    }

    /// Whether it is an activation that a checkpoint makes a leaf of during the backward pass.
    pub(super) fn is_passing_leaf(&self) -> bool {
        self.context().thread().borrow().phase == TrainingPhase::Backward
            && self.storage().role() != BlockRole::Parameter
            && self.is_leaf()
    }

    /// Tells the recording that a variable holds this tensor, and so the graph behind it.
    pub(crate) fn note_holder(&self, depth: u32, name: impl FnOnce() -> String) {
        let edge = self.history().borrow().edge.clone();
        if let Some(Edge { node, .. }) = edge
            && let Some(row) = &node.row
        {
            let name = name();
            row.simulation.machine().recorder().node_held(row.number, &name, depth);
        }
    }
}

//! The rows that describe graphs and data services.

use super::rows::row;
use super::{Lane, Recording, TextId};
use crate::graph::{Holding, Placement};
use crate::service::Kind;
use bytemuck::{CheckedBitPattern, NoUninit};

#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
pub enum NodeRole {
    Operator,
    Data,
    /// A weight, a label or a constant.
    Parameter,
}

row! {
    /// A node of some graph. Those of one graph are together, each after its inputs.
    GraphNode {
        pub bytes: u64,
        pub scratch: u64,
        pub graph: TextId,
        pub name: TextId,
        pub op: TextId,
        /// Such as `1×3×224×224`.
        pub shape: TextId,
        pub role: NodeRole,
        pub is_guess: u32,
        /// The row of its graph's first node.
        pub first_node: u32,
        pub(super) inputs_end: u32,
    }
}

row! {
    /// The pass visits an operator.
    Attached {
        pub node: u32,
        /// Which call of the pass.
        pub pass: u32,
        pub step: u32,
        pub placement: Placement,
        pub is_known: u32,
        pub(super) holdings_start: u32,
        pub(super) holdings_end: u32,
    }
}

row! {
    /// An op that runs a node.
    NodeRun {
        pub node: u32,
        pub op: u32,
    }
}

row! {
    /// The engine has run some graphs to their end.
    GraphRun {
        pub duration: u64,
        /// The most bytes that weights, outputs and temp spaces held at once, and what the last hold now.
        pub peak: u64,
        pub scratch: u64,
        pub step: u32,
        /// How often a temp space was allocated.
        pub growths: u32,
    }
}

row! {
    /// A lane that is no plain stream: a worker of the engine or of a data service.
    NamedLane {
        pub lane: Lane,
        pub name: TextId,
    }
}

row! {
    DataService {
        /// `u64::MAX` if the dataset never ends.
        pub elements: u64,
        pub policy: TextId,
        /// Those that it begins with.
        pub workers: u32,
        pub is_on_gpu: u32,
        pub born: u32,
    }
}

row! {
    /// A [happening](crate::service::Happening) of a data service.
    ServiceEvent {
        pub value: u64,
        /// Nanoseconds since fetching began, and those of them in which the device ran no kernel.
        pub elapsed: u64,
        pub idle: u64,
        pub service: u32,
        pub step: u32,
        pub kind: Kind,
        pub worker: u32,
        pub text: TextId,
        /// On elements buffered and in flight.
        pub limit: u32,
    }
}

impl Recording {
    pub fn graph_nodes(&self) -> &[GraphNode] {
        &self.tables.graph_nodes
    }

    /// The rows of the nodes that one reads or follows.
    pub fn inputs_of(&self, node: u32) -> &[u32] {
        let end = |node: u32| self.tables.graph_nodes[node as usize].inputs_end as usize;
        &self.tables.node_inputs[node.checked_sub(1).map_or(0, end)..end(node)]
    }

    /// In the order of their steps.
    pub fn attachments(&self) -> &[Attached] {
        &self.tables.attachments
    }

    pub fn holdings(&self, attached: &Attached) -> &[Holding] {
        &self.tables.holdings[attached.holdings_start as usize..attached.holdings_end as usize]
    }

    /// In the order of their ops.
    pub fn node_runs(&self) -> &[NodeRun] {
        &self.tables.node_runs
    }

    pub fn graph_runs(&self) -> &[GraphRun] {
        &self.tables.graph_runs
    }

    pub fn services(&self) -> &[DataService] {
        &self.tables.services
    }

    /// In the order of their steps. Each has a step of its own.
    pub fn service_events(&self) -> &[ServiceEvent] {
        &self.tables.service_events
    }
}

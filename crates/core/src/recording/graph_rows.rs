//! The rows that describe graphs and data services.

use super::rows::row;
use super::{Lane, Recording, TextId};
use crate::graph::{Holding, Placement};
use crate::service::Kind;
use bytemuck::{CheckedBitPattern, NoUninit};

/// What a node of a graph stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, NoUninit, CheckedBitPattern)]
#[repr(u32)]
#[non_exhaustive]
pub enum NodeRole {
    /// It computes.
    Operator,
    /// A variable that is the graph's input.
    Data,
    /// A weight, a label or a constant.
    Parameter,
}

row! {
    /// A node of some graph. Those of one graph are together, each after its inputs.
    GraphNode {
        /// The size of all its outputs.
        pub bytes: u64,
        /// The bytes that it asks of its temp space.
        pub scratch: u64,
        /// The name of its graph.
        pub graph: TextId,
        /// Its own name.
        pub name: TextId,
        /// Its operator, as its file or program names it.
        pub op: TextId,
        /// Such as `1×3×224×224`.
        pub shape: TextId,
        /// What it stands for.
        pub role: NodeRole,
        /// 1 if its shape was assumed, rather than given or inferred.
        pub is_guess: u32,
        /// The row of its graph's first node.
        pub first_node: u32,
        pub(super) inputs_end: u32,
    }
}

row! {
    /// The pass visits an operator.
    Attached {
        /// Its row in [`Recording::graph_nodes`].
        pub node: u32,
        /// Which call of the pass.
        pub pass: u32,
        /// The step of the visit.
        pub step: u32,
        /// Where the node was then.
        pub placement: Placement,
        /// 0 if no rule is known for its operator.
        pub is_known: u32,
        pub(super) holdings_start: u32,
        pub(super) holdings_end: u32,
    }
}

row! {
    /// An op that runs a node.
    NodeRun {
        /// Its row in [`Recording::graph_nodes`].
        pub node: u32,
        /// The op's row.
        pub op: u32,
    }
}

row! {
    /// The engine has run some graphs to their end.
    GraphRun {
        /// Simulated nanoseconds.
        pub duration: u64,
        /// The most bytes that weights, outputs and temp spaces held at once.
        pub peak: u64,
        /// The bytes that temp spaces hold at the end.
        pub scratch: u64,
        /// The step at which it ended.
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
    /// A dispatcher, its workers and their client.
    DataService {
        /// `u64::MAX` if the dataset never ends.
        pub elements: u64,
        /// The name of its sharding policy.
        pub policy: TextId,
        /// Those that it begins with.
        pub workers: u32,
        /// 1 if the op that reads it is on the GPU.
        pub is_on_gpu: u32,
        /// The first step after it was made.
        pub born: u32,
    }
}

row! {
    /// A [happening](crate::service::Happening) of a data service.
    ServiceEvent {
        /// An element or a pause, as its kind says.
        pub value: u64,
        /// Nanoseconds since fetching began.
        pub elapsed: u64,
        /// Those of them in which the device ran no kernel.
        pub idle: u64,
        /// Its row in [`Recording::services`].
        pub service: u32,
        /// The step that tells of it.
        pub step: u32,
        /// What happened.
        pub kind: Kind,
        /// The worker's number; 0 if it concerns no one worker.
        pub worker: u32,
        /// As its kind says; otherwise empty.
        pub text: TextId,
        /// The limit then on elements buffered and in flight.
        pub limit: u32,
    }
}

impl Recording {
    /// The nodes of every graph. Empty if the run has none.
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

    /// The resources given at one of this recording's attachments.
    pub fn holdings(&self, attached: &Attached) -> &[Holding] {
        &self.tables.holdings[attached.holdings_start as usize..attached.holdings_end as usize]
    }

    /// In the order of their ops.
    pub fn node_runs(&self) -> &[NodeRun] {
        &self.tables.node_runs
    }

    /// In the order of their steps.
    pub fn graph_runs(&self) -> &[GraphRun] {
        &self.tables.graph_runs
    }

    /// In the order in which the program made them.
    pub fn services(&self) -> &[DataService] {
        &self.tables.services
    }

    /// In the order of their steps. Each has a step of its own.
    pub fn service_events(&self) -> &[ServiceEvent] {
        &self.tables.service_events
    }
}

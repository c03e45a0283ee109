//! Recording graphs and data services.

use super::{Launch, Recorder};
use crate::alloc::StreamId;
use crate::graph::{Attachment, Graph, Shapes};
use crate::recording::graph_rows::NamedLane;
use crate::recording::{
    Attached, DataService, GraphNode, GraphRun, Lane, NodeRole, NodeRun, OpKind, ServiceEvent,
    StepKind,
};
use crate::service::{Cluster, Happening, Kind};

/// Workers' lanes come after every stream's.
const FIRST_WORKER_LANE: u32 = 1 << 20;
/// More than a service may have workers.
const LANES_PER_SERVICE: u32 = 1 << 10;

/// With the op and the start of the read that is in flight.
pub(super) type WorkerLane = (Lane, Option<(u32, u64)>);

impl Recorder {
    /// Sets what [`Recording::lane_name`](crate::recording::Recording::lane_name) gives for a lane.
    pub fn name_lane(&mut self, lane: Lane, name: &str) {
        let name = self.intern(name);
        let place = self.tables.named_lanes.partition_point(|named| named.lane < lane);
        self.tables.named_lanes.insert(place, NamedLane { lane, name });
    }

    /// Gives the row of its first node.
    pub fn graph_bound(&mut self, name: &str, graph: &Graph, shapes: &Shapes) -> u32 {
        let first_node = self.tables.graph_nodes.len() as u32;
        let own = self.intern(name);
        for (node, estimate) in graph.nodes().iter().zip(&shapes.0) {
            self.tables.node_inputs.extend(
                node.inputs.iter().chain(&node.after).map(|&input| first_node + input as u32),
            );
            let row = GraphNode {
                bytes: estimate.bytes,
                scratch: estimate.scratch,
                graph: own,
                name: self.intern(&node.name),
                op: self.intern(&node.op),
                shape: self.intern(
                    &estimate.shape.iter().map(u64::to_string).collect::<Vec<_>>().join("×"),
                ),
                role: match node.is_variable() {
                    false => NodeRole::Operator,
                    true if estimate.is_parameter => NodeRole::Parameter,
                    true => NodeRole::Data,
                },
                is_guess: estimate.is_assumed.into(),
                first_node,
                inputs_end: self.tables.node_inputs.len() as u32,
            };
            self.tables.graph_nodes.push(row);
        }
        first_node
    }

    /// The call of the pass numbered `pass` has visited the node in this row.
    pub fn attached(&mut self, node: u32, pass: u32, attachment: &Attachment) {
        let holdings_start = self.tables.holdings.len() as u32;
        let step = self.step_count();
        self.tables.holdings.extend(&attachment.holdings);
        let placement = attachment.placement;
        let is_known = attachment.is_known.into();
        let holdings_end = self.tables.holdings.len() as u32;
        self.tables.attachments.push(Attached {
            node,
            pass,
            step,
            placement,
            is_known,
            holdings_start,
            holdings_end,
        });
        self.push(StepKind::Attach, self.tables.attachments.len() as u32 - 1, 0);
    }

    /// The latest op runs this node.
    pub fn node_launched(&mut self, node: u32) {
        self.tables.node_runs.push(NodeRun { node, op: self.op_count() - 1 });
    }

    /// Adds a [`GraphRun`] with these figures.
    pub fn graphs_ran(&mut self, duration: u64, peak: u64, scratch: u64, growths: u32) {
        self.tables.graph_runs.push(GraphRun {
            duration,
            peak,
            scratch,
            step: self.step_count(),
            growths,
        });
        self.push(StepKind::GraphsRan, self.tables.graph_runs.len() as u32 - 1, 0);
    }

    /// Gives its row.
    pub fn service_made(&mut self, cluster: &Cluster, is_on_gpu: bool) -> u32 {
        let policy = self.intern(cluster.policy.name());
        let born = self.step_count();
        let elements = cluster.elements.unwrap_or(u64::MAX);
        let workers = cluster.workers.len() as u32;
        self.tables.services.push(DataService {
            elements,
            policy,
            workers,
            is_on_gpu: is_on_gpu.into(),
            born,
        });
        self.tables.services.len() as u32 - 1
    }

    /// `times` are those elapsed and idle. A read also becomes an op on its worker's lane.
    pub fn service_event(
        &mut self,
        service: u32,
        happening: &Happening,
        limit: usize,
        (elapsed, idle): (u64, u64),
    ) {
        let &Happening { time, kind, value, .. } = happening;
        let worker = happening.worker as u32;
        let fresh = Lane::of_stream(StreamId(
            service.saturating_mul(LANES_PER_SERVICE).saturating_add(FIRST_WORKER_LANE + worker),
        ));
        if kind == Kind::ReadBegan && !self.workers.contains_key(&(service, worker)) {
            self.name_lane(fresh, &format!("worker {worker}"));
            self.workers.insert((service, worker), (fresh, None));
        }
        let ending = match kind {
            Kind::Buffered => Some(format!("#{value}")),
            Kind::TaskEnded => Some("end".to_owned()),
            Kind::Retrying | Kind::FellBack | Kind::Failed => Some("error".to_owned()),
            _ => None,
        };
        let read = ending
            .and_then(|name| Some((name, self.workers.get_mut(&(service, worker))?.1.take()?)));
        if let Some((name, (op, start))) = read {
            self.finished(op, start, time, false);
            self.tables.ops[op as usize].name = self.intern(&name);
        }
        let step = self.step_count();
        let text = self.intern(&happening.text);
        self.tables.service_events.push(ServiceEvent {
            value,
            elapsed,
            idle,
            service,
            step,
            kind,
            worker,
            text,
            limit: limit as u32,
        });
        match self.workers.get(&(service, worker)).filter(|_| kind == Kind::ReadBegan) {
            Some(&(lane, _)) => {
                let op = self.launched(
                    Launch { kind: OpKind::Read, name: "read", lane, bytes: 0, awaits: None },
                    self.next.time,
                    [],
                );
                self.workers.insert((service, worker), (lane, Some((op, time))));
            }
            None => self.push(StepKind::Service, self.tables.service_events.len() as u32 - 1, 0),
        }
    }
}

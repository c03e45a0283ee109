//! The graphs at one step: who holds what, who runs, and the order that holding imposes.

use crate::Viewer;
use crate::describe::listed;
use millpond_core::graph::{Holding, Resource, ResourceKind, Source};
use millpond_core::recording::{Attached, NEVER, NodeRole};
use millpond_core::units::{bytes, duration};
use std::collections::BTreeMap;

/// The search for a path of data between two holders gives up after this many nodes.
const MAX_SEARCH: usize = 2_000;

impl Viewer {
    /// By node: its latest attachment.
    pub(super) fn attachments_at(&self, step: u32) -> Vec<Option<&Attached>> {
        let mut latest = vec![None; self.recording.graph_nodes().len()];
        let so_far =
            self.recording.attachments().iter().take_while(|attached| attached.step <= step);
        so_far.for_each(|attached| latest[attached.node as usize] = Some(attached));
        latest
    }

    /// Each node that holds a resource, after the one that held it before.
    pub(super) fn successions(
        &self,
        attachments: &[Option<&Attached>],
    ) -> Vec<(u32, u32, Resource)> {
        let mut last_holders = BTreeMap::new();
        let mut pairs = Vec::new();
        for attached in attachments.iter().flatten() {
            for &Holding { resource, .. } in self.recording.holdings(attached) {
                let earlier = last_holders
                    .insert(resource, attached.node)
                    .filter(|&earlier| earlier != attached.node);
                pairs.extend(earlier.map(|earlier| (earlier, attached.node, resource)));
            }
        }
        pairs
    }

    /// Whether data already makes one node follow another.
    pub(super) fn feeds(&self, earlier: u32, later: u32) -> bool {
        let mut open = std::collections::BTreeSet::from([later]);
        for node in std::iter::from_fn(|| {
            let node = open.pop_last()?;
            open.extend(self.recording.inputs_of(node).iter().filter(|&&input| input >= earlier));
            Some(node)
        })
        .take(MAX_SEARCH)
        {
            if node == earlier {
                return true;
            }
        }
        false
    }

    pub(crate) fn node_of_op(&self, op: u32) -> Option<u32> {
        let runs = self.recording.node_runs();
        runs.binary_search_by_key(&op, |run| run.op).ok().map(|place| runs[place].node)
    }

    pub(crate) fn node_name(&self, node: u32) -> &str {
        self.recording.text(self.recording.graph_nodes()[node as usize].name)
    }

    /// What the latest call of the pass has in its cache.
    pub(super) fn cache_text(&self, step: u32) -> Option<String> {
        let all = self.recording.attachments();
        let so_far = &all[..all.partition_point(|attached| attached.step <= step)];
        let pass = so_far.last()?.pass;
        let entries = so_far[so_far.partition_point(|attached| attached.pass < pass)..]
            .iter()
            .flat_map(|attached| {
                let misses = self
                    .recording
                    .holdings(attached)
                    .iter()
                    .filter(|holding| holding.source == Source::CacheMiss);
                misses
                    .map(|holding| format!("{} → {}", attached.placement.context, holding.resource))
            });
        let entries: Vec<String> = entries.collect();
        Some(format!(
            "Cache of pass {}: {}",
            pass + 1,
            if entries.is_empty() { "empty".to_owned() } else { entries.join(", ") }
        ))
    }

    pub(crate) fn on_attach(&self, id: u32) -> String {
        let attached = &self.recording.attachments()[id as usize];
        let op = self.recording.text(self.recording.graph_nodes()[attached.node as usize].op);
        let account = |&Holding { resource, source, .. }: &Holding| match (source, resource.kind) {
            (Source::Cache, _) => format!("temp space {resource} from the cache"),
            (Source::CacheMiss, _) => {
                format!("temp space {resource} from the pool, which goes into the cache")
            }
            (Source::Fallback, _) => {
                format!("{resource} straight from the pool, to convert storage")
            }
            (Source::Private, _) => format!("a temp space of its own, {resource}"),
            (_, ResourceKind::DropoutState) => format!("dropout state {resource}"),
            _ => format!("random generator {resource}"),
        };
        let given: Vec<String> = self.recording.holdings(attached).iter().map(account).collect();
        let outcome = match (given.is_empty(), attached.is_known) {
            (true, 0) => "No rule is known for it, so it gets nothing".to_owned(),
            (true, _) => "It requests nothing".to_owned(),
            _ => format!("It gets {}", given.join(", and ")),
        };
        format!(
            "The pass visits {} ({op}) on {}. {outcome}.",
            self.node_name(attached.node),
            attached.placement.context
        )
    }

    pub(crate) fn on_graphs_ran(&self, line: u32, id: u32) -> String {
        let run = &self.recording.graph_runs()[id as usize];
        let [peak, scratch] = [run.peak, run.scratch].map(bytes);
        format!(
            "The graph run of line {line} took {}{}. It held {peak} at its peak, and temp spaces \
             now hold {scratch}.",
            duration(run.duration),
            if run.growths > 0 {
                ", with allocations that a second run would not repeat"
            } else {
                ""
            }
        )
    }

    /// The graph's name, the node's, and where it was last placed.
    pub fn node_placement(
        &self,
        node: u32,
    ) -> Option<(String, String, millpond_core::graph::Placement)> {
        let row = self.recording.graph_nodes().get(node as usize)?;
        let attached = self.attachments_at(NEVER)[node as usize]?;
        Some((
            self.recording.text(row.graph).to_owned(),
            self.node_name(node).to_owned(),
            attached.placement,
        ))
    }

    /// The drawn nodes whose name or operator has the text in it, or that hold the resource that it
    /// names.
    pub fn find_nodes(&self, text: &str) -> Vec<u32> {
        let text = text.trim().to_lowercase();
        let attachments = self.attachments_at(NEVER);
        let holds = |node: u32| {
            let mut holdings = attachments[node as usize]
                .into_iter()
                .flat_map(|attached| self.recording.holdings(attached));
            holdings.any(|holding| holding.resource.to_string().eq_ignore_ascii_case(&text))
        };
        let nodes = (0..)
            .zip(self.recording.graph_nodes())
            .filter(|(_, node)| node.role != NodeRole::Parameter && !text.is_empty());
        let found = nodes.filter(|&(id, node)| {
            holds(id)
                || [node.name, node.op]
                    .iter()
                    .any(|&own| self.recording.text(own).to_lowercase().contains(&text))
        });
        found.map(|(id, _)| id).collect()
    }

    pub(crate) fn describe_node(&self, id: u32, step: u32) -> String {
        let node = &self.recording.graph_nodes()[id as usize];
        let attachments = self.attachments_at(step);
        let [name, op, shape] =
            [node.name, node.op, node.shape].map(|text| self.recording.text(text));
        let output = format!(
            "{}{} ({})",
            if shape.is_empty() { "a number" } else { shape },
            if node.is_guess == 0 { "" } else { ", assumed" },
            bytes(node.bytes)
        );
        let Some(attached) = attachments[id as usize] else {
            return if node.role == NodeRole::Operator {
                format!("{name}: {op}, giving {output}. The pass has not visited it yet.")
            } else {
                format!("{name}: an input of {output}.")
            };
        };
        let held: Vec<String> = self
            .recording
            .holdings(attached)
            .iter()
            .map(|holding| holding.resource.to_string())
            .collect();
        let holds = match (held.is_empty(), attached.is_known) {
            (true, 0) => "No rule is known for it, so it holds nothing.".to_owned(),
            (true, _) => "It holds nothing.".to_owned(),
            _ if held.iter().any(|name| name.starts_with('T')) => {
                format!(
                    "It holds {}, and needs {} of scratch.",
                    held.join(" and "),
                    bytes(node.scratch)
                )
            }
            _ => format!("It holds {}.", held.join(" and ")),
        };
        let pairs = self
            .successions(&attachments)
            .into_iter()
            .filter(|&(earlier, later, _)| later == id && !self.feeds(earlier, later));
        let waits: Vec<String> = pairs
            .map(|(earlier, _, resource)| format!("{} (for {resource})", self.node_name(earlier)))
            .collect();
        let waits = if waits.is_empty() {
            String::new()
        } else {
            format!(
                " It waits for {}, with no edge between them.",
                listed(waits.iter().map(String::as_str), waits.len())
            )
        };
        format!(
            "{name}: {op} on {}, {}, giving {output}. {holds}{waits}",
            attached.placement.context,
            attached.placement.mode.name()
        )
    }
}

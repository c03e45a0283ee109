//! All that is known of one block: what it holds, what made it, what keeps it and when it dies.

use super::is_activation;
use crate::roles::Look;
use crate::{Subject, Viewer};
use millpond_core::recording::{Allocation, BlockRole, NEVER, TrainingPhase};
use millpond_core::units::{bytes, count};

/// A longer chain shows only its ends.
const LONGEST_CHAIN: usize = 5;

/// Where a fact leads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lead {
    /// To something else that can be selected.
    Subject(Subject),
    /// To a step.
    Step(u32),
}

/// One line of a card.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fact {
    /// Such as `Kept by`.
    pub label: &'static str,
    /// Such as `GeluBackward0`.
    pub text: String,
    /// Where it leads, if anywhere.
    pub lead: Option<Lead>,
}

/// A block as it stands at one step.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Card {
    /// The block's name.
    pub title: String,
    /// What it is for.
    pub role: BlockRole,
    /// Those that are known.
    pub facts: Vec<Fact>,
}

fn fact(label: &'static str, text: impl Into<String>, lead: Option<Lead>) -> Fact {
    Fact { label, text: text.into(), lead }
}

impl Viewer {
    /// The card of a row of the recording's allocations, after `step`.
    pub fn card(&self, id: u32, step: u32) -> Card {
        let block = self.recording.allocation(id);
        let module = (block.module != NEVER).then(|| {
            let lead = Lead::Subject(Subject::Module(block.module));
            fact("Module", self.module_title(block.module), Some(lead))
        });
        let size = format!("{}, {}", bytes(block.size), Look::of(block.role).singular);
        let what = [fact("Block", size, None), fact("Tensor", self.tensor_text(block), None)];
        let facts = (what.into_iter().chain(module).chain([self.birth(block)]))
            .chain(self.keeping(id, step))
            .chain([self.death(block, step)])
            .filter(|fact| !fact.text.is_empty());
        Card { title: self.name(id).to_owned(), role: block.role, facts: facts.collect() }
    }

    fn birth(&self, block: &Allocation) -> Fact {
        let parts = [
            self.recording.text(block.operator),
            &self.line_label(self.line_of_block(block)),
            phase_title(block.phase),
        ]
        .map(str::to_owned);
        let known: Vec<String> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        fact("Made by", known.join(", "), Some(Lead::Step(block.born)))
    }

    fn death(&self, block: &Allocation, step: u32) -> Fact {
        if block.freed == NEVER {
            return fact("Dies", "never: it outlives the run", None);
        }
        let activity = self.recording.activity_at(block.freed);
        let cause = match (activity.node, activity.phase) {
            (NEVER, TrainingPhase::None) => String::new(),
            (NEVER, phase) => format!(", in the {}", phase_title(phase)),
            (node, _) => format!(", as {} runs", self.node_title(node)),
        };
        let line = self.line_label(self.recording.file_line_at(block.freed));
        let place = if line.is_empty() { line } else { format!(", {line}") };
        let text = format!("step {}{place}{cause}", count(block.freed.into()));
        fact(if block.freed > step { "Dies" } else { "Died" }, text, Some(Lead::Step(block.freed)))
    }

    fn keeping(&self, id: u32, step: u32) -> Vec<Fact> {
        let block = self.recording.allocation(id);
        let nodes = self.recording.backward_nodes();
        let keepers = self.keepers();
        let of_node = |label, node: u32| {
            let place = match nodes[node as usize].module {
                NEVER => String::new(),
                module => format!(" of {}", self.module_label(module)),
            };
            let lead = Lead::Subject(Subject::Backward(node));
            fact(label, format!("{}{place}", self.node_title(node)), Some(lead))
        };
        let by = |keeper: &str| vec![fact("Kept by", keeper, None)];
        match block.role {
            BlockRole::Parameter | BlockRole::Buffer if block.module != NEVER => {
                return by("its module");
            }
            BlockRole::Gradient => return by("a tensor's grad, until that is cleared"),
            BlockRole::OptimiserState => return by("the optimiser"),
            role if !is_activation(role) => return Vec::new(),
            _ => {}
        }
        if let Some(node) = keepers.keeper(&self.recording, id, step) {
            return vec![
                of_node("Kept by", node),
                fact("Chain", self.chain_text(node, step), None),
            ];
        }
        let coming = keepers.savers(id).find(|&node| nodes[node as usize].born > step);
        let past = keepers.savers(id).max_by_key(|&node| nodes[node as usize].released);
        let is_alive = (block.born..block.freed).contains(&step);
        match (coming, past) {
            (Some(node), _) => vec![of_node("Saved for", node)],
            (_, Some(node)) if is_alive => {
                [by("no node any more"), vec![of_node("Saved for", node)]].concat()
            }
            (_, Some(node)) => vec![of_node("Saved for", node)],
            (None, None) => Vec::new(),
        }
    }

    /// The chain from a variable to the node that keeps a block after `step`, if one does.
    pub fn chain_to(&self, allocation: u32, step: u32) -> Option<String> {
        Some(self.chain_text(self.keepers().keeper(&self.recording, allocation, step)?, step))
    }

    /// Such as `losses[0] → MeanBackward0 → GeluBackward0`.
    fn chain_text(&self, node: u32, step: u32) -> String {
        let chain = self.keepers().chain(&self.recording, node, step);
        let title = |&node: &u32| self.node_title(node).to_owned();
        let mut links = vec![self.holder(chain[0], step)];
        if chain.len() <= LONGEST_CHAIN {
            links.extend(chain.iter().map(title));
        } else {
            links.extend(chain[..2].iter().map(title));
            links.push(format!("{} more", count(chain.len() as u64 - 4)));
            links.extend(chain[chain.len() - 2..].iter().map(title));
        }
        links.join(" → ")
    }

    /// The variable that has a node's result.
    pub(super) fn holder(&self, node: u32, step: u32) -> String {
        let variable = self.keepers().variable(node, step);
        variable.map_or("an unnamed result", |handle| self.recording.text(handle.name)).to_owned()
    }

    /// Such as `64×10 float32`. Empty for a block that is no tensor's.
    pub(super) fn tensor_text(&self, block: &Allocation) -> String {
        match [block.shape, block.dtype].map(|text| self.recording.text(text)) {
            [_, ""] => String::new(),
            ["", dtype] => format!("one {dtype}"),
            [shape, dtype] => format!("{shape} {dtype}"),
        }
    }
}

/// Such as `forward pass`. Empty for none.
pub(crate) fn phase_title(phase: TrainingPhase) -> &'static str {
    match phase {
        TrainingPhase::None => "",
        TrainingPhase::Forward => "forward pass",
        TrainingPhase::Backward => "backward pass",
        TrainingPhase::Step => "optimiser step",
    }
}

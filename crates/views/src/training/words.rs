//! What to call modules and backward nodes, and what to say of them.

use super::{is_activation, phase_title};
use crate::Viewer;
use crate::describe::listed;
use crate::roles::{largest_first, roles_in_words};
use millpond_core::recording::{BlockRole, NEVER, RoleBytes, StepKind, TrainingPhase};
use millpond_core::units::{bytes, count};

impl Viewer {
    fn module_class(&self, module: u32) -> &str {
        self.recording.text(self.recording.modules()[module as usize].class)
    }

    /// Its path, or for a whole model its class.
    pub(crate) fn module_label(&self, module: u32) -> String {
        match (self.recording.module_path(module), self.module_class(module)) {
            // In a sentence, a bare number would pass for a count.
            (path, _) if path.parse::<u32>().is_ok() => format!("layer {path}"),
            (path, _) if !path.is_empty() => path,
            (_, "") => "the model".to_owned(),
            (_, class) => class.to_owned(),
        }
    }

    /// Such as `mlp.0 (Linear)`.
    pub(crate) fn module_title(&self, module: u32) -> String {
        let label = self.module_label(module);
        match self.module_class(module) {
            class if class.is_empty() || class == label => label,
            class => format!("{label} ({class})"),
        }
    }

    pub(crate) fn node_title(&self, node: u32) -> &str {
        self.recording.text(self.recording.backward_nodes()[node as usize].name)
    }

    /// The phase that the chart shows at `step`.
    pub fn phase_at(&self, step: u32) -> TrainingPhase {
        self.phases.at(step)
    }

    /// Such as `backward pass, in AddmmBackward0 of mlp.0 (Linear)`. Empty outside every phase.
    pub fn setting_at(&self, step: u32) -> String {
        let activity = self.recording.activity_at(step);
        let node = (activity.node != NEVER).then(|| self.node_title(activity.node).to_owned());
        let module = (activity.module != NEVER).then(|| self.module_title(activity.module));
        let phase = phase_title(self.phase_at(step));
        match node.into_iter().chain(module).reduce(|node, module| format!("{node} of {module}")) {
            Some(place) if !phase.is_empty() => format!("{phase}, in {place}"),
            _ => phase.to_owned(),
        }
    }

    /// A step's `usual` sentence, with its setting in a training run. The peak's says what it is
    /// made of, which matters more than the block that happens to reach it.
    pub(crate) fn in_setting(&self, step: u32, usual: String) -> String {
        let own = self.recording.step(step);
        if !self.is_training() || matches!(own.kind, StepKind::Finish | StepKind::Pause) {
            return usual;
        }
        if step != self.peak_step() {
            return match self.setting_at(step) {
                setting if setting.is_empty() => usual,
                setting => format!("{}. {usual}", crate::sentence::capitalized(&setting)),
            };
        }
        let line = self.line_label(self.recording.file_line_at(step));
        let places = [(" on ", &*line), (", in the ", phase_title(self.phase_at(step)))];
        let known = places.into_iter().filter(|(_, place)| !place.is_empty());
        let place: String = known.flat_map(|(lead, place)| [lead, place]).collect();
        let mut parts = largest_first(&self.recording.roles_at(step));
        parts.truncate(3);
        format!(
            "The peak is {}{place}. Its largest parts: {}.",
            bytes(own.allocated),
            parts.join(", ")
        )
    }

    /// How the bytes that are allocated after `step` divide by role, and the bytes of a real job
    /// that have none.
    pub fn known_roles(&self, step: u32) -> (RoleBytes, u64) {
        let mut known = RoleBytes::default();
        let blocks = self.live_blocks(step).map(|(_, block)| block);
        blocks.filter(|block| block.role != BlockRole::Unknown).for_each(|block| known.add(block));
        (known, self.recording.step(step).allocated - known.total())
    }

    /// What a real job's memory is for at its failure or its peak, if anything says.
    pub fn roles_sentence(&self) -> Option<String> {
        let step = self.telling_step();
        let (known, unknown) = self.is_training().then(|| self.known_roles(step))?;
        let when = if self.recording.failed_steps().is_empty() { "peak" } else { "failure" };
        let doubt = if self.recording.roles_are_inferred() {
            ", as inferred from stacks and lifetimes"
        } else {
            ""
        };
        let blocks = self.live_blocks(step).map(|(_, block)| block);
        let in_doubt: u64 = blocks
            .filter(|block| {
                block.role == BlockRole::Unknown && block.phase == TrainingPhase::Forward
            })
            .map(|block| block.size)
            .sum();
        let mut rest = String::new();
        if in_doubt > 0 {
            rest += &format!(
                " A forward pass holds {} more: activations, if the job trains.",
                bytes(in_doubt)
            );
        }
        if unknown > in_doubt {
            rest += &format!(" Nothing says what {} more is for.", bytes(unknown - in_doubt));
        }
        let roles = roles_in_words(&known);
        (known.total() > 0).then(|| format!("At the {when}{doubt}: {roles}.{rest}"))
    }

    /// Whether so few of a real job's bytes lack a role that a chart by role does not mislead.
    pub fn has_chart_of_roles(&self) -> bool {
        self.is_training() && {
            let (known, unknown) = self.known_roles(self.telling_step());
            unknown <= known.total() / 10
        }
    }

    pub(crate) fn describe_module(&self, module: u32, step: u32) -> String {
        let held = self.held_by_modules(step)[module as usize];
        let title = self.module_title(module);
        match held.total() {
            0 => format!("{title} holds nothing at this step."),
            total => format!("{title} holds {}: {}.", bytes(total), roles_in_words(&held)),
        }
    }

    /// The bytes that a node keeps after `step`, without weights.
    pub(crate) fn saved_bytes(&self, node: u32, step: u32) -> u64 {
        let mut blocks: Vec<u32> = self.keepers().saved_by(node).collect();
        blocks.sort_unstable();
        blocks.dedup();
        let blocks = blocks.into_iter().map(|id| self.recording.allocation(id));
        let live = blocks.filter(|block| (block.born..block.freed).contains(&step));
        live.filter(|block| is_activation(block.role)).map(|block| block.size).sum()
    }

    pub(crate) fn describe_backward(&self, id: u32, step: u32) -> String {
        let recording = &self.recording;
        let node = &recording.backward_nodes()[id as usize];
        let module =
            (node.module != NEVER).then(|| format!(" in {}", self.module_title(node.module)));
        let saved: Vec<String> = (self.keepers().saved_by(id))
            .map(|id| format!("{} ({})", self.name(id), bytes(recording.allocation(id).size)))
            .collect();
        let saved = listed(saved.iter().map(String::as_str), saved.len());
        let keeps = match node.released {
            _ if saved.is_empty() => "It saves no tensor.".to_owned(),
            NEVER => format!("It keeps {saved} to the end of the run."),
            released if released > step => {
                format!("It keeps {saved} until step {}.", count(released.into()))
            }
            released => format!("It let go of {saved} at step {}.", count(released.into())),
        };
        let held =
            recording.edges_of(id).iter().map(|&edge| &recording.backward_nodes()[edge as usize]);
        let leaves: Vec<&str> = (held.filter(|held| held.is_leaf == 1 && held.result != NEVER))
            .map(|leaf| self.name(leaf.result))
            .collect();
        let feeds = match leaves.len() {
            0 => String::new(),
            all => format!(" It gives the gradient of {}.", listed(leaves, all)),
        };
        format!(
            "{}, from {}{}. {keeps}{feeds}",
            self.node_title(id),
            self.line_label(node.made_at),
            module.unwrap_or_default()
        )
    }
}

//! What a training run's peak is made of: the tables of the page's training view.

use crate::output::one_line;
use millpond_core::recording::{BlockRole, Recording, RoleBytes};
use millpond_core::units::bytes;
use millpond_views::{Breakdown, Grouping, Order, Share, Subject, Viewer, roles_in_words};
use serde_json::{Value, json};
use std::collections::BTreeSet;

const LISTED_MODULES: usize = 16;
const LISTED_OTHERS: usize = 5;
/// Each one's chain takes a walk of all the nodes.
const GRAPHS_IN_JSON: usize = 20;
const COLUMNS: [BlockRole; 2] = [BlockRole::Parameter, BlockRole::SavedForBackward];

pub struct Peak(Viewer);

pub fn roles_json(held: &RoleBytes) -> Value {
    held.iter().map(|(role, size)| (role.name(), size)).collect()
}

fn figure(size: u64) -> String {
    if size == 0 { "-".to_owned() } else { bytes(size) }
}

fn breakdown(viewer: &Viewer, grouping: Grouping, step: u32, most: usize) -> Breakdown {
    viewer.breakdown(grouping, Order::Total, step, &BTreeSet::new(), most)
}

/// Each that holds anything, with all that is inside it.
fn modules_json(viewer: &Viewer, step: u32) -> Value {
    let recording = viewer.recording();
    let modules = (0..).zip(viewer.held_by_modules(step)).filter(|(_, held)| held.total() > 0);
    let module = |(id, held): (u32, RoleBytes)| {
        let class = |id: u32| recording.text(recording.modules()[id as usize].class);
        json!({
            "model": recording.ancestry(id).last().map(class),
            "path": recording.module_path(id),
            "class": class(id),
            "bytes": held.total(),
            "roles": roles_json(&held),
        })
    };
    modules.map(module).collect()
}

/// Nothing for a table with no rows.
fn table(heading: &str, Breakdown { rows, unlisted }: &Breakdown) -> String {
    let line = |figures: [String; 3], name: &str| {
        format!("{}  {name}\n", figures.map(|figure| format!("{figure:>11}")).concat())
    };
    let row = |Share { name, detail, depth, held, .. }: &Share| {
        let [parameters, saved] = COLUMNS.map(|role| held.of(role));
        let detail = if detail.is_empty() { String::new() } else { format!("({detail})") };
        let label =
            format!("{}{}", "  ".repeat(*depth), one_line(format!("{name} {detail}").trim()));
        line([held.total(), parameters, saved].map(figure), &label)
    };
    if rows.is_empty() {
        return String::new();
    }
    let mut text = line(["all", "parameters", "saved"].map(str::to_owned), heading);
    text.extend(rows.iter().map(row));
    if *unlisted > 0 {
        text += &line(Default::default(), &format!("and {unlisted} more"));
    }
    text
}

/// What a real job's memory is for, if its file or its stacks say.
pub fn of_job(viewer: &Viewer) -> Option<String> {
    let mut text = viewer.roles_sentence()? + "\n";
    if !viewer.recording().modules().is_empty() {
        let step = viewer.telling_step();
        text += &table("module", &breakdown(viewer, Grouping::Modules, step, LISTED_MODULES));
    }
    Some(text)
}

pub fn add_job_to_json(viewer: Option<&Viewer>, result: &mut Value) {
    let viewer = viewer.filter(|viewer| viewer.is_training());
    let roles = viewer.map(|viewer| viewer.known_roles(viewer.telling_step()));
    result["roles"] = roles.map(|(known, _)| roles_json(&known)).into();
    result["roles_unknown"] = roles.map(|(_, unknown)| unknown).into();
    result["roles_inferred"] = viewer.map(|viewer| viewer.recording().roles_are_inferred()).into();
    result["modules"] = viewer.map(|viewer| modules_json(viewer, viewer.telling_step())).into();
}

impl Peak {
    /// `None` unless it is a training run.
    pub fn of(recording: &Recording) -> Option<Self> {
        recording.has_training_roles().then(|| Self(Viewer::new(recording.clone())))
    }

    pub fn to_text(&self) -> String {
        let recording = self.0.recording();
        let peak = self.0.peak_step();
        let setting = match self.0.setting_at(peak) {
            setting if setting.is_empty() => setting,
            setting => format!("[The peak is in the {}.]\n", one_line(&setting)),
        };
        let modules = (!recording.modules().is_empty())
            .then(|| table("module", &breakdown(&self.0, Grouping::Modules, peak, LISTED_MODULES)));
        let graphs = breakdown(&self.0, Grouping::Graphs, recording.last_step(), LISTED_OTHERS);
        let parts = [
            format!("[At the peak: {}.]\n", roles_in_words(&recording.roles_at(peak))),
            setting,
            modules.unwrap_or_default(),
            table("line", &breakdown(&self.0, Grouping::Lines, peak, LISTED_OTHERS)),
            table("variable that holds a graph at the end", &graphs),
        ];
        parts.concat().trim_end().to_owned()
    }

    pub fn to_json(&self) -> Value {
        let viewer = &self.0;
        let recording = viewer.recording();
        let peak = viewer.peak_step();
        let line = |Share { subject, held, .. }: Share| {
            let home = subject.and_then(|subject| viewer.home_of(subject));
            json!({
                "file": home.map(|home| home.file).filter(|file| !file.is_empty()),
                "line": home.map(|home| home.line),
                "bytes": held.total(),
                "roles": roles_json(&held),
            })
        };
        let end = recording.last_step();
        let graph = |Share { subject, name, held, .. }: Share| {
            let chain = match subject {
                Some(Subject::Allocation(block)) => viewer.chain_to(block, end),
                _ => None,
            };
            json!({ "variable": name, "bytes": held.total(), "chain": chain })
        };
        let rows = |grouping, step, most| breakdown(&self.0, grouping, step, most).rows.into_iter();
        json!({
            "phase": Some(viewer.phase_at(peak).name()).filter(|name| !name.is_empty()),
            "modules": modules_json(viewer, peak),
            "lines": Value::from_iter(rows(Grouping::Lines, peak, usize::MAX).map(line)),
            "graphs": Value::from_iter(rows(Grouping::Graphs, end, GRAPHS_IN_JSON).map(graph)),
        })
    }
}

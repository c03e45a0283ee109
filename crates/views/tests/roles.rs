//! A training run's memory by role.

use millpond_core::alloc::{Block, Pool, StreamId};
use millpond_core::recording::{BlockRole, Recorder, Recording, TrainingPhase};
use millpond_views::{Focus, Scale, Subject, Viewer, Window, roles_in_words};

const MIB: u64 = 1 << 20;
const HOST: u64 = 1 << 40;
const LAYERS: usize = 6;

struct Run {
    recorder: Recorder,
    next_address: u64,
}

impl Run {
    fn new() -> Self {
        let mut recorder = Recorder::new(1 << 30, false);
        recorder.acquired(0, 256 * MIB, Pool::Large, StreamId::DEFAULT);
        recorder.acquired(HOST, 256 * MIB, Pool::Host, StreamId::DEFAULT);
        recorder.set_line(3);
        Self { recorder, next_address: 0 }
    }

    fn block_at(&mut self, address: u64, role: BlockRole, mebibytes: u64) -> u32 {
        let size = mebibytes * MIB;
        let id = self.recorder.allocated(Block { address, size }, size, StreamId::DEFAULT, "x");
        self.recorder.set_role(id, role);
        id
    }

    /// The chart does not look at addresses, so blocks may overlap.
    fn block(&mut self, role: BlockRole, mebibytes: u64) -> u32 {
        self.next_address += 1;
        self.block_at(self.next_address, role, mebibytes)
    }

    fn layers(&mut self, role: BlockRole, mebibytes: u64) -> Vec<u32> {
        (0..LAYERS).map(|_| self.block(role, mebibytes)).collect()
    }

    fn step(&mut self, is_first: bool) {
        let input = self.block(BlockRole::Input, 12);
        let mut gradients = Vec::new();
        for saved in self.layers(BlockRole::SavedForBackward, 14).into_iter().rev() {
            let scratch = self.block(BlockRole::Unknown, 18);
            gradients.push(self.block(BlockRole::Gradient, 5));
            self.recorder.freed(scratch);
            self.recorder.freed(saved);
        }
        if is_first {
            self.layers(BlockRole::OptimiserState, 10);
        }
        gradients.into_iter().chain([input]).for_each(|id| self.recorder.freed(id));
    }
}

fn training(steps: usize) -> Recording {
    let mut run = Run::new();
    run.block_at(HOST, BlockRole::Parameter, 100);
    run.layers(BlockRole::Parameter, 5);
    run.block(BlockRole::Buffer, 1);
    run.block(BlockRole::Workspace, 8);
    (0..steps).for_each(|step| run.step(step == 0));
    run.recorder.finish(None)
}

fn labels(viewer: &Viewer, step: u32, width: f64) -> Vec<String> {
    let focus = Focus { step, selection: None };
    let rows = viewer.chart(focus, Window::whole(Scale::Steps), (width, 260.0), 0).rows_of_text();
    rows.iter().flat_map(|row| row.split(" | ")).map(str::to_owned).collect()
}

#[test]
fn roles_add_up_to_the_allocated_bytes_and_the_key_gives_them_at_every_step() {
    let viewer = Viewer::new(training(3));
    let recording = viewer.recording();
    for step in 0..=recording.last_step() {
        let held = recording.roles_at(step);
        assert_eq!(held.total(), recording.step(step).allocated);
        let labels = labels(&viewer, step, 1_000.0);
        for part in roles_in_words(&held).split(", ").filter(|_| held.total() > 0) {
            assert!(labels.iter().any(|label| label == part), "{part} at {step}: {labels:?}");
        }
    }
}

#[test]
fn the_peak_is_told_largest_first_without_the_hosts_blocks() {
    let recording = training(2);
    assert_eq!(
        roles_in_words(&recording.roles_at(recording.peak_step())),
        "saved for backward 84 MiB, optimiser state 60 MiB, parameters 30 MiB, temporaries 18 MiB, \
         inputs 12 MiB, workspaces 8 MiB, gradients 5 MiB, buffers 1 MiB"
    );
}

#[test]
fn one_step_of_many_is_not_lost_in_a_stretch() {
    let mut run = Run::new();
    run.block(BlockRole::Parameter, 2);
    for turn in 0..5_000 {
        let id = match turn {
            3_333 => run.block(BlockRole::Communication, 50),
            _ => run.block(BlockRole::Gradient, 1),
        };
        run.recorder.freed(id);
    }
    let words = Viewer::new(run.recorder.finish(None)).chart_in_words();
    let saying = |end: &str| words.iter().filter(|line| line.ends_with(end)).count();
    assert_eq!(saying("At the fullest: communication 50 MiB, parameters 2 MiB."), 1);
    assert_eq!(saying("At the fullest: parameters 2 MiB, gradients 1 MiB."), 19);
}

#[test]
fn bands_are_named_in_place_and_a_narrow_key_keeps_every_name() {
    let viewer = Viewer::new(training(3));
    let wide = labels(&viewer, 0, 1_000.0);
    assert!(["parameters", "optimiser state"].iter().all(|name| wide.contains(&name.to_string())));
    assert!(!wide.iter().any(|label| label.starts_with("communication")));
    for width in [0.0, 320.0] {
        let narrow = labels(&viewer, 0, width);
        assert!(["buffers", "reserved"].iter().all(|name| narrow.contains(&name.to_string())));
    }
}

#[test]
fn a_run_with_no_training_roles_on_the_device_is_not_stacked() {
    let mut run = Run::new();
    run.block_at(HOST, BlockRole::Parameter, 1);
    run.block(BlockRole::Workspace, 8);
    let viewer = Viewer::new(run.recorder.finish(None));
    assert!(!viewer.is_training());
    assert!(labels(&viewer, 4, 1_000.0).contains(&"requested 8 MiB".to_owned()));
}

#[test]
fn a_blocks_card_gives_what_is_known_of_it() {
    let mut run = Run::new();
    let plain = run.block(BlockRole::Unknown, 1);
    let saved = run.block(BlockRole::Temporary, 1);
    let [model, mlp, layer] = ["GPT", "MLP", "Linear"].map(|class| run.recorder.module_made(class));
    run.recorder.module_adopted(mlp, "0", layer);
    run.recorder.module_adopted(model, "mlp", mlp);
    run.recorder.describe(saved, "addmm", layer, TrainingPhase::Forward);
    run.recorder.set_role(saved, BlockRole::SavedForBackward);
    let viewer = Viewer::new(run.recorder.finish(None));
    let card = |id| viewer.describe(Subject::Allocation(id), 0);
    assert!(card(plain).ends_with("Allocated on line 3, never freed."));
    assert!(card(saved).ends_with(
        " Role: saved for backward. Operator: addmm. Module: mlp.0. Phase: forward pass."
    ));
}

//! Which lines are blamed for holding memory, and for piling it up.

use super::{MIB, answer, history, printed, recorded};
use millpond_files::{Job, Stackless, write_snapshot};
use millpond_tests::run;
use millpond_views::{Piles, Viewer};
use serde_json::json;

#[test]
fn the_users_line_is_blamed_and_a_backward_node_goes_by_its_name() {
    let labels = |name| {
        Vec::from_iter(answer(recorded(name)).culprits.iter().map(|own| own.label().to_owned()))
    };
    assert_eq!(labels("blame.pickle"), ["train.py:20 in step", "train.py:7 in make_ema"]);
    assert_eq!(
        labels("backward_with_offsets.pickle.gz"),
        [
            "train.py:13 in train",
            "the backward pass",
            "AddmmBackward0",
            "ReluBackward0",
            "train.py:6 in model"
        ]
    );
}

#[test]
fn blocks_with_no_stack_are_told_apart_with_a_way_to_name_each() {
    let found = answer(recorded("steady_from_mid_run.pickle.gz"));
    let kinds: Vec<_> = found.culprits.iter().filter_map(|culprit| culprit.stackless).collect();
    assert_eq!(kinds, [Stackless::BackwardPass, Stackless::BeforeHistory]);
    for remedy in ["stacks=\"all\"", "before the model is built"] {
        assert!(found.assumptions.iter().any(|note| note.contains(remedy)), "{remedy}");
    }
}

#[test]
fn the_listed_sites_and_the_rest_add_up_to_the_peak() {
    let name = "leak_in_five_steps.pickle.gz";
    let found = printed(name, &["--json", "--top=1"]).json();
    let top = &found["culprits"].as_array().unwrap()[..];
    assert_eq!((top.len(), &top[0]["callers"]), (1, &json!(["train.py:18 in <module>"])));
    assert_eq!(
        found["peak_allocated"],
        top[0]["bytes"].as_u64().unwrap() + found["rest"]["bytes"].as_u64().unwrap()
    );
    assert_eq!(found["peak_reserved"], 722 * MIB);
    let text = printed(name, &["--top=1"]).stdout;
    assert!(
        text.contains("called from train.py:18") && text.contains("from the rest: 4 more places"),
        "{text}"
    );
}

fn piles(file: impl AsRef<[u8]>) -> Piles {
    let job = Job::read(&mut file.as_ref(), None).unwrap();
    let viewer = Viewer::new(job.record(&Default::default()).unwrap().unwrap());
    viewer.piles(&viewer.sites("", true))
}

/// Each site that piles up, and the MiB that it adds each time.
fn leaks(file: impl AsRef<[u8]>) -> Vec<(String, u64)> {
    let Piles::Found(piles) = piles(file) else { panic!("the run is long enough to tell") };
    piles.into_iter().map(|pile| (pile.holding.label, pile.each_time / MIB)).collect()
}

/// A loop whose line 3 makes both the activations and the output `out`.
fn training(steps: u32, each_step: &str) -> Vec<u8> {
    let ran = run(&format!(
        "import torch\ndef mib(n):\n    return torch.empty(n << 18, device='cuda')\n\
         kept, state = [], [mib(50) for _ in range(8)]\nfor step in range({steps}):\n    \
         activations = [mib(100 + 30 * (step % 3)) for _ in range(6)]\n    out = mib(40)\n    \
         del activations\n    {each_step}\n"
    ));
    assert_eq!(ran.report.problem, None);
    write_snapshot(&ran.recording, &ran.report.settings, "train.py")
}

#[test]
fn a_leak_shows_through_the_activations_of_its_own_line() {
    assert_eq!(
        leaks(recorded("leak_in_five_steps.pickle.gz")),
        [("train.py:13 in train".to_owned(), 40)]
    );
    for (steps, each_step) in [
        (3, "kept.append(out)"),
        (5, "kept.append(out)"),
        (60, "if step % 10 == 0: kept.append(out)"),
    ] {
        assert_eq!(
            leaks(training(steps, each_step)),
            [("train.py:3 in mib".to_owned(), 40)],
            "{steps}"
        );
    }
}

#[test]
fn a_steady_state_is_no_leak() {
    for name in [
        "steady_from_the_start",
        "steady_from_mid_run",
        "first_optimiser_step",
        "two_small_batches",
    ] {
        assert_eq!(leaks(recorded(&format!("{name}.pickle.gz"))), [], "{name}");
    }
    for each_step in ["for i in range(8): state[i] = mib(50)", "kept = kept[-3:] + [out]"] {
        assert_eq!(leaks(training(12, each_step)), [], "{each_step}");
    }
}

#[test]
fn a_file_that_cannot_show_a_leak_says_so() {
    assert_eq!(piles(training(1, "state = [mib(50) for _ in range(8)]")), Piles::TooShort);
    let mut one_moment = history(100, &[10, 10], 200, 0);
    one_moment["device_traces"] = json!([]);
    assert_eq!(piles(one_moment.to_string()), Piles::NoHistory);
}

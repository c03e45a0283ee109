//! The card that a job ran on, and the card to try.

use super::{GIB, MIB, answer, history, printed};
use millpond_tests::millpond;
use serde_json::json;

const FAILED: &str = "training_1_oom.pickle.gz";
/// What the allocator had in that run, and what it reserved under the defaults when it had all that
/// it wanted.
const ROOM: u64 = 7_149_191_168;
const NEED: u64 = 7_283_408_896;

#[test]
fn the_run_that_failed_fails_again_however_large_its_card_was() {
    for (memory, verdict) in [("8", "fragmented"), ("80GB", "other-process")] {
        let found = printed(FAILED, &["--json", "--what-if=", "--memory", memory]).json();
        let outcome = (&found["verdict"], &found["capacity"], &found["what_if"][0]["fits"]);
        assert_eq!(outcome, (&json!(verdict), &json!(ROOM), &json!(false)));
        let on_the_same =
            printed(FAILED, &["--json", "--what-if=", "--memory", memory, "--on", memory]).json();
        assert_eq!(on_the_same["what_if"][0]["fits"], false);
    }
}

#[test]
fn a_context_comes_along_to_the_card_to_try_and_another_process_does_not() {
    let what_if = |flags: &[&str]| {
        printed(FAILED, &[&["--json", "--what-if="], flags].concat()).json()["what_if"][0].take()
    };
    let with_context = what_if(&["--memory=8", "--on=8"]);
    assert_eq!(
        (&with_context["fits"], &with_context["needs_at_least"]),
        (&json!(false), &json!(NEED + 8 * GIB - ROOM))
    );
    assert_eq!(what_if(&["--memory=80"])["needs_at_least"], NEED);
    let crowded = printed(FAILED, &["--memory=80", "--on=80"]).stdout;
    assert!(
        crowded.contains("fails again, unless the") && !crowded.contains("too small"),
        "{crowded}"
    );
    let alone = what_if(&["--memory=80", "--on=16"]);
    assert_eq!(
        (&alone["needs_at_least"], &alone["spare"]),
        (&json!(NEED), &json!(16 * GIB - NEED))
    );
}

#[test]
fn what_is_to_spare_is_what_a_memory_fraction_allows() {
    // The job holds 9 GiB, and may have half of the card unless the fraction is dropped.
    let flags = ["--json", "--on=80", "--what-if=per_process_memory_fraction:0.5", "--what-if="];
    let found = printed("fraction.pickle", &flags).json();
    assert_eq!(
        [&found["what_if"][0]["spare"], &found["what_if"][1]["spare"]],
        [31 * GIB, 71 * GIB]
    );
}

#[test]
fn a_need_says_which_settings_it_is_for() {
    let name = "needs_5.8GiB_on_2.5GiB.pickle.gz";
    assert!(printed(name, &["--on=2"]).stdout.contains("the job needs at least 2.52 GiB"));
    let text = printed(name, &[]).stdout;
    assert!(
        text.contains(
            "needs at least 2.52 GiB as it is, or at least 2.41 GiB with the best settings"
        ),
        "{text}"
    );
}

#[test]
fn a_failure_that_a_replay_cannot_repeat_is_still_a_failure() {
    // Allocated afresh, the live blocks would leave room.
    let mut snapshot = history(980, &[300, 300], 390, 20);
    snapshot["device_traces"][0].as_array_mut().unwrap().drain(..2);
    let found = answer(snapshot.to_string());
    let as_recorded = found.what_if.iter().find(|outcome| outcome.conf.is_empty()).unwrap();
    assert!(!as_recorded.fits && as_recorded.needs_at_least > Some(1_000 * MIB));
    assert!(!found.is_trusted && found.shell.is_none());
}

#[test]
fn a_card_is_read_as_people_type_it_and_leaves_the_verdict_alone() {
    for size in ["24", "24GB", "24G", "24 GiB"] {
        let found = printed(FAILED, &["--json", "--what-if=", "--on", size]).json();
        assert_eq!((&found["verdict"], &found["on"]), (&json!("fragmented"), &json!(24 * GIB)));
        assert_eq!(
            (&found["what_if"][0]["spare"], &found["shell"]),
            (&json!(24 * GIB - NEED), &json!(null))
        );
    }
    let text = printed(FAILED, &["--what-if=", "--on", "24"]).stdout;
    assert!(
        text.contains("On a card of 24 GiB the job gets past") && text.contains("context takes"),
        "{text}"
    );
    printed(FAILED, &["--on", "24576"]).assert_refused(&["24576 bytes", "give a unit"]);
    let ran = millpond(
        "run",
        "size.py",
        "import torch\nprint(torch.cuda.mem_get_info()[1])",
        &["--memory", "24"],
    );
    assert!(
        ran.stdout.contains(&(24 * GIB).to_string()) && ran.stderr.contains("24 is read as 24 GiB"),
        "{ran:?}"
    );
}

#[test]
fn a_card_that_is_too_small_leads_with_the_shortfall_and_what_would_help() {
    let found = printed(FAILED, &["--json", "--on", "6.5"]).json();
    assert_eq!(found["shortfall"], NEED - 13 * GIB / 2);
    let start = "A card of 6.5 GiB is too small: the job needs at least 6.78 GiB, which is 290 MiB \
        more. With `expandable_segments:True` the job gets past this request";
    assert!(found["summary"].as_str().unwrap().starts_with(start), "{found}");

    let whole_run = printed("blame.pickle", &["--on", "1.5"]).stdout;
    let start =
        "Device 0. A card of 1.5 GiB is too small: the job needs 2 GiB, which is 512 MiB more.";
    assert!(whole_run.starts_with(start) && whole_run.contains("a smaller batch"), "{whole_run}");
    assert!(
        printed("blame.pickle", &["--on", "2"]).stdout.contains("On a card of 2 GiB the job fits.")
    );

    // Half a GiB is held outside, by the context.
    let message = "Tried to allocate 2.00 GiB (GPU 0; 8.00 GiB total capacity; 7.00 GiB already \
        allocated; 0 bytes free; 7.50 GiB reserved in total by PyTorch)";
    assert_eq!(
        millpond("explain", "log", message, &["--json", "--on", "6"]).json()["shortfall"],
        7 * GIB / 2
    );
}

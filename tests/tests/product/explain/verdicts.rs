//! Which verdict a snapshot gets, and what may be promised after a failure.

use super::{GIB, MIB, answer, history, printed, recorded};
use millpond_files::{Job, Verdict};
use serde_json::json;

#[test]
fn a_job_that_needs_twice_its_card_is_full_and_is_promised_nothing() {
    for name in ["needs_3.3GiB_on_1.5GiB.pickle.gz", "needs_5.8GiB_on_2.5GiB.pickle.gz"] {
        let found = answer(recorded(name));
        assert_eq!((found.verdict, &found.shell, found.recovered), (Verdict::Full, &None, false));
        let best = &found.what_if[0];
        assert_eq!(best.needs_at_least.unwrap() + best.spare.unwrap(), found.capacity.unwrap());
        assert!(found.what_if.iter().all(|outcome| outcome.smallest_device.is_none()));
        for flags in [&[][..], &["--on=4"], &["--what-if=expandable_segments:True"]] {
            let text = printed(name, flags).stdout;
            let (headline, table) = text.split_once('\n').unwrap();
            for words in ["gets past this request, with ", "needs at least"] {
                assert!(headline.contains(words) && table.contains(words), "{text}");
            }
            assert!(
                ["fits", "smallest device", "export"].iter().all(|word| !text.contains(word)),
                "{text}"
            );
        }
    }
}

#[test]
fn a_cache_is_worth_winning_back_from_a_twentieth_or_in_the_first_climb_a_tenth() {
    // The device has 1,000 MiB, of which 20 are free.
    let verdict = |cached: u64, has_come_down: bool| {
        let earlier_step: &[u64] = if has_come_down { &[300, 300, 0, 0] } else { &[] };
        let steps = [earlier_step, &[300, 300, 20, 0, 380 - cached]].concat();
        answer(history(980, &steps, cached + 10, 20).to_string()).verdict
    };
    assert_eq!([49, 50].map(|cached| verdict(cached, true)), [Verdict::Full, Verdict::Fragmented]);
    assert_eq!(
        [99, 100].map(|cached| verdict(cached, false)),
        [Verdict::Full, Verdict::Fragmented]
    );
}

#[test]
fn steps_that_are_small_beside_the_weights_still_end_the_first_climb() {
    let steps = [&[850][..], &[20, 20, 20, 0, 0, 0].repeat(3), &[20, 20, 20]].concat();
    assert_eq!(answer(history(980, &steps, 80, 20).to_string()).verdict, Verdict::Fragmented);
}

#[test]
fn a_failure_that_the_job_survived_is_said_to_be_one() {
    let found = answer(recorded("recovered.pickle"));
    assert!(
        found.recovered
            && found.summary.starts_with("The job survived")
            && !found.summary.contains("must use less")
    );
    // The request that it did without is no part of its needs.
    assert_eq!((found.request, found.what_if[0].smallest_device), (Some(8 * GIB), Some(14 * GIB)));

    let mut twice = history(980, &[900], 200, 20);
    let events = twice["device_traces"][0].as_array_mut().unwrap();
    events.insert(1, events[2].clone());
    let found = answer(twice.to_string());
    assert!(
        !found.recovered && found.summary.contains("survived 1 earlier failure."),
        "{}",
        found.summary
    );
}

#[test]
fn a_handler_that_saves_the_weights_is_no_survival() {
    let is_survived = |line: u32, mib: u64| {
        let mut file = history(980, &[700], 400, 20);
        let frames = json!([{"filename": "train.py", "line": line, "name": "step"}]);
        let event = |action| {
            json!({
                "action": action,
                "addr": (1 << 40) + 700 * MIB,
                "size": mib * MIB,
                "frames": frames,
            })
        };
        file["device_traces"][0]
            .as_array_mut()
            .unwrap()
            .extend(["alloc", "free_completed"].map(event));
        answer(file.to_string()).recovered
    };
    assert_eq!(
        [is_survived(30, 32), is_survived(7, 32), is_survived(30, 200)],
        [false, true, true]
    );
}

#[test]
fn a_leak_is_named_after_the_verdict_and_a_long_forward_pass_is_none() {
    let text = printed("leak_in_five_steps.pickle.gz", &[]).stdout;
    assert!(
        text.lines()
            .nth(2)
            .unwrap()
            .starts_with("Memory piles up at train.py:13 in train: 40 MiB more"),
        "{text}"
    );
    for name in [
        "needs_5.8GiB_on_2.5GiB.pickle.gz",
        "steady_from_the_start.pickle.gz",
        "first_optimiser_step.pickle.gz",
    ] {
        assert!(printed(name, &["--json"]).json()["leak"].is_null(), "{name}");
    }
}

#[test]
fn what_lies_idle_in_a_private_pool_is_not_cache() {
    let found = answer(recorded("private_pool.pickle"));
    let usage = found.usage.unwrap();
    assert_eq!(
        (found.verdict, usage.cached, usage.pooled, found.largest_free),
        (Verdict::Full, 0, 6 * GIB, Some(0))
    );
    assert!(
        found
            .what_if
            .iter()
            .all(|outcome| !outcome.fits && outcome.needs_at_least >= Some(17 * GIB))
    );
}

#[test]
fn addresses_may_use_the_top_bit() {
    let job = Job::read(&mut &recorded("xpu.pickle")[..], None).unwrap();
    let viewer = millpond_tests::look_everywhere(job.record(&Default::default()).unwrap().unwrap());
    assert_eq!(viewer.recording().allocation(0).address, 18_446_697_167_134_392_320);
    let found = printed("xpu.pickle", &["--json"]).json();
    assert_eq!(
        (&found["replay"]["matched"], &found["peak_allocated"]),
        (&json!(1), &json!(20 * MIB))
    );
}

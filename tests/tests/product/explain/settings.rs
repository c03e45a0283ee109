//! Which settings a job really had, and the line that changes them.

use super::{GIB, answer, printed, recorded};
use millpond_files::{Verdict, write_snapshot};
use millpond_tests::{millpond, read, run};

/// A job that expandable segments would cure, as if it had run from this file and with these
/// settings.
fn fragmented(program: &str, conf: &str) -> Vec<u8> {
    let mut ran = run(&read("examples/jobs/fragmented.py"));
    ran.report.settings.conf = Some(conf.to_owned());
    write_snapshot(&ran.recording, &ran.report.settings, program)
}

#[test]
fn the_line_to_paste_amends_the_jobs_settings() {
    let own = "pinned_num_register_threads:8,garbage_collection_threshold:0.9";
    let line = answer(fragmented("train.py", own)).shell.unwrap();
    assert!(line.starts_with(&format!("export PYTORCH_CUDA_ALLOC_CONF='{own},")), "{line}");
    let asked = millpond(
        "explain",
        "job",
        fragmented("train.py", own),
        &["--what-if=expandable_segments:True"],
    );
    assert!(
        asked.stdout.ends_with("='pinned_num_register_threads:8,expandable_segments:True'\n"),
        "{asked:?}"
    );

    let limited = answer(recorded("fraction.pickle"));
    assert_eq!(limited.verdict, Verdict::Limit);
    assert_eq!(
        limited.shell.unwrap(),
        "export PYTORCH_CUDA_ALLOC_CONF='pinned_use_cuda_host_register:True'"
    );
    assert!(
        limited.summary.contains("Without `per_process_memory_fraction:0.5` the job gets past")
    );
    assert!(limited.what_if[1..].iter().all(|outcome| outcome.needs_at_least >= Some(18 * GIB)));
}

#[test]
fn a_fraction_is_of_the_whole_card() {
    let found = printed(
        "fraction.pickle",
        &["--json", "--memory=17", "--on=18", "--what-if=per_process_memory_fraction:0.5"],
    );
    assert_eq!(
        (&found.json()["capacity"], &found.json()["what_if"][0]["fits"]),
        (&(17 * GIB).into(), &true.into())
    );
}

#[test]
fn a_setting_that_is_not_modelled_keeps_the_others_and_a_wrong_one_is_refused() {
    let found = answer(recorded("valid_key.pickle"));
    assert_eq!(
        found.recorded_conf.unwrap(),
        "expandable_segments:True,throw_on_cudamalloc_oom:False"
    );
    let found =
        answer(fragmented("train.py", "from_a_later_release:1,pinned_num_register_threads:8"));
    assert_eq!(found.recorded_conf.unwrap(), "pinned_num_register_threads:8");
    assert!(found.assumptions.iter().any(|note| note.contains("from_a_later_release")));
    printed("valid_key.pickle", &["--what-if=pinned_bogus:1"])
        .assert_refused(&["pinned_bogus", "no such key"]);
}

#[test]
fn expandable_segments_are_not_advised_where_they_are_ignored() {
    let found = answer(recorded("windows_expandable.pickle"));
    assert!(found.is_trusted);
    assert_eq!(found.shell.unwrap(), "export PYTORCH_CUDA_ALLOC_CONF='max_split_size_mb:128'");
    for file in [
        fragmented(r"C:\Users\me\train.py", ""),
        fragmented("train.py", "expandable_segments:True"),
    ] {
        let found = answer(&file);
        assert_eq!(
            (found.verdict, found.is_trusted, found.recorded_conf.as_deref()),
            (Verdict::Fragmented, true, Some(""))
        );
        assert!(!serde_json::to_string(&found).unwrap().contains("expandable_segments"));
        let asked =
            millpond("explain", "job", &file, &["--json", "--what-if=expandable_segments:True"])
                .json();
        assert!(asked["what_if"][0]["fits"] == false && asked["shell"].is_null());
    }
}

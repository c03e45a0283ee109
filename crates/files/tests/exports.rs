//! Runs written as snapshots, and snapshots written as traces.

#![cfg(not(target_arch = "wasm32"))]

use millpond_core::alloc::{AllocatorKind, AllocatorSettings};
use millpond_files::{Job, Trace, Verdict, write_snapshot};
use millpond_script::{Options, Run};
use std::path::Path;

fn run(source: &str, conf: Option<&str>) -> Run {
    let mut options = Options::default();
    options.settings.allocator = Some(AllocatorKind::Caching);
    options.settings.conf = conf.map(str::to_owned);
    pollster::block_on(millpond_script::run(source, &options))
}

fn exported(run: &Run, program: &str) -> Job {
    Job::read(&mut &write_snapshot(&run.recording, &run.report.settings, program)[..], None)
        .unwrap()
}

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)).unwrap()
}

#[test]
fn every_address_of_an_exported_run_is_predicted() {
    let programs = [
        "examples/01_two_streams.py",
        "examples/02_carving.py",
        "examples/03_fragmentation.py",
        "examples/05_record_stream.py",
        "examples/06_overlapping_copies.py",
        "examples/07_expandable_segments.py",
        "examples/jobs/fragmented.py",
        "examples/jobs/leak.py",
        "tests/data/scenarios/record_stream_holds_memory.py",
        "tests/data/scenarios/retry_inside_except.py",
    ];
    let confs = [
        None,
        Some("expandable_segments:True"),
        Some("max_split_size_mb:64,roundup_power2_divisions:4"),
    ];
    for (path, conf) in programs.into_iter().flat_map(|path| confs.map(|conf| (path, conf))) {
        let run = run(&read(path), conf);
        let answer = exported(&run, path).explain(&Default::default(), &|_| {}).unwrap();
        let replay = answer.replay.unwrap();
        assert!(replay.allocations > 0 && answer.is_trusted, "{path}, {conf:?}: {replay:?}");
        assert_eq!(replay.matched, replay.allocations, "{path}, {conf:?}");
    }
}

#[test]
fn an_exported_failure_names_the_line_that_pins_the_segment() {
    let source = read("tests/data/scenarios/pinned_segment.py");
    let source = format!("import millpond; millpond.configure(memory='20GiB')\n{source}");
    let line = 1 + source.lines().position(|line| line.starts_with("survivor")).unwrap();
    let answer =
        exported(&run(&source, None), "own.py").explain(&Default::default(), &|_| {}).unwrap();
    assert_eq!(answer.verdict, Verdict::Fragmented);
    assert_eq!(answer.culprits[0].site, Some(format!("own.py:{line} in <module>")));
}

#[test]
fn a_trace_has_the_requests_and_no_paths_or_names() {
    let source = "import torch\ndef secret_layer(n):\n    return torch.empty(n, device='cuda')\n\
                  secret_tensor = secret_layer(1000)\nsecret_layer(3_000_000)";
    let run = run(source, Some("max_split_size_mb:64"));
    let job = exported(&run, "/home/secret/job.py");
    let site = job.explain(&Default::default(), &|_| {}).unwrap().culprits[0].site.clone().unwrap();
    assert!(site.contains("secret/job.py:3 in secret_layer"), "{site}");
    let text = job.to_trace(&Default::default()).unwrap();
    assert!(
        ["secret", "home", ".py", "module", "frames"].iter().all(|word| !text.contains(word)),
        "{text}"
    );
    let trace = Trace::read(&text).unwrap();
    assert_eq!(trace.settings().conf.as_deref(), Some("max_split_size_mb:64"));
    assert_eq!(
        trace.summarize(&AllocatorSettings::default()).unwrap().stats.peak_requested,
        4 * 3_001_000
    );
}

#[test]
fn a_trace_keeps_no_recorded_setting_that_it_does_not_understand() {
    let mut run = run("import torch\ntorch.empty(1, device='cuda')", None);
    run.report.settings.conf = Some("max_split_size_mb:64,dump_to:/home/secret".to_owned());
    let text = exported(&run, "job.py").to_trace(&Default::default()).unwrap();
    assert!(!text.contains("secret") && Trace::read(&text).is_ok(), "{text}");
}

#[test]
fn a_failure_is_exported_with_the_size_that_was_asked_for() {
    for &allocator in AllocatorKind::ALL {
        let mut options = Options::default();
        options.settings.allocator = Some(allocator);
        options.settings.capacity = Some(1 << 30);
        let source = "import torch\nx = torch.empty(9, device='cuda')\n\
            torch.empty(3 * 2**27 + 1, device='cuda')";
        let run = pollster::block_on(millpond_script::run(source, &options));
        let answer = exported(&run, "job.py").explain(&Default::default(), &|_| {}).unwrap();
        // PyTorch's own snapshots round a failed request up to 512 bytes.
        let tail = if allocator == AllocatorKind::Caching { 512 } else { 4 };
        assert_eq!(answer.usage.unwrap().request, (3 << 29) + tail, "{allocator}");
    }
}

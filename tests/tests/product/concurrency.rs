//! Hazards, schedules, threads, the event manager and the export, as a user meets them.

use millpond_files::chrome_trace;
use millpond_gpu_sim::Schedule;
use millpond_script::{Options, explore};
use millpond_tests::{experiment, files, millpond, numbers, read, run};
use millpond_views::{Subject, Viewer};
use serde_json::{Value, json};

const RACY: &str = "tests/data/scenarios/missing_record_stream.py";

fn under(schedule: &Schedule, source: &str) -> millpond_script::Run {
    let mut options = Options::default();
    options.schedule = schedule.clone();
    pollster::block_on(millpond_script::run(source, &options))
}

fn kinds(source: &str) -> Vec<&'static str> {
    let result = run(&format!(
        "import torch, millpond, threading, time\n\
         main, side = torch.cuda.current_stream(), torch.cuda.Stream()\n{source}"
    ));
    assert_eq!(result.report.problem, None, "{source}");
    result.recording.hazards().iter().map(|hazard| hazard.kind.name()).collect()
}

#[test]
fn the_search_gives_a_schedule_that_replays_the_wrong_answer() {
    for backend in ["cpu", "gpu"] {
        let found =
            millpond("run", "a.py", read(RACY), &["--json", "--explore", "--backend", backend])
                .json()["explore"]
                .take();
        assert_eq!(
            (&found["good_stdout"], &found["stdout"], &found["exhaustive"]),
            (&json!("2048.0\n"), &json!("0.0\n"), &json!(true))
        );
        let replayed = millpond(
            "run",
            "a.py",
            read(RACY),
            &["--schedule", found["schedule"].as_str().unwrap(), "--backend", backend],
        );
        assert_eq!((replayed.status, replayed.stdout.as_str()), (1, "0.0\n"));
    }
    let cut_short = millpond("run", "a.py", read(RACY), &["--explore", "--max-schedules", "1"]);
    assert!(cut_short.stdout.contains("stopped after 1 schedule;"), "{cut_short:?}");
    millpond("run", "a.py", read(RACY), &["--schedule", "v1:s9"]).assert_refused(&["move 1"]);
    millpond("run", "a.py", read(RACY), &["--schedule", "v2:h0"])
        .assert_refused(&["not a schedule"]);
}

#[test]
fn a_schedule_written_in_version_1_still_replays() {
    let schedule: Schedule = "v1:h0x2,s0".parse().unwrap();
    assert_eq!(
        (schedule.to_string().as_str(), under(&schedule, &read(RACY)).recording.output()),
        ("v1:h0x2,s0", "0.0\n")
    );
}

#[test]
fn the_search_finds_a_hazard_that_the_timed_run_never_meets() {
    // The allocator polls only the stream that was recorded. Timed, that one is late, so the block
    // is not reused.
    let source = "import torch\n\
        main, a, b = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()\n\
        x = torch.ones(256, device='cuda')\na.wait_stream(main); b.wait_stream(main)\n\
        with a: torch.cuda._sleep(10**8)\nwith b: y = x * 2\nx.record_stream(a)\ndel x\n\
        z = torch.zeros(256, device='cuda')\ntorch.cuda.synchronize()\nprint(y.sum().item())";
    assert_eq!(millpond("run", "a.py", source, &[]).status, 0);
    let answer = millpond("run", "a.py", source, &["--json", "--explore"]);
    assert_eq!(
        (answer.status, &answer.json()["hazards"][0]["lines"], &answer.json()["explore"]["stdout"]),
        (1, &json!([6, 8, 9]), &json!("0.0\n"))
    );
}

#[test]
fn random_schedules_repeat_and_leave_correct_programs_alone() {
    let outputs = |source: &str| {
        (0..24)
            .map(|seed| under(&Schedule::Random(seed), source).recording.output().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(outputs(&read(RACY)), ["0.0\n", "2048.0\n"].map(str::to_owned).into());
    assert_eq!(outputs(&read("tests/data/scenarios/with_record_stream.py")).len(), 1);
    for source in files("examples", ".py").into_iter().map(read) {
        let once = under(&Schedule::Random(5), &source);
        assert!(once == under(&Schedule::Random(5), &source));
        // Whether the solver's races are met depends on who moves when.
        let is_racy = source.contains("A race");
        assert!(
            source.contains("set_solver") || once.recording.hazards().is_empty() != is_racy,
            "{source}"
        );
        assert!(once.recording.steps().is_sorted_by_key(|step| step.time));
    }
}

#[test]
fn what_orders_and_what_does_not() {
    let race = "x = torch.ones(8, device='cuda')\nside.wait_stream(main)\nwith side: x.mul_(2)\n";
    let reuse = "del x\ntorch.zeros(8, device='cuda')";
    let pinned = "p = torch.ones(8, pin_memory=True)\n";
    for (source, expected) in [
        (format!("{race}time.sleep(1)\nx.add_(1)"), &["stream-race"][..]),
        (format!("{race}while not side.query(): pass\nx.add_(1)"), &[]),
        (format!("{race}torch.ones(1, device='cuda').item()\nx.add_(1)"), &["stream-race"]),
        (
            format!(
                "{race}x.record_stream(side)\ndel x\ntime.sleep(1)\ntorch.zeros(8, device='cuda')"
            ),
            &[],
        ),
        (format!("{race}{reuse}"), &["reuse-race"]),
        (format!("millpond.set_frees('record_stream')\n{race}{reuse}"), &[]),
        (
            format!(
                "millpond.set_frees('manager')\nmillpond.event_manager(deferred_deletion_bytes=1)\n\
                 {race}del x\ntime.sleep(1)\ntorch.zeros(8, device='cuda')"
            ),
            &[],
        ),
        (format!("millpond.configure(allocator='direct')\n{race}{reuse}"), &[]),
        (
            "x = torch.ones(8, device='cuda').to('cpu', non_blocking=True)\nprint(x)".to_owned(),
            &["host-race"],
        ),
        (
            "x = torch.empty(4, 4, device='cuda')\nx[:, 0] = 1\nx[:, 0].sum()\nx[1:] = 2\n\
             x[1:].sum()"
                .to_owned(),
            &[],
        ),
        (
            "x = torch.empty(4, 4, device='cuda')\nx[:, 0] = 1\nx[0].sum()".to_owned(),
            &["uninitialized-read"],
        ),
        ("b = millpond.alloc(8)\nmillpond.free(b)\nmillpond.free(b)".to_owned(), &["double-free"]),
        (
            format!("{pinned}t = threading.Thread(target=p.zero_)\nt.start()\np.add_(1)"),
            &["host-race"],
        ),
        (
            format!("{pinned}t = threading.Thread(target=p.zero_)\nt.start()\nt.join()\np.add_(1)"),
            &[],
        ),
        (
            format!(
                "{pinned}lock = threading.Lock()\ndef f():\n    with lock: p.add_(1)\n\
                 threading.Thread(target=f).start()\nf()"
            ),
            &[],
        ),
        (
            format!(
                "{pinned}p.cuda(non_blocking=True)\n\
                 millpond.event_manager().then_execute(main, p.zero_)"
            ),
            &[],
        ),
        (
            format!(
                "{pinned}p.cuda(non_blocking=True)\ndone = []\n\
                 millpond.event_manager().then_execute(main, lambda: done.append(1))\n\
                 while not done: time.sleep(1e-3)\np.zero_()"
            ),
            &[],
        ),
        (
            format!(
                "{race}millpond.event_manager(deferred_deletion_bytes=1).then_delete_tensors(side, \
                 [x])\ntime.sleep(0.01)\n{reuse}"
            ),
            &[],
        ),
        (
            "x = torch.empty(300, 300, device='cuda')\nfor j in range(250): x[:, j] = 1\nx.sum()"
                .to_owned(),
            &["uninitialized-read"],
        ),
    ] {
        assert_eq!(kinds(&source), expected, "{source}");
    }
}

#[test]
fn a_report_names_everything_once() {
    let report =
        millpond("run", "a.py", read("examples/10_reuse_race.py"), &["--json"]).json()["hazards"]
            .take();
    assert_eq!(
        report[0]["message"],
        "mul on stream 1 (line 11) reads x. Line 14 frees x, and line 15 gives its block to z. \
         Then zeros on stream 0 (line 15) writes z. Nothing makes stream 0 wait for stream 1, so \
         the two can run in either order."
    );
    assert!(report[0]["fix"].as_str().unwrap().contains("x.record_stream"));
    let looped =
        millpond("run", "a.py", read("examples/11_pinned_race.py"), &["--json"]).json()["hazards"]
            .take();
    assert_eq!((looped.as_array().unwrap().len(), &looped[0]["count"]), (1, &json!(2)));
    assert_eq!(experiment("10_reuse_race", &[("# x.record", "x.record")]), "2048.0\n");
}

#[test]
fn any_two_ops_are_explained() {
    let viewer = Viewer::new(run(&read(RACY)).recording);
    let op = |name: &str| {
        (0..).find(|&id| viewer.recording().text(viewer.recording().op(id).name) == name).unwrap()
    };
    let told = |a, b| viewer.describe(Subject::Pair(op(a), op(b)), 0);
    assert_eq!(
        told("mul", "ones"),
        "ones on stream 0 (line 5) always comes before mul on stream 1 (line 8): stream 1 waits \
         for an event on stream 0 on line 6."
    );
    assert!(
        told("mul", "zeros").starts_with("Nothing orders")
            && told("mul", "sum").contains("only then does host queue the later work on stream 0")
    );
}

#[test]
fn a_deadlock_says_who_waits_for_whom() {
    let source = read("examples/16_deadlock.py");
    assert_eq!(run(&source).report.problem, None);
    let found = pollster::block_on(explore(&source, &Options::default(), 500, None));
    let problem = under(&found.findings[0].0, &source).report.problem.unwrap().headline();
    assert!(
        problem.starts_with("Deadlock")
            && problem.contains("update waits for the lock from line 7, which evict holds"),
        "{problem}"
    );
}

#[test]
fn the_event_manager_experiments() {
    for (change, expected) in [
        (("= 8 * MiB", "= 1"), [1000, 0]),
        (("= 8 *", "= 8 *"), [12, 16]),
        (("= 8 *", "= 64 *"), [1, 345]),
        (("STREAMS = 1", "STREAMS = 2"), [999, 1]),
    ] {
        assert_eq!(numbers(&experiment("12_batched_frees", &[change])), expected);
    }
    let [usual, off, slow] = [&[][..], &[("= True", "= False")], &[("= 10", "= 1000")]]
        .map(|changes| numbers(&experiment("13_poller", changes)));
    assert!(
        usual[0] <= 2 && off[0] == 12 && slow[0] > usual[0] && slow[1] < usual[1],
        "{usual:?} {off:?} {slow:?}"
    );
}

#[test]
fn the_split_allocator_experiments() {
    let [none, some, all] = ["=0", "=4096", "=262144"]
        .map(|threshold| numbers(&experiment("14_allocator_lock", &[("=0", threshold)])));
    assert!(
        none[0] > some[0]
            && some[0] >= all[0]
            && all[0] == 0
            && none[1] < some[1]
            && some[1] < all[1],
        "{none:?} {some:?} {all:?}"
    );
    let figures = |changes: &[(&str, &str)]| numbers(&experiment("15_split_statistics", changes));
    assert_eq!(figures(&[]), [20477, 0, 12285, 0]);
    assert_eq!(figures(&[("TOGETHER = False", "TOGETHER = True")]), [20477, 0, 20477, 0]);
    assert_eq!(figures(&[("CLEAR = False", "CLEAR = True")])[1], -12285);
    assert!(
        experiment("15_split_statistics", &[("= 4095", "= 4096")]).starts_with("OutOfMemoryError")
    );
}

#[test]
fn the_chrome_trace_has_slices_arrows_and_counters() {
    let answer = millpond("run", "a.py", read(RACY), &["--chrome-trace", "t.json"]);
    let trace: Value = serde_json::from_str(&read(answer.folder.path().join("t.json"))).unwrap();
    let of_phase = |phase: &'static str| {
        trace["traceEvents"].as_array().unwrap().iter().filter(move |event| event["ph"] == phase)
    };
    assert!(
        of_phase("X").any(|slice| slice["name"] == "mul" && slice["args"]["reads"] == json!(["x"]))
    );
    assert_eq!(
        of_phase("C").map(|counter| counter["args"]["reserved"].as_u64()).max().unwrap(),
        Some(4 << 20)
    );
    assert!(
        ["launch", "wait", "reuse-race"]
            .iter()
            .all(|name| of_phase("s").any(|arrow| arrow["name"] == *name))
    );
    let time = |event: &Value, member: &str| event[member].as_f64().unwrap();
    for end in of_phase("s").chain(of_phase("f")) {
        let encloses = |slice: &Value| {
            slice["tid"] == end["tid"]
                && (time(slice, "ts")..=time(slice, "ts") + time(slice, "dur") + 1e-6)
                    .contains(&time(end, "ts"))
        };
        assert!(of_phase("X").any(encloses), "{end}");
    }
}

#[test]
fn the_slices_of_every_example_nest() {
    for (path, schedule) in files("examples", ".py")
        .iter()
        .flat_map(|path| [(path, Schedule::Timed), (path, Schedule::Random(1))])
    {
        let trace: Value =
            serde_json::from_str(&chrome_trace(&under(&schedule, &read(path)).recording)).unwrap();
        let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1e3).round() as u64;
        let slices =
            trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
        let mut slices: Vec<_> = slices
            .map(|slice| {
                (
                    slice["tid"].as_u64(),
                    nanoseconds(&slice["ts"]),
                    nanoseconds(&slice["dur"]),
                    slice,
                )
            })
            .collect();
        slices.sort_by_key(|&(track, start, length, _)| (track, start, std::cmp::Reverse(length)));
        for track in slices.chunk_by(|a, b| a.0 == b.0) {
            let mut open_until: Vec<u64> = Vec::new();
            for &(_, start, length, slice) in track {
                open_until.retain(|&end| end > start);
                assert!(
                    open_until.last().is_none_or(|&end| start + length <= end),
                    "{path:?}, {schedule}: {slice}"
                );
                // A thread that is waiting or working launches nothing.
                assert!(
                    open_until.is_empty() || slice["cat"] != "Launch",
                    "{path:?}, {schedule}: {slice}"
                );
                open_until.push(start + length);
            }
        }
    }
}

#[test]
fn a_flag_wakes_its_waiter_and_a_stuck_callback_is_a_deadlock() {
    let prelude = "import threading, time, torch, millpond\nflag = threading.Event()\n";
    let pulse = run(&format!(
        "{prelude}threading.Thread(target=flag.wait).start()\ntime.sleep(1)\nflag.set()\n\
         flag.clear()"
    ));
    let stuck = run(&format!(
        "{prelude}millpond.event_manager().then_execute(torch.cuda.current_stream(), flag.wait)"
    ));
    assert_eq!(pulse.report.problem, None);
    assert!(stuck.report.problem.unwrap().headline().starts_with("Deadlock"));
}

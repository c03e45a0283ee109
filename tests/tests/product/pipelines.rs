//! Graphs and data services, as a user meets them.

use fantoccini::key::Key;
use millpond_core::recording::Recording;
use millpond_gpu_sim::Schedule;
use millpond_script::Options;
use millpond_tests::browser::with_page;
use millpond_tests::{experiment, millpond, numbers, read, run};
use proptest::prelude::*;
use serde_json::{Value, json};

/// ResNet-50's arrangement: 53 convolutions, in blocks of three with a shortcut.
fn resnet() -> String {
    let mut nodes = vec![json!({ "op": "null", "name": "data", "inputs": [] })];
    let mut add = |op: &str, inputs: &[usize]| {
        let param = json!({ "kernel": "(1,1)", "num_filter": "16" });
        let inputs: Vec<_> = inputs.iter().map(|input| [*input, 0]).collect();
        nodes.push(json!({
            "op": op,
            "name": format!("{}{}", op.to_lowercase(), nodes.len()),
            "param": param,
            "inputs": inputs,
        }));
        nodes.len() - 1
    };
    let mut x = add("Convolution", &[0]);
    for block in 0..16 {
        let branch = (0..3).fold(x, |input, _| {
            let active = add("Activation", &[input]);
            add("Convolution", &[active])
        });
        let shortcut = if [0, 3, 7, 13].contains(&block) { add("Convolution", &[x]) } else { x };
        x = add("_Plus", &[branch, shortcut]);
    }
    add("<Mystery>", &[x]);
    format!("{{\"nodes\": {}, \"attrs\": {{\"mxnet_version\": [\"int\", 10300]}}}}", json!(nodes))
}

#[test]
fn the_command_attaches_runs_and_draws() {
    let answer = millpond(
        "graph",
        "net.json",
        resnet(),
        &["--json", "--fallback", "convolution5", "--shape", "data=2x3x8x8", "--svg", "out"],
    );
    let result = answer.json();
    let held = |op: &str| {
        result["nodes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|node| node["op"] == op)
            .map(|node| node["resources"].clone())
            .collect::<Vec<Value>>()
    };
    let temp = |copy: u32| json!({ "kind": "temp", "copy": copy });
    let mut wanted = vec![json!([temp(1)]); 53];
    wanted[2] = json!([temp(1), temp(2)]);
    assert_eq!(
        (answer.status, held("Convolution"), held("<Mystery>")),
        (0, wanted, vec![json!([])])
    );
    assert_eq!(
        (&result["nodes"][1]["shape"], &result["nodes"][118]["unknown"]),
        (&json!([2, 16, 8, 8]), &json!(true))
    );
    let svg = std::fs::read_to_string(answer.folder.path().join("out/graph.svg")).unwrap();
    assert!(svg.contains("convolution5") && svg.contains("T2") && svg.contains("&lt;mystery&gt;"));

    let assumed = millpond("graph", "net.json", resnet(), &["--context", "gpu"]);
    assert!(
        assumed.stdout.contains("53  Convolution  temp 0")
            && assumed.stderr.contains("data as 1×3×224×224"),
        "{assumed:?}"
    );
    assert_eq!(
        millpond("graph", "net.json", resnet(), &["--context", "gpu", "--memory", "4MiB"]).status,
        1
    );
    millpond("graph", "net.json", resnet(), &["--shape", "image=1,2"])
        .assert_refused(&["`image`", "data"]);
    millpond("run", "a.py", "import millpond\nmillpond.load_graph('../net.json')", &[])
        .assert_refused(&["a.py:2", "folder"]);
}

fn overlap(recording: &Recording, [a, b]: [&str; 2]) -> bool {
    let [a, b] = [a, b].map(|name| {
        recording
            .node_runs()
            .iter()
            .map(|run| recording.op(run.op))
            .find(|op| recording.text(op.name) == name)
            .unwrap()
    });
    a.start < b.end && b.start < a.end
}

#[test]
fn the_experiments_on_attachment() {
    let overlaps = |example: &str, (old, new): (&str, &str), names| {
        let source = read(format!("examples/{example}.py"));
        assert!(source.contains(old));
        [source.clone(), source.replace(old, new)]
            .map(|source| overlap(&run(&source).recording, names))
    };
    assert_eq!(
        overlaps(
            "20_shared_scratch",
            ("\nop = \"Convolution", "\nop = \"Activation"),
            ["left1", "right1"]
        ),
        [false, true]
    );
    assert_eq!(overlaps("21_temp_copies", ("copies=1", "copies=4"), ["a1", "b1"]), [false, true]);
    assert_eq!(
        overlaps("22_random_copies", ("copies=1", "copies=4"), ["first", "second"]),
        [false, true]
    );

    let scratch =
        |changes: &[(&str, &str)]| numbers(&experiment("21_temp_copies", changes))[1..].to_vec();
    assert_eq!(
        [
            scratch(&[]),
            scratch(&[("copies=1", "copies=4")]),
            scratch(&[("[1, 2, 4]", "[4, 2, 1]")])
        ],
        [[4, 3], [8, 6], [4, 1]]
    );
    let alone = |copies| {
        experiment(
            "20_shared_scratch",
            &[("graph = ", &format!("millpond.set_resources(temp_copies={copies})\ngraph = "))],
        )
    };
    assert_eq!(alone(1), alone(4));
    let masks =
        |changes: &[(&str, &str)]| numbers(&experiment("22_random_copies", changes))[1..].to_vec();
    assert!(
        masks(&[]) != masks(&[("copies=1", "copies=4")]) && masks(&[]) != masks(&[("(7)", "(8)")])
    );
}

#[test]
fn the_same_seed_gives_the_same_mask() {
    let source = "import torch, millpond
graph = millpond.Graph()
graph.add('Dropout', graph.variable('x', (100, 100)), name='drop', p=0.25)
def mask(seed):
    if seed is not None: millpond.seed_resources(seed)
    graph.run()
    return graph.drawn('drop').float()
first, second, again = mask(3), mask(None), mask(3)
print(abs(first.mean().item() - 0.75) < 0.02, abs((first * second).mean().item() - 0.75**2) < \
        0.02, (first == again).all().item())";
    assert_eq!(run(source).recording.output(), "True True True\n");
}

#[test]
fn the_experiments_on_the_service() {
    let fates = |policy: &str| {
        let output =
            experiment("23_sharding", &[("policy=\"dynamic", &format!("policy=\"{policy}"))]);
        (numbers(&output)[0], output.contains("repeated: []"), output.contains("lost: []"))
    };
    assert!(matches!(
        ["dynamic", "data", "off"].map(fates),
        [(..36, true, false), (37.., false, true), (109.., false, true)]
    ));
    let idle = ["1", "4", "16"].map(|limit| {
        numbers(
            &experiment("24_outstanding", &[("requests=1", &format!("requests={limit}"))])
                .replace('%', ""),
        )[0]
    });
    assert!(idle[0] > idle[1] + 25 && idle[1] >= idle[2] && idle[1] - idle[2] < 20, "{idle:?}");

    let fed = |changes: &[(&str, &str)]| {
        let output = experiment("25_direct_transport", changes);
        (output.lines().next().unwrap().to_owned(), numbers(&output)[1])
    };
    let internal = fed(&[]);
    let paused = fed(&[("(1, \"Internal", "(1, \"Unavailable")]);
    let on_cpu = fed(&[("device=\"cuda", "device=\"cpu"), ("after=2", "after=99")]);
    assert_eq!(
        [&internal.0, &paused.0, &on_cpu.0],
        [
            "['direct', 'grpc'] 0 retries",
            "['direct', 'direct'] 1 retries",
            "['grpc', 'grpc'] 0 retries"
        ]
    );
    assert!(on_cpu.1 > fed(&[("after=2", "after=99")]).1);
    assert!(
        experiment("23_sharding", &[("restart(1,", "kill(1,")])
            .contains("can never finish: worker 1 is dead")
    );
}

#[test]
fn a_direct_element_has_its_values_and_goes_back_through_the_event_manager() {
    let source = "import torch, millpond, time
service = millpond.DataService(2, 6, shape=(4,), policy='data', protocol='direct')
print(sorted(batch.sum().item() for batch in service))
time.sleep(0.001)
print(millpond.event_manager().stats()['records'], torch.cuda.memory_allocated())";
    for schedule in [Schedule::Timed, Schedule::Random(3), Schedule::Moves(Vec::new())] {
        let mut options = Options::default();
        options.schedule = schedule;
        let result = pollster::block_on(millpond_script::run(source, &options));
        assert!(
            result.recording.output().starts_with("[0.0, 4.0, 8.0, 12.0, 16.0, 20.0]\n6 "),
            "{:?}",
            result.report
        );
        assert_eq!(result.recording.hazards(), []);
    }
    assert!(run(source).recording.output().ends_with(" 0\n"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(2),
        cases: 300,
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn two_holders_of_one_resource_never_overlap(
        nodes in prop::collection::vec(
            (0..5usize, any::<prop::sample::Index>(), 0..4usize, any::<bool>(), 1..4_000_000u64),
            1..24,
        ),
        copies in 1..4u32,
        workers in 1..4u32,
        seed in prop::option::of(0..99u64),
    ) {
        let mut source = format!(
            "import millpond\n\
            millpond.set_resources(temp_copies={copies}, parallel_random_copies={copies}, \
            workers={workers})\ng = millpond.Graph()\ng.variable('n0', (200, 200))\n"
        );
        for (id, (op, input, context, falls_back, scratch)) in (1..).zip(&nodes) {
            let op = ["dot", "relu", "Dropout", "_shuffle", "sort"][*op];
            let context = ["cpu", "cpu(1)", "gpu", "gpu(1)"][*context];
            let mode = if *falls_back { "fallback" } else { "dense" };
            source += &format!(
                "g.add('{op}', 'n{}', name='n{id}', context='{context}', \
                mode='{mode}', scratch={scratch})\n",
                input.index(id)
            );
        }
        let mut options = Options::default();
        options.schedule = seed.map_or(Schedule::Timed, Schedule::Random);
        let result = pollster::block_on(millpond_script::run(&(source + "g.run()"), &options));
        let recording = &result.recording;
        prop_assert_eq!(
            (&result.report.problem, recording.hazards(), recording.node_runs().len()),
            (&None, &[][..], nodes.len())
        );
        let resources = |node: u32| {
            recording
                .holdings(&recording.attachments()[node as usize - 1])
                .iter()
                .map(|holding| holding.resource)
                .collect::<Vec<_>>()
        };
        for (a, b) in recording
            .node_runs()
            .iter()
            .flat_map(|a| recording.node_runs().iter().map(move |b| (a, b)))
            .filter(|(a, b)| a.node < b.node)
        {
            let is_ordered = recording.inputs_of(b.node).contains(&a.node)
                || resources(a.node).iter().any(|own| resources(b.node).contains(own));
            prop_assert!(!is_ordered || recording.op(a.op).end <= recording.op(b.op).start);
        }
    }
}

#[test]
fn the_graph_view_searches_steps_and_reruns() {
    with_page(async |page| {
        page.choose("#document", "One scratch, two branches").await;
        let shared = numbers(&page.text("#output").await)[0];
        page.keys("#find-node", "right1").await;
        assert!(
            page.text("#selection").await.contains("holds T1")
                && page.text("#selection").await.contains("waits for left2 (for T1)")
        );
        page.choose("#node-mode", "fallback").await;
        assert!(page.text("#selection").await.contains("holds T1 and T2"));
        page.click("#reset-graph").await;
        page.choose("#scratch", "private").await;
        assert!(numbers(&page.text("#output").await)[0] < shared * 2 / 3);
        assert!(
            page.text("#trials tbody").await.contains("36 MiB")
                && page.text("#trials tbody").await.contains("9 MiB")
        );

        page.drop_file("net-symbol.json", &resnet()).await;
        page.find("#console .note").await;
        page.keys("#scrubber", &format!("{}{}", Key::Home, Key::Right)).await;
        assert!(
            page.text("#sentence").await.contains("T1 from the pool, which goes into the cache")
        );
        page.keys("#find-node", &format!("{}a{}T1{}", Key::Control, Key::Null, Key::Enter)).await;
        assert!(page.text("#found").await.starts_with("2 of 69"));
        page.click("#show-map").await;
        page.find("#map canvas").await;
    });
}

#[test]
fn the_service_view_takes_faults_by_clicking() {
    with_page(async |page| {
        page.choose("#document", "A service feeds a graph").await;
        page.click_at("#service canvas", (40.0, 72.0)).await;
        assert!(
            page.text("#selection")
                .await
                .contains("Worker 1: finished. It has sent 4 over grpc, after a fallback")
        );
        page.click_at("#service canvas", (40.0, 24.0)).await;
        page.click("#incompatible").await;
        page.settle().await;
        assert!(page.text("#output").await.starts_with("['grpc', 'grpc']"));
        page.click("#kill").await;
        assert!(page.text("#problem").await.contains("worker 0 is dead"));
        page.click("#injected li:last-child button").await;
        page.settle().await;
        assert!(page.text("#output").await.starts_with("['grpc', 'grpc']"));
        page.click("#show-graph").await;
        page.find("#graph canvas").await;
    });
}

#[test]
fn a_graph_reads_just_the_view_that_it_is_fed() {
    let source = |filled| {
        format!(
            "import torch, millpond
g = millpond.Graph(context='gpu'); g.add('relu', g.variable('x'))
big = torch.empty(2, 1024, device='cuda'); big[{filled}].fill_(1)
g.run(x=big[1])"
        )
    };
    assert_eq!([0, 1].map(|filled| run(&source(filled)).recording.hazards().len()), [1, 0]);
}

#[test]
fn a_run_keeps_what_is_attached_and_a_refused_node_is_not_added() {
    let source = "import millpond
g = millpond.Graph(); x = g.variable('x', (4, 4))
for wrong in ({'context': 'tpu'}, {'scratch': -5}):
    try: g.add('dot', x, name='a', **wrong)
    except ValueError: print('refused')
g.add('dot', g.add('dot', x, name='a'), name='b')
g.attach(0, 2); before = g.resources('a'); g.run()
print(g.resources('a') == before != g.resources('b'))";
    assert_eq!(run(source).recording.output(), "refused\nrefused\nTrue\n");
}

#[test]
fn a_stuck_reader_waits_while_another_thread_could_help() {
    let source = |help| {
        format!(
            "import millpond, threading, time
service = millpond.DataService(0, 3, shape=(1,), policy='dynamic')
def later():
    time.sleep(0.05); {help}
threading.Thread(target=later).start()
print(len(list(service)))"
        )
    };
    assert_eq!(run(&source("service.add_worker()")).recording.output(), "3\n");
    let ending = |help| run(&source(help)).report.problem.unwrap().message;
    assert!(
        ending("service.cancel()").contains("Cancelled")
            && ending("pass").contains("can never finish")
    );
}

#[test]
fn a_transport_that_takes_no_time_does_not_fill_memory() {
    let source = "import millpond
millpond.register_transport('z', latency=0, bandwidth=1e18)
print(next(millpond.DataService(1, None, shape=(1,), produce=0, protocol='z', offered='z', \
        max_outstanding_requests=10**9)).item())";
    let run = run(source);
    assert!(
        run.recording.output() == "0.0\n" || run.report.problem.unwrap().message.contains("limit")
    );
}

#[test]
fn the_lesson_on_fallbacks_does_what_its_text_says() {
    let (_, text) =
        millpond_lessons::course().iter().find(|(id, _)| *id == "transport-fallback").unwrap();
    let start = millpond_lessons::Lesson::parse(text, 0).unwrap().program
        + "print(len(service.stats()['delivered']))";
    let with = |device: &str, error| {
        run(&start.replace("\"cpu\"", &format!("'{device}'")).replace("Unavailable", error))
    };
    for (device, error, on_grpc) in
        [("cpu", "Unavailable", 2), ("cuda", "Internal", 1), ("cuda", "Unavailable", 0)]
    {
        let result = with(device, error);
        let output = result.recording.output();
        assert!(
            output.ends_with("\n24\n") && output.matches("grpc").count() == on_grpc,
            "{output}"
        );
    }
    assert!(with("cpu", "Internal").report.problem.unwrap().message.starts_with("Internal"));
}

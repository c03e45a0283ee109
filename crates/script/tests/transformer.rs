//! The training workload against published figures.

use millpond_core::recording::{NEVER, OpKind, Recording};
use millpond_script::Run;

const TRAIN: &str = "for _ in range(2):\n    m.forward(); m.backward(); m.step()";
const GPT2_PARAMETERS: u64 = 124_439_808;

fn run(arguments: &str, then: &str) -> Run {
    let source = format!("import torch, millpond\nm = millpond.Transformer({arguments})\n{then}");
    pollster::block_on(millpond_script::run(&source, &Default::default()))
}

fn recorded(arguments: &str, then: &str) -> Recording {
    let run = run(arguments, then);
    assert_eq!((run.report.problem, run.recording.hazards()), (None, &[][..]));
    run.recording
}

/// The bytes that blocks of this name still hold at the end.
fn held(recording: &Recording, name: &str) -> u64 {
    let live = recording.allocations().iter().filter(|block| block.freed == NEVER);
    live.filter(|block| recording.text(block.name) == name).map(|block| block.requested).sum()
}

#[test]
fn gpt2_has_its_published_parameter_counts() {
    for (layers, width, count) in
        [(12, 768, GPT2_PARAMETERS), (24, 1024, 354_823_168), (48, 1600, 1_557_611_200)]
    {
        let recording = recorded(&format!("layers={layers}, width={width}"), "print(m.parameters)");
        assert_eq!(
            (recording.output().trim(), held(&recording, "weights")),
            (&*count.to_string(), 4 * count)
        );
    }
}

#[test]
fn each_recipe_takes_its_bytes_a_parameter() {
    for (precision, optimiser, expected) in [
        ("float32", "adam", [4, 4, 8]),
        ("mixed", "adam", [2, 2, 12]),
        ("bfloat16", "adam", [2, 2, 4]),
        ("float32", "momentum", [4, 4, 4]),
        ("float32", "sgd", [4, 4, 0]),
    ] {
        let arguments = format!("batch=1, precision='{precision}', optimiser='{optimiser}'");
        let recording = recorded(
            &arguments,
            &format!("{TRAIN}\nfor _ in range(3):\n    m.forward(); m.backward()"),
        );
        let found = ["weights", "gradients", "optimiser state"].map(|name| held(&recording, name));
        assert_eq!(found, expected.map(|bytes| bytes * GPT2_PARAMETERS), "{arguments}");
        assert_eq!(held(&recording, "activations"), 0);
    }
}

#[test]
fn a_layer_stores_what_korthikanti_and_others_counted() {
    let (s, b, h, a) = (2048, 2, 1024, 16);
    let sbh = s * b * h;
    for (option, expected) in [
        ("", sbh * (34 + 5 * a * s / h)),
        ("flash_attention=True", 34 * sbh),
        ("checkpointing=True", 2 * sbh),
    ] {
        let stored = |layers: u64| {
            let arguments = format!(
                "layers={layers}, sequence={s}, batch={b}, width={h}, precision='mixed', {option}"
            );
            held(&recorded(&arguments, "m.forward()"), "activations")
        };
        assert_eq!(stored(3) - stored(2), expected, "{option}");
    }
}

#[test]
fn checkpointing_costs_about_a_third_more_time() {
    let busy = |option: &str| {
        let recording = recorded(&format!("vocabulary=1, {option}"), TRAIN);
        recording
            .ops()
            .iter()
            .filter(|op| op.kind == OpKind::Kernel)
            .map(|op| (op.end - op.start) as f64)
            .sum::<f64>()
    };
    assert!((1.3..1.34).contains(&(busy("checkpointing=True") / busy(""))));
}

#[test]
fn it_uses_the_real_streams_and_allocator() {
    let racing = run("layers=1", "with torch.cuda.Stream():\n    m.forward()");
    assert_eq!(racing.recording.hazards()[0].kind.name(), "stream-race");
    let freed = recorded("layers=1", "m.forward()\ndel m\nprint(torch.cuda.memory_allocated())");
    assert_eq!(freed.output(), "0\n");
    let failed = run("batch=64", "m.forward()");
    assert!(failed.report.problem.unwrap().headline().starts_with("OutOfMemoryError"));
    assert!(held(&failed.recording, "activations") > 70 << 30);
}

#[test]
fn mistakes_raise_and_the_largest_model_only_runs_out_of_memory() {
    let largest =
        "layers=1000, width=2**16, heads=1024, vocabulary=2**20, batch=4096, sequence=2**17";
    for (arguments, then, message) in [
        ("batch=0", "", "ValueError: batch must be between 1 and 4,096"),
        (
            "precision='int4'",
            "",
            "ValueError: precision must be one of 'float32', 'mixed', 'bfloat16'",
        ),
        (
            "layers=1",
            "m.forward(); m.backward(); m.backward()",
            "RuntimeError: backward() needs a forward()",
        ),
        (largest, "", "OutOfMemoryError"),
    ] {
        assert!(
            run(arguments, then).report.problem.unwrap().headline().starts_with(message),
            "{message}"
        );
    }
}

//! `millpond.Transformer`, against published figures and PyTorch's peaks for its source.

use millpond_core::recording::Recording;
use millpond_script::{Options, Run};

const TRAIN: &str = "for _ in range(2):\n    m.forward(); m.backward(); m.step()";

fn run(arguments: &str, then: &str) -> Run {
    let source = format!("import torch, millpond\nm = millpond.Transformer({arguments})\n{then}");
    let mut options = Options::default();
    options.max_arithmetic = 0;
    pollster::block_on(millpond_script::run(&source, &options))
}

fn recorded(arguments: &str, then: &str) -> Recording {
    let run = run(arguments, then);
    assert_eq!((run.report.problem, run.recording.hazards()), (None, &[][..]));
    run.recording
}

#[test]
fn gpt2_has_its_published_parameter_counts() {
    let count = "print(m.parameters, sum(each.numel() for each in m.parameters()))";
    for (arguments, published) in [("", 124_439_808), ("layers=24, width=1024", 354_823_168)] {
        assert_eq!(recorded(arguments, count).output(), format!("{published} {published}\n"));
    }
}

#[test]
fn its_peaks_are_pytorchs() {
    let peaks = "print(torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())";
    for (options, expected) in [
        ("", "4466322944 4901044224"),
        ("precision='mixed', checkpointing=True", "2826909184 4131389440"),
        ("precision='mixed', flash_attention=True, optimiser='sgd'", "2643140608 3099590656"),
        (
            "precision='bfloat16', flash_attention=True, optimiser='momentum'",
            "1678951424 2017460224",
        ),
    ] {
        let arguments = format!("layers=2, batch=4, {options}");
        assert_eq!(recorded(&arguments, &format!("{TRAIN}\n{peaks}")).output().trim(), expected);
    }
}

#[test]
fn it_uses_the_real_streams_and_allocator() {
    let racing = run("layers=1", "with torch.cuda.Stream():\n    m.forward()");
    assert_eq!(racing.recording.hazards()[0].kind.name(), "stream-race");
    let freed = recorded("layers=1", "m.forward()\ndel m\nprint(torch.cuda.memory_allocated())");
    assert_eq!(freed.output(), "0\n");
}

#[test]
fn mistakes_raise_and_the_largest_model_only_runs_out_of_memory() {
    let largest =
        "layers=1000, width=2**16, heads=1024, vocabulary=2**20, batch=4096, sequence=2**17";
    let twice = "m.forward(); m.backward(); m.backward()";
    for (arguments, then, message) in [
        ("batch=0", "", "ValueError: batch must be between 1 and 4,096"),
        ("precision='int4'", "", "ValueError: precision must be one of 'float32', 'mixed',"),
        ("heads=7", "", "ValueError: a width of 768 cannot be shared equally among 7 heads"),
        ("layers=1", twice, "RuntimeError: backward() needs a forward()"),
        (largest, "", "OutOfMemoryError"),
    ] {
        let headline = run(arguments, then).report.problem.unwrap().headline();
        assert!(headline.starts_with(message), "{headline}");
    }
}

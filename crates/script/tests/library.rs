//! `torch.cuda`, `threading` and imports. Each `.out` in `data` is what PyTorch 2.16 or CPython
//! 3.11 printed.

use millpond_gpu_sim::Schedule;
use millpond_script::{Folder, Host, Options, ProblemKind, Run};
use std::pin::Pin;
use std::rc::Rc;

fn run_with(source: &str, choose: impl FnOnce(&mut Options)) -> Run {
    let mut options = Options::default();
    choose(&mut options);
    pollster::block_on(millpond_script::run(source, &options))
}

fn output(run: &Run) -> &str {
    assert_eq!(run.report.problem, None);
    run.recording.output()
}

#[test]
fn memory_statistics_are_pytorchs() {
    let cases = [
        ("", include_str!("data/churn.default.out")),
        ("expandable_segments:True", include_str!("data/churn.expandable.out")),
        ("max_split_size_mb:32", include_str!("data/churn.max_split.out")),
    ];
    for (conf, expected) in cases {
        let run = run_with(include_str!("data/churn.py"), |own| own.arguments = vec![conf.into()]);
        assert_eq!(output(&run), expected, "{conf}");
    }
}

#[test]
fn threads_hand_work_over_under_any_schedule() {
    for schedule in [Schedule::Timed, Schedule::Random(1), Schedule::Random(2)] {
        let run = run_with(include_str!("data/threads.py"), |own| own.schedule = schedule);
        assert_eq!(output(&run), include_str!("data/threads.out"));
    }
}

#[test]
fn an_unknown_value_that_decides_a_branch_is_listed() {
    let source = "\
import torch
total = torch.rand(4096, device='cuda').sum().item()
print(f'{total:.2f}')
if total > 1: print('large')";
    let unknown = run_with(source, |own| own.max_arithmetic = 0);
    assert_eq!(output(&unknown), "?\n");
    assert_eq!(unknown.report.assumed, [4]);
    let known = run_with(source, |_| ());
    assert!(output(&known).ends_with("large\n") && known.report.assumed.is_empty());
}

struct Files(&'static [(&'static str, &'static str)]);

impl Folder for Files {
    fn read(&self, path: &str) -> Option<Result<String, String>> {
        self.0.iter().find(|(own, _)| *own == path).map(|(_, text)| Ok((*text).to_owned()))
    }

    fn has_folder(&self, path: &str) -> bool {
        self.0.iter().any(|(own, _)| own.starts_with(&format!("{path}/")))
    }
}

#[test]
fn siblings_are_imported_and_their_blocks_stay_on_the_callers_line() {
    let files = Files(&[
        ("models/__init__.py", "from .small import make"),
        ("models/small.py", "import torch\ndef make(n):\n    return torch.empty(n, device='cuda')"),
        ("bare/tool.py", "ANSWER = 42"),
        ("json/data.py", ""),
    ]);
    let source = "\
import json, models, bare.tool
x = models.make(8)
print(json.dumps(bare.tool.ANSWER))
models.make(-1)";
    let run = run_with(source, |own| own.folder = Some(Rc::new(files)));
    assert_eq!(run.recording.output(), "42\n");
    let block = run.recording.allocation(0);
    assert_eq!(run.recording.text(block.name), "x");
    assert_eq!(run.recording.step(block.born).line, 2);
    let problem = run.report.problem.expect("a size cannot be negative");
    assert_eq!(problem.kind, ProblemKind::Exception("RuntimeError".to_owned()));
    assert!(problem.render("main.py").contains("models/small.py:3"));
}

#[test]
fn a_graph_that_holds_itself_does_not_outlive_its_run() {
    let source = "\
import torch
w = torch.ones(2, requires_grad=True)
(w * w).sum().backward(create_graph=True)
v = torch.ones(2, requires_grad=True)
v.register_hook(v.mul)";
    let host: Rc<dyn Host> = Rc::new(Patient);
    output(&run_with(source, |own| own.host = Some(host.clone())));
    assert_eq!(Rc::strong_count(&host), 1);
}

/// A run's simulation holds its host, and each tensor holds the simulation.
struct Patient;

impl Host for Patient {
    fn should_stop(&self) -> Pin<Box<dyn Future<Output = bool> + '_>> {
        Box::pin(async { false })
    }
}

#[test]
fn a_warning_of_the_library_names_the_programs_line() {
    let source = "import torch\ntorch.nn.MSELoss()(torch.ones(2, 1), torch.ones(2))";
    let warned = run_with(source, |_| ()).report.standard_error;
    assert!(warned.starts_with("program.py:2: UserWarning"), "{warned}");
}

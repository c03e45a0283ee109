//! What real training scripts need where PyTorch gives no answer to compare with.

use millpond_script::{Options, ProblemKind, Refusal, Run};
use std::num::NonZeroU64;

fn run_with(source: &str, choose: impl FnOnce(&mut Options)) -> Run {
    let mut options = Options::default();
    choose(&mut options);
    let source = format!("import torch; from torch import nn\n{source}");
    pollster::block_on(millpond_script::run(&source, &options))
}

fn output(run: &Run) -> &str {
    assert_eq!(run.report.problem, None);
    run.recording.output()
}

#[test]
fn an_endless_loop_ends_after_its_steps_whatever_it_catches() {
    let source = "\
class Wrapped(torch.optim.SGD):
    def step(self): super().step()
torch.optim.SGD([torch.ones(1)])  # so that both classes count their steps
optimizer = Wrapped([torch.ones(1, device='cuda')])
while True:
    print('step')
    try: optimizer.step()
    except BaseException: print('caught')";
    let run = run_with(source, |own| own.optimiser_steps = NonZeroU64::new(3));
    assert_eq!(output(&run), "step\n".repeat(3));
    assert_eq!(run.report.notes, ["Stopped on line 8, after optimiser step 3."]);
}

#[test]
fn a_scaler_steps_when_the_gradients_are_unknown() {
    let source = "\
model = nn.Linear(1024, 1024, device='cuda')
optimizer = torch.optim.Adam(model.parameters())
scaler = torch.amp.GradScaler()
scaler.scale(model(torch.rand(64, 1024, device='cuda')).square().sum()).backward()
scaler.step(optimizer)
scaler.update()
print(len(optimizer.state), scaler.get_scale())";
    let run = run_with(source, |own| own.max_arithmetic = 0);
    assert_eq!(output(&run), "2 ?\n");
    assert_eq!(run.report.assumed, [6]);
}

/// The three numbers are from drawing all of the 8 billion words before them.
#[test]
fn a_large_model_has_no_values_and_the_numbers_after_it_are_pytorchs() {
    let source = "\
torch.manual_seed(0)
model = nn.Sequential(nn.Embedding(128256, 4096), *(nn.Linear(4096, 4096) for _ in range(448)))
print(model.bfloat16().cuda()[1].weight[0, 0].item(), torch.randint(1000, (3,)).tolist())";
    let run = run_with(source, |_| ());
    assert_eq!(output(&run), "? [0, 669, 807]\n");
    assert!(run.report.notes[0].starts_with("The parameters take over 61 MiB"));
    let unread = run_with("nn.Linear(8192, 8192)", |_| ());
    assert!(unread.report.notes.is_empty(), "{:?}", unread.report.notes);
}

#[test]
fn a_pack_hook_may_read_values_but_not_wait_for_a_thread() {
    let source = "\
import threading
def pack(x):
    print(x.tolist())
    if x[0] > 1: threading.Event().wait()
    return x
with torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x):
    torch.ones(1, device='cuda', requires_grad=True).sin()
    torch.full((1,), 2.0, requires_grad=True).sin()";
    let run = run_with(source, |_| ());
    assert_eq!(run.recording.output(), "[1.0]\n[2.0]\n");
    let problem = run.report.problem.expect("it would wait");
    assert_eq!(problem.kind, ProblemKind::Refused(Refusal::NotModelled));
    assert!(problem.message.starts_with("Waiting for another thread inside a pack hook"));
}

#[test]
fn settings_and_progress_bars_change_nothing() {
    let source = "\
import torch.backends.cudnn as cudnn, torch.distributed as dist
from tqdm.auto import tqdm
cudnn.benchmark = True
torch.backends.cuda.matmul.allow_tf32 = True
with cudnn.flags(enabled=False): print(cudnn.enabled, cudnn.benchmark)
print(cudnn.enabled, cudnn.benchmark, torch.get_float32_matmul_precision(), dist.is_initialized())
bar = tqdm('ab', desc='letters', leave=False)
print(list(bar), bar.n, torch.jit.script(lambda x: x + 1)(torch.ones(1)))";
    let expected = "False False\nTrue True high False\n['a', 'b'] 2 tensor([2.])\n";
    assert_eq!(output(&run_with(source, |_| ())), expected);
}

#[test]
fn what_would_fuse_kernels_is_refused_and_the_way_round_works() {
    let refusal = |source| run_with(source, |_| ()).report.problem.expect("it is refused").message;
    let scripted = "torch.jit.script(torch.sin)(torch.ones(1, device='cuda'))";
    assert!(refusal(scripted).contains("TorchScript on the GPU"));
    let compiled = "print(torch.compile(abs)(-1), torch.compile(dynamic=True)(abs)(-2))";
    let advice = refusal(compiled);
    let line = advice.split('`').find(|code| code.contains('=')).expect("it gives a line");
    assert_eq!(output(&run_with(&format!("{line}\n{compiled}"), |_| ())), "1 2\n");
}

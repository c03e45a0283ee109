"""Mixed precision, checkpointing and saving hooks: round other families' cases, and in models."""

from case import ENTRIES, Case, Mode, operators

FAMILIES = (
    "activations elementwise indexing losses modules normalization products reductions shapes"
)


def for_each_family(prefix: str) -> str:
    return " ".join(f"{prefix}_{family}" for family in FAMILIES.split())


def borrowed(case: Case, name: str) -> str:
    """The expression of a random case from the family that ends `name`."""
    mode = Mode.MEMORY if case.on_gpu else Mode.VALUES
    family = name.rpartition("_")[2]
    entries = [it for it in ENTRIES if it.family == family and mode in it.modes]
    entry = case.pick(*entries)
    return entry.generator(case, entry.operator)


def precision(case: Case) -> str:
    dtype = case.dtype(["bfloat16", "float16"])
    return case.call("torch.autocast", "DEVICE", f"torch.{dtype}", cache_enabled=case.chance(0.8))


@operators(for_each_family("autocast"))
def under_autocast(case: Case, name: str) -> str:
    expression = borrowed(case, name)
    if case.chance(0.3):
        case.line(f"with {precision(case)}: backward(y := {expression}, 'contiguous')")
        return "[each.detach() for each in tensors_in(y)]"
    return f"{precision(case)}(lambda: {expression})()"


@operators(for_each_family("hooks"))
def with_copies_saved(case: Case, name: str) -> str:
    case.differentiates = True
    expression = borrowed(case, name)
    case.line("def pack(x):\n    print('pack', x.shape, x.dtype)\n    return x.clone()")
    case.line("def unpack(x):\n    print('unpack', x.shape, x.dtype)\n    return x")
    case.line(f"with torch.autograd.graph.saved_tensors_hooks(pack, unpack): y = {expression}")
    return "y"


@operators(for_each_family("checkpoint"))
def recomputed(case: Case, name: str) -> str:
    case.differentiates = True
    expression = borrowed(case, name)
    case.line("from torch.utils.checkpoint import checkpoint")
    return f"checkpoint(lambda: {expression}, use_reentrant=False)"


LAYERS = (
    *("nn.Linear({0}, {0})", "nn.Linear({0}, {0})", "nn.Linear({0}, {0}, bias=False)"),
    *("nn.LayerNorm({0})", "nn.RMSNorm({0})", "nn.GELU()", "nn.ReLU()", "nn.SiLU()", "nn.Tanh()"),
    *("nn.Dropout(0.25)", "nn.Softmax(-1)", "nn.Softplus()", "nn.PReLU()"),
)
FORWARDS = (
    "model(x)",
    "model(model(x))",
    "checkpoint(model, x, use_reentrant={reentrant})",
    "x + checkpoint(model[1:], model[0](x), use_reentrant={reentrant})",
    "checkpoint(model, x, use_reentrant=False, early_stop=False) * 2",
    "checkpoint_sequential(model, 3, x, use_reentrant={reentrant})",
    "checkpoint(lambda y: checkpoint(model, y.sin(), use_reentrant={reentrant}).cos(), x,"
    " use_reentrant=False)",
)


def write_model(case: Case) -> None:
    width = case.pick(64, 256, 1000) if case.on_gpu else 4
    batch = (case.pick(8, 130), case.pick(1, 33)) if case.on_gpu else (3, 2)
    layers = [LAYERS[0], *(case.pick(*LAYERS) for _ in range(case.integer(2, 6)))]
    case.line("from contextlib import nullcontext\nfrom torch import nn\ntorch.manual_seed(1)")
    case.line("from torch.utils.checkpoint import checkpoint, checkpoint_sequential")
    case.line(f"model = nn.Sequential({', '.join(layers).format(width)}).to(DEVICE)")
    case.line(f"x = torch.randn({(*batch, width)}).to(DEVICE).requires_grad_()")


@operators("model")
def model(case: Case, _: str) -> str:
    write_model(case)
    forward = case.pick(*FORWARDS).format(reentrant=case.chance(0.5))
    offload = f"torch.autograd.graph.save_on_cpu({case.on_gpu and case.chance(0.5)})"
    contexts = case.pick("nullcontext()", precision(case)), case.pick("nullcontext()", offload)
    case.line(f"with {', '.join(contexts)}:\n    loss = ({forward}).float().square().mean()")
    if case.chance(0.3):
        case.line("loss.backward(retain_graph=True)")
    if case.chance(0.3):
        case.line(f"with {precision(case)}: model(x), loss.backward(retain_graph=True)")
    case.shown += ["x.grad", "model[0].weight.grad", "torch.rand(1)"]
    return "loss"


@operators("_amp_foreach_non_finite_check_and_unscale_ _amp_update_scale_")
def scaled_steps(case: Case, _: str) -> str:
    write_model(case)
    case.tolerance = 1e-2
    optimiser = case.pick("Adam", "AdamW", "SGD")
    form = case.pick("", ", fused=True", ", foreach=False")
    case.line(f"optimizer = torch.optim.{optimiser}(model.parameters(), lr=0.01{form})")
    case.line("scaler = torch.amp.GradScaler(DEVICE, init_scale=8.0, growth_interval=2)")
    case.line("for step in range(5):")
    case.line(f"    with {precision(case) if case.on_gpu else 'nullcontext()'}:")
    case.line("        loss = model(x).sin().mean() * (float('inf') if step == 2 else 1)")
    # PyTorch's scaling of a list leaves a cycle, whose end depends on the collector.
    scaled = case.pick("scale(loss)", "scale(loss)" if case.on_gpu else "scale([loss])[0]")
    case.line(f"    scaler.{scaled}.backward()")
    if case.chance(0.5):
        case.line("    scaler.unscale_(optimizer)")
    case.line("    scaler.step(optimizer)\n    scaler.update()\n    optimizer.zero_grad()")
    if not case.on_gpu:
        case.line("    print(scaler.state_dict())")
    return "model[0].weight.detach()"

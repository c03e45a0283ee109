"""A few steps of training: optimisers, clipping, schedules, and moving a model about."""

from case import Case, Mode, operators

MODEL = """\
from torch import nn, optim
from torch.optim import lr_scheduler
torch.manual_seed(7)
model = nn.Sequential(nn.Linear({0}, {1}), nn.Tanh(), nn.Linear({1}, {2}, bias=False))
model.register_buffer("scale", torch.ones({2}))
model.to(DEVICE)
extra = nn.Parameter(torch.ones({1}, dtype=torch.{extra}, device=DEVICE))
everything = [*model.parameters(), extra]
def differentiate():
    output = model(torch.ones(3, {0}, device=DEVICE)) * model.scale
    (output.square().mean() + extra.square().mean().float()).backward()"""
WEIGHTS = "[p.detach() for p in everything]"

SETTINGS: dict[str, dict[str, object]] = {
    "SGD": {"momentum": 0.5, "weight_decay": 0.1},
    "Adam": {"betas": (0.5, 0.75), "weight_decay": 0.1, "amsgrad": True},
    "AdamW": {"eps": 0.01, "weight_decay": 0.0, "amsgrad": True},
    "RMSprop": {"alpha": 0.5, "weight_decay": 0.1, "momentum": 0.5, "centered": True},
}


def add_model(case: Case) -> None:
    """Two layers, and a parameter that may have another type, which makes a second batch."""
    sizes = [case.size(empty=False, most=1024) for _ in range(3)]
    case.line(MODEL.format(*sizes, extra=case.dtype(("float32", "float64"))))


@operators(" ".join(SETTINGS))
def optimiser(case: Case, name: str) -> str:
    add_model(case)
    forms = ["foreach=None", "foreach=True", "foreach=False", *["fused=True"] * (name != "RMSprop")]
    options = {"maximize": case.chance(0.5), **SETTINGS[name]}
    fixed = [case.pick(*forms), "lr=0.05"]
    if name == "SGD" and case.chance(0.5):
        fixed += [
            f"momentum={options.pop('momentum')}",
            case.pick("nesterov=True", "dampening=0.5"),
        ]
    if name != "SGD" and case.on_gpu:
        options["capturable"] = case.chance(0.5)
    groups = "[{'params': everything[:1], 'lr': 0.1}, {'params': everything[1:]}]"
    given = case.pick("everything", "everything", groups)
    case.line(f"optimiser = {case.call(f'optim.{name}', given, *fixed, **options)}")
    case.line("for step in range(3):\n    differentiate()\n    optimiser.step()")
    case.line(f"    optimiser.zero_grad(set_to_none={case.chance(0.7)})")
    if case.chance(0.3):
        case.line("    optimiser.load_state_dict(optimiser.state_dict())")
    case.shown.append("repr(optimiser)")
    case.shown.append("[list(state.items()) for state in optimiser.state.values()]")
    return WEIGHTS


@operators("clip_grad_norm_ clip_grad_value_")
def clipping(case: Case, name: str) -> str:
    add_model(case)
    case.line("differentiate()")
    case.shown.append("[p.grad for p in everything]")
    order = case.pick("1", "2.0", "float('inf')")
    options = {"norm_type": order} if name == "clip_grad_norm_" else {}
    limit = case.pick(0.125, 100)
    return case.call(f"nn.utils.{name}", "everything", limit, foreach=case.chance(0.5), **options)


@operators("Module.to")
def conversion(case: Case, _: str) -> str:
    add_model(case)
    case.dtype(["bfloat16"])
    if case.chance(0.5):
        case.line("differentiate()")
    for _turn in range(3):
        casts = ("half()", "bfloat16()", "double()", "float()", "cpu()", "to(DEVICE, torch.half)")
        case.line(f"model.{case.pick(*casts)}")
    case.shown.append("[p.grad for p in everything]")
    return "list(model.state_dict().items())"


@operators("Module.load_state_dict")
def loading(case: Case, _: str) -> str:
    add_model(case)
    case.line("saved = {name: (value * 2).cpu() for name, value in model.state_dict().items()}")
    faults = ("del saved['0.bias']", "saved['3.x'] = extra", "saved['scale'] = torch.ones(7, 7)")
    case.line(case.pick("pass", "pass", *faults))
    case.shown.append("list(model.state_dict().items())")
    return f"repr({case.call('model.load_state_dict', 'saved', strict=False, assign=True)})"


HOOKS = (
    "register_forward_pre_hook(lambda module, args: args[0] * 2)",
    "register_forward_hook(lambda module, args, output: output.sin())",
    "register_forward_hook(lambda module, args, kwargs, y: show('y', y), with_kwargs=True)",
    "register_full_backward_pre_hook(lambda module, outputs: (outputs[0] * 3,))",
    "register_full_backward_hook(lambda module, *gradients: show('hook', gradients))",
)


@operators("Module.hooks")
def hooks(case: Case, _: str) -> str:
    add_model(case)
    for _turn in range(3):
        case.line(f"handle = model{case.pick('', '[0]', '[1]', '[2]')}.{case.pick(*HOOKS)}")
    case.line("differentiate()\nhandle.remove()\ndifferentiate()")
    return "[p.grad for p in everything]"


SCHEDULES = (
    "LambdaLR(optimiser, lambda step: 1 / (1 + step))",
    "MultiplicativeLR(optimiser, lambda step: 0.9)",
    "StepLR(optimiser, 3, 0.5)",
    "MultiStepLR(optimiser, [2, 5, 5])",
    "ExponentialLR(optimiser, 0.8)",
    "ConstantLR(optimiser, 0.25, 4)",
    "LinearLR(optimiser, 0.1, 0.9, 6)",
    "PolynomialLR(optimiser, 9, 2.0)",
    "CosineAnnealingLR(optimiser, 4, 0.1)",
    "CosineAnnealingWarmRestarts(optimiser, 2, 2)",
    "OneCycleLR(optimiser, 5.0, 14)",
    "OneCycleLR(optimiser, 5.0, 14, anneal_strategy='linear', three_phase=True)",
)


@operators("lr_scheduler", only=Mode.VALUES)
def schedule(case: Case, _: str) -> str:
    case.line("from torch.optim import SGD, lr_scheduler")
    case.line("optimiser = SGD([torch.ones(1, requires_grad=True)], lr=100.0)")
    parts = [f"lr_scheduler.{case.pick(*SCHEDULES)}" for _ in range(2)]
    both = f"[{', '.join(parts)}]"
    plateau = "lr_scheduler.ReduceLROnPlateau(optimiser, patience=1, cooldown=1)"
    sequential = f"lr_scheduler.SequentialLR(optimiser, {both}, [5])"
    chosen = case.pick(
        *parts, *parts, sequential, f"lr_scheduler.ChainedScheduler({both})", plateau
    )
    case.line(f"scheduler = {chosen}\nfor step in range(13):\n    optimiser.step()")
    case.line(f"    scheduler.step({'abs(step - 3)' * (chosen == plateau)})")
    case.line("    scheduler.load_state_dict(scheduler.state_dict())")
    case.line("    print(scheduler.get_last_lr(), optimiser.param_groups[0]['momentum'])")
    return "scheduler.get_last_lr()"

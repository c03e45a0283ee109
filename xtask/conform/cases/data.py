"""Loaders, the state of generators, and the meta device."""

from case import Case, Mode, operators

DATASETS = """\
import random
from collections import namedtuple
from torch.utils.data import *
Pair = namedtuple("Pair", "left right")
class Mixed(Dataset):
    def __len__(self):
        return 11
    def __getitem__(self, i):
        return {"i": i, "noise": torch.rand(2), "more": Pair(random.random(), [str(i), i > 3])}
class Stream(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        yield from torch.arange(worker.id if worker else 0, 9, worker.num_workers if worker else 1)
def plain(batch):
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    if isinstance(batch, (list, tuple)):
        return type(batch).__name__, [plain(item) for item in batch]
    return (batch.dtype, batch.tolist()) if isinstance(batch, torch.Tensor) else batch
rows = TensorDataset(torch.arange(22.0).view(11, 2), torch.arange(11))"""
SOURCES = (
    *("rows", "Mixed()", "rows + rows", "Subset(rows, [7, 1, 1, 4])"),
    *("random_split(rows, [0.5, 0.3, 0.2])[0]", "random_split(Mixed(), [3, 8])[1]"),
)
ORDERS = (
    *("shuffle=False", "shuffle=True", "shuffle=True, generator=torch.Generator().manual_seed(4)"),
    "sampler=RandomSampler(source, True, 35)",
    "sampler=RandomSampler(source, num_samples=13)",
    "sampler=SubsetRandomSampler([0, 2, 3])",
)


@operators("DataLoader", only=Mode.VALUES)
def batches(case: Case, _: str) -> str:
    case.line(f"{DATASETS}\ntorch.manual_seed({case.integer(0, 99)})\nrandom.seed(1)")
    is_stream = case.chance(0.25)
    case.line(f"source = {'Stream()' if is_stream else case.pick(*SOURCES)}")
    size = case.pick(None, 2, 3, 4)
    workers = case.pick(0, 0, 2)
    options = [
        f"batch_size={size}, drop_last={size is not None and case.chance(0.3)}",
        f"num_workers={workers}, persistent_workers={workers > 0 and case.chance(0.5)}",
        *([] if is_stream else [case.pick(*ORDERS)]),
    ]
    case.line(f"loader = DataLoader(source, {', '.join(options)})")
    case.line("for epoch in range(2):\n    for batch in loader: print(plain(batch), torch.rand(1))")
    return "0" if is_stream else "len(loader)"


@operators("pinned_batches", only=Mode.MEMORY)
def pinned_batches(case: Case, _: str) -> str:
    source = case.tensor((7, case.size(empty=False)), "float32", grad=False, device="cpu")
    is_on_host = case.chance(0.5)
    case.line("from torch.utils.data import DataLoader, TensorDataset")
    case.line(f"rows = TensorDataset({source}{'' if is_on_host else '.cuda()'})")
    case.line(f"for (x,) in DataLoader(rows, 3, shuffle=True, pin_memory={is_on_host}):")
    case.line("    print(x.is_pinned())\n    x = x.to('cuda', non_blocking=True)")
    return "x"


@operators("rng_state", only=Mode.VALUES)
def rng_state(case: Case, _: str) -> str:
    case.line(f"torch.manual_seed({case.integer(0, 99)})\ntorch.randn({case.integer(0, 5)})")
    # Too large to be given values, so the generator must leap over it.
    case.line(f"torch.rand({case.integer(17_000_000, 40_000_000)})")
    case.line("state = torch.get_rng_state()\nfirst = torch.randn(3)")
    case.line("with torch.random.fork_rng(devices=[]): second = torch.rand(2)")
    case.line("third = torch.rand(2)\ntorch.set_rng_state(state)")
    return "first, second, third, torch.randn(3)"


META_STEPS = (
    "print(model[0].weight, model[1].bias.long(), model[0].weight.is_meta)",
    "model(torch.ones(3, 64, device='meta')).sum().backward()",
    "model.bfloat16().float()",
    "model[2].weight = model[0].weight",
    "other = nn.utils.skip_init(nn.Linear, 300, 200, device='cuda')",
    "other = nn.Linear(300, 200).cuda().to('meta')",
)
META_ENDINGS = (
    *("model.to_empty(device='cuda')", "model.to_empty(device='cuda')", "model.cuda()"),
    "model.load_state_dict(make().cuda().state_dict(), assign=True)",
    "model[0].bias.sum().item()",
)


@operators("meta", only=Mode.MEMORY)
def meta(case: Case, _: str) -> str:
    case.line("from torch import nn\ntorch.manual_seed(0)")
    case.line(
        "make = lambda: nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64), nn.Linear(64, 64))"
    )
    case.line("with torch.device('meta'): model = make()")
    case.lines += case.random.sample(META_STEPS, 3)
    case.line(f"print(torch.rand(1))\n{case.pick(*META_ENDINGS)}")
    return "[each.detach() for each in model.parameters()]"


@operators("CyclicLR", only=Mode.VALUES)
def cyclic(case: Case, _: str) -> str:
    case.line(f"optimizer = torch.optim.{case.pick('SGD', 'Adam')}([torch.ones(1)], lr=0.5)")
    mode = case.pick("'triangular'", "'triangular2'", "'exp_range'")
    name = "torch.optim.lr_scheduler.CyclicLR"
    made = case.call(name, "optimizer, 0.1, 0.9, 3", step_size_down=2, mode=mode, gamma=0.9)
    case.line(f"schedule = {made}\nfor step in range(12):\n    group = optimizer.param_groups[0]")
    case.line("    print(group['lr'], group.get('momentum'), group.get('betas'))")
    case.line("    optimizer.step()\n    schedule.step()")
    return "schedule.get_last_lr()"

"""Random edits of a tree of modules, wrong ones too, and then everything that it can list."""

from case import Case, Mode, operators

TREE = """\
import copy
from collections import OrderedDict
from torch import nn
torch.manual_seed(7)
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = nn.Sequential(nn.Linear(1, 2), nn.ReLU(), nn.Linear(2, 1))
        self.named = nn.Sequential(OrderedDict(first=nn.Tanh(), second=nn.LayerNorm(2)))
        self.blocks = nn.ModuleList([nn.GELU(), *(nn.Sequential(nn.PReLU()) for _ in range(2))])
        self.heads = nn.ModuleDict({"b": nn.Dropout(), "a": nn.Embedding(2, 1)})
        self.gains = nn.ParameterList([torch.ones(2, 1), 3])
        self.table = nn.ParameterDict({"y": torch.ones(1), "x": nn.Parameter(torch.zeros(1))})
        self.weight = nn.Parameter(torch.ones(1))
        self.count = nn.Buffer(torch.zeros(1))
        self.register_buffer("mask", torch.ones(1), persistent=False)
m = Model()
def attempt(edit):
    try:
        print(edit())
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        print(type(error).__name__, error)"""

NAMES = ("'weight'", "'count'", "'mask'", "'new'", "'named'", "'train'", "'a.b'", "''")
VALUES = ("None", "3", "torch.ones(1)", "nn.Parameter(torch.ones(1))", "nn.Tanh()", "m.steps[0]")
PATHS = ("'steps.0'", "'steps.0.bias'", "'heads.a'", "'count'", "'steps.9'", "'weight'", "''")
EDITS = (
    "setattr(m, {name}, {value})",
    "delattr(m, {name})",
    "m.register_buffer({name}, None)",
    "m.register_buffer('other', {value})",
    "m.register_parameter({name}, None)",
    "m.register_parameter('other', {value})",
    "m.add_module({name}, {value})",
    "m.get_submodule({path})",
    "m.get_parameter({path})",
    "m.get_buffer({path})",
    "m.set_submodule({path}, nn.SiLU())",
    "{list}[{index}]",
    "{list}[1:]",
    "{list}.pop({index})",
    "{list}.__setitem__({index}, nn.ELU())",
    "{list}.__delitem__(slice(1))",
    "{list}.insert(1, m.heads)",
    "{list}.extend([nn.Mish()] * 2) + {list}",
    "m.steps * 2",
    "m.named[{index}:]",
    "m.heads.update([('c', nn.Flatten())]) or list(m.heads.items())",
    "m.heads.pop('b')",
    "m.gains.append({value})[{index}]",
    "m.table.setdefault('z', {value})",
    "m.table.popitem()",
    "m.table | m.table.copy()",
    "m.eval().steps[-1].training",
    "[p.requires_grad for p in m.requires_grad_(False).parameters()]",
    "m.apply(lambda module: print(type(module).__name__)) is m",
    "[(name, p.tolist()) for name, p in copy.deepcopy(m).named_parameters()]",
    "m(1)",
    "m.to(torch.int32)",
    "torch.optim.SGD(m.weight)",
    "torch.optim.SGD([m.steps[0].weight * 2])",
    "torch.optim.Adam(m.named_parameters()).state_dict()",
    "torch.optim.Adam([])",
    "torch.optim.RMSprop(m.parameters(), lr=-1)",
    "torch.broadcast_shapes((2, 1), ({index},), 3)",
)
LISTINGS = (
    "m",
    "[name for name, _ in m.named_modules()]",
    "[name for name, _ in m.named_parameters(remove_duplicate=False)]",
    "[name for name, _ in m.named_buffers(prefix='top')]",
    "len(list(m.parameters())), len(list(m.children()))",
    "list(m.state_dict())",
)


@operators("Module", only=Mode.VALUES)
def edits(case: Case, _: str) -> str:
    case.line(TREE)
    for edit in case.random.sample(EDITS, 12):
        filled = edit.format(
            name=case.pick(*NAMES),
            value=case.pick(*VALUES),
            path=case.pick(*PATHS),
            list=case.pick("m.steps", "m.blocks"),
            index=case.integer(-3, 3),
        )
        case.line(f"attempt(lambda: {filled})")
    for listing in LISTINGS:
        case.line(f"attempt(lambda: ({listing}))")
    return "None"

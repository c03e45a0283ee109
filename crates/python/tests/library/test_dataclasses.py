from checking import each
from dataclasses import KW_ONLY, MISSING, InitVar, asdict, astuple, dataclass, field, fields
from dataclasses import is_dataclass, make_dataclass, replace
from typing import ClassVar

@dataclass(order=True)
class Config:
    width: int
    tags: list = field(default_factory=list, compare=False)
    rate: float = 0.1
    count: ClassVar[int] = 0
    hidden: int = field(default=0, repr=False, init=False)
    scale: InitVar[int] = 1
    def __post_init__(self, scale): self.width *= scale
@dataclass
class Wide(Config):
    _: KW_ONLY
    depth: int
@dataclass(frozen=True, slots=True)
class Point:
    x: int
    y: "int" = 0
@dataclass
class Node:
    next: object = None
def make(**members):
    return dataclass(type("Bad", (), {"__annotations__": dict.fromkeys("ab", int), **members}))
each('''
Config(2), Config(2, ["a"], scale=3), Wide(1, depth=2), Config.rate, hasattr(Config, "tags"), Config.__match_args__
Config(1) == Config(1, ["a"]), Config(1) < Config(2), Config(1) == Wide(1, depth=0), Config(1).tags is Config(1).tags
Config()
Wide(1)
hash(Config(1))
[(f.name, f.type, f.init) for f in fields(Wide)], fields(Point)[0].default is MISSING, fields(Point)[0].metadata
asdict(Node(Node([Point(1)]))), astuple(Node(Point(1, 2))), replace(Point(1), y=4), replace(Config(2), rate=1)
replace(Config(1), hidden=2)
asdict(Point)
hash(Point(1, 2)) == hash((1, 2)), Point.__slots__, hasattr(Point(1), "__dict__"), {Point(1): 2}[Point(1)]
Point(1).x = 3;; 0
n = Node();; n.next = n;; n
is_dataclass(Point), is_dataclass(n), is_dataclass(1), make_dataclass("M", ["a", ("b", int, 2)])(1)
make(a=1)
make(b=[])
make(c=field())
''')

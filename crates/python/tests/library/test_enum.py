from checking import each
import abc, copy, numbers
from enum import Enum, Flag, IntEnum, IntFlag, StrEnum, auto, unique

class Colour(Enum):
    RED = auto()
    GREEN = auto()
    CRIMSON = 1
    def shout(self): return self.name + "!"
class Level(IntEnum):
    LOW = 1
    HIGH = 2
class Mode(str, Enum):
    TRAIN = "train"
class Phase(StrEnum):
    FORWARD = auto()
class Access(Flag):
    R = auto()
    W = auto()
    RW = R | W
    X = auto()
class Bits(IntFlag):
    A = 1
    B = 4
class Planet(Enum):
    EARTH = (5, 6)
    def __init__(self, mass, radius): self.mass = mass
class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...
    @property
    @abc.abstractmethod
    def name(self): ...
class Square(Shape):
    name = "square"
    def area(self): return 1
class Slotted:
    __slots__ = ("a", "b")
class Custom:
    def __deepcopy__(self, memo): return "deep"
    def __copy__(self): return "shallow"
class Items(list):
    pass
each('''
Colour, list(Colour), Colour.RED, str(Colour.RED), f"{Colour.GREEN:>14}", Colour(2), Colour["CRIMSON"], len(Colour), Colour.RED.shout(), dict(Colour.__members__)
Colour(5)
Colour.RED = 3;; 0
Colour.RED == 1, Colour.RED in Colour, {Colour.RED: 1}[Colour(1)], isinstance(Colour.RED, Colour), copy.deepcopy(Colour.RED) is Colour.RED
Level.LOW, str(Level.LOW), f"{Level.HIGH:03d}", Level.LOW + 1, Level.LOW < Level.HIGH, [0, 7][Level.LOW], Level.LOW.value, {1: "a"}[Level.LOW]
Mode.TRAIN, str(Mode.TRAIN), f"{Mode.TRAIN}", Mode.TRAIN == "train", Mode("train").upper(), Phase.FORWARD, f"{Phase.FORWARD}"
list(Access), Access.R | Access.X, Access.R | Access.W, ~Access.R, Access(0), str(Access(5)), Access.R in Access.RW, bool(Access.R & Access.W), list(Access.RW)
Bits.A | 4, Bits(3), Bits(8), str(Bits.A), ~Bits.A, ~Bits(7), 4 & Bits.B
Planet.EARTH, Planet.EARTH.mass, list(Enum("Animal", "cat dog")), Enum("E", {"a": 3})(3)
unique(Colour)
Shape()
Square().area(), sorted(Shape.__abstractmethods__), Shape.register(int), isinstance(1, Shape), isinstance("", Shape)
[isinstance(x, numbers.Real) for x in (1, 1.0, 1j, True, "")], isinstance(1j, numbers.Number), isinstance(1.0, numbers.Integral)
a = [[1], {"k": ([2],)}, {3}];; a.append(a);; b = copy.deepcopy(a);; b, b[3] is b, b[0] is a[0], copy.copy(a)[0] is a[0], b[1]["k"][0] is a[1]["k"][0]
s = Slotted();; s.a = [1];; t = copy.deepcopy(s);; t.a, t.a is s.a, hasattr(t, "b"), copy.copy(Custom()), copy.deepcopy([Custom()])
q = Square();; q.f = q.area;; r = copy.deepcopy(q);; r.f.__self__ is r, type(copy.copy(Items([1]))), copy.deepcopy(Items([1])), copy.copy(KeyError(1))
import collections as c;; copy.deepcopy([c.OrderedDict(a=[1]), c.defaultdict(int, a=1), c.deque([1], 3), c.Counter("aa"), c.namedtuple("P", "x")(1), frozenset([1]), bytearray(1)])
copy.deepcopy(x for x in ())
''')

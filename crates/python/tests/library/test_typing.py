from checking import each
import collections.abc
import types
from typing import *

T = TypeVar("T")
K = TypeVar("K", covariant=True)
P = ParamSpec("P")
Id = NewType("Id", int)
class Box(Generic[T]):
    def __init__(self, item: T): self.item = item
class Pair(Box[int], Generic[K]): pass
class Batch(NamedTuple):
    """A batch."""
    size: int
    name: "str" = "train"
    def double(self): return self.size * 2
class Movie(TypedDict, total=False):
    title: Required[str]
    year: int
@runtime_checkable
class Closes(Protocol):
    def close(self): ...
class Quiet(Protocol[T]):
    def get(self) -> T: ...
class Door:
    def close(self): pass
class Batches(Iterator[Batch]):
    def __next__(self): return Batch(8)
def f(a: "List[Box]", b: Optional["int"] = None, c: Annotated[int, "x"] = 0) -> None: pass
each('''
T, K, P, Id, Id(3), Any, List, Union, P.args
List[int], Dict[str, List[T]], Tuple[int, ...], Tuple[()], Type[Box], Set["Box"], DefaultDict[str, int]
Optional[int], Union[int, str, int], Union[int], Union[None, int], Union[int, Optional[str]], List[int] | None
Union[int, str] == Union[str, int], Optional[int] == Union[None, int], List[int] == List[int], List[int] == List[str]
Callable[[int, str], None], Callable[..., int], Callable[[], T], Callable[P, T], Callable[[int], str]
Literal[1, "a", 1, True], Literal[Literal[1], 2], Annotated[int, "x", 2], ClassVar[int], Final[str]
Dict[str, List[T]][int], Dict[K, T].__parameters__, Optional[T][int], Box[int], Box[T][str], Generic[T]
Box[int](3).item, Box[int](3).__orig_class__, Pair.__parameters__, Pair.__mro__, Pair.__orig_bases__
Box[int, int]
List[int, int]
Door[int]
Generic[int]
List[int]()
isinstance([], List), isinstance({}, Mapping), isinstance(len, Callable), isinstance(None, Optional[int])
isinstance([], List[int])
isinstance(1, Any)
get_origin(List[int]), get_origin(Optional[int]), get_origin(int), get_origin(Sequence), get_origin(Literal[1])
get_args(Dict[str, int]), get_args(Callable[[int], str]), get_args(Optional[int]), get_args(int), get_args(Annotated[int, 1])
Batch(1), Batch(1, "a").double(), Batch._fields, Batch._field_defaults, Batch.__annotations__, Batch.__doc__, Batch.__bases__
NamedTuple("Point", [("x", int)])(1), Batch
Movie(title="a"), sorted(Movie.__required_keys__), sorted(Movie.__optional_keys__), Movie.__total__, is_typeddict(Movie)
isinstance(Door(), Closes), isinstance(1, Closes), issubclass(Door, Closes), isinstance(1.0, SupportsInt), Quiet[int]
isinstance(Door(), Quiet)
Closes()
next(Batches()), isinstance(Batches(), collections.abc.Iterator), next(iter(Batches()))
get_type_hints(f), get_type_hints(f, include_extras=True), get_type_hints(Batch), get_type_hints(Movie)
cast(int, "a"), TYPE_CHECKING, AnyStr, Self, NoReturn, TextIO, IO[str]
list[int], dict[str, list[T]][int], tuple[int, ...], type[Box], int | None, list[int] | str | None, set[()]
list[int]([1]), list[int].__origin__, list[int] == list[int], (int | str) == (str | int), (int | str) == Union[int, str]
isinstance(1, int | str), issubclass(bool, int | None), get_origin(int | str), get_args(list[int]), int | int
collections.abc.Callable[[int], str], collections.abc.Iterable[int], collections.OrderedDict[str, int]
isinstance([], list[int])
int | 3
types.SimpleNamespace(a=1, b="x"), types.SimpleNamespace(a=1) == types.SimpleNamespace(a=1), types.NoneType
types.MethodType(lambda self: self, 3)(), isinstance(f, types.FunctionType), types.MappingProxyType({1: 2})[1]
types.new_class("Made", (Box[T],)).__parameters__
''')

"""Type hints. They are real objects with CPython's reprs, but check little about their arguments.

Aliases such as `Iterator` find their class only when it is needed, so that a program which uses
them for annotations alone does not pay for `collections.abc`.
"""

from __future__ import annotations

import sys
from types import (  # type: ignore[attr-defined]
    GenericAlias,
    NoneType,
    UnionType,
    _substitute,
    _type_repr,
    _variables,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any as Dynamic


def _caller_module() -> str:
    return sys._getframe(2).f_globals.get("__name__", "__main__")


def _as_type(argument: Dynamic) -> Dynamic:
    if argument is None:
        return NoneType
    return ForwardRef(argument) if isinstance(argument, str) else argument


def _as_tuple(arguments: Dynamic) -> tuple[Dynamic, ...]:
    return arguments if isinstance(arguments, tuple) else (arguments,)


class _Hint:
    def __or__(self, other: Dynamic) -> Dynamic:
        return Union[self, other]

    def __ror__(self, other: Dynamic) -> Dynamic:
        return Union[other, self]

    def __deepcopy__(self, memo: Dynamic) -> Dynamic:
        return self


class _AnyMeta(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is Any:
            raise TypeError("typing.Any cannot be used with isinstance()")
        return super().__instancecheck__(instance)

    def __repr__(cls) -> str:
        return "typing.Any" if cls is Any else super().__repr__()


class Any(metaclass=_AnyMeta):
    def __new__(cls, /, *args: Dynamic, **kwargs: Dynamic) -> Dynamic:
        if cls is Any:
            raise TypeError("Any cannot be instantiated")
        return super().__new__(cls)


class ForwardRef(_Hint):
    def __init__(self, arg: str) -> None:
        self.__forward_arg__ = arg

    def __repr__(self) -> str:
        return f"ForwardRef({self.__forward_arg__!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ForwardRef) and other.__forward_arg__ == self.__forward_arg__

    def __hash__(self) -> int:
        return hash(self.__forward_arg__)


class _Variable(_Hint):
    _is_type_variable = True

    def __init__(
        self,
        name: str,
        *constraints: Dynamic,
        bound: Dynamic = None,
        covariant: bool = False,
        contravariant: bool = False,
    ) -> None:
        if len(constraints) == 1:
            raise TypeError("A single constraint is not allowed")
        self.__name__ = name
        self.__constraints__ = tuple(map(_as_type, constraints))
        self.__bound__ = bound and _as_type(bound)
        self.__covariant__ = covariant
        self.__contravariant__ = contravariant

    def __repr__(self) -> str:
        sign = "+" if self.__covariant__ else "-" if self.__contravariant__ else "~"
        return sign + self.__name__


class TypeVar(_Variable):
    pass


class ParamSpec(_Variable):
    @property
    def args(self) -> _ParamSpecPart:
        return _ParamSpecPart(f"{self.__name__}.args")

    @property
    def kwargs(self) -> _ParamSpecPart:
        return _ParamSpecPart(f"{self.__name__}.kwargs")


class _ParamSpecPart:
    def __init__(self, spelling: str) -> None:
        self._spelling = spelling

    def __repr__(self) -> str:
        return self._spelling


class NewType(_Hint):
    def __init__(self, name: str, tp: Dynamic) -> None:
        self.__name__ = self.__qualname__ = name
        self.__supertype__ = tp
        self.__module__ = _caller_module()

    def __call__(self, value: Dynamic, /) -> Dynamic:
        return value

    def __repr__(self) -> str:
        return f"{self.__module__}.{self.__name__}"


class _Alias(_Hint):
    """What aliases with and without arguments have in common."""

    __origin__: Dynamic

    def __call__(self, /, *args: Dynamic, **kwargs: Dynamic) -> Dynamic:
        if self.__origin__ in (list, dict, set, frozenset, tuple, type):
            name = self.__origin__.__name__
            raise TypeError(f"Type {self._name} cannot be instantiated; use {name}() instead")
        result = self.__origin__(*args, **kwargs)
        try:
            result.__orig_class__ = self
        except AttributeError:
            pass
        return result

    def __getattr__(self, name: str) -> Dynamic:
        if name in ("__name__", "__qualname__"):
            return self._name or self.__origin__.__name__
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.__origin__, name)

    def __mro_entries__(self, bases: tuple[Dynamic, ...]) -> tuple[Dynamic, ...]:
        origin = self.__origin__
        if not isinstance(origin, type):
            raise TypeError(f"Cannot subclass {self!r}")
        later = bases[[base is self for base in bases].index(True) + 1 :]
        generic_follows = any(
            isinstance(base, _Alias) or (isinstance(base, type) and Generic in base.__mro__)
            for base in later
        )
        if origin is Generic:
            return () if generic_follows else (Generic,)
        return (origin,) if generic_follows or not self._name else (origin, Generic)

    def __instancecheck__(self, instance: object) -> bool:
        return self.__subclasscheck__(type(instance))

    def __subclasscheck__(self, subclass: type) -> bool:
        raise TypeError("Subscripted generics cannot be used with class and instance checks")


class _GenericAlias(_Alias):
    """`head[arguments]`, where the head is a class, a special form or a bare alias."""

    def __init__(self, head: Dynamic, arguments: tuple[Dynamic, ...]) -> None:
        self._head = head
        self._name = head._name if isinstance(head, _BareAlias) else None
        self.__args__ = arguments

    @property
    def __origin__(self) -> Dynamic:
        return self._head.__origin__ if self._name else self._head

    @property
    def __parameters__(self) -> tuple[Dynamic, ...]:
        return _variables(self.__args__)

    def _identity(self) -> Dynamic:
        return self._head, self.__args__

    def _with(self, arguments: tuple[Dynamic, ...]) -> Dynamic:
        return type(self)(self._head, arguments)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _GenericAlias):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __getitem__(self, given: Dynamic) -> Dynamic:
        return self._with(_substitute(self, tuple(map(_as_type, _as_tuple(given)))))

    def __repr__(self) -> str:
        parts = [_type_repr(argument) for argument in self.__args__]
        if self._name == "Callable" and not _stands_for_parameters(self.__args__[0], len(parts)):
            parts = [f"[{', '.join(parts[:-1])}]", parts[-1]]
        return f"{_type_repr(self._head)}[{', '.join(parts) or '()'}]"


def _stands_for_parameters(first: Dynamic, count: int) -> bool:
    is_open = first is ... or isinstance(first, ParamSpec) or get_origin(first) is Concatenate
    return count == 2 and is_open


class _UnionGenericAlias(_GenericAlias):
    def _identity(self) -> Dynamic:
        return frozenset(self.__args__)

    def _with(self, arguments: tuple[Dynamic, ...]) -> Dynamic:
        return Union[arguments]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, (_UnionGenericAlias, UnionType)):
            return NotImplemented
        return self._identity() == frozenset(other.__args__)

    __hash__ = _GenericAlias.__hash__

    def __repr__(self) -> str:
        if len(self.__args__) == 2 and NoneType in self.__args__:
            return f"typing.Optional[{_type_repr(self.__args__[self.__args__[0] is NoneType])}]"
        return super().__repr__()

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, self.__args__)


class _LiteralGenericAlias(_GenericAlias):
    def _identity(self) -> Dynamic:
        return Literal, frozenset((type(value), value) for value in self.__args__)


class _AnnotatedAlias(_GenericAlias):
    def __init__(self, inner: Dynamic, metadata: tuple[Dynamic, ...]) -> None:
        super().__init__(inner, (inner,))
        self._name = None
        self.__metadata__ = metadata

    def _identity(self) -> Dynamic:
        return Annotated, self._head, self.__metadata__

    def _with(self, arguments: tuple[Dynamic, ...]) -> Dynamic:
        return _AnnotatedAlias(arguments[0], self.__metadata__)

    def __repr__(self) -> str:
        notes = ", ".join(map(repr, self.__metadata__))
        return f"typing.Annotated[{_type_repr(self._head)}, {notes}]"


class _BareAlias(_Alias):
    """A name such as `List`. `count` is how many arguments it takes, if that is fixed."""

    def __init__(self, name: str, module: str, target: str, count: int | None) -> None:
        self._name = name
        self._module = module
        self._target = target
        self._count = count

    @property
    def __origin__(self) -> Dynamic:
        __import__(self._module)
        return getattr(sys.modules[self._module], self._target)

    def __getitem__(self, given: Dynamic) -> Dynamic:
        arguments = _as_tuple(given)
        if self._name == "Callable":
            if len(arguments) != 2:
                raise TypeError("Callable must be used as Callable[[arg, ...], result].")
            if isinstance(arguments[0], list):
                arguments = (*arguments[0], arguments[1])
        elif self._count is not None:
            _check_count(self, len(arguments), self._count)
        return _GenericAlias(self, tuple(map(_as_type, arguments)))

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, self.__origin__)

    def __repr__(self) -> str:
        return f"typing.{self._name}"


def _check_count(head: Dynamic, given: int, wanted: int) -> None:
    if not wanted:
        raise TypeError(f"{head} is not a generic class")
    if given != wanted:
        amount = "many" if given > wanted else "few"
        raise TypeError(f"Too {amount} arguments for {head}; actual {given}, expected {wanted}")


class _SpecialForm(_Hint):
    def __init__(self, name: str, build: Dynamic = None) -> None:
        self._name = self.__name__ = name
        self._build = build

    def __getitem__(self, given: Dynamic) -> Dynamic:
        if self._build is None:
            raise TypeError(f"{self} is not subscriptable")
        return self._build(self, given)

    def __call__(self, /, *args: Dynamic, **kwargs: Dynamic) -> Dynamic:
        raise TypeError(f"Cannot instantiate {self!r}")

    def __repr__(self) -> str:
        return f"typing.{self._name}"


def _single(form: _SpecialForm, given: Dynamic) -> Dynamic:
    if isinstance(given, tuple):
        raise TypeError(f"{form} accepts only single type. Got {given!r}.")
    return _GenericAlias(form, (_as_type(given),))


def _several(form: _SpecialForm, given: Dynamic) -> Dynamic:
    return _GenericAlias(form, tuple(map(_as_type, _as_tuple(given))))


def _union(form: _SpecialForm, given: Dynamic) -> Dynamic:
    if given == ():
        raise TypeError("Cannot take a Union of no types.")
    members: list[Dynamic] = []
    for member in map(_as_type, _as_tuple(given)):
        is_union = isinstance(member, (_UnionGenericAlias, UnionType))
        members.extend(member.__args__ if is_union else (member,))
    distinct = tuple(dict.fromkeys(members))
    return distinct[0] if len(distinct) == 1 else _UnionGenericAlias(form, distinct)


def _optional(form: _SpecialForm, given: Dynamic) -> Dynamic:
    if isinstance(given, tuple):
        raise TypeError(f"{form} requires a single type. Got {given!r}.")
    return Union[given, None]


def _literal(form: _SpecialForm, given: Dynamic) -> Dynamic:
    typed: list[tuple[type, Dynamic]] = []
    for member in _as_tuple(given):
        for value in member.__args__ if isinstance(member, _LiteralGenericAlias) else (member,):
            if (type(value), value) not in typed:
                typed.append((type(value), value))
    return _LiteralGenericAlias(form, tuple(value for _, value in typed))


def _annotated(form: _SpecialForm, given: Dynamic) -> Dynamic:
    if not isinstance(given, tuple) or len(given) < 2:
        raise TypeError(
            "Annotated[...] should be used with at least two arguments (a type and an annotation)."
        )
    inner = _as_type(given[0])
    if isinstance(inner, _AnnotatedAlias):
        return _AnnotatedAlias(inner.__origin__, inner.__metadata__ + given[1:])
    return _AnnotatedAlias(inner, given[1:])


Union = _SpecialForm("Union", _union)
Optional = _SpecialForm("Optional", _optional)
Literal = _SpecialForm("Literal", _literal)
Annotated = _SpecialForm("Annotated", _annotated)
Concatenate = _SpecialForm("Concatenate", _several)
ClassVar = _SpecialForm("ClassVar", _single)


class Generic:
    __slots__ = ()
    __parameters__: tuple[Dynamic, ...]
    _is_protocol = False

    def __class_getitem__(cls, given: Dynamic) -> Dynamic:
        arguments = tuple(map(_as_type, _as_tuple(given)))
        if cls.__module__ != "typing" or cls.__name__ not in ("Generic", "Protocol"):
            _check_count(cls, len(arguments), len(cls.__parameters__))
        elif not all(isinstance(argument, _Variable) for argument in arguments):
            raise TypeError(
                f"Parameters to {cls.__name__}[...] must all be type variables "
                "or parameter specification variables."
            )
        return _GenericAlias(cls, arguments)

    def __init_subclass__(cls, /, **options: Dynamic) -> None:
        super().__init_subclass__(**options)
        bases = cls.__dict__.get("__orig_bases__", ())
        declared = tuple(base for base in bases if get_origin(base) is Generic)
        cls.__parameters__ = _variables(declared or bases)


def get_origin(tp: Dynamic) -> Dynamic:
    if isinstance(tp, _AnnotatedAlias):
        return Annotated
    if isinstance(tp, (_Alias, GenericAlias)):
        return tp.__origin__
    return UnionType if isinstance(tp, UnionType) else Generic if tp is Generic else None


def get_args(tp: Dynamic) -> tuple[Dynamic, ...]:
    if isinstance(tp, _AnnotatedAlias):
        return (tp.__origin__, *tp.__metadata__)
    if not isinstance(tp, (_GenericAlias, GenericAlias, UnionType)):
        return ()
    arguments = tp.__args__
    is_callable = _type_repr(get_origin(tp)) == "collections.abc.Callable"
    if is_callable and not _stands_for_parameters(arguments[0], len(arguments)):
        return (list(arguments[:-1]), arguments[-1])
    return arguments


def cast(typ: Dynamic, val: Dynamic) -> Dynamic:
    return val


def assert_type(value: Dynamic, typ: Dynamic, /) -> Dynamic:
    return value


def assert_never(value: Dynamic, /) -> Dynamic:
    raise AssertionError(f"Expected code to be unreachable, but got: {value!r}")


def overload(func: Dynamic) -> Dynamic:
    def placeholder(*args: Dynamic, **kwargs: Dynamic) -> None:
        raise NotImplementedError("You should not call an overloaded function.")

    return placeholder


def final(f: Dynamic) -> Dynamic:
    try:
        f.__final__ = True
    except (AttributeError, TypeError):
        pass
    return f


def no_type_check(arg: Dynamic) -> Dynamic:
    arg.__no_type_check__ = True
    return arg


_BUILT_IN = {"List": 1, "Dict": 2, "Set": 1, "FrozenSet": 1, "Tuple": None, "Type": 1}
_CONTAINERS = {
    "Deque": ("collections", "deque", 1),
    "DefaultDict": ("collections", "defaultdict", 2),
    "OrderedDict": ("collections", "OrderedDict", 2),
    "Counter": ("collections", "Counter", 1),
    "ChainMap": ("collections", "ChainMap", 2),
    "AbstractSet": ("collections.abc", "Set", 1),
    "ContextManager": ("contextlib", "AbstractContextManager", 1),
}
_INTERFACES = {
    0: "Hashable Sized",
    1: "Iterable Iterator Reversible Container Collection Sequence MutableSequence MutableSet "
    "MappingView KeysView ValuesView",
    2: "Mapping MutableMapping ItemsView Callable",
    3: "Generator",
}
_CLASSES = (
    "Protocol runtime_checkable NamedTuple TypedDict is_typeddict get_type_hints IO TextIO "
    "BinaryIO SupportsInt SupportsFloat SupportsIndex SupportsAbs SupportsRound"
)


def _make(name: str) -> Dynamic:
    if name in _BUILT_IN:
        return _BareAlias(name, "builtins", name.lower(), _BUILT_IN[name])
    if name in _CONTAINERS:
        return _BareAlias(name, *_CONTAINERS[name])
    for count, names in _INTERFACES.items():
        if name in names.split():
            return _BareAlias(name, "collections.abc", name, count)
    if name in ("Final", "TypeGuard", "Required", "NotRequired", "Unpack"):
        return _SpecialForm(name, _single)
    if name in ("NoReturn", "Never", "Self", "LiteralString", "TypeAlias"):
        return _SpecialForm(name)
    if name in ("Text", "AnyStr"):
        return str if name == "Text" else TypeVar(name, bytes, str)
    if name in _CLASSES.split():
        __import__("typing._classes")
        return getattr(sys.modules["typing._classes"], name)
    raise AttributeError(name)


def __getattr__(name: str) -> Dynamic:
    if name == "__all__":
        made = " ".join((*_BUILT_IN, *_CONTAINERS, *_INTERFACES.values(), _CLASSES, _DEFINED))
        return made.split()
    return globals().setdefault(name, _make(name))


_DEFINED = (
    "Any ForwardRef TypeVar ParamSpec NewType Union Optional Literal Annotated Concatenate "
    "ClassVar Generic get_origin get_args cast assert_type assert_never overload final "
    "no_type_check TYPE_CHECKING Final TypeGuard Required NotRequired Unpack NoReturn Never Self "
    "LiteralString TypeAlias Text AnyStr"
)

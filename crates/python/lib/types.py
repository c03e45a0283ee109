"""Names for the interpreter's own types, and the objects behind `list[int]` and `int | str`."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


class _Sample:
    def method(self) -> Iterator[None]:
        yield


FunctionType = LambdaType = type(_Sample.method)
MethodType = type(_Sample().method)
GeneratorType = type(_Sample().method())
CodeType = type(_Sample.method.__code__)
BuiltinFunctionType = BuiltinMethodType = type(len)
MappingProxyType = type(_Sample.__dict__)
ModuleType = type(sys)
NoneType = type(None)
EllipsisType = type(...)
NotImplementedType = type(NotImplemented)


def __getattr__(name: str) -> Any:
    if name == "FrameType":
        return type(sys._getframe())
    if name == "TracebackType":
        try:
            raise ValueError
        except ValueError as error:
            return type(error.__traceback__)
    raise AttributeError(name)


class SimpleNamespace:
    def __init__(self, /, **members: Any) -> None:
        self.__dict__.update(members)

    def __repr__(self) -> str:
        name = "namespace" if type(self) is SimpleNamespace else type(self).__name__
        return f"{name}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SimpleNamespace):
            return NotImplemented
        return vars(self) == vars(other)


def _type_repr(value: Any) -> str:
    """How a type is written inside another."""
    if value is ...:
        return "..."
    if isinstance(value, type):
        prefix = "" if value.__module__ == "builtins" else f"{value.__module__}."
        return prefix + value.__qualname__
    return value.__name__ if isinstance(value, FunctionType) else repr(value)


def _variables(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """The type variables in some arguments, each once."""
    found: list[Any] = []
    for argument in arguments:
        if hasattr(type(argument), "_is_type_variable"):
            found.append(argument)
        elif not isinstance(argument, type):
            found.extend(getattr(argument, "__parameters__", ()))
    return tuple(dict.fromkeys(found))


def _substitute(alias: Any, given: Any) -> tuple[Any, ...]:
    """The arguments of `alias[given]`."""
    given = given if isinstance(given, tuple) else (given,)
    wanted = alias.__parameters__
    if not wanted:
        raise TypeError(f"{alias} is not a generic class")
    if len(given) != len(wanted):
        amount = "many" if len(given) > len(wanted) else "few"
        raise TypeError(
            f"Too {amount} arguments for {alias}; actual {len(given)}, expected {len(wanted)}"
        )
    chosen = dict(zip(wanted, given))

    def replace(argument: Any) -> Any:
        if hasattr(type(argument), "_is_type_variable"):
            return chosen[argument]
        inner = _variables((argument,))
        return argument[tuple(chosen[variable] for variable in inner)] if inner else argument

    return tuple(replace(argument) for argument in alias.__args__)


def _union(left: Any, right: Any) -> Any:
    """`left | right`, where one of them is a type."""
    members: list[Any] = []
    for side in (left, right):
        if isinstance(side, UnionType):
            members.extend(side.__args__)
        elif side is None or isinstance(side, (type, GenericAlias)):
            members.append(NoneType if side is None else side)
        else:
            return NotImplemented
    distinct = tuple(dict.fromkeys(members))
    return distinct[0] if len(distinct) == 1 else UnionType(distinct)


class _Joinable:
    def __or__(self, other: Any) -> Any:
        return _union(self, other)

    def __ror__(self, other: Any) -> Any:
        return _union(other, self)

    @property
    def __parameters__(self: Any) -> tuple[Any, ...]:
        return _variables(self.__args__)


class GenericAlias(_Joinable):
    def __init__(self, origin: Any, arguments: Any, /) -> None:
        self.__origin__ = origin
        self.__args__ = arguments if isinstance(arguments, tuple) else (arguments,)

    def __repr__(self) -> str:
        inside = ", ".join(map(_type_repr, self.__args__)) or "()"
        return f"{_type_repr(self.__origin__)}[{inside}]"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GenericAlias):
            return NotImplemented
        return (self.__origin__, self.__args__) == (other.__origin__, other.__args__)

    def __hash__(self) -> int:
        return hash((self.__origin__, self.__args__))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__origin__(*args, **kwargs)

    def __getitem__(self, given: Any) -> GenericAlias:
        alias = object.__new__(type(self))
        GenericAlias.__init__(alias, self.__origin__, _substitute(self, given))
        return alias

    def __getattr__(self, name: str) -> Any:
        if name in ("__origin__", "__bases__", "__copy__", "__deepcopy__"):
            raise AttributeError(name)
        return getattr(self.__origin__, name)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[Any, ...]:
        return (self.__origin__,)

    def __instancecheck__(self, instance: object) -> bool:
        raise TypeError("isinstance() argument 2 cannot be a parameterized generic")

    def __subclasscheck__(self, subclass: type) -> bool:
        raise TypeError("issubclass() argument 2 cannot be a parameterized generic")


class UnionType(_Joinable):
    def __init__(self, members: tuple[Any, ...]) -> None:
        self.__args__ = members

    def __repr__(self) -> str:
        return " | ".join(
            "None" if kind is NoneType else _type_repr(kind) for kind in self.__args__
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, UnionType):
            return NotImplemented
        return set(self.__args__) == set(other.__args__)

    def __hash__(self) -> int:
        return hash(frozenset(self.__args__))

    def __getitem__(self, given: Any) -> Any:
        result, *others = _substitute(self, given)
        for member in others:
            result = result | member
        return result

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, self.__args__)

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, self.__args__)


def new_class(
    name: str,
    bases: tuple[Any, ...] = (),
    kwds: dict[str, Any] | None = None,
    exec_body: Callable[[dict[str, Any]], object] | None = None,
) -> Any:
    options = dict(kwds or {})
    resolved = tuple(
        entry
        for base in bases
        for entry in ((base,) if isinstance(base, type) else base.__mro_entries__(bases))
    )
    metaclass = options.pop("metaclass", type)
    for base in resolved:
        if issubclass(type(base), metaclass):
            metaclass = type(base)
    namespace = metaclass.__prepare__(name, resolved, **options)
    if exec_body is not None:
        exec_body(namespace)
    if resolved != bases:
        namespace["__orig_bases__"] = bases
    return metaclass(name, resolved, namespace, **options)

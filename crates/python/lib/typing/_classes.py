"""The parts of `typing` that build or read classes."""

from __future__ import annotations

import sys
import typing
from abc import ABCMeta, abstractmethod
from types import GenericAlias, NoneType, UnionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

hints: Any = typing
_NOT_MEMBERS = frozenset(
    "__abstractmethods__ __annotations__ __dict__ __doc__ __init__ __module__ __new__ __slots__ "
    "__subclasshook__ __weakref__ __class_getitem__ __orig_bases__ __parameters__ _abc_impl "
    "_is_protocol _is_runtime_protocol __qualname__".split()
)


def _caller_module() -> str:
    return sys._getframe(2).f_globals.get("__name__", "__main__")


def _protocol_members(cls: type) -> list[str]:
    own = [base for base in cls.__mro__[:-1] if base not in (Protocol, hints.Generic)]
    names = [name for base in own for name in (*vars(base), *vars(base).get("__annotations__", ()))]
    return [name for name in names if name not in _NOT_MEMBERS]


class _ProtocolMeta(ABCMeta):
    def _is_structural(cls: Any) -> bool:
        if cls._is_protocol and not getattr(cls, "_is_runtime_protocol", False):
            raise TypeError(
                "Instance and class checks can only be used with @runtime_checkable protocols"
            )
        return cls._is_protocol

    def __instancecheck__(cls, instance: Any) -> bool:
        if not cls._is_structural():
            return super().__instancecheck__(instance)
        return all(hasattr(instance, name) for name in _protocol_members(cls))

    def __subclasscheck__(cls, subclass: Any) -> bool:
        # `ABCMeta` asks a class's subclasses too, and that is no misuse by the program.
        if sys._getframe(1).f_globals.get("__name__") == "abc" or cls is Protocol:
            return cls in subclass.__mro__
        if not cls._is_structural():
            return super().__subclasscheck__(subclass)
        members = _protocol_members(cls)
        if not all(callable(getattr(cls, name, None)) for name in members):
            raise TypeError("Protocols with non-method members don't support issubclass()")
        return all(getattr(subclass, name, None) is not None for name in members)

    def __call__(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        if cls._is_protocol and cls.__init__ is object.__init__ and not cls.__abstractmethods__:
            raise TypeError("Protocols cannot be instantiated")
        return super().__call__(*args, **kwargs)


class Protocol(hints.Generic, metaclass=_ProtocolMeta):
    __module__ = "typing"
    __slots__ = ()
    _is_protocol = True

    def __init_subclass__(cls, /, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._is_protocol = Protocol in cls.__bases__


def runtime_checkable(cls: Any) -> Any:
    if not getattr(cls, "_is_protocol", False):
        raise TypeError(f"@runtime_checkable can be only applied to protocol classes, got {cls!r}")
    cls._is_runtime_protocol = True
    return cls


def _supports(name: str, method: str) -> Any:
    namespace = {
        "__module__": "typing",
        "__class_getitem__": classmethod(GenericAlias),
        method: abstractmethod(lambda self: None),
    }
    return runtime_checkable(_ProtocolMeta(name, (Protocol,), namespace))


def __getattr__(name: str) -> Any:
    if name.startswith("Supports"):
        return _supports(name, f"__{name.removeprefix('Supports').lower()}__")
    raise AttributeError(name)


class IO:
    __module__ = "typing"

    def __class_getitem__(cls, argument: Any) -> Any:
        return hints._GenericAlias(cls, (argument,))


class TextIO(IO):
    __module__ = "typing"


class BinaryIO(IO):
    __module__ = "typing"


def _named_tuple(name: str, types: dict[str, Any], defaults: list[Any], module: str) -> Any:
    from collections import namedtuple

    cls: Any = namedtuple(name, list(types), defaults=defaults, module=module)  # type: ignore
    cls.__annotations__ = {field: hints._as_type(kind) for field, kind in types.items()}
    cls.__new__.__annotations__ = cls.__annotations__
    return cls


class _NamedTupleMeta(type):
    def __new__(mcls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> Any:
        if any(base not in (_NamedTupleBase, hints.Generic) for base in bases):
            raise TypeError("can only inherit from a NamedTuple and Generic")
        types = namespace.get("__annotations__", {})
        optional: list[str] = []
        for field in types:
            if field in namespace:
                optional.append(field)
            elif optional:
                raise TypeError(
                    f"Non-default namedtuple field {field} cannot follow default "
                    f"field{'s' * (len(optional) > 1)} {', '.join(optional)}"
                )
        defaults = [namespace[field] for field in optional]
        cls = _named_tuple(name, types, defaults, namespace["__module__"])
        for key, member in namespace.items():
            if key in (
                "__new__",
                "__init__",
                "__slots__",
                "_fields",
                "_make",
                "_replace",
                "_asdict",
            ):
                raise AttributeError(f"Cannot overwrite NamedTuple attribute {key}")
            if key not in types and key not in ("__module__", "__annotations__", "__classcell__"):
                setattr(cls, key, member)
        if hints.Generic in bases:
            cls.__class_getitem__ = classmethod(GenericAlias)
        return cls


_NamedTupleBase: Any = type.__new__(_NamedTupleMeta, "NamedTuple", (), {})


def NamedTuple(typename: str, fields: Any = (), /, **more: Any) -> Any:
    return _named_tuple(typename, dict(fields, **more), [], _caller_module())


class _TypedDictMeta(type):
    def __new__(
        mcls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], total: bool = True
    ) -> Any:
        generic = (hints.Generic,) if hints.Generic in bases else ()
        cls: Any = type.__new__(mcls, name, (*generic, dict), namespace)
        types: dict[str, Any] = {}
        required: set[str] = set()
        for base in bases:
            types.update(vars(base).get("__annotations__", {}))
            required.update(vars(base).get("__required_keys__", ()))
        for key, kind in namespace.get("__annotations__", {}).items():
            types[key] = hints._as_type(kind)
            marker = hints.get_origin(kind)
            if marker is hints.Required or (total and marker is not hints.NotRequired):
                required.add(key)
        cls.__annotations__ = types
        cls.__required_keys__ = frozenset(required)
        cls.__optional_keys__ = frozenset(types) - required
        cls.__total__ = total
        return cls

    def __call__(cls, /, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)

    def __subclasscheck__(cls, other: Any) -> bool:
        raise TypeError("TypedDict does not support instance and class checks")

    __instancecheck__ = __subclasscheck__


_TypedDictBase: Any = type.__new__(_TypedDictMeta, "TypedDict", (), {})


def TypedDict(typename: str, fields: Any = (), /, *, total: bool = True, **more: Any) -> Any:
    namespace = {"__annotations__": dict(fields, **more), "__module__": _caller_module()}
    return _TypedDictMeta(typename, (), namespace, total=total)


# They are functions that can also be written as a class's base.
vars(NamedTuple)["__mro_entries__"] = lambda bases: (_NamedTupleBase,)
vars(TypedDict)["__mro_entries__"] = lambda bases: (_TypedDictBase,)


def is_typeddict(tp: Any) -> bool:
    return isinstance(tp, _TypedDictMeta)


class _Resolver:
    def __init__(self, outer: dict[str, Any], inner: Any, include_extras: bool) -> None:
        self.outer = outer
        self.inner = inner
        self.include_extras = include_extras

    def resolve(self, hint: Any, open_names: tuple[str, ...] = ()) -> Any:
        hint = hints._as_type(hint)
        if isinstance(hint, hints.ForwardRef):
            text = hint.__forward_arg__
            if text in open_names:
                return hint
            return self.resolve(eval(text, self.outer, self.inner), (*open_names, text))
        origin = hints.get_origin(hint)
        if origin is None or origin is hints.Literal or not hasattr(hint, "__args__"):
            return hint
        arguments = tuple(self.resolve(argument, open_names) for argument in hint.__args__)
        if origin in (hints.Annotated, hints.Required, hints.NotRequired):
            return hint._with(arguments) if self.include_extras else arguments[0]
        if arguments == tuple(NoneType if given is None else given for given in hint.__args__):
            return hint
        if isinstance(hint, UnionType):
            return hints.Union[arguments]
        if isinstance(hint, GenericAlias):
            return type(hint)(origin, arguments)
        return hint._with(arguments)


def get_type_hints(
    obj: Any, globalns: Any = None, localns: Any = None, include_extras: bool = False
) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if getattr(obj, "__no_type_check__", False):
        return found
    for owner in reversed(obj.__mro__) if isinstance(obj, type) else (obj,):
        if isinstance(owner, type):
            written = vars(owner).get("__annotations__")
            outer = getattr(sys.modules.get(owner.__module__), "__dict__", {})
            inner = {**vars(owner), **outer} if isinstance(written, dict) else None
        else:
            written = getattr(owner, "__annotations__", None)
            if written is None and not callable(owner) and not isinstance(owner, type(sys)):
                raise TypeError(f"{obj!r} is not a module, class, method, or function.")
            while hasattr(owner, "__wrapped__"):
                owner = owner.__wrapped__
            outer = (
                vars(owner) if isinstance(owner, type(sys)) else getattr(owner, "__globals__", {})
            )
            inner = None
        resolver = _Resolver(globalns or outer, localns or inner, include_extras)
        for name, hint in written.items() if isinstance(written, dict) else ():
            found[name] = resolver.resolve(hint)
    return found

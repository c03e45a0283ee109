"""Abstract base classes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_WRAPPERS = (property, classmethod, staticmethod)
# What `issubclass` has said of each pair since the last registration.
_verdicts: dict[tuple[type, type], bool] = {}


def abstractmethod(function: Any) -> Any:
    function.__isabstractmethod__ = True
    return function


def _is_abstract(member: Any) -> bool:
    if isinstance(member, _WRAPPERS):
        if isinstance(member, property):
            return any(map(_is_abstract, (member.fget, member.fset, member.fdel)))
        member = member.__func__
    return getattr(member, "__isabstractmethod__", False)


def update_abstractmethods(cls: Any) -> Any:
    if isinstance(cls, ABCMeta):
        names = [name for name, member in cls.__dict__.items() if _is_abstract(member)]
        for base in cls.__bases__:
            for name in getattr(base, "__abstractmethods__", ()):
                if name not in cls.__dict__ and _is_abstract(_inherited(cls, name)):
                    names.append(name)
        cls.__abstractmethods__ = frozenset(names)
    return cls


def _inherited(cls: type, name: str) -> Any:
    for base in cls.__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    return None


class ABCMeta(type):
    __abstractmethods__: frozenset[str]
    _abc_impl: list[type]

    def __new__(
        mcls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], /, **options: Any
    ) -> Any:
        cls = super().__new__(mcls, name, bases, namespace, **options)
        update_abstractmethods(cls)
        cls._abc_impl = []
        return cls

    def register(cls, subclass: Any) -> Any:
        if not isinstance(subclass, type):
            raise TypeError("Can only register classes")
        if subclass is not cls and cls not in subclass.__mro__:
            if subclass in cls.__mro__:
                raise RuntimeError("Refusing to create an inheritance cycle")
            cls._abc_impl.append(subclass)
            _verdicts.clear()
        return subclass

    def __instancecheck__(cls, instance: Any) -> bool:
        return type(cls).__subclasscheck__(cls, type(instance))

    def __subclasscheck__(cls: Any, subclass: Any) -> bool:
        if not isinstance(subclass, type):
            raise TypeError("issubclass() arg 1 must be a class")
        verdict = _verdicts.get((cls, subclass))
        if verdict is None:
            verdict = _verdicts[cls, subclass] = _decide(cls, subclass)
        return verdict


def _decide(cls: Any, subclass: type) -> bool:
    verdict = cls.__subclasshook__(subclass)
    if verdict is not NotImplemented:
        return verdict
    if cls in subclass.__mro__:
        return True
    return issubclass(subclass, (*cls._abc_impl, *type.__subclasses__(cls)))


class ABC(metaclass=ABCMeta):
    __slots__ = ()

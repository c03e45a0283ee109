"""The interfaces of containers, with the methods that follow from the few that a class writes."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from types import GeneratorType, GenericAlias, MappingProxyType, _type_repr  # type: ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOTHING: Any = object()


class _Interface(metaclass=ABCMeta):
    __slots__ = ()

    def __class_getitem__(cls, arguments: Any) -> Any:
        return GenericAlias(cls, arguments)

    @classmethod
    def __subclasshook__(cls, candidate: type) -> Any:
        """Any class with the methods that `_implied_by` lists counts as a subclass."""
        names = cls.__dict__.get("_implied_by")
        if names is None:
            return NotImplemented
        for name in names:
            owners = [base for base in candidate.__mro__ if name in base.__dict__]
            if not owners or owners[0].__dict__[name] is None:
                return NotImplemented
        return True


class Hashable(_Interface):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__hash__",)

    @abstractmethod
    def __hash__(self) -> int:
        return 0


class Sized(_Interface):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__len__",)

    @abstractmethod
    def __len__(self) -> int:
        return 0


class Container(_Interface):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__contains__",)

    @abstractmethod
    def __contains__(self, item: Any) -> bool:
        return False


class _CallableAlias(GenericAlias):
    def __repr__(self) -> str:
        *parameters, result = map(_type_repr, self.__args__)
        inside = "..." if parameters == ["..."] else f"[{', '.join(parameters)}]"
        return f"collections.abc.Callable[{inside}, {result}]"


class Callable(_Interface):
    __slots__ = ()
    _implied_by = ("__call__",)

    @abstractmethod
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return False

    def __class_getitem__(cls, arguments: Any) -> Any:
        if not isinstance(arguments, tuple) or len(arguments) != 2:
            raise TypeError("Callable must be used as Callable[[arg, ...], result].")
        parameters, result = arguments
        flat = (*parameters, result) if isinstance(parameters, (list, tuple)) else arguments
        return _CallableAlias(cls, flat)


class Iterable(_Interface):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__iter__",)

    @abstractmethod
    def __iter__(self) -> Any:
        return iter(())


class Iterator(Iterable):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__iter__", "__next__")

    @abstractmethod
    def __next__(self) -> Any:
        raise StopIteration

    def __iter__(self) -> Any:
        return self


class Reversible(Iterable):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__iter__", "__reversed__")

    @abstractmethod
    def __reversed__(self) -> Any:
        return iter(())


class Generator(Iterator):
    __slots__ = ()
    _implied_by = ("__iter__", "__next__", "send", "throw", "close")

    def __next__(self) -> Any:
        return self.send(None)

    @abstractmethod
    def send(self, value: Any) -> Any:
        raise StopIteration

    @abstractmethod
    def throw(self, typ: Any, val: Any = None, tb: Any = None) -> Any:
        raise typ if val is None else val

    def close(self) -> None:
        try:
            self.throw(GeneratorExit)
        except (GeneratorExit, StopIteration):
            return
        raise RuntimeError("generator ignored GeneratorExit")


class Collection(Sized, Iterable, Container):
    __slots__ = ()
    _implied_by: tuple[str, ...] = ("__len__", "__iter__", "__contains__")


class Sequence(Reversible, Collection):
    __slots__ = ()

    @abstractmethod
    def __getitem__(self, index: Any) -> Any:
        raise IndexError

    def __iter__(self) -> Any:
        index = 0
        try:
            while True:
                yield self[index]
                index += 1
        except IndexError:
            return

    def __contains__(self, value: Any) -> bool:
        return any(item is value or item == value for item in self)

    def __reversed__(self) -> Any:
        return (self[index] for index in reversed(range(len(self))))

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        for index in range(len(self))[start:stop]:
            item = self[index]
            if item is value or item == value:
                return index
        raise ValueError

    def count(self, value: Any) -> int:
        return sum(1 for item in self if item is value or item == value)


class MutableSequence(Sequence):
    __slots__ = ()

    @abstractmethod
    def __setitem__(self, index: Any, value: Any) -> None:
        raise IndexError

    @abstractmethod
    def __delitem__(self, index: Any) -> None:
        raise IndexError

    @abstractmethod
    def insert(self, index: int, value: Any) -> None:
        raise IndexError

    def append(self, value: Any) -> None:
        self.insert(len(self), value)

    def clear(self) -> None:
        while len(self):
            self.pop()

    def reverse(self) -> None:
        for low in range(len(self) // 2):
            high = len(self) - 1 - low
            self[low], self[high] = self[high], self[low]

    def extend(self, values: Any) -> None:
        for value in list(values) if values is self else values:
            self.append(value)

    def pop(self, index: int = -1) -> Any:
        value = self[index]
        del self[index]
        return value

    def remove(self, value: Any) -> None:
        del self[self.index(value)]

    def __iadd__(self, values: Any) -> Any:
        self.extend(values)
        return self


class Set(Collection):
    __slots__ = ()

    @classmethod
    def _from_iterable(cls: Any, items: Any) -> Any:
        return cls(items)

    def __le__(self, other: Any) -> Any:
        if not isinstance(other, Set):
            return NotImplemented
        return len(self) <= len(other) and all(item in other for item in self)

    def __ge__(self, other: Any) -> Any:
        return Set.__le__(other, self) if isinstance(other, Set) else NotImplemented

    def __lt__(self, other: Any) -> Any:
        return (
            len(self) < len(other) and self <= other if isinstance(other, Set) else NotImplemented
        )

    def __gt__(self, other: Any) -> Any:
        return (
            len(self) > len(other) and self >= other if isinstance(other, Set) else NotImplemented
        )

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, Set):
            return NotImplemented
        return len(self) == len(other) and self <= other

    def __and__(self, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        return self._from_iterable(item for item in other if item in self)

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        return self._from_iterable(item for side in (self, other) for item in side)

    def __sub__(self, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        unwanted = other if isinstance(other, Set) else self._from_iterable(other)
        return self._from_iterable(item for item in self if item not in unwanted)

    def __rsub__(self, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        return self._from_iterable(item for item in other if item not in self)

    def __xor__(self, other: Any) -> Any:
        if not isinstance(other, Iterable):
            return NotImplemented
        items = other if isinstance(other, Set) else self._from_iterable(other)
        return (self - items) | (items - self)

    __rand__ = __and__
    __ror__ = __or__
    __rxor__ = __xor__

    def _hash(self) -> int:
        return hash(frozenset(self))

    def isdisjoint(self, other: Any) -> bool:
        return not any(item in self for item in other)


class MutableSet(Set):
    __slots__ = ()

    @abstractmethod
    def add(self, value: Any) -> None:
        raise NotImplementedError

    @abstractmethod
    def discard(self, value: Any) -> None:
        raise NotImplementedError

    def remove(self, value: Any) -> None:
        if value not in self:
            raise KeyError(value)
        self.discard(value)

    def pop(self) -> Any:
        for value in self:
            self.discard(value)
            return value
        raise KeyError

    def clear(self) -> None:
        while len(self):
            self.pop()

    def __ior__(self, other: Any) -> Any:
        for value in other:
            self.add(value)
        return self

    def __iand__(self, other: Any) -> Any:
        return self.__isub__(self - other)

    def __isub__(self, other: Any) -> Any:
        for value in list(other):
            self.discard(value)
        return self

    def __ixor__(self, other: Any) -> Any:
        for value in list(self._from_iterable(other)):
            (self.discard if value in self else self.add)(value)
        return self


class MappingView(Sized):
    __slots__ = ("_mapping",)

    def __init__(self, mapping: Any) -> None:
        self._mapping = mapping

    def __len__(self) -> int:
        return len(self._mapping)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._mapping!r})"


class KeysView(MappingView, Set):
    __slots__ = ()

    @classmethod
    def _from_iterable(cls, items: Any) -> Any:
        return set(items)

    def __contains__(self, key: Any) -> bool:
        return key in self._mapping

    def __iter__(self) -> Any:
        return iter(self._mapping)


class ItemsView(MappingView, Set):
    __slots__ = ()

    @classmethod
    def _from_iterable(cls, items: Any) -> Any:
        return set(items)

    def __contains__(self, item: Any) -> bool:
        key, value = item
        found = Mapping.get(self._mapping, key, _NOTHING)
        return found is value or (found is not _NOTHING and found == value)

    def __iter__(self) -> Any:
        return ((key, self._mapping[key]) for key in self._mapping)


class ValuesView(MappingView, Collection):
    __slots__ = ()

    def __contains__(self, value: Any) -> bool:
        return any(item is value or item == value for item in self)

    def __iter__(self) -> Any:
        return (self._mapping[key] for key in self._mapping)


class Mapping(Collection):
    __slots__ = ()
    __reversed__ = None

    @abstractmethod
    def __getitem__(self, key: Any) -> Any:
        raise KeyError

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __contains__(self, key: Any) -> bool:
        return Mapping.get(self, key, _NOTHING) is not _NOTHING

    def keys(self) -> Any:
        return KeysView(self)

    def items(self) -> Any:
        return ItemsView(self)

    def values(self) -> Any:
        return ValuesView(self)

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, Mapping):
            return NotImplemented
        return dict(self.items()) == dict(other.items())


class MutableMapping(Mapping):
    __slots__ = ()

    @abstractmethod
    def __setitem__(self, key: Any, value: Any) -> None:
        raise KeyError

    @abstractmethod
    def __delitem__(self, key: Any) -> None:
        raise KeyError

    def pop(self, key: Any, default: Any = _NOTHING) -> Any:
        try:
            value = self[key]
        except KeyError:
            if default is _NOTHING:
                raise
            return default
        del self[key]
        return value

    def popitem(self) -> tuple[Any, Any]:
        for key in self:
            return key, self.pop(key)
        raise KeyError

    def clear(self) -> None:
        while len(self):
            self.popitem()

    def update(self, other: Any = (), /, **more: Any) -> None:
        pairs = ((key, other[key]) for key in other.keys()) if hasattr(other, "keys") else other
        for key, value in (*pairs, *more.items()):
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        value = Mapping.get(self, key, _NOTHING)
        if value is _NOTHING:
            self[key] = value = default
        return value


def _register_built_in_types() -> None:
    import collections

    members: dict[Any, tuple[type, ...]] = {
        Generator: (GeneratorType,),
        Sequence: (tuple, str, range, bytes),
        MutableSequence: (list, bytearray, collections.deque),
        Set: (frozenset,),
        MutableSet: (set,),
        Mapping: (MappingProxyType,),
        MutableMapping: (dict,),
        KeysView: (type({}.keys()), type(collections.OrderedDict().keys())),
        ItemsView: (type({}.items()), type(collections.OrderedDict().items())),
        ValuesView: (type({}.values()), type(collections.OrderedDict().values())),
    }
    for interface, kinds in members.items():
        for kind in kinds:
            interface.register(kind)


_register_built_in_types()

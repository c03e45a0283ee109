"""The containers and proxies of `weakref`."""

from __future__ import annotations

from _weakref import ref
from collections.abc import MutableMapping, MutableSet

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class _WeakDictionary(MutableMapping):
    def __init__(self, other: Any = None, /, **more: Any) -> None:
        self.data: dict[Any, Any] = {}
        self.update(other or (), **more)

    def __len__(self) -> int:
        return len(self.data)

    def items(self) -> Any:
        return ((key, self[key]) for key in self)

    def keys(self) -> Any:
        return iter(self)

    def values(self) -> Any:
        return (self[key] for key in self)

    def copy(self) -> Any:
        return type(self)(self)

    __copy__ = copy


class WeakValueDictionary(_WeakDictionary):
    __module__ = "weakref"

    def __getitem__(self, key: Any) -> Any:
        value = self.data[key]()
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        # The callback must not hold `self.data`, which would make a cycle.
        this = ref(self)
        self.data[key] = ref(value, lambda dead: _forget(this(), key))

    def __delitem__(self, key: Any) -> None:
        del self.data[key]

    def __iter__(self) -> Iterator[Any]:
        return (key for key in list(self.data) if key in self.data)


class WeakKeyDictionary(_WeakDictionary):
    __module__ = "weakref"

    def __getitem__(self, key: Any) -> Any:
        return self.data[ref(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        this = ref(self)
        self.data[ref(key, lambda dead: _forget(this(), dead))] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[ref(key)]

    def __contains__(self, key: Any) -> bool:
        try:
            return ref(key) in self.data
        except TypeError:
            return False

    def __iter__(self) -> Iterator[Any]:
        return (key() for key in list(self.data) if key() is not None)


def _forget(dictionary: Any, key: Any) -> None:
    if dictionary is not None:
        dictionary.data.pop(key, None)


class WeakSet(MutableSet):
    __module__ = "_weakrefset"

    def __init__(self, data: Any = None) -> None:
        self._members = WeakKeyDictionary()
        self.update(data or ())

    def add(self, item: Any) -> None:
        self._members[item] = None

    def discard(self, item: Any) -> None:
        self._members.pop(item, None)

    def update(self, other: Any) -> None:
        for item in other:
            self.add(item)

    def copy(self) -> Any:
        return type(self)(self)

    def __contains__(self, item: Any) -> bool:
        return item in self._members

    def __iter__(self) -> Iterator[Any]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    union = MutableSet.__or__
    intersection = MutableSet.__and__
    difference = MutableSet.__sub__


_native.lacks(WeakKeyDictionary, "keyrefs")
_native.lacks(WeakValueDictionary, "itervaluerefs valuerefs")
_native.lacks(
    WeakSet,
    "difference_update intersection_update issubset issuperset symmetric_difference "
    "symmetric_difference_update",
)


def _target(proxy: Any) -> Any:
    target = object.__getattribute__(proxy, "_reference")()
    if target is None:
        raise ReferenceError("weakly-referenced object no longer exists")
    return target


class ProxyType:
    __module__ = "weakref"
    __slots__ = ("_reference",)

    def __getattribute__(self, name: str) -> Any:
        return getattr(_target(self), name)

    def __bool__(self) -> bool:
        return bool(_target(self))

    def __eq__(self, other: object) -> bool:
        return _target(self) == other


def _forwarded(name: str) -> Any:
    return lambda self, /, *args, **kwargs: getattr(_target(self), name)(*args, **kwargs)


for _name in (
    "setattr delattr str call len iter next contains getitem setitem delitem lt le gt ge int float "
    "neg add radd sub rsub mul rmul truediv rtruediv matmul rmatmul pow"
).split():
    setattr(ProxyType, f"__{_name}__", _forwarded(f"__{_name}__"))


def proxy(target: Any, callback: Any = None, /) -> Any:
    result = ProxyType()
    object.__setattr__(result, "_reference", ref(target, callback))
    return result

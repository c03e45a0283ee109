"""Containers beyond the built-in ones. The larger ones load on first use."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_NOTHING: Any = object()
_ELSEWHERE = {
    "deque": "collections._deque",
    "Counter": "collections._counter",
    "ChainMap": "collections._wrappers",
    "UserDict": "collections._wrappers",
    "UserList": "collections._wrappers",
}


def __getattr__(name: str) -> Any:
    if name not in _ELSEWHERE:
        raise AttributeError(name)
    __import__(_ELSEWHERE[name])
    return globals().setdefault(name, getattr(sys.modules[_ELSEWHERE[name]], name))


class OrderedDict(dict):
    def __init__(self, other: Any = (), /, **more: Any) -> None:
        if other != () or more:
            OrderedDict.update(self, other, **more)

    def update(self, other: Any = (), /, **more: Any) -> None:  # type: ignore[override]
        # A subclass's `__setitem__` sees every item.
        for key, value in dict(other, **more).items():
            self[key] = value

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key in self:
            return self[key]
        self[key] = default
        return default

    def pop(self, key: Any, default: Any = _NOTHING) -> Any:
        return dict.pop(self, key) if default is _NOTHING else dict.pop(self, key, default)

    def keys(self) -> Any:
        return _Keys(dict.keys(self))

    def values(self) -> Any:
        return _Values(dict.values(self))

    def items(self) -> Any:
        return _Items(dict.items(self))

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        if not self:
            raise KeyError("dictionary is empty")
        if last:
            return dict.popitem(self)
        key = next(iter(self))
        return key, dict.pop(self, key)

    def move_to_end(self, key: Any, last: bool = True) -> None:
        value = dict.pop(self, key)
        others = [] if last else list(dict.items(self))
        if others:
            dict.clear(self)
        dict.update(self, [(key, value), *others])

    def copy(self) -> Any:
        return type(self)(self)

    @classmethod
    def fromkeys(cls, iterable: Any, value: Any = None) -> Any:  # type: ignore[override]
        result = cls()
        for key in iterable:
            result[key] = value
        return result

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self.items()) or ''})"

    def __eq__(self, other: object) -> bool:
        equal = dict.__eq__(self, other)
        if equal is True and isinstance(other, OrderedDict):
            return list(self) == list(other)
        return equal

    def __ne__(self, other: object) -> bool:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else not equal

    def __ior__(self, other: Any) -> Any:  # type: ignore[override]
        self.update(other)
        return self

    def __or__(self, other: Any) -> Any:
        return self.copy().__ior__(other) if isinstance(other, dict) else NotImplemented

    def __ror__(self, other: Any) -> Any:
        return type(self)(other).__ior__(self) if isinstance(other, dict) else NotImplemented


class _OrderedView:
    """A view of a dict under the name that CPython gives it."""

    __slots__ = ("_view",)

    def __init__(self, view: Any) -> None:
        self._view = view

    def __iter__(self) -> Iterator[Any]:
        return iter(self._view)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._view)

    def __len__(self) -> int:
        return len(self._view)

    def __contains__(self, item: Any) -> bool:
        return item in self._view

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self._view)!r})"


def _forwarded(name: str) -> Any:
    return lambda self, other: getattr(self._view, name)(getattr(other, "_view", other))


_SET_METHODS = {
    name: _forwarded(name)
    for name in "__eq__ __lt__ __le__ __gt__ __ge__ __and__ __rand__ __or__ __ror__ __sub__ "
    "__rsub__ __xor__ __rxor__ isdisjoint".split()
}
_Values = type("odict_values", (_OrderedView,), {"__module__": "builtins"})
_Keys = type("odict_keys", (_OrderedView,), {"__module__": "builtins", **_SET_METHODS})
_Items = type("odict_items", (_OrderedView,), {"__module__": "builtins", **_SET_METHODS})


class defaultdict(dict):
    __slots__ = ("default_factory",)

    def __init__(self, default_factory: Any = None, /, *args: Any, **kwargs: Any) -> None:
        if default_factory is not None and not callable(default_factory):
            raise TypeError("first argument must be callable or None")
        self.default_factory = default_factory
        super().__init__(*args, **kwargs)

    def __missing__(self, key: Any) -> Any:
        if self.default_factory is None:
            raise KeyError(key)
        self[key] = value = self.default_factory()
        return value

    def copy(self) -> Any:
        return type(self)(self.default_factory, self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.default_factory!r}, {dict.__repr__(self)})"

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return type(self)(self.default_factory, {**self, **other})

    def __ror__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return type(self)(self.default_factory, {**other, **self})


class _tuplegetter:
    __slots__ = ("index",)

    def __init__(self, index: int) -> None:
        self.index = index

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else tuple.__getitem__(instance, self.index)

    def __set__(self, instance: Any, value: Any) -> None:
        raise AttributeError("can't set attribute")

    def __delete__(self, instance: Any) -> None:
        raise AttributeError("can't delete attribute")


def _field_names(typename: str, names: Any, rename: bool) -> tuple[str, ...]:
    from keyword import iskeyword

    fields = names.replace(",", " ").split() if isinstance(names, str) else list(map(str, names))
    for index, name in enumerate(fields if rename else ()):
        is_valid = name.isidentifier() and not iskeyword(name) and name[0] != "_"
        if not is_valid or name in fields[:index]:
            fields[index] = f"_{index}"
    for name in (typename, *fields):
        if not name.isidentifier():
            raise ValueError(f"Type names and field names must be valid identifiers: {name!r}")
        if iskeyword(name):
            raise ValueError(f"Type names and field names cannot be a keyword: {name!r}")
    for index, name in enumerate(fields):
        if name[0] == "_" and not rename:
            raise ValueError(f"Field names cannot start with an underscore: {name!r}")
        if name in fields[:index]:
            raise ValueError(f"Encountered duplicate field name: {name!r}")
    return tuple(fields)


class _NamedTupleMethods:
    """Copied into every named tuple, whose only base must be `tuple`."""

    @classmethod
    def _make(cls: Any, iterable: Iterable[Any]) -> Any:
        result = tuple.__new__(cls, iterable)
        if len(result) != len(cls._fields):
            raise TypeError(f"Expected {len(cls._fields)} arguments, got {len(result)}")
        return result

    def _replace(self: Any, /, **changes: Any) -> Any:
        result = self._make([changes.pop(name, value) for name, value in zip(self._fields, self)])
        if changes:
            raise ValueError(f"Got unexpected field names: {list(changes)!r}")
        return result

    def _asdict(self: Any) -> dict[str, Any]:
        return dict(zip(self._fields, self))

    def __repr__(self: Any) -> str:
        inside: Iterator[str] = (f"{name}={value!r}" for name, value in zip(self._fields, self))
        return f"{type(self).__name__}({', '.join(inside)})"

    def __getnewargs__(self: Any) -> tuple[Any, ...]:
        return tuple(self)


def namedtuple(
    typename: str,
    field_names: Any,
    *,
    rename: bool = False,
    defaults: Iterable[Any] | None = None,
    module: str | None = None,
) -> Any:
    fields = _field_names(str(typename), field_names, rename)
    last_values = () if defaults is None else tuple(defaults)
    if len(last_values) > len(fields):
        raise TypeError("Got more default values than field names")
    listed = "".join(f"{name}, " for name in fields)
    new = eval(f"lambda _cls, {listed}: _new(_cls, ({listed}))", {"_new": tuple.__new__})
    new.__name__ = "__new__"
    new.__qualname__ = f"{typename}.__new__"
    new.__defaults__ = last_values or None
    namespace = {
        "__doc__": f"{typename}({', '.join(fields)}{',' * (len(fields) == 1)})",
        "__module__": module or sys._getframe(1).f_globals.get("__name__", "__main__"),
        "__slots__": (),
        "__new__": new,
        "__match_args__": fields,
        "_fields": fields,
        "_field_defaults": dict(zip(fields[len(fields) - len(last_values) :], last_values)),
    }
    for name in ("_make", "_replace", "_asdict", "__repr__", "__getnewargs__"):
        namespace[name] = _NamedTupleMethods.__dict__[name]
    for index, name in enumerate(fields):
        namespace[name] = _tuplegetter(index)
    return type(typename, (tuple,), namespace)

"""The containers of `collections` that keep their contents in other containers."""

from __future__ import annotations

from collections.abc import MutableMapping, MutableSequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class _Mergeable(MutableMapping):
    def __or__(self: Any, other: Any) -> Any:
        return self.copy().__ior__(other) if hasattr(other, "keys") else NotImplemented

    def __ror__(self: Any, other: Any) -> Any:
        return type(self)({**other, **self}) if hasattr(other, "keys") else NotImplemented

    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    @classmethod
    def fromkeys(cls: Any, iterable: Any, value: Any = None) -> Any:
        return cls(dict.fromkeys(iterable, value))


class ChainMap(_Mergeable):
    __module__ = "collections"

    def __init__(self, *maps: Any) -> None:
        self.maps = list(maps) or [{}]

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default

    def __missing__(self, key: Any) -> Any:
        raise KeyError(key)

    def __getitem__(self, key: Any) -> Any:
        for mapping in self.maps:
            try:
                return mapping[key]
            except KeyError:
                continue
        return self.__missing__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self.maps[0][key] = value

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, *default: Any) -> Any:  # type: ignore[override]
        if key not in self.maps[0] and not default:
            raise KeyError(f"Key not found in the first mapping: {key!r}")
        return self.maps[0].pop(key, *default)

    def popitem(self) -> tuple[Any, Any]:
        if not self.maps[0]:
            raise KeyError("No keys found in the first mapping.")
        return self.maps[0].popitem()

    def clear(self) -> None:
        self.maps[0].clear()

    def __contains__(self, key: Any) -> bool:
        return any(key in mapping for mapping in self.maps)

    def __iter__(self) -> Iterator[Any]:
        return iter(dict.fromkeys(key for mapping in reversed(self.maps) for key in mapping))

    def __len__(self) -> int:
        return len({key for mapping in self.maps for key in mapping})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.maps))})"

    def copy(self) -> Any:
        return type(self)(self.maps[0].copy(), *self.maps[1:])

    __copy__ = copy

    def new_child(self, m: Any = None, **more: Any) -> Any:
        child = {} if m is None else m
        if more:
            child.update(more)
        return type(self)(child, *self.maps)

    @property
    def parents(self) -> Any:
        return type(self)(*self.maps[1:])


class UserDict(_Mergeable):
    __module__ = "collections"

    def __init__(self, initial: Any = None, /, **more: Any) -> None:
        self.data: dict[Any, Any] = {}
        self.update(() if initial is None else initial, **more)

    def __getitem__(self: Any, key: Any) -> Any:
        if key not in self.data and hasattr(type(self), "__missing__"):
            return self.__missing__(key)
        return self.data[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.data[key] = value

    def __delitem__(self, key: Any) -> None:
        del self.data[key]

    def __contains__(self, key: Any) -> bool:
        return key in self.data

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return repr(self.data)

    def copy(self) -> Any:
        result = object.__new__(type(self))
        vars(result).update(vars(self), data=self.data.copy())
        return result

    __copy__ = copy


def _plain(items: Any) -> Any:
    return items.data if isinstance(items, UserList) else items


class UserList(MutableSequence):
    __module__ = "collections"

    def __init__(self, initlist: Any = None) -> None:
        self.data = [] if initlist is None else list(initlist)

    def __getitem__(self, index: Any) -> Any:
        return type(self)(self.data[index]) if isinstance(index, slice) else self.data[index]

    def __setitem__(self, index: Any, item: Any) -> None:
        self.data[index] = item

    def __delitem__(self, index: Any) -> None:
        del self.data[index]

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return repr(self.data)

    def __eq__(self, other: Any) -> bool:
        return self.data == _plain(other)

    def __lt__(self, other: Any) -> bool:
        return self.data < _plain(other)

    def __le__(self, other: Any) -> bool:
        return self.data <= _plain(other)

    def __gt__(self, other: Any) -> bool:
        return self.data > _plain(other)

    def __ge__(self, other: Any) -> bool:
        return self.data >= _plain(other)

    def __add__(self, other: Any) -> Any:
        return type(self)([*self.data, *other])

    def __radd__(self, other: Any) -> Any:
        return type(self)([*other, *self.data])

    def __mul__(self, times: int) -> Any:
        return type(self)(self.data * times)

    __rmul__ = __mul__

    def insert(self, i: int, item: Any) -> None:
        self.data.insert(i, item)

    def append(self, item: Any) -> None:
        self.data.append(item)

    def extend(self, other: Any) -> None:
        self.data.extend(_plain(other))

    def pop(self, i: int = -1) -> Any:
        return self.data.pop(i)

    def remove(self, item: Any) -> None:
        self.data.remove(item)

    def sort(self, /, **options: Any) -> None:
        self.data.sort(**options)

    def copy(self) -> Any:
        return type(self)(self)

    __copy__ = copy

"""`collections.deque`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


class deque:
    __module__ = "collections"
    __slots__ = ("_items", "_maxlen", "_changes", "__weakref__")
    _items: list[Any]
    _maxlen: int | None
    _changes: int

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        self = super().__new__(cls)
        self._items = []
        self._maxlen = None
        self._changes = 0
        return self

    def __init__(self, iterable: Iterable[Any] = (), maxlen: int | None = None) -> None:
        if maxlen is not None and not isinstance(maxlen, int):
            raise TypeError("an integer is required")
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._maxlen = maxlen
        self._items.clear()
        deque.extend(self, iterable)

    def __class_getitem__(cls, arguments: Any) -> Any:
        from types import GenericAlias

        return GenericAlias(cls, arguments)

    @property
    def maxlen(self) -> int | None:
        return self._maxlen

    def _changing(self) -> list[Any]:
        self._changes += 1
        return self._items

    def append(self, item: Any, /) -> None:
        self._changing().append(item)
        if self._maxlen is not None and len(self._items) > self._maxlen:
            del self._items[0]

    def appendleft(self, item: Any, /) -> None:
        self._changing().insert(0, item)
        if self._maxlen is not None and len(self._items) > self._maxlen:
            del self._items[-1]

    def extend(self, items: Iterable[Any], /) -> None:
        for item in list(items) if items is self else items:
            deque.append(self, item)

    def extendleft(self, items: Iterable[Any], /) -> None:
        for item in list(items) if items is self else items:
            deque.appendleft(self, item)

    def pop(self) -> Any:
        if not self._items:
            raise IndexError("pop from an empty deque")
        return self._changing().pop()

    def popleft(self) -> Any:
        if not self._items:
            raise IndexError("pop from an empty deque")
        return self._changing().pop(0)

    def insert(self, index: int, item: Any, /) -> None:
        if len(self._items) == self._maxlen:
            raise IndexError("deque already at its maximum size")
        self._changing().insert(index, item)

    def remove(self, item: Any, /) -> None:
        del self[self.index(item)]

    def index(self, item: Any, /, *bounds: int) -> int:
        try:
            return self._items.index(item, *bounds)
        except ValueError:
            raise ValueError(f"{item!r} is not in deque") from None

    def count(self, item: Any, /) -> int:
        return self._items.count(item)

    def rotate(self, steps: int = 1, /) -> None:
        if self._items:
            cut = -steps % len(self._items)
            self._changing()[:] = self._items[cut:] + self._items[:cut]

    def reverse(self) -> None:
        self._changing().reverse()

    def clear(self) -> None:
        # A list lets go of its last item first, and a deque of its first.
        self._changing().reverse()
        self._items.clear()

    __del__ = clear

    def copy(self) -> Any:
        return type(self)(self._items, self._maxlen)

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ((), self._maxlen), getattr(self, "__dict__", None), iter(self)

    def _position(self, index: Any) -> int:
        if not hasattr(index, "__index__"):
            raise TypeError(f"sequence index must be integer, not '{type(index).__name__}'")
        position = index.__index__()
        if not -len(self._items) <= position < len(self._items):
            raise IndexError("deque index out of range")
        return position

    def __getitem__(self, index: int) -> Any:
        return self._items[self._position(index)]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[self._position(index)] = item

    def __delitem__(self, index: int) -> None:
        del self._changing()[self._position(index)]

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, item: Any) -> bool:
        return item in self._items

    def _visit(self, positions: Iterable[int], changes: int) -> Iterator[Any]:
        for position in positions:
            if self._changes != changes:
                break
            yield self._items[position]
        if self._changes != changes:
            raise RuntimeError("deque mutated during iteration")

    def __iter__(self) -> Iterator[Any]:
        return self._visit(range(len(self._items)), self._changes)

    def __reversed__(self) -> Iterator[Any]:
        return self._visit(reversed(range(len(self._items))), self._changes)

    def __eq__(self, other: object) -> bool:
        return self._items == other._items if isinstance(other, deque) else NotImplemented

    def __lt__(self, other: object) -> bool:
        return self._items < other._items if isinstance(other, deque) else NotImplemented

    def __le__(self, other: object) -> bool:
        return self._items <= other._items if isinstance(other, deque) else NotImplemented

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, deque):
            raise TypeError(f'can only concatenate deque (not "{type(other).__name__}") to deque')
        return type(self)(self._items + other._items, self._maxlen)

    def __iadd__(self, other: Any) -> Any:
        self.extend(other)
        return self

    def __mul__(self, times: int) -> Any:
        return type(self)(self._items * times, self._maxlen)

    __rmul__ = __mul__

    def __imul__(self, times: int) -> Any:
        deque.__init__(self, self._changing() * times, self._maxlen)
        return self

    def __repr__(self) -> str:
        limit = "" if self._maxlen is None else f", maxlen={self._maxlen}"
        return f"{type(self).__name__}({self._items!r}{limit})"

"""Iterators built from iterators.

Like CPython's, they keep no item that they have handed out unless they need it again, because an
item may be a tensor whose memory is being watched.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

_NOTHING: Any = object()


class _Iterator:
    """Hands out what `_items` gives, unless a subclass says otherwise."""

    _items: Iterator[Any]

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        return next(self._items)


class count(_Iterator):
    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        if isinstance(start, str) or isinstance(step, str) or start is None:
            raise TypeError("a number is required")
        self._next = start
        self._step = step

    def __next__(self) -> Any:
        value = self._next
        self._next = value + self._step
        return value

    def __repr__(self) -> str:
        is_plain = type(self._step) is int and self._step == 1
        return f"count({self._next!r}{'' if is_plain else f', {self._step!r}'})"


class repeat(_Iterator):
    def __init__(self, object: Any, times: int | None = None) -> None:
        self._value = object
        self._left = None if times is None else len(range(times))

    def __next__(self) -> Any:
        if self._left == 0:
            raise StopIteration
        if self._left is not None:
            self._left -= 1
        return self._value

    def __repr__(self) -> str:
        return f"repeat({self._value!r}{'' if self._left is None else f', {self._left}'})"


class cycle(_Iterator):
    def __init__(self, iterable: Iterable[Any], /) -> None:
        self._items = self._generate(iter(iterable))

    @staticmethod
    def _generate(source: Iterator[Any]) -> Iterator[Any]:
        seen = []
        for item in source:
            seen.append(item)
            yield item
        del source
        while seen:
            yield from seen


class chain(_Iterator):
    def __init__(self, *iterables: Iterable[Any]) -> None:
        self._sources: Iterator[Any] = iter(iterables)
        self._items = iter(())

    @classmethod
    def from_iterable(cls, iterables: Iterable[Any], /) -> chain:
        result = cls()
        result._sources = iter(iterables)
        return result

    def __next__(self) -> Any:
        while (item := next(self._items, _NOTHING)) is _NOTHING:
            self._items = iter(())
            self._items = iter(next(self._sources))
        return item


class islice(_Iterator):
    def __init__(self, iterable: Iterable[Any], first: Any, /, *others: Any) -> None:
        bounds = slice(first, *others)
        limits = "None or an integer: 0 <= x <= sys.maxsize."
        if not _is_at_least(bounds.stop, 0):
            raise ValueError(f"Stop argument for islice() must be {limits}")
        if not _is_at_least(bounds.start, 0):
            raise ValueError(f"Indices for islice() must be {limits}")
        if not _is_at_least(bounds.step, 1):
            raise ValueError("Step for islice() must be a positive integer or None.")
        self._items = iter(iterable)
        self._taken = 0
        self._wanted = int(bounds.start or 0)
        self._stop = None if bounds.stop is None else int(bounds.stop)
        self._step = int(bounds.step or 1)

    def __next__(self) -> Any:
        while self._taken < self._wanted:
            next(self._items)
            self._taken += 1
        if self._stop is not None and self._taken >= self._stop:
            self._items = iter(())
            raise StopIteration
        self._taken += 1
        self._wanted += self._step
        if self._stop is not None:
            self._wanted = min(self._wanted, self._stop)
        return next(self._items)


def _is_at_least(bound: Any, least: int) -> bool:
    return bound is None or (hasattr(bound, "__index__") and bound.__index__() >= least)


class starmap(_Iterator):
    def __init__(self, function: Any, iterable: Iterable[Any], /) -> None:
        self._items = map(lambda arguments: function(*arguments), iterable)


class filterfalse(_Iterator):
    def __init__(self, predicate: Any, iterable: Iterable[Any], /) -> None:
        self._items = filter(lambda item: not (predicate or bool)(item), iterable)


class compress(_Iterator):
    def __init__(self, data: Iterable[Any], selectors: Iterable[Any]) -> None:
        self._items = map(lambda pair: pair[0], filter(lambda pair: pair[1], zip(data, selectors)))


class takewhile(_Iterator):
    def __init__(self, predicate: Any, iterable: Iterable[Any], /) -> None:
        self._predicate = predicate
        self._items = iter(iterable)

    def __next__(self) -> Any:
        item = next(self._items)
        if self._predicate(item):
            return item
        self._items = iter(())
        raise StopIteration


class dropwhile(takewhile):
    def __next__(self) -> Any:
        item = next(self._items)
        while self._predicate is not _NOTHING and self._predicate(item):
            del item
            item = next(self._items)
        self._predicate = _NOTHING
        return item


class accumulate(_Iterator):
    def __init__(self, iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> None:
        self._items = iter(iterable) if initial is None else chain((initial,), iterable)
        self._combine = func or (lambda total, item: total + item)
        self._total = _NOTHING

    def __next__(self) -> Any:
        item = next(self._items)
        self._total = item if self._total is _NOTHING else self._combine(self._total, item)
        return self._total


class pairwise(_Iterator):
    def __init__(self, iterable: Iterable[Any], /) -> None:
        self._items = iter(iterable)
        self._last = _NOTHING

    def __next__(self) -> Any:
        first = next(self._items) if self._last is _NOTHING else self._last
        self._last = _NOTHING
        self._last = next(self._items)
        return first, self._last


class zip_longest(_Iterator):
    def __init__(self, *iterables: Iterable[Any], fillvalue: Any = None) -> None:
        self._sources: list[Any] = [iter(iterable) for iterable in iterables]
        self._filler = fillvalue

    def __next__(self) -> Any:
        row = []
        for index, source in enumerate(self._sources):
            item = _NOTHING if source is None else next(source, _NOTHING)
            if item is _NOTHING:
                self._sources[index] = None
            row.append(self._filler if item is _NOTHING else item)
        if all(source is None for source in self._sources):
            raise StopIteration
        return tuple(row)


class groupby(_Iterator):
    def __init__(self, iterable: Iterable[Any], key: Any = None) -> None:
        self._items = iter(iterable)
        self._key_of = key
        self._waiting: Any = None
        self._group: Any = None

    def _peek(self) -> Any:
        """The next key and item, or None at the end."""
        if self._waiting is None and (item := next(self._items, _NOTHING)) is not _NOTHING:
            self._waiting = (item if self._key_of is None else self._key_of(item), item)
        return self._waiting

    def _continues(self, key: Any) -> bool:
        return self._peek() is not None and (self._waiting[0] is key or self._waiting[0] == key)

    def _take(self) -> Any:
        item = self._waiting[1]
        self._waiting = None
        return item

    def _members(self, group: list[Any]) -> Iterator[Any]:
        while self._group is group and self._continues(group[0]):
            yield self._take()

    def __next__(self) -> Any:
        while self._group is not None and self._continues(self._group[0]):
            self._take()
        if self._peek() is None:
            raise StopIteration
        self._group = [self._waiting[0]]
        return self._group[0], self._members(self._group)


class _tee(_Iterator):
    def __init__(self, source: Iterator[Any], link: list[Any]) -> None:
        self._items = source
        self._link = link

    def __next__(self) -> Any:
        if not self._link:
            self._link += (next(self._items), [])
        item, self._link = self._link
        return item


def tee(iterable: Iterable[Any], n: int = 2, /) -> tuple[Any, ...]:
    if n < 0:
        raise ValueError("n must be >= 0")
    source = iter(iterable)
    link: list[Any] = []
    return tuple(_tee(source, link) for _ in range(n))


def _extend(prefix: tuple[Any, ...], pools: list[tuple[Any, ...]]) -> Iterator[Any]:
    if len(prefix) == len(pools):
        yield prefix
        return
    for item in pools[len(prefix)]:
        yield from _extend((*prefix, item), pools)


class product(_Iterator):
    def __init__(self, *iterables: Iterable[Any], repeat: int = 1) -> None:
        if repeat < 0:
            raise ValueError("repeat argument cannot be negative")
        pools = [tuple(iterable) for iterable in iterables] * repeat
        self._items = _extend((), pools) if all(pools) else iter(())


class _Selections(_Iterator):
    """Chooses `r` items one at a time. `_rest` says what may follow each choice."""

    def __init__(self, iterable: Iterable[Any], r: int) -> None:
        if r < 0:
            raise ValueError("r must be non-negative")
        self._items = self._choose((), tuple(iterable), r)

    @classmethod
    def _choose(cls: Any, chosen: tuple[Any, ...], pool: Any, left: int) -> Iterator[Any]:
        if left == 0:
            yield chosen
        elif len(pool) >= left or cls is combinations_with_replacement:
            for index, item in enumerate(pool):
                yield from cls._choose((*chosen, item), cls._rest(pool, index), left - 1)


class combinations(_Selections):
    @staticmethod
    def _rest(pool: tuple[Any, ...], index: int) -> tuple[Any, ...]:
        return pool[index + 1 :]


class combinations_with_replacement(_Selections):
    @staticmethod
    def _rest(pool: tuple[Any, ...], index: int) -> tuple[Any, ...]:
        return pool[index:]


class permutations(_Selections):
    def __init__(self, iterable: Iterable[Any], r: int | None = None) -> None:
        pool = tuple(iterable)
        super().__init__(pool, len(pool) if r is None else r)

    @staticmethod
    def _rest(pool: tuple[Any, ...], index: int) -> tuple[Any, ...]:
        return pool[:index] + pool[index + 1 :]

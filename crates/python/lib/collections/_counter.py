"""`collections.Counter`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


class Counter(dict):
    __module__ = "collections"

    def __init__(self, iterable: Any = None, /, **counts: Any) -> None:
        self.update(iterable, **counts)

    def __missing__(self, key: Any) -> int:
        return 0

    def __delitem__(self, key: Any) -> None:
        self.pop(key, None)

    def update(self, iterable: Any = None, /, **counts: Any) -> None:  # type: ignore[override]
        for key, count in _counts(iterable, counts):
            self[key] = count + self[key] if key in self else count

    def subtract(self, iterable: Any = None, /, **counts: Any) -> None:
        for key, count in _counts(iterable, counts):
            self[key] = self[key] - count

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: int | None = None) -> list[tuple[Any, Any]]:
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(n, 0)]

    def elements(self) -> Iterator[Any]:
        return (key for key, count in self.items() for _ in range(count))

    def copy(self) -> Any:
        return type(self)(self)

    @classmethod
    def fromkeys(cls, iterable: Any, v: Any = None) -> Any:  # type: ignore[override]
        raise NotImplementedError(
            "Counter.fromkeys() is undefined.  Use Counter(iterable) instead."
        )

    def __repr__(self) -> str:
        try:
            ranked = dict(self.most_common())
        except TypeError:
            ranked = dict(self)
        return f"{type(self).__name__}({ranked or ''})"

    def _combine(self, other: Any, combine: Callable[[Any, Any], Any]) -> Any:
        if not isinstance(other, Counter):
            return NotImplemented
        counts = {key: combine(self[key], other[key]) for key in (*self, *other)}
        return Counter({key: count for key, count in counts.items() if count > 0})

    def _become(self, result: Counter) -> Any:
        self.clear()
        self.update(result)
        return self

    def __add__(self, other: Any) -> Any:
        return self._combine(other, lambda left, right: left + right)

    def __sub__(self, other: Any) -> Any:
        return self._combine(other, lambda left, right: left - right)

    def __or__(self, other: Any) -> Any:
        return self._combine(other, max)

    def __and__(self, other: Any) -> Any:
        return self._combine(other, min)

    def __iadd__(self, other: Any) -> Any:
        return self._become(self + Counter(other))

    def __isub__(self, other: Any) -> Any:
        return self._become(self - Counter(other))

    def __ior__(self, other: Any) -> Any:  # type: ignore[override]
        return self._become(self | Counter(other))

    def __iand__(self, other: Any) -> Any:
        return self._become(self & Counter(other))

    def __pos__(self) -> Any:
        return self + Counter()

    def __neg__(self) -> Any:
        return Counter() - self

    def __le__(self, other: Any) -> Any:
        if not isinstance(other, Counter):
            return NotImplemented
        return all(self[key] <= other[key] for key in (*self, *other))

    def __lt__(self, other: Any) -> Any:
        return self <= other and self != other if isinstance(other, Counter) else NotImplemented

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, Counter):
            return NotImplemented
        return all(self[key] == other[key] for key in (*self, *other))

    def __ne__(self, other: Any) -> Any:
        return not self == other if isinstance(other, Counter) else NotImplemented


def _counts(source: Any, more: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    if hasattr(source, "items"):
        yield from list(source.items())
    elif source is not None:
        for key in source:
            yield key, 1
    yield from more.items()

"""Searching sorted sequences."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _first(items: Any, low: int, high: int | None, key: Any, is_past: Callable[[Any], Any]) -> int:
    if low < 0:
        raise ValueError("lo must be non-negative")
    end = len(items) if high is None else high
    while low < end:
        middle = (low + end) // 2
        if is_past(items[middle] if key is None else key(items[middle])):
            end = middle
        else:
            low = middle + 1
    return low


def bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _first(a, lo, hi, key, lambda item: x < item)


def bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _first(a, lo, hi, key, lambda item: not item < x)


def insort_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)


def insort_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(bisect_left(a, x if key is None else key(x), lo, hi, key=key), x)


bisect = bisect_right
insort = insort_right

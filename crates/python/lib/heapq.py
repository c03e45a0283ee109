"""Binary heaps in lists. Programs can see the list, so items land where CPython puts them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any


def _rise(heap: list[Any], at: int, top: int) -> None:
    while at > top and heap[at] < heap[parent := (at - 1) // 2]:
        heap[at], heap[parent] = heap[parent], heap[at]
        at = parent


def _settle(heap: list[Any], top: int) -> None:
    """Sinks an item all the way along the smaller children, and lets it rise to its place."""
    at = top
    while (child := 2 * at + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[at], heap[child] = heap[child], heap[at]
        at = child
    _rise(heap, at, top)


def heappush(heap: list[Any], item: Any, /) -> None:
    heap.append(item)
    _rise(heap, len(heap) - 1, 0)


def heappop(heap: list[Any], /) -> Any:
    if not heap:
        raise IndexError("index out of range")
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heapreplace(heap: list[Any], item: Any, /) -> Any:
    if not heap:
        raise IndexError("index out of range")
    smallest = heap[0]
    heap[0] = item
    _settle(heap, 0)
    return smallest


def heappushpop(heap: list[Any], item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and heap[0] < item else item


def heapify(heap: list[Any], /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _settle(heap, top)


def nsmallest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Iterable[Any], key: Any = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def merge(*iterables: Iterable[Any], key: Any = None, reverse: bool = False) -> Iterator[Any]:
    sources = dict(enumerate(map(iter, iterables)))
    heads: dict[int, tuple[Any, Any]] = {}

    def advance(index: int) -> None:
        for item in sources[index]:
            heads[index] = (item if key is None else key(item), item)
            return
        heads.pop(index, None)

    for index in sources:
        advance(index)
    while heads:
        index = (max if reverse else min)(heads, key=lambda index: heads[index][0])
        yield heads[index][1]
        advance(index)

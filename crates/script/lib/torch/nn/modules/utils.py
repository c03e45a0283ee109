"""Sizes that may be given as one number for all dimensions."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _spread(sizes: Any, count: int) -> tuple[Any, ...]:
    return tuple(sizes) if hasattr(sizes, "__iter__") else (sizes,) * count


def _ntuple(n: int, name: str = "parse") -> Callable[[Any], tuple[Any, ...]]:
    return lambda sizes: _spread(sizes, n)


_single = _ntuple(1)
_pair = _ntuple(2)
_triple = _ntuple(3)
_quadruple = _ntuple(4)

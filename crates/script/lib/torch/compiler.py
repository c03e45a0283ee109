"""What a model asks of the compiler while it runs eagerly."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_compiling() -> bool:
    """Always `False`."""
    return False


is_dynamo_compiling = is_exporting = is_compiling


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    """A decorator with no effect."""
    return disable if fn is None else fn

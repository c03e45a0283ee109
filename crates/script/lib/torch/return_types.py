"""The named tuples that operators such as `max` and `sort` give."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Result(tuple):  # type: ignore[type-arg]
    _fields: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lines = ",\n".join(f"{name}={value!r}" for name, value in zip(self._fields, self))
        return f"torch.return_types.{type(self).__name__}(\n{lines})"


_classes: dict[str, Any] = {}


def _field(place: int) -> property:
    return property(lambda result: result[place])


def _make(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    if name not in _classes:
        members: dict[str, Any] = {field: _field(place) for place, field in enumerate(fields)}
        members.update(_fields=fields, __module__=__name__)
        _classes[name] = type(name, (_Result,), members)
    return _classes[name](values)

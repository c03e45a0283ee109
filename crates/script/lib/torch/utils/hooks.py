"""Handles for hooks."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

__all__ = ["RemovableHandle"]


class RemovableHandle:
    """What registering a hook returns. In a `with`, the hook is removed at the end."""

    next_id = 0

    def __init__(self, hooks_dict: dict[int, Any]) -> None:
        self._hooks = hooks_dict
        self.id = RemovableHandle.next_id
        RemovableHandle.next_id += 1

    def remove(self) -> None:
        """Removes the hook."""
        self._hooks.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(hooks: dict[int, Any], hook: object, prepend: bool = False) -> RemovableHandle:
    handle = RemovableHandle(hooks)
    earlier = list(hooks) if prepend else []
    hooks[handle.id] = hook
    for key in earlier:
        hooks[key] = hooks.pop(key)
    return handle

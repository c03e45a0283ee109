"""References that do not keep an object alive."""

from __future__ import annotations

import sys
from _weakref import ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ReferenceType = ref


class WeakMethod:
    def __init__(self, method: Any, callback: Any = None) -> None:
        if not hasattr(method, "__func__"):
            raise TypeError(f"argument should be a bound method, not {type(method)}")
        this = ref(self)
        self._owner = ref(method.__self__, callback and (lambda dead: callback(this())))
        self._function = method.__func__
        self._bind = type(method)

    def __call__(self) -> Any:
        owner = self._owner()
        return None if owner is None else self._bind(self._function, owner)


class finalize:
    _pending: dict[finalize, tuple[Any, ...]] = {}
    atexit = True

    def __init__(self, obj: Any, func: Any, /, *args: Any, **kwargs: Any) -> None:
        self._pending[self] = (ref(obj, self), func, args, kwargs)

    def __call__(self, dead: Any = None) -> Any:
        if self not in self._pending:
            return None
        _, function, args, kwargs = self._pending.pop(self)
        return function(*args, **kwargs)

    @property
    def alive(self) -> bool:
        return self in self._pending

    def peek(self) -> tuple[Any, ...] | None:
        entry = self._pending.get(self)
        target = entry and entry[0]()
        return None if entry is None or target is None else (target, *entry[1:])

    def detach(self) -> tuple[Any, ...] | None:
        entry = self.peek()
        self._pending.pop(self, None)
        return entry


def _finalize_at_exit() -> None:
    for finalizer in reversed(list(finalize._pending)):
        if finalizer.atexit:
            finalizer()


__import__("atexit").register(_finalize_at_exit)


def __getattr__(name: str) -> Any:
    if name in ("WeakValueDictionary", "WeakKeyDictionary", "WeakSet", "proxy", "ProxyType"):
        __import__("_weak_containers")
        return getattr(sys.modules["_weak_containers"], name)
    raise AttributeError(name)

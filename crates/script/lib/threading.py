"""The parts of `threading` that are not native. Most of them load on first use."""

from __future__ import annotations

import threading

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TIMEOUT_MAX = 9223372036.0

_HOMES = {
    "Barrier": "_synchronize",
    "BoundedSemaphore": "_synchronize",
    "BrokenBarrierError": "_synchronize",
    "Condition": "_synchronize",
    "RLock": "_synchronize",
    "Semaphore": "_synchronize",
    "Timer": "_threading_extras",
    "local": "_threading_extras",
}


def active_count() -> int:
    native: Any = threading
    return len(native.enumerate())


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(__import__(_HOMES[name]), name)
    if name.startswith("__"):
        raise AttributeError(f"module 'threading' has no attribute '{name}'")
    _native.refuse(f"threading.{name}")

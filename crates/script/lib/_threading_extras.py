"""`threading.local` and `threading.Timer`."""

from __future__ import annotations

import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _take_up_own_attributes(shared: local) -> None:
    """Makes the current thread's attributes the object's, first running `__init__` for them."""
    by_thread, args, kwargs = object.__getattribute__(shared, "_per_thread")
    thread = threading.get_ident()
    is_new = thread not in by_thread
    object.__setattr__(shared, "__dict__", by_thread.setdefault(thread, {}))
    if is_new:
        type(shared).__init__(shared, *args, **kwargs)
        # Another thread may have run meanwhile.
        object.__setattr__(shared, "__dict__", by_thread[thread])


class local:
    __module__ = "_thread"
    __slots__ = ("__dict__", "__weakref__", "_per_thread")

    def __new__(cls, /, *args: Any, **kwargs: Any) -> Any:
        if (args or kwargs) and cls.__init__ is object.__init__:
            raise TypeError("Initialization arguments are not supported")
        shared = object.__new__(cls)
        object.__setattr__(shared, "_per_thread", ({threading.get_ident(): {}}, args, kwargs))
        return shared

    def __getattribute__(self, name: str) -> Any:
        _take_up_own_attributes(self)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _take_up_own_attributes(self)
        object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        _take_up_own_attributes(self)
        object.__delattr__(self, name)


class Timer(threading.Thread):
    __module__ = "threading"

    def __init__(
        self, interval: float, function: Callable[..., Any], args: Any = None, kwargs: Any = None
    ) -> None:
        super().__init__()
        self.interval = interval
        self.function = function
        self.args = [] if args is None else args
        self.kwargs = {} if kwargs is None else kwargs
        self.finished = threading.Event()

    def cancel(self) -> None:
        self.finished.set()

    def run(self) -> None:
        is_cancelled = self.finished.wait(self.interval)
        if not is_cancelled:
            self.function(*self.args, **self.kwargs)
        self.finished.set()

"""The parts of `threading` that are built from its locks and events."""

from __future__ import annotations

import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _Acquirable:
    def __enter__(self: Any) -> bool:
        return self.acquire()

    def __exit__(self: Any, *failure: Any) -> None:
        self.release()


class RLock(_Acquirable):
    __module__ = "threading"

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owner: int | None = None
        self._depth = 0

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        if not self._is_owned():
            if not self._lock.acquire(blocking, timeout):
                return False
            self._owner = threading.get_ident()
        self._depth += 1
        return True

    def release(self) -> None:
        if not self._is_owned():
            raise RuntimeError("cannot release un-acquired lock")
        self._depth -= 1
        if not self._depth:
            self._owner = None
            self._lock.release()

    def _is_owned(self) -> bool:
        return self._owner == threading.get_ident()


class Condition(_Acquirable):
    __module__ = "threading"

    def __init__(self, lock: Any = None) -> None:
        self._lock = RLock() if lock is None else lock
        self._waiters: list[threading.Event] = []
        self.acquire = self._lock.acquire
        self.release = self._lock.release

    def _times_held(self, action: str) -> int:
        lock = self._lock
        times = lock._depth * lock._is_owned() if isinstance(lock, RLock) else int(lock.locked())
        if not times:
            raise RuntimeError(f"cannot {action} on un-acquired lock")
        return times

    def wait(self, timeout: float | None = None) -> bool:
        times = self._times_held("wait")
        signal = threading.Event()
        self._waiters.append(signal)
        for _ in range(times):
            self.release()
        try:
            return signal.wait(timeout)
        finally:
            for _ in range(times):
                self.acquire()
            if signal in self._waiters:
                self._waiters.remove(signal)

    def wait_for(self, predicate: Callable[[], Any], timeout: float | None = None) -> Any:
        deadline = None
        while not (result := predicate()):
            if timeout is None:
                self.wait()
                continue
            now = time.monotonic()
            deadline = now + timeout if deadline is None else deadline
            if now >= deadline or not self.wait(deadline - now):
                return predicate()
        return result

    def notify(self, n: int = 1) -> None:
        self._times_held("notify")
        for _ in range(min(n, len(self._waiters))):
            self._waiters.pop(0).set()

    def notify_all(self) -> None:
        self.notify(len(self._waiters))


class Semaphore(_Acquirable):
    __module__ = "threading"

    def __init__(self, value: int = 1) -> None:
        if value < 0:
            raise ValueError("semaphore initial value must be >= 0")
        self._changed = Condition(threading.Lock())
        self._value = value
        self._initial_value = value

    def acquire(self, blocking: bool = True, timeout: float | None = None) -> bool:
        if not blocking and timeout is not None:
            raise ValueError("can't specify timeout for non-blocking acquire")
        with self._changed:
            is_free = self._changed.wait_for(lambda: self._value > 0, timeout if blocking else 0)
            self._value -= is_free
            return is_free

    def release(self, n: int = 1) -> None:
        if n < 1:
            raise ValueError("n must be one or more")
        with self._changed:
            if isinstance(self, BoundedSemaphore) and self._value + n > self._initial_value:
                raise ValueError("Semaphore released too many times")
            self._value += n
            self._changed.notify(n)


class BoundedSemaphore(Semaphore):
    __module__ = "threading"


class BrokenBarrierError(RuntimeError):
    __module__ = "threading"


class _Round:
    """One filling of a barrier."""

    arrived = 0
    is_over = False
    is_broken = False


class Barrier:
    __module__ = "threading"

    def __init__(self, parties: int, action: Any = None, timeout: float | None = None) -> None:
        self.parties = parties
        self._action = action
        self._timeout = timeout
        self._changed = Condition()
        self._round = _Round()

    @property
    def n_waiting(self) -> int:
        return 0 if self.broken else self._round.arrived

    @property
    def broken(self) -> bool:
        return self._round.is_broken

    def wait(self, timeout: float | None = None) -> int:
        with self._changed:
            current = self._round
            index = current.arrived
            current.arrived += 1
            if current.arrived == self.parties and not current.is_broken:
                self._open()
            limit = self._timeout if timeout is None else timeout
            if not self._changed.wait_for(lambda: current.is_over, limit):
                self.abort()
            if current.is_broken:
                raise BrokenBarrierError
            return index

    def _open(self) -> None:
        try:
            if self._action is not None:
                self._action()
        except BaseException:
            self.abort()
            raise
        self._round.is_over = True
        self._round = _Round()
        self._changed.notify_all()

    def abort(self) -> None:
        with self._changed:
            self._round.is_over = self._round.is_broken = True
            self._changed.notify_all()

    def reset(self) -> None:
        with self._changed:
            self.abort()
            self._round = _Round()

"""Queues between threads."""

from __future__ import annotations

from threading import Condition, Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Empty(Exception):
    __module__ = "_queue"


class Full(Exception):
    pass


def _patience(block: bool, timeout: float | None) -> float | None:
    if block and timeout is not None and timeout < 0:
        raise ValueError("'timeout' must be a non-negative number")
    return timeout if block else 0


class Queue:
    def __init__(self, maxsize: int = 0) -> None:
        self.maxsize = maxsize
        self._init(maxsize)
        self.mutex = Lock()
        self.not_empty = Condition(self.mutex)
        self.not_full = Condition(self.mutex)
        self.all_tasks_done = Condition(self.mutex)
        self.unfinished_tasks = 0

    def __class_getitem__(cls, arguments: Any) -> Any:
        from types import GenericAlias

        return GenericAlias(cls, arguments)

    def _init(self, maxsize: int) -> None:
        from collections import deque

        self.queue: Any = deque()

    def _qsize(self) -> int:
        return len(self.queue)

    def _put(self, item: Any) -> None:
        self.queue.append(item)

    def _get(self) -> Any:
        return self.queue.popleft()

    def _has_room(self) -> bool:
        return not 0 < self.maxsize <= self._qsize()

    def qsize(self) -> int:
        with self.mutex:
            return self._qsize()

    def empty(self) -> bool:
        return self.qsize() == 0

    def full(self) -> bool:
        with self.mutex:
            return not self._has_room()

    def put(self, item: Any, block: bool = True, timeout: float | None = None) -> None:
        with self.mutex:
            if not self.not_full.wait_for(self._has_room, _patience(block, timeout)):
                raise Full
            self._put(item)
            self.unfinished_tasks += 1
            self.not_empty.notify()

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        with self.mutex:
            if not self.not_empty.wait_for(self._qsize, _patience(block, timeout)):
                raise Empty
            self.not_full.notify()
            return self._get()

    def put_nowait(self, item: Any) -> None:
        self.put(item, block=False)

    def get_nowait(self) -> Any:
        return self.get(block=False)

    def task_done(self) -> None:
        with self.mutex:
            if not self.unfinished_tasks:
                raise ValueError("task_done() called too many times")
            self.unfinished_tasks -= 1
            if not self.unfinished_tasks:
                self.all_tasks_done.notify_all()

    def join(self) -> None:
        with self.mutex:
            self.all_tasks_done.wait_for(lambda: not self.unfinished_tasks)


class SimpleQueue(Queue):
    def __init__(self) -> None:
        super().__init__()


class LifoQueue(Queue):
    def _init(self, maxsize: int) -> None:
        self.queue = []

    def _get(self) -> Any:
        return self.queue.pop()


class PriorityQueue(Queue):
    def _init(self, maxsize: int) -> None:
        self.queue = []

    def _put(self, item: Any) -> None:
        from heapq import heappush

        heappush(self.queue, item)

    def _get(self) -> Any:
        from heapq import heappop

        return heappop(self.queue)

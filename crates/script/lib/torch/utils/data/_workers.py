"""A loader's workers. They run in turn, in the caller, but give the batches that processes would.

Each has its own random numbers, and its own shallow copy of the data set.
"""

from __future__ import annotations

import random
from copy import copy

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_running: list[WorkerInfo] = []


class WorkerInfo:
    def __init__(self, number: int, count: int, seed: int, dataset: Any) -> None:
        self.id = number
        self.num_workers = count
        self.seed = seed
        self.dataset = copy(dataset)
        self._generator = torch.Generator().manual_seed(seed)
        self._python_state = random.Random(seed).getstate()

    def _swap_randomness(self) -> None:
        earlier = torch.default_generator.clone_state()
        torch.default_generator._follow(self._generator)
        self._generator = earlier
        python_state = random.getstate()
        random.setstate(self._python_state)
        self._python_state = python_state

    def run(self, function: Callable[..., Any], *args: Any) -> Any:
        self._swap_randomness()
        _running.append(self)
        try:
            return function(*args)
        finally:
            _running.pop()
            self._swap_randomness()


def get_worker_info() -> WorkerInfo | None:
    """Inside a loader's worker: its `id`, `num_workers`, `seed` and `dataset`."""
    return _running[-1] if _running else None

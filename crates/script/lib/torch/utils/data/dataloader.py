"""Batches from a data set."""

from __future__ import annotations

from collections import deque
from itertools import cycle, islice

from torch.utils.data._collation import default_collate, default_convert, pinned
from torch.utils.data._workers import WorkerInfo
from torch.utils.data.dataset import IterableDataset, samples_at
from torch.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    batches_of,
    draw_seed,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, Self

    import torch


def _require(holds: object, message: str) -> None:
    if not holds:
        raise ValueError(message)


class DataLoader:
    """Gives a data set's samples in batches, in PyTorch's order, and pinned if asked."""

    def __class_getitem__(cls, batch: object) -> type:
        return cls

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Any = None,
        batch_sampler: Any = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: object = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _require(num_workers >= 0, "num_workers option should be non-negative")
        _require(timeout >= 0, "timeout option should be non-negative")
        _require(num_workers or prefetch_factor is None, "prefetch_factor needs num_workers > 0")
        _require(prefetch_factor is None or prefetch_factor > 0, "prefetch_factor must be positive")
        _require(
            num_workers or not persistent_workers, "persistent_workers option needs num_workers > 0"
        )
        self._is_stream = isinstance(dataset, IterableDataset)
        has_order = shuffle or sampler is not None
        if self._is_stream and (has_order or batch_sampler is not None):
            raise ValueError("DataLoader with IterableDataset takes no shuffle and no sampler")
        _require(
            sampler is None or not shuffle, "sampler option is mutually exclusive with shuffle"
        )
        if batch_sampler is not None:
            _require(
                batch_size == 1 and not has_order and not drop_last,
                "batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
                "and drop_last",
            )
            batch_size = None
        _require(batch_size is not None or not drop_last, "drop_last needs a batch_size")
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.num_workers = num_workers
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.generator = generator
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self._workers: list[WorkerInfo] = []

    def _order(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        return len(self._order())

    def __iter__(self) -> _Batches:
        keys = iter(()) if self._is_stream else iter(self._order())
        workers = self._workers or self._start_workers()
        if self.persistent_workers:
            self._workers = workers
        if self._is_stream and workers:
            streams = [worker.run(self._stream, worker.dataset) for worker in workers]
            return _Batches(self, _in_turns(deque(zip(workers, streams, strict=True))))
        if self._is_stream:
            return _Batches(self, self._stream(self.dataset))
        if not workers:
            return _Batches(self, (self._fetch(self.dataset, key) for key in keys))
        turns = cycle(workers)
        keys = _read_ahead(keys, deque(islice(keys, len(workers) * (self.prefetch_factor or 0))))
        return _Batches(self, (self._delegate(next(turns), key) for key in keys))

    def _start_workers(self) -> list[WorkerInfo]:
        # PyTorch draws this even for no workers, which moves all later random numbers.
        seed = draw_seed(self.generator)
        count = self.num_workers
        workers = [WorkerInfo(n, count, seed.item() + n, self.dataset) for n in range(count)]
        if self.worker_init_fn is not None:
            for worker in workers:
                worker.run(self.worker_init_fn, worker.id)
        return workers

    def _fetch(self, dataset: Any, key: Any) -> Any:
        is_one = self.batch_sampler is None
        return self.collate_fn(dataset[key] if is_one else samples_at(dataset, key))

    def _delegate(self, worker: WorkerInfo, key: Any) -> Any:
        return worker.run(self._fetch, worker.dataset, key)

    def _stream(self, dataset: Any) -> Iterator[Any]:
        samples = iter(dataset)
        if self.batch_size is not None:
            samples = batches_of(samples, self.batch_size, self.drop_last)
        return map(self.collate_fn, samples)


def _read_ahead(keys: Iterator[Any], ahead: deque[Any]) -> Iterator[Any]:
    """Workers are given keys early, and so a sampler draws its random numbers early."""
    while ahead:
        ahead.extend(islice(keys, 1))
        yield ahead.popleft()


def _in_turns(streams: deque[tuple[WorkerInfo, Iterator[Any]]]) -> Iterator[Any]:
    while streams:
        worker, stream = streams.popleft()
        if batch := worker.run(list, islice(stream, 1)):
            streams.append((worker, stream))
            yield batch.pop()


class _Batches:
    """One pass over a loader. It keeps no batch, so that each dies when the program drops it."""

    def __init__(self, loader: DataLoader, batches: Iterator[Any]) -> None:
        self._loader = loader
        self._batches = batches

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        batch = next(self._batches)
        return pinned(batch) if self._loader.pin_memory else batch

    def __len__(self) -> int:
        return len(self._loader)

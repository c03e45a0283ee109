"""From samples to a batch, through whatever containers they come in."""

from __future__ import annotations

from collections.abc import Mapping, MutableMapping, Sequence
from copy import copy

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _is_container(value: object) -> bool:
    return isinstance(value, (Mapping, Sequence)) and not isinstance(value, (str, bytes))


def _rebuilt(model: Any, item_at: Callable[[Any], Any], plain_tuple: type = list) -> Any:
    """A container of the model's kind, with a new item under each of its keys or indices."""
    if isinstance(model, Mapping):
        items = {key: item_at(key) for key in model}
        if not isinstance(model, MutableMapping):
            return items
        twin = copy(model)
        twin.update(items)
        return twin
    parts = map(item_at, range(len(model)))
    if hasattr(model, "_fields"):
        return type(model)(*parts)
    return plain_tuple(parts) if isinstance(model, tuple) else list(parts)


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks tensors and numbers along a new first dimension, inside any containers."""
    first = batch[0]
    if isinstance(first, torch.Tensor):
        return torch.stack(batch)
    if isinstance(first, (int, float)):
        return torch.tensor(batch, dtype=torch.float64 if isinstance(first, float) else None)
    if isinstance(first, (str, bytes)):
        return batch
    if not _is_container(first):
        raise TypeError(
            "default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; "
            f"found {type(first)}"
        )
    if isinstance(first, Mapping):
        return _rebuilt(first, lambda key: default_collate([sample[key] for sample in batch]))
    if len(set(map(len, batch))) > 1:
        raise RuntimeError("each element in list of batch should be of equal size")
    columns = list(zip(*batch, strict=True))
    return _rebuilt(first, lambda index: default_collate(columns[index]))


def default_convert(data: Any) -> Any:
    """What a sample goes through when there are no batches: plain tuples become lists."""
    return _rebuilt(data, lambda key: default_convert(data[key])) if _is_container(data) else data


def pinned(data: Any) -> Any:
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    return _rebuilt(data, lambda key: pinned(data[key]), tuple) if _is_container(data) else data

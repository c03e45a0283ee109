"""Functions of `torch` that are written in Python."""

from __future__ import annotations

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["broadcast_shapes", "is_tensor", "tensordot", "typename"]


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a tensor."""
    return isinstance(obj, torch.Tensor)


def typename(obj: object) -> str:
    """The name of a tensor's type, or the full name of an object's class."""
    if isinstance(obj, torch.Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    name = getattr(named, "__qualname__", "")
    return name if named.__module__ == "builtins" else f"{named.__module__}.{name}"


def broadcast_shapes(*shapes: int | Sequence[int]) -> torch.Size:
    """The shape that tensors of these shapes expand to together."""
    given = [(shape,) if isinstance(shape, int) else shape for shape in shapes]
    common = [1] * max(map(len, given), default=0)
    for position, shape in enumerate(given):
        for dim in range(-1, -len(shape) - 1, -1):
            if shape[dim] < 0:
                raise ValueError("Attempting to broadcast a dimension with negative length!")
            if common[dim] == 1:
                common[dim] = shape[dim]
            elif shape[dim] not in (1, common[dim]):
                raise RuntimeError(
                    f"Attempting to broadcast a dimension of length {shape[dim]} at {dim}! "
                    f"Mismatching argument at index {position} had {shape}; "
                    f"but expected shape should be broadcastable to {common}"
                )
    return torch.Size(common)


def tensordot(
    a: torch.Tensor, b: torch.Tensor, dims: int | Sequence[Sequence[int]] = 2
) -> torch.Tensor:
    """Sums products over paired dimensions, or over the last `dims` of `a` and the first of `b`."""
    if not isinstance(dims, int):
        return torch._tensordot(a, b, *dims)
    if dims < 0:
        raise RuntimeError(f"tensordot expects dims >= 0, but got dims={dims}")
    if dims > min(a.dim(), b.dim()):
        raise RuntimeError(f"tensordot expects dims < ndim_a or ndim_b, but got dims={dims}")
    return torch._tensordot(a, b, list(range(-dims, 0)), list(range(dims)))

"""The older names of `torch.amp`, for the GPU alone."""

from __future__ import annotations

import torch
from torch import amp
from torch._support import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _deprecated(name: str) -> None:
    warn(f"`torch.cuda.amp.{name}` is deprecated. Use `torch.amp.{name}`.", FutureWarning)


class autocast(amp.autocast):
    """As `torch.autocast('cuda', ...)`."""

    def __init__(
        self, enabled: bool = True, dtype: torch.dtype | None = None, cache_enabled: bool = True
    ) -> None:
        _deprecated("autocast")
        super().__init__("cuda", dtype or torch.float16, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    """As `torch.amp.GradScaler('cuda', ...)`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _deprecated("GradScaler")
        super().__init__("cuda", *args, **kwargs)


def custom_fwd(fwd: Any = None, *, cast_inputs: torch.dtype | None = None) -> Any:
    """As `torch.amp.custom_fwd`."""
    _deprecated("custom_fwd")
    return amp.custom_fwd(fwd, device_type="cuda", cast_inputs=cast_inputs)


def custom_bwd(bwd: Any) -> Any:
    """As `torch.amp.custom_bwd`."""
    _deprecated("custom_bwd")
    return amp.custom_bwd(bwd, device_type="cuda")

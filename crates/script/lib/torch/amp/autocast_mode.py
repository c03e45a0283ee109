"""The context in which operators choose their own precision.

Which operator runs in which type is part of its entry in Millpond's table of operators.
"""

from __future__ import annotations

import torch
from torch._support import named_after, warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Self


def is_autocast_available(device_type: str) -> bool:
    """Whether PyTorch has autocast for this kind of device."""
    return device_type in ("cpu", "cuda", "mps", "xla", "xpu")


def _check_is_text(device_type: object) -> None:
    if not isinstance(device_type, str):
        raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")


class autocast:
    """A context or a decorator in which products run in half precision, on casts of their inputs.

    A weight's cast is kept until the outermost context closes, and after that by the graph.
    """

    def __init__(
        self,
        device_type: str,
        dtype: torch.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        _check_is_text(device_type)
        self.fast_dtype = dtype or torch.get_autocast_dtype(device_type)
        if not is_autocast_available(device_type):
            raise RuntimeError(
                f"User specified an unsupported autocast device_type '{device_type}'"
            )
        is_half = self.fast_dtype in (torch.bfloat16, torch.float16)
        if enabled and device_type == "cpu" and not is_half:
            warn("CPU autocast supports only torch.bfloat16 and torch.float16, so it is disabled.")
            enabled = False
        if cache_enabled is None:
            cache_enabled = torch.is_autocast_cache_enabled()
        self.device = device_type
        self._inside = (enabled, self.fast_dtype, cache_enabled)

    def _set(self, enabled: bool, dtype: torch.dtype, cache_enabled: bool) -> None:
        torch.set_autocast_enabled(self.device, enabled)
        torch.set_autocast_dtype(self.device, dtype)
        torch.set_autocast_cache_enabled(cache_enabled)

    def __enter__(self) -> Self:
        self._outside = current(self.device)._inside
        self._set(*self._inside)
        torch.autocast_increment_nesting()
        return self

    def __exit__(self, *details: object) -> None:
        if torch.autocast_decrement_nesting() == 0:
            torch.clear_autocast_cache()
        self._set(*self._outside)

    def __call__(self, function: Callable[..., Any]) -> Any:
        if not callable(function):
            kind = type(function).__name__
            raise TypeError(f"autocast()(func) requires a callable, but got {kind}.")

        def under_autocast(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return named_after(function, under_autocast)


def current(device_type: str) -> autocast:
    # A context that brings back the settings which now hold.
    return autocast(device_type, enabled=torch.is_autocast_enabled(device_type))


def _cast(value: Any, device_type: str, dtype: torch.dtype | None) -> Any:
    if isinstance(value, dict):
        return {key: _cast(item, device_type, dtype) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return type(value)(_cast(item, device_type, dtype) for item in value)
    if not isinstance(value, torch.Tensor) or value.device.type != device_type:
        return value
    return value.to(dtype) if value.is_floating_point() and value.dtype != torch.float64 else value


def in_float32(function: Any) -> Any:
    # For what is one operator in PyTorch, whose inputs autocast widens from the last to the first.
    def widened(*args: Any, **kwargs: Any) -> Any:
        device_type = (*args, *kwargs.values())[0].device.type
        if device_type == "meta" or not torch.is_autocast_enabled(device_type):
            return function(*args, **kwargs)
        kwargs = _cast(dict(reversed(kwargs.items())), device_type, torch.float32)
        args = _cast(args[::-1], device_type, torch.float32)[::-1]
        with autocast(device_type, enabled=False):
            return function(*args, **kwargs)

    return named_after(function, widened)


def custom_fwd(fwd: Any = None, *, device_type: str, cast_inputs: torch.dtype | None = None) -> Any:
    """Decorates a `Function`'s `forward`. With `cast_inputs`, it runs in that type instead."""
    _check_is_text(device_type)
    if fwd is None:
        return lambda fwd: custom_fwd(fwd, device_type=device_type, cast_inputs=cast_inputs)

    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        is_enabled = torch.is_autocast_enabled(device_type)
        ctx._dtype = torch.get_autocast_dtype(device_type)
        ctx._fwd_used_autocast = is_enabled and cast_inputs is None
        if cast_inputs is None or not is_enabled:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            args, kwargs = _cast((args, kwargs), device_type, cast_inputs)
            return fwd(ctx, *args, **kwargs)

    return named_after(fwd, forward)


def custom_bwd(bwd: Any = None, *, device_type: str) -> Any:
    """Decorates a `Function`'s `backward`, so that it runs under autocast if `forward` did."""
    _check_is_text(device_type)
    if bwd is None:
        return lambda bwd: custom_bwd(bwd, device_type=device_type)

    def backward(ctx: Any, *grads: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *grads)

    return named_after(bwd, backward)

"""Keeps small `float16` gradients from rounding to zero."""

from __future__ import annotations

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch import Tensor


class _Progress:
    """What has happened to one optimiser since the last `update`."""

    def __init__(self) -> None:
        self.is_unscaled = False
        self.has_stepped = False
        self.overflows: dict[torch.device, Tensor] = {}


def _gradients(optimizer: Any) -> dict[torch.device, dict[torch.dtype, list[Tensor]]]:
    by_kind: dict[torch.device, dict[torch.dtype, list[Tensor]]] = {}
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if (grad := parameter.grad) is not None:
                by_kind.setdefault(grad.device, {}).setdefault(grad.dtype, []).append(grad)
    return by_kind


def _multiply_and_check(optimizer: Any, factor: Tensor) -> dict[torch.device, Tensor]:
    """Gives a flag for each device, which is 1 if a gradient there is not finite."""
    clear = torch.zeros((), dtype=torch.float32, device=factor.device)
    flags = {}
    for device, by_type in _gradients(optimizer).items():
        flags[device] = clear.to(device, non_blocking=True, copy=True)
        local_factor = factor.to(device, non_blocking=True, copy=True)
        for grads in by_type.values():
            torch._amp_foreach_non_finite_check_and_unscale_(grads, flags[device], local_factor)
    return flags


class GradScaler:
    """Multiplies the loss, divides the gradients again, and skips a step if any overflowed.

    Where the gradients are unknown, it counts as no overflow, and the step is taken.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and growth_factor <= 1:
            raise AssertionError("The growth factor must be > 1.0.")
        if enabled and backoff_factor >= 1:
            raise AssertionError("The backoff factor must be < 1.0.")
        self._enabled = enabled
        self._init_scale = init_scale
        self._init_growth_tracker = 0
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._scale: Any = None
        self._growth_tracker: Any = None
        self._optimizers: dict[int, _Progress] = {}

    def _scale_on(self, device: torch.device, *, copy: bool) -> Tensor:
        if self._scale is None:
            self._scale = torch.full((), self._init_scale, dtype=torch.float32, device=device)
            count = self._init_growth_tracker
            self._growth_tracker = torch.full((), count, dtype=torch.int32, device=device)
        return self._scale.to(device, non_blocking=True, copy=copy)

    def _check_has_scaled(self, action: str) -> None:
        if self._scale is None:
            raise AssertionError(
                f"Attempted {action} but _scale is None.  Call scaler.scale(loss) first."
            )

    def scale(self, outputs: Any) -> Any:
        """A tensor times the scale, or a list or tuple of such."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, torch.Tensor):
            return outputs * self._scale_on(outputs.device, copy=False)
        return self._scale_all(outputs, {})

    def _scale_all(self, outputs: Any, scales: dict[torch.device, Tensor]) -> Any:
        if isinstance(outputs, torch.Tensor):
            if outputs.device not in scales:
                scales[outputs.device] = self._scale_on(outputs.device, copy=True)
            return outputs * scales[outputs.device]
        if not hasattr(outputs, "__iter__"):
            raise ValueError("outputs must be a Tensor or an iterable of Tensors")
        scaled = (self._scale_all(output, scales) for output in outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    def unscale_(self, optimizer: Any) -> None:
        """Divides the gradients by the scale, in place, as is needed before clipping them."""
        if not self._enabled:
            return
        self._check_has_scaled("unscale_")
        progress = self._optimizers.setdefault(id(optimizer), _Progress())
        if progress.has_stepped:
            raise RuntimeError("unscale_() is being called after step().")
        if progress.is_unscaled:
            raise RuntimeError(
                "unscale_() has already been called on this optimizer since the last update()."
            )
        inverse = self._scale.double().reciprocal().float()
        if any(torch.float16 in by_type for by_type in _gradients(optimizer).values()):
            raise ValueError("Attempting to unscale FP16 gradients.")
        progress.overflows = _multiply_and_check(optimizer, inverse)
        progress.is_unscaled = True

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscales, waits to learn whether all gradients are finite, and if so takes the step."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("Closure use is not currently supported if GradScaler is enabled.")
        self._check_has_scaled("step")
        progress = self._optimizers.setdefault(id(optimizer), _Progress())
        if progress.has_stepped:
            raise RuntimeError("step() has already been called since the last update().")
        if getattr(optimizer, "_step_supports_amp_scaling", False):
            self._leave_to_kernel(optimizer, progress)
            result = optimizer.step(*args, **kwargs)
            del optimizer.grad_scale, optimizer.found_inf
        else:
            if not progress.is_unscaled:
                self.unscale_(optimizer)
            if not progress.overflows:
                raise AssertionError("No inf checks were recorded for this optimizer.")
            has_overflowed = sum(flag.item() for flag in progress.overflows.values())
            result = None if has_overflowed else optimizer.step(*args, **kwargs)
        progress.has_stepped = True
        return result

    def _leave_to_kernel(self, optimizer: Any, progress: _Progress) -> None:
        """A fused step divides and skips by itself, so the host waits for nothing."""
        device = self._scale.device
        if not progress.is_unscaled:
            one = torch.ones((), dtype=torch.float32, device=device)
            progress.overflows = _multiply_and_check(optimizer, one)
            del one
        flags = [flag.to(device, non_blocking=True) for flag in progress.overflows.values()]
        optimizer.found_inf = sum(flags) if flags else None
        optimizer.grad_scale = None if progress.is_unscaled else self._scale * 1

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Lowers the scale after an overflow, and raises it after many steps with none."""
        if not self._enabled:
            return
        self._check_has_scaled("update")
        if isinstance(new_scale, float):
            self._scale.fill_(new_scale)
        elif new_scale is not None:
            self._scale.copy_(new_scale)
        else:
            flags = [
                flag.to(self._scale.device, non_blocking=True)
                for progress in self._optimizers.values()
                for flag in progress.overflows.values()
            ]
            if not flags:
                raise AssertionError("No inf checks were recorded prior to update.")
            for other in flags[1:]:
                flags[0].add_(other)
            rules = self._growth_factor, self._backoff_factor, self._growth_interval
            torch._amp_update_scale_(self._scale, self._growth_tracker, flags[0], *rules)
        self._optimizers = {}

    def is_enabled(self) -> bool:
        """If not, `scale` and `step` only pass their arguments on."""
        return self._enabled

    def get_scale(self) -> float:
        """The scale. It waits for the device."""
        if not self._enabled:
            return 1.0
        return self._init_scale if self._scale is None else self._scale.item()

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale and its rules, as plain numbers."""
        if not self._enabled:
            return {}
        tracker = self._growth_tracker
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._init_growth_tracker if tracker is None else tracker.item(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes what `state_dict` gave."""
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("The source state dict is empty: a disabled GradScaler gave it.")
        self._init_scale = state_dict["scale"]
        self._init_growth_tracker = state_dict["_growth_tracker"]
        self._growth_factor = state_dict["growth_factor"]
        self._backoff_factor = state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        if self._scale is not None:
            self._scale.fill_(self._init_scale)
            self._growth_tracker.fill_(self._init_growth_tracker)

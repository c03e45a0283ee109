"""Weights that are worked out afresh before each call of their layer."""

from __future__ import annotations

import torch
from torch._support import warn
from torch.nn import functional as F
from torch.nn.parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch import Tensor


class _Rescaling:
    """A forward pre-hook that sets the attribute `name` from tensors named `name` + a suffix."""

    label: str
    suffixes: tuple[str, ...]

    def __init__(self, module: Any, name: str, dim: int) -> None:
        if self.key_in(module, name) is not None:
            raise RuntimeError(
                f"Cannot register two {self.label} hooks on the same parameter {name}"
            )
        self.name = name
        self.dim = dim

    @classmethod
    def key_in(cls, module: Any, name: str) -> Any:
        hooks = ((key, entry.function) for key, entry in module._forward_pre_hooks.items())
        return next((key for key, own in hooks if isinstance(own, cls) and own.name == name), None)

    def parts(self, module: Any) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def weight(self, module: Any) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Any, _: object) -> None:
        setattr(module, self.name, self.weight(module))

    @classmethod
    def remove_from(cls, module: Any, name: str) -> Any:
        key = cls.key_in(module, name)
        if key is None:
            raise ValueError(f"{cls.label} of '{name}' not found in {module}")
        weight = module._forward_pre_hooks.pop(key).function.weight(module).detach()
        for suffix in "", *cls.suffixes:
            delattr(module, name + suffix)
        module.register_parameter(name, Parameter(weight))
        return module


class WeightNorm(_Rescaling):
    label = "weight_norm"
    suffixes = ("_v", "_g")

    def weight(self, module: Any) -> Tensor:
        return torch._weight_norm(*self.parts(module), self.dim)


class SpectralNorm(_Rescaling):
    label = "spectral_norm"
    suffixes = ("_orig", "_u", "_v")
    iterations: int
    eps: float

    def matrix(self, weight: Tensor) -> Tensor:
        rows_first = weight.movedim(self.dim, 0) if self.dim else weight
        return rows_first.reshape(len(rows_first), -1)

    def weight(self, module: Any, iterates: bool = False) -> Tensor:
        original, left, right = self.parts(module)
        matrix = self.matrix(original)
        if iterates:
            with torch.no_grad():
                for _ in range(self.iterations):
                    F.normalize(matrix.t().mv(left), dim=0, eps=self.eps, out=right)
                    F.normalize(matrix.mv(right), dim=0, eps=self.eps, out=left)
                # A second call must not change what the first has saved for its backward pass.
                left = left.clone()
                right = right.clone()
        return original / left.dot(matrix.mv(right))

    def __call__(self, module: Any, _: object) -> None:
        setattr(module, self.name, self.weight(module, module.training))


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Splits a weight into the length of each slice, `NAME_g`, and its direction, `NAME_v`."""
    warn(
        "`torch.nn.utils.weight_norm` is deprecated in favor of "
        "`torch.nn.utils.parametrizations.weight_norm`.",
        FutureWarning,
    )
    hook = WeightNorm(module, name, -1 if dim is None else dim)
    weight = getattr(module, name)
    delattr(module, name)
    module.register_parameter(
        f"{name}_g", Parameter(torch.norm_except_dim(weight, 2, hook.dim).data)
    )
    module.register_parameter(f"{name}_v", Parameter(weight.data))
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def spectral_norm(
    module: Any,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Any:
    """Divides a weight by an estimate of its largest singular value, which training refines."""
    if n_power_iterations <= 0:
        raise ValueError(
            "Expected n_power_iterations to be positive, "
            f"but got n_power_iterations={n_power_iterations}"
        )
    hook = SpectralNorm(module, name, int(getattr(module, "transposed", 0)) if dim is None else dim)
    hook.iterations = n_power_iterations
    hook.eps = eps
    weight = module._parameters[name]
    with torch.no_grad():
        matrix = hook.matrix(weight)
        left, right = (
            F.normalize(weight.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape
        )
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    setattr(module, name, weight.data)
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Makes the weight an ordinary parameter again."""
    return WeightNorm.remove_from(module, name)


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Makes the weight an ordinary parameter again."""
    with torch.no_grad():
        return SpectralNorm.remove_from(module, name)

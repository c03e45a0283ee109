"""Automatic differentiation. `backward` and `grad` are native."""

from .grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from .function import Function

__all__ = ["Function", "enable_grad", "inference_mode", "no_grad", "set_grad_enabled"]

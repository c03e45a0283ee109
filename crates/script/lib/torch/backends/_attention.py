"""The switches of `torch.backends.cuda` that steer `scaled_dot_product_attention`."""

from __future__ import annotations

import torch
from torch._support import warn
from torch.nn.attention import SDPBackend, sdpa_kernel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager

__all__ = [
    "SDPBackend",
    "allow_fp16_bf16_reduction_math_sdp",
    "cudnn_sdp_enabled",
    "enable_cudnn_sdp",
    "enable_flash_sdp",
    "enable_math_sdp",
    "enable_mem_efficient_sdp",
    "flash_sdp_enabled",
    "fp16_bf16_reduction_math_sdp_allowed",
    "is_flash_attention_available",
    "math_sdp_enabled",
    "mem_efficient_sdp_enabled",
    "sdp_kernel",
]


def is_flash_attention_available() -> bool:
    """True."""
    return True


def flash_sdp_enabled() -> bool:
    """Whether flash attention may be chosen."""
    return bool(torch._C._switch("flash attention"))


def enable_flash_sdp(enabled: bool) -> None:
    """Allows or forbids flash attention."""
    torch._C._set_switch("flash attention", enabled)


def mem_efficient_sdp_enabled() -> bool:
    """Whether memory-efficient attention may be chosen."""
    return bool(torch._C._switch("efficient attention"))


def enable_mem_efficient_sdp(enabled: bool) -> None:
    """Allows or forbids memory-efficient attention."""
    torch._C._set_switch("efficient attention", enabled)


def math_sdp_enabled() -> bool:
    """Whether attention may be made of ordinary operators."""
    return bool(torch._C._switch("math attention"))


def enable_math_sdp(enabled: bool) -> None:
    """Allows or forbids attention that is made of ordinary operators."""
    torch._C._set_switch("math attention", enabled)


def cudnn_sdp_enabled() -> bool:
    """Whether cuDNN's attention may be chosen."""
    return bool(torch._C._switch("cudnn attention"))


def enable_cudnn_sdp(enabled: bool) -> None:
    """Allows or forbids cuDNN's attention, which an A100 tries last."""
    torch._C._set_switch("cudnn attention", enabled)


def fp16_bf16_reduction_math_sdp_allowed() -> bool:
    """Whether math attention keeps halves as they are."""
    return bool(torch._C._switch("half math attention"))


def allow_fp16_bf16_reduction_math_sdp(enabled: bool) -> None:
    """Lets math attention keep halves as they are, where it would widen them to `float32`."""
    torch._C._set_switch("half math attention", enabled)


def sdp_kernel(
    enable_flash: bool = True,
    enable_math: bool = True,
    enable_mem_efficient: bool = True,
    enable_cudnn: bool = True,
) -> AbstractContextManager[dict[str, object]]:
    """The older form of `torch.nn.attention.sdpa_kernel`."""
    warn(
        "`torch.backends.cuda.sdp_kernel()` is deprecated. "
        "Use `torch.nn.attention.sdpa_kernel()` instead.",
        FutureWarning,
    )
    choices = {
        SDPBackend.FLASH_ATTENTION: enable_flash,
        SDPBackend.MATH: enable_math,
        SDPBackend.EFFICIENT_ATTENTION: enable_mem_efficient,
        SDPBackend.CUDNN_ATTENTION: enable_cudnn,
    }
    return sdpa_kernel([backend for backend, is_allowed in choices.items() if is_allowed])

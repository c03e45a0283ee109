"""Choosing the kernel of `scaled_dot_product_attention`."""

from __future__ import annotations

from contextlib import contextmanager
from enum import Enum

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(Enum):
    """`FLASH_ATTENTION`, `EFFICIENT_ATTENTION` or `MATH`."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3
    OVERRIDEABLE = 4

    def __int__(self) -> int:
        return self.value


_SWITCHES = {
    SDPBackend.MATH: "math attention",
    SDPBackend.FLASH_ATTENTION: "flash attention",
    SDPBackend.EFFICIENT_ATTENTION: "efficient attention",
    SDPBackend.CUDNN_ATTENTION: "cudnn attention",
}
_preferred: list[str] = []


def _arrange(allowed: list[str], preferred: list[str]) -> None:
    for name in _SWITCHES.values():
        torch._C._set_switch(name, name in allowed)
    _preferred[:] = preferred
    torch._C._prefer_attention(*preferred)


@contextmanager
def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> Iterator[dict[str, object]]:
    """Allows only these kernels for a while. With `set_priority`, they are tried in this order."""
    if isinstance(backends, SDPBackend):
        backends = [backends]
    if not isinstance(backends, list):
        raise AssertionError(  # noqa: TRY004
            "Backend must be an instance of SDPBackend or a list of SDPBackend instances, "
            f"got {type(backends).__name__}"
        )
    wanted = [_SWITCHES[backend] for backend in backends if backend in _SWITCHES]
    allowed = [name for name in _SWITCHES.values() if torch._C._switch(name)]
    preferred = list(_preferred)
    _arrange(wanted, wanted + preferred if set_priority else preferred)
    try:
        yield {}
    finally:
        _arrange(allowed, preferred)

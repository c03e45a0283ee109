"""Flags for cuDNN. Only `enabled` changes which kernels run."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from types import SimpleNamespace

import torch
from _native import refuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class _Flags:
    """Stands for this module, since setting `enabled` must reach the operators."""

    benchmark = False
    benchmark_limit = 10
    deterministic = False
    allow_tf32 = True
    fp32_precision = "none"
    conv = SimpleNamespace(fp32_precision="tf32")
    rnn = SimpleNamespace(fp32_precision="tf32")

    @property
    def enabled(self) -> bool:
        return torch._C._switch("cudnn")

    @enabled.setter
    def enabled(self, is_on: bool) -> None:
        torch._C._set_switch("cudnn", is_on)

    def is_available(self) -> bool:
        return True

    def version(self) -> int:
        return 92801

    @contextmanager
    def flags(self, enabled: bool = False, **others: Any) -> Iterator[None]:
        defaults = {"benchmark": False, "deterministic": False, "allow_tf32": True}
        inside = {"enabled": enabled, **defaults, **others}
        outside = {name: getattr(self, name) for name in inside}
        self._set(inside)
        try:
            yield
        finally:
            self._set(outside)

    def _set(self, flags: dict[str, Any]) -> None:
        for name, value in flags.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            refuse(f"`torch.backends.cudnn.{name}`")
        raise AttributeError(name)


sys.modules[__name__] = _Flags()  # type: ignore[assignment]

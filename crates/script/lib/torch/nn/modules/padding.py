"""Layers that copy their input with a border."""

from __future__ import annotations

from torch._support import spread
from torch.nn import functional as F
from torch.nn.modules.module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from torch import Tensor

    Sizes = int | Sequence[int]

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Module):
    _dims: int
    _mode: str

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = spread(padding, 2 * self._dims)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class _ConstantPadNd(_Pad):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, "constant", self.value)

    def extra_repr(self) -> str:
        return self._settings("padding", "value")


class ConstantPad1d(_ConstantPadNd):
    """Surrounds a sequence with one value."""

    _dims = 1


class ConstantPad2d(_ConstantPadNd):
    """Surrounds an image with one value."""

    _dims = 2


class ConstantPad3d(_ConstantPadNd):
    """Surrounds a volume with one value."""

    _dims = 3


class ZeroPad1d(_Pad):
    """Surrounds a sequence with zeros."""

    _dims = 1
    _mode = "constant"


class ZeroPad2d(_Pad):
    """Surrounds an image with zeros."""

    _dims = 2
    _mode = "constant"


class ZeroPad3d(_Pad):
    """Surrounds a volume with zeros."""

    _dims = 3
    _mode = "constant"


class ReflectionPad1d(_Pad):
    """Surrounds a sequence with its mirror image."""

    _dims = 1
    _mode = "reflect"


class ReflectionPad2d(_Pad):
    """Surrounds an image with its mirror image."""

    _dims = 2
    _mode = "reflect"


class ReflectionPad3d(_Pad):
    """Surrounds a volume with its mirror image."""

    _dims = 3
    _mode = "reflect"


class ReplicationPad1d(_Pad):
    """Surrounds a sequence with copies of its edge."""

    _dims = 1
    _mode = "replicate"


class ReplicationPad2d(_Pad):
    """Surrounds an image with copies of its edge."""

    _dims = 2
    _mode = "replicate"


class ReplicationPad3d(_Pad):
    """Surrounds a volume with copies of its edge."""

    _dims = 3
    _mode = "replicate"


class CircularPad1d(_Pad):
    """Surrounds a sequence with its opposite side."""

    _dims = 1
    _mode = "circular"


class CircularPad2d(_Pad):
    """Surrounds an image with its opposite side."""

    _dims = 2
    _mode = "circular"


class CircularPad3d(_Pad):
    """Surrounds a volume with its opposite side."""

    _dims = 3
    _mode = "circular"

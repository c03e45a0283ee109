"""Layers that slide filters over sequences, images and volumes."""

from __future__ import annotations

import math

import torch
from torch._support import spread
from torch.nn import functional as F
from torch.nn import init
from torch.nn.modules.linear import new_parameter
from torch.nn.modules.module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from torch import Tensor

    Sizes = int | Sequence[int]

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


def _check_padding(padding: object, stride: tuple[int, ...], mode: str) -> None:
    if isinstance(padding, str) and padding not in ("same", "valid"):
        raise ValueError(
            f"Invalid padding string {padding!r}, should be one of {{'same', 'valid'}}"
        )
    if padding == "same" and any(step != 1 for step in stride):
        raise ValueError("padding='same' is not supported for strided convolutions")
    if mode not in ("zeros", "reflect", "replicate", "circular"):
        raise ValueError(
            "padding_mode must be one of {'zeros', 'reflect', 'replicate', 'circular'}, "
            f"but got padding_mode='{mode}'"
        )


class _ConvNd(Module):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: Any,
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if groups <= 0:
            raise ValueError("groups must be a positive integer")
        for name, channels in ("in_channels", in_channels), ("out_channels", out_channels):
            if channels % groups:
                raise ValueError(f"{name} must be divisible by groups")
        _check_padding(padding, stride, padding_mode)
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.transposed = transposed
        self.output_padding = output_padding
        self.groups = groups
        self.padding_mode = padding_mode
        whole, shared = (in_channels, out_channels) if transposed else (out_channels, in_channels)
        self.weight = new_parameter((whole, shared // groups, *kernel_size), device, dtype)
        self.register_parameter("bias", new_parameter((out_channels,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        with torch.no_grad():
            # A seed gives the same weights in every memory format.
            drawn = self.weight
            if not drawn.is_contiguous():
                drawn = drawn.new_empty(drawn.shape)
            init.kaiming_uniform_(drawn, a=math.sqrt(5))
            if drawn is not self.weight:
                self.weight.copy_(drawn)
        if self.bias is not None:
            inputs = math.prod(self.weight.shape[1:])
            bound = 1 / math.sqrt(inputs) if inputs else 0
            init.uniform_(self.bias, -bound, bound)

    def _spans(self) -> list[int]:
        """How far each filter reaches past its first tap."""
        return [
            gap * (size - 1) for gap, size in zip(self.dilation, self.kernel_size, strict=False)
        ]

    def extra_repr(self) -> str:
        names = ["kernel_size", "stride"]
        for name, usual in ("padding", 0), ("dilation", 1), ("output_padding", 0):
            if any(value != usual for value in getattr(self, name)):
                names.append(name)
        names += ["groups"] * (self.groups != 1)
        parts = [f"{self.in_channels}, {self.out_channels}", self._settings(*names)]
        parts += ["bias=False"] * (self.bias is None)
        parts += [self._settings("padding_mode")] * (self.padding_mode != "zeros")
        return ", ".join(parts)


class _Conv(_ConvNd):
    _dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            spread(kernel_size, self._dims),
            spread(stride, self._dims),
            padding if isinstance(padding, str) else spread(padding, self._dims),
            spread(dilation, self._dims),
            False,
            (0,) * self._dims,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def _borders(self) -> list[int]:
        """As `F.pad` takes them."""
        if self.padding == "same":
            totals = self._spans()
        elif self.padding == "valid":
            totals = [0] * self._dims
        else:
            totals = [2 * width for width in self.padding]
        return [width for total in totals[::-1] for width in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        convolve = (F.conv1d, F.conv2d, F.conv3d)[self._dims - 1]
        padding = self.padding
        if self.padding_mode != "zeros":
            input = F.pad(input, self._borders(), self.padding_mode)
            padding = 0
        return convolve(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """Slides filters along sequences. Autograd keeps the input."""

    _dims = 1


class Conv2d(_Conv):
    """Slides filters over images. Autograd keeps the input."""

    _dims = 2


class Conv3d(_Conv):
    """Slides filters through volumes. Autograd keeps the input."""

    _dims = 3


class _ConvTransposeNd(_ConvNd):
    _dims: int

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f'Only "zeros" padding mode is supported for {type(self).__name__}')
        super().__init__(
            in_channels,
            out_channels,
            spread(kernel_size, self._dims),
            spread(stride, self._dims),
            spread(padding, self._dims),
            spread(dilation, self._dims),
            True,
            spread(output_padding, self._dims),
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def _padding_to_reach(self, sizes: Sequence[int], input: Tensor) -> list[int]:
        dims = self._dims
        if len(sizes) not in (dims, input.dim()):
            raise ValueError(
                f"ConvTranspose{dims}D: for {input.dim()}D input, output_size must have {dims} or "
                f"{input.dim()} elements (got {len(sizes)})"
            )
        sizes = sizes[-dims:]
        each = zip(input.shape[-dims:], self.stride, self.padding, self._spans(), strict=True)
        least = [(size - 1) * step - 2 * border + span + 1 for size, step, border, span in each]
        most = [size + step - 1 for size, step in zip(least, self.stride, strict=True)]
        if not all(least[dim] <= sizes[dim] <= most[dim] for dim in range(dims)):
            raise ValueError(
                f"requested an output size of {sizes}, but valid sizes range from {least} to "
                f"{most} (for an input of {input.shape[2:]})"
            )
        return [sizes[dim] - least[dim] for dim in range(dims)]

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[self._dims - 1]
        extra: Sequence[int] = self.output_padding
        if output_size is not None:
            extra = self._padding_to_reach(output_size, input)
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return convolve(input, self.weight, self.bias, *settings)


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of `Conv1d`: a stride lengthens the sequence."""

    _dims = 1


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of `Conv2d`: a stride enlarges the image."""

    _dims = 2


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of `Conv3d`: a stride enlarges the volume."""

    _dims = 3

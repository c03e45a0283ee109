"""The functions of `torch.nn.functional` that work on sequences, images and volumes."""

from __future__ import annotations

import torch
from torch._support import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from torch import Tensor

    Sizes = int | Sequence[int]

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "fold",
    "instance_norm",
    "interpolate",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "pixel_shuffle",
    "pixel_unshuffle",
    "unfold",
    "upsample",
]

_native = torch._C._nn

conv1d = torch.conv1d
conv2d = torch.conv2d
conv3d = torch.conv3d
conv_transpose1d = torch.conv_transpose1d
conv_transpose2d = torch.conv_transpose2d
conv_transpose3d = torch.conv_transpose3d
pixel_shuffle = torch.pixel_shuffle
pixel_unshuffle = torch.pixel_unshuffle
avg_pool1d = torch.avg_pool1d
avg_pool2d = _native.avg_pool2d
avg_pool3d = _native.avg_pool3d
adaptive_avg_pool1d = torch.adaptive_avg_pool1d


def _max_pool(plain: Callable[..., Any], with_indices: Callable[..., Any]) -> Callable[..., Any]:
    def max_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Any:
        """The largest of each window."""
        pool = with_indices if return_indices else plain
        steps = () if stride is None else stride
        return pool(input, kernel_size, steps, padding, dilation, ceil_mode)

    return max_pool


max_pool1d = _max_pool(torch.max_pool1d, torch.max_pool1d_with_indices)
max_pool2d = _max_pool(torch.max_pool2d, _native.max_pool2d_with_indices)
max_pool3d = _max_pool(torch.max_pool3d, _native.max_pool3d_with_indices)


def _filled_in(sizes: Any, input: Tensor) -> Any:
    """A size of None is the input's own."""
    if not isinstance(sizes, (tuple, list)):
        return sizes
    if input.dim() <= len(sizes):
        raise ValueError(f"Input dimension should be at least {len(sizes) + 1}")
    own = input.shape[-len(sizes) :]
    return [kept if size is None else size for size, kept in zip(sizes, own, strict=True)]


def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """Averages an image down to a size."""
    return _native.adaptive_avg_pool2d(input, _filled_in(output_size, input))


def adaptive_avg_pool3d(input: Tensor, output_size: Any) -> Tensor:
    """Averages a volume down to a size."""
    return _native.adaptive_avg_pool3d(input, _filled_in(output_size, input))


def _adaptive_max_pool(pool: Callable[..., Any]) -> Callable[..., Any]:
    def adaptive_max_pool(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
        """The largest of each of so many windows."""
        both = pool(input, _filled_in(output_size, input))
        return both if return_indices else both[0]

    return adaptive_max_pool


adaptive_max_pool1d = _adaptive_max_pool(torch.adaptive_max_pool1d)
adaptive_max_pool2d = _adaptive_max_pool(_native.adaptive_max_pool2d)
adaptive_max_pool3d = _adaptive_max_pool(_native.adaptive_max_pool3d)


def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    """Copies each patch of an image into a column."""
    return _native.im2col(input, kernel_size, dilation, padding, stride)


def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    """Adds each column to its patch of an image."""
    return _native.col2im(input, output_size, kernel_size, dilation, padding, stride)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Gives each channel mean 0 and variance 1: over the batch, or by the running figures."""
    if training and input.size(0) == 1 and all(size == 1 for size in input.shape[2:]):
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {input.shape}"
        )
    if training and eps <= 0:
        raise ValueError(f"batch_norm eps must be positive during training, but got {eps}")
    if eps < 0:
        raise ValueError(f"batch_norm eps must be non-negative, but got {eps}")
    running = running_mean, running_var
    return torch.batch_norm(input, weight, bias, *running, bool(training), momentum, eps, True)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Gives each channel of each sample mean 0 and variance 1."""
    if use_input_stats and all(size == 1 for size in input.shape[2:]):
        raise ValueError(
            f"Expected more than 1 spatial element when training, got input size {input.shape}"
        )
    running = running_mean, running_var
    return torch.instance_norm(input, weight, bias, *running, use_input_stats, momentum, eps, True)


# The ranks of input that each mode takes.
_RANKS = {
    "nearest": (3, 4, 5),
    "nearest-exact": (3, 4, 5),
    "area": (3, 4, 5),
    "inter-area": (4,),
    "linear": (3,),
    "bilinear": (4,),
    "bicubic": (4,),
    "lanczos": (4,),
    "trilinear": (5,),
}


def _for_each_dimension(given: Any, input: Tensor, names: tuple[str, str, str]) -> list[Any]:
    if not isinstance(given, (tuple, list)):
        return [given] * (input.dim() - 2)
    if len(given) != input.dim() - 2:
        subject, label, advice = names
        raise ValueError(
            f"Input and {subject} must have the same number of spatial dimensions, but got input "
            f"with spatial dimensions of {list(input.shape[2:])} and {label} {given}. Please "
            f"provide input tensor in (N, C, d1, d2, ...,dK) format and {advice} format."
        )
    return list(given)


def _check_mode(mode: str, rank: int, align_corners: bool | None, antialias: bool) -> None:
    if align_corners is not None and mode in ("nearest", "nearest-exact", "area", "inter-area"):
        raise ValueError(
            "align_corners option can only be set with the interpolating modes: "
            "linear | bilinear | bicubic | trilinear"
        )
    if antialias and not (rank == 4 and mode in ("bilinear", "bicubic", "lanczos")):
        raise ValueError(
            "Anti-alias option is restricted to bilinear, bicubic, and lanczos modes and requires "
            "a 4-D tensor as input"
        )
    if rank in _RANKS.get(mode, ()):
        return
    if rank in (3, 4, 5) and mode in ("linear", "bilinear", "trilinear", "inter-area"):
        needed = _RANKS[mode][0]
        raise NotImplementedError(f"Got {rank}D input, but {mode} mode needs {needed}D input")
    raise NotImplementedError(
        f"Input Error: Only 3D, 4D and 5D input Tensors supported (got {rank}D) for the modes: "
        "nearest | linear | bilinear | bicubic | trilinear | lanczos | area | nearest-exact | "
        f"inter-area (4D only) (got {mode})"
    )


def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes the dimensions after the channels, to a size or by a factor."""
    if size is None and scale_factor is None:
        raise ValueError("either size or scale_factor should be defined")
    scales = []
    if size is None:
        names = "scale_factor", "scale_factor of shape", "scale_factor in (s1, s2, ...,sK)"
        scales = _for_each_dimension(scale_factor, input, names)
        sizes = [int(own * scale) for own, scale in zip(input.shape[2:], scales, strict=True)]
    elif scale_factor is not None:
        raise ValueError("only one of size or scale_factor should be defined")
    elif recompute_scale_factor:
        raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
    else:
        names = "output", "output size of", "output size in (o1, o2, ...,oK)"
        sizes = _for_each_dimension(size, input, names)
    _check_mode(mode, input.dim(), align_corners, antialias)
    if mode == "area":
        pools = adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d
        return pools[len(sizes) - 1](input, sizes)
    if recompute_scale_factor:
        scales = []
    return _native.interpolate(input, sizes, scales, mode, bool(align_corners), antialias)


def upsample(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The older name of `interpolate`."""
    warn("`nn.functional.upsample` is deprecated. Use `nn.functional.interpolate` instead.")
    return interpolate(input, size, scale_factor, mode, align_corners)

"""Layers, activations and losses as functions."""

from __future__ import annotations

import torch
from torch._support import warn
from torch.nn._losses import *  # noqa: F403
from torch.nn._multihead import multi_head_attention_forward as multi_head_attention_forward
from torch.nn._spatial import *  # noqa: F403

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from torch import Tensor

_native = torch._C._nn


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`."""
    return _native.linear(input, weight, bias)


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output `k`."""
    return torch.bilinear(input1, input2, weight, bias)


scaled_dot_product_attention = _native.scaled_dot_product_attention


def _padding_row(index: int | None, rows: int) -> int | None:
    if not index:
        return index
    if not -rows <= index < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return index % rows


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names."""
    padding = -1 if padding_idx is None else _padding_row(padding_idx, weight.size(0))
    if max_norm is not None:
        input = input.contiguous()
        torch.embedding_renorm_(weight.detach(), input, max_norm, norm_type)
    return torch.embedding(weight, input, padding, scale_grad_by_freq, sparse)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last dimension of zeros, with a 1 at each class."""
    return _native.one_hot(tensor, num_classes)


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Lengthens dimensions at both ends, from the last dimension backwards."""
    return _native.pad(input, pad, mode, value)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Gives the last dimensions mean 0 and variance 1, then scales and shifts them."""
    return torch.layer_norm(input, normalized_shape, weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """Divides the last dimensions by their root mean square, then scales them."""
    return torch.rms_norm(input, normalized_shape, weight, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Gives each group of channels mean 0 and variance 1, then scales and shifts each channel."""
    if input.dim() < 2:
        raise RuntimeError(
            f"Expected at least 2 dimensions for input tensor but received {input.dim()}"
        )
    batch, channels, *space = input.shape
    if batch * channels // num_groups == 1 and all(size == 1 for size in space):
        size = [1, num_groups, *space]
        raise ValueError(
            f"Expected more than 1 value per channel when training, got input size {size}"
        )
    return torch.group_norm(input, num_groups, weight, bias, eps)


def normalize(
    input: Tensor, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: Tensor | None = None
) -> Tensor:
    """Divides each vector along `dim` by its `p`-norm."""
    lengths = torch.linalg.vector_norm(input, p, dim, keepdim=True)
    if out is not None:
        return torch.div(input, lengths.clamp_min_(eps).expand_as(input), out=out)
    lengths = lengths.clamp_min(eps)
    return input / lengths.expand_as(input)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between vectors along `dim`."""
    return torch.cosine_similarity(x1, x2, dim, eps)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The `p`-norm of the difference along the last dimension."""
    return torch.pairwise_distance(x1, x2, p, eps, keepdim)


def _probability(p: float) -> float:
    if p < 0 or p > 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    return p


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zeroes each element with probability `p`, and scales the rest up."""
    return (torch.dropout_ if inplace else torch.dropout)(input, _probability(p), training)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of sequences."""
    if input.dim() == 3:
        return dropout2d(input, p, training, inplace)
    if input.dim() != 2:
        raise RuntimeError(
            f"dropout1d: Expected 2D or 3D input, but received a {input.dim()}D input. Note that "
            "dropout1d exists to provide channel-wise dropout on inputs with 1 spatial dimension, "
            "a channel dimension, and an optional batch dimension (i.e. 2D or 3D inputs)."
        )
    if inplace:
        return dropout2d(input.unsqueeze_(0), p, training, inplace).squeeze_(0)
    return dropout2d(input.unsqueeze(0), p, training).squeeze(0)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of images."""
    drop = torch.feature_dropout_ if inplace else torch.feature_dropout
    return drop(input, _probability(p), training)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of volumes."""
    if input.dim() == 5:
        return dropout2d(input, p, training, inplace)
    if inplace:
        return dropout2d(input.unsqueeze_(0), p, training, inplace).squeeze_(0)
    return dropout2d(input.unsqueeze(0), p, training).squeeze(0)


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout that keeps the mean and the variance, for use with `selu`."""
    drop = torch.alpha_dropout_ if inplace else torch.alpha_dropout
    return drop(input, _probability(p), training)


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """`max(x, 0)`."""
    return torch.relu_(input) if inplace else torch.relu(input)


def relu_(input: Tensor) -> Tensor:
    """`relu` in place."""
    return torch.relu_(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Clamps to the range from 0 to 6."""
    return _native.relu6_(input) if inplace else _native.relu6(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`x`, or `negative_slope * x` below zero."""
    return (_native.leaky_relu_ if inplace else _native.leaky_relu)(input, negative_slope)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu` in place."""
    return _native.leaky_relu_(input, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with a slope for each channel."""
    return torch.prelu(input, weight)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`x` above `threshold`, and `value` elsewhere."""
    return (torch.threshold_ if inplace else torch.threshold)(input, threshold, value)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """Clamps to a range."""
    if min_val > max_val:
        raise ValueError("min_val cannot be greater than max_val")
    return (_native.hardtanh_ if inplace else _native.hardtanh)(input, min_val, max_val)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x`, or `alpha * (exp(x) - 1)` below zero."""
    return (_native.elu_ if inplace else _native.elu)(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`x`, or `alpha * (exp(x / alpha) - 1)` below zero."""
    return (torch.celu_ if inplace else torch.celu)(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps mean 0 and variance 1."""
    return torch.selu_(input) if inplace else torch.selu(input)


def gelu(input: Tensor, *, approximate: str = "none") -> Tensor:
    """`x` times the normal distribution's CDF at `x`."""
    return _native.gelu(input, approximate=approximate)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`."""
    return _native.silu_(input) if inplace else _native.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return _native.mish_(input) if inplace else _native.mish(input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`x / 6 + 1 / 2`, clamped to the range from 0 to 1."""
    return _native.hardsigmoid_(input) if inplace else _native.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * hardsigmoid(x)`."""
    return _native.hardswish_(input) if inplace else _native.hardswish(input)


def sigmoid(input: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return input.sigmoid()


def logsigmoid(input: Tensor) -> Tensor:
    """`log(sigmoid(x))`."""
    return _native.log_sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return input.tanh()


def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`."""
    return input - input.tanh()


def softsign(input: Tensor) -> Tensor:
    """`x / (1 + abs(x))`."""
    return input / (input.abs() + 1)


def softplus(input: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`, or `x` once `beta * x` passes `threshold`."""
    return _native.softplus(input, beta, threshold)


def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Zeroes what is within `lambd` of zero."""
    return torch.hardshrink(input, lambd)


def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Moves each value `lambd` towards zero."""
    return _native.softshrink(input, lambd)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along `dim` times the sigmoid of the second."""
    if input.dim() == 0:
        raise RuntimeError("glu does not support scalars because halving size must be even")
    return _native.glu(input, dim)


def _softmax_dim(name: str, input: Tensor, dim: int | None) -> int:
    if dim is not None:
        return dim
    warn(
        f"Implicit dimension choice for {name} has been deprecated. "
        "Change the call to include dim=X as an argument."
    )
    return 0 if input.dim() in (0, 1, 3) else 1


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """`exp(x)`, scaled to sum to 1 along `dim`."""
    return input.softmax(_softmax_dim("softmax", input, dim), dtype=dtype)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """`softmax(-x)`."""
    return (-input).softmax(_softmax_dim("softmin", input, dim), dtype=dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: Any = None
) -> Tensor:
    """`log(softmax(x))`."""
    return input.log_softmax(_softmax_dim("log_softmax", input, dim), dtype=dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable sample of classes. With `hard` it is one-hot, and keeps that gradient."""
    noisy = -logits.new_empty(logits.shape).exponential_().log()
    noisy = (logits + noisy) / tau
    soft = noisy.softmax(dim)
    if not hard:
        return soft
    winners = soft.max(dim, keepdim=True)[1]
    chosen = logits.new_zeros(logits.shape).scatter_(dim, winners, 1.0)
    return chosen - soft.detach() + soft

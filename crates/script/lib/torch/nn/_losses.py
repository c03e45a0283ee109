"""The losses of `torch.nn.functional`."""

from __future__ import annotations

import math

import torch
from torch._support import warn
from torch.amp.autocast_mode import in_float32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from torch import Tensor

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cosine_embedding_loss",
    "cross_entropy",
    "gaussian_nll_loss",
    "hinge_embedding_loss",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "margin_ranking_loss",
    "mse_loss",
    "multilabel_soft_margin_loss",
    "nll_loss",
    "smooth_l1_loss",
    "soft_margin_loss",
    "triplet_margin_loss",
]


_native = torch._C._nn
_NONE = 0
_MEAN = 1
_SUM = 2
_CODES = {"none": _NONE, "mean": _MEAN, "sum": _SUM}


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The two older arguments overrule `reduction`."""
    if size_average is None and reduce is None:
        return reduction
    if reduce in (None, True):
        reduction = "mean" if size_average in (None, True) else "sum"
    else:
        reduction = "none"
    warn(
        "size_average and reduce args will be deprecated, "
        f"please use reduction='{reduction}' instead."
    )
    return reduction


def _code(reduction: str, size_average: bool | None = None, reduce: bool | None = None) -> int:
    reduction = chosen_reduction(size_average, reduce, reduction)
    if reduction not in _CODES:
        raise ValueError(f"{reduction} is not a valid value for reduction")
    return _CODES[reduction]


def _reduced(losses: Tensor, code: int) -> Tensor:
    if code == _NONE:
        return losses
    return losses.mean() if code == _MEAN else losses.sum()


def _paired(input: Tensor, target: Tensor, weight: Tensor | None = None) -> tuple[Tensor, Tensor]:
    if weight is not None and weight.shape != input.shape:
        raise ValueError("Weights and input must have the same size.")
    if target.shape != input.shape:
        warn(
            f"Using a target size ({target.shape}) that is different to the input size "
            f"({input.shape}). This will likely lead to incorrect results due to broadcasting. "
            "Please ensure they have the same size."
        )
    return torch.broadcast_tensors(input, target)


def _weighted(losses: Tensor, weight: Tensor, code: int) -> Tensor:
    weighted = losses * weight
    return weighted.sum() / weight.sum() if code == _MEAN else _reduced(weighted, code)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared difference."""
    code = _code(reduction, size_average, reduce)
    input, target = _paired(input, target, weight)
    if weight is None:
        return _native.mse_loss(input, target, code)
    return _weighted((input - target).pow(2), weight, code)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute difference."""
    code = _code(reduction, size_average, reduce)
    input, target = _paired(input, target, weight)
    if weight is None:
        return _native.l1_loss(input, target, code)
    return _weighted((input - target).abs(), weight, code)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """The absolute difference, rounded off within `beta` of zero."""
    code = _code(reduction, size_average, reduce)
    input, target = _paired(input, target)
    if beta == 0:
        return _native.l1_loss(input, target, code)
    return _native.smooth_l1_loss(input, target, code, beta)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared difference, continued in a straight line beyond `delta`."""
    input, target = _paired(input, target, weight)
    if weight is None:
        return _native.huber_loss(input, target, _code(reduction), delta)
    losses = _native.huber_loss(input, target, _NONE, delta)
    return _reduced(losses * weight, _code(reduction))


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of the target class."""
    code = _code(reduction, size_average, reduce)
    return _native.nll_loss_nd(input, target, weight, code, ignore_index)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`nll_loss` of `log_softmax`. The target holds classes or probabilities."""
    code = _code(reduction, size_average, reduce)
    return _native.cross_entropy_loss(input, target, weight, code, ignore_index, label_smoothing)


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Cross entropy of probabilities, with two classes."""
    code = _code(reduction, size_average, reduce)
    if target.shape != input.shape:
        raise ValueError(
            f"Using a target size ({target.shape}) that is different to the input size "
            f"({input.shape}) is deprecated. Please ensure they have the same size."
        )
    if weight is not None:
        weight = weight.expand(torch.broadcast_shapes(target.shape, weight.shape))
    return _native.binary_cross_entropy(input, target, weight, code)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of `sigmoid`, computed without overflow."""
    code = _code(reduction, size_average, reduce)
    if target.shape != input.shape:
        raise ValueError(
            f"Target size ({target.shape}) must be the same as input size ({input.shape})"
        )
    return torch.binary_cross_entropy_with_logits(input, target, weight, pos_weight, code)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback-Leibler divergence. `"batchmean"` divides the sum by the batch's size."""
    by_batch = reduction == "batchmean"
    code = _code("sum" if by_batch else reduction, size_average, reduce)
    loss = torch.kl_div(input, target, code, log_target=log_target)
    return loss / input.size(0) if by_batch and input.dim() else loss


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`log(1 + exp(-target * input))`."""
    return _native.soft_margin_loss(input, target, _code(reduction, size_average, reduce))


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Binary cross entropy of logits, averaged over each sample's labels."""
    log_sigmoid = _native.log_sigmoid
    losses = -(target * log_sigmoid(input) + (1 - target) * log_sigmoid(-input))
    if weight is not None:
        losses = losses * weight
    losses = losses.sum(input.dim() - 1) / input.size(-1)
    return _reduced(losses, _code(reduction, size_average, reduce))


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of the target under a predicted mean and variance."""
    if torch.any(var < 0) if isinstance(var, torch.Tensor) else var < 0:
        raise ValueError("var has negative entry/entries")
    var = _variance_like(input, var).clone()
    with torch.no_grad():
        var.clamp_(min=eps)
    losses = 0.5 * (var.log() + (input - target) ** 2 / var)
    if full:
        losses += math.log(2 * math.pi) / 2
    return _reduced(losses, _code(reduction))


def _variance_like(input: Tensor, var: Tensor | float) -> Tensor:
    if not isinstance(var, torch.Tensor):
        return var * torch.ones_like(input)
    if var.shape != input.shape and var.shape == input.shape[:-1]:
        return var.unsqueeze(-1)
    differing = [
        size for size, wanted in zip(var.shape, input.shape, strict=False) if size != wanted
    ]
    if var.dim() != input.dim() or differing not in ([], [1]):
        raise ValueError("var is of incorrect size")
    return var


# PyTorch has the rest in C++, where a temporary lives to the end of its statement and a variable
# to the end of its function. The names and `del`s here give each tensor that same life.


@in_float32
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`max(0, margin - target * (input1 - input2))`."""
    if not input1.dim() == input2.dim() == target.dim():
        raise RuntimeError(
            "margin_ranking_loss : All input tensors should have same dimension but got sizes: "
            f"input1: {input1.shape}, input2: {input2.shape}, target: {target.shape} "
        )
    lead = input1 - input2
    sign = -target
    losses = sign * lead + float(margin)
    del lead, sign
    return _reduced(losses.clamp_min_(0), _code(reduction, size_average, reduce))


@in_float32
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`x` where the target is 1, and `max(0, margin - x)` where it is -1."""
    zero = input.new_zeros(())
    shortfall = torch.full_like(input, margin).sub_(input).clamp_min_(0)
    apart = torch.where(target != 1, shortfall, zero)
    together = torch.where(target != -1, input, zero)
    return _reduced(apart + together, _code(reduction, size_average, reduce))


@in_float32
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Draws pairs with target 1 together, and pushes pairs with target -1 apart."""
    dim = target.dim()
    if dim > 1:
        raise RuntimeError("0D or 1D target tensor expected, multi-target not supported")
    if not input1.dim() == input2.dim() == dim + 1:
        raise RuntimeError(
            f"{dim}D target tensor expects {dim + 1}D input tensors, but found inputs with sizes "
            f"{list(input1.shape)} and {list(input2.shape)}."
        )
    product = (input1 * input2).sum(dim)
    first = _squared_length(input1, dim)
    second = _squared_length(input2, dim)
    lengths = (first * second).sqrt_()
    cosine = product / lengths
    zero = cosine.new_zeros(())
    if_alike = torch.ones_like(cosine).sub_(cosine)
    if_unlike = (cosine - margin).clamp_min_(0)
    together = torch.where(target == 1, if_alike, zero)
    apart = torch.where(target == -1, if_unlike, zero)
    return _reduced(together + apart, _code(reduction, size_average, reduce))


def _squared_length(vectors: Tensor, dim: int) -> Tensor:
    squares = vectors * vectors
    return squares.sum(dim) + 1e-12


@in_float32
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Wants the anchor nearer to the positive than to the negative, by `margin`."""
    if margin <= 0:
        raise ValueError(f"margin must be greater than 0, got {margin}")
    if not anchor.dim() == positive.dim() == negative.dim():
        raise RuntimeError(
            "The anchor, positive, and negative tensors are expected to have the same number of "
            f"dimensions, but got: anchor {anchor.dim()}D, positive {positive.dim()}D, "
            f"and negative {negative.dim()}D inputs"
        )
    near = torch.pairwise_distance(anchor, positive, p, eps)
    far = torch.pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = torch.minimum(far, torch.pairwise_distance(positive, negative, p, eps))
    allowed = near + margin
    losses = (allowed - far).clamp_min(0)
    del allowed
    return _reduced(losses, _code(reduction, size_average, reduce))

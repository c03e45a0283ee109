"""Losses."""

from functools import partial

import torch
import torch.nn.functional as F
from check import check, check_twice, sample

scores = sample(3, 4)
others = sample(3, 4)
chances = sample(3, 4, low=0.1, high=0.9)
classes = torch.tensor([2, 0, 3])
pixels = torch.tensor([[1, 0], [3, 2]])


def weights(model: torch.Tensor) -> torch.Tensor:
    return torch.tensor([0.5, 1.0, 1.5, 2.0]).to(model)


def weighted_classes(x: torch.Tensor, target: torch.Tensor, reduction: str) -> torch.Tensor:
    return F.cross_entropy(x, target, weights(x), reduction=reduction, label_smoothing=0.2)


def weighted_chances(x: torch.Tensor, target: torch.Tensor, reduction: str) -> torch.Tensor:
    return F.binary_cross_entropy(x, target, weights(x), reduction=reduction)


def weighted_logits(x: torch.Tensor, target: torch.Tensor, reduction: str) -> torch.Tensor:
    return F.binary_cross_entropy_with_logits(
        x, target, weights(x), reduction=reduction, pos_weight=weights(x)
    )


for reduction in ("none", "mean", "sum"):
    check_twice(partial(F.mse_loss, reduction=reduction), scores, others)
    for loss in (F.l1_loss, F.smooth_l1_loss, F.huber_loss, F.binary_cross_entropy_with_logits):
        check(partial(loss, reduction=reduction), scores, others)
    check(partial(weighted_chances, reduction=reduction), chances, chances.flip(0) / 2)
    check(partial(weighted_logits, reduction=reduction), scores, chances)
    check_twice(partial(F.cross_entropy, reduction=reduction, ignore_index=0), scores, classes)
    check(partial(weighted_classes, reduction=reduction), sample(2, 4, 2), pixels)
    check(partial(weighted_classes, reduction=reduction), scores, chances)

check(lambda x: F.soft_margin_loss(x, weights(x).expand(3, 4)), scores)
check(partial(F.kl_div, reduction="sum"), scores, chances)
check(partial(F.kl_div, reduction="sum", log_target=True), scores, others)
check_twice(F.nll_loss, sample(1, 4, 2, 2), pixels[None])

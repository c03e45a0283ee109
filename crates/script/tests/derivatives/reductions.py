"""Reductions, scans and softmax."""

from functools import partial

import torch
from check import check, check_twice, sample

block = sample(2, 3, 2)

for whole in (torch.sum, torch.mean, torch.var, torch.std, torch.max, torch.norm):
    check_twice(whole, block)
    check_twice(partial(whole, dim=1), block)
for whole in (torch.prod, torch.min, torch.nansum, torch.nanmean, torch.amax, torch.amin):
    check(whole, block)
    check(partial(whole, dim=-1, keepdim=True), block)
for pair in (torch.var_mean, torch.std_mean, torch.aminmax):
    check(pair, block)
    check(partial(pair, dim=0), block)
check_twice(lambda x: x.logsumexp((0, 2)), block)
check(lambda x: x.sum_to_size(3, 1), block)

for order in (1, 3, 1.5, 0.5, -1, float("inf"), float("-inf")):
    check(partial(torch.linalg.vector_norm, ord=order, dim=(0, 2)), block)
for order in (1, -1, float("inf")):
    check(partial(torch.linalg.matrix_norm, ord=order), block)
check(torch.dist, sample(2, 3), sample(3))

for along in (torch.cumsum, torch.softmax, torch.log_softmax):
    check_twice(partial(along, dim=1), block)
for along in (torch.cumprod, torch.cummax, torch.cummin):
    check(partial(along, dim=1), block)

with_zeros = torch.tensor([[2.0, 0.0, 3.0], [0.0, 0.5, 0.0]], dtype=torch.float64)
check(partial(torch.prod, dim=1), with_zeros)
check(partial(torch.cumprod, dim=1), with_zeros)

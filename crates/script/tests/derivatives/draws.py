"""Dropout, and random numbers that replace a tensor's own. Every call has the same seed."""

import torch
from check import check, check_twice, sample

for name in ("dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"):
    for function in (getattr(torch, name), getattr(torch, f"{name}_")):
        check(function, sample(2, 3, 2), 0.4, True)
check_twice(torch.dropout, sample(2, 3, 2), 0.4, True)

for refill in (
    lambda x: x.uniform_(),
    lambda x: x.normal_(),
    lambda x: x.exponential_(),
    lambda x: x.bernoulli_(0.5),
    lambda x: x.bernoulli_(x * 1),
    lambda x: x.bernoulli(),
    lambda x: x.random_(2, 5),
    lambda x: x.random_(5),
    lambda x: x.random_() / 2**53,
):
    check(lambda x, refill=refill: refill(x * 1) * x, sample(4, low=0.1, high=0.9))

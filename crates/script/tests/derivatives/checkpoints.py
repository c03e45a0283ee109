"""Graphs that compute their saved tensors again, or keep them in another form."""

import torch
from check import check, check_twice, sample
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint


def layer(x, weight):
    return (x @ weight).tanh() * x.exp()


def recomputed(x, weight):
    return checkpoint(layer, x, weight, use_reentrant=False)


def nested(x, weight):
    return checkpoint(lambda y: recomputed(y.sin(), weight).cos(), x, use_reentrant=False)


def halved_meanwhile(x, weight):
    with saved_tensors_hooks(lambda saved: saved / 2, lambda packed: packed * 2):
        return layer(x, weight)


for function in (recomputed, nested, halved_meanwhile):
    check(function, sample(2, 3, low=-1, high=1), sample(3, 3))
    check_twice(function, sample(2, 2, low=-1, high=1), sample(2, 2, low=-1, high=1))

# `autograd.grad` cannot enter a reentrant checkpoint, so it is compared with the plain graph.
for is_reentrant in (True, False):
    x = sample(50).requires_grad_()
    torch.manual_seed(3)
    (plain,) = torch.autograd.grad(torch.dropout(x.sin(), 0.5, True).sum(), x)
    torch.manual_seed(3)
    y = checkpoint(lambda x: torch.dropout(x.sin(), 0.5, True), x, use_reentrant=is_reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, plain)

"""Views, changes in place, second derivatives and a program's own functions."""

import torch
from check import check, check_twice, sample

check(lambda a, b: a * b + a, sample(2, 3), sample(3))
check(lambda a: (a.t(), a[1], a[:, ::2], a.view(6), a.expand(2, 2, 3)), sample(2, 3))


def change_a_view(base, factor):
    base[1:].mul_(factor)
    base[0] = factor.sin()
    return base, base.t()


check(change_a_view, sample(3, 2), sample(2))
check_twice(lambda a, b: (a * b).exp(), sample(2, 3), sample(3))
check_twice(lambda a, b: (a @ b).tanh(), sample(2, 3), sample(3, 2))


def cube_with_slope(factor):
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x * x

        @staticmethod
        def backward(ctx, grad):
            (x,) = ctx.saved_tensors
            return factor * x * x * grad

    return Cube.apply


check(cube_with_slope(3), sample(4))
check_twice(cube_with_slope(3), sample(4, low=-1, high=1))
try:
    check(cube_with_slope(3.01), sample(4))
except AssertionError:
    pass
else:
    raise AssertionError("a wrong derivative passed")

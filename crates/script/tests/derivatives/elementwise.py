"""Elementwise operators and activations. Inputs keep clear of kinks and poles."""

import torch
from check import check, check_twice, sample

Tensor = torch.Tensor
nn = torch._C._nn


def signed() -> Tensor:
    return torch.tensor([-3.5, -1.7, -0.6, -0.2, 0.3, 0.8, 1.4, 6.5], dtype=torch.float64)


def fractions() -> Tensor:
    return torch.tensor([0.15, 0.4, 0.85], dtype=torch.float64)


ANYWHERE = """neg abs sign sgn reciprocal exp exp2 expm1 sigmoid erf erfc sin cos tan atan sinh cosh
tanh asinh floor ceil trunc frac square deg2rad rad2deg nan_to_num relu"""
WITHIN_ONE = "sqrt rsqrt log log2 log10 log1p erfinv asin acos atanh logit round"
for names, inputs in ((ANYWHERE, signed), (WITHIN_ONE, fractions)):
    for name in names.split():
        check(getattr(torch, name), inputs())
        check(lambda x, name=name: getattr(x.clone(), f"{name}_")(), inputs())
check(torch.acosh, fractions() + 1)

OF_TWO = """add sub rsub mul div pow remainder fmod maximum minimum fmax fmin clamp_min clamp_max
atan2 hypot logaddexp copysign xlogy"""
for name in OF_TWO.split():
    check(getattr(torch, name), sample(2, 3, low=0.5), fractions() + 0.5)
check(lambda a, b: a.add(b, alpha=2.5) * a.sub(b, alpha=0.5), sample(2, 3), sample(3))
check(lambda a, b: a.clone().mul_(b).div_(b + 1).pow_(b), sample(3, low=0.5), fractions())
check(lambda x: (2 - x, 2 / x, 2**x, x**3, x**0, x % 0.3, x.xlogy(2)), fractions())
check(lambda x: (x.clamp(-1, 1), x.clamp(min=0), x.clamp_max(1)), signed())
check(torch.clamp, signed(), -fractions()[:1], fractions()[2:])
check(lambda a, b: (torch.where(a > 0, a, b), torch.where(a > 0, 2.0, a)), signed(), sample(2, 8))
check(lambda x, value: x.masked_fill(x > 0, value), signed(), sample())
check(torch.lerp, sample(2, 3), sample(3), fractions())
check(lambda a, b: a.lerp(b, 0.75), sample(2, 3), sample(3))
check(lambda a, b, c: a.addcmul(b, c, value=2), sample(2, 3), sample(3), fractions())
check(lambda a, b, c: a.addcdiv(b, c, value=2), sample(2, 3), sample(3), fractions())


def through_complex(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    z = torch.complex(a, b)
    w = torch.polar(a, b)
    paired = torch.view_as_complex(torch.stack([a, b], -1))
    return (z * w.conj()).real, (z / w).imag, z.exp().abs(), (paired**2).angle(), (z * a).imag


check(through_complex, fractions() + 1, fractions())

for name in "relu6 leaky_relu hardtanh hardsigmoid hardswish gelu silu mish elu".split():
    check(getattr(nn, name), signed())
    check(lambda x, name=name: getattr(nn, f"{name}_")(x.clone()), signed())
for function in (nn.softplus, nn.log_sigmoid, nn.glu, nn.softshrink, torch.hardshrink, torch.selu):
    check(function, signed())
check(lambda x: (nn.gelu(x, approximate="tanh"), torch.celu(x, 2.0)), signed())
check(lambda x: torch.threshold(x, 0.5, 2.0), signed())
check(torch.prelu, signed().view(2, 4), sample(4))
for function in (torch.dropout, torch.alpha_dropout, torch.feature_dropout):
    check(lambda x, function=function: function(x, 0.4, True), sample(2, 3, 2))

# A gradient penalty differentiates these twice.
for function in (torch.tanh, torch.sigmoid, nn.silu, torch.exp, torch.sin, torch.square):
    check_twice(function, signed())
for function in (torch.relu, nn.leaky_relu, nn.hardtanh, torch.abs):
    check_twice(lambda x, function=function: function(x) * x, signed())

"""Elementwise operators. Inputs keep clear of kinks and poles."""

import torch
from check import check, check_twice, sample

Tensor = torch.Tensor


def signed() -> Tensor:
    return torch.tensor([-3.5, -1.7, -0.6, -0.2, 0.3, 0.8, 1.4, 6.5], dtype=torch.float64)


def fractions() -> Tensor:
    return torch.tensor([0.15, 0.4, 0.85], dtype=torch.float64)


ANYWHERE = """neg abs sign sgn reciprocal exp exp2 expm1 sigmoid erf erfc sin cos tan atan sinh cosh
tanh floor ceil trunc frac square deg2rad rad2deg nan_to_num"""
WITHIN_ONE = "sqrt rsqrt log log2 log10 log1p erfinv asin acos logit round"
for names, inputs in ((ANYWHERE, signed), (WITHIN_ONE, fractions)):
    for name in names.split():
        check(getattr(torch, name), inputs())
        check(lambda x, name=name: getattr(x.clone(), f"{name}_")(), inputs())
check(lambda x: (x.asinh(), (x + 1).acosh(), x.atanh()), fractions())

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
check(lambda a, b: torch.view_as_real(torch.complex(a, b).conj_physical()), sample(2), sample(2))

check(lambda x: (x.clamp_min(0), x.copysign(-1), x.fmod(0.45), torch.xlogy(2, x.abs())), signed())
check(lambda x: (x.masked_fill(x > 0, 2), x.round(decimals=1), torch.rsub(x, 2)), signed())
check(lambda a, b: [a.div(b, rounding_mode=mode) for mode in (None, "floor")], sample(3), sample(3))
for name in "eq_ ne_ lt_ le_ gt_ ge_".split():
    method = getattr(Tensor, name)
    check(lambda a, b, method=method: method(a * 1, 0) * method(a, b), sample(3), sample(3))

# A gradient penalty differentiates these twice.
for function in (torch.tanh, torch.sigmoid, torch.exp, torch.sin, torch.square):
    check_twice(function, signed())
check_twice(lambda x: x.abs() * x, signed())

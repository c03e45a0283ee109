"""Operators on whole lists of tensors, and the fused optimiser steps."""

from collections.abc import Callable

from case import FLOATS, Case, Layout, Variable, operators


def maker(case: Case, *, alike: bool = False) -> Callable[..., list[Variable]]:
    """Makes lists of one set of shapes. Most can take the path of one kernel."""
    shapes = [case.shape(0, 2) for _ in range(case.integer(1, 3))]
    dtype = case.dtype(FLOATS)
    layout: Layout | None = "contiguous" if alike or case.chance(0.7) else None

    def make(*, writable: bool = False) -> list[Variable]:
        return [
            case.tensor(shape, dtype, layout=layout, grad=False, low=0.5, high=2, writable=writable)
            for shape in shapes
        ]

    return make


def both_forms(names: str) -> str:
    return " ".join(f"_foreach_{name} _foreach_{name}_" for name in names.split())


@operators(
    both_forms("neg abs sign reciprocal sqrt rsqrt exp log tanh sigmoid") + " _foreach_zero_"
)
def unary(case: Case, name: str) -> str:
    return f"torch.{name}({maker(case)(writable=name.endswith('_'))})"


@operators(both_forms("add sub mul div pow maximum minimum clamp_min clamp_max"))
def binary(case: Case, name: str) -> str:
    make = maker(case)
    first = make(writable=name.endswith("_"))
    others: list[object] = [make(), 1.5, [0.5 + index for index in range(len(first))]]
    if name.rstrip("_")[-3:] in ("add", "mul", "div"):
        others.append(case.tensor((), first[0].dtype, grad=False, low=1))
    if name == "_foreach_pow" and case.chance(0.3):
        return f"torch.{name}(0.9, {first})"
    other = case.pick(*others)
    if other is others[0] and name.rstrip("_")[-3:] in ("add", "sub"):
        return case.call(f"torch.{name}", first, other, alpha=-0.5)
    return case.call(f"torch.{name}", first, other)


@operators(both_forms("addcmul addcdiv lerp"))
def ternary(case: Case, name: str) -> str:
    make = maker(case)
    first = make(writable=name.endswith("_"))
    factor = case.pick(0.25, [0.75] * len(first))
    lists = [make(), case.pick(factor, make())] if "lerp" in name else [make(), make(), factor]
    return case.call(f"torch.{name}", first, *lists)


@operators("_foreach_copy_")
def copy(case: Case, name: str) -> str:
    make = maker(case)
    return f"torch.{name}({make(writable=True)}, {make()})"


@operators("_foreach_norm")
def norm(case: Case, name: str) -> str:
    order = case.pick(2, 2, 2.0, 1, 3, 0, 'float("inf")')
    return f"torch.{name}({maker(case)()}, {order})"


@operators("_fused_adam_ _fused_adamw_")
def adam(case: Case, name: str) -> str:
    make = maker(case, alike=True)
    states = [make(writable=True) for _ in range(5)]
    steps = [case.tensor((), "float32", grad=False, low=1) for _ in states[0]]
    amsgrad = case.chance(0.5)
    states[4] = states[4] if amsgrad else []
    settings = (
        f"lr=0.1, beta1=0.9, beta2=0.99, weight_decay={case.pick(0.0, 0.1)}, eps=1e-3, "
        f"amsgrad={amsgrad}, maximize={case.chance(0.3)}"
    )
    return case.call(f"torch.{name}", *states, steps, settings)


@operators("_fused_sgd_")
def sgd(case: Case, name: str) -> str:
    make = maker(case, alike=True)
    momentum = case.pick(0.0, 0.9, 0.9)
    lists = make(writable=True), make(), make(writable=True) if momentum else []
    settings = (
        f"weight_decay={case.pick(0.0, 0.1)}, momentum={momentum}, lr=0.1, dampening=0.25, "
        f"nesterov={case.chance(0.5)}, maximize={case.chance(0.3)}, "
        f"is_first_step={case.chance(0.3)}"
    )
    return case.call(f"torch.{name}", *lists, settings)

"""Random numbers. A second draw shows whether the first took as much of the stream as it should."""

from case import ALL_TYPES, FLOATS, Case, operators


def seeded(case: Case, expression: str) -> str:
    case.line(f"torch.manual_seed({case.integer(0, 1 << 40)})")
    if case.chance(0.3):
        case.line(f"torch.randn({case.pick(1, 3, 17, 700)})")
    return f"({expression}, torch.randn(3), torch.rand(2))"


@operators("rand randn randint randperm")
def fresh(case: Case, name: str) -> str:
    shape = case.shape()
    arguments: dict[str, tuple[object, ...]] = {
        "randint": (*case.pick((100,), (3, 17), (-5, 5)), shape),
        "randperm": (case.size(most=300000),),
    }
    whole = ("int64", "int32", "float32")
    dtype = case.dtype(whole if name in arguments else (*FLOATS, *FLOATS, "int64"))
    own = case.let(f'torch.Generator("{case.device}").manual_seed({case.integer(0, 99)})')
    given = *arguments.get(name, (shape,)), f'device="{case.device}"'
    return seeded(case, case.call(f"torch.{name}", *given, dtype=f"torch.{dtype}", generator=own))


@operators("rand_like randn_like randint_like")
def alike(case: Case, name: str) -> str:
    bounds = case.pick((50,), (2, 9)) if name == "randint_like" else ()
    return seeded(case, case.call(f"torch.{name}", case.tensor(dtype=FLOATS), *bounds))


@operators("uniform_ normal_ exponential_ bernoulli_ random_")
def refills(case: Case, name: str) -> str:
    among = ALL_TYPES if name in ("bernoulli_", "random_") or case.chance(0.1) else FLOATS
    target = case.tensor(dtype=among, writable=True)
    chances = case.tensor(case.broadcastable(target.shape), FLOATS, low=0, high=1)
    arguments: dict[str, tuple[tuple[object, ...], ...]] = {
        "uniform_": ((), (-0.3, 0.3), (2, 5)),
        "normal_": ((), (1, 0.02)),
        "exponential_": ((), (2.5,)),
        "bernoulli_": ((), (0.2,), (chances,)),
        "random_": ((), (2,), (1, 100), (0, None)),
    }
    return seeded(case, case.call(f"{target}.{name}", *case.pick(*arguments[name])))


@operators("bernoulli")
def bernoulli(case: Case, name: str) -> str:
    chances = case.tensor(dtype=FLOATS, low=0, high=1)
    return seeded(case, case.call(f"torch.{name}", chances, *case.pick((), (), (0.3,))))


@operators("normal")
def normal(case: Case, name: str) -> str:
    mean = case.tensor(dtype=FLOATS)
    spread = case.tensor(case.broadcastable(mean.shape), mean.dtype, low=0)
    sized = (1.0, 2.0, mean.shape, f'device="{case.device}"')
    arguments = case.pick((mean, spread), (mean, 2.0), (0.5, spread), (mean,), sized)
    return seeded(case, case.call(f"torch.{name}", *arguments))

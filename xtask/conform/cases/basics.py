"""The operators that every other case stands on."""

from case import FLOATS, Case, operators


@operators("clone detach contiguous")
def copies(case: Case, name: str) -> str:
    return f"{case.tensor()}.{name}()"


@operators("add mul")
def arithmetic(case: Case, name: str) -> str:
    left = case.tensor()
    right = case.scalar() if case.chance(0.2) else case.tensor(case.broadcastable(left.shape))
    return case.call(f"torch.{name}", left, right)


@operators("add_")
def in_place(case: Case, name: str) -> str:
    target = case.tensor(dtype=FLOATS, writable=True)
    other = case.tensor(case.broadcastable(target.shape), target.dtype)
    return case.call(f"{target}.{name}", other, alpha=case.scalar())


@operators("sum")
def reduction(case: Case, name: str) -> str:
    source = case.tensor()
    return case.call(f"{source}.{name}", case.dims(source.shape), keepdim=True)

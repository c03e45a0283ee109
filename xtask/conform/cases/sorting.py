"""Sorting, ranks, counts and searches."""

import math

from case import ALL_TYPES, FLOATS, INTEGERS, NUMBERS, Case, Variable, operators


def distinct(case: Case, least: int = 0) -> Variable:
    """A tensor with no ties, where PyTorch leaves open which of two equal elements it takes."""

    def values(count: int) -> list[int]:
        return case.random.sample(range(count), count)

    return case.tensor(case.shape(least, 3), NUMBERS, values=values)


@operators("sort argsort msort")
def sorting(case: Case, name: str) -> str:
    source = case.tensor(case.shape(0, 3), ALL_TYPES)
    optional = {"dim": case.dim(source.shape), "descending": True, "stable": True}
    return case.call(f"{source}.{name}", **({} if name == "msort" else optional))


@operators("topk kthvalue")
def ranking(case: Case, name: str) -> str:
    source = distinct(case)
    dim = case.dim(source.shape)
    size = source.shape[dim] if source.shape else 1
    count = case.pick(min(size, 3), size, case.integer(0, size + 1))
    optional = {"largest": False} if name == "topk" else {"keepdim": True}
    return case.call(f"{source}.{name}", count, dim, **optional)


@operators("median")
def median(case: Case, name: str) -> str:
    # PyTorch's kernel for the CPU reads past the end of a run that has a stride of 0.
    layout = None if case.on_gpu else case.layout(overlapping=False)
    source = case.tensor(case.shape(0, 3), NUMBERS, layout=layout)
    if case.chance(0.4):
        return f"{source}.{name}()"
    return case.call(f"{source}.{name}", case.dim(source.shape), keepdim=True)


@operators("bincount")
def bincount(case: Case, name: str) -> str:
    case.needs_values()
    source = case.tensor((case.size(),), INTEGERS, low=-case.chance(0.1), high=6)
    weights = case.tensor(source.shape, NUMBERS, grad=False)
    return case.call(f"{source}.{name}", weights=weights, minlength=case.pick(3, 9))


@operators("unique unique_consecutive")
def unique(case: Case, name: str) -> str:
    case.needs_values()
    source = case.tensor(case.shape(0, 2), NUMBERS, grad=False, low=0, high=1)
    call = case.call(f"{source}.{name}", return_inverse=True, return_counts=True)
    if not case.on_gpu:
        return call
    # A null GPU finds no distinct element, so only the allocations can be compared.
    case.let(call)
    return "None"


@operators("searchsorted bucketize")
def searching(case: Case, name: str) -> str:
    def ascending(count: int) -> list[int]:
        return sorted(case.integer(0, 3) for _ in range(count))

    shape = case.shape(1, 3)
    batch = shape[:-1] if name == "searchsorted" and case.chance(0.5) else ()
    length = case.size(most=max((1 << 25) // max(math.prod(batch), 1), 1))
    sequence = case.tensor((*batch, length), (*FLOATS, "int64"), values=ascending)
    values: object = case.tensor(shape, case.pick(sequence.dtype, sequence.dtype, "float32"))
    if not batch and case.chance(0.15):
        values = case.scalar()
    arguments = [sequence, values] if name == "searchsorted" else [values, sequence]
    return case.call(f"torch.{name}", *arguments, right=True, out_int32=True)

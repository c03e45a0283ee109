"""Subscripts, and the operators that pick elements by indices or masks."""

import math

from case import ALL_TYPES, FLOATS, NUMBERS, Case, Mode, Shape, Variable, operators


def index_type(case: Case) -> str:
    return case.pick("int64", "int64", "int64", "int32")


def stray(case: Case) -> int:
    """Now and then an index may be one too large."""
    return int(case.chance(0.06))


def mask(case: Case, shape: Shape) -> Variable:
    return case.tensor(shape, "bool", device="cpu" if case.chance(0.1) else None)


def positions(case: Case, shape: Shape, size: int) -> str:
    """An index tensor or a list, whose entries may count from the end."""
    if len(shape) == 1 and shape[0] < 9 and size and case.chance(0.25):
        return str([case.integer(-size, size - 1) for _ in range(shape[0])])
    device = "cpu" if case.chance(0.1) else None
    high = max(size - 1, 0) + stray(case)
    return str(case.tensor(shape, index_type(case), low=-size, high=high, device=device))


def slice_of(case: Case, size: int) -> str:
    start, end = (case.pick("", "", case.integer(-size - 1, size + 1)) for _ in range(2))
    return f"{start}:{end}:{case.pick('', '', 2, 3)}"


def subscript(case: Case, shape: Shape, kinds: tuple[str, ...]) -> str:
    common = tuple(case.size(most=130) for _ in range(case.pick(0, 1, 1, 1, 2)))
    if case.large and len(common) == 1 and math.prod(shape) < 1 << 20:
        common = (case.size(),)
    parts: list[str] = []
    dim = 0
    while dim < len(shape) and (not parts or case.chance(0.8)):
        size = shape[dim]
        kind = case.pick(*kinds)
        width = 1
        if kind == "int":
            parts.append(str(case.integer(-size, max(size - 1, -size) + stray(case))))
        elif kind == "slice":
            parts.append(case.pick(":", slice_of(case, size)))
        elif kind == "tensor":
            parts.append(positions(case, case.broadcastable(common), size))
        elif kind == "mask":
            width = case.integer(1, len(shape) - dim)
            parts.append(str(mask(case, shape[dim : dim + width])))
        else:
            parts.append(kind)
            width = 0
        dim += width
    if not parts or case.chance(0.15):
        parts.insert(len(parts) if dim < len(shape) else case.integer(0, len(parts)), "...")
    return ", ".join(parts)


KINDS = {
    "views": ("int", "slice", "slice", "None"),
    "tensors": ("tensor", "tensor", "tensor", "tensor", "slice", "slice", "int", "None"),
    "masks": ("mask", "mask", "mask", "mask", "slice", "slice", "int", "tensor", "True", "False"),
}


def subscripted(case: Case, name: str, *, writable: bool) -> tuple[Variable, str]:
    kind = case.pick(*KINDS) if name.endswith("__") else name.rpartition("_")[2]
    if kind == "masks":
        case.needs_values()
    source = case.tensor(case.shape(1, 4), writable=writable)
    return source, subscript(case, source.shape, KINDS[kind])


@operators("__getitem__ getitem_views getitem_tensors getitem_masks")
def reading(case: Case, name: str) -> str:
    source, parts = subscripted(case, name, writable=False)
    return f"{source}[{parts}]"


@operators("__setitem__ setitem_views setitem_tensors setitem_masks")
def assigning(case: Case, name: str) -> str:
    target, parts = subscripted(case, name, writable=True)
    if case.chance(0.35):
        value = str(case.scalar(target.dtype))
    else:
        device = "cpu" if case.chance(0.15) else None
        value = str(case.tensor(case.pick((), (), (1,), (1, 1)), target.dtype, device=device))
        if case.chance(0.5):
            value = case.let(f"{value}.view(()) * torch.ones_like({target}[{parts}])")
    case.line(f"{target}[{parts}] {case.pick('=', '=', '=', '+=')} {value}")
    return str(target)


@operators("index_put index_put_")
def putting(case: Case, name: str) -> str:
    target = case.tensor(case.shape(1, 3), writable=name.endswith("_"))
    used = case.integer(1, len(target.shape))
    common = (case.size(most=(1 << 25) // max(math.prod(target.shape[used:]), 1)),)
    indices = tuple(
        case.index(case.broadcastable(common), size, index_type(case))
        for size in target.shape[:used]
    )
    values = case.tensor(case.broadcastable(target.shape[used:]), target.dtype)
    return case.call(f"{target}.{name}", indices, values, accumulate=True)


def within(case: Case, shape: Shape, dim: int) -> Shape:
    """A shape that is no larger than `shape`, except along `dim`."""
    sizes = [case.pick(size, size, size // 2 + 1 if size else 0) for size in shape]
    if shape:
        sizes[dim] = case.size(most=max(shape[dim], 5))
    return tuple(sizes)


def extent(shape: Shape, dim: int) -> int:
    return shape[dim] if shape else 1


@operators("gather take_along_dim")
def gathering(case: Case, name: str) -> str:
    source = case.tensor()
    dim = case.dim(source.shape)
    bound = extent(source.shape, dim) + stray(case)
    if name == "gather":
        index = case.index(within(case, source.shape, dim), bound, index_type(case))
        return f"{source}.gather({dim}, {index})"
    index = case.index(tuple(case.pick(size, size, 1) for size in source.shape), bound)
    return f"{source}.take_along_dim({index}, {case.pick(dim, dim, dim, None)})"


@operators("scatter scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_")
def scattering(case: Case, name: str) -> str:
    target = case.tensor(writable=name.endswith("_"))
    dim = case.dim(target.shape)
    shape = within(case, target.shape, dim)
    index = case.index(shape, extent(target.shape, dim) + stray(case), index_type(case))
    if name.strip("_") == "scatter" and case.chance(0.4):
        return f"{target}.{name}({dim}, {index}, {case.scalar(target.dtype)})"
    source = case.tensor(tuple(size + case.chance(0.05) for size in shape), target.dtype)
    if "reduce" not in name:
        return f"{target}.{name}({dim}, {index}, {source})"
    summaries = ["sum", "mean", "amax", "amin"] + ["prod"] * (not case.differentiates)
    summary = repr(case.pick(*summaries))
    return case.call(f"{target}.{name}", dim, index, source, summary, include_self=False)


@operators("index_select index_add index_add_ index_copy index_copy_ index_fill index_fill_")
def slices(case: Case, name: str) -> str:
    target = case.tensor(writable=name.endswith("_"))
    dim = case.dim(target.shape)
    size = extent(target.shape, dim)
    count = case.size(most=max(size, 5)) if target.shape else 1
    if not size:
        count = 0  # PyTorch stumbles over its own view before it looks at any index
    dtype = index_type(case) if "select" in name or "add" in name else "int64"
    index = case.index(
        () if count == 1 and case.chance(0.3) else (count,), size + stray(case), dtype
    )
    if name == "index_select":
        return f"{target}.{name}({dim}, {index})"
    if "fill" in name:
        value = case.tensor((), target.dtype, grad=False) if case.chance(0.2) else None
        return f"{target}.{name}({dim}, {index}, {value or case.scalar(target.dtype)})"
    shape = list(target.shape)
    if shape:
        shape[dim] = count
    source = case.tensor(tuple(shape), target.dtype)
    return case.call(
        f"{target}.{name}", dim, index, source, **({"alpha": 2} if "add" in name else {})
    )


@operators("take")
def taking(case: Case, name: str) -> str:
    source = case.tensor(layout="contiguous" if case.on_gpu else None)
    return f"{source}.{name}({case.index(case.shape(), math.prod(source.shape) + stray(case))})"


@operators("embedding")
def embedding(case: Case, name: str) -> str:
    rows = case.size(empty=False, most=50257)
    weight = case.tensor((rows, case.size(most=1024)), FLOATS)
    shape = case.pick((case.size(most=50257),), (case.size(most=33), case.size()), ())
    index = case.index(shape, rows + stray(case), index_type(case))
    padding = case.pick(-1, -1, case.integer(0, rows - 1))
    return f"torch.{name}({weight}, {index}, {padding}, {case.chance(0.2)})"


@operators("embedding_renorm_")
def renormalising(case: Case, name: str) -> str:
    weight = case.tensor(case.shape(2, 2, empty=False), FLOATS, grad=False, writable=True)
    index = case.index(case.shape(1, 2, empty=False), weight.shape[0], index_type(case))
    return f"torch.{name}({weight}, {index}, 1.5, {case.pick(1.0, 2.0)})"


@operators("one_hot")
def one_hot(case: Case, name: str) -> str:
    count = case.pick(2, 5, 17)
    if case.chance(0.3):
        case.needs_values()
        return f"torch._C._nn.{name}({case.index(case.shape(0, 3), count)})"
    return f"torch._C._nn.{name}({case.index(case.shape(0, 2), count + stray(case))}, {count})"


@operators("nonzero argwhere where")
def finding(case: Case, name: str) -> str:
    case.needs_values()
    source = case.tensor(dtype=ALL_TYPES, low=-1, high=1)
    return case.call(f"torch.{name}", source, **({"as_tuple": True} if name == "nonzero" else {}))


@operators("masked_select")
def selecting(case: Case, name: str) -> str:
    case.needs_values()
    shape = case.shape()
    source = case.tensor(case.broadcastable(shape))
    return f"{source}.{name}({case.tensor(case.broadcastable(shape), 'bool')})"


@operators("masked_scatter masked_scatter_")
def filling(case: Case, name: str) -> str:
    target = case.tensor(writable=name.endswith("_"))
    where = case.tensor(case.broadcastable(target.shape), "bool")
    source = case.tensor(case.pick(target.shape, target.shape, (2,)), target.dtype, grad=False)
    return f"{target}.{name}({where}, {source})"


@operators("scatter_overflow", only=Mode.VALUES)
def overflowing(case: Case, _: str) -> str:
    target = case.tensor((3,), NUMBERS, writable=True)
    return f"{target}.scatter_(0, {case.index((2,), 3)}, {case.pick(300, -1, 1e39, 70000.0)})"

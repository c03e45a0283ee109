"""New tensors, copies, views, and changes in place through views."""

import math

from case import FLOATS, Case, Mode, Shape, Variable, operators

FORMATS = ("torch.contiguous_format", "torch.preserve_format", "torch.channels_last")
CASTS = "bool byte char short int long half bfloat16 float double"


def some_type(case: Case) -> str:
    return f"torch.{case.dtype()}"


def some_device(case: Case) -> str:
    return case.pick("cpu", case.device, case.device)


@operators("zeros ones full scalar_tensor")
def creation(case: Case, name: str) -> str:
    value = case.scalar(case.dtype())
    special: dict[str, list[object]] = {"full": [case.shape(), value], "scalar_tensor": [value]}
    arguments = special.get(name, [case.shape()])
    device = f'device="{case.device}"'
    return case.call(f"torch.{name}", *arguments, device, dtype=some_type(case), requires_grad=True)


@operators("empty empty_strided empty_like new_empty", only=Mode.MEMORY)
def uninitialised(case: Case, name: str) -> str:
    shape = case.shape()
    strides, _ = case.strides(shape, case.pick("transposed", "sliced", "expanded"))
    if name == "new_empty":
        return case.call(f"{case.tensor()}.{name}", shape, dtype=some_type(case))
    if name == "empty_like":
        return case.call(f"torch.{name}", case.tensor(), memory_format=case.pick(*FORMATS))
    arguments = [shape] if name == "empty" else [shape, strides]
    return case.call(f"torch.{name}", *arguments, 'device="cuda"', dtype=some_type(case))


@operators("zeros_like ones_like full_like")
def alike(case: Case, name: str) -> str:
    value = [case.scalar()] if name == "full_like" else []
    keywords = {"dtype": some_type(case), "memory_format": case.pick(*FORMATS)}
    return case.call(f"torch.{name}", case.tensor(), *value, **keywords)


@operators("new_zeros new_ones new_full")
def of_its_kind(case: Case, name: str) -> str:
    value = [case.scalar()] if name == "new_full" else []
    return case.call(f"{case.tensor()}.{name}", case.shape(), *value, dtype=some_type(case))


@operators("zero_ fill_")
def filling(case: Case, name: str) -> str:
    target = case.tensor(writable=True)
    if name == "zero_":
        return f"{target}.zero_()"
    value = case.tensor((), target.dtype, device=some_device(case))
    return f"{target}.fill_({case.pick(value, case.scalar(target.dtype))})"


@operators(CASTS)
def cast(case: Case, name: str) -> str:
    case.dtype([{"half": "float16", "bfloat16": "bfloat16"}.get(name, "float32")])
    return f"{case.tensor(low=0)}.{name}()"


def movable(case: Case, shape: Shape | None = None, *, writable: bool = False) -> str:
    """A tensor on either device, which may be pinned."""
    device = case.pick("cpu", case.device)
    tensor = case.tensor(shape, device=device, writable=writable, low=0)
    is_pinned = case.on_gpu and device == "cpu" and case.chance(0.4)
    return case.let(f"{tensor}.pin_memory()") if is_pinned else tensor.name


@operators("to")
def conversion(case: Case, name: str) -> str:
    keywords = {"device": repr(some_device(case)), "dtype": some_type(case), "copy": True}
    layout = case.pick(*FORMATS)
    return case.call(f"{movable(case)}.{name}", non_blocking=True, memory_format=layout, **keywords)


@operators("type_as")
def like_another(case: Case, name: str) -> str:
    return f"{movable(case)}.{name}({movable(case, ())})"


@operators("cuda cpu pin_memory", only=Mode.MEMORY)
def moving(case: Case, name: str) -> str:
    keywords = {"non_blocking": True} if name == "cuda" else {}
    result = case.let(case.call(f"{movable(case)}.{name}", **keywords))
    return f"{result}, {result}.is_pinned()"


@operators("copy_")
def copy(case: Case, name: str) -> str:
    shape = case.shape()
    target = movable(case, shape, writable=True)
    source = movable(case, case.broadcastable(shape))
    return case.call(f"{target}.{name}", source, non_blocking=True)


@operators("resize_", only=Mode.MEMORY)
def resize(case: Case, name: str) -> str:
    return f"{case.tensor(writable=True)}.{name}({case.shape()})"


def regrouped(case: Case, shape: Shape) -> Shape:
    """Another shape with as many elements."""
    sizes = [1] * case.integer(1, 4)
    places = sorted(case.integer(0, len(sizes) - 1) for _ in shape)
    for place, size in zip(places, shape, strict=True):
        factor = case.pick(1, 2) if size % 2 == 0 else 1
        sizes[place] *= size // factor
        sizes[min(place + 1, len(sizes) - 1)] *= factor
    return tuple(sizes)


def view_of(case: Case, source: Variable, name: str) -> str:
    shape = source.shape
    dim = case.dim(shape)
    size = shape[dim] if shape else 1
    start = case.integer(0, size)
    others = list(regrouped(case, shape))
    if case.chance(0.4):
        others[case.dim(tuple(others))] = -1
    wider = (*[2] * case.integer(0, 1), *[case.pick(-1, 3 if n == 1 else n) for n in shape])
    arguments: dict[str, list[object]] = {
        "permute": [case.random.sample(range(len(shape)), len(shape))],
        "unsqueeze": [case.dim((*shape, 1))],
        "squeeze": case.pick([], [dim], [case.dims(shape)]),
        "select": [dim, case.integer(-size, size)],
        "narrow": [dim, start, case.integer(0, size - start)],
        "flatten": case.pick([], [dim], [dim, case.dim(shape)]),
        "unflatten": [dim, regrouped(case, (size,))],
        **{key: [dim, case.dim(shape)] for key in ("transpose", "swapaxes", "swapdims")},
        **{key: [wider] for key in ("expand", "broadcast_to")},
        **{key: [others] for key in ("view", "reshape")},
    }
    if name in ("T", "mT"):
        return f"{source}.{name}"
    return case.call(f"{source}.{name}", *arguments.get(name, []))


VIEWS = "T mT t transpose permute unsqueeze squeeze select narrow view reshape flatten unflatten"


@operators(f"{VIEWS} swapaxes swapdims expand broadcast_to ravel")
def view(case: Case, name: str) -> str:
    return view_of(case, case.tensor(case.shape(0, 2 if name in ("t", "T") else 4)), name)


@operators("view_as reshape_as expand_as")
def view_like(case: Case, name: str) -> str:
    shape = case.shape()
    source = case.broadcastable(shape) if name == "expand_as" else regrouped(case, shape)
    return f"{case.tensor(source)}.{name}({case.tensor(shape)})"


@operators("as_strided")
def window(case: Case, name: str) -> str:
    shape = tuple(case.size(most=33) for _ in range(case.integer(0, 3)))
    strides, offset = case.strides(shape, case.pick("transposed", "sliced", "expanded", "offset"))
    if case.chance(0.2):
        strides = (1,) * len(shape)
    source = case.tensor((4 * math.prod(shape) + 20,), layout="contiguous")
    return f"{source}.{name}({shape}, {strides}, {offset})"


@operators("change_through_view")
def change_through_view(case: Case, _name: str) -> str:
    base = case.tensor(case.shape(1, 3), FLOATS, writable=True)
    part = case.let(view_of(case, base, case.pick(*VIEWS.split()[1:])))
    other = case.tensor((), base.dtype)
    changes = (f"mul_({other})", f"add_({other})", f"copy_({other})", "zero_()", "fill_(2)")
    case.line(f"{part}.{case.pick(*changes)}")
    return case.pick(part, base.name, f"{part}, {base}")

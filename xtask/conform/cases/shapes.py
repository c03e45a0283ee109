"""Joining, splitting, repeating and padding, and tensors that follow a pattern."""

from case import ALL_TYPES, FLOATS, NUMBERS, Case, Shape, operators


def modest(case: Case, least: int = 0, most: int = 4) -> Shape:
    """A shape that leaves room to be repeated."""
    return tuple(case.size(most=33) for _ in range(case.integer(least, most)))


@operators("cat concat concatenate stack hstack vstack row_stack column_stack")
def joining(case: Case, name: str) -> str:
    shape = list(modest(case))
    dim = case.dim((*shape, 1) if name == "stack" else tuple(shape))
    dtype = case.dtype()
    parts = []
    for _ in range(case.integer(1, 4)):
        if shape and ("cat" in name or case.chance(0.03)):
            shape[dim % len(shape)] = case.size(most=257)
        drawn = (0,) if case.chance(0.05) else tuple(shape)
        parts.append(case.tensor(drawn, ALL_TYPES if case.chance(0.1) else dtype))
    dims = [dim] if "cat" in name or name == "stack" else []
    return case.call(f"torch.{name}", parts, *dims)


@operators("split split_with_sizes chunk tensor_split unbind")
def splitting(case: Case, name: str) -> str:
    source = case.tensor(modest(case, 1))
    dim = case.dim(source.shape)
    size = source.shape[dim]
    cuts = sorted(case.integer(0, size) for _ in range(case.integer(0, 3)))
    lengths = [end - start for start, end in zip([0, *cuts], [*cuts, size], strict=True)]
    amounts: dict[str, list[object]] = {
        "split": [case.pick(lengths, case.integer(0, size + 1))],
        "split_with_sizes": [lengths],
        "chunk": [case.integer(1, 5)],
        "tensor_split": [case.pick(cuts, case.integer(1, 5))],
        "unbind": [],
    }
    pieces = case.call(f"torch.{name}", source, *amounts[name], dim)
    return pieces + case.pick("", "[::2]", "[-1:]")


@operators("repeat tile")
def repeat(case: Case, name: str) -> str:
    source = case.tensor(modest(case, 0, 3))
    count = max(len(source.shape) + case.pick(0, 0, 1, 2, -1), 0)
    counts = tuple(case.pick(1, 1, 1, 2, 2, 3, 0 if case.chance(0.2) else 1) for _ in range(count))
    return f"{source}.{name}({counts})"


@operators("repeat_interleave")
def repeat_each(case: Case, name: str) -> str:
    source = case.tensor(modest(case))
    dim = case.dim(source.shape)
    if not source.shape or case.chance(0.5):
        return case.call(f"{source}.{name}", case.integer(0, 3), dim=dim)
    counts = [case.integer(0, 3) for _ in range(source.shape[dim])]
    repeats = case.let(f'torch.tensor({counts}, dtype=torch.int64, device="{case.device}")')
    # A null GPU cannot add up the counts.
    size = [f"output_size={sum(counts)}"] if case.on_gpu else []
    return case.call(f"{source}.{name}", repeats, dim, *size)


@operators("flip")
def flip(case: Case, name: str) -> str:
    source = case.tensor()
    return f"{source}.{name}({case.dims(source.shape)})"


@operators("roll")
def roll(case: Case, name: str) -> str:
    source = case.tensor()
    if case.chance(0.3):
        return f"{source}.{name}({case.integer(-9, 9)})"
    dims = case.dims(source.shape)
    return f"{source}.{name}({[case.integer(-9, 9) for _ in dims]}, {dims})"


@operators("tril triu tril_ triu_")
def triangle(case: Case, name: str) -> str:
    source = case.tensor(case.shape(case.pick(1, 2, 2, 2, 2)), writable=name.endswith("_"))
    return case.call(f"{source}.{name}", diagonal=case.integer(-3, 3))


@operators("diagonal diag_embed")
def diagonal(case: Case, name: str) -> str:
    source = case.tensor(modest(case, 1, 3))
    wide = (*source.shape, 1) if name == "diag_embed" else source.shape
    dims = {"dim1": case.dim(wide), "dim2": case.dim(wide)}
    return case.call(f"{source}.{name}", offset=case.integer(-3, 3), **dims)


@operators("diag")
def diag(case: Case, name: str) -> str:
    return case.call(f"{case.tensor(modest(case, 1, 2))}.{name}", diagonal=case.integer(-3, 3))


@operators("trace")
def trace(case: Case, name: str) -> str:
    return f"{case.tensor(case.shape(2, 2))}.{name}()"


@operators("fill_diagonal_")
def fill_diagonal(case: Case, name: str) -> str:
    target = case.tensor(case.shape(2, 2), writable=True)
    return f"{target}.{name}({case.scalar(target.dtype)})"


@operators("unfold")
def unfold(case: Case, name: str) -> str:
    source = case.tensor(modest(case, 1, 3))
    return f"{source}.{name}({case.dim(source.shape)}, {case.integer(1, 3)}, {case.integer(1, 3)})"


@operators("constant_pad_nd")
def constant_pad(case: Case, name: str) -> str:
    source = case.tensor(modest(case, 1))
    widths = [case.integer(-1, 3) for _ in range(2 * case.integer(0, len(source.shape)))]
    return case.call(f"torch.{name}", source, widths, value=case.scalar(source.dtype))


@operators("pad")
def pad(case: Case, name: str) -> str:
    dims = case.integer(1, 3)
    shape = [case.size(most=17, empty=False) + 1 for _ in range(dims + case.integer(1, 2))]
    source = case.tensor(tuple(shape if case.on_gpu else [min(size, 3) for size in shape]), NUMBERS)
    widths = [case.pick(0, 1, 1, 1, 1, 2, -1 if case.chance(0.3) else 0) for _ in range(2 * dims)]
    mode = case.pick("constant", "reflect", "replicate", "circular")
    return case.call(f"torch.nn.functional.{name}", source, widths, repr(mode))


@operators("movedim moveaxis")
def movedim(case: Case, name: str) -> str:
    source = case.tensor()
    dims = case.dims(source.shape)
    places = case.random.sample(range(max(len(source.shape), 1)), len(dims))
    return f"{source}.{name}({dims}, {places})"


@operators("broadcast_tensors")
def broadcast(case: Case, name: str) -> str:
    shape = case.shape()
    tensors = [case.tensor(case.broadcastable(shape)) for _ in range(case.integer(1, 3))]
    return case.call(f"torch.{name}", *tensors)


@operators("meshgrid")
def meshgrid(case: Case, name: str) -> str:
    dtype = case.dtype()
    vectors = [case.tensor(modest(case, 0, 1), dtype) for _ in range(case.integer(1, 3))]
    return case.call(f"torch.{name}", *vectors, f"indexing={case.pick('ij', 'xy')!r}")


@operators("sum_to_size")
def sum_to_size(case: Case, name: str) -> str:
    source = case.tensor()
    return f"{source}.{name}({case.broadcastable(source.shape)})"


@operators("unsqueeze_ squeeze_ t_ transpose_")
def own_shape(case: Case, name: str) -> str:
    target = case.tensor(case.shape(0, 2 if name == "t_" else 4), writable=True)
    dims = {
        "unsqueeze_": [case.dim((*target.shape, 1))],
        "squeeze_": [case.dim(target.shape)] * case.integer(0, 1),
        "t_": [],
        "transpose_": [case.dim(target.shape), case.dim(target.shape)],
    }[name]
    return case.call(f"{target}.{name}", *dims)


@operators("arange eye linspace")
def sequence(case: Case, name: str) -> str:
    kind = case.pick("int64", "float32")
    start, step = case.scalar(kind), case.scalar(kind)
    end = start + step * case.size() + case.scalar(kind, 0, 1)
    forms: dict[str, list[float]] = {
        "arange": case.pick([abs(end)], [start, end], [start, end, step]),
        "eye": [case.size() for _ in range(case.integer(1, 2))],
        "linspace": [start, step, case.size()],
    }
    arguments = forms[name]
    dtype = case.dtype(FLOATS if name == "linspace" else (*FLOATS, "int64", "int32"))
    return case.call(f"torch.{name}", *arguments, f'device="{case.device}"', dtype=f"torch.{dtype}")

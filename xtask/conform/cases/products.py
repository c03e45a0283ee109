"""Matrix products, and what is built from them."""

from case import FLOATS, Case, Mode, Shape, Variable, operators

TYPES = (*FLOATS, *FLOATS, *FLOATS, "int64")


def sizes(case: Case, count: int, most: int = 1024) -> Shape:
    return tuple(case.size(most=most) for _ in range(count))


def factors(case: Case, *shapes: Shape) -> list[Variable]:
    """Tensors of one type. Now and then one of them has a wrong size or type."""
    dtype = case.dtype(TYPES)
    tensors = []
    for shape in shapes:
        wrong = shape and case.chance(0.02)
        drawn = (*shape[:-1], shape[-1] + 1) if wrong else shape
        tensors.append(
            case.tensor(drawn, "float64" if case.chance(0.01) else dtype, low=-2, high=2)
        )
    return tensors


def with_out(case: Case, shape: Shape, model: Variable) -> dict[str, Variable]:
    if case.differentiates:
        return {}
    return {"out": case.tensor(case.pick(shape, shape, (0,)), model.dtype, writable=True)}


def shapes_of(case: Case, name: str) -> tuple[Shape, Shape, Shape]:
    """Those of the two factors and of their product."""
    rows, depth, columns = sizes(case, 3)
    count = case.size(most=17)
    return {
        "mm": ((rows, depth), (depth, columns), (rows, columns)),
        "bmm": ((count, rows, depth), (count, depth, columns), (count, rows, columns)),
        "mv": ((rows, depth), (depth,), (rows,)),
        "dot": ((depth,), (depth,), ()),
    }[name]


@operators("mm bmm mv dot")
def plain(case: Case, name: str) -> str:
    *inputs, result = shapes_of(case, name)
    left, right = factors(case, *inputs)
    return case.call(f"torch.{name}", left, right, **with_out(case, result, left))


@operators("addmm baddbmm addmv addmm_ baddbmm_ addmv_")
def with_addend(case: Case, name: str) -> str:
    product = {"addmm": "mm", "baddbmm": "bmm", "addmv": "mv"}[name.rstrip("_")]
    *inputs, result = shapes_of(case, product)
    scales = {"alpha": case.pick(1, 2, -1), "beta": case.pick(1, 1, 0, 3)}
    if name.endswith("_"):
        left, right = factors(case, *inputs)
        target = case.tensor(result, left.dtype, writable=True)
        return case.call(f"{target}.{name}", left, right, **scales)
    addend = case.pick(result[-1:], case.broadcastable(result))
    if product == "mv" and 0 in inputs[0]:
        addend = result  # with no terms, PyTorch's result wrongly takes the addend's shape
    tensors = factors(case, addend, *inputs)
    return case.call(f"torch.{name}", *tensors, **scales, **with_out(case, result, tensors[0]))


@operators("matmul __matmul__ __rmatmul__")
def matmul(case: Case, name: str) -> str:
    rows, depth, columns = sizes(case, 3, 257)
    batch = sizes(case, case.integer(0, 2), 8)
    left, right = factors(
        case,
        (depth,) if case.chance(0.2) else (*case.broadcastable(batch), rows, depth),
        (depth,) if case.chance(0.2) else (*case.broadcastable(batch), depth, columns),
    )
    if name == "matmul":
        empty = case.tensor((0,), left.dtype, layout="contiguous", grad=False)
        return case.call(
            "torch.matmul", left, right, **{} if case.differentiates else {"out": empty}
        )
    return f"{left} @ {right}" if name == "__matmul__" else f"{right}.{name}({left})"


@operators("linear")
def linear(case: Case, name: str) -> str:
    inputs, outputs = sizes(case, 2)
    batch = sizes(case, case.integer(0, 3), 17)
    bias = case.pick((outputs,), (outputs,), case.broadcastable((*batch, outputs)))
    tensors = factors(case, (*batch, inputs), (outputs, inputs), bias)
    return case.call(f"torch.nn.functional.{name}", *tensors[: case.pick(2, 3, 3)])


@operators("bilinear")
def bilinear(case: Case, name: str) -> str:
    first, second = sizes(case, 2, 64)
    outputs = case.size(most=3)
    batch = sizes(case, case.integer(0, 2), 17)
    tensors = factors(case, (*batch, first), (*batch, second), (outputs, first, second), (outputs,))
    return case.call(f"torch.{name}", *tensors[: case.pick(3, 4)])


@operators("outer ger")
def outer(case: Case, name: str) -> str:
    return case.call(f"torch.{name}", case.tensor(sizes(case, 1)), case.tensor(sizes(case, 1)))


@operators("kron")
def kron(case: Case, name: str) -> str:
    shapes = [sizes(case, case.integer(0, 2), 33) for _ in range(2)]
    return case.call(f"torch.{name}", *factors(case, *shapes))


@operators("inner")
def inner(case: Case, name: str) -> str:
    depth = case.size(most=257)
    shapes = [(*sizes(case, case.integer(0, 2), 33), depth) for _ in range(2)]
    return case.call(f"torch.{name}", *factors(case, *shapes))


@operators("_tensordot")
def tensordot(case: Case, _name: str) -> str:
    summed = sizes(case, case.integer(0, 2), 33)
    shapes, dims = [], []
    for _ in range(2):
        shape = list(sizes(case, len(summed) + case.integer(0, 2), 17))
        places = case.random.sample(range(len(shape)), len(summed))
        for place, size in zip(places, summed, strict=True):
            shape[place] = 1 if case.chance(0.1) else size
        shapes.append(tuple(shape))
        dims.append(places)
    return case.call("torch.tensordot", *factors(case, *shapes), case.pick(dims, dims, dims, 1))


@operators("einsum")
def einsum(case: Case, name: str) -> str:
    lengths = {letter: case.size(most=17) for letter in "ijkAb"}
    hidden = sizes(case, case.integer(0, 2), 3)
    has_ellipsis = case.chance(0.3)
    terms, shapes = [], []
    for _ in range(case.pick(1, 2, 2, 2, 3)):
        draw = case.random.choices if case.chance(0.15) else case.random.sample
        letters = draw(list(lengths), k=case.integer(0, 3))
        shape = tuple(1 if case.chance(0.05) else lengths[letter] for letter in letters)
        terms.append("..." * has_ellipsis + "".join(letters))
        shapes.append(case.broadcastable(hidden) * has_ellipsis + shape)
    equation = ",".join(terms)
    if case.chance(0.85):
        used = sorted(set(equation) & set(lengths))
        kept = case.random.sample(used, case.integer(0, len(used)))
        equation += "->" + "..." * case.chance(0.7) + "".join(kept)
    return case.call(f"torch.{name}", repr(equation), *factors(case, *shapes))


# On the GPU these go through the solver that Millpond models, which is not PyTorch's.
@operators("inv inv_ex inverse solve solve_ex lu_factor lu_factor_ex", only=Mode.VALUES)
def solver(case: Case, name: str) -> str:
    order = case.size()
    batch = sizes(case, case.integer(0, 2), 3)
    dtype = case.dtype(("float32", "float64"))
    grad = False if name.startswith("lu") else None

    def dominant(count: int) -> list[float]:
        on_diagonal = [index % (order * order) % (order + 1) == 0 for index in range(count)]
        return [case.scalar(dtype, -1, 1) + 8 * is_on for is_on in on_diagonal]

    arguments = [case.tensor((*batch, order, order), dtype, values=dominant, grad=grad)]
    if name.startswith("solve"):
        shape = case.pick((order,), (*case.broadcastable(batch), order, case.size()))
        arguments.append(case.tensor(shape, dtype, grad=grad))
    return case.call(f"torch.{name}" if name == "inverse" else f"torch.linalg.{name}", *arguments)

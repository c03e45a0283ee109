"""Normalisation, and distances between vectors."""

from case import FLOATS, Case, Mode, Shape, Variable, operators


def parameter(case: Case, shape: Shape, dtype: str) -> Variable | None:
    return case.tensor(shape, dtype) if case.chance(0.75) else None


@operators("layer_norm rms_norm")
def over_last_dims(case: Case, name: str) -> str:
    source = case.tensor(case.shape(1, 4), FLOATS)
    shape = source.shape[-case.pick(1, 1, case.integer(1, len(source.shape))) :]
    dtype = case.dtype(FLOATS) if case.chance(0.1) else source.dtype
    count = 2 if name == "layer_norm" else 1
    parameters = [parameter(case, shape, dtype) for _ in range(count)]
    return case.call(f"torch.{name}", source, shape, *parameters, eps=0.01)


@operators("group_norm")
def over_groups(case: Case, name: str) -> str:
    source = case.tensor(case.shape(2, 4), FLOATS)
    if len(source.shape) == 4 and case.chance(0.5):
        moved = case.let(f"{source}.contiguous(memory_format=torch.channels_last)")
        source = Variable(moved, source.shape, source.dtype)
    channels = source.shape[1]
    counts = (1, 2, 3, 4, 32, channels or 1)
    groups = case.pick(*[count for count in counts if channels % count == 0])
    parameters = [parameter(case, (channels,), source.dtype) for _ in range(2)]
    return case.call(f"torch.{name}", source, groups, *parameters, 0.01)


@operators("cosine_similarity pairwise_distance")
def between_vectors(case: Case, name: str) -> str:
    left = case.tensor(case.shape(1, 3), FLOATS)
    dtype = case.dtype(FLOATS) if case.chance(0.15) else left.dtype
    right = case.tensor(case.broadcastable(left.shape), dtype)
    if name == "cosine_similarity":
        return case.call(f"torch.{name}", left, right, case.dim(left.shape), eps=0.5)
    return case.call(f"torch.{name}", left, right, p=case.pick(1, 2, 3), eps=0.5, keepdim=True)


@operators("_weight_norm norm_except_dim")
def over_slices(case: Case, name: str) -> str:
    weight = case.tensor(case.shape(2, 4, empty=False), ("float32", "float64"), low=0.25)
    dim = case.integer(-1, len(weight.shape) - 1)
    if name == "norm_except_dim":
        return f"torch.{name}({weight}, 2, {dim})"
    shape = tuple(size if own == dim else 1 for own, size in enumerate(weight.shape) if dim >= 0)
    return f"torch.{name}({weight}, {case.tensor(shape, weight.dtype, layout='contiguous')}, {dim})"


@operators("_orthonormal_columns", only=Mode.VALUES)
def orthogonal(case: Case, name: str) -> str:
    weight = case.tensor(case.shape(2, 3, empty=False), "float64", layout="contiguous", grad=False)
    case.line("torch.manual_seed(2)")
    return case.call("torch.nn.init.orthogonal_", weight, gain=2.0)


@operators("weight_norm spectral_norm")
def rescaled_layer(case: Case, name: str) -> str:
    source = case.tensor((2, case.size(empty=False, most=512) + 1), "float32")
    case.line("torch.manual_seed(4)")
    layer = case.let(f"torch.nn.utils.{name}(torch.nn.Linear({source.shape[1]}, 3)).to(DEVICE)")
    first = case.let(f"{layer}({source})")
    case.shown.append(f"list({layer}.state_dict())")
    return f"{first}, torch.nn.utils.remove_{name}({layer})({source})"

"""Normalisation, and distances between vectors."""

from case import FLOATS, Case, Shape, Variable, operators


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

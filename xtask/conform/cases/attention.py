"""Attention, by each of its kernels, and the layers that are built on it."""

from case import Case, Shape, Variable, operators

TYPES = ("bfloat16", "bfloat16", "float16", "float32", "float32", "float64")


def heads_of(case: Case, shape: Shape, dtype: str) -> Variable:
    """Mostly laid out as models do it: row-major, or with the length outside the heads."""
    if len(shape) < 3 or case.chance(0.1):
        return case.tensor(shape, dtype, low=-1, high=1)
    if case.chance(0.4):
        return case.tensor(shape, dtype, layout="contiguous", low=-1, high=1)
    *batch, heads, length, width = shape
    parts = case.pick(1, 3)
    whole = case.tensor((*batch, length, parts * heads, width), dtype, layout="contiguous")
    return Variable(case.let(f"{whole}[..., -{heads}:, :].transpose(-2, -3)"), shape, dtype)


def length(case: Case) -> int:
    return case.pick(1, 7, 64, 100, 128, 333, 1024, 3000) if case.on_gpu else case.integer(1, 4)


@operators("scaled_dot_product_attention")
def attention(case: Case, name: str) -> str:
    case.line("from torch.nn.attention import SDPBackend, sdpa_kernel; torch.manual_seed(1)")
    dtype = case.dtype(TYPES)
    widths = (1, 8, 20, 32, 64, 64, 80, 96, 128, 160, 256, 320) if case.on_gpu else (1, 2, 4)
    width = case.pick(*widths)
    key_heads = case.pick(1, 2, 12) if case.on_gpu else case.integer(1, 2)
    sharing = case.pick(1, 1, 1, 2, 4)
    rank = case.pick(4, 4, 4, 4, 4, 4, 3, 2, 5)
    batch = 2, case.pick(1, 2, 9 if case.on_gpu else 1)
    queries = length(case)
    keys = queries if case.chance(0.6) else length(case)
    query = heads_of(case, (*batch, key_heads * sharing, queries, width)[-rank:], dtype)
    key = heads_of(case, (*batch, key_heads, keys, width)[-rank:], dtype)
    value_width = case.pick(*widths) if case.chance(0.15) else width
    value = heads_of(case, (*key.shape[:-1], value_width), dtype)

    options: list[object] = [f"enable_gqa={sharing > 1 and case.chance(0.9)}"]
    if case.chance(0.4):
        shape = *case.broadcastable(query.shape[:-2]), case.pick(queries, queries, 1), keys
        layout = None if case.chance(0.2) else "contiguous"
        mask = case.tensor(shape, ("bool", dtype), layout=layout, grad=case.chance(0.3))
        options.append(f"attn_mask={mask}")
    else:
        options.append(f"is_causal={case.chance(0.5)}")
    options += ["dropout_p=0.25"] * case.chance(0.25)
    call = case.call(f"torch.nn.functional.{name}", query, key, value, *options, scale=0.25)
    if case.chance(0.8):
        return call
    first = case.pick("MATH", "EFFICIENT_ATTENTION")
    case.line(f"with sdpa_kernel([SDPBackend.{first}, SDPBackend.MATH]): mixed = {call}")
    return "mixed"

"""Attention, by each of its kernels, and the layers that are built on it."""

from case import Case, Layout, Shape, Variable, operators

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
        layout: Layout | None = None if case.chance(0.2) else "contiguous"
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


def layer(case: Case, dtype: str, text: str) -> str:
    """Makes a module. Some are left in inference, where the fused steps are."""
    case.line("from torch import nn; torch.manual_seed(3)")
    module = case.let(f"nn.{text}.to(DEVICE, torch.{dtype})")
    case.shown += [f"repr({module})", f"[p.grad for p in {module}.parameters()]"]
    if case.chance(0.4):
        case.line(f"{module}.eval(); torch.set_grad_enabled(False)")
    return module


def sizes_of_layer(case: Case) -> tuple[int, int, int, str]:
    """The heads, the width, the batch and the type."""
    heads = case.pick(1, 2, 2, 4) if case.on_gpu else case.pick(1, 2, 2)
    width = heads * (case.pick(6, 16, 64) if case.on_gpu else 2)
    return heads, width, case.pick(1, 3), case.dtype(TYPES if case.on_gpu else ["float32"])


def sequences(case: Case, batch: int, count: int, width: int, dtype: str, first: bool) -> Variable:
    shape = (batch, count, width) if first else (count, batch, width)
    return case.tensor(shape, dtype, layout="contiguous", low=-1, high=1)


def hiding(case: Case, rows: int, keys: int, dtype: str) -> str:
    """A mask that leaves every row its first key."""
    flags = f'torch.ones({rows}, {keys}, dtype=torch.bool, device="{case.device}").triu(1)'
    return case.let(flags if case.chance(0.6) else f"{flags}.to(torch.{dtype}) * -4")


@operators("MultiheadAttention _self_attention")
def multihead(case: Case, name: str) -> str:
    heads, width, batch, dtype = sizes_of_layer(case)
    is_plain = name == "_self_attention" or case.chance(0.4)
    is_first = is_plain or case.chance(0.5)
    key_width = width if is_plain or case.chance(0.7) else width + 2
    odd = {} if is_plain else {"add_bias_kv": True, "add_zero_attn": True, "bias": False}
    settings = f"batch_first={is_first}", f"kdim={key_width}", f"vdim={key_width}"
    text = case.call("MultiheadAttention", width, heads, *settings, dropout=0.25, **odd)
    module = layer(case, dtype, text)
    queries = keys = min(length(case), 1030)
    query = key = value = sequences(case, batch, queries, width, dtype, is_first)
    if not is_plain:
        keys = min(length(case), 1030)
        key = sequences(case, batch, keys, key_width, dtype, is_first)
        value = key if case.chance(0.5) else case.tensor(key.shape, dtype)
    options: dict[str, object] = {"need_weights": False, "average_attn_weights": False}
    if case.chance(0.6):
        options["attn_mask"] = hiding(case, queries, keys, dtype)
        options["key_padding_mask"] = hiding(case, batch, keys, dtype)
    return case.call(module, query, key, value, **options)


@operators("TransformerEncoderLayer TransformerEncoder TransformerDecoderLayer Transformer")
def transformer(case: Case, name: str) -> str:
    heads, width, batch, dtype = sizes_of_layer(case)
    is_first = case.chance(0.7)
    kind = "TransformerEncoderLayer" if name == "TransformerEncoder" else name
    depths = [1, 2] * (name == "Transformer")
    # The CPU's dropout follows the strides of its input, which depend on the processor.
    settings = *depths, 2 * width, case.pick(0.0, 0.25 * case.on_gpu), f"batch_first={is_first}"
    text = case.call(kind, width, heads, *settings, activation="'gelu'", norm_first=True)
    if name == "TransformerEncoder":
        text = f"{name}(nn.{text}, 2, enable_nested_tensor={not case.on_gpu})"
    module = layer(case, dtype, text)
    count = min(length(case), 333)
    inputs = [sequences(case, batch, count, width, dtype, is_first)]
    side = "src"
    if "Encoder" not in name:
        inputs.append(sequences(case, batch, count, width, dtype, is_first))
        side = "tgt"
    options: dict[str, object] = {f"{side}_key_padding_mask": hiding(case, batch, count, dtype)}
    hint = "is_causal" if side == "src" else "tgt_is_causal"
    if case.chance(0.5):
        # Without the hint, the choice of kernel would depend on values.
        causal = f"nn.Transformer.generate_square_subsequent_mask({count}, DEVICE, torch.{dtype})"
        keyword = "mask" if name == "TransformerEncoder" else f"{side}_mask"
        return case.call(
            module, *inputs, f"{keyword}={causal}", f"{hint}={case.chance(0.5)}", **options
        )
    return case.call(module, *inputs, **options)


@operators("_addmm_activation")
def product_with_activation(case: Case, name: str) -> str:
    dtype = case.dtype(TYPES)
    rows, inner, columns = (case.size(empty=False, most=512) for _ in range(3))
    shapes = (columns,), (rows, inner), (inner, columns)
    operands = [case.tensor(shape, dtype, layout="contiguous", grad=False) for shape in shapes]
    return case.call(f"torch.{name}", *operands, use_gelu=True)


@operators("lstm_cell gru_cell")
def cell(case: Case, name: str) -> str:
    dtype = case.dtype(TYPES if case.on_gpu else ["float32"])
    batch = (case.size(empty=False, most=512),) * case.chance(0.8)
    taken, width = (case.size(empty=False, most=512) for _ in range(2))
    kind = "LSTMCell" if name == "lstm_cell" else "GRUCell"
    module = layer(case, dtype, case.call(kind, taken, width, bias=False))
    source = case.tensor((*batch, taken), dtype)
    return f"{module}({source}, {module}({source}))"

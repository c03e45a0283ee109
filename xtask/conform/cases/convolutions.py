"""Convolutions, pooling, resizing and batch normalisation."""

from case import Case, Shape, Variable, operators

IMPORTS = "import torch.nn.functional as F"
TYPES = ("float32", "float32", "float16", "float16", "bfloat16", "float64")


def dims_of(name: str) -> int:
    return int(next(filter(str.isdigit, name)))


def extent(case: Case, dims: int, least: int = 1) -> Shape:
    large = ((7, 64, 1000), (7, 14, 28, 33), (4, 9))[dims - 1]
    sizes = large if case.large else (1, 2, 3, 4, 5)[: 6 - dims]
    return tuple(max(case.pick(*sizes), least) for _ in range(dims))


def batch_size(case: Case) -> int:
    return case.pick(1, 2, 16) if case.large else case.integer(1, 2)


def channel_count(case: Case) -> int:
    return case.pick(1, 3, 16, 32, 128, 512) if case.large else case.integer(1, 4)


def images(case: Case, shape: Shape, dtype: str) -> Variable:
    """Often with channels last. On the CPU, only images: volumes there depend on the processor."""
    formats = {4: "channels_last", 5: "channels_last_3d"}
    if len(shape) == 5 and not case.on_gpu:
        return case.tensor(shape, dtype, layout="contiguous")
    if len(shape) not in formats or case.chance(0.65):
        return case.tensor(shape, dtype)
    source = case.tensor(shape, dtype, layout="contiguous")
    moved = case.let(f"{source}.to(memory_format=torch.{formats[len(shape)]})")
    return Variable(moved, shape, dtype)


def dtype_for(case: Case) -> str:
    return case.dtype(TYPES if case.on_gpu else ("float32", "float64"))


def sample_or_batch(case: Case, dims: int, least: int = 1, channels: int = 0) -> Variable:
    case.line(IMPORTS)
    batch = (batch_size(case),) * case.chance(0.85)
    shape = *batch, channels or channel_count(case), *extent(case, dims, least)
    return images(case, shape, dtype_for(case))


def each(case: Case, dims: int, *options: int) -> object:
    return (
        case.pick(*options) if case.chance(0.7) else tuple(case.pick(*options) for _ in range(dims))
    )


@operators("conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d")
def convolution(case: Case, name: str) -> str:
    dims = dims_of(name)
    is_depthwise = case.chance(0.3)
    groups = channel_count(case) if is_depthwise else case.pick(1, 1, 1, 2)
    taken = 1 if is_depthwise else min(channel_count(case), 32)
    made = case.pick(1, 1, 2) if is_depthwise else min(channel_count(case), 32)
    if case.on_gpu and groups > 16 and "transpose" in name:
        groups = 4
    taps = case.pick(1, 2, 3, 3, 5 if case.large else 1)
    source = sample_or_batch(case, dims, max(taps, 3 * ("transpose" in name)), groups * taken)
    channels = (groups * taken, made) if "transpose" in name else (groups * made, taken)
    weight = images(case, (*channels, *[taps] * dims), source.dtype)
    bias = case.tensor((groups * made,), source.dtype) if case.chance(0.6) else None
    options = {"stride": each(case, dims, 1, 2), "padding": each(case, dims, 0, 1)}
    options["dilation"] = each(case, dims, 1, 1, 1, 2)
    if "transpose" in name:
        options["output_padding"] = case.pick(0, 0, 1)
    elif case.chance(0.2):
        options |= {"padding": case.pick("'same'", "'same'", "'valid'"), "stride": 1}
    return case.call(f"F.{name}", source, weight, bias, f"groups={groups}", **options)


@operators("max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d")
@operators("max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices")
def pooling(case: Case, name: str) -> str:
    dims = dims_of(name)
    source = sample_or_batch(case, dims, 3)
    options = {
        "stride": each(case, dims, 1, 2),
        "padding": each(case, dims, 0, 1),
        "ceil_mode": True,
    }
    if name.startswith("max"):
        options["dilation"] = case.pick(1, 1, 2 if source.shape[-1] > 4 and dims == 1 else 1)
    else:
        options["count_include_pad"] = False
        options |= {"divisor_override": 3} if dims > 1 and case.chance(0.3) else {}
    function, wanted, _ = name.partition("_with_indices")
    indices = ["return_indices=True"] * bool(wanted)
    return case.call(f"F.{function}", source, each(case, dims, 2, 3), *indices, **options)


@operators("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
@operators("adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_pooling(case: Case, name: str) -> str:
    dims = dims_of(name)
    options = {"return_indices": True} if "max" in name else {}
    return case.call(f"F.{name}", sample_or_batch(case, dims), each(case, dims, 1, 2, 3), **options)


@operators("interpolate")
def interpolate(case: Case, name: str) -> str:
    case.line(IMPORTS)
    dims = case.pick(1, 2, 2, 2, 3)
    smooth = case.pick(*(["linear"], ["bilinear", "bicubic"], ["trilinear"])[dims - 1])
    mode = case.pick("nearest", "nearest-exact", "area", smooth, smooth, smooth)
    shape = batch_size(case), channel_count(case), *extent(case, dims, 2)
    source = images(case, shape, dtype_for(case))
    options: dict[str, object] = {"align_corners": True} if mode == smooth else {}
    if mode == smooth and dims == 2:
        options["antialias"] = True
    amount = f"size={each(case, dims, 1, 2, 3, 7)}"
    if case.chance(0.6):
        amount = f"scale_factor={case.pick(0.5, 1, 1.5, 2, 2)}"
        options["recompute_scale_factor"] = True
    return case.call(f"F.{name}", source, amount, f"mode={mode!r}", **options)


@operators("pixel_shuffle pixel_unshuffle")
def shuffling(case: Case, name: str) -> str:
    factor = case.pick(1, 2, 2)
    channels, height, width = channel_count(case), *extent(case, 2)
    if name == "pixel_shuffle":
        shape = channels * factor**2, height, width
    else:
        shape = channels, height * factor, width * factor
    batch = (case.integer(1, 2),) * case.pick(0, 1, 1, 1, 2)
    return f"torch.{name}({images(case, (*batch, *shape), dtype_for(case))}, {factor})"


@operators("im2col col2im")
def patches(case: Case, name: str) -> str:
    source = sample_or_batch(case, 2, 3)
    settings = (
        f"{each(case, 2, 1, 2, 3)}, padding={each(case, 2, 0, 1)}, stride={each(case, 2, 1, 2)}"
    )
    columns = f"F.unfold({source}, {settings})"
    return columns if name == "im2col" else f"F.fold({columns}, {source.shape[-2:]}, {settings})"


@operators("batch_norm instance_norm")
def over_channels(case: Case, name: str) -> str:
    case.line(IMPORTS)
    dims = case.pick(1, 2, 2, 2, 3, 0 if name == "batch_norm" else 2)
    rest = extent(case, dims, 2) if dims else ()
    batch = batch_size(case) if dims else case.pick(2, 5, 4096 if case.large else 3)
    source = images(case, (batch, channel_count(case), *rest), dtype_for(case))
    is_half = source.dtype in ("float16", "bfloat16")
    dtype = "float32" if is_half and case.chance(0.7) else source.dtype
    shape = source.shape[1:2]
    running: list[Variable | None] = [None, None]
    if case.chance(0.8):
        running = [
            case.tensor(shape, dtype, layout="contiguous", grad=False, low=0.5, writable=True)
            for _ in running
        ]
    is_affine = case.chance(0.8)
    parameters = [
        case.tensor(shape, dtype, layout="contiguous") if is_affine else None for _ in "wb"
    ]
    measures = running[0] is None or case.chance(0.7)
    return f"F.{name}({source}, {running[0]}, {running[1]}, *{parameters}, {measures}, 0.25, 0.01)"

"""The layers, losses and initialisers of `torch.nn`."""

from case import FLOATS, Case, Mode, operators

IMPORTS = "from torch import nn; import torch.nn.functional as F; torch.manual_seed(7)"
REDUCTIONS = ("'mean'", "'mean'", "'sum'", "'none'")


def built(case: Case, dtype: str, name: str, *arguments: object, **optional: object) -> str:
    """Makes a module on the host and moves it. Its repr and gradients are shown at the end."""
    case.line(IMPORTS)
    module = case.let(
        f"{case.call(f'nn.{name}', *arguments, **optional)}.to(DEVICE, torch.{dtype})"
    )
    case.shown += [f"repr({module})", f"[p.grad for p in {module}.parameters()]"]
    return module


def width(case: Case) -> int:
    return case.size(empty=False, most=512)


def batch(case: Case, least: int = 0) -> tuple[int, ...]:
    return tuple(case.size(empty=False, most=130) for _ in range(case.integer(least, 2)))


@operators("Linear")
def linear(case: Case, name: str) -> str:
    source = case.tensor((*batch(case), width(case)), FLOATS)
    return f"{built(case, source.dtype, name, source.shape[-1], width(case), bias=False)}({source})"


@operators("Bilinear")
def bilinear(case: Case, name: str) -> str:
    left = case.tensor((*batch(case), case.size(empty=False, most=33)), FLOATS)
    right = case.tensor((*left.shape[:-1], case.size(empty=False, most=33)), left.dtype)
    sizes = left.shape[-1], right.shape[-1], case.integer(1, 4)
    return f"{built(case, left.dtype, name, *sizes, bias=False)}({left}, {right})"


@operators("Embedding")
def embedding(case: Case, name: str) -> str:
    rows = width(case)
    padding = case.integer(-rows, rows - 1)
    module = built(case, case.dtype(FLOATS), name, rows, width(case), padding_idx=padding)
    return f"{module}({case.index(batch(case), rows)})"


@operators("LayerNorm RMSNorm")
def normalisation(case: Case, name: str) -> str:
    source = case.tensor((*batch(case), width(case) + 2), FLOATS)
    bias = {"bias": False} if name == "LayerNorm" else {}
    affine = case.chance(0.5)
    size = source.shape[-1]
    module = built(case, source.dtype, name, size, eps=1e-3, elementwise_affine=affine, **bias)
    return case.call(module, source)


@operators("GroupNorm")
def group_norm(case: Case, name: str) -> str:
    groups = case.integer(1, 3)
    source = case.tensor((case.integer(1, 3), groups * 3, *batch(case)), FLOATS)
    return f"{built(case, source.dtype, name, groups, groups * 3, affine=False)}({source})"


ACTIVATIONS: dict[str, dict[str, object]] = {
    **{name: {"inplace": True} for name in ("ReLU", "ReLU6", "SELU", "SiLU", "Mish")},
    **{name: {"inplace": True} for name in ("Hardsigmoid", "Hardswish")},
    **{name: {"alpha": 0.5, "inplace": True} for name in ("ELU", "CELU")},
    **{
        name: {} for name in ("Sigmoid", "LogSigmoid", "Tanh", "Tanhshrink", "Softsign", "Identity")
    },
    **{name: {"lambd": 1.0} for name in ("Hardshrink", "Softshrink")},
    **{name: {"dim": -1} for name in ("Softmax", "Softmin", "LogSoftmax", "GLU")},
    **{name: {"p": 0.25, "inplace": True} for name in ("Dropout", "Dropout1d", "Dropout2d")},
    "AlphaDropout": {"p": 0.25},
    "LeakyReLU": {"negative_slope": 0.25, "inplace": True},
    "PReLU": {"init": 0.5},
    "Hardtanh": {"min_val": -2.0, "max_val": 0.5, "inplace": True},
    "GELU": {"approximate": "'tanh'"},
    "Softplus": {"beta": 2.0, "threshold": 3.0},
    "Flatten": {"start_dim": 0},
}


@operators(" ".join(ACTIVATIONS))
def activation(case: Case, name: str) -> str:
    source = case.tensor((*batch(case, 1), 2 * width(case)), FLOATS, writable=True)
    return f"{built(case, source.dtype, name, **ACTIVATIONS[name])}({source})"


@operators("F.normalize F.gumbel_softmax")
def functions(case: Case, name: str) -> str:
    case.line(IMPORTS)
    source = case.tensor((*batch(case, 1), width(case)), "float32")
    options = {"p": 1.0} if name == "F.normalize" else {"tau": 0.5, "hard": True}
    return case.call(name, source, dim=case.dim(source.shape), **options)


@operators("CosineSimilarity PairwiseDistance")
def distances(case: Case, name: str) -> str:
    left = case.tensor((width(case), width(case)), "float32")
    return (
        f"{built(case, left.dtype, name, eps=1e-4)}({left}, {case.tensor(left.shape, left.dtype)})"
    )


PAIRED: dict[str, dict[str, object]] = {
    "MSELoss": {},
    "L1Loss": {},
    "SmoothL1Loss": {"beta": 0.5},
    "HuberLoss": {"delta": 0.5},
    "BCELoss": {},
    "BCEWithLogitsLoss": {"pos_weight": "torch.tensor([2.0])", "weight": "torch.tensor([0.5])"},
    "KLDivLoss": {"log_target": True},
    "SoftMarginLoss": {},
    "MultiLabelSoftMarginLoss": {"weight": "torch.tensor([0.5])"},
}


@operators(" ".join(PAIRED))
def paired_loss(case: Case, name: str) -> str:
    source = case.tensor((*batch(case), width(case)), FLOATS, low=0.1, high=0.9)
    target = case.tensor(source.shape, source.dtype, low=0.1, high=0.9, grad=False)
    reduction = case.pick(*REDUCTIONS, *["'batchmean'"] * (name == "KLDivLoss"))
    module = built(case, source.dtype, name, reduction=reduction, **PAIRED[name])
    return case.call(module, source, target)


@operators("F.mse_loss F.l1_loss F.huber_loss")
def weighted_loss(case: Case, name: str) -> str:
    case.line(IMPORTS)
    source = case.tensor((*batch(case), width(case)), "float32")
    target = case.tensor(source.shape, source.dtype)
    weight = case.tensor(source.shape, source.dtype, low=0.5, grad=False)
    return case.call(name, source, target, f"weight={weight}", reduction=case.pick(*REDUCTIONS))


@operators("CrossEntropyLoss NLLLoss")
def class_loss(case: Case, name: str) -> str:
    logits = case.tensor((width(case), width(case)), FLOATS)
    samples, classes = logits.shape
    options: dict[str, object] = {"weight": f"torch.full(({classes},), 0.5)"}
    if name == "CrossEntropyLoss":
        options["label_smoothing"] = 0.125
    # With weights and smoothing, PyTorch counts the samples that are not ignored.
    # A null GPU finds none.
    fixed = [f"ignore_index={0 if case.on_gpu else case.pick(-100, 1)}"]
    module = built(case, logits.dtype, name, *fixed, reduction=case.pick(*REDUCTIONS), **options)
    return f"{module}({logits}, {case.index((samples,), classes)})"


@operators("MarginRankingLoss HingeEmbeddingLoss CosineEmbeddingLoss TripletMarginLoss")
def margin_loss(case: Case, name: str) -> str:
    shape = width(case), width(case)
    count = {"HingeEmbeddingLoss": 1, "TripletMarginLoss": 3}.get(name, 2)
    inputs = [case.tensor(shape, "float32") for _ in range(count)]
    swap = {"swap": True} if count == 3 else {}
    if count < 3:
        labelled = shape[:1] if name == "CosineEmbeddingLoss" else shape
        signs = case.tensor(
            labelled, "float32", grad=False, values=lambda n: case.random.choices((-1, 1), k=n)
        )
        inputs.append(signs)
    module = built(case, "float32", name, margin=0.5, reduction=case.pick(*REDUCTIONS), **swap)
    return case.call(module, *inputs)


@operators("GaussianNLLLoss")
def gaussian_loss(case: Case, name: str) -> str:
    mean = case.tensor((width(case), width(case)), "float32")
    target = case.tensor(mean.shape, mean.dtype)
    shape = case.pick(mean.shape, mean.shape[:1], (mean.shape[0], 1))
    variance = 0.5 if case.chance(0.2) else case.tensor(shape, mean.dtype, low=0.25)
    module = built(case, mean.dtype, name, full=True, reduction=case.pick(*REDUCTIONS))
    return case.call(module, mean, target, variance)


INITIALISERS: dict[str, dict[str, object]] = {
    "init.uniform_": {"a": -2.0},
    "init.normal_": {"std": 0.5},
    "init.eye_": {},
    "init.xavier_uniform_": {"gain": "nn.init.calculate_gain('tanh')"},
    "init.xavier_normal_": {"gain": "nn.init.calculate_gain('leaky_relu', 0.2)"},
    "init.kaiming_uniform_": {"a": 0.5, "mode": "'fan_out'"},
    "init.kaiming_normal_": {"nonlinearity": "'relu'", "mode": "'fan_out'"},
}


@operators(" ".join(INITIALISERS))
def initialiser(case: Case, name: str) -> str:
    case.line(IMPORTS)
    target = case.tensor(case.shape(1, 3), FLOATS, writable=True, grad=False)
    return case.call(f"nn.{name}", target, **INITIALISERS[name])


@operators("init.trunc_normal_", only=Mode.VALUES)
def truncated(case: Case, name: str) -> str:
    case.line(IMPORTS)
    target = case.tensor(case.shape(1, 3), "float32", writable=True, grad=False)
    return case.call(f"nn.{name}", target, std=0.5, a=case.pick(-0.5, 1.0))

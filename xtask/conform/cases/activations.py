"""Activation functions and dropout."""

from case import FLOATS, NUMBERS, Case, operators

# Each function's place, and its keywords with the values to try.
FUNCTIONS: dict[str, tuple[str, dict[str, tuple[object, ...]]]] = {
    "relu": ("torch", {}),
    "selu": ("torch", {}),
    "celu": ("torch", {"alpha": (0.5, 2.0)}),
    "hardshrink": ("torch", {"lambd": (0.25, 1)}),
    "relu6": ("torch._C._nn", {}),
    "silu": ("torch._C._nn", {}),
    "mish": ("torch._C._nn", {}),
    "hardswish": ("torch._C._nn", {}),
    "hardsigmoid": ("torch._C._nn", {}),
    "log_sigmoid": ("torch._C._nn", {}),
    "gelu": ("torch._C._nn", {"approximate": ('"tanh"',)}),
    "leaky_relu": ("torch._C._nn", {"negative_slope": (0.25, 0, -0.5)}),
    "hardtanh": ("torch._C._nn", {"min_val": (-2, 0.5), "max_val": (1, 2.5)}),
    "elu": ("torch._C._nn", {"alpha": (0.5, 2), "scale": (1.5,), "input_scale": (0.5,)}),
    "softplus": ("torch._C._nn", {"beta": (0.5, 2), "threshold": (1, 20)}),
    "softshrink": ("torch._C._nn", {"lambd": (0.25, 1)}),
}
IN_PLACE = "relu_ selu_ celu_ relu6_ silu_ mish_ hardswish_ hardsigmoid_ gelu_ leaky_relu_ elu_"


@operators(f"{' '.join(FUNCTIONS)} {IN_PLACE} hardtanh_")
def activation(case: Case, name: str) -> str:
    place, keywords = FUNCTIONS[name.rstrip("_")]
    source = case.tensor(dtype=(*FLOATS, *NUMBERS), writable=name.endswith("_"), low=-4, high=4)
    chosen = {keyword: case.pick(*values) for keyword, values in keywords.items()}
    return case.call(f"{place}.{name}", source, **chosen)


@operators("threshold threshold_")
def threshold(case: Case, name: str) -> str:
    source = case.tensor(dtype=NUMBERS, writable=name.endswith("_"))
    return f"torch.{name}({source}, {case.scalar(source.dtype)}, {case.scalar(source.dtype)})"


@operators("glu")
def glu(case: Case, name: str) -> str:
    shape = list(case.shape(1))
    dim = case.dim(tuple(shape))
    shape[dim] += shape[dim] % 2 * case.chance(0.9)
    return f"torch._C._nn.{name}({case.tensor(tuple(shape), FLOATS)}, {dim})"


@operators("prelu")
def prelu(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS)
    weight = case.tensor(case.pick((1,), source.shape[1:2]), source.dtype)
    return f"torch.{name}({source}, {weight})"


@operators(
    "dropout dropout_ feature_dropout feature_dropout_ alpha_dropout alpha_dropout_ "
    "feature_alpha_dropout feature_alpha_dropout_"
)
def dropout(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS, writable=name.endswith("_"))
    case.line(f"torch.manual_seed({case.integer(0, 99)})")
    return f"torch.{name}({source}, {case.pick(0.1, 0.5, 0.5, 0.75, 0, 1)}, {case.chance(0.9)})"

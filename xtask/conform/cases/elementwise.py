"""Operators that compute each element from the same element of their inputs."""

from collections.abc import Sequence

from case import ALL_TYPES, FLOATS, INTEGERS, NUMBERS, Case, Variable, operators

WHOLE = (*INTEGERS, "bool")
WIDE_FLOATS = ("float32", "float64")
# Where a function is defined and tame enough to compare in 16 bits.
DOMAINS = {
    "sqrt rsqrt log log2 log10 log1p reciprocal": (0.25, 3.0),
    "asin acos atanh erfinv tan": (-0.875, 0.875),
    "acosh": (1.125, 3.0),
    "logit": (0.125, 0.875),
}


def applied(case: Case, name: str, first: Variable, *rest: object, **optional: object) -> str:
    """A call as a function, as a method, or into a tensor that is given."""
    if name.endswith("_") or case.chance(0.4):
        return case.call(f"{first}.{name}", *rest, **optional)
    call = case.call(f"torch.{name}", first, *rest, **optional)
    if not case.differentiates and case.chance(0.5):
        shape = case.pick(first.shape, (0,))
        out = case.tensor(shape, case.pick(first.dtype, "float32"), writable=True)
        return f"{call[:-1]}, out={out})"
    return call


def partner(
    case: Case,
    first: Variable,
    among: Sequence[str] = ALL_TYPES,
    low: float = -3,
    high: float = 3,
) -> Variable:
    """A second input that broadcasts with the first."""
    dtype = first.dtype if case.chance(0.6) and first.dtype in among else among
    if case.chance(0.05):
        return case.tensor((), dtype, low=low, high=high, device="cpu")
    return case.tensor(case.broadcastable(first.shape), dtype, low=low, high=high)


def operand(
    case: Case,
    first: Variable,
    among: Sequence[str] = ALL_TYPES,
    low: float = -3,
    high: float = 3,
) -> object:
    if case.chance(0.3):
        return case.scalar(case.pick(*among), low, high)
    return partner(case, first, among, low, high)


def subject(
    case: Case, name: str, among: Sequence[str] = ALL_TYPES, low: float = -3, high: float = 3
) -> Variable:
    return case.tensor(dtype=among, low=low, high=high, writable=name.endswith("_"))


def both_forms(names: str) -> str:
    return " ".join(f"{name} {name}_" for name in names.split())


@operators(
    both_forms(
        "neg abs sign sgn reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sigmoid erf "
        "erfc erfinv sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh floor ceil trunc "
        "round frac square deg2rad rad2deg logit nan_to_num logical_not bitwise_not"
    )
)
def unary(case: Case, name: str) -> str:
    # PyTorch's gradient of `sgn` is a tensor of zeros with no memory, and ours has memory.
    case.differentiates &= not name.startswith("sgn")
    bounds = (bounds for names, bounds in DOMAINS.items() if name.rstrip("_") in names.split())
    low, high = next(bounds, (-3, 3))
    among = FLOATS if high < 1 else WHOLE if name.startswith("bitwise") else ALL_TYPES
    source = subject(case, name, among, low, high)
    if name.startswith("round") and source.dtype in WIDE_FLOATS:
        return applied(case, name, source, decimals=case.integer(-1, 2))
    if name.startswith("logit"):
        return applied(case, name, source, eps=0.25)
    return applied(case, name, source)


@operators("isnan isinf isfinite isposinf isneginf signbit isreal angle positive")
def classes(case: Case, name: str) -> str:
    special = [float("nan"), float("inf"), -float("inf"), 0.0, -1.5, 2.0]
    if case.chance(0.3) or name == "signbit":
        return f"torch.{name}({case.tensor()})"
    source = case.tensor(dtype=FLOATS, values=lambda count: case.random.choices(special, k=count))
    return f"torch.{name}({source})"


@operators(both_forms("add sub") + " rsub")
def scaled(case: Case, name: str) -> str:
    first = subject(case, name)
    other = operand(case, first)
    if name == "rsub":
        return case.call("torch.rsub", first, other, alpha=case.integer(1, 3))
    return applied(case, name, first, other, alpha=case.pick(2, 2, 1, 0.5))


@operators(both_forms("mul eq ne lt le gt ge clamp_min clamp_max copysign"))
def binary(case: Case, name: str) -> str:
    first = subject(case, name)
    return applied(case, name, first, operand(case, first))


@operators(both_forms("logical_and logical_or logical_xor"))
def logical(case: Case, name: str) -> str:
    first = subject(case, name)
    return applied(case, name, first, partner(case, first))


@operators("maximum minimum fmax fmin logaddexp " + both_forms("atan2 hypot"))
def of_two_tensors(case: Case, name: str) -> str:
    first = subject(case, name)
    return applied(case, name, first, partner(case, first))


@operators(both_forms("div floor_divide remainder fmod xlogy"))
def division(case: Case, name: str) -> str:
    first = subject(case, name, NUMBERS)
    other = operand(case, first, NUMBERS, 1, 3)
    if name.startswith("div"):
        mode = case.pick('"floor"', '"trunc"', "None")
        return applied(case, name, first, other, rounding_mode=mode)
    return applied(case, name, first, other)


@operators(both_forms("pow"))
def powers(case: Case, name: str) -> str:
    first = subject(case, name, NUMBERS, 0, 2)
    if name == "pow" and case.chance(0.25):
        return f"torch.pow({case.pick(0, 1, 2, 0.5, 10000.0)}, {first})"
    exponent = case.pick(0, 1, 2, 3, 0.5, -0.5, -1, 1.5, *[partner(case, first, NUMBERS, 0, 2)] * 5)
    return applied(case, name, first, exponent)


@operators(both_forms("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift"))
def bits(case: Case, name: str) -> str:
    first = subject(case, name, WHOLE)
    return applied(case, name, first, operand(case, first, WHOLE, 0, 9))


@operators(both_forms("clamp"))
def clamps(case: Case, name: str) -> str:
    first = subject(case, name, NUMBERS)
    if case.chance(0.5):
        return applied(case, name, first, min=case.pick(-1, -0.5, 1), max=case.pick(1, 0.5))
    low, high = (partner(case, first, NUMBERS, -1, 1) for _ in range(2))
    return applied(case, name, first, *case.pick((low, high), (low, high), (low,), (None, high)))


@operators("where")
def choice(case: Case, name: str) -> str:
    model = case.tensor()
    condition = partner(case, model, ("bool",))
    sides = [case.pick(model, model, 1.5), operand(case, model)]
    case.random.shuffle(sides)
    return case.call(f"torch.{name}", condition, *sides)


@operators(both_forms("masked_fill"))
def masked_fill(case: Case, name: str) -> str:
    first = subject(case, name)
    mask = case.tensor(case.broadcastable(first.shape), "bool")
    # A tensor's gradient takes memory by the mask's values, which a null GPU lacks.
    tensor = case.tensor((), first.dtype, grad=False if case.on_gpu else None)
    return f"{first}.{name}({mask}, {case.pick(case.scalar(first.dtype), tensor)})"


@operators(both_forms("lerp addcmul addcdiv"))
def blends(case: Case, name: str) -> str:
    first = subject(case, name, FLOATS)
    among = (first.dtype,) if name.startswith("lerp") else FLOATS
    second = case.tensor(case.broadcastable(first.shape), among)
    third = case.tensor(case.broadcastable(first.shape), among, low=0.5)
    if name.startswith("lerp"):
        return applied(case, name, first, second, case.pick(third, 0.25, 0.75))
    return applied(case, name, first, second, third, value=case.scalar())


@operators("isclose")
def closeness(case: Case, name: str) -> str:
    first = case.tensor()
    second = case.tensor(case.broadcastable(first.shape), first.dtype)
    return case.call(f"torch.{name}", first, second, rtol=0.5, atol=0.25, equal_nan=True)


@operators("result_type")
def result_type(case: Case, name: str) -> str:
    first = case.tensor()
    return f"torch.{name}({first}, {operand(case, first)})"


@operators("promote_types")
def promote_types(case: Case, name: str) -> str:
    among = (*ALL_TYPES, "complex64", "complex128")
    return f"torch.{name}(torch.{case.pick(*among)}, torch.{case.pick(*among)})"


@operators("expit")
def special(case: Case, name: str) -> str:
    return f"torch.special.{name}({case.tensor()})"


ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%", "pow": "**"}
BITS = {"and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>"}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
SYMBOLS = {**ARITHMETIC, **BITS, **COMPARISONS, "div": "/", "truediv": "/"}


def special_methods(prefix: str, *stems: str) -> str:
    return " ".join(f"__{prefix}{stem}__" for stem in stems)


@operators(special_methods("", *ARITHMETIC, *BITS, *COMPARISONS, "div"))
def symbols(case: Case, name: str) -> str:
    stem = name.strip("_")
    among = INTEGERS if stem in BITS else NUMBERS
    first = case.tensor(dtype=among, low=1)
    return f"{first} {SYMBOLS[stem]} {operand(case, first, among, 1, 3)}"


@operators(special_methods("r", *ARITHMETIC, *BITS, "div"))
def reflected(case: Case, name: str) -> str:
    stem = name.strip("_").removeprefix("r")
    among = INTEGERS if stem in BITS else NUMBERS
    number = case.scalar(case.pick(*among), 1, 3)
    return f"{number} {SYMBOLS[stem]} {case.tensor(dtype=among, low=1)}"


@operators(special_methods("i", *ARITHMETIC, *BITS, "truediv"))
def augmented(case: Case, name: str) -> str:
    stem = name.strip("_").removeprefix("i")
    among = INTEGERS if stem in BITS else NUMBERS
    first = case.tensor(dtype=among, low=1, writable=True)
    case.line(f"{first} {SYMBOLS[stem]}= {operand(case, first, among, 1, 3)}")
    return str(first)


@operators("__neg__ __pos__ __abs__ __invert__")
def prefixed(case: Case, name: str) -> str:
    prefix = {"__neg__": "-", "__pos__": "+", "__abs__": "abs", "__invert__": "~"}[name]
    return f"{prefix}({case.tensor()})"


@operators("cfloat cdouble")
def made_complex(case: Case, name: str) -> str:
    return f"torch.view_as_real({case.tensor()}.{name}())"


@operators("conj resolve_conj")
def conjugates(case: Case, name: str) -> str:
    """Of real numbers: PyTorch's conjugate of complex ones is a view, and ours is a copy."""
    return f"{case.tensor()}.{name}()"


@operators("complex polar real imag view_as_real view_as_complex conj_physical")
def complex_parts(case: Case, name: str) -> str:
    real = case.tensor(dtype=WIDE_FLOATS, low=0.25)
    imag = case.tensor(real.shape, real.dtype)
    if name == "view_as_complex":
        pairs = case.tensor((*real.shape, 2), real.dtype)
        return f"torch.view_as_real(torch.view_as_complex({pairs}))"
    number = case.let(f"torch.{'polar' if name == 'polar' else 'complex'}({real}, {imag})")
    if name in ("complex", "polar"):
        return case.pick(f"{number}.abs()", f"{number}.angle()", f"({number} * {number}).real")
    if name == "conj_physical":
        return f"{number}.conj_physical().imag"
    return f"torch.{name}({number})"

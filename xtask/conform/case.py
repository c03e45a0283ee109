"""What a family's file uses to write a random program round one call of an operator."""

import itertools
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal, TypeVar, get_args

T = TypeVar("T")
Shape = tuple[int, ...]
Layout = Literal["contiguous", "transposed", "sliced", "expanded", "offset"]

# A type that is named twice is drawn twice as often.
FLOATS = ("float32", "float32", "float32", "float64", "float16", "bfloat16")
INTEGERS = ("int64", "int64", "int32", "int16", "int8", "uint8")
NUMBERS = FLOATS + FLOATS + INTEGERS
ALL_TYPES = (*NUMBERS, "bool", "bool")
COMMON_LAYOUTS: tuple[Layout, ...] = ("contiguous", "contiguous", "transposed")
TOLERANCES = {"float16": 1e-2, "bfloat16": 6e-2}
LARGE_SIZES = (2, 3, 5, 8, 17, 32, 33, 64, 130, 257, 512, 1000, 1024, 2048, 4099, 50257, 300000)

PRELUDE = """\
import torch

def tensors_in(value):
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, torch.Tensor) else []

def show(label, value):
    if isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            show(f"{label}[{index}]", item)
    elif isinstance(value, torch.Tensor):
        node = value.grad_fn and type(value.grad_fn).__name__
        layout = tuple(value.shape), value.stride(), value.storage_offset()
        print(label, layout, value.dtype, value.device, value.requires_grad, node)
        if DEVICE == "cpu":
            print(label, value.tolist())
    else:
        print(label, value)

def upstream(output, layout):
    shape = tuple(output.shape)
    stored = {"contiguous": shape, "transposed": shape[::-1], "expanded": ()}[layout]
    if DEVICE == "cpu" and stored:
        values = [(index * 7 % 11 - 4) / 4 for index in range(output.numel())]
        grad = torch.tensor(values, dtype=output.dtype).view(stored)
    else:
        grad = torch.ones(stored, dtype=output.dtype, device=output.device)
    if layout == "transposed":
        return grad.as_strided(shape, grad.stride()[::-1])
    return grad if stored == shape else grad.as_strided(shape, (0,) * len(shape))

def backward(result, layout):
    outputs = [tensor for tensor in tensors_in(result) if tensor.requires_grad]
    if outputs:
        torch.autograd.backward(outputs, [upstream(output, layout) for output in outputs])

"""


class Mode(Enum):
    MEMORY = "memory"  # large tensors on the GPU: allocations
    VALUES = "values"  # small tensors on the CPU: values and gradients


@dataclass(frozen=True)
class Variable:
    """A tensor of the program. It prints as its name, in a list or a tuple too."""

    name: str
    shape: Shape
    dtype: str

    def __repr__(self) -> str:
        return self.name


class Case:
    """One program as it is written. The same generator serves both modes."""

    def __init__(self, operator: str, mode: Mode, seed: int) -> None:
        self.random = random.Random(f"{operator} {mode.value} {seed}")
        self.on_gpu = mode is Mode.MEMORY
        self.device = "cuda" if self.on_gpu else "cpu"
        self.tolerance = 1e-4
        self.lines = [f'DEVICE = "{self.device}"']
        self.shown: list[str] = []  # expressions that are printed at the end
        self.numbers = itertools.count()
        self.differentiates = self.chance(0.75)
        self.large = self.on_gpu and self.chance(0.7)
        self.computes = not self.on_gpu

    def needs_values(self) -> None:
        """For an operator that reads a size from the device: keeps its values small and known."""
        self.large = False
        self.computes = True

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def integer(self, low: int, high: int) -> int:
        """Both ends are included."""
        return self.random.randint(low, high)

    def size(self, *, empty: bool = True, most: int = 4099) -> int:
        if self.chance(0.15):
            return 0 if empty and self.chance(0.25) else 1
        sizes = LARGE_SIZES if self.large else (2, 3, 4, 5)
        return self.pick(*[size for size in sizes if size <= most] or [1])

    def shape(self, least: int = 0, most: int = 4, *, empty: bool = True) -> Shape:
        """A shape of `least` to `most` dimensions."""
        rank = self.integer(least, most) or self.integer(least, most)  # fewer are 0-d
        room = 1 << 25 if self.large else 60
        sizes = []
        for _ in range(rank):
            sizes.append(self.size(empty=empty, most=room))
            room //= max(sizes[-1], 1)
        self.random.shuffle(sizes)
        return tuple(sizes)

    def broadcastable(self, shape: Shape) -> Shape:
        """`shape`, or one that expands to it."""
        if self.chance(0.5):
            return shape
        kept = shape[self.integer(0, len(shape)) :] if self.chance(0.5) else shape
        return tuple(1 if self.chance(0.35) else size for size in kept)

    def dim(self, shape: Shape) -> int:
        """A dimension, counted from either end."""
        rank = max(len(shape), 1)
        return self.integer(-rank, rank - 1)

    def dims(self, shape: Shape) -> tuple[int, ...]:
        """One or more different dimensions."""
        rank = max(len(shape), 1)
        chosen = self.random.sample(range(rank), self.integer(1, rank))
        return tuple(dim - rank * self.chance(0.3) for dim in chosen)

    def dtype(self, among: Sequence[str] = ALL_TYPES) -> str:
        """A type's name, without `torch.`."""
        dtype = self.pick(*among)
        self.tolerance = max(self.tolerance, TOLERANCES.get(dtype, 0))
        return dtype

    def scalar(self, dtype: str = "float32", low: float = -3, high: float = 3) -> float:
        """A number that `dtype` holds. Floats are multiples of 1/16, so that ties occur."""
        if dtype == "bool":
            return self.chance(0.5)
        if dtype in INTEGERS:
            least = max(low, 0) if dtype == "uint8" else low
            return self.integer(math.ceil(least), math.floor(high))
        return self.integer(math.ceil(low * 16), math.floor(high * 16)) / 16

    def tensor(
        self,
        shape: Shape | None = None,
        dtype: str | Sequence[str] = ALL_TYPES,
        *,
        layout: Layout | None = None,
        grad: bool | None = None,
        low: float = -3,
        high: float = 3,
        values: Callable[[int], Sequence[float]] | None = None,
        writable: bool = False,
        device: str | None = None,
    ) -> Variable:
        """Adds an input. Whatever is left out is drawn.

        On the GPU it holds zeros. On the CPU it holds numbers from `low` to `high`, or
        `values(count)` in row-major order. A `writable` one may be changed in place: it is no leaf
        of the graph, its elements do not overlap, and it is printed at the end.
        """
        shape = self.shape() if shape is None else tuple(shape)
        dtype = self.dtype([dtype] if isinstance(dtype, str) else dtype)
        if layout is None:
            layout = self.layout(overlapping=not (writable or values))
        if grad is None:
            grad = self.differentiates and self.chance(0.8)
        grad = grad and dtype in FLOATS
        strides, offset = self.strides(shape, layout)
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
        stored = offset + span if math.prod(shape) else offset
        options = f'dtype=torch.{dtype}, device="{device or self.device}"'
        if self.on_gpu:
            source = f"torch.zeros({shape if layout == 'contiguous' else stored}, {options})"
        else:
            numbers = [self.scalar(dtype, low, high) for _ in range(stored)]
            if values:
                indices = itertools.product(*map(range, shape))
                for index, value in zip(indices, values(math.prod(shape)), strict=True):
                    steps = zip(index, strides, strict=True)
                    numbers[offset + sum(i * stride for i, stride in steps)] = value
            source = f"torch.tensor([{', '.join(map(literal, numbers))}], {options})"
        if layout != "contiguous" or not self.on_gpu:
            source += f".as_strided({shape}, {strides}, {offset}).detach()"
        name = self.let(source + ".requires_grad_()" * grad)
        if grad:
            self.shown.append(f"{name}.grad")
        if writable:
            name = self.let(f"{name}.clone()") if grad else name
            self.shown.append(name)
        return Variable(name, shape, dtype)

    def index(self, shape: Shape, bound: int, dtype: str = "int64") -> Variable:
        """Adds a tensor of positions below `bound`."""
        return self.tensor(shape, dtype, low=0, high=max(bound - 1, 0))

    def layout(self, *, overlapping: bool = True) -> Layout:
        drawn: Layout = self.random.choice((*COMMON_LAYOUTS, *get_args(Layout)))
        return drawn if overlapping or drawn != "expanded" else "contiguous"

    def strides(self, shape: Shape, layout: Layout) -> tuple[Shape, int]:
        order = list(reversed(range(len(shape))))
        if layout == "transposed":
            order = self.pick(order[::-1], self.random.sample(order, len(order)))
        odd = self.pick(*order) if order else None
        strides = [0] * len(shape)
        step = 1
        for dim in order:
            if layout == "expanded" and (dim == odd or self.chance(0.3)):
                continue
            gaps = layout == "sliced" and dim == odd
            step *= self.pick(1, 2) if gaps else 1
            strides[dim] = step
            step *= max(shape[dim], 1) + gaps
        return tuple(strides), self.pick(1, 3, 16) if layout == "offset" else 0

    def let(self, expression: str) -> str:
        """Gives `expression` a new variable, and returns its name."""
        name = f"x{next(self.numbers)}"
        self.line(f"{name} = {expression}")
        return name

    def line(self, code: str) -> None:
        self.lines.append(code)

    def call(self, function: str, *arguments: object, **optional: object) -> str:
        """A call's text. Each keyword is passed half of the time; strings are code."""
        chosen = [f"{name}={value}" for name, value in optional.items() if self.chance(0.5)]
        return f"{function}({', '.join([*map(str, arguments), *chosen])})"

    def finish(self, expression: str) -> str:
        """The program: evaluates `expression`, shows it, and runs backward from it if it can."""
        memory = ['print("allocated", torch.cuda.memory_allocated())'] * self.on_gpu
        layout = self.pick("contiguous", "contiguous", "transposed", "expanded")
        ending = [
            f"result = {expression}",
            'show("result", result)',
            *memory,
            f'backward(result, "{layout}")',
            *(f"show({shown!r}, {shown})" for shown in self.shown),
            *memory,
        ]
        return PRELUDE + "\n".join([*self.lines, *ending, ""])


def literal(number: float) -> str:
    return repr(number) if math.isfinite(number) else f'float("{number}")'


Generator = Callable[[Case, str], str]


@dataclass(frozen=True)
class Entry:
    family: str
    operator: str
    generator: Generator
    modes: tuple[Mode, ...]


ENTRIES: list[Entry] = []


def operators(names: str, *, only: Mode | None = None) -> Callable[[Generator], Generator]:
    """Registers a generator for each of the space-separated `names`.

    It is given a case and one name, and returns the expression to test. `only` is for operators
    whose sizes depend on values, which a null GPU lacks, or whose values are not defined.
    """

    def register(generator: Generator) -> Generator:
        family = generator.__module__.rpartition(".")[2]
        modes = (only,) if only else tuple(Mode)
        ENTRIES.extend(Entry(family, name, generator, modes) for name in names.split())
        return generator

    return register

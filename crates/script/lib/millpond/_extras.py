"""What the module `millpond` has in Python: a model to train."""

from __future__ import annotations

import math

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from torch import Tensor

__all__ = ["Transformer"]

# These three are GPT-2's.
_HEAD_WIDTH = 64
_DROPOUT = 0.1
_WEIGHT_SPREAD = 0.02

_OPTIMISERS: dict[str, Any] = {
    "sgd": lambda weights: torch.optim.SGD(weights, lr=1e-2),
    "momentum": lambda weights: torch.optim.SGD(weights, lr=1e-2, momentum=0.9),
    "adam": lambda weights: torch.optim.Adam(weights, lr=3e-4),
}


def _count(name: str, value: int, most: int) -> int:
    if not isinstance(value, int):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not 1 <= value <= most:
        raise ValueError(f"{name} must be between 1 and {most:,}")
    return value


def _choice(name: str, value: str, options: tuple[str, ...]) -> str:
    if str(value).lower() not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}")
    return value.lower()


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int, is_fused: bool, placing: dict[str, Any]) -> None:
        super().__init__()
        self.heads = heads
        self.is_fused = is_fused
        self.qkv = nn.Linear(width, 3 * width, **placing)
        self.projection = nn.Linear(width, width, **placing)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        chance = _DROPOUT if self.training else 0.0
        if self.is_fused:
            mixed = functional.scaled_dot_product_attention(q, k, v, None, chance, is_causal=True)
        else:
            mixed = functional.dropout(_shares(q, k), chance) @ v
        return self.projection(mixed.transpose(1, 2).flatten(2))


def _shares(q: Any, k: Tensor) -> Tensor:
    """How much each token looks at each earlier one: a square for every head."""
    length, width = q.shape[-2:]
    is_ahead = torch.ones(length, length, dtype=torch.bool, device=q.device).triu(1)
    scores = (q / math.sqrt(width)) @ k.transpose(-2, -1)
    return scores.masked_fill_(is_ahead, -math.inf).softmax(-1)


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, is_fused: bool, placing: dict[str, Any]) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, **placing)
        self.attention = _Attention(width, heads, is_fused, placing)
        self.mlp_norm = nn.LayerNorm(width, **placing)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width, **placing),
            nn.GELU("tanh"),
            nn.Linear(4 * width, width, **placing),
        )
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.attention(self.attention_norm(x)))
        return x + self.dropout(self.mlp(self.mlp_norm(x)))


class _Parameters(int):
    """A count that can also be called, as any module's `parameters` is."""

    module: nn.Module

    def __call__(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        return nn.Module.parameters(self.module, recurse)


class Transformer(nn.Module):
    """A model to [train](scenarios.md#the-training-workload), with its weights on the device. The
    defaults are GPT-2's."""

    def __init__(
        self,
        *,
        layers: int = 12,
        width: int = 768,
        heads: int | None = None,
        vocabulary: int = 50257,
        batch: int = 8,
        sequence: int = 1024,
        precision: str = "float32",
        optimiser: str = "adam",
        checkpointing: bool = False,
        flash_attention: bool = False,
    ) -> None:
        super().__init__()
        self.precision = _choice("precision", precision, ("float32", "mixed", "bfloat16"))
        make_optimiser = _OPTIMISERS[_choice("optimiser", optimiser, tuple(_OPTIMISERS))]
        _count("layers", layers, 1000)
        _count("width", width, 2**16)
        if heads is None:
            heads = next(n for n in range(math.ceil(width / _HEAD_WIDTH), 0, -1) if width % n == 0)
        if width % _count("heads", heads, 2**10):
            raise ValueError(f"a width of {width} cannot be shared equally among {heads} heads")
        self.vocabulary = _count("vocabulary", vocabulary, 2**20)
        self.batch = _count("batch", batch, 2**12)
        self.sequence = _count("sequence", sequence, 2**17)
        self.checkpointing = checkpointing

        dtype = torch.bfloat16 if self.precision == "bfloat16" else torch.float32
        placing: dict[str, Any] = {"device": "cuda", "dtype": dtype}
        self.tokens = nn.Embedding(vocabulary, width, **placing)
        self.positions = nn.Embedding(sequence, width, **placing)
        for table in (self.tokens, self.positions):
            nn.init.normal_(table.weight, std=_WEIGHT_SPREAD)
        self.layers = nn.ModuleList(
            _Layer(width, heads, flash_attention, placing) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width, **placing)
        self.optimiser = make_optimiser(nn.Module.parameters(self))
        self._loss: Tensor | None = None

    def forward(self) -> None:
        """Queues the forward pass, on a batch of random tokens."""
        self._loss = None
        text = torch.randint(self.vocabulary, (self.batch, self.sequence + 1), device="cuda")
        with torch.autocast("cuda", torch.bfloat16, enabled=self.precision == "mixed"):
            places = torch.arange(self.sequence, device="cuda")
            x = self.tokens(text[:, :-1]) + self.positions(places)
            for layer in self.layers:
                x = checkpoint(layer, x, use_reentrant=False) if self.checkpointing else layer(x)
            # The table of tokens serves both ends.
            logits = functional.linear(self.norm(x), self.tokens.weight)
            self._loss = functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())

    def backward(self) -> None:
        """Queues the backward pass. Gradients add up until `step`."""
        loss, self._loss = self._loss, None
        if loss is None:
            raise RuntimeError(
                "backward() needs a forward() of its own: the last one's activations are gone"
            )
        loss.backward()

    def step(self) -> None:
        """Queues the optimiser's update, which uses the gradients and frees them."""
        self.optimiser.step()
        self.optimiser.zero_grad()

    @property
    def parameters(self) -> _Parameters:  # type: ignore[override]
        """How many it has. Called, it gives them."""
        count = _Parameters(sum(each.numel() for each in nn.Module.parameters(self)))
        count.module = self
        return count

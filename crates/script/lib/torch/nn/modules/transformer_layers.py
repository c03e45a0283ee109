"""One layer of a transformer's encoder, and one of its decoder."""

from __future__ import annotations

import torch
from torch.nn import functional as F
from torch.nn._multihead import additive
from torch.nn.modules.activation import GELU, ReLU
from torch.nn.modules.dropout import Dropout
from torch.nn.modules.linear import Linear
from torch.nn.modules.module import Module
from torch.nn.modules.multihead import MultiheadAttention, needs_gradient
from torch.nn.modules.normalization import LayerNorm

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from torch import Tensor

    Activation = str | Callable[[Tensor], Tensor]

__all__ = ["TransformerDecoderLayer", "TransformerEncoderLayer"]


class _Layer(Module):
    # Each is followed by a norm and a dropout, as is the feed-forward block after them.
    _attentions: tuple[str, ...]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: Activation = F.relu,
        layer_norm_eps: float = 1e-5,
        batch_first: bool = False,
        norm_first: bool = False,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        shared: dict[str, Any] = {"bias": bias, "device": device, "dtype": dtype}
        for name in self._attentions:
            attention = MultiheadAttention(
                d_model, nhead, dropout, batch_first=batch_first, **shared
            )
            self.add_module(name, attention)
        self.linear1 = Linear(d_model, dim_feedforward, **shared)
        self.dropout = Dropout(dropout)
        self.linear2 = Linear(dim_feedforward, d_model, **shared)
        self.norm_first = norm_first
        blocks = range(1, len(self._attentions) + 2)
        for block in blocks:
            self.add_module(f"norm{block}", LayerNorm(d_model, layer_norm_eps, **shared))
        for block in blocks:
            self.add_module(f"dropout{block}", Dropout(dropout))
        if isinstance(activation, str) and activation not in ("relu", "gelu"):
            raise RuntimeError(f"activation should be relu/gelu, not {activation}")
        self.activation = getattr(F, activation) if isinstance(activation, str) else activation

    def _sa_block(
        self, x: Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask}
        x = self.self_attn(x, x, x, need_weights=False, is_causal=is_causal, **masks)[0]
        return self.dropout1(x)

    def _feed_forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(self.activation(self.linear1(x))))


class TransformerEncoderLayer(_Layer):
    """Self-attention and a feed-forward block, each added to its input and normalised."""

    _attentions = ("self_attn",)

    def _uses_gelu(self) -> bool:
        return self.activation is F.gelu or isinstance(self.activation, GELU)

    def _suits_fused_steps(self, src: Tensor) -> bool:
        return (
            not self.training
            and (
                self._uses_gelu() or self.activation is F.relu or isinstance(self.activation, ReLU)
            )
            and self.self_attn._suits_fused_steps(src)
            and self.norm1.eps == self.norm2.eps
            and not needs_gradient(self.parameters())
        )

    def _is_watched(self) -> bool:
        return any(own._forward_hooks or own._forward_pre_hooks for own in self.modules())

    def forward(
        self,
        src: Tensor,
        src_mask: Tensor | None = None,
        src_key_padding_mask: Tensor | None = None,
        is_causal: bool = False,
    ) -> Tensor:
        padding = additive(src_key_padding_mask, "src_key_padding_mask", src.dtype)
        mask = additive(src_mask, "src_mask", src.dtype)
        if self._suits_fused_steps(src) and not self._is_watched():
            return self._fused(src, self.self_attn._merged(mask, padding, src))
        if self.norm_first:
            x = src + self._sa_block(self.norm1(src), mask, padding, is_causal=is_causal)
            return x + self._ff_block(self.norm2(x))
        x = self.norm1(src + self._sa_block(src, mask, padding, is_causal=is_causal))
        return self.norm2(x + self._ff_block(x))

    def _ff_block(self, x: Tensor) -> Tensor:
        x = self._feed_forward(x)
        return self.dropout2(x)

    def _fused(self, src: Tensor, mask: Tensor | None) -> Tensor:
        """The same with sums in place, and the activation inside the product."""
        if src.numel() == 0:
            return src.clone()
        x = self.norm1(src) if self.norm_first else src
        x = self.self_attn._fused(x, mask, False, True)[0].add_(src)
        middle = x = x if self.norm_first else self.norm1(x)
        x = self.norm2(x) if self.norm_first else x
        x = self._fused_feed_forward(x).add_(middle)
        return x if self.norm_first else self.norm2(x)

    def _fused_feed_forward(self, x: Tensor) -> Tensor:
        first, second = self.linear1, self.linear2
        factors = x.flatten(0, 1), first.weight.t()
        hidden = torch._addmm_activation(first.bias, *factors, use_gelu=self._uses_gelu())
        return torch.addmm(second.bias, hidden, second.weight.t()).view(x.shape)


class TransformerDecoderLayer(_Layer):
    """Self-attention, attention to the encoder's output, and a feed-forward block."""

    _attentions = ("self_attn", "multihead_attn")

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        tgt_key_padding_mask: Tensor | None = None,
        memory_key_padding_mask: Tensor | None = None,
        tgt_is_causal: bool = False,
        memory_is_causal: bool = False,
    ) -> Tensor:
        own = tgt_mask, tgt_key_padding_mask, tgt_is_causal
        across = memory, memory_mask, memory_key_padding_mask, memory_is_causal
        if self.norm_first:
            x = tgt + self._sa_block(self.norm1(tgt), *own)
            x = x + self._mha_block(self.norm2(x), *across)
            return x + self._ff_block(self.norm3(x))
        x = self.norm1(tgt + self._sa_block(tgt, *own))
        x = self.norm2(x + self._mha_block(x, *across))
        return self.norm3(x + self._ff_block(x))

    def _mha_block(
        self, x: Tensor, mem: Tensor, attn_mask: Any, key_padding_mask: Any, is_causal: bool = False
    ) -> Tensor:
        masks = {"attn_mask": attn_mask, "key_padding_mask": key_padding_mask}
        x = self.multihead_attn(x, mem, mem, need_weights=False, is_causal=is_causal, **masks)[0]
        return self.dropout2(x)

    def _ff_block(self, x: Tensor) -> Tensor:
        x = self._feed_forward(x)
        return self.dropout3(x)

"""Attention with its projections."""

from __future__ import annotations

import torch
from torch.backends import mha
from torch.nn import init
from torch.nn._multihead import additive, multi_head_attention_forward
from torch.nn.modules.linear import Linear, new_parameter
from torch.nn.modules.module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from torch import Tensor

__all__ = ["MultiheadAttention"]


class NonDynamicallyQuantizableLinear(Linear):
    """A `Linear`, under the name that PyTorch prints."""


def needs_gradient(tensors: Iterable[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and any(own is not None and own.requires_grad for own in tensors)


class MultiheadAttention(Module):
    """Attention with projections. Unless `need_weights=False`, it keeps the square of weights."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if embed_dim <= 0 or num_heads <= 0:
            raise ValueError(
                "embed_dim and num_heads must be greater than 0, "
                f"got embed_dim={embed_dim} and num_heads={num_heads} instead"
            )
        if embed_dim % num_heads:
            raise AssertionError("embed_dim must be divisible by num_heads")
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.batch_first = batch_first
        self.add_zero_attn = add_zero_attn
        self._qkv_same_embed_dim = is_packed = self.kdim == self.vdim == embed_dim
        for name, shape, wanted in [
            ("in_proj_weight", (3 * embed_dim, embed_dim), is_packed),
            ("q_proj_weight", (embed_dim, embed_dim), not is_packed),
            ("k_proj_weight", (embed_dim, self.kdim), not is_packed),
            ("v_proj_weight", (embed_dim, self.vdim), not is_packed),
            ("in_proj_bias", (3 * embed_dim,), bias),
        ]:
            self.register_parameter(name, new_parameter(shape, device, dtype, wanted))
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self.bias_k = new_parameter((1, 1, embed_dim), device, dtype, add_bias_kv)
        self.bias_v = new_parameter((1, 1, embed_dim), device, dtype, add_bias_kv)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        for weight in self.in_proj_weight, *self._separate_weights():
            if weight is not None:
                init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            init.zeros_(self.in_proj_bias)
            init.zeros_(self.out_proj.bias)
        for extra in self.bias_k, self.bias_v:
            if extra is not None:
                init.xavier_normal_(extra)

    def _separate_weights(self) -> tuple[Any, Any, Any]:
        return self.q_proj_weight, self.k_proj_weight, self.v_proj_weight

    def _packed_parameters(self) -> list[Any]:
        return [self.in_proj_weight, self.in_proj_bias, self.out_proj.weight, self.out_proj.bias]

    def _suits_fused_steps(self, input: Tensor) -> bool:
        """What this layer and the encoder's layer both ask before they take them."""
        return (
            mha.get_fastpath_enabled()
            and input.dim() == 3
            and self.batch_first
            and self._qkv_same_embed_dim
            and self.in_proj_bias is not None
            and self.num_heads % 2 == 0
            and not torch.is_autocast_enabled()
            and not needs_gradient([input, *self._packed_parameters()])
        )

    def _merged(self, mask: Tensor | None, padding: Tensor | None, input: Tensor) -> Tensor | None:
        if mask is None:
            return padding
        batch, length, _ = input.shape
        if mask.dim() == 3:
            mask = mask.view(batch, -1, length, length)
        else:
            mask = mask.view(1, 1, length, length).expand(batch, self.num_heads, -1, -1)
        if padding is None:
            return mask
        return mask + padding.view(batch, 1, 1, length).expand(-1, self.num_heads, -1, -1)

    def _fused(self, input: Tensor, mask: Tensor | None, weights: bool, average: bool) -> Any:
        parameters = self._packed_parameters()
        attend = torch._C._nn._self_attention
        return (*attend(input, self.num_heads, parameters, mask, weights, average), None)[:2]

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> Any:
        has_flags = all(
            own is None or own.dtype == torch.bool for own in (key_padding_mask, attn_mask)
        )
        key_padding_mask = additive(key_padding_mask, "key_padding_mask", query.dtype)
        attn_mask = additive(attn_mask, "attn_mask", query.dtype)
        if (
            not self.training
            and query is key is value
            and has_flags
            and self.bias_k is None
            and not self.add_zero_attn
            and self._suits_fused_steps(query)
            and query.dtype == self.in_proj_weight.dtype
        ):
            merged = self._merged(attn_mask, key_padding_mask, query)
            return self._fused(query, merged, need_weights, average_attn_weights)

        is_swapped = self.batch_first and query.dim() == 3
        if is_swapped:
            query, key, value = _length_first(query, key, value)
        mixed, weights = multi_head_attention_forward(
            query,
            key,
            value,
            self.embed_dim,
            self.num_heads,
            self.in_proj_weight,
            self.in_proj_bias,
            self.bias_k,
            self.bias_v,
            self.add_zero_attn,
            self.dropout,
            self.out_proj.weight,
            self.out_proj.bias,
            self.training,
            key_padding_mask,
            need_weights,
            attn_mask,
            not self._qkv_same_embed_dim,
            *self._separate_weights(),
            average_attn_weights=average_attn_weights,
            is_causal=is_causal,
        )
        return mixed.transpose(1, 0) if is_swapped else mixed, weights


def _length_first(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A key that is the value stays so, since they then share one product."""
    new_query = query.transpose(1, 0)
    if query is key is value:
        return new_query, new_query, new_query
    new_key = key.transpose(1, 0)
    return new_query, new_key, new_key if key is value else value.transpose(1, 0)

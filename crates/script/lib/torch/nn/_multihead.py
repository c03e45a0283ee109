"""The steps of `MultiheadAttention`. A tensor is dropped as soon as PyTorch drops its own."""

from __future__ import annotations

import math

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch import Tensor

_native = torch._C._nn
linear = _native.linear


def additive(mask: Tensor | None, name: str, dtype: torch.dtype) -> Tensor | None:
    """A mask of flags, which mark what to hide, as one that is added to the scores."""
    if mask is None or mask.is_floating_point():
        return mask
    if mask.dtype != torch.bool:
        raise AssertionError(f"only bool and floating types of {name} are supported")
    return torch.zeros_like(mask, dtype=dtype).masked_fill_(mask, -math.inf)


def _check_ranks(inputs: list[Tensor], padding: Tensor | None, mask: Tensor | None) -> None:
    rank, of_key, of_value = (tensor.dim() for tensor in inputs)
    if rank not in (2, 3):
        raise AssertionError(
            f"query should be unbatched 2D or batched 3D tensor but received {rank}-D query tensor"
        )
    start = f"For {'batched' if rank == 3 else 'unbatched'} ({rank}-D) `query`, expected"
    if of_key != rank or of_value != rank:
        raise AssertionError(
            f"{start} `key` and `value` to be {rank}-D but found {of_key}-D and {of_value}-D "
            "tensors respectively"
        )
    if padding is not None and padding.dim() != rank - 1:
        raise AssertionError(
            f"{start} `key_padding_mask` to be `None` or {rank - 1}-D but found "
            f"{padding.dim()}-D tensor instead"
        )
    if mask is not None and mask.dim() not in (2, 3):
        raise AssertionError(
            f"{start} `attn_mask` to be `None`, 2-D or 3-D but found {mask.dim()}-D tensor instead"
        )


def _check_widths(inputs: list[Tensor], width: int, heads: int, is_packed: bool) -> None:
    query, key, value = (tensor.shape for tensor in inputs)
    if query[2] != width:
        raise AssertionError(f"was expecting embedding dimension of {width}, but got {query[2]}")
    if width % heads:
        raise AssertionError(f"embed_dim {width} not divisible by num_heads {heads}")
    if is_packed and key != value:
        raise AssertionError(f"key shape {key} does not match value shape {value}")
    if key[:2] != value[:2]:
        raise AssertionError(
            f"key's sequence and batch dims {key[:2]} do not match value's {value[:2]}"
        )


def _project_together(source: Tensor, weight: Tensor, bias: Tensor | None, count: int) -> Any:
    """One product, and one copy that puts its parts one after another."""
    parts = linear(source, weight, bias).unflatten(-1, (count, -1))
    packed = parts.unsqueeze(0).transpose(0, -2).squeeze(-2).contiguous()
    return [packed[index] for index in range(count)]


def _project_apart(inputs: list[Tensor], weights: Any, bias: Tensor | None) -> list[Tensor]:
    biases = [None] * 3 if bias is None else bias.chunk(3)
    for name, source, weight in zip(("query", "key", "value"), inputs, weights, strict=True):
        wanted = inputs[0].size(-1), source.size(-1)
        if weight.shape != wanted:
            raise AssertionError(
                f"expecting {name} weights shape of {wanted}, but got {weight.shape}"
            )
    return [linear(*three) for three in zip(inputs, weights, biases, strict=True)]


def _project(inputs: list[Tensor], weight: Tensor, bias: Tensor | None) -> list[Tensor]:
    query, key, value = inputs
    if key is not value:
        return _project_apart(inputs, weight.chunk(3), bias)
    if query is key:
        return list(_project_together(query, weight, bias, 3))
    widths = [query.size(-1), 2 * query.size(-1)]
    weights = weight.split(widths)
    biases = [None, None] if bias is None else bias.split(widths)
    return [linear(query, weights[0], biases[0]), *_project_together(key, weights[1], biases[1], 2)]


def _for_each_head(mask: Tensor, wanted: tuple[int, int, int]) -> Tensor:
    rank = mask.dim()
    if mask.shape != wanted[-rank:]:
        raise RuntimeError(
            f"The shape of the {rank}D attn_mask is {mask.shape}, but should be {wanted[-rank:]}."
        )
    return mask.unsqueeze(0) if rank == 2 else mask


def _padding_for_each_head(padding: Tensor, batch: int, heads: int, keys: int) -> Tensor:
    for dim, (size, wanted) in enumerate(zip(padding.shape, (batch, keys), strict=True)):
        if size != wanted:
            raise AssertionError(
                f"Expected key_padded_mask.shape[{dim}] to be {wanted}, but got {size}"
            )
    return padding.view(batch, 1, 1, keys).expand(-1, heads, -1, -1).reshape(batch * heads, 1, keys)


def _one_more(mask: Tensor | None) -> Tensor | None:
    return None if mask is None else _native.pad(mask, (0, 1))


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Any,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`MultiheadAttention` as a function, on tensors of length × batch × width."""
    inputs = [query, key, value]
    _check_ranks(inputs, key_padding_mask, attn_mask)
    is_batched = query.dim() == 3
    if not is_batched:
        inputs = [tensor.unsqueeze(1) for tensor in inputs]
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
    length, batch, width = inputs[0].shape
    rows = batch * num_heads
    padding = additive(key_padding_mask, "key_padding_mask", query.dtype)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            "Need attn_mask if specifying the is_causal hint. You may use the Transformer module "
            "method `generate_square_subsequent_mask` to create this mask."
        )
    is_causal = is_causal and padding is None and not need_weights
    mask = None if is_causal else additive(attn_mask, "attn_mask", query.dtype)
    _check_widths(inputs, embed_dim_to_check, num_heads, not use_separate_proj_weight)

    if use_separate_proj_weight:
        separate = q_proj_weight, k_proj_weight, v_proj_weight
        q, k, v = _project_apart(inputs, separate, in_proj_bias)
    else:
        q, k, v = _project(inputs, in_proj_weight, in_proj_bias)
    if mask is not None:
        mask = _for_each_head(mask, (rows, length, key.size(0)))
    if bias_k is not None and bias_v is not None:
        k = torch.cat([k, bias_k.repeat(1, batch, 1)])
        v = torch.cat([v, bias_v.repeat(1, batch, 1)])
        mask = _one_more(mask)
        padding = _one_more(padding)
    head = width // num_heads
    q = q.view(length, rows, head).transpose(0, 1)
    k = k.view(len(k), rows, head).transpose(0, 1) if static_k is None else static_k
    v = v.view(len(v), rows, head).transpose(0, 1) if static_v is None else static_v
    if add_zero_attn:
        k = torch.cat([k, k.new_zeros(rows, 1, head)], dim=1)
        v = torch.cat([v, v.new_zeros(rows, 1, head)], dim=1)
        mask = _one_more(mask)
        padding = _one_more(padding)
    keys = k.size(1)
    if padding is not None:
        padding = _padding_for_each_head(padding, batch, num_heads, keys)
        mask = padding if mask is None else mask + padding
    dropout = dropout_p if training else 0.0

    weights = None
    if need_weights:
        scaled = q * math.sqrt(1 / head)
        k = k.transpose(-2, -1)
        weights = torch.bmm(scaled, k) if mask is None else torch.baddbmm(mask, scaled, k)
        del scaled, k
        weights = weights.softmax(-1)
        weights = torch.dropout(weights, dropout, True)
        mixed = torch.bmm(weights, v)
        del v
        mixed = mixed.transpose(0, 1)
    else:
        if mask is not None:
            mask = mask.unsqueeze(0) if len(mask) == 1 else mask.view(batch, num_heads, -1, keys)
        q = q.view(batch, num_heads, length, head)
        k = k.view(batch, num_heads, keys, head)
        v = v.view(batch, num_heads, keys, head)
        mixed = _native.scaled_dot_product_attention(q, k, v, mask, dropout, is_causal)
        del q, k, v
        mixed = mixed.permute(2, 0, 1, 3)
    mixed = mixed.reshape(length * batch, width)
    mixed = linear(mixed, out_proj_weight, out_proj_bias)
    mixed = mixed.view(length, batch, mixed.size(1))
    if weights is not None:
        weights = weights.view(batch, num_heads, length, keys)
        weights = weights.mean(dim=1) if average_attn_weights else weights
    if is_batched:
        return mixed, weights
    return mixed.squeeze(1), None if weights is None else weights.squeeze(0)

"""Attention, convolution, pooling, resizing and batch normalisation."""

import torch
import torch.nn.functional as F
from check import check, sample
from torch.nn.attention import SDPBackend, sdpa_kernel

attend = F.scaled_dot_product_attention
heads = sample(1, 4, 3, 2), sample(1, 2, 3, 2), sample(1, 2, 3, 2)
check(lambda *given: attend(*given, is_causal=True, enable_gqa=True), *heads)
check(lambda *given: attend(*given, dropout_p=0.3, enable_gqa=True), *heads, sample(3, 3))


def check_fused(backend, dtype, *given, **settings):
    """These kernels take no float64, so they are held to math attention, which is checked above."""
    slopes = []
    for kernel, own in (backend, dtype), (SDPBackend.MATH, torch.float64):
        inputs = [value.to(dtype).to("cuda", own).requires_grad_() for value in given]
        with sdpa_kernel(kernel):
            result = attend(*inputs, enable_gqa=True, **settings)
        if kernel is backend:
            print(result.grad_fn.name())
        slopes.append(torch.autograd.grad(result.sin().sum(), inputs))
    for fused, plain in zip(*slopes):
        assert torch.allclose(fused.double(), plain, atol=50 * torch.finfo(dtype).eps) is True


heads = sample(1, 4, 8, 8), sample(1, 2, 8, 8), sample(1, 2, 8, 8)
check_fused(SDPBackend.FLASH_ATTENTION, torch.float16, *heads, is_causal=True)
check_fused(SDPBackend.EFFICIENT_ATTENTION, torch.float32, *heads, sample(8, 8))

# The result is linear in the value, so this holds only if both passes drop the same weights.
query, key, value = (part.float().cuda() for part in heads)
result = attend(query, key, value.requires_grad_(), dropout_p=0.5, enable_gqa=True)
result.sum().backward()
assert torch.allclose((value.grad * value).sum(), result.sum(), atol=1e-3) is True

inputs = {1: sample(2, 4, 5), 2: sample(2, 4, 4, 3), 3: sample(1, 4, 3, 3, 2)}
for dims, x in inputs.items():

    def named(stem):
        return getattr(F, f"{stem}{dims}d")

    weight, bias = sample(4, 2, *[2] * dims), sample(4)
    check(lambda *given: named("conv")(*given, 2, 1, 2, groups=2), x, weight, bias)
    check(lambda *given: named("conv")(*given, padding="same", groups=4), x, weight[:, :1], bias)
    check(lambda *given: named("conv_transpose")(*given, 2, 1, 1, groups=2), x, weight, bias)
    check(lambda x: named("max_pool")(x, 2, 1, 1), x)
    check(lambda x: named("avg_pool")(x, 2, 2, 1, True, False), x)
    check(lambda x: named("adaptive_avg_pool")(x, 2), x)
    check(lambda x: named("adaptive_max_pool")(x, 2), x)
    for mode in "nearest", "nearest-exact", ("linear", "bilinear", "trilinear")[dims - 1]:
        check(lambda x: F.interpolate(x, scale_factor=1.5, mode=mode), x)

images = inputs[2]
check(lambda x: F.interpolate(x, 5, mode="bicubic", align_corners=True), images)
for mode in "bilinear", "bicubic":
    check(lambda x: F.interpolate(x, 2, mode=mode, antialias=True), images)
check(lambda x: F.adaptive_avg_pool2d(x.to(memory_format=torch.channels_last), 1), images)
check(lambda x: F.pixel_shuffle(x, 2), images)
check(lambda x: F.pixel_unshuffle(x, 2), sample(1, 2, 4))
check(lambda x: F.unfold(x, 2, padding=1), images)
check(lambda x: F.fold(x, 3, 2), sample(1, 8, 4))

scales = sample(4), sample(4)
check(lambda x, *scales: F.batch_norm(x, None, None, *scales, training=True), images, *scales)
check(lambda x, *scales: F.batch_norm(x, None, None, *scales, training=True), sample(3, 4), *scales)
check(lambda x, *scales: F.batch_norm(x, x.new_ones(4), x.new_ones(4), *scales), images, *scales)
check(lambda x, *scales: F.instance_norm(x, None, None, *scales), images, *scales)
check(torch._weight_norm, sample(2, 3), sample(2, 1))
check(lambda v, g: torch._weight_norm(v, g, 1), sample(2, 3), sample(1, 3))

step = sample(2, 3), sample(2, 2)
check(torch.gru_cell, *step, sample(6, 3), sample(6, 2), sample(6), sample(6))
weights = sample(8, 3), sample(8, 2), sample(8), sample(8)
check(lambda x, h, c, *own: torch.lstm_cell(x, (h, c), *own), *step, sample(2, 2), *weights)

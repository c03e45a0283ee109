"""Whole random models, trained for two steps and then evaluated."""

from case import Case, operators

PREAMBLE = """\
from torch import nn
from torch.utils.checkpoint import checkpoint
torch.manual_seed(11)
class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)
class Joined(nn.Sequential):
    def forward(self, x):
        return torch.cat([x, super().forward(x)], 1)
class Recomputed(nn.Sequential):
    def forward(self, x):
        return checkpoint(super().forward, x, use_reentrant=False)
class Attention(nn.Module):
    def __init__(self, width, heads, shared, dropout):
        super().__init__()
        self.counts, self.dropout = [heads, shared, shared], dropout
        self.inward = nn.Linear(width, width // heads * sum(self.counts))
    def forward(self, x):
        parts = self.inward(x).unflatten(-1, (sum(self.counts), -1)).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(
            *parts.split(self.counts, 1), dropout_p=self.dropout, is_causal=True, enable_gqa=True)
        return mixed.transpose(1, 2).flatten(2)"""
ACTIVATIONS = (
    "nn.ReLU(inplace=True)",
    "nn.SiLU()",
    "nn.GELU()",
    "nn.LeakyReLU(0.2)",
    "nn.Hardswish()",
)


def train(case: Case, layers: list[str], inputs: str, *, channels_last: bool = False) -> str:
    case.tolerance = 2e-3
    placing = "DEVICE" + ", memory_format=torch.channels_last" * channels_last
    is_mixed = case.on_gpu and case.chance(0.5)
    lower = case.pick("float16", "bfloat16")
    # Adam would turn the rounding noise of a gradient that should be zero into whole steps.
    optimiser = case.pick("SGD", "AdamW" if case.on_gpu else "SGD")
    case.line(PREAMBLE)
    case.line(f"model = nn.Sequential({', '.join(layers)}).to({placing})")
    case.line(f"optimiser = torch.optim.{optimiser}(model.parameters(), lr=0.01)")
    case.line(f"inputs = {inputs}.to({placing})")
    case.line("for step in range(2):")
    case.line(f"    with torch.autocast(DEVICE, torch.{lower}, enabled={is_mixed}):")
    case.line("        loss = (model(inputs) - 1).square().mean()")
    case.line("    loss.backward(); optimiser.step(); optimiser.zero_grad()")
    case.line("with torch.no_grad(): final = model.eval()(inputs).mean()")
    return "loss.detach(), final"


def block(case: Case, taken: int, made: int) -> str:
    groups = taken if taken == made and case.chance(0.3) else 1
    taps = case.pick(1, 3, 3)
    convolution = f"nn.Conv2d({taken}, {made}, {taps}, padding={taps // 2}, groups={groups})"
    if case.chance(0.15):
        convolution = f"nn.utils.{case.pick('weight_norm', 'spectral_norm')}({convolution})"
    norms = f"BatchNorm2d({made})", f"GroupNorm(2, {made})", f"InstanceNorm2d({made}, affine=True)"
    return f"{convolution}, nn.{case.pick(norms[0], *norms)}, {case.pick(*ACTIVATIONS)}"


@operators("convolutional")
def convolutional(case: Case, name: str) -> str:
    unit = 32 if case.on_gpu else 2
    size = case.pick(16, 32) if case.on_gpu else 8
    inputs = f"torch.randn({case.pick(2, 8) if case.on_gpu else 2}, 3, {size}, {size})"
    width = unit
    layers = [block(case, 3, width)]
    for _ in range(case.integer(2, 5)):
        kind = case.pick("Residual", "Joined", "Recomputed", "down", "up", "other")
        if kind == "down" and size > 4:
            size //= 2
            strided = f"Conv2d({width}, {width}, 3, 2, 1, padding_mode='reflect')"
            layers.append("nn." + case.pick("MaxPool2d(3, 2, 1)", "AvgPool2d(2)", strided))
        elif kind == "up" and size < (64 if case.on_gpu else 8):
            size *= 2
            resized = f"Upsample(scale_factor=2, mode={case.pick('nearest', 'bilinear')!r})"
            layers.append("nn." + case.pick(resized, f"ConvTranspose2d({width}, {width}, 4, 2, 1)"))
        elif kind[0].isupper():
            made = unit if kind == "Joined" else width
            layers.append(f"{kind}({block(case, width, made)})")
            width += made * (kind == "Joined")
        else:
            shuffled = "nn.PixelUnshuffle(2), nn.PixelShuffle(2)"
            padded = "nn.ReplicationPad2d(1), nn.ZeroPad2d(-1)"
            layers.append(case.pick("nn.Dropout2d(0.25)", shuffled, padded))
    pool = case.pick("AdaptiveAvgPool2d", "AdaptiveMaxPool2d")
    side = case.pick(1, 2)
    layers += [f"nn.{pool}({side})", "nn.Flatten()", f"nn.Linear({width * side * side}, 5)"]
    return train(case, layers, inputs, channels_last=case.chance(0.3))


@operators("attentive")
def attentive(case: Case, name: str) -> str:
    heads = case.pick(2, 4) if case.on_gpu else 2
    width = heads * (case.pick(20, 64) if case.on_gpu else 2)
    shape = (case.pick(1, 8), case.pick(100, 512)) if case.on_gpu else (2, 3)
    dropout = case.pick(0.0, 0.1) if case.on_gpu else 0.0
    layers = [f"nn.Embedding(50, {width})"]
    for _ in range(case.integer(1, 3)):
        norm = f"nn.{case.pick('LayerNorm', 'RMSNorm')}({width})"
        own = f"Attention({width}, {heads}, {case.pick(1, heads)}, {dropout})"
        hidden = f"nn.Linear({width}, {2 * width}), {case.pick(*ACTIVATIONS)}"
        stock = (
            f"nn.TransformerEncoderLayer({width}, {heads}, {2 * width}, {dropout}, "
            f"batch_first=True, norm_first={case.chance(0.5)})"
        )
        mixing = case.pick(stock, f"Residual({norm}, {own})", f"Recomputed({norm}, {own})")
        layers += [mixing, f"Residual({norm}, {hidden}, nn.Linear({2 * width}, {width}))"]
    return train(case, [*layers, f"nn.Linear({width}, 50)"], f"torch.randint(50, {shape})")

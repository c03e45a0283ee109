"""Training steps of a decoder in the shape of GPT-2, or of an 8-billion-parameter Llama."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

KIND, LAYERS, STEPS = "gpt", 12, 2
IS_LLAMA = KIND == "llama"
WIDTH, HIDDEN, HEADS, KEY_HEADS = (4096, 14336, 32, 8) if IS_LLAMA else (768, 3072, 12, 12)
VOCABULARY, BATCH = (128256, 1) if IS_LLAMA else (50257, 8)
LENGTH = 1024
Norm = nn.RMSNorm if IS_LLAMA else nn.LayerNorm


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=not IS_LLAMA)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.before_attention = Norm(WIDTH)
        self.query = linear(WIDTH, WIDTH)
        self.key = linear(WIDTH, WIDTH // HEADS * KEY_HEADS)
        self.value = linear(WIDTH, WIDTH // HEADS * KEY_HEADS)
        self.mix = linear(WIDTH, WIDTH)
        self.before_mlp = Norm(WIDTH)
        self.up = linear(WIDTH, HIDDEN)
        self.gate = linear(WIDTH, HIDDEN) if IS_LLAMA else None
        self.down = linear(HIDDEN, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        h = self.before_attention(x)
        parts = (self.query(h), self.key(h), self.value(h))
        q, k, v = (part.unflatten(-1, (-1, WIDTH // HEADS)).transpose(1, 2) for part in parts)
        h = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=IS_LLAMA)
        x = x + self.mix(h.transpose(1, 2).flatten(2))
        h = self.before_mlp(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h) if self.gate else F.gelu(self.up(h)))


torch.set_default_dtype(torch.bfloat16 if IS_LLAMA else torch.float32)
# Real PyTorch would need 16 GB of the host's memory to make the larger one there.
with torch.device("cuda" if IS_LLAMA else "cpu"):
    layers = (Layer() for _ in range(LAYERS))
    head = nn.Linear(WIDTH, VOCABULARY, bias=False)
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, Norm(WIDTH), head).cuda()
optimizer = torch.optim.AdamW(model.parameters(), fused=IS_LLAMA or None)

for _ in range(STEPS):
    text = torch.randint(VOCABULARY, (BATCH, LENGTH + 1)).cuda()
    loss = F.cross_entropy(model(text[:, :-1]).flatten(0, 1), text[:, 1:].flatten())
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    loss.item()
print(torch.cuda.max_memory_allocated())

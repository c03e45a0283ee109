"""Where a training step's memory goes"""
# Click a block or a module. Step by phase.
# Then try SGD, or a batch half as large.
import torch
from torch import nn

with torch.device("cuda"):
    model = nn.Sequential(
        nn.Linear(4096, 6144), nn.GELU(),
        nn.Linear(6144, 6144), nn.GELU(),
        nn.Linear(6144, 4096),
    )
optimizer = torch.optim.Adam(model.parameters())

for step in range(2):
    x = torch.randn(12288, 4096, device="cuda")
    loss = nn.functional.mse_loss(model(x), x)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

peak = torch.cuda.max_memory_allocated()
print(peak // 2**20, "MiB at the peak")

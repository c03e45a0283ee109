"""Where a training step's memory goes"""
# The chart stacks memory by role. Try SGD in
# place of Adam, or a batch ten times as large.
import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(1024, 2048), nn.GELU(),
    nn.Linear(2048, 2048), nn.GELU(),
    nn.Linear(2048, 10),
).cuda()
optimizer = torch.optim.Adam(model.parameters())

for step in range(3):
    x = torch.zeros(4096, 1024, device="cuda")
    loss = model(x).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()

peak = torch.cuda.max_memory_allocated()
print(peak // 2**20, "MiB at the peak")

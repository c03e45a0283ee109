"""A large random tensor takes its block, but its values are unknown."""
import torch

x = torch.rand(2**30, device="cuda")
y = x * 2
print(f"{y[0].item() + 1:.3f}", y[:2])  # prints: ? tensor([?, ?], device='cuda:0')

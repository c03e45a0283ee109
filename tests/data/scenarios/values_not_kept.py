"""A large random tensor takes its block, but asking for its values is refused."""
# says: not kept
import torch

x = torch.rand(2**30, device="cuda")
y = x * 2
print(y[0].item())  # refused: above the size limit

"""A label past the last class fails in the kernel, which the host learns at its next wait."""
# prints: queued
import torch
import torch.nn.functional as F

scores = torch.zeros(2, 3, device="cuda")
loss = F.cross_entropy(scores, torch.tensor([0, 3], device="cuda"))
print("queued")
torch.cuda.synchronize()  # error: AcceleratorError

"""A race: the solver lets go"""
# The LU's workspace is freed once its kernel is
# queued, and another stream is given the block.
# Try ownership=True.
import torch, millpond

millpond.configure(allocator="bfc")
millpond.set_solver(ownership=False)
side = torch.cuda.Stream()

a = 2 * torch.eye(32, device="cuda")
x, info = torch.linalg.inv_ex(a)
with torch.cuda.stream(side):
    ones = torch.ones(1024, device="cuda")

torch.cuda.synchronize()
print("sum of the inverse:", x.sum().item())

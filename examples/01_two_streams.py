"""Two streams, two pools"""
# Step through with the arrow keys, or press Play.
# Then change a size and watch it run again.
import torch

main = torch.cuda.current_stream()
side = torch.cuda.Stream()

x = torch.ones(6000, 250, device="cuda")
w = torch.full((250, 200), 2.0, device="cuda")
y = x @ w

# Each stream allocates from a pool of its own.
side.wait_stream(main)
with torch.cuda.stream(side):
    z = y.relu() * 2

# A freed block stays cached, and the next
# request that fits takes it over.
del x
noise = torch.randn(600, 500, device="cuda")

main.wait_stream(side)
print("mean of z:", z.mean().item())
print("allocated:", torch.cuda.memory_allocated())
print("reserved: ", torch.cuda.memory_reserved())

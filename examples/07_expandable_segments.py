"""A growing cache, with expandable segments"""
# Set this to False: each larger cache then needs
# a new segment, and the old ones lie idle.
import os
import torch

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = (
    "expandable_segments:True"
)

row = torch.ones(1, 3 * 2**20, device="cuda")
cache = row.clone()
for token in range(6):
    cache = torch.cat([cache, row])

MiB = 2**20
peak = torch.cuda.max_memory_reserved()
print(peak // MiB, "MiB reserved at the peak")

# Idle pages go back, even between live blocks.
torch.cuda.empty_cache()
print(torch.cuda.memory_reserved() // MiB, "now")

"""A race: refilling a pinned buffer"""
# This should print [1.0, 2.0, 3.0].
import torch

staging = torch.empty(4096, pin_memory=True)
batches = []
for value in (1.0, 2.0, 3.0):
    staging.fill_(value)
    x = staging.to("cuda", non_blocking=True)
    batches.append(x)
    # The cure: wait for the copy.
    # torch.cuda.current_stream().synchronize()

print([x[0].item() for x in batches])

"""Copying while computing"""
import torch

compute = torch.cuda.current_stream()
upload = torch.cuda.Stream()
shape = (2048, 2048)
weight = torch.ones(shape, device="cuda")
batches = [
    torch.full(shape, i + 1.0, pin_memory=True)
    for i in range(3)
]

sums = []
for batch in batches:
    # From pinned memory, the copy engine works
    # while the last batch is still multiplied.
    with torch.cuda.stream(upload):
        x = batch.to("cuda", non_blocking=True)
    compute.wait_stream(upload)
    x.record_stream(compute)
    sums.append((x @ weight).mean())

print([s.item() for s in sums])

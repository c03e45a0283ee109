"""Batching deferred frees"""
import torch
from millpond import KiB, MiB, event_manager

# Try 1 and 64 * MiB; then try 2 streams.
THRESHOLD = 8 * MiB
STREAMS = 1

manager = event_manager(
    deferred_deletion_bytes=THRESHOLD
)
streams = [torch.cuda.Stream() for _ in range(2)]
for i in range(1000):
    t = torch.empty(25 * KiB, device="cuda")
    stream = streams[i % STREAMS]
    manager.then_delete_tensors(stream, [t])
    del t

stats = manager.stats()
print("records:", stats["records"])
print("stranded:", stats["batch_tensors"])

"""record_stream holds blocks back"""
import torch

main = torch.cuda.current_stream()
side = torch.cuda.Stream()
with torch.cuda.stream(side):
    torch.cuda._sleep(1_000_000)

for step in range(4):
    chunk = torch.ones(2**20, device="cuda")
    side.wait_stream(main)
    with torch.cuda.stream(side):
        chunk.mul_(2)
    # The side stream is far behind, so each
    # freed block must wait for it.
    chunk.record_stream(side)
    del chunk

MiB = 2**20
stats = torch.cuda.memory_stats()
held = stats["active_bytes.all.current"]
print(held // MiB, "MiB held, none of it in use")

"""Keeping the GPU fed"""
# Four slow workers, but one read at a time.
# Try a limit of 4, and then of 16. Buffered
# elements count against it too.
import torch, millpond

service = millpond.DataService(
    workers=4, elements=32, policy="data",
    produce=0.004, jitter=0.5,
    max_outstanding_requests=1,
)
for batch in service:
    torch.cuda._sleep(1_800_000)
    torch.cuda.synchronize()

stats = service.stats()
idle = stats["idle_seconds"] / stats["seconds"]
print(f"the GPU is idle {idle:.0%} of the time")

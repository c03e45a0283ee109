"""The event manager's poller"""
import torch
from millpond import MiB, alloc, event_manager

# Try False: the fast stream's buffers pile up
# behind the slow record. Or try a delay of 1000.
POLLER = True
DELAY_US = 10

manager = event_manager(
    poller=POLLER,
    polling_active_delay_usecs=DELAY_US,
)
slow = torch.cuda.Stream()
fast = torch.cuda.Stream()
with torch.cuda.stream(slow):
    torch.cuda._sleep(1_000_000)
manager.then_execute(slow, lambda: print("done"))

for i in range(12):
    with torch.cuda.stream(fast):
        buffer = alloc(MiB)
        torch.cuda._sleep(20_000)
    manager.then_delete_buffer(fast, buffer)
    fast.synchronize()

peak = torch.cuda.max_memory_allocated() // MiB
print(peak, "MiB at the peak")
print(manager.stats()["sweeps"], "sweeps by now")

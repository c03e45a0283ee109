"""Eight threads queue at the pool"""
# Raise the threshold to 4096, then to 262144:
# waiting falls, and calls to the system rise.
import threading
import torch
import millpond

millpond.configure(allocator="split", threshold=0)
millpond.free(millpond.alloc(512 * 1024))


def work():
    for size in (64, 1000, 8000, 200):
        millpond.free(millpond.alloc(size))


threads = [
    threading.Thread(target=work) for _ in range(8)
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

print(millpond.lock_waits()["pool"], "ns queueing")
stats = torch.cuda.memory_stats()
print("system calls:", stats["num_device_alloc"])

"""A race: one solver handle"""
# Threads on one stream share its library handle.
# Without the lock, one can launch a solve with
# the other's arguments. Try lock=True.
import threading
import torch, millpond

millpond.set_solver(lock=False)
a = torch.eye(32, device="cuda")
inputs, sums = [2 * a, 4 * a], [None, None]


def invert(i):
    x = torch.linalg.inv(inputs[i])
    sums[i] = x.sum().item()


threads = [
    threading.Thread(target=invert, args=(i,))
    for i in (0, 1)
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("should be 16 and 8:", sums)

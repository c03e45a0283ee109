"""Out of memory with room to spare"""
# In Settings, try expandable_segments:True
# or max_split_size_mb:512.
import millpond
import torch
from millpond import GiB, MiB

millpond.configure(memory="16GiB")


def block(size):
    return torch.empty(
        size, dtype=torch.uint8, device="cuda"
    )


activations = block(10 * GiB)
del activations

# This is carved out of the cached 10 GiB, and
# keeps all of it from going back.
history = block(2 * MiB)
loss = block(4)

bigger_batch = block(12 * GiB)
print("It fits.")

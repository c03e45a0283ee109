"""Out of memory with room to spare"""
# In Settings, try expandable_segments:True
# or max_split_size_mb:512.
import torch
from millpond import GiB, MiB, configure

configure(memory="16GiB")
byte = {"dtype": torch.uint8, "device": "cuda"}

batch = torch.empty(10 * GiB, **byte)
del batch

# This is carved out of the cached 10 GiB, and
# keeps all of it from going back.
history = torch.empty(2 * MiB, **byte)
loss = torch.empty(4, **byte)

bigger_batch = torch.empty(12 * GiB, **byte)
print("It fits.")

"""Rounding, splitting and merging"""
import torch

byte = {"dtype": torch.uint8, "device": "cuda"}

# Every request is rounded up to 512 bytes, and
# carved out of one 2 MiB segment.
a = torch.empty(4, **byte)
b = torch.empty(300_000, **byte)
c = torch.empty(600, **byte)
d = torch.empty(500_000, **byte)
e = torch.empty(100_000, **byte)

# Two holes, kept apart by c.
del b, d
# With c gone they merge into one...
del c
# ...which is the best fit for this.
f = torch.empty(700_000, **byte)

print(f.data_ptr() - a.data_ptr(), "bytes in")

"""Rounding, splitting and merging"""
import torch


def block(size):
    return torch.empty(
        size, dtype=torch.uint8, device="cuda"
    )


# Every request is rounded up to 512 bytes, and
# carved out of one 2 MiB segment.
a = block(4)
b = block(300_000)
c = block(600)
d = block(500_000)
e = block(100_000)

# Two holes, kept apart by c.
del b, d
# With c gone they merge into one...
del c
# ...which is the best fit for this.
f = block(700_000)

print(f.data_ptr() - a.data_ptr(), "bytes in")

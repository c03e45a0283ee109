"""One workload, seven allocators"""
# Choose another allocator at the top of the page.
import millpond
import torch
from millpond import KiB, alloc, free

millpond.configure(allocator="first-fit")

a = alloc(300 * KiB)
b = alloc(1 * KiB)
c = alloc(100 * KiB)
d = alloc(2 * KiB)
free(a)
free(c)

# First-fit spoils the large hole with this.
# Best-fit keeps that hole for the next request.
e = alloc(90 * KiB)
f = alloc(280 * KiB)

used = torch.cuda.memory_allocated()
held = torch.cuda.memory_reserved()
print(f"{used / held:.0%} of {held:,} bytes in use")

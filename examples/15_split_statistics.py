"""Statistics that mislead"""
import millpond
from millpond import alloc, free, split_stats

# Change one at a time.
# At 4096 these are large, and meet the limit.
SIZE = 4095
# The true peak moves; the reported one does not.
TOGETHER = False
# The reported bytes end up below zero.
CLEAR = False

millpond.configure(
    allocator="split", memory_limit=8192
)
# Three small blocks escape the limit.
small = [alloc(SIZE) for _ in range(3)]
if CLEAR:
    millpond.clear_split_stats()
if TOGETHER:
    free(alloc(8192))
for block in small:
    free(block)
free(alloc(8192))

for side, stats in split_stats().items():
    peak = stats["max_bytes_in_use"]
    now = stats["bytes_in_use"]
    print(side, peak, "peak,", now, "now")

"""The split allocator's statistics mislead"""
import millpond
from millpond import alloc, free, split_stats

# Try each in turn: 4096, True, True.
SIZE = 4095
TOGETHER = False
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
    print(side, peak, "peak,", stats["bytes_in_use"], "now")

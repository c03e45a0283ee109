"""Raw blocks outlive their variables, and the split allocator's report misleads."""
import os

os.environ["TF_MKL_ALLOC_MAX_BYTES"] = "8192"
import millpond

millpond.configure(allocator="split", memory="1GiB")
small = millpond.alloc(1000)
print(millpond.alloc(4097).size, millpond.largest_free())  # prints: 8192 0
millpond.clear_split_stats()
millpond.free(small)
print([side["bytes_in_use"] for side in millpond.split_stats().values()])  # prints: [7192, 8192]
millpond.alloc(4095)
millpond.alloc(4096)  # error: OutOfMemoryError

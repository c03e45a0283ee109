"""The traceback keeps the failed call's tensors alive, so a retry fits only after the handler."""
# args: --memory 1GiB
import torch


def step(mib):
    first = torch.empty(mib * 2**18, device="cuda")
    second = torch.empty(mib * 2**18, device="cuda")


try:
    step(600)
except torch.cuda.OutOfMemoryError as error:
    print(torch.cuda.memory_allocated() // 2**20, str(error)[:49])  # prints: 600 CUDA out of memory. Tried to allocate 600.00 MiB.
print(torch.cuda.memory_allocated(), torch.cuda.memory_stats()["num_ooms"])  # prints: 0 1
step(400)

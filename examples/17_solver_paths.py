"""The solver's three paths"""
# Size and batch decide how many kernels run and
# which temporaries the solver holds. Step back
# to watch each one live until the callback.
import torch


def invert(batch, n):
    a = torch.randn(batch, n, n, device="cuda")
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    x = torch.linalg.inv(a)
    peak = torch.cuda.max_memory_allocated()
    extra = peak - before - x.nbytes
    print(f"{batch} of {n}x{n}: {extra} more bytes")
    return x


small = invert(2, 31)  # path A
many = invert(33, 32)  # path B
few = invert(2, 32)  # path C

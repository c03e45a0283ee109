"""Allocates and frees at random, and prints PyTorch's statistics. The argument is its conf."""

import os
import sys

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = sys.argv[1]

import torch  # noqa: E402

state = 1


def draw(limit: int) -> int:
    global state
    state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
    return (state >> 33) % limit


live = []
for turn in range(1, 401):
    if live and draw(5) < 2:
        del live[draw(len(live))]
    else:
        live.append(torch.empty(1 + draw(2 ** (8 + draw(21))), dtype=torch.uint8, device="cuda"))
    if turn == 150:
        torch.cuda.empty_cache()
    if turn == 220:
        torch.cuda.reset_peak_memory_stats()
    if turn == 300:
        torch.cuda.reset_accumulated_memory_stats()
        del live[::2]
        torch.cuda.empty_cache()
    if turn % 100 == 0:
        print(*torch.cuda.memory_stats().values())
if not sys.argv[1]:
    print(*torch.cuda.memory_stats())
    print(torch.cuda.memory_stats_as_nested_dict())
print(torch.cuda.memory_summary(abbreviated=bool(sys.argv[1])))

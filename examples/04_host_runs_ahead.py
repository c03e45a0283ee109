"""The host runs ahead"""
import time
import torch

a = torch.ones(2048, 2048, device="cuda") / 2048
start = time.perf_counter()


def report(what):
    ms = (time.perf_counter() - start) * 1000
    print(f"{what} after {ms:.2f} ms")


# A launch only queues its kernel.
for layer in range(4):
    a = a @ a
report("queued")

# Reading a value makes the host wait.
total = a.sum().item()
report("finished")

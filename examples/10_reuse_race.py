"""A race: freed too early"""
# This run prints the right answer, by luck.
# Press "Make it happen", or set Schedule to
# "by hand" and let stream 0 go before stream 1.
import torch

side = torch.cuda.Stream()
x = torch.ones(1024, device="cuda")
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    y = x * 2

# x.record_stream(side)  # the cure
del x
z = torch.zeros(1024, device="cuda")

torch.cuda.synchronize()
print(y.sum().item())

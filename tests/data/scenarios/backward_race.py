"""A backward kernel runs on its forward's stream, and so races with the default stream's write."""
import torch

side = torch.cuda.Stream()
weight = torch.ones(1024, device="cuda", requires_grad=True)
batch = torch.ones(1024, device="cuda")
side.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(side):
    loss = (weight * batch).sum()
    side.synchronize()
    loss.backward()  # hazard: stream-race
batch.zero_()  # hazard: stream-race

"""Inverting a batch of matrices"""
# Turn the GPU switch on to run these kernels
# on your own graphics card.
import torch

batch = torch.tensor(
    [
        [[0.0, 1.0], [2.0, 4.0]],
        [[1.0, 2.0], [2.0, 4.0]],
    ],
    device="cuda",
)

# inv_ex does not wait to learn how it went.
inverse, info = torch.linalg.inv_ex(batch)
print(inverse[0].tolist())
print("zero pivots:", info.tolist())

try:
    torch.linalg.inv(batch)
except torch.linalg.LinAlgError:
    print("inv waits, and raises")

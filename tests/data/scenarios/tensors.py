"""Types, views and printing follow PyTorch."""
import torch

i = torch.arange(6).view(2, 3)
print((i / 2).dtype, (i * 2.0).dtype, (i.int() + i).dtype, (i > 2).dtype)  # prints: torch.float32 torch.float32 torch.int64 torch.bool
print((i.half() + torch.tensor(1.0).double()).dtype, (i.byte() + i.char()).dtype)  # prints: torch.float16 torch.int16
print((i // 2).tolist(), (-i % 4).tolist(), (i.byte() - 1)[0, 0].item())  # prints: [[0, 0, 1], [1, 2, 2]] [[0, 3, 2], [1, 0, 3]] 255
print(i.T.stride(), i[:, None, 1:].shape, i[..., -1].tolist(), i.T.is_contiguous())  # prints: (1, 3) torch.Size([2, 1, 2]) [2, 5] False
print(i.max(1).indices.tolist(), i.sum(0, keepdim=True).tolist(), (i > 0).all().item())  # prints: [2, 2] [[3, 5, 7]] False
print([part.tolist() for part in torch.arange(5).chunk(2)])  # prints: [[0, 1, 2], [3, 4]]
print(torch.tensor(0.1).half().item(), torch.tensor([1 + 2j]).abs().dtype)  # prints: 0.0999755859375 torch.float32

print(torch.tensor([1.0, 2.5], device="cuda"))  # prints: tensor([1.0000, 2.5000], device='cuda:0')
print(torch.tensor([1e-6, 1.0]), torch.tensor(3), torch.tensor([True, False]))  # prints: tensor([1.0000e-06, 1.0000e+00]) tensor(3) tensor([ True, False])
print(torch.arange(2000).int())  # prints: tensor([   0,    1,    2,  ..., 1997, 1998, 1999], dtype=torch.int32)
print(repr(str(torch.eye(2) * -10)))  # prints: 'tensor([[-10.,  -0.],\n        [ -0., -10.]])'
print(torch.empty(0, 3))  # prints: tensor([], size=(0, 3))
print("abc"[i[0].argmax()], i[i.min(), 1].item(), list(range(i[0, 2])), 5 in i)  # prints: c 1 [0, 1] True

# A constant tensor costs nothing at any size.
huge = torch.ones(2**32, device="cuda") * 2
huge[5:7] += 1
print(huge[4:8].tolist(), huge[8:].mean().item())  # prints: [2.0, 3.0, 3.0, 2.0] 2.0

for mistake in [
    lambda: i + torch.ones(2),
    lambda: i.T.view(6),
    lambda: i.add_(0.5),
    lambda: i.add_(i[0]),
    lambda: i[2],
    lambda: i.cuda() + i,
    lambda: torch.linalg.inv(i.float()),
]:
    try:
        mistake()
    except (RuntimeError, IndexError) as error:
        print(str(error)[:33].strip())
# prints: The size of tensor a (3) must mat
# prints: view size is not compatible with
# prints: result type Float can't be cast t
# prints: unsupported operation: some eleme
# prints: index 2 is out of bounds for dime
# prints: Expected all tensors to be on the
# prints: linalg.inv: A must be batches of

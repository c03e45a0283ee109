"""The solver's functions, with PyTorch's behaviour, on the device and on the host."""
import torch, millpond


def tidy(tensor):
    flat = [complex(v) for v in tensor.reshape(-1).tolist()]
    return [complex(round(v.real, 4) + 0.0, round(v.imag, 4) + 0.0) if v.imag else round(v.real, 4) + 0.0 for v in flat]


def complaint(call, *arguments):
    try:
        call(*arguments)
    except RuntimeError as error:
        return f"{type(error).__name__}: {error}"


def cases(device):
    T = lambda rows: torch.tensor(rows, device=device) * 1.0
    a, z = T([[1, 2], [3, 4]]), T([[1, 1j], [0, 2]])
    cyclic = T([[1, 0, -1], [-1, 1, 0], [0, -1, 1]])
    lu, pivots = torch.linalg.lu_factor(a)
    return [
        tidy(torch.linalg.inv(a)),
        (tidy(lu), pivots.tolist(), pivots.dtype),
        tidy(millpond.matrix_inverse(z)),
        tidy(millpond.matrix_inverse(z, adjoint=True)),
        [torch.linalg.lu_factor(T(m)).pivots.tolist() for m in ([[1, 2], [-1, 3]], [[3, 1], [2 + 2j, 1]])],
        [torch.linalg.lu_factor_ex(m).info.item() for m in (T([[1, 2], [2, 4]]), T([[0, 1], [0, 2]]), cyclic)],
        tidy(torch.linalg.solve(a, T([5, 11]))),
        [tuple(torch.linalg.solve(a.expand(3, 2, 2), torch.ones(*s, device=device)).shape) for s in ([2], [3, 2], [2, 5], [4, 1, 2, 0])],
        [tuple(torch.linalg.inv(torch.empty(*s, device=device)).shape) for s in ([0, 2, 2], [2, 0, 0])],
        complaint(millpond.matrix_inverse, cyclic),
        complaint(torch.linalg.solve, cyclic.expand(2, 3, 3), T([1, 2, 3])),
        complaint(torch.linalg.solve, a, T([1, 2, 3])),
    ]


results = cases("cuda")
print(results == cases("cpu"))  # prints: True
print(results[0])  # prints: [-2.0, 1.0, 1.5, -0.5]
print(results[1])  # prints: ([3.0, 4.0, 0.3333, 0.6667], [2, 2], torch.int32)
print(results[2])  # prints: [1.0, -0.5j, 0.0, 0.5]
print(results[3])  # prints: [1.0, 0.0, 0.5j, 0.5]
print(results[4:7])  # prints: [[[1, 2], [2, 2]], [2, 1, 3], [1.0, 2.0]]
print(results[7:9])  # prints: [[(3, 2), (3, 2), (3, 2, 5), (4, 3, 2, 0)], [(0, 2, 2), (2, 0, 0)]]
print(results[9])  # prints: LinAlgError: Input is not invertible.
print(results[10])  # prints: LinAlgError: torch.linalg.solve: (Batch element 0): The solver failed because the input matrix is singular.
print(results[11])  # prints: RuntimeError: linalg.solve: Incompatible shapes of A and B for the equation AX = B (2x2 and 3x1)
print(torch.cuda.memory_allocated())  # prints: 0
print(complaint(millpond.matrix_inverse, torch.ones(2, device="cuda")))  # prints: RuntimeError: Input must have rank >= 2, got 1
print(complaint(millpond.matrix_inverse, torch.ones(2, 3)))  # prints: RuntimeError: Input matrix must be square.

errors = []
for n, leading in [(n, leading) for n in (8, 31, 32) for leading in ([], [1], [3], [2, 2], [33])]:
    a = torch.rand(*leading, n, n, device="cuda") * 2 - 1 + 4 * torch.eye(n, device="cuda")
    for adjoint in (False, True):
        product = millpond.matrix_inverse(a, adjoint) @ (a.transpose(-1, -2) if adjoint else a)
        errors.append((product - torch.eye(n, device="cuda")).abs().max().item())
    errors.append((torch.linalg.solve(a, a) - torch.eye(n, device="cuda")).abs().max().item())
print(len(errors), all(error < 1e-2 for error in errors))  # prints: 45 True

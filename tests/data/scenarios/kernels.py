"""Every kernel gives on the device what it gives on the host, whatever the strides."""
import torch


def check(name, function, *shapes):
    hosts = [torch.randn(shape) for shape in shapes]
    want = function(*[t.clone() for t in hosts])
    got = function(*[t.cuda() for t in hosts]).cpu()
    assert got.shape == want.shape and torch.allclose(got, want, rtol=1e-4, atol=2e-3), name


def in_place(a, b):
    a[1:, ::2] += b[0, ::2]
    a.T[0].fill_(3).mul_(-2)
    return a


check("broadcast", lambda a, b: (a + b) * a - b / (a.abs() + 1), (3, 1, 70), (5, 1))
check("unary", lambda a: (-a).relu() + a.abs().sqrt() + a**3 + a.clamp(-0.5, 0.5), (257,))
check("extremes", lambda a, b: torch.maximum(a, b) - torch.minimum(a, b.T), (9, 9), (9, 9))
check("strided", in_place, (6, 7), (2, 7))
check("copies", lambda a: torch.cat([a.T.reshape(-1), a[2], a.permute(1, 0)[1:, 1]]), (4, 5))
for length in [1, 63, 64, 65, 4097]:
    check("reductions", lambda a: torch.stack([a.sum(1), a.mean(1), a.amax(1), a.T.amin(0)]), (3, length))
check("whole", lambda a: a.sum() + a.max() + a[0, 0].prod(), (5, 6, 7))
for depth in [1, 17, 4097]:
    check("matmul", lambda a, b: a @ b.mT, (2, 1, 5, depth), (3, 4, depth))
check("vectors", lambda a, b: b @ a @ b, (6, 6), (6,))

for batch, n in [(1, 1), (70, 2), (3, 7), (2, 33), (1, 70)]:
    a = torch.randn(batch, n, n, device="cuda")
    inverse = torch.linalg.inv(a)
    residual = (inverse @ a - torch.eye(n, device="cuda")).abs().sum(1).amax(1)
    norms = a.abs().sum(1).amax(1) * inverse.abs().sum(1).amax(1)
    assert (residual / (n * norms * 2**-24)).max().item() < 30, (batch, n)

odd = torch.tensor([0.0, 1.0, -1.0], device="cuda")
print((odd / 0).tolist(), odd.sqrt().tolist(), (odd / odd).max().item())  # prints: [nan, inf, -inf] [0.0, 1.0, nan] nan
print(torch.arange(1, 2, 0.25, device="cuda").tolist())  # prints: [1.0, 1.25, 1.5, 1.75]
torch.manual_seed(7)
noise, flat = torch.randn(50_000, device="cuda"), torch.rand(50_000, device="cuda")
print(f"{noise.mean().abs():.1f} {(noise * noise).mean():.1f} {flat.mean():.1f}")  # prints: 0.0 1.0 0.5

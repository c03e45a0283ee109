"""Matrix products, and the solver."""

import torch
import torch.nn.functional as F
from check import check, check_twice, sample

check_twice(torch.mm, sample(2, 3), sample(3, 4))
check(torch.mm, sample(3, 2).T, sample(4, 3).T)
check_twice(torch.bmm, sample(2, 2, 3), sample(2, 3, 4))
check(torch.mv, sample(2, 3), sample(3))
check(torch.dot, sample(3), sample(3))
check(torch.outer, sample(2), sample(3))
check(torch.inner, sample(2, 3), sample(4, 3))
check(torch.kron, sample(2, 3), sample(2))

SCALES = {"alpha": 2, "beta": -0.5}
check(lambda *x: torch.addmm(*x, **SCALES), sample(4), sample(2, 3), sample(3, 4))
check(lambda *x: torch.baddbmm(*x, **SCALES), sample(4), sample(2, 2, 3), sample(2, 3, 4))
check(lambda *x: torch.addmv(*x, **SCALES), sample(2), sample(2, 3), sample(3))
check(lambda x, *factors: x.addmm_(*factors, **SCALES), sample(2, 4), sample(2, 3), sample(3, 4))

for left in [(3,), (2, 3), (1, 2, 3), (2, 1, 2, 3)]:
    for right in [(3,), (3, 4), (2, 3, 4)]:
        check(torch.matmul, sample(*left), sample(*right))
for batch in [(), (2,), (2, 2)]:
    check(F.linear, sample(*batch, 3), sample(4, 3), sample(4))
check(F.bilinear, sample(2, 3), sample(2, 4), sample(2, 3, 4), sample(2))
check(lambda a, b: torch.tensordot(a, b, ([2, 0], [0, 1])), sample(2, 3, 4), sample(4, 2, 2))
check(lambda a, b: torch.einsum("bqd,bkd->bkq", a, b), sample(2, 3, 4), sample(2, 2, 4))
check(lambda *x: torch.einsum("...ii,ij,j", *x), sample(2, 3, 3), sample(3, 2), sample(2))

invertible = sample(2, 3, 3) + 6 * torch.eye(3)
check_twice(torch.linalg.inv, invertible)
check(torch.linalg.solve, invertible, sample(3, 2))
check(torch.linalg.solve, invertible, sample(2, 3))

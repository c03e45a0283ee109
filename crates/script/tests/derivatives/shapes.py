"""Views, copies, joining, splitting, repeating and padding."""

import torch
import torch.nn.functional as F
from check import check, check_twice, sample

check(lambda *parts: torch.cat(parts, -1), sample(2, 3), sample(0), sample(2, 1))
for join in (torch.stack, torch.hstack, torch.vstack, torch.column_stack):
    check(lambda *parts, join=join: join(parts), sample(3), sample(3))
check(torch.broadcast_tensors, sample(2, 1), sample(3))
check(lambda a, b: torch.meshgrid(a, b, indexing="xy"), sample(2), sample(3))
check(lambda a, b: a[0].copy_(b) * a, sample(2, 3), sample(1))
check(lambda a, b: a[:, 1].fill_(b) * a[:, 0], sample(2, 3), sample())
check(lambda x, counts: x.repeat_interleave(counts, 1), sample(2, 3), torch.tensor([2, 0, 1]))
check(torch.diag, sample(3))
check_twice(lambda x: (x[1], x[:, 1::2], x.diagonal(1)), sample(3, 4))

for function in (
    lambda x: x.split(3, 1),
    lambda x: x.split([1, 2])[1],
    lambda x: x.chunk(2, -1)[0],
    lambda x: x.tensor_split(3, 1),
    lambda x: x.unbind(1)[::2],
    lambda x: (x.unfold(1, 3, 1), x.unfold(1, 1, 2)),
    lambda x: (x.repeat(2, 1, 3), x.tile(2), x.repeat_interleave(2, 0)),
    lambda x: (x.flip(0, 1), x.roll(5), x.roll((1, -1), (0, 1))),
    lambda x: (x.tril(), x.triu(1), x.clone().tril_(-1)),
    lambda x: (x.diagonal(1), x.diag(-1), x.diag_embed(1), x.trace()),
    lambda x: x.fill_diagonal_(2),
    lambda x: (x.movedim(0, 1), x.sum_to_size(1, 4)),
    lambda x: x.unsqueeze_(1).transpose_(0, 2).squeeze_().t_(),
    lambda x: (x.T, x.t().reshape(-1), x.view(2, 6), x.unflatten(1, (2, 2)).permute(2, 0, 1)),
    lambda x: (x.select(1, 2), x.narrow(0, 1, 2), x[:, ::2], x[None].expand(2, 3, 4)),
    lambda x: (x.as_strided((2, 2), (1, 5), 1), x.as_strided((3, 3), (1, 1))),
    lambda x: x[0].expand(2, 4).as_strided((3,), (1,)),
    lambda x: (x[None].squeeze(), x[None].squeeze(0), x[None, None].squeeze((0, 1))),
    lambda x: (x.clone().unsqueeze_(0).squeeze_(0), x.unsqueeze_(0).squeeze_((0, 1))),
    lambda x: (x.transpose(0, 1), x[:, :2].reshape(3, 2, 1)),
    lambda x: (x.clone().zero_() + x, x.clone().fill_(2) * x, x.clone().fill_(x[0, 0])),
    lambda x: (x.clone().copy_(x[0]), x.cpu().pin_memory().to(x.device)),
    lambda x: (x.T.contiguous(), x.cpu().to(x.device)),
):
    check(function, sample(3, 4))

for mode in ("constant", "reflect", "replicate", "circular"):
    check(lambda x, mode=mode: F.pad(x, (2, 1, -1, 1), mode), sample(2, 3, 4))
    check(lambda x, mode=mode: F.pad(x, (2, 1), mode), sample(2, 4))
    check(lambda x, mode=mode: F.pad(x, (1, 0, 1, 1, 0, 1), mode), sample(1, 2, 2, 2))

"""Picking and placing elements by indices and masks. Indices repeat wherever they may."""

from functools import partial

import torch
import torch.nn.functional as F
from check import check, check_twice, sample

table = sample(3, 4)
rows = torch.tensor([2, 0, 2])
distinct_rows = torch.tensor([2, 0])
places = torch.tensor([[1, 1, 3], [0, 2, 0], [3, 2, 1]])
distinct_places = torch.tensor([[1, 3], [2, 0], [3, 2]])
mask = sample(3, 4) > 0

check_twice(lambda x, i: x[i], table, rows)
check(lambda x, i: (x[:, i], x[i, i], x[..., None][i, :, 0 * i], x[...]), table, rows)
check(lambda x, m: (x[m], x.masked_select(m), x[:, m[0]]), table, mask)
check(lambda x, m: x.masked_scatter(m, torch.ones_like(x)), table, mask)
check_twice(lambda x, i: x.gather(1, i), table, places)
check(lambda x, i: (x.take(i), x.take_along_dim(i, 1)), table, places)
check_twice(lambda x, i: x.index_select(0, i), table, rows)

check(lambda x, i, y: x.index_put((i,), y), table, distinct_rows, sample(4))
check(lambda x, i, y: x.index_put_((i,), y, accumulate=True), table, rows, sample(3, 4))
check(lambda x, i, y: x.index_add(0, i, y, alpha=2), table, rows, sample(3, 4))
check(lambda x, i, y: x.index_copy(0, i, y), table, distinct_rows, sample(2, 4))
check(lambda x, i: (x.index_fill(0, i, 2), x.index_fill(1, i, x.new_ones(()))), table, rows)
check(torch.scatter, table, 1, distinct_places, sample(3, 2))
check(torch.scatter, table, 1, distinct_places, 2)
check(torch.scatter_add, table, 1, places, sample(3, 3))
for summary in ("sum", "mean", "amax", "amin"):
    for include_self in (True, False):
        reduce = partial(torch.scatter_reduce, reduce=summary, include_self=include_self)
        check(reduce, table, 1, places, sample(3, 3))


def assign(x, i, m, row, number):
    x[i] = row
    x[:, 1] *= number
    x[m] = number
    x[i, i] = 0
    return x


check(assign, table, distinct_rows, mask, sample(4), sample())

check_twice(F.embedding, places, sample(4, 2))
# The padding row has an effect on the result but no gradient, so it must be left out.
check(lambda i, w: F.embedding(i, w, padding_idx=1) * (i != 1)[..., None], places, sample(4, 2))

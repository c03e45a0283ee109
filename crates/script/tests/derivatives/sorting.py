"""Sorting and ranks."""

from check import check, check_twice, sample

table = sample(3, 5)

check(lambda x: (x.sort(0).values, x.sort(descending=True, stable=True).values, x.msort()), table)
check_twice(lambda x: x.topk(2).values, table)
check(lambda x: (x.topk(2, 0, largest=False).values, x.kthvalue(2).values), table)
check(lambda x: (x.median(), x.median(1).values, x.median(0, keepdim=True).values), table)

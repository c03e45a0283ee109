"""Prints the median milliseconds of NumPy's inverse on one thread. Arguments: the batch size and the order."""

import statistics
import sys
import timeit

import numpy
import threadpoolctl

batch: int = int(sys.argv[1])
n: int = int(sys.argv[2])
matrices: numpy.ndarray = numpy.random.default_rng(0).random((batch, n, n), dtype=numpy.float32) * 2 - 1
with threadpoolctl.threadpool_limits(1):
    seconds: list[float] = timeit.repeat(lambda: numpy.linalg.inv(matrices), number=1, repeat=10)
print(statistics.median(seconds[1:]) * 1e3)

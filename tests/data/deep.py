"""Recursion and nesting at their limits must not overflow the real stack, which is small in a browser."""


def plain(n):
    return plain(n + 1)


def through_generators(n):
    return sum(through_generators(n + 1) for _ in [0])


def through_callbacks(n):
    return sorted([0], key=lambda _: through_callbacks(n + 1))


chain, other = [], []
for _ in range(100_000):
    chain, other = [chain], [other]

caught = 0
for action in [lambda: plain(0), lambda: through_generators(0), lambda: through_callbacks(0), lambda: repr(chain), lambda: chain == other]:
    try:
        action()
    except RecursionError:
        caught += 1
del chain, other
print("survived", caught)

def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def scaled(x, factor=2, *, offset=0):
    return x * factor + offset


def forwarded(*args, **kwargs):
    return scaled(*args, **kwargs)


def main():
    total = fib(30)
    for i in range(500_000):
        total += scaled(i, offset=1) + forwarded(i, 3)
    print(total)


main()

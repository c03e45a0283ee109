def numbers(count):
    for i in range(count):
        yield i


def nested(depth):
    if depth:
        yield from nested(depth - 1)
    else:
        yield from numbers(200_000)


def main():
    total = sum(x * x for x in numbers(1_000_000))
    for x in nested(5):
        total += x
    for i, (a, b) in enumerate(zip(range(500_000), numbers(500_000))):
        total += max(a, b) - i
    for i in range(100_000):
        try:
            raise ValueError(i)
        except ValueError:
            total += 1
    print(total)


main()

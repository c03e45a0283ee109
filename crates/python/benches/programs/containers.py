def main():
    counts = {}
    for i in range(1_000_000):
        key = i * 7 % 5_003
        counts[key] = counts.get(key, 0) + 1
    total = 0
    for _ in range(100):
        for key, count in counts.items():
            total += key * count
        pairs = [(key % 10, key) for key in counts if key % 2]
        total += len({first for first, _ in pairs}) + sorted(pairs)[0][1]
    stack = []
    for i in range(500_000):
        stack.append(i)
        if i % 3 == 2:
            total += stack.pop()
    print(total)


main()

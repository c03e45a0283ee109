def main():
    total = 0
    for i in range(3_000_000):
        if i % 3 == 0:
            total += i * 2
        else:
            total -= 1
    x = 0.0
    while x < 1_000_000:
        x += 0.5
    sieve = [True] * 1_000_000
    for n in range(2, 1_000):
        if sieve[n]:
            for multiple in range(n * n, len(sieve), n):
                sieve[multiple] = False
    print(total, x, sum(sieve))


main()

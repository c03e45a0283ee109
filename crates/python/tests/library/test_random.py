from checking import each
import bisect, heapq, random, statistics

each('''
random.seed(0);; random.random(), random.randint(1, 100), random.randrange(10), random.randrange(0, 100, 7), random.getrandbits(70), random.choice("abcdef")
x = list(range(10));; random.shuffle(x);; x, random.sample(range(10), 4), random.sample(range(1000), 7), random.sample("ab", 3, counts=[2, 2])
random.choices("abc", k=4), random.choices("abc", [1, 5, 2], k=4), random.uniform(2, 3), random.triangular(0, 1, 0.2), random.randbytes(5)
[round(x, 12) for x in (random.gauss(0, 1), random.gauss(1, 2), random.normalvariate(0, 1), random.expovariate(2), random.lognormvariate(0, 1))]
[round(random.betavariate(a, b), 12) for a, b in ((0.2, 0.2), (1, 1), (3, 5), (8, 0.5))]
[random.Random(seed).random() for seed in (42, -42, 2**70 + 1, "text", b"a", 1.5, True)]
state = random.getstate();; a = random.random();; random.setstate(state);; a == random.random(), state[1][:2], state[1][-1], len(state[1])
r = random.Random(1);; [r.random() for _ in range(700)][-1]
random.randint(2, 1)
random.choice([])
random.sample([1], 2)
h = [5, 3, 8, 1, 9, 2, 2];; heapq.heapify(h);; heapq.heappush(h, 0);; list(h), heapq.heappop(h), heapq.heapreplace(h, 7), heapq.heappushpop(h, 4), h
heapq.nlargest(2, h), heapq.nsmallest(2, h, key=lambda x: -x), list(heapq.merge([1, 4], [2, 3], []))
a = [1, 2, 2, 5];; bisect.insort(a, 3);; a, bisect.bisect(a, 2), bisect.bisect_left(a, 2), bisect.bisect(a, -2, key=lambda x: x - 4)
statistics.mean([1, 2, 3]), statistics.mean([0.1, 0.2, 0.4]), statistics.fmean([1, 2]), statistics.median([1, 4, 2, 3]), statistics.mode("abb")
statistics.stdev([1.5, 2.5, 2.75, 9]), statistics.pstdev([1, 2, 4]), statistics.variance([1, 2, 3]), statistics.pvariance([0.1, 0.7])
statistics.mean([])
''')

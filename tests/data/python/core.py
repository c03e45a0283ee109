def show(*values):
    print(*[repr(v) for v in values])


def fails(action):
    try:
        action()
    except Exception as error:
        print(type(error).__name__, error)


# Numbers
show(7 // -2, -7 % 3, 2**64, -(2**63) - 1, 2**-1, 10**20 // 7, 1 << 70, (1 << 70) >> 68, ~5, True + True, True & False)
show(7.5 // 2, -7.5 % 2, 1e16, 1e-5, 0.1 + 0.2, 1 / 3, 5 / 2, -0.0, 1e22, float("inf"), 123456789.0, 2**0.5)
show(round(2.5), round(3.5), round(2.675, 2), round(1250, -2), round(-0.4), divmod(-7, 2), abs(-3), pow(3, 4, 5))
show(int("0x1f", 16), int(" -12 "), int(-3.9), float("1_0.5"), hex(255), bin(-5), (1023).bit_length(), 1 == 1.0, 2**53 + 1 > 2.0**53)
show(1j * 1j, (1 + 2j) / 2, abs(3 + 4j), complex(1, -1), 1 < 2 < 3, 3 > 2 > 2, 0 or "x", 1 and [], not ())
fails(lambda: 1 / 0)
fails(lambda: 1 // 0)
fails(lambda: int("x"))
fails(lambda: 1 + "a")
fails(lambda: "a" + 1)
fails(lambda: [1] < 2)

# Formatting
x, n = 1234.5678, 1234567
print(f"{x:.2f}|{x:10.1f}|{x:<10.1f}|{x:^+12,.1f}|{x:e}|{x:g}|{x:.3}|{0.256:.1%}|{x:012.2f}|{1e-7:g}|{100.0:.3}")
print(f"{n:,}|{n:_}|{n:>10d}|{n:#x}|{5:03b}|{-5:05d}|{'ab':*^6}|{'abc':.2}|{True}|{True:d}|{None}|{n=}|{x = :.1f}|{'q'!r}|{n:{10}}|{{}}")
print("%d %5.1f %s %r %-4s| %03d %x %%" % (3.7, 2.25, "a", "b", "c", 7, 255), "%(k)s" % {"k": 1})
print("{} {:>4} {name} {name!r}".format(1, 2, name="n"), "{1}{0}".format("a", "b"), sep="--", end="!\n")
print(f"{1234:010,d}", "%c%c" % (65, "b"))
fails(lambda: f"{'a':d}")
fails(lambda: f"{[1]:>4}")

# Strings
s = " Hello, wörld "
show(s.strip(), s.upper(), s.split(), "a,b,,c".split(","), "a b c".rsplit(None, 1), "a b c".split(" ", 1), s[1:6], s[::-1], s[-2], len(s))
show("-".join(map(str, range(3))), s.replace("l", "L", 2), s.find("w"), "ab" * 2, "b" in s, "k=v=w".partition("="), "7".zfill(3), "a".center(4, "."))
show("it's", 'say "x"', "a\nb\t\\", "abc".startswith(("x", "a")), "hello world".title(), ord("a"), chr(233), "12".isdigit())

# Containers
a = [3, 1, 2]
a += (5,)
a.insert(-1, 9)
a[1:3] = [7]
del a[0]
show(a, a.pop(), a[::-1], a * 2, sorted([3, 1, 2], reverse=True), sorted(["bb", "a", "cc"], key=len, reverse=True), (1,), (), a.index(9))
d = {"a": 1, 2: [3], (4, 5): None}
d[2.0].append(4)
d.update(z=1)
show(d, d.get("q", 0), d.pop("a"), list(d), d.items(), {**d, "y": 2}, dict(zip("ab", (1, 2))), d.setdefault("z", 5), dict.fromkeys("ab"))
show({3, 1, 2}, {1, 2} & {2, 3}, {1} | {2}, {1} <= {1, 2}, set(), len({1, 1.0, True}), range(1, 10, 3)[1:], 7 in range(1, 10, 3), list(reversed(range(3))))
show(min([2, 1]), max(1, 5, 3), max([], default=0), min("ab", "b", key=len), sum([1, 2], 10), any([0, 1]), all([]), list(enumerate("ab", 1)), list(filter(None, [0, 1])))
first, *middle, last = range(5)
(p, q), r = (1, 2), 3
p, q = q, p
show(first, middle, last, p, q, [*middle, *"a"], (1, 2) < (1, 3), [1, [2]] == [1, [2]], {1: 2} != {1: 3})
loop = [1]
loop.append(loop)
show(loop)
fails(lambda: [1][1])
fails(lambda: {}["k"])
fails(lambda: {[1]: 2})
fails(lambda: (1, 2).nothing)
fails(lambda: missing)
fails(lambda: [a for a, b in [(1, 2, 3)]])
fails(lambda: [d.pop(k) for k in d])


# Functions and scopes
def f(a, b=2, /, c=3, *rest, key, other=6, **more):
    return a, b, c, rest, key, other, more


def counter():
    count = 0

    def step(by=1):
        nonlocal count
        count += by
        return count

    return step


def twice(function):
    return lambda *args: function(function(*args))


@twice
def bump(value):
    global n
    n = value
    return value + 1


def unbound():
    print(n)
    n = 1


tick = counter()
show(f(1, key=5), f(*[1, 2, 3, 4], **{"key": 0, "b": 9}), tick(), tick(5), bump(1), n)
show([g() for g in [lambda: i for i in range(3)]], [(i, j) for i in range(3) if i for j in range(i)], {k: v for k, v in ["ab"]}, [y := 4, y + 1])
fails(lambda: f())
fails(lambda: f(1))
fails(lambda: tick(1, 2))
fails(lambda: tick(wrong=1))
fails(unbound)


# Classes
class Shape:
    sides = 0

    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return f"{type(self).__name__}({self.name!r})"

    def __eq__(self, other):
        return self.name == other.name

    def __lt__(self, other):
        return self.name < other.name

    def __add__(self, other):
        return Shape(self.name + other)

    def __len__(self):
        return self.sides

    @property
    def label(self):
        return self.name.upper()

    @label.setter
    def label(self, text):
        self.name = text

    @classmethod
    def make(cls):
        return cls("made")

    @staticmethod
    def helper(x):
        return x


class Square(Shape):
    sides = 4

    def __init__(self, name):
        super().__init__(name + "!")

    def __call__(self, x):
        return x * self.sides

    def __getitem__(self, index):
        if index >= 2:
            raise IndexError
        return index


square = Square.make()
square.label = "new"
show(square, square.label, square(2), bool(Shape("")), list(square), square + "x", sorted([Shape("b"), Shape("a")]), Shape("a") != Shape("a"))
show(isinstance(square, Shape), isinstance(True, (str, int)), issubclass(KeyError, LookupError), hasattr(square, "no"), square.helper(1), type(1) is int, type(None))


# Control flow
class Context:
    def __init__(self, swallow):
        self.swallow = swallow

    def __enter__(self):
        return "in"

    def __exit__(self, kind, error, trace):
        print("exit", kind, error)
        return self.swallow


class Custom(ValueError):
    def __init__(self, code):
        super().__init__(f"code {code}")
        self.code = code


def flow():
    for i in range(4):
        try:
            with Context(False):
                if i == 0:
                    continue
                if i == 2:
                    return i
                raise Custom(i)
        except (KeyError, ValueError) as error:
            print("caught", repr(error), error.code, error.args)
        else:
            print("never")
        finally:
            print("finally", i)


def chained():
    try:
        1 / 0
    except ZeroDivisionError as error:
        raise RuntimeError("outer") from error


def asserts():
    assert 1 > 2, "no"


show(flow())
with Context(True) as first, Context(False):
    raise KeyError(first)
for i in range(3):
    for j in range(3):
        if j:
            break
    else:
        print("never")
else:
    print("else", i, j)
while True:
    try:
        break
    finally:
        print("left")
fails(chained)
fails(asserts)


# Generators
def inner():
    got = yield 1
    yield got
    return "done"


def outer():
    try:
        result = yield from inner()
        yield result
    finally:
        print("closed")


g = outer()
show(next(g), g.send("sent"), next(g), next(g, "end"), sum(i * i for i in range(4)), list(zip(inner(), "abc")))
g = outer()
next(g)
del g
print("after")

import math
from math import pi

show(math.sqrt(2), math.ceil(2.1), math.floor(-2.1), math.log2(1024), math.log(8, 2), math.prod([2, 3]), math.gcd(12, 18), math.comb(5, 2), round(pi, 3))
fails(lambda: math.sqrt(-1))

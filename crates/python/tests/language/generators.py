def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


def echo():
    try:
        received = yield "first"
        while True:
            try:
                received = yield received
            except ValueError as error:
                received = f"caught {error}"
            except KeyError:
                return "done"
    finally:
        print("echo ends")


def outer(inner):
    try:
        result = yield from inner
        yield f"result {result}"
    except TypeError:
        yield "outer caught"


print("-- send, throw and close")
g = echo()
attempt(lambda: g.send(1))
print(next(g), g.send(2), g.throw(ValueError("v")), g.throw(ValueError, "w"), g.gi_suspended)
try:
    g.throw(KeyError)
except StopIteration as stop:
    print(stop.value)
attempt(lambda: g.throw(IndexError("late")))
print(next(g, "ended"), g.close())
attempt(lambda: echo().throw(IndexError("early")))

print("-- yield from")
g = outer(outer(echo()))
print(next(g), g.send(1), g.throw(ValueError("deep")), g.throw(KeyError), next(g), list(g))
g = outer(echo())
print(next(g), g.throw(TypeError))
g = outer(echo())
next(g)
g.close()
print(list(outer([1, 2])))


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if not self.n:
            raise StopIteration("lift-off")
        self.n -= 1
        return self.n


print(list(outer(Countdown(2))), 0 in Countdown(3), sum(Countdown(4)))

print("-- misuse")


def stubborn():
    try:
        yield
    except GeneratorExit:
        yield


def leaky():
    yield next(iter([]))


def selfish():
    yield next(me)


g = stubborn()
next(g)
attempt(g.close)
attempt(lambda: list(leaky()))
attempt(lambda: [item for item in leaky()])
me = selfish()
attempt(lambda: next(me))

print("-- each generator handles its own exception")
import sys


def handling():
    try:
        raise KeyError("inner")
    except KeyError:
        yield repr(sys.exception())
        yield repr(sys.exception())


g = handling()
print(next(g), sys.exception())
try:
    raise ValueError("outer")
except ValueError:
    print(next(g), repr(sys.exception()))

print("-- iterators")


class Squares:
    def __getitem__(self, index):
        if index > 3:
            raise IndexError
        return index * index

    def __len__(self):
        return 4


print(list(Squares()), list(reversed(Squares())), list(reversed(range(1, 10, 4))))
print(list(reversed({1: 2, 3: 4}.items())), list(reversed("ab")), list(reversed(range(0))))
print(list(enumerate("ab", 1)), list(map(pow, [2, 3], [2, 2, 2])), list(filter(None, [0, 1])))
print(list(iter([3, 2, 1].pop, 3)), list(zip()), type(iter({})).__name__, type(zip()))
attempt(lambda: list(zip("ab", "a", strict=True)))
attempt(lambda: list(zip("a", "a", "ab", strict=True)))
attempt(lambda: next([]))
table = {1: 1}
attempt(lambda: [table.update({key + 1: 0}) for key in table])
growing = [1]
for item in growing:
    if item < 4:
        growing.append(item + 1)
print(growing)


def walk(depth):
    yield depth
    if depth:
        yield from walk(depth - 1)


print(sum(walk(300)))

def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


print("-- closures")


def counter():
    count = 0

    def step():
        def inner():
            nonlocal count
            count += 1

        inner()
        return count

    return step


step = counter()
print(step(), step(), step.__closure__[0].cell_contents, step.__code__.co_freevars)
print([f() for f in [lambda: i for i in range(3)]], [f() for f in [lambda i=i: i for i in range(3)]])
level = "global"


def shadowed():
    print(level)
    level = "local"


def deleted():
    value = 1
    read = lambda: value
    del value
    return read()


def declared():
    global created
    created = 5
    return lambda: created


attempt(shadowed)
attempt(deleted)
attempt(lambda: nowhere)
print(declared()(), created)

print("-- class bodies")


def make(level):
    size = 2

    class Body:
        seen = size
        level = level
        items = [1, 2]
        doubled = [item * size for item in items]
        attempt(lambda: items)
        try:
            [items for _ in range(1)]
        except NameError as error:
            print(error)
        names = sorted(locals())

        def method(self):
            return level, __class__.__qualname__

    return Body


Body = make("argument")
print(Body.seen, Body.level, Body.doubled, Body.names, Body().method())

print("-- comprehensions")
x = "outer"
print([x for x in range(2)], x, [(y := n) for n in range(3)], y, [[n + m for m in "ab"] for n in "cd"])


def last(items):
    any((found := item) > 1 for item in items)
    return found


print(last([0, 5, 9]), {k: v for k, v in zip("ab", range(2)) if v or k}, {n % 2 for n in range(5)})

print("-- parameters")


def full(a, b=2, /, c=3, *rest: int, d, e: str = "e", **named) -> None:
    "Takes everything."
    local = 1
    return a, b, c, rest, d, e, named, sorted(locals())


def two(a, b):
    pass


print(full(1, d=4), full(1, 2, 3, 4, a=0, d=5), full(*"xy", **{"d": 1}, z=2), sep="\n")
print(full.__defaults__, full.__kwdefaults__, full.__annotations__, full.__doc__, full.__module__)
print(full.__code__.co_varnames, full.__code__.co_argcount, full.__code__.co_flags)
for action in (
    lambda: full(),
    lambda: full(1),
    lambda: two(),
    lambda: two(1, 2, 3),
    lambda: two(1, a=1),
    lambda: two(1, 2, c=1),
    lambda: two(*1),
    lambda: two(**1),
    lambda: two(a=1, **{"a": 2}),
    lambda: two(**{1: 2}),
    lambda: (lambda a, /: a)(a=1),
    lambda: [*1],
    lambda: {**[]},
):
    attempt(action)
two.__defaults__ = (1, 2)
two.__name__ = two.tag = "renamed"
print(two(), two.__name__, two.__dict__, two.__get__(7).__self__, two(*iter([1])))

print("-- eval and exec")
space = {"n": 2}
exec("def double(x):\n    return x * n\nresult = [double(i) for i in range(3)]", space)
print(space["result"], eval("a + b", {"a": 1}, {"b": 2}), (lambda q: eval("q + 1"))(1), eval(" x"))
exec("fresh = 1")
print(fresh, globals()["fresh"], eval(compile("1 + 1", "sum", "eval")))
try:
    eval("1 +")
except SyntaxError:
    print("SyntaxError")

print("-- order and truth")


class Loud:
    def __init__(self, truth):
        self.truth = truth

    def __bool__(self):
        print("asked", self.truth)
        return self.truth


def say(value):
    print("say", value)
    return value


if Loud(False) and Loud(True) or not Loud(False):
    print("taken")
print(say(1) < say(2) < say(0) < say(3))
items = [0, 0]
items[say(0)], items[say(1)] = say("a"), say("b")
first, *middle, (end, _) = 1, 2, 3, "ab"
print(items, first, middle, end)
for source in (1, "abc", "a"):
    try:
        a, b = source
    except (TypeError, ValueError) as error:
        print(error)
while True:
    for n in range(3):
        if n == 5:
            break
    else:
        print("no break")
        break

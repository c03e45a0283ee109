def attempt(action):
    try:
        print(action())
    except Exception as error:
        print(type(error).__name__, error)


print("-- several bases")


class A:
    "About A."

    def who(self):
        return ["A"]


class B(A):
    def who(self):
        return ["B", *super().who()]


class C(A):
    def who(self):
        return ["C", *super(C, self).who()]


class D(B, C):
    def who(self):
        return ["D", *super().who()]


print(D().who(), D.__mro__, D.__bases__, D.__base__, A.__subclasses__(), A.__doc__, D.__doc__)
attempt(lambda: type("X", (A, B), {}))
attempt(lambda: type("X", (A, A), {}))
attempt(lambda: type("X", (int, str), {}))
attempt(lambda: type("X", (bool,), {}))
attempt(lambda: A(1))
attempt(lambda: A.missing)
attempt(lambda: setattr(int, "x", 1))
attempt(lambda: setattr(1, "x", 1))
attempt(lambda: setattr([], "append", 1))
attempt(lambda: object.__new__(int))
Made = type("Made", (D,), {"size": 3})
print(Made, Made.size, Made().who(), type(type), type(object), isinstance(A, type))

print("-- metaclasses")


class Recorder(dict):
    def __setitem__(self, key, value):
        print("define", key)
        super().__setitem__(key, value)


class Meta(type):
    @classmethod
    def __prepare__(mcs, name, bases, **options):
        return Recorder(seen=options)

    def __new__(mcs, name, bases, namespace, **options):
        return super().__new__(mcs, name, bases, namespace)

    def __init__(cls, name, bases, namespace, **options):
        cls.instances = 0

    def __call__(cls, *args):
        cls.instances += 1
        return super().__call__(*args)

    def __instancecheck__(cls, other):
        return other == "honorary"

    def __len__(cls):
        return cls.instances

    def __getitem__(cls, key):
        return key * 2

    def __iter__(cls):
        return iter("xy")

    @property
    def title(cls):
        return cls.__name__.upper()


class Counted(metaclass=Meta, colour="red"):
    copy = seen

    def __init__(self, value):
        self.value = value


print(bool(Counted), Counted(4).value, len(Counted), Counted[21], list(Counted), Counted.title)
print(Counted.copy, isinstance("honorary", Counted), isinstance(Counted(1), Counted), type(Counted))
attempt(lambda: Counted(1).title)
attempt(lambda: type("X", (Counted, type("M", (type,), {})("Y", (), {})), {}))

print("-- descriptors")


class Checked:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner=None):
        return "on " + owner.__name__ if instance is None else getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, abs(value))


class Lazy:
    def __get__(self, instance, owner):
        instance.lazy = "cached"
        return "computed"


class Holder:
    size = Checked()
    lazy = Lazy()

    @property
    def area(self):
        "The area."
        return self.size**2

    @area.deleter
    def area(self):
        print("deleted")

    @staticmethod
    def static(x):
        return x

    @classmethod
    def named(cls):
        return cls.__name__


h = Holder()
h.size = -3
h.__dict__["size"] = "hidden"
print(h.size, Holder.size, h.lazy, h.lazy, h.area, vars(h), h.static(1), h.named(), Holder.named())
del h.area
attempt(lambda: setattr(h, "area", 1))
attempt(lambda: delattr(h, "size"))
print(Holder.area.__doc__, Holder.__dict__["static"].__func__(2), Holder.area.fget(h))

print("-- a class that changes is seen to change")


class Plain:
    pass


def read(thing):
    return thing.x


def write(thing):
    thing.x = "own"


class Child(Plain):
    pass


p = Child()
write(p)
print(read(p), read(p))
Plain.x = property(lambda self: "property", lambda self, value: print("set", value))
write(p)
print(read(p))
del Plain.x
print(read(p))
p.__dict__ = {"x": "replaced"}
print(read(p))
p.__class__ = Holder
print(type(p).__name__, read(p))

print("-- attribute hooks")


class Hooked:
    def __getattr__(self, name):
        return "no " + name

    def __setattr__(self, name, value):
        object.__setattr__(self, name, value * 2)

    def __delattr__(self, name):
        print("del", name)
        super().__delattr__(name)

    @property
    def broken(self):
        raise AttributeError("inside")


class Spy:
    real = 1

    def __getattribute__(self, name):
        print("get", name)
        return super().__getattribute__(name)


k = Hooked()
k.a = 2
k.a += 1
print(k.a, k.b, k.broken, Spy().real, hasattr(Spy(), "other"), getattr(A(), "z", "default"))
del k.a
attempt(lambda: len(k))

print("-- new, slots and private names")


class Single:
    only = None

    def __new__(cls, *args):
        cls.only = cls.only or super().__new__(cls)
        return cls.only

    def __init__(self, n):
        self.n = n


class Other:
    def __new__(cls):
        return 7

    def __init__(self):
        print("never")


class Slotted:
    __slots__ = ("a", "__b")

    def __init__(self):
        self.__b = 2

    def __hidden(self, __argument=1):
        return self.__b + __argument

    def show(self):
        return self.__hidden()


class Open(Slotted):
    pass


class Returns:
    def __init__(self):
        return 1


print(Single(1) is Single(2), Single.only.n, Other(), Slotted().show(), Slotted()._Slotted__b)
attempt(lambda: Slotted().a)
attempt(lambda: setattr(Slotted(), "c", 1))
attempt(lambda: Slotted().__dict__)
attempt(Returns)
o = Open()
o.a = o.c = 5
print(o.a, vars(o), Slotted.a, [name for name in dir(o) if not name.startswith("__")])

print("-- hooks on subclassing")


class Registered:
    names = []

    def __init_subclass__(cls, tag=None, **rest):
        super().__init_subclass__(**rest)
        cls.names.append((cls.__name__, tag))

    def __class_getitem__(cls, item):
        return Alias(cls)


class Alias:
    def __init__(self, origin):
        self.origin = origin

    def __mro_entries__(self, bases):
        return (self.origin,)


class First(Registered[int], tag=1):
    size: int = 1
    name: "str"


print(Registered.names, First.__bases__, len(First.__orig_bases__), First.__annotations__)
attempt(lambda: type("X", (First,), {}, other=1))
attempt(lambda: A[int])
print(list[int], dict[str, list[int]], int | None, isinstance(1, str | int), type[A])

print("-- keys")


class Point:
    def __init__(self, x):
        self.x = x

    def __eq__(self, other):
        return self.x == getattr(other, "x", other)

    def __hash__(self):
        return hash(self.x)

    def __index__(self):
        return self.x

    def __repr__(self):
        return f"P{self.x}"


class Unhashable:
    def __eq__(self, other):
        return True


table = {Point(1): "a", 2: "b", (Point(3), 4): "c"}
table[Point(2)] = "B"
print(table, table[1], table[3, 4], Point(5) in table, {Point(1), 1, Point(1)}, Point(1) != 1)
print("abc"[Point(1)], [0, 1, 2][Point(1) :], range(Point(2)), "x" * Point(2), hex(Point(255)))
attempt(lambda: {Unhashable()})
attempt(lambda: {(1, [])})
print(hash(-1), hash(2**61), hash(1.5), hash((1, 2)), hash(()), hash(frozenset({1, 2})))
print({10, 200, 3000, 7}, {(1, 2), (3, 4), (0, 0)}, set(range(0, 100, 9)) - {18}, {8, 0} | {16})

print("-- operators")


class Left:
    def __add__(self, other):
        return NotImplemented if other == 0 else "left"

    def __lt__(self, other):
        return "less"

    def __iadd__(self, other):
        return NotImplemented

    def __neg__(self):
        return "negative"


class Right(Left):
    def __radd__(self, other):
        return "right"

    def __gt__(self, other):
        return "greater"

    def __contains__(self, item):
        return item


x = Left()
x += 1
print(x, Left() + Right(), 1 + Right(), [1] + Right(), Left() < Right(), 1 > Left(), -Left())
print(1 in Right(), 0 in Right(), 0 not in Right())
for action in (
    lambda: Left() + 0,
    lambda: Left() <= 1,
    lambda: ~Left(),
    lambda: [1] + (1,),
    lambda: 2 ** "a",
    lambda: [1] * 1.5,
    lambda: Left()(),
    lambda: 1 in Left(),
):
    attempt(action)

print("-- subclasses of built-in types")


class Size(tuple):
    def __new__(cls, *parts):
        return super().__new__(cls, parts)

    def __repr__(self):
        return f"Size{super().__repr__()}"


class Defaults(dict):
    def __missing__(self, key):
        return key.upper()


class Stack(list):
    def top(self):
        return self[-1]


class Level(int):
    def __str__(self):
        return "level"


class Word(str):
    pass


s = Size(2, 3)
a, b = s
print(s, s + (1,), s == (2, 3), {s: 1}[2, 3], s[1:], len(s), a, b, "%d%d" % s, max(*s))
d = Defaults(a=1)
d.note = "kept"
print(d, d["b"], d.get("b"), {**d}, dict(d), d.note, list(d.items()), (lambda a: a)(**d))
stack = Stack("ab")
stack += "c"
stack[0] = "z"
print(stack.top(), type(stack).__name__, stack, type(stack + []).__name__, bool(Stack()))
print(Level(3) + 1, Level(3), repr(Level(3)), f"{Level(3)} {Level(3):03d}", [5, 6][Level(1)])
print(Word("a") + "b", Word("a").upper(), {"a": 1}[Word("a")], Word("a") in "cat", -Level(2))

import gc
import weakref

gc.disable()


class Thing:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        print("dead", self.name)

    def __add__(self, other):
        return Thing(f"({self.name}+{other.name})")

    def __getitem__(self, index):
        return index.name

    def __bool__(self):
        return True

    def __enter__(self):
        return None

    def __exit__(self, *details):
        print("exit")

    def consume(self, argument):
        del argument
        print("consumed")

    __call__ = consume


def consume(argument):
    del argument
    print("consumed")


class Consumer:
    def __init__(self, argument):
        consume(argument)


holder = Thing("holder")
print("-- a function owns its arguments, unless something stands between")
consume(Thing("plain"))
consume(argument=Thing("keyword"))
holder.consume(Thing("method"))
holder(Thing("through __call__"))
consume(*[Thing("unpacked")])
consume(**{"argument": Thing("unpacked keyword")})
Consumer(Thing("constructor"))

print("-- operands die straight after their operator, from the left")
result = Thing("a") + Thing("b") + Thing("c")
print(Thing("container")[Thing("index")], Thing("owner").name)
result += Thing("d")
del result
if Thing("test"):
    print("branch")
with Thing("manager"):
    print("body")
print(isinstance(Thing("asked"), int), len([Thing("x"), Thing("y")]))

print("-- locals die in order, and those of closures and comprehensions last")


def scope(argument):
    zeta = Thing("zeta")
    beta = Thing("beta")
    plain = Thing("plain")
    names = [zeta.name + beta.name for _ in range(1)]
    later = Thing("later")


scope(Thing("argument"))

print("-- containers")
table = {"b": Thing("b"), "a": Thing("a")}
table["b"] = Thing("new b")
del table
items = [Thing(n) for n in range(4)]
del items[:2]
items.clear()
pair = (Thing("first"), Thing("second"))
del pair
owner = Thing("owner")
owner.z = Thing("z")
owner.a = Thing("a")
del owner

print("-- a stored exception keeps the frames of its callers")


def fail():
    local = Thing("failing")
    raise ValueError


def catch():
    local = Thing("catching")
    try:
        fail()
    except ValueError as error:
        return error


def caller():
    local = Thing("calling")
    return catch()


error = caller()
print("stored")
del error


def cycle():
    local = Thing("in a cycle with its traceback")
    try:
        raise ValueError
    except ValueError as error:
        kept = error


cycle()
print("returned")
gc.collect()

print("-- generators")


def produce():
    held = Thing("held")
    try:
        yield Thing("item")
        yield
    finally:
        print("closed")


for item in produce():
    del item
    break
print("after the loop")

print("-- weak references")
thing = Thing("watched")
reference = weakref.ref(thing, lambda dead: print("callback", dead()))
print(reference() is thing, weakref.ref(thing) is weakref.ref(thing), reference == weakref.ref(thing))
del thing
thing = Thing("cyclic")
thing.me = thing
reference = weakref.ref(thing)
del thing
print(reference() is None)
gc.collect()
print(reference() is None)

print("-- a class dies with its last cycle")


def local_class():
    class Local:
        attribute = Thing("class attribute")

        def method(self):
            return super().method()


local_class()
gc.collect()

print("-- a long chain")
chain = None
for _ in range(5_000):
    chain = [chain, lambda chain=chain: 0]
del chain, holder
print("end")

import gc

gc.disable()


class Thing:
    def __init__(self, name):
        self.name = name
        print("born", name)

    def __del__(self):
        print("dead", self.name)


print("-- the new value is made before the old one dies")
x = Thing("a")
x = Thing("b")
x = None

print("-- an alias, a container or a closure keeps it alive")
x = Thing("c")
holders = [x, {"k": x}, (lambda t: lambda: t)(x)]
del x
while holders:
    holders.pop()
    print("left", len(holders))

print("-- locals die on return, and a list empties from the back")


def scope(argument):
    local = [Thing("first"), Thing("second")]
    print("returning")


scope(Thing("argument"))

print("-- a loop variable outlives its loop, but not its comprehension")
for item in (Thing(name) for name in "de"):
    print("body")
print([t.name for t in [Thing("f")]])
del item

print("-- a traceback holds the failed call's locals until the handler ends")


def failing():
    big = Thing("big")
    raise ValueError


try:
    failing()
except ValueError:
    print("handling")
print("handled")
try:
    failing()
except ValueError as error:
    kept = error
print("still kept")
del kept

print("-- a cycle lasts until it is collected")
x = Thing("cycle")
x.me = x
del x
print("collecting")
gc.collect()

print("-- a paused generator holds its locals")


def paused():
    held = Thing("held")
    yield


g = paused()
next(g)
print("paused")
g = None
print("end")

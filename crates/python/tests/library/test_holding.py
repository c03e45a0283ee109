"""The library keeps an object exactly as long as CPython's does, since it may be a tensor."""

import collections, contextlib, copy, dataclasses, functools, itertools as it

class Item:
    def __init__(self, name): self.name = name
    def __del__(self): print("freed", self.name, end="; ")
def items(count=3):
    for name in range(count):
        print("made", name, end="; ")
        yield Item(name)
def drain(iterator):
    for item in iterator:
        del item
        print("used", end="; ")
    print()

drain(it.chain(items(1), items(2)))
drain(it.islice(items(4), 1, 3))
drain(it.takewhile(lambda item: item.name < 2, items()))
drain(it.dropwhile(lambda item: item.name < 1, items()))
drain(it.filterfalse(lambda item: item.name == 1, items()))
drain(it.pairwise(items()))
print(functools.reduce(lambda left, right: right, items()).name)
print(max(items(), key=lambda item: -item.name).name, any(items()))

recent = collections.deque(items(), maxlen=2)
recent.clear()
recent.extend(items(2))
del recent
print()

@contextlib.contextmanager
def holding(item):
    del item
    print("inside", end="; ")
    yield
with holding(Item("argument")):
    print("body")

cached = functools.lru_cache(maxsize=1)(Item)
cached("first")
cached("second")
cached.cache_clear()
print()

@dataclasses.dataclass
class Box:
    item: Item
box = copy.deepcopy(Box(Item("copied")))
print("kept", end="; ")
del box
print()

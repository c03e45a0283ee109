from checking import each
from collections import ChainMap, Counter, OrderedDict, UserDict, UserList, abc, defaultdict, deque, namedtuple

Point = namedtuple("Point", "x y", defaults=[0])
class Squares(abc.Sequence):
    def __len__(self): return 3
    def __getitem__(self, i): return [0, 1, 4][i]
class Table(abc.MutableMapping):
    def __init__(self): self.d = {}
    def __getitem__(self, k): return self.d[k]
    def __setitem__(self, k, v): self.d[k] = v
    def __delitem__(self, k): del self.d[k]
    def __iter__(self): return iter(self.d)
    def __len__(self): return len(self.d)
each('''
p = Point(1, y=2);; p, p.x, p[1], p._asdict(), p._replace(x=5), Point(1), Point._make([3, 4]), p == (1, 2), Point.__doc__
Point()
p.x = 1;; p
p._replace(z=1)
namedtuple("A", "a a")
namedtuple("A", ["a", "def", "a"], rename=True)._fields
o = OrderedDict(a=1, b=2, c=3);; o.move_to_end("a");; o.move_to_end("c", last=False);; o, o.keys(), o.values(), o.items()
o.popitem(last=False), o.popitem(), o.copy(), OrderedDict(), o | {"z": 0}, OrderedDict.fromkeys("ab"), list(reversed(o))
OrderedDict(a=1, b=2) == OrderedDict(b=2, a=1), OrderedDict(a=1, b=2) == dict(b=2, a=1), o.keys() == {"b": 1}.keys(), o.keys() & {"b"}, {"b": 1}.keys() == o.keys()
d = defaultdict(list);; d["a"].append(1);; d, d.get("b"), d.copy(), "b" in d, d | {1: 2}
defaultdict()[1]
q = deque("abc", maxlen=4);; q.appendleft(0);; q.append(9);; q.rotate(1);; q, q[0], q[-1], len(q), q.popleft(), list(reversed(q))
deque([1]) + deque([2]), deque([1]) * 2, deque([1]) == deque([1]), deque([2]) > deque([1]), bool(deque()), q.maxlen
deque().pop()
q[5]
[q.append(1) for _ in q]
c = Counter("mississippi");; c, c["z"], c.most_common(2), c.total(), "".join(c.elements()), Counter()
c + Counter("mm"), c - Counter("ssssss"), c & Counter("is"), c | Counter(z=2), -c, Counter(a=0) == Counter(), Counter("a") < c + Counter("a")
m = ChainMap({"a": 1}, {"a": 2, "b": 3});; m["c"] = 4;; m, dict(m), m.parents, m.new_child(), m.get("z"), len(m)
u = UserDict(a=1);; u["b"] = 2;; u, u.data, u.copy(), u | {"c": 3}, UserList([2, 1])[:1] + [3], list(u.items())
list(Squares()), 4 in Squares(), Squares().index(1), list(reversed(Squares())), Squares().count(4)
t = Table();; t.update({1: 2}, a=3);; t.setdefault(5, 6), t.pop(1), dict(t), t == {"a": 3, 5: 6}, sorted(t.keys() & {5}), t.popitem()
abc.Mapping()
[isinstance(x, abc.Sequence) for x in ([], (), "", range(1), {}, set(), q, p)]
[isinstance(x, abc.Iterable) for x in ([], 1, "", iter([]), None)], [isinstance(x, abc.Hashable) for x in ([], 1, (), {})]
isinstance(o, abc.Mapping), isinstance((x for x in ()), abc.Generator), isinstance(o.keys(), abc.Set), isinstance(len, abc.Callable), isinstance({}, abc.Sized)
''')

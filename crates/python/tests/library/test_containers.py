from checking import each
class Names(set): pass
def grow(s):
    for k in s: s.add(k + 10)
each('''
a = [3, 1];; a.append(2);; a.extend("x");; a.insert(-1, 9);; a.remove("x");; a.sort(key=lambda x: -x);; a.reverse();; a.copy(), a.pop(), a.pop(0), a.index(3), a.count(2), a
[].pop()
[1].index(2)
[1].remove(2)
[1, "a"].sort()
nan = float("nan");; sorted([3, nan, 1, 2, nan, 0.5, 4]), sorted([2.0, 1, nan, 0], reverse=True), sorted([{1, 2}, {3}, {1}, set()])
sorted(map(str, range(70)))[-3:], {34, 45, 60, 31, 30, 13}
a.sort(key=a.append)
tuple("ab"), (1, 2, 1).index(1, 1), (1, 1.0).count(1), list(range(3)), tuple()
d = dict([(1, 2)], a=3);; d.update({4: 5}, b=6);; d.get(0, 7), d.setdefault(8), d.pop(1), d.pop(1, None), d.popitem(), d.copy(), dict.fromkeys("ab", 0), d | {0: 0}
{}.pop("k")
{}.popitem()
dict([1])
d.keys(), d.values(), d.items(), d.keys() & {"a"}, d.items() == d.items(), list(reversed(d))
set([33, 1, 17, 9, -1]), set(range(0, 200, 25)), {5, 3}.union([8], [16]), {1, 2, 9}.intersection([9, 1], {1, 9}), {1, 2, 3}.difference([1], {2}), {1, 8}.symmetric_difference([8, 16])
s = {1, 2};; s.add(8);; s.discard(5);; s.update([3], [4]);; s.difference_update([3]);; s.symmetric_difference_update([4, 5]);; s.intersection_update(range(6));; s.pop(), s
{1}.issubset([1, 2]), {1}.issuperset([]), {1}.isdisjoint([2]), frozenset([1]).union([2]), frozenset(), set(), Names([1]), {1} in {frozenset([1])}
set().remove(1)
set().pop()
grow({1, 2})
{[]}
r = range(10, 0, -3);; r, r.start, r.index(4), r.count(5), r[1:], len(r), slice(3), slice(None, None, -1).indices(4), slice(1, 2).stop
range(1, 2, 0)
range(1.5)
a = [1];; a.append(a);; a, (1,), {1: {2: ()}}
''')

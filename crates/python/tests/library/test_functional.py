from checking import each
import contextlib, functools, io, operator
import itertools as it

@contextlib.contextmanager
def tag(name, swallow=False):
    print("in", name)
    try: yield name
    except KeyError:
        if not swallow: raise
    finally: print("out", name)
@tag("decorated")
def work(): return 1
def stacked():
    with contextlib.ExitStack() as stack:
        stack.enter_context(tag("a", swallow=True))
        stack.callback(print, "callback")
        stack.enter_context(tag("b"))
        raise KeyError(1)
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(ValueError), contextlib.nullcontext(3) as n:
        print(n)
        int("x")
    return text.getvalue()
def failing():
    with tag("c"): raise KeyError(2)
@functools.lru_cache(maxsize=2)
def fib(n):
    "Doc."
    return n if n < 2 else fib(n - 1) + fib(n - 2)
@functools.total_ordering
class Size:
    def __init__(self, n): self.n = n
    def __eq__(self, other): return self.n == other.n
    def __lt__(self, other): return self.n < other.n
    @functools.cached_property
    def twice(self): print("computed"); return self.n * 2
    def add(self, a, b): return self.n + a + b
    add_one = functools.partialmethod(add, 1)
@functools.singledispatch
def kind(x): return "other"
@kind.register
def _(x: int): return "int"
kind.register(list, lambda x: "list")
each('''
work(), work(), work.__name__, stacked()
failing()
fib(10), fib.cache_info(), fib.__name__, fib.__doc__, functools.cache(abs)(-1)
functools.reduce(operator.mul, [1, 2, 3], 2), functools.partial(int, base=2)("11"), functools.partial(functools.partial(max, 1), 2, key=abs)
functools.reduce(max, [])
[(Size(a) <= Size(2), Size(a) > Size(2), Size(a) >= Size(2)) for a in (1, 2, 3)]
s = Size(2);; s.twice, s.twice, s.add_one(3), kind(True), kind([]), kind(""), sorted("bca", key=functools.cmp_to_key(lambda a, b: ord(b) - ord(a)))
list(it.islice(it.count(2, 3), 1, 8, 3)), it.count(1), it.repeat(1, 2), list(it.islice(it.cycle("ab"), 5)), list(it.chain("a", [], [1]))
list(it.chain.from_iterable(["ab", "c"])), list(it.accumulate([1, 2, 3])), list(it.accumulate([1, 2], operator.mul, initial=5))
list(it.product("ab", repeat=2)), list(it.product()), list(it.permutations(range(3), 2)), list(it.combinations("abcd", 3)), list(it.combinations_with_replacement("ab", 2))
list(it.zip_longest("ab", [1], fillvalue=0)), list(it.pairwise("abc")), list(it.starmap(pow, [(2, 3)])), list(it.compress("abc", [1, 0, 1]))
list(it.takewhile(bool, [1, 0, 1])), list(it.dropwhile(bool, [1, 0, 1])), list(it.filterfalse(None, [1, 0])), [list(t) for t in it.tee("ab")]
[(k, list(g)) for k, g in it.groupby("aabccc")], [k for k, g in it.groupby([1, 3, 2], lambda n: n % 2)]
source = iter(range(9));; list(it.islice(source, 2)), next(source), list(it.islice(source, 0, 4, 3)), next(source)
it.islice([], -1)
operator.itemgetter(1, 0)("ab"), operator.attrgetter("real.imag")(1), operator.methodcaller("split", ",")("a,b"), operator.itemgetter(1), operator.iadd([1], [2]), operator.index(True), operator.neg(1)
''')

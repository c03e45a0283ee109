from checking import each
import functools, gc, inspect, weakref
from typing import Optional

def f(a, /, b: int = 1, *rest, c: Optional[str], d=None, **more) -> "x":
    """First.

    Second.
    """
class Model:
    def __init__(self, width, *, depth=2): pass
    def forward(self, x): yield x
each('''
inspect.signature(f), inspect.signature(Model), inspect.signature(Model(1).forward), inspect.signature(functools.partial(Model, depth=3))
[(p.name, p.kind.name, p.default is p.empty) for p in inspect.signature(f).parameters.values()]
b = inspect.signature(f).bind(1, 2, 3, c=4, z=5);; b.apply_defaults();; b, b.args, b.kwargs
inspect.signature(f).bind(1)
inspect.isclass(Model), inspect.isfunction(f), inspect.ismethod(Model(1).forward), inspect.isgeneratorfunction(Model.forward), inspect.isgeneratorfunction(f), inspect.getdoc(f)
m = Model(1);; r = weakref.ref(m);; values = weakref.WeakValueDictionary(a=m);; keys = weakref.WeakKeyDictionary({m: 1});; members = weakref.WeakSet([m]);; r() is m, keys[m], m in members
done = weakref.finalize(m, print, "finalized");; method = weakref.WeakMethod(m.forward);; proxy = weakref.proxy(m);; m.size = 2;; proxy.size, list(method()(3)), done.alive
del m;; r(), len(values), len(keys), len(members), done.alive, method()
proxy.size
m = Model(1);; m.me = m;; r = weakref.ref(m);; del m;; gc.collect();; r()
''')

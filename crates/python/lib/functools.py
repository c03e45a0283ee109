"""Functions that act on functions."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

WRAPPER_ASSIGNMENTS = ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__")
WRAPPER_UPDATES = ("__dict__",)
_NOTHING: Any = object()


def update_wrapper(
    wrapper: Any,
    wrapped: Any,
    assigned: Iterable[str] = WRAPPER_ASSIGNMENTS,
    updated: Iterable[str] = WRAPPER_UPDATES,
) -> Any:
    for name in assigned:
        value = getattr(wrapped, name, _NOTHING)
        if value is not _NOTHING:
            setattr(wrapper, name, value)
    for name in updated:
        getattr(wrapper, name).update(getattr(wrapped, name, {}))
    wrapper.__wrapped__ = wrapped
    return wrapper


def wraps(
    wrapped: Any,
    assigned: Iterable[str] = WRAPPER_ASSIGNMENTS,
    updated: Iterable[str] = WRAPPER_UPDATES,
) -> Any:
    return lambda wrapper: update_wrapper(wrapper, wrapped, assigned, updated)


def reduce(function: Any, iterable: Iterable[Any], value: Any = _NOTHING, /) -> Any:
    for item in iterable:
        # CPython too keeps each pair until it has the next item.
        pair = (value, item)
        value = item if value is _NOTHING else function(*pair)
        del item
    if value is _NOTHING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return value


class partial:
    __slots__ = ("func", "args", "keywords", "__dict__", "__weakref__")

    def __init__(self, func: Any, /, *args: Any, **keywords: Any) -> None:
        if not callable(func):
            raise TypeError("the first argument must be callable")
        if type(func) is partial and not vars(func):
            args = func.args + args
            keywords = {**func.keywords, **keywords}
            func = func.func
        self.func: Any = func
        self.args: tuple[Any, ...] = args
        self.keywords: dict[str, Any] = keywords

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.func(*self.args, *args, **{**self.keywords, **keywords})

    def __class_getitem__(cls, arguments: Any) -> Any:
        from types import GenericAlias

        return GenericAlias(cls, arguments)

    def __repr__(self) -> str:
        named = [f"{name}={value!r}" for name, value in self.keywords.items()]
        name = "functools.partial" if type(self) is partial else type(self).__name__
        return f"{name}({', '.join([repr(self.func), *map(repr, self.args), *named])})"


class partialmethod:
    def __init__(self, func: Any, /, *args: Any, **keywords: Any) -> None:
        self.func = func
        self.args = args
        self.keywords = keywords

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None and not isinstance(self.func, (classmethod, staticmethod)):
            return lambda this, /, *args, **kwargs: self.__get__(this, owner)(*args, **kwargs)
        binds = hasattr(self.func, "__get__")
        bound = self.func.__get__(instance, owner) if binds else partial(self.func, instance)
        return partial(bound, *self.args, **self.keywords)


class cached_property:
    def __init__(self, func: Callable[[Any], Any]) -> None:
        self.func = func
        self.__doc__ = func.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self.attrname = name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


class _lru_cache_wrapper:
    def __init__(self, function: Any, maxsize: int | None, typed: bool) -> None:
        update_wrapper(self, function)
        self._function = function
        self._maxsize = None if maxsize is None else max(maxsize, 0)
        self._typed = typed
        self.cache_clear()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        key: Any = (args, *kwargs.items())
        if self._typed:
            key += (*map(type, args), *map(type, kwargs.values()))
        elif len(args) == 1 and not kwargs and type(args[0]) in (int, str):
            # As in CPython, `f(1)` and `f(1.0)` are different calls.
            key = args[0]
        result = self._results.pop(key, _NOTHING)
        if result is _NOTHING:
            self._misses += 1
            result = self._function(*args, **kwargs)
        else:
            self._hits += 1
        self._results[key] = result
        if self._maxsize is not None and len(self._results) > self._maxsize:
            del self._results[next(iter(self._results))]
        return result

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        from types import MethodType

        return self if instance is None else MethodType(self, instance)

    def __deepcopy__(self, memo: Any) -> Any:
        return self

    def cache_clear(self) -> None:
        self._results: dict[Any, Any] = {}
        self._hits = 0
        self._misses = 0

    def cache_info(self) -> Any:
        from collections import namedtuple

        CacheInfo = namedtuple("CacheInfo", "hits misses maxsize currsize")
        return CacheInfo(self._hits, self._misses, self._maxsize, len(self._results))

    def cache_parameters(self) -> dict[str, Any]:
        return {"maxsize": self._maxsize, "typed": self._typed}


def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    if callable(maxsize):
        return _lru_cache_wrapper(maxsize, 128, typed)
    if maxsize is not None and not isinstance(maxsize, int):
        raise TypeError("Expected first argument to be an integer, a callable, or None")
    return lambda function: _lru_cache_wrapper(function, maxsize, typed)


def cache(user_function: Any, /) -> Any:
    return _lru_cache_wrapper(user_function, None, False)


def cmp_to_key(mycmp: Callable[[Any, Any], Any]) -> Any:
    class KeyWrapper:
        def __init__(self, obj: Any) -> None:
            self.obj = obj

        def __lt__(self, other: Any) -> Any:
            return mycmp(self.obj, other.obj) < 0

        def __gt__(self, other: Any) -> Any:
            return mycmp(self.obj, other.obj) > 0

        def __le__(self, other: Any) -> Any:
            return mycmp(self.obj, other.obj) <= 0

        def __ge__(self, other: Any) -> Any:
            return mycmp(self.obj, other.obj) >= 0

        def __eq__(self, other: Any) -> Any:
            return mycmp(self.obj, other.obj) == 0

    return KeyWrapper


def _derived_comparison(name: str, root: str) -> Any:
    same_direction = name[2] == root[2]
    accepts_equal = name[3] == "e"

    def compare(self: Any, other: Any) -> Any:
        verdict = getattr(type(self), root)(self, other)
        if verdict is NotImplemented:
            return verdict
        if not same_direction and accepts_equal != (root[3] == "e"):
            return not verdict
        verdict = verdict if same_direction else not verdict
        return (verdict or self == other) if accepts_equal else (verdict and self != other)

    compare.__name__ = name
    return compare


def total_ordering(cls: Any) -> Any:
    names = ("__lt__", "__le__", "__gt__", "__ge__")
    written = [
        name for name in names if getattr(cls, name, None) is not getattr(object, name, None)
    ]
    if not written:
        raise ValueError("must define at least one ordering operation: < > <= >=")
    for name in names:
        if name not in written:
            setattr(cls, name, _derived_comparison(name, written[0]))
    return cls


def singledispatch(func: Any) -> Any:
    registry = {object: func}

    def dispatch(cls: type) -> Any:
        matches = [base for base in cls.__mro__[:-1] if base in registry]
        matches += [kind for kind in registry if kind not in matches and issubclass(cls, kind)]
        for kind in matches:
            if not any(other is not kind and issubclass(other, kind) for other in matches):
                return registry[kind]
        return func

    def register(cls: Any, func: Any = None) -> Any:
        if func is None and callable(cls) and hasattr(cls, "__code__"):
            from typing import get_type_hints

            return register(next(iter(get_type_hints(cls).values())), cls)
        if func is None:
            return lambda function: register(cls, function)
        for kind in getattr(cls, "__args__", (cls,)):
            registry[kind] = func
        return func

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not args:
            raise TypeError(f"{func.__name__} requires at least 1 positional argument")
        return dispatch(type(args[0]))(*args, **kwargs)

    vars(wrapper).update(register=register, dispatch=dispatch, registry=registry)
    return update_wrapper(wrapper, func)

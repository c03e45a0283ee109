"""Shallow and deep copies."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Error(Exception):
    pass


_UNCHANGING = {
    *(int, float, bool, complex, str, bytes, range, property),
    *map(type, (None, ..., NotImplemented, len, lambda: None, (lambda: None).__code__)),
}
_VALUE_TYPES: Any = (int, float, complex, str, bytes, tuple)


def _is_shared(value: Any) -> bool:
    kind = type(value)
    return kind in _UNCHANGING or isinstance(value, type) or kind.__name__ == "ReferenceType"


def copy(x: Any) -> Any:
    kind = type(x)
    if _is_shared(x) or kind in (tuple, frozenset, slice):
        return x
    if kind in (list, dict, set, bytearray):
        return x.copy()
    if hasattr(kind, "__copy__"):
        return kind.__copy__(x)
    return _rebuild(x, lambda part: part, {})


def deepcopy(x: Any, memo: dict[int, Any] | None = None) -> Any:
    if _is_shared(x):
        return x
    copies = {} if memo is None else memo
    if id(x) not in copies:
        copies[id(x)] = _deep_copy(x, copies)
        # An original must outlive the memo, or its id could be given to something else.
        copies.setdefault(id(copies), []).append(x)
    return copies[id(x)]


def _deep_copy(value: Any, memo: dict[int, Any]) -> Any:
    kind = type(value)
    if kind is tuple:
        items = [deepcopy(item, memo) for item in value]
        is_same = all(new is old for new, old in zip(items, value))
        return memo.get(id(value), value if is_same else tuple(items))
    if kind is slice:
        return slice(*deepcopy((value.start, value.stop, value.step), memo))
    if kind.__name__ == "method":
        return kind(value.__func__, deepcopy(value.__self__, memo))
    if hasattr(kind, "__deepcopy__"):
        return value.__deepcopy__(memo)
    return _rebuild(value, lambda part: deepcopy(part, memo), memo)


def _written(value: Any, name: str) -> Any:
    """A method that the value's class has, other than from `object`."""
    owners = [base for base in type(value).__mro__[:-1] if name in base.__dict__]
    return getattr(value, name) if owners else None


def _state(value: Any) -> Any:
    if method := _written(value, "__getstate__"):
        return method()
    slots = {}
    for base in type(value).__mro__:
        names = base.__dict__.get("__slots__", ())
        for name in (names,) if isinstance(names, str) else names:
            if name.startswith("__") and not name.endswith("__"):
                name = f"_{base.__name__.lstrip('_')}{name}"
            if name not in ("__dict__", "__weakref__") and hasattr(value, name):
                slots[name] = getattr(value, name)
    attributes = getattr(value, "__dict__", None) or None
    return (attributes, slots) if slots else attributes


def _new_with_keywords(kind: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return kind.__new__(kind, *args, **kwargs)


def _recipe(value: Any) -> Any:
    """What `__reduce_ex__` gives: a function, its arguments, state, items and pairs."""
    if method := _written(value, "__reduce_ex__"):
        return method(4)
    if method := _written(value, "__reduce__"):
        return method()
    kind: Any = type(value)
    if isinstance(value, BaseException):
        return kind, value.args, _state(value)
    if isinstance(value, (set, frozenset, bytearray)):
        return kind, (list(value),), _state(value)
    if method := _written(value, "__getnewargs_ex__"):
        return _new_with_keywords, (kind, *method()), _state(value)
    if method := _written(value, "__getnewargs__"):
        arguments = method()
    else:
        arguments = [base(value) for base in _VALUE_TYPES if isinstance(value, base)]
    if not arguments and not isinstance(value, (list, dict)):
        import _native

        if kind.__name__ in ("generator", "module", "lock"):
            raise TypeError(f"cannot pickle '{kind.__name__}' object")
        if _native.has_hidden_state(value):
            _native.refuse(f"Copying a {kind.__name__}")
    items = iter(value) if isinstance(value, list) else None
    pairs = iter(value.items()) if isinstance(value, dict) else None
    return kind.__new__, (kind, *arguments), _state(value), items, pairs


def _rebuild(value: Any, copy_part: Callable[[Any], Any], memo: dict[int, Any]) -> Any:
    recipe = _recipe(value)
    if isinstance(recipe, str):
        return value
    make, arguments, state, items, pairs = (recipe + (None, None, None))[:5]
    result = memo[id(value)] = make(*map(copy_part, arguments))
    if state is not None:
        _restore(result, copy_part(state))
    for item in items or ():
        result.append(copy_part(item))
    for key, item in pairs or ():
        result[copy_part(key)] = copy_part(item)
    return result


def _restore(target: Any, state: Any) -> None:
    if hasattr(type(target), "__setstate__"):
        target.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        target.__dict__.update(attributes)
    for name, member in slots.items():
        object.__setattr__(target, name, member)

"""Signatures, and questions about what kind of thing an object is."""

from __future__ import annotations

import types

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HAS_VARARGS = 0x04
_HAS_VARKEYWORDS = 0x08
_IS_GENERATOR = 0x20


def isclass(object: Any) -> bool:
    return isinstance(object, type)


def isfunction(object: Any) -> bool:
    return isinstance(object, types.FunctionType)


def ismethod(object: Any) -> bool:
    return isinstance(object, types.MethodType)


def ismodule(object: Any) -> bool:
    return isinstance(object, types.ModuleType)


def isbuiltin(object: Any) -> bool:
    return isinstance(object, types.BuiltinFunctionType)


def isroutine(object: Any) -> bool:
    return isfunction(object) or ismethod(object) or isbuiltin(object)


def isgenerator(object: Any) -> bool:
    return isinstance(object, types.GeneratorType)


def isgeneratorfunction(obj: Any) -> bool:
    function = obj.__func__ if ismethod(obj) else obj
    return isfunction(function) and bool(function.__code__.co_flags & _IS_GENERATOR)


def iscoroutinefunction(obj: Any) -> bool:
    """Never, because `async def` is refused."""
    return False


def isabstract(object: Any) -> bool:
    return isclass(object) and bool(object.__dict__.get("__abstractmethods__"))


def getmro(cls: type) -> tuple[type, ...]:
    return cls.__mro__


def getmembers(object: Any, predicate: Any = None) -> list[tuple[str, Any]]:
    members = [(name, getattr(object, name)) for name in dir(object) if hasattr(object, name)]
    return [member for member in members if predicate is None or predicate(member[1])]


def currentframe() -> Any:
    import sys

    return sys._getframe(1)


def unwrap(func: Any, *, stop: Any = None) -> Any:
    while hasattr(func, "__wrapped__") and not (stop and stop(func)):
        func = func.__wrapped__
    return func


def cleandoc(doc: str) -> str:
    first, *rest = doc.expandtabs().split("\n")
    margin = min((len(line) - len(line.lstrip()) for line in rest if line.strip()), default=0)
    return "\n".join([first.lstrip(), *(line[margin:] for line in rest)]).strip("\n")


def getdoc(object: Any) -> str | None:
    return cleandoc(object.__doc__) if isinstance(object.__doc__, str) else None


class _empty:
    pass


class _ParameterKind(int):
    """Behaves as CPython's enumeration does, without the cost of importing `enum`."""

    @property
    def name(self) -> str:
        return (
            "POSITIONAL_ONLY POSITIONAL_OR_KEYWORD VAR_POSITIONAL KEYWORD_ONLY VAR_KEYWORD".split()[
                self
            ]
        )

    @property
    def value(self) -> int:
        return int(self)

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)

    def __repr__(self) -> str:
        return f"<_ParameterKind.{self.name}: {int(self)}>"


def _annotation_text(annotation: Any) -> str:
    if getattr(annotation, "__module__", None) == "typing":
        return repr(annotation).replace("typing.", "")
    if isinstance(annotation, type):
        return types._type_repr(annotation)  # type: ignore[attr-defined]
    return repr(annotation)


class Parameter:
    empty = _empty
    POSITIONAL_ONLY = _ParameterKind(0)
    POSITIONAL_OR_KEYWORD = _ParameterKind(1)
    VAR_POSITIONAL = _ParameterKind(2)
    KEYWORD_ONLY = _ParameterKind(3)
    VAR_KEYWORD = _ParameterKind(4)

    def __init__(
        self, name: str, kind: int, *, default: Any = _empty, annotation: Any = _empty
    ) -> None:
        self.name = name
        self.kind = kind
        self.default = default
        self.annotation = annotation

    def replace(self, **changes: Any) -> Parameter:
        return Parameter(**{**vars(self), **changes})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameter) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.name, self.kind))

    def __str__(self) -> str:
        text = {2: "*", 4: "**"}.get(self.kind, "") + self.name
        if self.annotation is not _empty:
            text += f": {_annotation_text(self.annotation)}"
        if self.default is not _empty:
            text += ("=" if self.annotation is _empty else " = ") + repr(self.default)
        return text

    def __repr__(self) -> str:
        return f'<Parameter "{self}">'


_BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class BoundArguments:
    def __init__(self, signature: Signature, arguments: dict[str, Any]) -> None:
        self.signature = signature
        self.arguments = arguments

    def _split(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        by_position = True
        for name, parameter in self.signature.parameters.items():
            by_position &= name in self.arguments and parameter.kind <= Parameter.VAR_POSITIONAL
            if name in self.arguments:
                value = self.arguments[name]
                if by_position:
                    args += value if parameter.kind == Parameter.VAR_POSITIONAL else [value]
                else:
                    kwargs.update(
                        value if parameter.kind == Parameter.VAR_KEYWORD else {name: value}
                    )
        return tuple(args), kwargs

    @property
    def args(self) -> tuple[Any, ...]:
        return self._split()[0]

    @property
    def kwargs(self) -> dict[str, Any]:
        return self._split()[1]

    def apply_defaults(self) -> None:
        empties: dict[int, Any] = {Parameter.VAR_POSITIONAL: (), Parameter.VAR_KEYWORD: {}}
        values = {
            name: self.arguments.get(name, empties.get(parameter.kind, parameter.default))
            for name, parameter in self.signature.parameters.items()
        }
        self.arguments = {name: value for name, value in values.items() if value is not _empty}

    def __repr__(self) -> str:
        inside = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"<BoundArguments ({inside})>"


class Signature:
    empty = _empty

    def __init__(self, parameters: Any = None, *, return_annotation: Any = _empty) -> None:
        from collections import OrderedDict

        by_name = OrderedDict((parameter.name, parameter) for parameter in parameters or ())
        self.parameters = types.MappingProxyType(by_name)
        self.return_annotation = return_annotation

    def replace(self, **changes: Any) -> Signature:
        return Signature(**{**vars(self), "parameters": self.parameters.values(), **changes})

    @staticmethod
    def from_callable(obj: Any, **options: Any) -> Signature:
        return signature(obj, **options)

    def bind(self, /, *args: Any, **kwargs: Any) -> BoundArguments:
        bound = self.bind_partial(*args, **kwargs)
        for name, parameter in self.parameters.items():
            is_variable = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
            if name not in bound.arguments and parameter.default is _empty and not is_variable:
                raise TypeError(f"missing a required argument: {name!r}")
        return bound

    def bind_partial(self, /, *args: Any, **kwargs: Any) -> BoundArguments:
        arguments: dict[str, Any] = {}
        for name, parameter in self.parameters.items():
            kind = parameter.kind
            has_keyword = name in kwargs and kind in _BY_KEYWORD
            if args and kind == Parameter.VAR_POSITIONAL:
                arguments[name], args = args, ()
            elif args and kind < Parameter.VAR_POSITIONAL:
                if has_keyword:
                    raise TypeError(f"multiple values for argument {name!r}")
                arguments[name], args = args[0], args[1:]
            elif has_keyword:
                arguments[name] = kwargs.pop(name)
            elif kwargs and kind == Parameter.VAR_KEYWORD:
                arguments[name], kwargs = kwargs, {}
        if args:
            raise TypeError("too many positional arguments")
        if kwargs:
            raise TypeError(f"got an unexpected keyword argument {next(iter(kwargs))!r}")
        return BoundArguments(self, arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Signature) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        kinds = [parameter.kind for parameter in self.parameters.values()]
        parts = [str(parameter) for parameter in self.parameters.values()]
        if Parameter.KEYWORD_ONLY in kinds and Parameter.VAR_POSITIONAL not in kinds:
            parts.insert(kinds.index(Parameter.KEYWORD_ONLY), "*")
        if Parameter.POSITIONAL_ONLY in kinds:
            parts.insert(kinds.count(Parameter.POSITIONAL_ONLY), "/")
        result = self.return_annotation
        return f"({', '.join(parts)})" + (
            "" if result is _empty else f" -> {_annotation_text(result)}"
        )

    def __repr__(self) -> str:
        return f"<Signature {self}>"


def _of_function(function: Any) -> Signature:
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    others = list(code.co_varnames[code.co_argcount :])
    keyword = [(others.pop(0), Parameter.KEYWORD_ONLY) for _ in range(code.co_kwonlyargcount)]
    kinds = [
        (name, _ParameterKind(index >= code.co_posonlyargcount))
        for index, name in enumerate(positional)
    ]
    if code.co_flags & _HAS_VARARGS:
        kinds.append((others.pop(0), Parameter.VAR_POSITIONAL))
    kinds += keyword
    if code.co_flags & _HAS_VARKEYWORDS:
        kinds.append((others.pop(0), Parameter.VAR_KEYWORD))
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ())))
    defaults.update(function.__kwdefaults__ or {})
    hints = function.__annotations__
    parameters = [
        Parameter(
            name, kind, default=defaults.get(name, _empty), annotation=hints.get(name, _empty)
        )
        for name, kind in kinds
    ]
    return Signature(parameters, return_annotation=hints.get("return", _empty))


def _partly_applied(whole: Signature, count: int, keywords: dict[str, Any]) -> Signature:
    parameters = []
    needs_keywords = False
    for index, parameter in enumerate(whole.parameters.values()):
        kind = parameter.kind
        if parameter.name in keywords:
            needs_keywords |= kind == Parameter.POSITIONAL_OR_KEYWORD
            parameter = parameter.replace(default=keywords[parameter.name])
        if needs_keywords and kind == Parameter.POSITIONAL_OR_KEYWORD:
            parameter = parameter.replace(kind=Parameter.KEYWORD_ONLY)
        is_given = index < count and kind < Parameter.VAR_POSITIONAL
        if not is_given and not (needs_keywords and kind == Parameter.VAR_POSITIONAL):
            parameters.append(parameter)
    return whole.replace(parameters=parameters)


def signature(obj: Any, *, follow_wrapped: bool = True, **evaluation: Any) -> Signature:
    if any(evaluation.values()):
        _native.refuse("Evaluating the annotations of a signature")
    if not callable(obj):
        raise TypeError(f"{obj!r} is not a callable object")
    if ismethod(obj):
        return _partly_applied(signature(obj.__func__, follow_wrapped=follow_wrapped), 1, {})
    if getattr(obj, "__signature__", None) is not None:
        return obj.__signature__
    if follow_wrapped and hasattr(obj, "__wrapped__"):
        return signature(obj.__wrapped__)
    if isfunction(obj):
        return _of_function(obj)
    if type(obj).__module__ == "functools" and hasattr(obj, "keywords"):
        return _partly_applied(signature(obj.func), len(obj.args), obj.keywords)
    methods = [type(obj).__call__]
    for base in obj.__mro__ if isclass(obj) else ():
        methods += [getattr(base, name) for name in ("__new__", "__init__") if name in vars(base)]
    for method in filter(isfunction, methods):
        return _partly_applied(signature(method), 1, {})
    if isclass(obj) and obj.__init__ is object.__init__ and obj.__new__ is object.__new__:
        return Signature()
    _native.refuse("The signature of something that is not written in Python")

"""Helpers for `with`."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from functools import wraps

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class AbstractContextManager(ABC):
    def __class_getitem__(cls, arguments: Any) -> Any:
        from types import GenericAlias

        return GenericAlias(cls, arguments)

    def __enter__(self) -> Any:
        return self

    @abstractmethod
    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        return None

    @classmethod
    def __subclasshook__(cls, candidate: type) -> Any:
        is_manager = hasattr(candidate, "__enter__") and hasattr(candidate, "__exit__")
        return True if cls is AbstractContextManager and is_manager else NotImplemented


class ContextDecorator:
    def _recreate_cm(self) -> Any:
        return self

    def __call__(self, func: Callable[..., Any]) -> Any:
        @wraps(func)
        def inner(*args: Any, **kwargs: Any) -> Any:
            with self._recreate_cm():
                return func(*args, **kwargs)

        return inner


class _GeneratorContextManager(ContextDecorator):
    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        self.gen = function(*args, **kwargs)
        self._call = (function, args, kwargs)

    def _recreate_cm(self) -> Any:
        return type(self)(*self._call)

    def __enter__(self) -> Any:
        # The arguments may be tensors, which must not outlive the generator's use of them.
        del self._call
        try:
            return next(self.gen)
        except StopIteration:
            raise RuntimeError("generator didn't yield") from None

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        if kind is None:
            try:
                next(self.gen)
            except StopIteration:
                return False
            self.gen.close()
            raise RuntimeError("generator didn't stop")
        try:
            self.gen.throw(kind() if error is None else error)
        except StopIteration as stop:
            return stop is not error
        except BaseException as raised:
            is_converted = isinstance(error, StopIteration) and raised.__cause__ is error
            if raised is not error and not is_converted:
                raise
            error.__traceback__ = traceback
            return False
        self.gen.close()
        raise RuntimeError("generator didn't stop after throw()")


def contextmanager(func: Callable[..., Any]) -> Any:
    @wraps(func)
    def helper(*args: Any, **kwargs: Any) -> Any:
        return _GeneratorContextManager(func, args, kwargs)

    return helper


class nullcontext:
    def __init__(self, enter_result: Any = None) -> None:
        self.enter_result = enter_result

    def __enter__(self) -> Any:
        return self.enter_result

    def __exit__(self, *failure: Any) -> None:
        pass


class closing:
    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __enter__(self) -> Any:
        return self.thing

    def __exit__(self, *failure: Any) -> None:
        self.thing.close()


class suppress:
    def __init__(self, *exceptions: type[BaseException]) -> None:
        self._exceptions = exceptions

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        return kind is not None and issubclass(kind, self._exceptions)


class _Redirect:
    _stream: str

    def __init__(self, new_target: Any) -> None:
        self._target = new_target
        self._earlier: list[Any] = []

    def __enter__(self) -> Any:
        self._earlier.append(getattr(sys, self._stream))
        setattr(sys, self._stream, self._target)
        return self._target

    def __exit__(self, *failure: Any) -> None:
        setattr(sys, self._stream, self._earlier.pop())


class redirect_stdout(_Redirect):
    _stream = "stdout"


class redirect_stderr(_Redirect):
    _stream = "stderr"


class ExitStack:
    def __init__(self) -> None:
        self._exits: list[Callable[..., Any]] = []

    def enter_context(self, cm: Any) -> Any:
        kind = type(cm)
        if not (hasattr(kind, "__enter__") and hasattr(kind, "__exit__")):
            raise TypeError(
                f"'{kind.__module__}.{kind.__qualname__}' object does not support "
                "the context manager protocol"
            )
        result = cm.__enter__()
        self.push(cm)
        return result

    def push(self, exit: Any) -> Any:
        self._exits.append(exit.__exit__ if hasattr(type(exit), "__exit__") else exit)
        return exit

    def callback(self, callback: Any, /, *args: Any, **kwargs: Any) -> Any:
        def call(*failure: Any) -> None:
            callback(*args, **kwargs)

        self._exits.append(call)
        return callback

    def pop_all(self) -> Any:
        other = type(self)()
        other._exits, self._exits = self._exits, []
        return other

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Any:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> bool:
        current = error
        while self._exits:
            failure = (type(current), current, current.__traceback__) if current else (None,) * 3
            try:
                if self._exits.pop()(*failure):
                    current = None
            except BaseException as raised:
                if raised is not current and raised.__context__ in (None, error):
                    raised.__context__ = current
                current = raised
        if current is None or current is error:
            return current is not error
        context = current.__context__
        try:
            raise current
        finally:
            current.__context__ = context

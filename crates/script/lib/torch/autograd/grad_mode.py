"""Contexts and decorators that switch the recording of operations on and off."""

from __future__ import annotations

import torch
from torch._support import named_after

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator
    from typing import Any

_GENERATOR_FLAG = 0x20


class _Mode:
    """Sets a thread's mode for a block, or for each call of a function."""

    _records = False
    _infers: bool | None = None

    def __new__(cls, mode: Any = True) -> Any:
        # `@no_grad` may be written without brackets.
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __enter__(self) -> None:
        self._outer = self._switch()

    def __exit__(self, *details: object) -> None:
        self._restore(self._outer)

    def _switch(self) -> tuple[bool, bool]:
        outer = torch.is_grad_enabled(), torch.is_inference_mode_enabled()
        self._restore((self._records, outer[1] if self._infers is None else self._infers))
        return outer

    def _restore(self, modes: tuple[bool, bool]) -> None:
        torch._C._set_grad_enabled(modes[0])
        torch._C._set_inference_mode(modes[1])

    def _run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        outer = self._switch()
        try:
            return function(*args, **kwargs)
        finally:
            self._restore(outer)

    def __call__(self, function: Any) -> Any:
        def in_mode(*args: Any, **kwargs: Any) -> Any:
            return self._run(function, *args, **kwargs)

        # Between a generator's items, its caller's mode holds.
        def in_mode_while_running(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = function(*args, **kwargs)
            resume = generator.send
            value = None
            while True:
                try:
                    item = self._run(resume, value)
                except StopIteration as end:
                    return end.value
                try:
                    value = yield item
                    resume = generator.send
                except BaseException as error:
                    value = error
                    resume = generator.throw

        code = getattr(function, "__code__", None)
        yields = code and code.co_flags & _GENERATOR_FLAG
        return named_after(function, in_mode_while_running if yields else in_mode)


class no_grad(_Mode):
    """A context or a decorator in which autograd records nothing, and so saves nothing."""

    def __init__(self, mode: bool = True) -> None:
        pass


class enable_grad(_Mode):
    """A context or a decorator that undoes `no_grad`."""

    _records = True


class inference_mode(_Mode):
    """As `no_grad`, and the tensors made in it can never be saved for a backward pass."""

    def __init__(self, mode: bool = True) -> None:
        self._records = not mode
        self._infers = mode


class set_grad_enabled(_Mode):
    """Switches recording on or off: at once, for a block, or for a function."""

    def __init__(self, mode: bool) -> None:
        self._records = mode
        self._outer = self._switch()

    def __enter__(self) -> None:
        self._switch()

    def __call__(self, function: Any) -> Any:
        self._restore(self._outer)
        return super().__call__(function)

"""Operations whose derivative the program writes itself."""

from __future__ import annotations

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class FunctionCtx:
    """What `forward` leaves for `backward`. Any attribute may be set on it."""

    def __init__(self, function: type[Function], args: tuple[Any, ...]) -> None:
        self._function = function
        self._call = torch._C._FunctionCall(args)
        self._takes_tensor = [isinstance(arg, torch.Tensor) for arg in args]
        self._to_save: tuple[Any, ...] = ()
        self._dirty: tuple[Any, ...] = ()
        self._non_differentiable: tuple[Any, ...] = ()
        self._materializes = True
        self._hooks: dict[int, Callable[..., Any]] = {}
        self.needs_input_grad = tuple(
            isinstance(arg, torch.Tensor) and arg.requires_grad for arg in args
        )

    def save_for_backward(self, *tensors: Any) -> None:
        """Keeps tensors until the backward pass has used them."""
        self._to_save = tensors

    @property
    def saved_tensors(self) -> Any:
        """What `save_for_backward` kept."""
        return self._call.saved_tensors()

    def mark_dirty(self, *tensors: Any) -> None:
        """Names the inputs that `forward` changed in place."""
        self._dirty = tensors

    def mark_non_differentiable(self, *tensors: Any) -> None:
        """Names the outputs that have no gradient."""
        self._non_differentiable = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With `False`, an unused output's gradient is `None` rather than new zeros."""
        self._materializes = value

    def _finish(self, outputs: tuple[Any, ...]) -> Any:
        marked = self._to_save, self._dirty, self._non_differentiable
        # From here on the graph alone decides how long they live.
        self._to_save = self._dirty = self._non_differentiable = ()
        return self._call.finish(f"{self._function.__name__}Backward", self, outputs, *marked)

    def _register_hook(self, hook: Callable[..., Any]) -> Any:
        from torch.utils.hooks import add_hook

        return add_hook(self._hooks, hook)

    def _run_backward(self, node: Any, given: list[Any]) -> tuple[Any, ...]:
        grads = [
            node._zero_gradient(output) if grad is None and self._materializes else grad
            for output, grad in enumerate(given)
        ]
        results = self._function.backward(self, *grads)
        results = self._checked(results if isinstance(results, tuple) else (results,))
        for hook in list(self._hooks.values()):
            results = self._checked(hook(results, tuple(given)) or results)
        return results

    def _checked(self, results: tuple[Any, ...]) -> tuple[Any, ...]:
        name = f"function {self._function.__name__}Backward"
        count = len(self._takes_tensor)
        if len(results) < count or any(surplus is not None for surplus in results[count:]):
            raise RuntimeError(
                f"{name} returned an incorrect number of gradients"
                f" (expected {count}, got {len(results)})"
            )
        for place, takes_tensor in enumerate(self._takes_tensor):
            if results[place] is not None and not takes_tensor:
                raise RuntimeError(
                    f"{name} returned a gradient different than None at position {place + 1},"
                    " but the corresponding forward input was not a Variable"
                )
        return tuple(results[:count])


class Function:
    """Derive from it, write the static methods `forward` and `backward`, and call `apply`."""

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(
            "You must implement the forward function for custom autograd.Function."
        )

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """If this is written, `forward` takes no context."""

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise NotImplementedError(
            "You must implement either the backward or vjp method for your custom"
            " autograd.Function to use it with backward mode AD."
        )

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Runs `forward` with recording off, and makes one node of the whole."""
        ctx = FunctionCtx(cls, args)
        with torch.no_grad():
            if cls.setup_context is Function.setup_context:
                output = cls.forward(ctx, *args)
            else:
                output = cls.forward(*args)
                cls.setup_context(ctx, args, output)
        return ctx._finish(output) if isinstance(output, tuple) else ctx._finish((output,))[0]


def once_differentiable(backward: Callable[..., Any]) -> Any:
    """Marks a `backward` whose own steps are never recorded."""
    return torch.no_grad()(backward)

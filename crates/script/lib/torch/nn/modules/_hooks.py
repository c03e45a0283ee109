"""A call of a module that has hooks."""

from __future__ import annotations

import torch
from torch import Tensor
from torch._support import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from torch.nn.modules.module import ForwardHook, Module

    Gradients = tuple[Tensor | None, ...]


class HookedCall:
    def __init__(self, module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.module = module
        self.args = args
        self.kwargs = kwargs
        self.output: Any = None

    def run(self, before: list[ForwardHook], after: list[ForwardHook]) -> Any:
        module = self.module
        watch = (
            BackwardWatch(module) if module._backward_pre_hooks or module._backward_hooks else None
        )
        try:
            for hook in before:
                self.call_before(hook)
            if watch:
                self.args = watch.mark_inputs(self.args)
            self.output = module.forward(*self.args, **self.kwargs)
            while after:
                self.call_after(after.pop(0))
        except Exception:
            for hook in after:
                if hook.always_call:
                    self.call_after_failure(hook)
            raise
        return watch.mark_output(self.output) if watch else self.output

    def call_before(self, hook: ForwardHook) -> None:
        if not hook.with_kwargs:
            changed = hook.function(self.module, self.args)
            if changed is not None:
                self.args = changed if isinstance(changed, tuple) else (changed,)
            return
        changed = hook.function(self.module, self.args, self.kwargs)
        if isinstance(changed, tuple) and len(changed) == 2:
            self.args, self.kwargs = changed
        elif changed is not None:
            raise RuntimeError(
                "forward pre-hook must return None or a tuple of (new_args, new_kwargs), "
                f"but got {changed}."
            )

    def call_after(self, hook: ForwardHook) -> None:
        inputs = (self.args, self.kwargs) if hook.with_kwargs else (self.args,)
        changed = hook.function(self.module, *inputs, self.output)
        if changed is not None:
            self.output = changed

    def call_after_failure(self, hook: ForwardHook) -> None:
        try:
            self.call_after(hook)
        except Exception as error:  # noqa: BLE001
            warn(
                "module forward hook with ``always_call=True`` raised an exception that was "
                f"silenced as another error was raised in forward: {error}"
            )


class BackwardHookFunction(torch.autograd.Function):
    """Changes nothing, but puts one node in the graph that all the tensors pass through."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.mark_non_differentiable(*(tensor for tensor in tensors if not tensor.requires_grad))
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return gradients


class Boundary:
    """Which of a module's inputs, or of its outputs, are tensors."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.count = len(values)
        self.positions = [at for at, value in enumerate(values) if isinstance(value, Tensor)]
        self.in_graph = torch.is_grad_enabled() and any(
            values[at].requires_grad for at in self.positions
        )

    def pick(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(values[at] for at in self.positions)

    def spread(self, tensors: Gradients, others: tuple[Any, ...] = ()) -> tuple[Any, ...]:
        values = list(others) or [None] * self.count
        for at, tensor in zip(self.positions, tensors, strict=True):
            values[at] = tensor
        return tuple(values)

    def mark(self, values: tuple[Any, ...], hook: Callable[..., Any]) -> tuple[Any, ...]:
        if not self.in_graph:
            return values
        marked = BackwardHookFunction.apply(*self.pick(values))
        next(tensor for tensor in marked if tensor.requires_grad).grad_fn.register_hook(hook)
        merged = self.spread(marked, values)
        return merged if type(values) is tuple else type(values)(*merged)


class BackwardWatch:
    """Runs a module's backward hooks from two nodes: one after its outputs, one on its inputs."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.before = list(module._backward_pre_hooks.values())
        self.after = list(module._backward_hooks.values())
        self.grad_output: Gradients | None = None

    def mark_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.inputs = Boundary(args)
        return self.inputs.mark(args, self.leave)

    def mark_output(self, output: Any) -> Any:
        if not isinstance(output, (Tensor, tuple)):
            warn(
                "For backward hooks to be called, module output should be a Tensor or a tuple of "
                f"Tensors but received {type(output)}"
            )
        values = output if isinstance(output, tuple) else (output,)
        self.outputs = Boundary(values)
        marked = self.outputs.mark(values, self.enter)
        return marked if isinstance(output, tuple) else marked[0]

    def enter(self, _: Gradients, arriving: Gradients) -> Gradients:
        gradients = self.outputs.spread(arriving)
        for hook in self.before:
            gradients = _changed(gradients, hook(self.module, gradients), "pre hook", "grad_output")
        if self.inputs.in_graph:
            self.grad_output = gradients
        else:
            self.leave_without_inputs(gradients)
        return self.outputs.pick(gradients)

    def leave(self, leaving: Gradients, _: Gradients) -> Gradients | None:
        if self.grad_output is None:
            return None
        gradients = self.inputs.spread(leaving)
        for hook in self.after:
            answer = hook(self.module, gradients, self.grad_output)
            gradients = _changed(gradients, answer, "hook", "grad_input")
        self.grad_output = None
        return self.inputs.pick(gradients)

    def leave_without_inputs(self, grad_output: Gradients) -> None:
        for hook in self.after:
            answer = hook(self.module, (None,) * self.inputs.count, grad_output)
            parts = answer if isinstance(answer, tuple) else (answer,)
            if any(part is not None for part in parts):
                raise RuntimeError(
                    "Backward hook for Modules where no input requires gradient should always "
                    "return None or None for all gradients."
                )


def _changed(gradients: Gradients, answer: Gradients | None, hook: str, what: str) -> Gradients:
    if answer is None:
        return gradients
    if len(answer) != len(gradients):
        raise RuntimeError(
            f"Backward {hook} returned an invalid number of {what}, "
            f"got {len(answer)}, but expected {len(gradients)}"
        )
    return answer

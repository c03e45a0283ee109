"""RMSprop."""

from __future__ import annotations

import torch
from _native import refuse
from torch._support import batches
from torch.optim._forms import BuiltIn, directions, require, step_counter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from torch import Tensor
    from torch.optim.optimizer import Group

__all__ = ["RMSprop"]


class RMSprop(BuiltIn):
    """Steps by the gradient over its root mean square. Its state is 1 to 3 times the weights."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        require(eps >= 0, "epsilon value", eps)
        require(momentum >= 0, "momentum value", momentum)
        require(0 <= alpha <= 1, "alpha value", alpha)
        if capturable and isinstance(lr, torch.Tensor):
            refuse("a capturable RMSprop with a tensor as lr")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "alpha": alpha,
            "eps": eps,
            "centered": centered,
            "weight_decay": weight_decay,
            "capturable": capturable,
            "foreach": foreach,
            "maximize": maximize,
            "differentiable": differentiable,
        }
        super().__init__(params, defaults)

    def _allocate_state(self, parameters: list[Tensor], group: Group) -> None:
        for parameter in parameters:
            state = self.state[parameter]
            if not state:
                state["step"] = step_counter(parameter, group)
                state["square_avg"] = torch.zeros_like(parameter)
                if group["momentum"]:
                    state["momentum_buffer"] = torch.zeros_like(parameter)
                if group["centered"]:
                    state["grad_avg"] = torch.zeros_like(parameter)

    def _single(self, parameters: list[Tensor], group: Group) -> None:
        alpha = group["alpha"]
        for parameter in parameters:
            state = self.state[parameter]
            state["step"].add_(1)
            direction = parameter.grad
            if group["maximize"]:
                direction = -direction
            if group["weight_decay"]:
                direction = direction.add(parameter, alpha=group["weight_decay"])
            square = state["square_avg"].mul_(alpha).addcmul_(direction, direction, value=1 - alpha)
            if group["centered"]:
                mean = state["grad_avg"].lerp_(direction, 1 - alpha)
                divisor = square.addcmul(mean, mean, value=-1).sqrt_()
            else:
                divisor = square.sqrt()
            divisor.add_(group["eps"])
            if group["momentum"]:
                velocity = state["momentum_buffer"].mul_(group["momentum"])
                parameter.add_(velocity.addcdiv_(direction, divisor), alpha=-group["lr"])
            else:
                parameter.addcdiv_(direction, divisor, value=-group["lr"])

    def _foreach(self, parameters: list[Tensor], group: Group) -> None:
        alpha = group["alpha"]
        for batch in batches(parameters):
            moves = directions(batch, group["maximize"], group["weight_decay"])
            torch._foreach_add_(self._column(batch, "step"), 1)
            squares = self._column(batch, "square_avg")
            torch._foreach_mul_(squares, alpha)
            torch._foreach_addcmul_(squares, moves, moves, 1 - alpha)
            if group["centered"]:
                means = self._column(batch, "grad_avg")
                torch._foreach_lerp_(means, moves, 1 - alpha)
                divisors = torch._foreach_addcmul(squares, means, means, value=-1)
                torch._foreach_sqrt_(divisors)
            else:
                divisors = torch._foreach_sqrt(squares)
            torch._foreach_add_(divisors, group["eps"])
            if group["momentum"]:
                velocities = self._column(batch, "momentum_buffer")
                torch._foreach_mul_(velocities, group["momentum"])
                torch._foreach_addcdiv_(velocities, moves, divisors)
                torch._foreach_add_(batch, velocities, alpha=-group["lr"])
            else:
                torch._foreach_addcdiv_(batch, moves, divisors, -group["lr"])
            del moves

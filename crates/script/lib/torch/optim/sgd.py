"""Stochastic gradient descent."""

from __future__ import annotations

import torch
from torch._support import batches
from torch.optim._forms import BuiltIn, directions, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from torch import Tensor
    from torch.optim.optimizer import Group

__all__ = ["SGD"]


class SGD(BuiltIn):
    """Steps against the gradient. Its state is one copy of the weights with momentum, else none."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        require(momentum >= 0, "momentum value", momentum)
        require(0 <= dampening <= 1, "dampening value", dampening)
        if nesterov and (not momentum or dampening):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        defaults = {
            "lr": lr,
            "momentum": momentum,
            "dampening": dampening,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "maximize": maximize,
            "foreach": foreach,
            "differentiable": differentiable,
            "fused": fused,
        }
        super().__init__(params, defaults)

    def _started(self, parameter: Tensor) -> bool:
        return self.state[parameter].get("momentum_buffer") is not None

    def _velocity(self, parameter: Tensor, direction: Tensor, group: Group) -> Tensor:
        """Brings one momentum buffer up to date. It begins as a copy of the first gradient."""
        state = self.state[parameter]
        if not self._started(parameter):
            state["momentum_buffer"] = direction.detach().clone()
            return state["momentum_buffer"]
        slowed = state["momentum_buffer"].mul_(group["momentum"])
        return slowed.add_(direction, alpha=1 - group["dampening"])

    def _single(self, parameters: list[Tensor], group: Group) -> None:
        momentum = group["momentum"]
        for parameter in parameters:
            direction = -parameter.grad if group["maximize"] else parameter.grad
            if group["weight_decay"]:
                direction = direction.add(parameter, alpha=group["weight_decay"])
            if momentum:
                velocity = self._velocity(parameter, direction, group)
                direction = (
                    direction.add(velocity, alpha=momentum) if group["nesterov"] else velocity
                )
            parameter.add_(direction, alpha=-group["lr"])

    def _foreach(self, parameters: list[Tensor], group: Group) -> None:
        if group["momentum"]:
            for parameter in parameters:
                # So that `state` is in the parameters' order, and not the batches'.
                self.state.setdefault(parameter, {})
        for batch in batches(parameters):
            self._update_batch(batch, group)

    def _update_batch(self, batch: list[Tensor], group: Group) -> None:
        moves = directions(batch, group["maximize"], group["weight_decay"])
        if group["momentum"]:
            if all(map(self._started, batch)):
                velocities = self._column(batch, "momentum_buffer")
                torch._foreach_mul_(velocities, group["momentum"])
                torch._foreach_add_(velocities, moves, alpha=1 - group["dampening"])
            else:
                velocities = [
                    self._velocity(*pair, group) for pair in zip(batch, moves, strict=True)
                ]
            if group["nesterov"]:
                torch._foreach_add_(moves, velocities, alpha=group["momentum"])
            else:
                moves = velocities
        torch._foreach_add_(batch, moves, alpha=-group["lr"])

    def _fused(self, parameters: list[Tensor], group: Group) -> None:
        first = bool(group["momentum"]) and not any(map(self._started, parameters))
        for parameter in parameters if first else ():
            self.state[parameter]["momentum_buffer"] = torch.empty_like(parameter.grad)
        names = ("weight_decay", "momentum", "lr", "dampening", "nesterov", "maximize")
        settings = {name: group[name] for name in names} | self._scaling()
        for batch in batches(parameters):
            gradients = [parameter.grad for parameter in batch]
            velocities = self._column(batch, "momentum_buffer") if group["momentum"] else []
            torch._fused_sgd_(batch, gradients, velocities, is_first_step=first, **settings)

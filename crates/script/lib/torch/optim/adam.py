"""Adam and AdamW."""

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

__all__ = ["Adam", "AdamW"]


class Adam(BuiltIn):
    """Steps by the gradient's mean over its root mean square. Its state is twice the weights."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        if isinstance(lr, torch.Tensor) and foreach and not capturable:
            raise ValueError(
                "lr as a Tensor is not supported for capturable=False and foreach=True"
            )
        require(eps >= 0, "epsilon value", eps)
        for index in (0, 1):
            if isinstance(betas[index], torch.Tensor):
                refuse("Adam with tensors as betas")
            require(0 <= betas[index] < 1, f"beta parameter at index {index}", betas[index])
        if not all(isinstance(beta, float) for beta in betas):
            raise ValueError("betas must be either both floats or both Tensors")
        defaults = {
            "lr": lr,
            "betas": (betas[0], betas[1]),
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "maximize": maximize,
            "foreach": foreach,
            "capturable": capturable,
            "differentiable": differentiable,
            "fused": fused,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        super().__init__(params, defaults)

    def _uses_foreach(self, parameters: list[Tensor], group: Group) -> bool:
        needs_reading = isinstance(group["lr"], torch.Tensor) and not group["capturable"]
        return not needs_reading and super()._uses_foreach(parameters, group)

    def _allocate_state(self, parameters: list[Tensor], group: Group) -> None:
        for parameter in parameters:
            state = self.state[parameter]
            if not state:
                state["step"] = step_counter(parameter, group)
                state["exp_avg"] = torch.zeros_like(parameter)
                state["exp_avg_sq"] = torch.zeros_like(parameter)
                if group["amsgrad"]:
                    state["max_exp_avg_sq"] = torch.zeros_like(parameter)

    def _single(self, parameters: list[Tensor], group: Group) -> None:
        rate = group["lr"]
        decay = group["weight_decay"]
        beta1, beta2 = group["betas"]
        for parameter in parameters:
            state = self.state[parameter]
            direction = -parameter.grad if group["maximize"] else parameter.grad
            step = state["step"].add_(1)
            if decay and group["decoupled_weight_decay"]:
                parameter.mul_(1 - rate * decay)
            elif decay:
                direction = direction.add(parameter, alpha=decay)
            mean = state["exp_avg"].lerp_(direction, 1 - beta1)
            square = state["exp_avg_sq"].mul_(beta2).addcmul_(direction, direction, value=1 - beta2)

            # Both averages begin at zero. These are the shares of them that are filled so far.
            count = step if group["capturable"] else step.item()
            mean_share = 1 - beta1**count
            square_share = 1 - beta2**count
            stride = rate / mean_share
            if group["capturable"]:
                # All of these are tensors, so the stride must go into the divisor.
                backwards = stride.neg()
                root_share = square_share.sqrt()
                if group["amsgrad"]:
                    square = state["max_exp_avg_sq"].copy_(state["max_exp_avg_sq"].maximum(square))
                divisor = (square.sqrt() / (root_share * backwards)).add_(group["eps"] / backwards)
                parameter.addcdiv_(mean, divisor)
            else:
                if group["amsgrad"]:
                    highest = state["max_exp_avg_sq"]
                    square = torch.maximum(highest, square, out=highest)
                divisor = (square.sqrt() / square_share**0.5).add_(group["eps"])
                parameter.addcdiv_(mean, divisor, value=-stride)

    def _foreach(self, parameters: list[Tensor], group: Group) -> None:
        beta1, beta2 = group["betas"]
        for batch in batches(parameters):
            steps = self._column(batch, "step")
            means, squares = self._update_averages(batch, steps, group)
            if group["capturable"]:
                strides, root_shares = _corrections_on_device(steps, group)
            else:
                counts = [step.item() for step in steps]
                strides = [-group["lr"] / (1 - beta1**count) for count in counts]
                root_shares = [(1 - beta2**count) ** 0.5 for count in counts]

            # One more copy of the weights, on top of the gradients and both averages.
            divisors = torch._foreach_sqrt(squares)
            torch._foreach_div_(divisors, root_shares)
            torch._foreach_add_(divisors, group["eps"])
            if group["capturable"]:
                torch._foreach_div_(divisors, strides)
                torch._foreach_addcdiv_(batch, means, divisors)
            else:
                torch._foreach_addcdiv_(batch, means, divisors, strides)

    def _update_averages(
        self, batch: list[Tensor], steps: list[Tensor], group: Group
    ) -> tuple[list[Tensor], list[Tensor]]:
        decay = group["weight_decay"]
        decoupled = group["decoupled_weight_decay"]
        beta1, beta2 = group["betas"]
        moves = directions(batch, group["maximize"], 0 if decoupled else decay)
        torch._foreach_add_(steps, 1)
        if decay and decoupled:
            torch._foreach_mul_(batch, 1 - group["lr"] * decay)
        means = self._column(batch, "exp_avg")
        squares = self._column(batch, "exp_avg_sq")
        torch._foreach_lerp_(means, moves, 1 - beta1)
        torch._foreach_mul_(squares, beta2)
        torch._foreach_addcmul_(squares, moves, moves, 1 - beta2)
        if not group["amsgrad"]:
            return means, squares
        highest = self._column(batch, "max_exp_avg_sq")
        torch._foreach_maximum_(highest, squares)
        return means, highest

    def _fused(self, parameters: list[Tensor], group: Group) -> None:
        kernel = torch._fused_adamw_ if group["decoupled_weight_decay"] else torch._fused_adam_
        beta1, beta2 = group["betas"]
        names = ("lr", "weight_decay", "eps", "amsgrad", "maximize")
        settings = {name: group[name] for name in names} | self._scaling()
        for batch in batches(parameters):
            steps = self._column(batch, "step")
            torch._foreach_add_(steps, 1)
            kernel(
                batch,
                [parameter.grad for parameter in batch],
                self._column(batch, "exp_avg"),
                self._column(batch, "exp_avg_sq"),
                self._column(batch, "max_exp_avg_sq") if group["amsgrad"] else [],
                steps,
                beta1=beta1,
                beta2=beta2,
                **settings,
            )
            if settings["found_inf"] is not None:
                torch._foreach_sub_(steps, [settings["found_inf"]] * len(steps))


def _corrections_on_device(steps: list[Tensor], group: Group) -> tuple[Any, Any]:
    """`-lr / (1 - beta1**step)` and `sqrt(1 - beta2**step)`, without reading a step."""
    first, second = [torch._foreach_pow(beta, steps) for beta in group["betas"]]
    torch._foreach_sub_(first, 1)
    torch._foreach_div_(first, group["lr"])
    torch._foreach_reciprocal_(first)
    torch._foreach_sub_(second, 1)
    torch._foreach_neg_(second)
    torch._foreach_sqrt_(second)
    return first, second


class AdamW(Adam):
    """`Adam` that shrinks the weights themselves, so weight decay copies no gradients."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True

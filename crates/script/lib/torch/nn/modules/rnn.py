"""Single steps of recurrent layers."""

from __future__ import annotations

import math

import torch
from torch.nn import init
from torch.nn.modules.linear import new_parameter
from torch.nn.modules.module import Module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch import Tensor

__all__ = ["GRUCell", "LSTMCell"]


class _Cell(Module):
    _gates: int

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.input_size = input_size
        self.hidden_size = hidden_size
        self.bias = bias
        rows = self._gates * hidden_size
        self.weight_ih = new_parameter((rows, input_size), device, dtype)
        self.weight_hh = new_parameter((rows, hidden_size), device, dtype)
        for name in "bias_ih", "bias_hh":
            self.register_parameter(name, new_parameter((rows,), device, dtype, bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = 1 / math.sqrt(self.hidden_size) if self.hidden_size else 0
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _is_single(self, input: Tensor) -> bool:
        if input.dim() not in (1, 2):
            name = type(self).__name__
            raise ValueError(f"{name}: Expected input to be 1D or 2D, got {input.dim()}D instead")
        return bool(input.dim() == 1)

    def _tensors(self) -> tuple[Any, ...]:
        return self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + ("" if self.bias else ", bias=False")


class LSTMCell(_Cell):
    """One step of an LSTM. Autograd keeps the gates of every step."""

    _gates = 4

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        if self._is_single(input):
            states = hx and [state.unsqueeze(0) for state in hx]
            return tuple(state.squeeze(0) for state in self.forward(input.unsqueeze(0), states))
        if hx is None:
            hx = [input.new_zeros(len(input), self.hidden_size)] * 2
        return torch.lstm_cell(input, hx, *self._tensors())


class GRUCell(_Cell):
    """One step of a GRU. Autograd keeps the gates of every step."""

    _gates = 3

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        if self._is_single(input):
            return self.forward(
                input.unsqueeze(0), None if hx is None else hx.unsqueeze(0)
            ).squeeze(0)
        if hx is None:
            hx = input.new_zeros(len(input), self.hidden_size)
        return torch.gru_cell(input, hx, *self._tensors())

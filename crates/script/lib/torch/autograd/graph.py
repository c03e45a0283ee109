"""Choosing how the graph keeps what it saves for the backward pass."""

from __future__ import annotations

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from torch import Tensor


class saved_tensors_hooks:
    """A context in which the graph keeps `pack_hook(tensor)`, and backward calls `unpack_hook`."""

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook = pack_hook
        self.unpack_hook = unpack_hook

    def __enter__(self) -> None:
        torch._C._push_saving_hooks(self.pack_hook, self.unpack_hook)

    def __exit__(self, *details: object) -> None:
        torch._C._pop_saving_hooks()


class save_on_cpu(saved_tensors_hooks):
    """A context in which all that is saved waits on the host, weights too."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def send(tensor: Tensor) -> tuple[torch.device, Tensor]:
            if not pin_memory:
                return tensor.device, tensor.cpu()
            pinned = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu", pin_memory=True)
            return tensor.device, pinned.copy_(tensor, non_blocking=True)

        def fetch(packed: tuple[torch.device, Tensor]) -> Tensor:
            device, tensor = packed
            return tensor.to(device, non_blocking=pin_memory)

        super().__init__(send, fetch)

"""The GPU, under names that suit any vendor."""

from __future__ import annotations

import torch


def is_available() -> bool:
    """Always `True`."""
    return True


def device_count() -> int:
    """1: there is one GPU."""
    return 1


def current_accelerator(check_available: bool = False) -> torch.device:
    """`torch.device('cuda')`."""
    return torch.device("cuda")


def synchronize(device: object = None, /) -> None:
    """As `torch.cuda.synchronize`."""
    torch.cuda.synchronize(device)

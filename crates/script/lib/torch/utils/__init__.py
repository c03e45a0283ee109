"""Helpers round tensors and modules."""

from torch.utils import hooks

__all__ = ["hooks"]

"""Flags for products and attention on the GPU."""

from __future__ import annotations

from torch.backends._attention import *  # noqa: F403


class _Products:
    allow_fp16_reduced_precision_reduction = True
    allow_bf16_reduced_precision_reduction = True
    allow_fp16_accumulation = False
    fp32_precision = "none"
    # What `torch.set_float32_matmul_precision` was given.
    level = "highest"

    @property
    def allow_tf32(self) -> bool:
        return self.fp32_precision == "tf32"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        self.level = "high" if allowed else "highest"
        self.fp32_precision = "tf32" if allowed else "ieee"

    def __setattr__(self, name: str, value: object) -> None:
        if not hasattr(self, name):
            raise AttributeError(f"Unknown attribute {name}")
        super().__setattr__(name, value)


matmul = _Products()


def is_built() -> bool:
    """Always `True`."""
    return True

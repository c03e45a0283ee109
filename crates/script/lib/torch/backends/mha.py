"""Whether `MultiheadAttention` and the encoder's layers may take fused steps in inference."""

_is_enabled = True


def get_fastpath_enabled() -> bool:
    """Whether they may."""
    return _is_enabled


def set_fastpath_enabled(value: bool) -> None:
    """Allows or forbids them."""
    global _is_enabled
    _is_enabled = value

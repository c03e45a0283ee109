"""Apple's GPUs, of which there is none."""


def is_available() -> bool:
    """Always `False`."""
    return False


def is_built() -> bool:
    """Always `False`."""
    return False

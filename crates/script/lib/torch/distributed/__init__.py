"""What a script asks in order to learn that it is the only process."""


def is_available() -> bool:
    """Always `True`."""
    return True


def is_initialized() -> bool:
    """Always `False`."""
    return False


def is_torchelastic_launched() -> bool:
    """Always `False`."""
    return False

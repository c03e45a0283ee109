"""What this PyTorch was built with."""

__all__ = ["cuda", "hip"]

cuda = "13.2"
hip = None

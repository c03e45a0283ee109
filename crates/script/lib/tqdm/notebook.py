"""The same bars as `tqdm`'s own."""

from tqdm.std import tqdm, trange

__all__ = ["tqdm", "trange"]

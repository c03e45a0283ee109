"""Progress bars that pass their items through, and draw nothing."""

from tqdm.std import tqdm, trange

__all__ = ["tqdm", "trange"]

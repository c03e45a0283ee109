"""A progress bar that only counts."""

from __future__ import annotations

from _native import lacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Self


class tqdm:
    """Gives the items of `iterable`. It takes a real bar's options, and draws nothing."""

    def __init__(
        self,
        iterable: Any = None,
        desc: str | None = None,
        total: float | None = None,
        *looks: object,
        initial: float = 0,
        disable: bool | None = False,
        **more_looks: object,
    ) -> None:
        self.iterable = iterable
        self.desc = desc or ""
        self.total = len(iterable) if total is None and hasattr(iterable, "__len__") else total
        self.n = initial
        self.disable = disable

    def __iter__(self) -> Iterator[Any]:
        for item in self.iterable:
            yield item
            self.update()

    def __len__(self) -> Any:
        return len(self.iterable) if hasattr(self.iterable, "__len__") else self.total

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        pass

    def update(self, n: float = 1) -> None:
        """Adds to `n`."""
        if not self.disable:
            self.n += n

    def reset(self, total: float | None = None) -> None:
        """Counts from zero again."""
        self.n = 0
        self.total = self.total if total is None else total

    @staticmethod
    def write(s: str, file: Any = None, end: str = "\n") -> None:
        """As `print`."""
        print(s, file=file, end=end)

    def _draw(self, /, *args: object, **kwargs: object) -> None:
        pass

    set_description = set_description_str = set_postfix = set_postfix_str = _draw
    refresh = clear = close = display = unpause = _draw


lacks(tqdm, "format_dict format_interval format_meter external_write_mode pandas wrapattr")


def trange(*args: int, **kwargs: Any) -> tqdm:
    """`tqdm(range(*args))`."""
    return tqdm(range(*args), **kwargs)

"""Exceptions as text. A frame shows its place, but not its line of source."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CAUSE = "\nThe above exception was the direct cause of the following exception:\n\n"
_CONTEXT = "\nDuring handling of the above exception, another exception occurred:\n\n"


def format_tb(tb: Any, limit: int | None = None) -> list[str]:
    lines = []
    while tb is not None:
        code = tb.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {tb.tb_lineno}, in {code.co_name}\n')
        tb = tb.tb_next
    if limit is None:
        limit = max(vars(sys).get("tracebacklimit", len(lines)), 0)
    return lines[:limit] if limit >= 0 else lines[limit:]


def format_exception_only(exc: Any, /, value: Any = None) -> list[str]:
    error = exc if value is None else value
    kind = type(error)
    prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    text = str(error)
    notes = [f"{note}\n" for note in getattr(error, "__notes__", ())]
    return [f"{prefix}{kind.__qualname__}{': ' * bool(text)}{text}\n", *notes]


def format_exception(
    exc: Any, /, value: Any = None, tb: Any = None, limit: Any = None, chain: bool = True
) -> Any:
    error = exc if value is None else value
    if error is None:
        return ["NoneType: None\n"]
    lines: list[str] = []
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        frames = format_tb(error.__traceback__, limit)
        heading = ["Traceback (most recent call last):\n"] if frames else []
        lines[:0] = heading + frames + format_exception_only(error)
        link = _CONTEXT if error.__cause__ is None else _CAUSE
        context = None if error.__suppress_context__ else error.__context__
        error = (error.__cause__ or context) if chain else None
        if error is not None and id(error) not in seen:
            lines.insert(0, link)
    return lines


def print_exception(
    exc: Any,
    /,
    value: Any = None,
    tb: Any = None,
    limit: Any = None,
    file: Any = None,
    chain: bool = True,
) -> None:
    (file or sys.stderr).write("".join(format_exception(exc, value, tb, limit, chain)))


def format_exc(limit: Any = None, chain: bool = True) -> str:
    return "".join(format_exception(sys.exception(), limit=limit, chain=chain))


def print_exc(limit: Any = None, file: Any = None, chain: bool = True) -> None:
    print_exception(sys.exception(), limit=limit, file=file, chain=chain)

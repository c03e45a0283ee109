"""Warnings and their filters. A filter's patterns are plain text, with `.` and `.*`."""

from __future__ import annotations

import sys

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ACTIONS = ("error", "ignore", "always", "default", "module", "once")
filters: list[tuple[str, str | None, type, str | None, int]] = [
    ("default", None, DeprecationWarning, "__main__", 0),
    ("ignore", None, DeprecationWarning, None, 0),
    ("ignore", None, PendingDeprecationWarning, None, 0),
    ("ignore", None, ImportWarning, None, 0),
    ("ignore", None, ResourceWarning, None, 0),
]
_shown: set[Any] = set()


class WarningMessage:
    file = line = source = None

    def __init__(
        self, message: Any, category: type, filename: str, lineno: int, *rest: Any
    ) -> None:
        self.message = message
        self.category = category
        self.filename = filename
        self.lineno = lineno


def _starts_with(text: str, pattern: str) -> bool:
    pieces = pattern.removeprefix("^").split(".*")
    at = 0
    for index, piece in enumerate(pieces):
        starts = range(at, len(text) - len(piece) + 1)
        for start in starts if index else starts[:1]:
            if all(wanted in (".", found) for wanted, found in zip(piece, text[start:])):
                at = start + len(piece)
                break
        else:
            return False
    return True


def filterwarnings(
    action: str,
    message: str = "",
    category: type = Warning,
    module: str = "",
    lineno: int = 0,
    append: bool = False,
) -> None:
    assert action in _ACTIONS, f"invalid action: {action!r}"
    if any(sign in (message + module).replace(".*", "") for sign in "\\*+?[({|$"):
        _native.refuse("A regular expression in a filter of warnings")
    entry = (action, message or None, category, module or None, lineno)
    if entry in filters and not append:
        filters.remove(entry)
    if entry not in filters:
        filters.insert(len(filters) if append else 0, entry)
    _shown.clear()


def simplefilter(
    action: str, category: type = Warning, lineno: int = 0, append: bool = False
) -> None:
    filterwarnings(action, category=category, lineno=lineno, append=append)


def resetwarnings() -> None:
    filters.clear()
    _shown.clear()


def formatwarning(
    message: Any, category: type, filename: str, lineno: int, line: Any = None
) -> str:
    source = f"  {line.strip()}\n" if line else ""
    return f"{filename}:{lineno}: {category.__name__}: {message}\n{source}"


def showwarning(
    message: Any, category: type, filename: str, lineno: int, file: Any = None, line: Any = None
) -> None:
    (file or sys.stderr).write(formatwarning(message, category, filename, lineno, line))


def _action(warning: Warning, module: str, lineno: int) -> str:
    for action, message, category, wanted_module, wanted_line in filters:
        if (
            isinstance(warning, category)
            and _starts_with(str(warning).lower(), (message or "").lower())
            and _starts_with(module, wanted_module or "")
            and wanted_line in (0, lineno)
        ):
            return action
    return "default"


def warn(message: Any, category: Any = None, stacklevel: int = 1, source: Any = None) -> None:
    if not isinstance(message, Warning):
        category = category or UserWarning
        if not (isinstance(category, type) and issubclass(category, Warning)):
            raise TypeError(f"category must be a Warning subclass, not '{type(category).__name__}'")
        message = category(message)
    frame: Any = sys._getframe(1)
    for _ in range(stacklevel - 1):
        frame = frame and frame.f_back
    module = frame.f_globals.get("__name__", "<string>") if frame else "sys"
    lineno = frame.f_lineno if frame else 1
    action = _action(message, module, lineno)
    if action == "error":
        raise message
    place = {"once": (), "module": (module,)}.get(action, (module, lineno))
    key = (str(message), type(message), place)
    if action == "always" or (action != "ignore" and key not in _shown):
        _shown.add(key)
        showwarning(message, type(message), frame.f_code.co_filename if frame else "sys", lineno)


class catch_warnings:
    def __init__(
        self,
        *,
        record: bool = False,
        action: str | None = None,
        category: type = Warning,
        lineno: int = 0,
        append: bool = False,
    ) -> None:
        self._record = record
        self._filter = None if action is None else (action, category, lineno, append)

    def __enter__(self) -> list[WarningMessage] | None:
        self._saved = {"filters": filters, "showwarning": showwarning}
        globals()["filters"] = list(filters)
        _shown.clear()
        if self._filter:
            simplefilter(*self._filter)
        if not self._record:
            return None
        log: list[WarningMessage] = []
        globals()["showwarning"] = lambda *details: log.append(WarningMessage(*details))
        return log

    def __exit__(self, *failure: Any) -> None:
        globals().update(self._saved)
        _shown.clear()

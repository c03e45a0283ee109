"""Loggers, handlers and formatters. Times are on the simulated clock, which starts in 1970."""

from __future__ import annotations

import sys

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NOTSET = 0
DEBUG = 10
INFO = 20
WARNING = WARN = 30
ERROR = 40
CRITICAL = FATAL = 50
BASIC_FORMAT = "%(levelname)s:%(name)s:%(message)s"
_NAMES = {0: "NOTSET", 10: "DEBUG", 20: "INFO", 30: "WARNING", 40: "ERROR", 50: "CRITICAL"}
_LEVELS = {"WARN": WARN, "FATAL": FATAL, **{name: level for level, name in _NAMES.items()}}


def getLevelName(level: Any) -> Any:
    return _NAMES.get(level, _LEVELS.get(level, f"Level {level}"))


def addLevelName(level: int, levelName: str) -> None:
    _NAMES[level] = levelName
    _LEVELS[levelName] = level


def _as_level(level: Any) -> int:
    if isinstance(level, int):
        return level
    if not isinstance(level, str):
        raise TypeError(f"Level not an integer or a valid string: {level!r}")
    if level not in _LEVELS:
        raise ValueError(f"Unknown level: {level!r}")
    return _LEVELS[level]


def _now() -> float:
    try:
        import time
    except ImportError:
        return 0.0
    return time.time()


class LogRecord:
    process = 1
    processName = "MainProcess"

    def __init__(
        self,
        name: str,
        level: int,
        pathname: str,
        lineno: int,
        msg: Any,
        args: Any,
        exc_info: Any,
        func: str | None = None,
    ) -> None:
        self.name = name
        self.levelno = level
        self.levelname = getLevelName(level)
        self.pathname = pathname
        self.filename = pathname.rpartition("/")[2]
        self.module = self.filename.removesuffix(".py")
        self.lineno = lineno
        self.funcName = func
        self.msg = msg
        self.args = (
            args[0] if args and len(args) == 1 and type(args[0]) is dict and args[0] else args
        )
        self.exc_info = exc_info

    def __getattr__(self, name: str) -> Any:
        """The clock and the thread are asked only by formats that show them."""
        if name == "created":
            return vars(self).setdefault(name, _now())
        if name == "msecs":
            return float(int(self.created % 1 * 1000))
        if name == "relativeCreated":
            return self.created * 1000
        if name in ("thread", "threadName"):
            import threading

            return threading.get_ident() if name == "thread" else threading.current_thread().name
        raise AttributeError(f"'LogRecord' object has no attribute '{name}'")

    def getMessage(self) -> str:
        return str(self.msg) % self.args if self.args else str(self.msg)


class _Fields:
    def __init__(self, record: LogRecord, defaults: dict[str, Any]) -> None:
        self.record = record
        self.defaults = defaults

    def __getitem__(self, name: str) -> Any:
        if not hasattr(self.record, name) and name not in self.defaults:
            raise ValueError(f"Formatting field not found in record: {name!r}")
        return getattr(self.record, name, self.defaults.get(name))


class Formatter:
    def __init__(
        self,
        fmt: str | None = None,
        datefmt: str | None = None,
        style: str = "%",
        validate: bool = True,
        *,
        defaults: dict[str, Any] | None = None,
    ) -> None:
        if style not in ("%", "{"):
            _native.refuse(f"The style {style!r} of logging")
        self._fmt = fmt or ("%(message)s" if style == "%" else "{message}")
        self._style = style
        self._defaults = defaults or {}
        self.datefmt = datefmt

    def formatTime(self, record: LogRecord, datefmt: str | None = None) -> str:
        minutes, seconds = divmod(int(record.created), 60)
        hours, minutes = divmod(minutes, 60)
        parts = {"Y": 1970, "y": 70, "m": 1, "d": 1 + hours // 24, "H": hours % 24}
        parts.update(M=minutes, S=seconds)
        text = datefmt or f"%Y-%m-%d %H:%M:%S,{int(record.msecs):03d}"
        for letter, number in parts.items():
            text = text.replace(f"%{letter}", f"{number:02d}")
        if "%" in text:
            _native.refuse(f"The date format {datefmt!r}")
        return text

    def formatException(self, ei: Any) -> str:
        from traceback import format_exception

        return "".join(format_exception(*ei)).removesuffix("\n")

    def formatMessage(self, record: LogRecord) -> str:
        fields = _Fields(record, self._defaults)
        return self._fmt % fields if self._style == "%" else self._fmt.format_map(fields)

    def format(self, record: Any) -> str:
        record.message = record.getMessage()
        if "asctime" in self._fmt:
            record.asctime = self.formatTime(record, self.datefmt)
        text = self.formatMessage(record)
        if record.exc_info:
            text = text.removesuffix("\n") + "\n" + self.formatException(record.exc_info)
        return text


class Filter:
    def __init__(self, name: str = "") -> None:
        self.name = name

    def filter(self, record: LogRecord) -> bool:
        return not self.name or f"{record.name}.".startswith(f"{self.name}.")


class Filterer:
    def __init__(self, level: Any = NOTSET) -> None:
        self.filters: list[Any] = []
        self.level = _as_level(level)

    def setLevel(self, level: Any) -> None:
        self.level = _as_level(level)

    def addFilter(self, filter: Any) -> None:
        if filter not in self.filters:
            self.filters.append(filter)

    def removeFilter(self, filter: Any) -> None:
        if filter in self.filters:
            self.filters.remove(filter)

    def filter(self, record: LogRecord) -> bool:
        return all(getattr(test, "filter", test)(record) for test in self.filters)


class Handler(Filterer):
    formatter: Formatter | None = None
    name: str | None = None

    def setFormatter(self, fmt: Formatter | None) -> None:
        self.formatter = fmt

    def format(self, record: LogRecord) -> str:
        return (self.formatter or Formatter()).format(record)

    def handle(self, record: LogRecord) -> bool:
        if is_wanted := self.filter(record):
            self.emit(record)
        return is_wanted

    def emit(self, record: LogRecord) -> None:
        raise NotImplementedError("emit must be implemented by Handler subclasses")

    def handleError(self, record: LogRecord) -> None:
        from traceback import format_exc

        sys.stderr.write(f"--- Logging error ---\n{format_exc()}")

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def __repr__(self) -> str:
        return f"<{type(self).__name__} ({getLevelName(self.level)})>"


class NullHandler(Handler):
    def emit(self, record: LogRecord) -> None:
        pass


class StreamHandler(Handler):
    terminator = "\n"

    def __init__(self, stream: Any = None) -> None:
        super().__init__()
        self.stream = sys.stderr if stream is None else stream

    def setStream(self, stream: Any) -> Any:
        earlier, self.stream = self.stream, stream
        return None if earlier is stream else earlier

    def emit(self, record: LogRecord) -> None:
        try:
            self.stream.write(self.format(record) + self.terminator)
        except Exception:
            self.handleError(record)

    def __repr__(self) -> str:
        name = f"{self.stream.name} " if hasattr(self.stream, "name") else ""
        return f"<{type(self).__name__} {name}({getLevelName(self.level)})>"


class _ByLevel:
    """One method for each level, in terms of `log`."""

    log: Any

    def debug(self, msg: Any, *args: Any, **options: Any) -> None:
        self.log(DEBUG, msg, *args, **options)

    def info(self, msg: Any, *args: Any, **options: Any) -> None:
        self.log(INFO, msg, *args, **options)

    def warning(self, msg: Any, *args: Any, **options: Any) -> None:
        self.log(WARNING, msg, *args, **options)

    def error(self, msg: Any, *args: Any, **options: Any) -> None:
        self.log(ERROR, msg, *args, **options)

    def exception(self, msg: Any, *args: Any, exc_info: Any = True, **options: Any) -> None:
        self.log(ERROR, msg, *args, exc_info=exc_info, **options)

    def critical(self, msg: Any, *args: Any, **options: Any) -> None:
        self.log(CRITICAL, msg, *args, **options)

    warn = warning
    fatal = critical


class Logger(Filterer, _ByLevel):
    _disabled_up_to = NOTSET

    def __init__(self, name: str, level: Any = NOTSET) -> None:
        super().__init__(level)
        self.name = name
        self.handlers: list[Handler] = []
        self.propagate = True
        self.disabled = False

    @property
    def parent(self) -> Logger | None:
        if _loggers.get(self.name) is not self:
            return None
        name = self.name
        while name := name.rpartition(".")[0]:
            if name in _loggers:
                return _loggers[name]
        return root

    def getChild(self, suffix: str) -> Logger:
        return getLogger(suffix if self is root else f"{self.name}.{suffix}")

    def getEffectiveLevel(self) -> int:
        return self.level or (self.parent.getEffectiveLevel() if self.parent else NOTSET)

    def isEnabledFor(self, level: int) -> bool:
        return not self.disabled and self._disabled_up_to < level >= self.getEffectiveLevel()

    def addHandler(self, hdlr: Handler) -> None:
        if hdlr not in self.handlers:
            self.handlers.append(hdlr)

    def removeHandler(self, hdlr: Handler) -> None:
        if hdlr in self.handlers:
            self.handlers.remove(hdlr)

    def _all_handlers(self) -> list[Handler]:
        return self.handlers + (
            self.parent._all_handlers() if self.propagate and self.parent else []
        )

    def hasHandlers(self) -> bool:
        return bool(self._all_handlers())

    def handle(self, record: LogRecord) -> None:
        if self.filter(record):
            for handler in self._all_handlers() or [_last_resort()]:
                if record.levelno >= handler.level:
                    handler.handle(record)

    def log(
        self,
        level: int,
        msg: Any,
        *args: Any,
        exc_info: Any = None,
        extra: Any = None,
        stack_info: bool = False,
        stacklevel: int = 1,
    ) -> None:
        if not self.isEnabledFor(level):
            return
        if stack_info:
            _native.refuse("Logging with stack_info")
        if isinstance(exc_info, BaseException):
            exc_info = (type(exc_info), exc_info, exc_info.__traceback__)
        elif exc_info and not isinstance(exc_info, tuple):
            exc_info = sys.exc_info()
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__name__") == __name__:
            frame = frame.f_back
        for _ in range(stacklevel - 1):
            frame = frame.f_back or frame
        code = frame.f_code
        place = (code.co_filename, frame.f_lineno)
        record = LogRecord(self.name, level, *place, msg, args, exc_info, code.co_name)
        vars(record).update(extra or ())
        self.handle(record)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} ({getLevelName(self.getEffectiveLevel())})>"


class RootLogger(Logger):
    pass


class LoggerAdapter(_ByLevel):
    def __init__(self, logger: Logger, extra: Any = None) -> None:
        self.logger = logger
        self.extra = extra

    def __getattr__(self, name: str) -> Any:
        return getattr(self.logger, name)

    def process(self, msg: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return msg, {**kwargs, "extra": self.extra}

    def log(self, level: int, msg: Any, *args: Any, **options: Any) -> None:
        if self.logger.isEnabledFor(level):
            msg, options = self.process(msg, options)
            self.logger.log(level, msg, *args, **options)


def _last_resort() -> Handler:
    handler = StreamHandler()
    handler.setLevel(WARNING)
    return handler


root = RootLogger("root", WARNING)
_loggers: dict[str, Logger] = {}


def getLogger(name: str | None = None) -> Logger:
    if not name or name == "root":
        return root
    return _loggers.get(name) or _loggers.setdefault(name, Logger(name))


def basicConfig(
    *,
    level: Any = None,
    format: str | None = None,
    datefmt: str | None = None,
    style: str = "%",
    stream: Any = None,
    handlers: Any = None,
    force: bool = False,
    filename: Any = None,
    filemode: str = "a",
    encoding: str | None = None,
) -> None:
    if force:
        root.handlers.clear()
    if root.handlers:
        return
    if filename:
        _native.refuse("Logging to a file")
    format = format or (BASIC_FORMAT if style == "%" else "{levelname}:{name}:{message}")
    for handler in [StreamHandler(stream)] if handlers is None else handlers:
        handler.formatter = handler.formatter or Formatter(format, datefmt, style)
        root.addHandler(handler)
    if level is not None:
        root.setLevel(level)


def disable(level: int = CRITICAL) -> None:
    Logger._disabled_up_to = level


def shutdown() -> None:
    pass


def _on_root(name: str) -> Any:
    def call(*args: Any, **options: Any) -> None:
        basicConfig()
        getattr(root, name)(*args, **options)

    return call


for _name in ("log", "debug", "info", "warning", "warn", "error", "exception", "critical", "fatal"):
    globals()[_name] = _on_root(_name)

_native.lacks(Formatter, "converter default_msec_format default_time_format formatStack usesTime")
_native.lacks(Handler, "acquire createLock get_name release set_name")
_native.lacks(Logger, "callHandlers findCaller makeRecord manager root")

"""Files in memory."""

from __future__ import annotations

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SEEK_SET = 0
SEEK_CUR = 1
SEEK_END = 2


class UnsupportedOperation(OSError, ValueError):
    pass


class _MemoryFile:
    """What text and bytes have in common. `_filler` pads a write beyond the end."""

    _filler: Any
    _line_end: Any
    _contents: Any
    _position = 0
    closed = False

    def _open(self) -> Any:
        if self.closed:
            raise ValueError("I/O operation on closed file" + "." * isinstance(self, BytesIO))
        return self._contents

    def getvalue(self) -> Any:
        return self._open()

    def _write(self, data: Any) -> None:
        contents = self._open()
        if data and self._position == len(contents):
            self._contents += data
        elif data:
            before = contents[: self._position].ljust(self._position, self._filler)
            self._contents = before + data + contents[self._position + len(data) :]
        self._position += len(data)

    def writelines(self: Any, lines: Any, /) -> None:
        for line in lines:
            self.write(line)

    def read(self, size: int | None = -1, /) -> Any:
        end = None if size is None or size < 0 else self._position + size
        data = self._open()[self._position : end]
        self._position += len(data)
        return data

    def readline(self, size: int | None = -1, /) -> Any:
        end = self._open().find(self._line_end, self._position) + 1 or len(self._contents)
        length = max(end - self._position, 0)
        return self.read(length if size is None or size < 0 else min(length, size))

    def readlines(self) -> list[Any]:
        return list(self)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def tell(self) -> int:
        self._open()
        return self._position

    def seek(self, offset: int, whence: int = SEEK_SET, /) -> int:
        origins = {SEEK_SET: 0, SEEK_CUR: self._position, SEEK_END: len(self._open())}
        if whence not in origins:
            raise ValueError(f"Invalid whence ({whence}, should be 0, 1 or 2)")
        if whence == SEEK_SET and offset < 0:
            raise ValueError(f"Negative seek position {offset}")
        if whence != SEEK_SET and offset and isinstance(self, StringIO):
            raise OSError("Can't do nonzero cur-relative seeks")
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def truncate(self, size: int | None = None, /) -> int:
        size = self._position if size is None else size
        if size < 0:
            raise ValueError(f"Negative size value {size}")
        self._contents = self._open()[:size]
        return size

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self.closed = True

    def isatty(self) -> bool:
        return False

    def readable(self) -> bool:
        return True

    writable = seekable = readable

    def fileno(self) -> int:
        raise UnsupportedOperation("fileno")

    def __enter__(self) -> Any:
        self._open()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.close()


class StringIO(_MemoryFile):
    __module__ = "_io"
    _filler = "\0"
    _line_end = "\n"
    _contents = ""
    encoding = None

    def __init__(self, initial_value: str | None = "", newline: str | None = "\n") -> None:
        if newline != "\n":
            _native.refuse("Translating line ends in a StringIO")
        if not isinstance(initial_value, (str, type(None))):
            raise TypeError(
                f"initial_value must be str or None, not {type(initial_value).__name__}"
            )
        self._contents = initial_value or ""

    def write(self, text: str, /) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got '{type(text).__name__}'")
        self._write(text)
        return len(text)


class BytesIO(_MemoryFile):
    __module__ = "_io"
    _filler = b"\0"
    _line_end = b"\n"
    _contents = b""

    def __init__(self, initial_bytes: Any = b"") -> None:
        self.write(b"" if initial_bytes is None else initial_bytes)
        self._position = 0

    def write(self, data: Any, /) -> int:
        if not isinstance(data, (bytes, bytearray)):
            raise TypeError(f"a bytes-like object is required, not '{type(data).__name__}'")
        self._write(bytes(data))
        return len(data)

    def readinto(self, buffer: bytearray, /) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


_native.lacks(StringIO, "detach errors line_buffering newlines")
_native.lacks(BytesIO, "detach getbuffer read1 readinto1")

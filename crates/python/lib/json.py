"""JSON text."""

from __future__ import annotations

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ESCAPED = {'"': '"', "\\": "\\", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_ESCAPES = {plain: "\\" + letter for letter, plain in _ESCAPED.items()}
_WORDS = {"null": None, "true": True, "false": False}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_DIGITS = "0123456789"


class JSONDecodeError(ValueError):
    __module__ = "json.decoder"

    def __init__(self, msg: str, doc: str, pos: int) -> None:
        self.msg = msg
        self.doc = doc
        self.pos = pos
        self.lineno = doc.count("\n", 0, pos) + 1
        self.colno = pos - doc.rfind("\n", 0, pos)
        super().__init__(f"{msg}: line {self.lineno} column {self.colno} (char {pos})")


class JSONEncoder:
    def __init__(
        self,
        *,
        skipkeys: bool = False,
        ensure_ascii: bool = True,
        check_circular: bool = True,
        allow_nan: bool = True,
        sort_keys: bool = False,
        indent: int | str | None = None,
        separators: tuple[str, str] | None = None,
        default: Any = None,
    ) -> None:
        self.skipkeys = skipkeys
        self.ensure_ascii = ensure_ascii
        self.allow_nan = allow_nan
        self.sort_keys = sort_keys
        self.indent = " " * indent if isinstance(indent, int) else indent
        usual = (", " if indent is None else ",", ": ")
        self.item_separator, self.key_separator = separators or usual
        if default is not None:
            vars(self)["default"] = default

    def default(self, o: Any) -> Any:
        raise TypeError(f"Object of type {type(o).__name__} is not JSON serializable")

    def encode(self, o: Any) -> str:
        return self._value(o, (), 0)

    def _character(self, character: str) -> str:
        code = ord(character)
        if character in _ESCAPES:
            return _ESCAPES[character]
        if code >= 32 and (code < 127 or not self.ensure_ascii):
            return character
        if code > 0xFFFF:
            high, low = divmod(code - 0x10000, 0x400)
            return f"\\u{0xD800 + high:04x}\\u{0xDC00 + low:04x}"
        return f"\\u{code:04x}"

    def _scalar(self, value: Any) -> str | None:
        if isinstance(value, str):
            return '"' + "".join(map(self._character, value)) + '"'
        if value is None or isinstance(value, bool):
            return "null" if value is None else str(value).lower()
        if isinstance(value, int):
            return int.__repr__(value)
        if not isinstance(value, float):
            return None
        text = float.__repr__(value)
        if text in _NOT_FINITE and not self.allow_nan:
            raise ValueError("Out of range float values are not JSON compliant")
        return _NOT_FINITE.get(text, text)

    def _members(self, mapping: Any, inside: tuple[int, ...], depth: int) -> list[str]:
        members = []
        for key, item in sorted(mapping.items()) if self.sort_keys else mapping.items():
            name = self._scalar(key)
            if name is not None:
                name = name if isinstance(key, str) else f'"{name}"'
                members.append(name + self.key_separator + self._value(item, inside, depth + 1))
            elif not self.skipkeys:
                kind = type(key).__name__
                raise TypeError(f"keys must be str, int, float, bool or None, not {kind}")
        return members

    def _value(self, value: Any, inside: tuple[int, ...], depth: int) -> str:
        if (text := self._scalar(value)) is not None:
            return text
        if id(value) in inside:
            raise ValueError("Circular reference detected")
        inside += (id(value),)
        if isinstance(value, dict):
            return self._bracket("{}", self._members(value, inside, depth), depth)
        if isinstance(value, (list, tuple)):
            return self._bracket(
                "[]", [self._value(item, inside, depth + 1) for item in value], depth
            )
        return self._value(self.default(value), inside, depth)

    def _bracket(self, brackets: str, parts: list[str], depth: int) -> str:
        if self.indent is None or not parts:
            return brackets[0] + self.item_separator.join(parts) + brackets[1]
        outer = "\n" + self.indent * depth
        inner = outer + self.indent
        return brackets[0] + inner + (self.item_separator + inner).join(parts) + outer + brackets[1]


class JSONDecoder:
    def __init__(
        self,
        *,
        object_hook: Any = None,
        parse_float: Any = None,
        parse_int: Any = None,
        parse_constant: Any = None,
        strict: bool = True,
        object_pairs_hook: Any = None,
    ) -> None:
        self._make_object = object_pairs_hook or (lambda pairs: (object_hook or dict)(dict(pairs)))
        self.parse_float = parse_float or float
        self.parse_int = parse_int or int
        self.parse_constant = parse_constant or float
        self.strict = strict

    def decode(self, s: str) -> Any:
        value, self._at = self.raw_decode(s, len(s) - len(s.lstrip(" \t\n\r")))
        if self._peek():
            raise self._error("Extra data")
        return value

    def raw_decode(self, s: str, idx: int = 0) -> tuple[Any, int]:
        self._text = s
        self._at = idx
        return self._value(), self._at

    def _error(self, message: str, at: int | None = None) -> JSONDecodeError:
        return JSONDecodeError(message, self._text, self._at if at is None else at)

    def _skip(self, characters: str) -> None:
        while self._at < len(self._text) and self._text[self._at] in characters:
            self._at += 1

    def _peek(self) -> str:
        self._skip(" \t\n\r")
        return self._text[self._at : self._at + 1]

    def _take(self, word: str) -> bool:
        found = self._text.startswith(word, self._at)
        self._at += len(word) * found
        return found

    def _value(self) -> Any:
        first = self._peek()
        if first == '"':
            return self._string()
        if first == "[":
            return self._items("]", self._value)
        if first == "{":
            return self._make_object(self._items("}", self._member))
        for word in (*_WORDS, *_NOT_FINITE.values()):
            if first == word[0] and self._take(word):
                return _WORDS[word] if word in _WORDS else self.parse_constant(word)
        return self._number()

    def _items(self, closer: str, read: Any) -> list[Any]:
        self._at += 1
        items = [] if self._peek() == closer else [read()]
        while self._peek() != closer:
            if not self._take(","):
                raise self._error("Expecting ',' delimiter")
            items.append(read())
        self._at += 1
        return items

    def _member(self) -> tuple[str, Any]:
        if self._peek() != '"':
            raise self._error("Expecting property name enclosed in double quotes")
        key = self._string()
        self._peek()
        if not self._take(":"):
            raise self._error("Expecting ':' delimiter")
        return key, self._value()

    def _digits_after(self, *prefixes: str) -> bool:
        start = self._at
        for prefix in prefixes:
            if self._take(prefix):
                self._skip(_DIGITS)
                if self._at > start + len(prefix):
                    return True
                self._at = start
        return False

    def _number(self) -> Any:
        start = self._at
        if not (self._take("0") or self._take("-0") or self._digits_after("", "-")):
            raise self._error("Expecting value")
        has_fraction = self._digits_after(".")
        has_exponent = self._digits_after("e", "E", "e+", "E+", "e-", "E-")
        parse = self.parse_float if has_fraction or has_exponent else self.parse_int
        return parse(self._text[start : self._at])

    def _string(self) -> str:
        start = self._at
        self._at += 1
        pieces = []
        while (character := self._text[self._at : self._at + 1]) != '"':
            if not character or (character == "\\" and self._at + 1 == len(self._text)):
                raise self._error("Unterminated string starting at", start)
            if character < " " and self.strict:
                raise self._error("Invalid control character at")
            self._at += 1
            pieces.append(self._escape() if character == "\\" else character)
        self._at += 1
        return "".join(pieces)

    def _escape(self) -> str:
        letter = self._text[self._at]
        self._at += 1
        if letter in _ESCAPED or letter == "/":
            return _ESCAPED.get(letter, letter)
        if letter != "u":
            raise self._error("Invalid \\escape", self._at - 2)
        code = self._code_unit()
        if 0xD800 <= code < 0xDC00 and self._take("\\u"):
            code = 0x10000 + (code - 0xD800) * 0x400 + self._code_unit() - 0xDC00
        return chr(code)

    def _code_unit(self) -> int:
        digits = self._text[self._at : self._at + 4]
        if len(digits) < 4 or digits.strip(_DIGITS + "abcdefABCDEF"):
            raise self._error("Invalid \\uXXXX escape", self._at - 1)
        self._at += 4
        return int(digits, 16)


def dumps(obj: Any, *, cls: Any = None, **options: Any) -> str:
    return (cls or JSONEncoder)(**options).encode(obj)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))


def loads(s: Any, *, cls: Any = None, **options: Any) -> Any:
    if not isinstance(s, (str, bytes, bytearray)):
        raise TypeError(f"the JSON object must be str, bytes or bytearray, not {type(s).__name__}")
    return (cls or JSONDecoder)(**options).decode(s if isinstance(s, str) else s.decode())


def load(fp: Any, **options: Any) -> Any:
    return loads(fp.read(), **options)


_native.lacks(JSONEncoder, "iterencode")

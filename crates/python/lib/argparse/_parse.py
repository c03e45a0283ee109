"""One pass over a command line."""

from __future__ import annotations

from argparse import (  # type: ignore[attr-defined]
    REMAINDER,
    SUPPRESS,
    ArgumentError,
    ArgumentTypeError,
    _name,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMMAND = "A..."
UNLIMITED = 1 << 30


def _bounds(nargs: Any) -> tuple[int, int]:
    """The fewest and the most words that an argument takes."""
    if isinstance(nargs, int):
        return nargs, nargs
    named = {None: (1, 1), "?": (0, 1), "+": (1, UNLIMITED), COMMAND: (1, UNLIMITED)}
    return named.get(nargs, (0, UNLIMITED))


def _is_negative_number(word: str) -> bool:
    return word[1:].replace(".", "", 1).isdigit() and not word.endswith(".")


class Parse:
    def __init__(self, parser: Any, namespace: Any, words: list[str]) -> None:
        self.parser = parser
        self.namespace = namespace
        self.words = words
        self.options_end = words.index("--") if "--" in words else len(words)
        self.at = 0
        self.positionals = [action for action in parser._actions if not action.option_strings]
        self.seen: list[Any] = []
        self.given: list[Any] = []

    def run(self) -> None:
        while self.at < len(self.words):
            if self.is_option(self.at):
                self.take_option()
            elif not self.take_positionals():
                self.parser._extras.append(self.words[self.at])
                self.at += 1
        self.take_positionals()
        self.finish()

    def candidates(self, word: str) -> list[tuple[str, str | None]]:
        """The options that a word may mean, each with the value that is attached to it."""
        options = self.parser._options
        name, sign, value = word.partition("=")
        if word in options or name in options:
            return [(word, None) if word in options else (name, value)]
        if word.startswith("--"):
            known = options if self.parser.allow_abbrev else ()
            return [
                (option, value if sign else None) for option in known if option.startswith(name)
            ]
        joined = [(word[:2], word[2:])] if word[:2] in options else []
        return [*joined, *((option, None) for option in options if option.startswith(word))]

    def is_option(self, at: int) -> bool:
        word = self.words[at]
        if at >= self.options_end or not word.startswith("-") or word == "-":
            return False
        return bool(self.candidates(word)) or not (_is_negative_number(word) or " " in word)

    def plain_words(self) -> list[int]:
        """The positions from here to the next option."""
        end = self.at
        while end < len(self.words) and not self.is_option(end):
            end += 1
        return list(range(self.at, end))

    def take_option(self) -> None:
        word = self.words[self.at]
        self.at += 1
        found = self.candidates(word)
        if len(found) > 1:
            names = ", ".join(option for option, _ in found)
            self.parser.error(f"ambiguous option: {word} could match {names}")
        if not found:
            self.parser._extras.append(word)
            return
        option, attached = found[0]
        action = self.parser._options[option]
        while attached is not None and action.nargs == 0:
            if option.startswith("--") or f"-{attached[:1]}" not in self.parser._options:
                raise ArgumentError(action, f"ignored explicit argument {attached!r}")
            self.apply(action, [], option)
            option = f"-{attached[0]}"
            attached = attached[1:] or None
            action = self.parser._options[option]
        fewest, most = _bounds(action.nargs)
        if attached is not None:
            values = [attached]
        elif action.nargs == REMAINDER:
            values = self.words[self.at :]
        else:
            values = [self.words[at] for at in self.plain_words() if at < self.options_end][:most]
        if len(values) < fewest:
            counts = {None: "one argument", "+": "at least one argument", 1: "1 argument"}
            raise ArgumentError(
                action, f"expected {counts.get(action.nargs, f'{fewest} arguments')}"
            )
        self.at += len(values) if attached is None else 0
        self.apply(action, values, option)

    def take_positionals(self) -> bool:
        """Shares the words before the next option among as many positionals as they satisfy."""
        run = self.plain_words()
        places = [at for at in run if at != self.options_end]
        needs = [_bounds(action.nargs)[0] for action in self.positionals]
        while sum(needs) > len(places):
            needs.pop()
        start = self.at
        for index in range(len(needs)):
            action = self.positionals.pop(0)
            if action.nargs in (REMAINDER, COMMAND):
                values = self.words[self.at :]
                self.at = len(self.words)
                places = []
            else:
                count = min(_bounds(action.nargs)[1], len(places) - sum(needs[index + 1 :]))
                values = [self.words[at] for at in places[:count]]
                self.at = places[count - 1] + 1 if values else self.at
                self.at += self.at == self.options_end < len(self.words)
                places = places[count:]
            self.apply(action, values, None)
        return self.at > start

    def convert(self, action: Any, word: Any) -> Any:
        try:
            return word if action.type is None else action.type(word)
        except ArgumentTypeError as error:
            raise ArgumentError(action, str(error)) from None
        except (TypeError, ValueError):
            name = getattr(action.type, "__name__", repr(action.type))
            raise ArgumentError(action, f"invalid {name} value: {word!r}") from None

    def value(self, action: Any, words: list[str]) -> Any:
        if not words and action.nargs == "?":
            value = action.const if action.option_strings else action.default
            is_text = isinstance(value, str) and value is not SUPPRESS
            return self.convert(action, value) if is_text else value
        if not words and action.nargs == "*" and not action.option_strings:
            return [] if action.default is None else action.default
        values = [self.convert(action, word) for word in words]
        for value in values[:1] if action.nargs == COMMAND else values:
            if action.choices is not None and value not in action.choices:
                choices = ", ".join(map(repr, action.choices))
                raise ArgumentError(action, f"invalid choice: {value!r} (choose from {choices})")
        return values[0] if action.nargs in (None, "?") else values

    def apply(self, action: Any, words: list[str], option: str | None) -> None:
        self.seen.append(action)
        value = self.value(action, words)
        if value is not action.default:
            for group in self.parser._exclusive_groups:
                for other in group._members if action in group._members else ():
                    if other is not action and other in self.given:
                        raise ArgumentError(action, f"not allowed with argument {_name(other)}")
            self.given.append(action)
        if value is not SUPPRESS:
            action(self.parser, self.namespace, value, option)

    def finish(self) -> None:
        unseen = [action for action in self.parser._actions if action not in self.seen]
        if missing := [_name(action) for action in unseen if action.required]:
            self.parser.error(f"the following arguments are required: {', '.join(missing)}")
        for action in unseen:
            default = action.default
            if isinstance(default, str) and getattr(self.namespace, action.dest, None) is default:
                setattr(self.namespace, action.dest, self.convert(action, default))
        for group in self.parser._exclusive_groups:
            if group.required and not any(action in self.given for action in group._members):
                names = " ".join(map(_name, group._members))
                self.parser.error(f"one of the arguments {names} is required")

"""The usage line and the help, for a terminal of 80 columns."""

from __future__ import annotations

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SUPPRESS = "==SUPPRESS=="
WIDTH = 78


def _pack(pieces: list[str], width: int) -> list[str]:
    lines: list[str] = []
    for piece in pieces:
        if lines and len((lines[-1] + piece).rstrip()) <= width:
            lines[-1] += piece
        else:
            lines.append(piece)
    return [line.rstrip() for line in lines]


def _wrap(text: str, width: int) -> list[str]:
    """Breaks at spaces, and after a hyphen between words."""
    pieces = []
    for word in text.split():
        start = 0
        for at in range(2, len(word) - 2):
            if word[at] == "-" and (word[at - 2 : at] + word[at + 1 : at + 3]).isalpha():
                pieces.append(word[start : at + 1])
                start = at + 1
        pieces.append(word[start:] + " ")
    return _pack(pieces, width)


def _metavar(action: Any) -> Any:
    if action.metavar is not None:
        return action.metavar
    if action.choices is not None:
        return "{" + ",".join(map(str, action.choices)) + "}"
    return action.dest.upper() if action.option_strings else action.dest


def _values(action: Any) -> str:
    name = _metavar(action)
    names = name if isinstance(name, tuple) else (name,) * 2
    if isinstance(action.nargs, int):
        return " ".join(name if isinstance(name, tuple) else [name] * action.nargs)
    shapes = {None: "{0}", "?": "[{0}]", "*": "[{0} ...]", "+": "{0} [{1} ...]", "A...": "{0} ..."}
    if isinstance(name, tuple) and len(name) == 2:
        shapes["*"] = "[{0} [{1} ...]]"
    return shapes.get(action.nargs, "...").format(*names)


def _in_usage(action: Any) -> str:
    if not action.option_strings:
        return _values(action)
    return (
        action.format_usage()
        if action.nargs == 0
        else f"{action.option_strings[0]} {_values(action)}"
    )


def _usage_parts(parser: Any, actions: list[Any]) -> list[str]:
    parts = []
    for action in actions:
        groups = [group for group in parser._exclusive_groups if action in group._members]
        if not groups:
            is_bare = action.required or not action.option_strings
            parts += (
                _in_usage(action).split()
                if action.required
                else [_in_usage(action) if is_bare else f"[{_in_usage(action)}]"]
            )
            continue
        members = [member for member in groups[0]._members if member in actions]
        if action is members[0]:
            inside = " | ".join(map(_in_usage, members))
            required = f"({inside})" if len(members) > 1 else inside
            parts.append(required if groups[0].required else f"[{inside}]")
    return parts


def usage(parser: Any) -> str:
    if parser.usage is not None:
        return (
            "" if parser.usage == SUPPRESS else f"usage: {parser.usage % {'prog': parser.prog}}\n"
        )
    shown = [action for action in parser._actions if action.help != SUPPRESS]
    options = _usage_parts(parser, [action for action in shown if action.option_strings])
    positionals = _usage_parts(parser, [action for action in shown if not action.option_strings])
    head = f"usage: {parser.prog}"
    if len(whole := " ".join([head, *options, *positionals])) <= WIDTH:
        return whole + "\n"
    fits_beside = len(head) <= 0.75 * WIDTH
    indent = len(head) + 1 if fits_beside else len("usage: ")
    lines = []
    for parts in (options, positionals):
        lines += _pack([f"{part} " for part in parts], WIDTH - indent)
    line_break = "\n" + " " * indent
    return head + (" " if fits_beside else line_break) + line_break.join(lines) + "\n"


def _invocation(action: Any) -> str:
    if not action.option_strings:
        return _metavar(action)
    values = "" if action.nargs == 0 else f" {_values(action)}"
    return ", ".join(option + values for option in action.option_strings)


def _entry(parser: Any, action: Any, indent: int, column: int) -> str:
    head = " " * indent + _invocation(action)
    if not action.help:
        return head + "\n"
    style = parser.formatter_class
    text = action.help
    can_default = action.option_strings or action.nargs in ("?", "*")
    if style._shows_defaults and can_default and "%(default)" not in text:
        text += " (default: %(default)s)" * (action.default != SUPPRESS)
    fields = {name: getattr(value, "__name__", value) for name, value in vars(action).items()}
    if action.choices is not None:
        fields["choices"] = ", ".join(map(str, action.choices))
    text %= {**fields, "prog": parser.prog}
    lines = text.splitlines() if style._keeps_help_lines else _wrap(text, WIDTH - column)
    line_break = "\n" + " " * column
    start = head.ljust(column) if len(head) + 2 <= column else head + line_break
    return start + line_break.join(lines) + "\n"


def _paragraph(parser: Any, text: str | None, indent: int = 0) -> str:
    text = (text or "").replace("%(prog)s", parser.prog)
    is_raw = parser.formatter_class._keeps_description_lines
    lines = text.splitlines() if is_raw else _wrap(text, WIDTH - indent)
    return "".join(f"{' ' * indent}{line}\n" for line in lines)


def _is_plain(style: Any) -> bool:
    """Whether a formatter is one of `argparse`'s, or only combines them."""
    own = [base for base in getattr(style, "__mro__", ())[:-1] if base.__module__ != "argparse"]
    return isinstance(style, type) and not any(map(callable, _members(own)))


def _members(classes: list[type]) -> list[Any]:
    return [member for cls in classes for member in vars(cls).values()]


def help(parser: Any) -> str:
    if not _is_plain(parser.formatter_class):
        _native.refuse("A help formatter of your own")

    def rows(actions: list[Any]) -> list[tuple[Any, int]]:
        found = []
        for action in actions:
            if action.help != SUPPRESS:
                found += [(action, 2), *((inner, 4) for inner in getattr(action, "summaries", ()))]
        return found

    widest = max((len(_invocation(action)) for action, _ in rows(parser._actions)), default=0)
    column = min(widest + 4, 24)
    blocks = [usage(parser), _paragraph(parser, parser.description)]
    for group in parser._groups:
        entries = [
            _entry(parser, action, indent, column) for action, indent in rows(group._members)
        ]
        about = _paragraph(parser, group.description, 2)
        if entries or about:
            title = f"{group.title}:\n" if group.title else ""
            blocks.append(title + about + "\n" * bool(about and entries) + "".join(entries))
    blocks.append(_paragraph(parser, parser.epilog))
    return "\n".join(block.strip("\n") + "\n" for block in blocks if block)

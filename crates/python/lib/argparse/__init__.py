"""Command lines."""

from __future__ import annotations

import sys
from argparse import _actions  # type: ignore[attr-defined]

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

SUPPRESS = _actions.SUPPRESS
OPTIONAL = "?"
ZERO_OR_MORE = "*"
ONE_OR_MORE = "+"
REMAINDER = "..."
Action = _actions.Action
BooleanOptionalAction = _actions.BooleanOptionalAction


class HelpFormatter:
    _shows_defaults = False
    _keeps_description_lines = False
    _keeps_help_lines = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        _native.refuse("A help formatter of your own")


class ArgumentDefaultsHelpFormatter(HelpFormatter):
    _shows_defaults = True


class RawDescriptionHelpFormatter(HelpFormatter):
    _keeps_description_lines = True


class RawTextHelpFormatter(RawDescriptionHelpFormatter):
    _keeps_help_lines = True


def _name(action: Any) -> str:
    if action.option_strings:
        return "/".join(action.option_strings)
    if action.metavar is None and action.dest == SUPPRESS:
        return "{" + ",".join(action.choices) + "}"
    return action.metavar or action.dest


class ArgumentError(Exception):
    def __init__(self, argument: Any, message: str) -> None:
        self.argument_name = argument and _name(argument)
        self.message = message

    def __str__(self) -> str:
        return f"argument {self.argument_name}: " * bool(self.argument_name) + self.message


class ArgumentTypeError(Exception):
    pass


class Namespace:
    def __init__(self, /, **members: Any) -> None:
        vars(self).update(members)

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if isinstance(other, Namespace) else NotImplemented

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __repr__(self) -> str:
        inside = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({inside})"


class _Group:
    def __init__(self, owner: Any, title: Any = None, description: Any = None) -> None:
        self._owner = owner
        self._members: list[Any] = []
        self.title = title
        self.description = description
        self.required = False

    def add_argument(self, *names: str, **options: Any) -> Any:
        self._members.append(action := self._owner._define(*names, **options))
        return action

    def add_mutually_exclusive_group(self, *, required: bool = False) -> _Group:
        return self._owner._exclusive(self, required)

    def set_defaults(self, **defaults: Any) -> None:
        self._owner.set_defaults(**defaults)


class _ExclusiveGroup(_Group):
    def add_argument(self, *names: str, **options: Any) -> Any:
        self._members.append(action := self._owner.add_argument(*names, **options))
        return action


class ArgumentParser:
    def __init__(
        self,
        prog: str | None = None,
        usage: str | None = None,
        description: str | None = None,
        epilog: str | None = None,
        parents: Any = (),
        formatter_class: Any = HelpFormatter,
        prefix_chars: str = "-",
        fromfile_prefix_chars: str | None = None,
        argument_default: Any = None,
        conflict_handler: str = "error",
        add_help: bool = True,
        allow_abbrev: bool = True,
        exit_on_error: bool = True,
    ) -> None:
        if prefix_chars != "-" or fromfile_prefix_chars or conflict_handler != "error":
            _native.refuse("Setting prefix_chars, fromfile_prefix_chars or conflict_handler")
        self.prog = prog or sys.argv[0].rpartition("/")[2]
        self.usage = usage
        self.description = description
        self.epilog = epilog
        self.formatter_class = formatter_class
        self.argument_default = argument_default
        self.allow_abbrev = allow_abbrev
        self.exit_on_error = exit_on_error
        self._actions: list[Any] = []
        self._options: dict[str, Any] = {}
        self._defaults: dict[str, Any] = {}
        self._groups = [_Group(self, "positional arguments"), _Group(self, "options")]
        self._exclusive_groups: list[_Group] = []
        if add_help:
            self.add_argument("-h", "--help", action="help", help="show this help message and exit")
        for parent in parents:
            self._inherit(parent)

    def _inherit(self, parent: ArgumentParser) -> None:
        for action in parent._actions:
            self._register(action)
        for own, inherited in zip(self._groups[:2], parent._groups):
            own._members += inherited._members
        self._groups += parent._groups[2:]
        self._exclusive_groups += parent._exclusive_groups
        self._defaults.update(parent._defaults)

    def _register(self, action: Any) -> Any:
        if clashes := [option for option in action.option_strings if option in self._options]:
            plural = "s" * (len(clashes) > 1)
            raise ArgumentError(action, f"conflicting option string{plural}: {', '.join(clashes)}")
        self._options.update(dict.fromkeys(action.option_strings, action))
        self._actions.append(action)
        return action

    def _define(self, *names: str, action: Any = None, **options: Any) -> Any:
        if names and names[0].startswith("-"):
            longest = next((name for name in names if name.startswith("--")), names[0])
            options.setdefault("dest", longest.lstrip("-").replace("-", "_"))
            options["option_strings"] = list(names)
        else:
            if "required" in options:
                raise TypeError("'required' is an invalid argument for positionals")
            if names and "dest" in options:
                raise ValueError("dest supplied twice for positional argument")
            nargs = options.get("nargs")
            is_optional = nargs == OPTIONAL or (nargs == ZERO_OR_MORE and "default" in options)
            options.update(option_strings=[], required=not is_optional)
            options.setdefault("dest", *names[:1])
        default = self._defaults.get(options["dest"], self.argument_default)
        if default is not None:
            options.setdefault("default", default)
        kind = _actions.BY_NAME.get(action, action)
        if not callable(kind):
            raise ValueError(f'unknown action "{action}"')
        if options.get("type") is not None and not callable(options["type"]):
            raise ValueError(f"{options['type']!r} is not callable")
        return self._register(kind(**options))

    def add_argument(self, *names: str, **options: Any) -> Any:
        action = self._define(*names, **options)
        self._groups[bool(action.option_strings)]._members.append(action)
        return action

    def add_argument_group(self, title: Any = None, description: Any = None) -> _Group:
        self._groups.append(_Group(self, title, description))
        return self._groups[-1]

    def _exclusive(self, owner: Any, required: bool) -> _Group:
        self._exclusive_groups.append(group := _ExclusiveGroup(owner))
        group.required = required
        return group

    def add_mutually_exclusive_group(self, *, required: bool = False) -> _Group:
        return self._exclusive(self, required)

    def add_subparsers(self, *, title: Any = None, description: Any = None, **options: Any) -> Any:
        is_titled = title or description
        group = self.add_argument_group(title or "subcommands", description) if is_titled else None
        action = self._register(_actions.Commands(self, **options))
        (group or self._groups[0])._members.append(action)
        return action

    def set_defaults(self, **defaults: Any) -> None:
        self._defaults.update(defaults)
        for action in self._actions:
            action.default = defaults.get(action.dest, action.default)

    def get_default(self, dest: str) -> Any:
        for action in self._actions:
            if action.dest == dest and action.default is not None:
                return action.default
        return self._defaults.get(dest)

    def parse_args(self, args: Any = None, namespace: Any = None) -> Any:
        namespace, extras = self.parse_known_args(args, namespace)
        if extras:
            self.error(f"unrecognized arguments: {' '.join(extras)}")
        return namespace

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        from argparse._parse import Parse  # type: ignore[import-not-found]

        namespace = Namespace() if namespace is None else namespace
        defaults = [(action.dest, action.default) for action in self._actions]
        for name, default in (*defaults, *self._defaults.items()):
            if name != SUPPRESS and default is not SUPPRESS and not hasattr(namespace, name):
                setattr(namespace, name, default)
        self._extras: list[str] = []
        try:
            Parse(self, namespace, list(sys.argv[1:] if args is None else args)).run()
        except ArgumentError as error:
            if not self.exit_on_error:
                raise
            self.error(str(error))
        return namespace, self._extras

    def __repr__(self) -> str:
        _native.refuse("Printing an ArgumentParser")

    def format_usage(self) -> str:
        from argparse import _help  # type: ignore[attr-defined]

        return _help.usage(self)

    def format_help(self) -> str:
        from argparse import _help  # type: ignore[attr-defined]

        return _help.help(self)

    def print_usage(self, file: Any = None) -> None:
        (file or sys.stdout).write(self.format_usage())

    def print_help(self, file: Any = None) -> None:
        (file or sys.stdout).write(self.format_help())

    def exit(self, status: int = 0, message: str | None = None) -> NoReturn:
        if message:
            sys.stderr.write(message)
        sys.exit(status)

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        self.exit(2, f"{self.prog}: error: {message}\n")


_native.lacks(
    ArgumentParser,
    "convert_arg_line_to_args parse_intermixed_args parse_known_intermixed_args register",
)

"""What an argument does with its values."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SUPPRESS = "==SUPPRESS=="


class Action:
    __module__ = "argparse"

    def __init__(
        self,
        option_strings: list[str],
        dest: str,
        nargs: Any = None,
        const: Any = None,
        default: Any = None,
        type: Any = None,
        choices: Any = None,
        required: bool = False,
        help: str | None = None,
        metavar: Any = None,
    ) -> None:
        self.option_strings = option_strings
        self.dest = dest
        self.nargs = nargs
        self.const = const
        self.default = default
        self.type = type
        self.choices = choices
        self.required = required
        self.help = help
        self.metavar = metavar

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        raise NotImplementedError(".__call__() not defined")

    def format_usage(self) -> str:
        return self.option_strings[0]

    def __repr__(self) -> str:
        name = type(self).__name__
        if type(self).__module__ == __name__:
            name = f"_{name}Action"
        return f"{name}({', '.join(f'{key}={value!r}' for key, value in vars(self).items())})"


class Store(Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, self.combine(getattr(namespace, self.dest, None), values))

    def combine(self, earlier: Any, values: Any) -> Any:
        return values


class Append(Store):
    def combine(self, earlier: Any, values: Any) -> Any:
        return [*(earlier or ()), values]


class Extend(Store):
    def combine(self, earlier: Any, values: Any) -> Any:
        return [*(earlier or ()), *values]


class StoreConst(Store):
    def __init__(
        self,
        option_strings: list[str],
        dest: str,
        const: Any = None,
        default: Any = None,
        required: bool = False,
        help: str | None = None,
        metavar: Any = None,
    ) -> None:
        super().__init__(
            option_strings, dest, 0, const, default, None, None, required, help, metavar
        )

    def combine(self, earlier: Any, values: Any) -> Any:
        return self.const


class StoreTrue(StoreConst):
    def __init__(self, default: Any = False, **options: Any) -> None:
        super().__init__(const=True, default=default, **options)


class StoreFalse(StoreConst):
    def __init__(self, default: Any = True, **options: Any) -> None:
        super().__init__(const=False, default=default, **options)


class AppendConst(StoreConst):
    def combine(self, earlier: Any, values: Any) -> Any:
        return [*(earlier or ()), self.const]


class Count(StoreConst):
    def combine(self, earlier: Any, values: Any) -> Any:
        return (earlier or 0) + 1


class BooleanOptionalAction(Action):
    __module__ = "argparse"

    def __init__(self, option_strings: list[str], dest: str, **options: Any) -> None:
        spellings = []
        for option in option_strings:
            spellings += [option, f"--no-{option[2:]}"] if option.startswith("--") else [option]
        super().__init__(spellings, dest, nargs=0, **options)

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, not option_string.startswith("--no-"))

    def format_usage(self) -> str:
        return " | ".join(self.option_strings)


class Help(Action):
    def __init__(self, option_strings: list[str], dest: str, **options: Any) -> None:
        super().__init__(option_strings, SUPPRESS, nargs=0, **{"default": SUPPRESS, **options})

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        parser.print_help()
        parser.exit()


class Version(Help):
    def __init__(self, version: str, **options: Any) -> None:
        super().__init__(**{"help": "show program's version number and exit", **options})
        self.version = version

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        print(self.version.replace("%(prog)s", parser.prog))
        parser.exit()


class Commands(Action):
    """The choice among subparsers."""

    def __init__(self, parser: Any, dest: str = SUPPRESS, **options: Any) -> None:
        super().__init__([], dest, nargs="A...", choices={}, **options)
        self.make_parser = type(parser)
        self.prefix = parser.prog
        self.summaries: list[Action] = []

    def add_parser(self, name: str, *, aliases: Any = (), **options: Any) -> Any:
        if "help" in options:
            shown = f"{name} ({', '.join(aliases)})" if aliases else name
            self.summaries.append(Action([], name, help=options.pop("help"), metavar=shown))
        parser = self.make_parser(**{"prog": f"{self.prefix} {name}", **options})
        self.choices.update(dict.fromkeys((name, *aliases), parser))
        return parser

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if self.dest != SUPPRESS:
            setattr(namespace, self.dest, values[0])
        inner, extras = self.choices[values[0]].parse_known_args(values[1:])
        vars(namespace).update(vars(inner))
        parser._extras += extras


BY_NAME: dict[str | None, Any] = {
    None: Store,
    "store": Store,
    "store_const": StoreConst,
    "store_true": StoreTrue,
    "store_false": StoreFalse,
    "append": Append,
    "append_const": AppendConst,
    "extend": Extend,
    "count": Count,
    "help": Help,
    "version": Version,
}

"""Shared by the programs in this folder."""

import sys


def each(lines):
    """Runs each line among the caller's globals, and prints its value or its exception."""
    scope = sys._getframe(1).f_globals
    for line in lines.strip().splitlines():
        *statements, expression = line.split(";; ")
        try:
            for statement in statements:
                exec(statement, scope)
            print(line, "->", repr(eval(expression, scope)))
        except (Exception, SystemExit) as error:
            print(line, "->", f"{type(error).__name__}: {error}")

"""The records of `sys`. The rest of it is in `src/modules/sys.rs`."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _record(kind: str, /, **fields: Any) -> Any:
    text = f"sys.{kind}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"
    namespace = {**fields, "__module__": "sys", "__repr__": lambda self: text}
    return type(kind, (tuple,), namespace)(fields.values())


def __getattr__(name: str) -> Any:
    if name == "version_info":
        return _record(name, major=3, minor=11, micro=7, releaselevel="final", serial=0)
    if name == "float_info":
        return _record(
            name,
            max=1.7976931348623157e308,
            max_exp=1024,
            max_10_exp=308,
            min=2.2250738585072014e-308,
            min_exp=-1021,
            min_10_exp=-307,
            dig=15,
            mant_dig=53,
            epsilon=2.220446049250313e-16,
            radix=2,
            rounds=1,
        )
    raise AttributeError(name)

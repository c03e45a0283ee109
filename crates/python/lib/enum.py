"""Enumerations."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class auto:
    """Asks for the next value, and remembers it for any alias."""

    value: Any = None


class _Namespace(dict):
    """Notices members as the class's body assigns them, so that `auto()` has a value at once."""

    def __init__(self, class_name: str, generate: Any) -> None:
        self.private_prefix = f"_{class_name}__"
        self.generate = generate
        self.members: dict[str, Any] = {}

    def __setitem__(self, name: str, value: Any) -> None:
        if name in self.members:
            raise TypeError(f"{name!r} already defined as {self[name]!r}")
        if name == "_generate_next_value_":
            self.generate = getattr(value, "__func__", value)
        is_reserved = (name[:1] == name[-1:] == "_") or name.startswith(self.private_prefix)
        is_descriptor = any(hasattr(value, hook) for hook in ("__get__", "__set__", "__delete__"))
        if name == "_ignore_" and isinstance(value, str):
            value = value.replace(",", " ").split()
        if not (is_reserved or is_descriptor or name in self.get("_ignore_", ())):
            if type(value) is tuple:
                value = tuple(self._settled(name, part) for part in value)
            value = self.members[name] = self._settled(name, value)
        super().__setitem__(name, value)

    def _settled(self, name: str, value: Any) -> Any:
        if not isinstance(value, auto):
            return value
        if value.value is None:
            value.value = self.generate(name, 1, len(self.members), list(self.members.values()))
        return value.value


def _data_type(bases: tuple[type, ...]) -> Any:
    """The type, such as `int`, that members are also instances of."""
    for base in bases:
        for ancestor in base.__mro__[:-1]:
            if not isinstance(ancestor, EnumType):
                if ancestor.__new__ is not object.__new__ or hasattr(
                    ancestor, "__dataclass_fields__"
                ):
                    return ancestor
    return object


class EnumType(type):
    _member_map_: dict[str, Any]
    _member_names_: list[str]
    _members_by_value: list[Any]
    _member_type_: Any
    _new_member_: Any

    @classmethod
    def __prepare__(mcls, name: str, bases: tuple[Any, ...], /, **options: Any) -> Any:
        for base in bases:
            if getattr(base, "_member_names_", None):
                raise TypeError(f"<enum {name!r}> cannot extend {base!r}")
        return _Namespace(name, bases[-1]._generate_next_value_ if bases else None)

    def __new__(mcls, name: str, bases: tuple[type, ...], namespace: Any, **options: Any) -> Any:
        if "boundary" in options:
            import _native

            _native.refuse("The boundary of a Flag")
        left_out = (*namespace.members, *namespace.get("_ignore_", ()))
        body = {key: value for key, value in namespace.items() if key not in left_out}
        new = body.pop("__new__", None) or (bases and getattr(bases[-1], "_new_member_", None))
        cls: Any = super().__new__(mcls, name, bases, body, **options)
        cls._member_map_ = {}
        cls._member_names_ = []
        cls._members_by_value = []
        cls._member_type_ = _data_type(bases)
        cls._new_member_ = staticmethod(getattr(new, "__func__", new)) if new else None
        # A mixed-in `int` or `str` is the first base, but must not decide how members print.
        for method in ("__repr__", "__str__", "__format__") if bases else ():
            if method not in body and getattr(cls, method) is getattr(cls._member_type_, method):
                setattr(cls, method, getattr(bases[-1], method))
        for key, value in namespace.members.items():
            cls._add_member(key, value)
        return cls

    def _add_member(cls: Any, name: str, value: Any) -> None:
        data_type = cls._member_type_
        arguments = value if isinstance(value, tuple) and data_type is not tuple else (value,)
        if cls._new_member_:
            member = cls._new_member_(cls, *arguments)
        elif data_type.__new__ is object.__new__:
            member = object.__new__(cls)
        else:
            member = data_type.__new__(cls, *arguments)
        if "_value_" not in vars(member):
            member._value_ = value if data_type is object else data_type(*arguments)
        member._name_ = name
        if cls.__init__ is not object.__init__:
            member.__init__(*arguments)
        earlier = cls._find(member._value_)
        if earlier is None:
            cls._members_by_value.append(member)
            if member._is_listed():
                cls._member_names_.append(name)
        member = member if earlier is None else earlier
        type.__setattr__(cls, name, _Shadowed(member) if name in ("name", "value") else member)
        cls._member_map_[name] = member

    def _find(cls, value: Any) -> Any:
        for member in cls._members_by_value:
            if member._value_ == value:
                return member
        return None

    def __call__(cls: Any, value: Any, names: Any = None, **options: Any) -> Any:
        if names is not None:
            options.setdefault("module", sys._getframe(1).f_globals.get("__name__"))
            return cls._derive(value, names, **options)
        if type(value) is cls:
            return value
        member = cls._find(value)
        if member is None:
            member = cls._missing_(value)
        if member is None:
            raise ValueError(f"{value!r} is not a valid {cls.__qualname__}")
        return member

    def _derive(
        cls: Any,
        name: str,
        names: Any,
        *,
        module: str,
        qualname: str | None = None,
        type: Any = None,
        start: int = 1,
    ) -> Any:
        bases = (cls,) if type is None else (type, cls)
        namespace = cls.__class__.__prepare__(name, bases)
        namespace.update(__module__=module, __qualname__=qualname or name)
        if isinstance(names, str):
            names = names.replace(",", " ").split()
        for index, item in enumerate(names.items() if hasattr(names, "items") else names):
            if isinstance(item, str):
                item = item, namespace.generate(item, start, index, [*namespace.members.values()])
            namespace[item[0]] = item[1]
        return cls.__class__(name, bases, namespace)

    @property
    def __members__(cls) -> Any:
        read_only: Any = type(type.__dict__)
        return read_only(cls._member_map_)

    @property
    def _value2member_map_(cls) -> dict[Any, Any]:
        return {member._value_: member for member in cls._members_by_value}

    def __getitem__(cls, name: str) -> Any:
        return cls._member_map_[name]

    def __iter__(cls) -> Iterator[Any]:
        return (cls._member_map_[name] for name in cls._member_names_)

    def __reversed__(cls) -> Iterator[Any]:
        return reversed(list(cls))

    def __len__(cls) -> int:
        return len(cls._member_names_)

    def __bool__(cls) -> bool:
        return True

    def __contains__(cls, member: Any) -> bool:
        if not isinstance(member, Enum):
            kind = type(member).__qualname__
            raise TypeError(f"unsupported operand type(s) for 'in': '{kind}' and 'EnumType'")
        return isinstance(member, cls) and member._name_ in cls._member_map_

    def __setattr__(cls, name: str, value: Any) -> None:
        if name in cls.__dict__.get("_member_map_", ()):
            raise AttributeError(f"cannot reassign member {name!r}")
        super().__setattr__(name, value)

    def __delattr__(cls, name: str) -> None:
        if name in cls._member_map_:
            raise AttributeError(f"{cls.__name__!r} cannot delete member {name!r}.")
        super().__delattr__(name)

    def __repr__(cls) -> str:
        return f"<{'flag' if issubclass(cls, Flag) else 'enum'} {cls.__name__!r}>"


EnumMeta = EnumType


class _Shadowed:
    """A member called `name` or `value`, which must not hide those attributes of each member."""

    def __init__(self, member: Any) -> None:
        self.member = member

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self.member if instance is None else getattr(instance, f"_{self.member._name_}_")


class Enum(metaclass=EnumType):
    _name_: Any
    _value_: Any

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> Any:
        return max(last_values) + 1 if last_values else start

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return None

    def _is_listed(self) -> bool:
        return True

    @property
    def name(self) -> Any:
        return self._name_

    @property
    def value(self) -> Any:
        return self._value_

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self._name_}: {self._value_!r}>"

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self._name_}"

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __hash__(self) -> int:
        return hash(self._name_)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: Any) -> Any:
        return self


class ReprEnum(Enum):
    def __str__(self) -> str:
        return str(self._value_)

    def __format__(self, spec: str) -> str:
        return format(self._value_, spec) if spec else str(self)


class IntEnum(int, ReprEnum):
    pass


class StrEnum(str, ReprEnum):
    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> Any:
        return name.lower()


class Flag(Enum):
    _keeps_unknown_bits_ = False

    @staticmethod
    def _generate_next_value_(name: str, start: int, count: int, last_values: list[Any]) -> Any:
        return 1 << max(last_values).bit_length() if last_values else start

    def _is_listed(self) -> bool:
        return self._value_.bit_count() == 1

    @classmethod
    def _known_bits(cls) -> int:
        return sum(member._value_ for member in cls)

    @classmethod
    def _missing_(cls: Any, value: Any) -> Any:
        if not isinstance(value, int):
            return None
        if value < 0:
            return cls(value & ((1 << max(cls._known_bits(), ~value).bit_length()) - 1))
        unknown = value & ~cls._known_bits()
        if unknown and not cls._keeps_unknown_bits_:
            raise ValueError(f"{cls!r} invalid value {value}")
        member = int.__new__(cls, value) if issubclass(cls, int) else object.__new__(cls)
        member._value_ = value
        names = [part._name_ for part in member]
        member._name_ = "|".join(names + [str(unknown)] * bool(unknown)) if names else None
        cls._members_by_value.append(member)
        return member

    def __iter__(self) -> Iterator[Any]:
        return (member for member in type(self) if member._value_ & self._value_)

    def __len__(self) -> int:
        return self._value_.bit_count()

    def __bool__(self) -> bool:
        return bool(self._value_)

    def __contains__(self, other: Any) -> bool:
        if not isinstance(other, type(self)):
            kinds = f"{type(other).__qualname__!r} and {type(self).__qualname__!r}"
            raise TypeError(f"unsupported operand type(s) for 'in': {kinds}")
        return other._value_ & self._value_ == other._value_

    def _combine(self: Any, other: Any, method: str) -> Any:
        if isinstance(other, type(self)):
            other = other._value_
        elif not (isinstance(self, int) and isinstance(other, int)):
            return NotImplemented
        return self.__class__(getattr(self._value_, method)(other))

    def __or__(self, other: Any) -> Any:
        return self._combine(other, "__or__")

    def __and__(self, other: Any) -> Any:
        return self._combine(other, "__and__")

    def __xor__(self, other: Any) -> Any:
        return self._combine(other, "__xor__")

    def __invert__(self: Any) -> Any:
        bits = ~self._value_
        return self.__class__(bits if self._keeps_unknown_bits_ else bits & self._known_bits())

    def __repr__(self) -> str:
        if self._name_ is None:
            return f"<{type(self).__name__}: {self._value_!r}>"
        return super().__repr__()

    def __str__(self) -> str:
        return (
            f"{type(self).__name__}({self._value_})" if self._name_ is None else super().__str__()
        )


class IntFlag(int, ReprEnum, Flag):  # type: ignore[misc]
    _keeps_unknown_bits_ = True
    __str__ = ReprEnum.__str__
    __format__ = ReprEnum.__format__
    __or__ = __ror__ = Flag.__or__
    __and__ = __rand__ = Flag.__and__
    __xor__ = __rxor__ = Flag.__xor__
    __invert__ = Flag.__invert__


def unique(enumeration: Any) -> Any:
    members = enumeration.__members__.items()
    aliases = [f"{name} -> {member.name}" for name, member in members if name != member.name]
    if aliases:
        raise ValueError(f"duplicate values found in {enumeration!r}: {', '.join(aliases)}")
    return enumeration

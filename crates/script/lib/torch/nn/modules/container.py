"""Modules that hold other modules, or parameters, as a list or a dictionary does."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.modules.module import Module
from torch.nn.parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, Self

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


def _position(index: int, length: int) -> int:
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range")
    return range(length)[index]


def _require_iterable(value: object, method: str, of: str = "") -> None:
    if isinstance(value, Tensor) or not hasattr(value, "__iter__"):
        kind = type(value).__name__
        raise TypeError(f"{method} should be called with an iterable{of}, but got {kind}")


class _Numbered(Module):
    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = type(self)()
            # The children keep their places in the model, since a slice is often a passing thing.
            part.__dict__["_modules"] = self._slice(index)
            return part
        return self._modules[self._name_at(index)]

    def _slice(self, index: slice) -> dict[str, Module]:
        return {str(position): child for position, child in enumerate(list(self)[index])}

    def _name_at(self, index: int) -> str:
        return list(self._modules)[_position(index, len(self))]

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        children = list(self)
        del children[index if isinstance(index, slice) else _position(index, len(self))]
        self._renumber(children)

    def _renumber(self, children: list[Module]) -> None:
        self._modules.clear()
        for position, child in enumerate(children):
            self._adopt(str(position), child)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Adds a module at the end."""
        self.add_module(str(len(self)), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Adds modules at the end."""
        _require_iterable(modules, "ModuleList.extend")
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Any:
        """Adds a module before the one at `index`."""
        children = list(self)
        children.insert(index, module)
        self._renumber(children)

    def pop(self, key: int | slice) -> Any:
        """Takes a module out, and returns it."""
        taken = self[key]
        del self[key]
        return taken


class Sequential(_Numbered):
    """Calls each module on the output of the one before. An `OrderedDict` names them."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], dict) and type(args[0]) is not dict:
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            for position, module in enumerate(args):
                self.add_module(str(position), module)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input

    def _slice(self, index: slice) -> dict[str, Module]:
        return dict(list(self._modules.items())[index])

    def insert(self, index: int, module: Module) -> Self:
        """Adds a module before the one at `index`."""
        if not -len(self) <= index <= len(self):
            raise IndexError(f"Index out of range: {index}")
        super().insert(index, module)
        return self

    def __add__(self, other: Iterable[Module]) -> Sequential:
        return Sequential(*self).__iadd__(other)

    def __iadd__(self, other: Iterable[Module]) -> Self:
        if not isinstance(other, Sequential):
            raise ValueError(  # noqa: TRY004
                "add operator supports only objects of Sequential class, "
                f"but {type(other)} is given."
            )
        return self.extend(other)

    def __mul__(self, times: int) -> Sequential:
        if times <= 0:
            raise ValueError(f"Non-positive multiplication factor {times} for {type(self)}")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__


class ModuleList(_Numbered):
    """A list whose modules are registered as children."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _labelled_children(self) -> Iterator[str]:
        """Neighbours that print alike are shown once."""
        texts = [repr(child) for child in self]
        first = 0
        for last, text in enumerate(texts):
            if texts[last + 1 : last + 2] != [text]:
                count = last - first + 1
                yield f"({first}): {text}" if count == 1 else f"({first}-{last}): {count} x {text}"
                first = last + 1


class ModuleDict(Module):
    """A dictionary whose modules are registered as children."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Module:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def keys(self) -> Iterable[str]:
        return self._modules.keys()

    def values(self) -> Iterable[Module]:
        return self._modules.values()

    def items(self) -> Iterable[tuple[str, Module]]:
        return self._modules.items()

    def pop(self, key: str) -> Module:
        return self._modules.pop(key)

    def clear(self) -> None:
        self._modules.clear()

    def update(self, modules: Any) -> None:
        _require_iterable(modules, "ModuleDict.update", " of key/value pairs")
        for key, module in dict(modules).items():
            self[key] = module


class _Parameters(Module):
    """Keeps each entry as an attribute, so that a parameter is registered and the rest is not."""

    def __init__(self) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"{type(self).__name__} should not be called.")

    def _store(self, key: str, value: object) -> None:
        self._keys[key] = None
        if isinstance(value, Tensor) and not isinstance(value, Parameter):
            value = Parameter(value)
        setattr(self, key, value)

    def _type_of(self, tensor: Tensor) -> str:
        return str(tensor.dtype)

    def _describe(self, value: object) -> str:
        if not isinstance(value, Tensor):
            return f"Object of type: {type(value).__name__}"
        size = "x".join(map(str, value.shape))
        device = f" ({value.device})" if value.is_cuda else ""
        return f"Parameter containing: [{self._type_of(value)} of size {size}{device}]"

    def extra_repr(self) -> str:
        return "\n".join(f"  ({key}): {self._describe(getattr(self, key))}" for key in self._keys)


class ParameterList(_Parameters):
    """A list whose tensors are registered as parameters."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        if values is not None:
            self.extend(values)

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, key) for key in self._keys)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, str(_position(index, len(self))))

    def __setitem__(self, index: int, value: object) -> None:
        self._store(str(_position(index, len(self))), value)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: object) -> Self:
        self._store(str(len(self)), value)
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        _require_iterable(values, "ParameterList.extend")
        for value in list(values):
            self.append(value)
        return self


class ParameterDict(_Parameters):
    """A dictionary whose tensors are registered as parameters. A plain `dict` is sorted by key."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        if parameters is not None:
            self.update(parameters)

    def _type_of(self, tensor: Tensor) -> str:
        return torch.typename(tensor)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def __setitem__(self, key: str, value: object) -> None:
        self._store(key, value)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return ParameterDict([*self.items(), *other.items()])

    def keys(self) -> Iterable[str]:
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        return (self[key] for key in self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((key, self[key]) for key in self)

    def get(self, key: str, default: object = None) -> Any:
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: object = None) -> Any:
        self[key] = self.get(key, default)
        return self[key]

    def pop(self, key: str) -> Any:
        taken = self[key]
        del self[key]
        return taken

    def popitem(self) -> tuple[str, Any]:
        key, _ = self._keys.copy().popitem()
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def copy(self) -> ParameterDict:
        return ParameterDict(self.items())

    def update(self, parameters: Any) -> None:
        _require_iterable(parameters, "ParametersDict.update", " of key/value pairs")
        entries = dict(parameters)
        for key in sorted(entries) if type(parameters) is dict else entries:
            self[key] = entries[key]

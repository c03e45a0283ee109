"""What `Module.load_state_dict` does."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.parameter import Parameter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from torch.nn.modules.module import Module


class IncompatibleKeys(namedtuple("IncompatibleKeys", "missing_keys unexpected_keys")):
    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def load_tree(
    root: Module, state: Mapping[str, Any], strict: bool, assign: bool
) -> IncompatibleKeys:
    if not isinstance(state, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, got {type(state)}.")
    keys = IncompatibleKeys([], [])
    faults: list[str] = []
    _load_below(root, dict(state), "", assign, keys, faults)
    if strict:
        faults[:0] = [
            f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in found) + ". "
            for kind, found in zip(("Missing", "Unexpected"), keys, strict=True)
            if found
        ]
    if faults:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *faults]))
    return keys


def _load_below(
    module: Module,
    state: dict[str, Any],
    prefix: str,
    assign: bool,
    keys: IncompatibleKeys,
    faults: list[str],
) -> None:
    metadata = {"version": module._version, "assign_to_params_buffers": assign}
    module._load_from_state_dict(state, prefix, metadata, True, *keys, faults)
    for name, child in module._modules.items():
        if child is not None:
            below = f"{prefix}{name}."
            part = {key: value for key, value in state.items() if key.startswith(below)}
            _load_below(child, part, below, assign, keys, faults)
    for hook in module._load_state_dict_post_hooks.values():
        hook(module, keys)


def load_own_tensors(
    module: Module,
    state: dict[str, Any],
    prefix: str,
    metadata: dict[str, Any],
    strict: bool,
    missing: list[str],
    unexpected: list[str],
    faults: list[str],
) -> None:
    own = module._persistent_tensors()
    assign = metadata.get("assign_to_params_buffers", False)
    for name, target in own.items():
        if prefix + name in state:
            key = prefix + name
            if fault := _mismatch(key, state[key], target):
                faults.append(fault)
            else:
                _load_tensor(module, name, state[key], assign)
    expected = list(own)
    if hasattr(module, "set_extra_state"):
        expected.append("_extra_state")
        if prefix + "_extra_state" in state:
            module.set_extra_state(state[prefix + "_extra_state"])
    if not strict:
        return
    missing += [prefix + name for name in expected if prefix + name not in state]
    for key in state:
        name, dot, _ = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and name not in (module._modules if dot else expected):
            unexpected.append(key)


def _mismatch(key: str, source: object, target: Tensor) -> str | None:
    if not isinstance(source, Tensor):
        return (
            f'While copying the parameter named "{key}", expected torch.Tensor or Tensor-like '
            f"object from checkpoint but received {type(source)}"
        )
    if source.shape == target.shape or (source.shape == (1,) and target.dim() == 0):
        return None
    return (
        f"size mismatch for {key}: copying a param with shape {source.shape} from checkpoint, "
        f"the shape in current model is {target.shape}."
    )


def _load_tensor(module: Module, name: str, source: Tensor, assign: bool) -> None:
    target = getattr(module, name)
    with torch.no_grad():
        if source.dim() > target.dim():
            source = source[0]
        if not assign:
            target.copy_(source)
        elif not isinstance(target, Parameter):
            setattr(module, name, source)
        elif isinstance(source, Parameter):
            setattr(module, name, source.requires_grad_(target.requires_grad))
        else:
            setattr(module, name, Parameter(source, target.requires_grad))

"""Starting a backward pass."""

from __future__ import annotations

import torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _several(tensors: Any) -> tuple[Any, ...]:
    if isinstance(tensors, dict):
        return tuple(tensors.values())
    return (tensors,) if isinstance(tensors, torch.Tensor) else tuple(tensors)


def _seeds(roots: tuple[Any, ...], given: Any) -> Any:
    """The gradients to start from. A single number may do without, and is given a 1."""
    return torch._C._seeds(roots, (None,) * len(roots) if given is None else _several(given))


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Any = None,
) -> None:
    """As `Tensor.backward`, from several tensors at once."""
    targets = () if inputs is None else _several(inputs)
    if inputs is not None and not targets:
        raise RuntimeError("`inputs` argument to `backward()` cannot be empty.")
    roots = _several(tensors)
    seeds = _seeds(roots, grad_tensors)
    retains = create_graph if retain_graph is None else retain_graph
    torch._C._run_backward(roots, seeds, targets, retains, create_graph, False)


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradients of the inputs, as a tuple. No `grad` changes."""
    targets = _several(inputs)
    if not targets:
        raise RuntimeError("`inputs` argument to `grad()` cannot be empty.")
    roots = _several(outputs)
    seeds = _seeds(roots, grad_outputs)
    retains = create_graph if retain_graph is None else retain_graph
    gradients = torch._C._run_backward(roots, seeds, targets, retains, create_graph, True)
    for index, gradient in enumerate(gradients):
        if gradient is None and materialize_grads:
            gradients[index] = torch.zeros_like(targets[index], requires_grad=create_graph)
        elif gradient is None and not allow_unused:
            raise RuntimeError(
                f"The differentiated Tensor at index {index} appears to not have been used in the"
                " graph. Set allow_unused=True if this is the desired behavior."
            )
    return tuple(gradients)

"""Compares autograd's gradients with finite differences, and prints each node that it checks."""

import random

import torch

STEP = 1e-6
TOLERANCE = 1e-5
_random = random.Random(0)


def sample(*shape, low=-2.0, high=2.0):
    """A float64 tensor of seeded values."""
    values = [_random.uniform(low, high) for _ in range(torch.Size(shape).numel())]
    return torch.tensor(values, dtype=torch.float64).view(shape)


def _is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _floats_in(result):
    parts = result if isinstance(result, (tuple, list)) else [result]
    return [part for part in parts if _is_float(part)]


def _outputs(function, inputs):
    # Each call gets copies, which it may change, and the same random numbers.
    torch.manual_seed(0)
    result = function(*(value.clone() if _is_float(value) else value for value in inputs))
    return _floats_in(result)


def _score(outputs, weights):
    return sum((output * weight).sum() for output, weight in zip(outputs, weights))


def _print_nodes(outputs):
    waiting = [output.grad_fn for output in outputs]
    seen = {None}
    while waiting:
        node = waiting.pop()
        if node not in seen:
            seen.add(node)
            print(node.name())
            waiting.extend(later for later, _ in node.next_functions)


def _check_on(device, function, given):
    inputs = [value.to(device) if isinstance(value, torch.Tensor) else value for value in given]
    inputs = [value.detach().requires_grad_() if _is_float(value) else value for value in inputs]
    outputs = _outputs(function, inputs)
    weights = [sample(*output.shape).to(device) for output in outputs]
    _score(outputs, weights).backward()
    _print_nodes(outputs)
    for position, value in enumerate(inputs):
        if not _is_float(value):
            continue
        # A wrong element of the gradient shows in almost any direction.
        direction = sample(*value.shape).to(device)

        def moved(distance):
            shifted = list(inputs)
            shifted[position] = (value + direction * distance).detach().requires_grad_()
            return _score(_outputs(function, shifted), weights).item()

        measured = (moved(STEP) - moved(-STEP)) / (2 * STEP)
        derived = 0.0 if value.grad is None else (value.grad * direction).sum().item()
        # `is True`, because an unknown value must not pass.
        assert (abs(derived - measured) <= TOLERANCE * max(1, abs(measured))) is True, (
            f"input {position} on {device}: autograd gives {derived}, differences give {measured}"
        )


def check(function, *inputs, devices=("cpu", "cuda")):
    """Asserts that the gradient of every floating input is right. Other inputs pass through."""
    for device in devices:
        _check_on(device, function, inputs)


def check_twice(function, *inputs, devices=("cpu", "cuda")):
    """As `check`, and for the gradient's own gradient too."""

    def gradients(*values):
        total = sum(output.sin().sum() for output in _floats_in(function(*values)))
        return torch.autograd.grad(total, _floats_in(values), create_graph=True)

    check(function, *inputs, devices=devices)
    check(gradients, *inputs, devices=devices)

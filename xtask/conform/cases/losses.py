"""Losses."""

from case import FLOATS, Case, Variable, operators


def reduction(case: Case) -> int:
    return case.pick(0, 1, 1, 2)


def like(case: Case, source: Variable, low: float = -3, high: float = 3) -> Variable:
    """A target, which seldom needs a gradient or has another type."""
    dtype = case.dtype(FLOATS) if case.chance(0.1) else source.dtype
    return case.tensor(source.shape, dtype, grad=case.chance(0.3), low=low, high=high)


def weights(case: Case, source: Variable) -> Variable | None:
    if case.chance(0.6):
        return None
    return case.tensor(case.broadcastable(source.shape), source.dtype, grad=False, low=0.25)


@operators("mse_loss l1_loss smooth_l1_loss huber_loss soft_margin_loss")
def distances(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS)
    widths = {"smooth_l1_loss": [case.pick(0.0, 0.5, 1.0)], "huber_loss": [case.pick(0.5, 2.0)]}
    arguments = [source, like(case, source), reduction(case), *widths.get(name, [])]
    return case.call(f"torch._C._nn.{name}", *arguments)


@operators("binary_cross_entropy")
def binary(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS, low=0, high=1)
    arguments = [source, like(case, source, 0, 1), weights(case, source), reduction(case)]
    return case.call(f"torch._C._nn.{name}", *arguments)


@operators("binary_cross_entropy_with_logits")
def binary_with_logits(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS)
    arguments = [source, like(case, source, 0, 1), weights(case, source), weights(case, source)]
    return case.call(f"torch.{name}", *arguments, reduction(case))


@operators("kl_div")
def divergence(case: Case, name: str) -> str:
    source = case.tensor(dtype=FLOATS)
    target = like(case, source, 0, 1)
    return case.call(f"torch.{name}", source, target, reduction(case), log_target=True)


@operators("nll_loss_nd cross_entropy_loss")
def classes(case: Case, name: str) -> str:
    source = case.tensor(case.pick(case.shape(2, 2), case.shape(1, 5)), FLOATS)
    class_dim = min(1, len(source.shape) - 1)
    count = source.shape[class_dim]
    weight = case.tensor((count,), source.dtype, grad=False, low=0.25) if case.chance(0.4) else None
    smoothing = [case.pick(0.0, 0.0, 0.25)] * (name == "cross_entropy_loss")
    if smoothing and case.chance(0.25):
        target = like(case, source, 0, 1)
        ignored = -100
    else:
        shape = source.shape[:class_dim] + source.shape[class_dim + 1 :]
        target = case.index(shape, count + case.chance(0.05), case.pick(*["int64"] * 9, "uint8"))
        ignored = case.pick(-100, -100, 1)
        if case.on_gpu and weight and any(smoothing):
            ignored = 0  # PyTorch counts the other samples, and a null GPU finds none
    arguments = [source, target, weight, reduction(case), ignored, *smoothing]
    return case.call(f"torch._C._nn.{name}", *arguments)

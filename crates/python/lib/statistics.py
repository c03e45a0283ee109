"""Averages and spreads of integers and floats. Sums are exact, as CPython's are."""

from __future__ import annotations

import math

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class StatisticsError(ValueError):
    pass


def _is_inexact(values: list[Any]) -> bool:
    """Whether some value is unknown or not finite, and so decides the result alone."""
    for value in values:
        if not isinstance(value, (int, float)):
            name = type(value).__name__
            raise TypeError(f"can't convert type '{name}' to numerator/denominator")
    return any(_native.is_unknown(value) or not math.isfinite(value) for value in values)


def _scaled(values: list[Any]) -> tuple[list[int], int]:
    """Whole numbers, and the power of two that they must be divided by."""
    ratios = [value.as_integer_ratio() for value in values]
    scale = max(below for _, below in ratios)
    return [above * (scale // below) for above, below in ratios], scale


def _quotient(above: int, below: int, values: list[Any]) -> Any:
    is_whole = above % below == 0 and all(isinstance(value, int) for value in values)
    return above // below if is_whole else above / below


def mean(data: Iterable[Any]) -> Any:
    values = list(data)
    if not values:
        raise StatisticsError("mean requires at least one data point")
    if _is_inexact(values):
        return sum(values) / len(values)
    whole, scale = _scaled(values)
    return _quotient(sum(whole), scale * len(values), values)


def fmean(data: Iterable[Any], weights: Iterable[Any] | None = None) -> float:
    values = list(data)
    if not values:
        raise StatisticsError("fmean requires at least one data point")
    if weights is None:
        return math.fsum(values) / len(values)
    amounts = list(weights)
    if len(amounts) != len(values):
        raise StatisticsError("data and weights must be the same length")
    return math.fsum([value * amount for value, amount in zip(values, amounts)]) / math.fsum(
        amounts
    )


def geometric_mean(data: Iterable[Any]) -> float:
    try:
        return math.exp(fmean(map(math.log, data)))
    except ValueError:
        raise StatisticsError(
            "geometric mean requires a non-empty dataset containing positive numbers"
        ) from None


def _ordered(data: Iterable[Any]) -> list[Any]:
    values = sorted(data)
    if not values:
        raise StatisticsError("no median for empty data")
    return values


def median(data: Iterable[Any]) -> Any:
    values = _ordered(data)
    half = len(values) // 2
    return values[half] if len(values) % 2 else (values[half - 1] + values[half]) / 2


def median_low(data: Iterable[Any]) -> Any:
    values = _ordered(data)
    return values[(len(values) - 1) // 2]


def median_high(data: Iterable[Any]) -> Any:
    values = _ordered(data)
    return values[len(values) // 2]


def multimode(data: Iterable[Any]) -> list[Any]:
    from collections import Counter

    counts = Counter(iter(data))
    most = max(counts.values(), default=0)
    return [value for value, count in counts.items() if count == most]


def mode(data: Iterable[Any]) -> Any:
    for value in multimode(data):
        return value
    raise StatisticsError("no mode for empty data")


def _root(above: int, below: int) -> float:
    """The nearest float to the square root. An odd last bit marks a root that was cut short."""
    shift = max(0, 120 - above.bit_length() + below.bit_length())
    root = math.isqrt((above << 2 * shift) // below)
    return (root | (root * root * below != above << 2 * shift)) / (1 << shift)


def _spread(name: str, data: Iterable[Any], centre: Any) -> Any:
    if centre is not None:
        _native.refuse(f"`statistics.{name}` about a given mean")
    values = list(data)
    count = len(values)
    freedom = count if name.startswith("p") else count - 1
    if freedom < 1:
        least = "one data point" if name.startswith("p") else "two data points"
        raise StatisticsError(f"{name} requires at least {least}")
    if _is_inexact(values):
        return sum(values) / count
    whole, scale = _scaled(values)
    above = count * sum(value * value for value in whole) - sum(whole) ** 2
    below = count * freedom * scale * scale
    return _root(above, below) if name.endswith("stdev") else _quotient(above, below, values)


def variance(data: Iterable[Any], xbar: Any = None) -> Any:
    return _spread("variance", data, xbar)


def pvariance(data: Iterable[Any], mu: Any = None) -> Any:
    return _spread("pvariance", data, mu)


def stdev(data: Iterable[Any], xbar: Any = None) -> Any:
    return _spread("stdev", data, xbar)


def pstdev(data: Iterable[Any], mu: Any = None) -> Any:
    return _spread("pstdev", data, mu)
